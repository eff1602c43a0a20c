"""What a table's cells mean: numbers, times, categories or labels."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastsvm._native import Floats
from fastsvm.io._tables.encoding import Column
from fastsvm.io._tables.files import Table, listed, tidy

# Among numbers, in any case. Among categories they are values like any other: NA is Namibia.
MISSING = "", "na", "n/a", "nan", "nat", "null", "none", "<na>", "#n/a", "?", "."
# Numbers as people format them, with a currency, a unit or groups of digits.
_NUMERIC = (
    r"^([A-Z]{1,3}[ \p{Sc}])?[\p{Sc}\pZ<>~=\"'(+\-\x{2212}]*"
    r"[.,]?\d[\d\pZ.,'\x{2019}/:eE+\-]*([\p{Sc}%°)\"/\pL]+[23²³]?)?$"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = rf"(?i)^(\d{{1,4}}[-/.]\d\d?[-/.]|\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?, )\d{{2,4}}\b"
_GROUPED, _WHOLE = r"^-?[1-9]\d{0,2}\.\d{3}$", r"^-?\d{0,3}$"
_FEW_VALUES = 12  # a column of so few loses little as categories, whatever they were meant to be


def key_of(text: str) -> str:
    """One spelling for what programs write in several: 1 and 1.0, or True and TRUE."""
    text = tidy(text).replace("\r\n", "\n").replace("\N{NO-BREAK SPACE}", " ")
    if text.lower() in ("true", "false"):
        return text.lower()
    return text.partition(".")[0] if re.fullmatch(r"[-+]?[0-9]+\.0+", text) else text


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def _is_text(column: Any) -> bool:
    return bool(pa.types.is_large_string(column.type))


def _is_time(column: Any) -> bool:
    return bool(pa.types.is_date(column.type) or pa.types.is_timestamp(column.type))


def _cast(table: Table, name: str, kind: Any) -> Any:
    try:
        return table[name].cast(kind, safe=False)
    except pa.ArrowException:
        wanted = "text" if kind == pa.large_string() else "numbers"
        raise ValueError(
            f"{table.source}: the column {name!r} holds {table[name].type}, which cannot be read "
            f"as {wanted}. Convert it, or train without it, with --ignore."
        ) from None


def texts(table: Table, name: str) -> tuple[list[str], Any]:
    """A column's distinct texts as they first stand, and each row's place among them."""
    column = _cast(table, name, pa.large_string())
    if pa.types.is_floating(table[name].type):
        column = pc.if_else(pc.is_nan(table[name]), None, column)
    coded = column.fill_null("").dictionary_encode()
    return coded.dictionary.to_pylist(), coded.indices.to_numpy()


def _trimmed(table: Table, name: str) -> Any:
    """With nulls for the missing."""
    column = pc.utf8_trim_whitespace(table[name])
    return pc.if_else(pc.is_in(pc.utf8_lower(column), pa.array(MISSING)), None, column)


def _seconds(times: Any) -> Any:
    exact = times.cast(pa.timestamp("us", getattr(times.type, "tz", None)), safe=False)
    return pc.divide(exact.cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)


def _parsed(column: Any, kind: str, decimal: str | None) -> Any:
    """Of trimmed text, or None if some of it is not of this kind. A time with no zone is in UTC."""
    with suppress(pa.ArrowInvalid):
        if kind == "time":
            with suppress(pa.ArrowInvalid):
                return _seconds(column.cast(pa.timestamp("ns")))
            with suppress(pa.ArrowInvalid):
                return _seconds(column.cast(pa.timestamp("us")))  # which reaches further
            return _seconds(column.cast(pa.timestamp("ns", "UTC")))
        if decimal == ",":
            column = pc.replace_substring(pc.replace_substring(column, ".", "_"), ",", ".")
        return pc.replace_substring(column, "\N{MINUS SIGN}", "-").cast(pa.float64())
    return None


def _first_unparsed(column: Any, kind: str, decimal: str | None) -> int:
    good, bad = 0, len(column)  # lengths of its beginning
    while bad - good > 1:
        middle = (good + bad) // 2
        fails = _parsed(column[:middle], kind, decimal) is None
        good, bad = (good, middle) if fails else (middle, bad)
    return good


def _unreadable(table: Table, name: str, kind: str, advice: str = "") -> ValueError:
    column = _trimmed(table, name)
    text = column[place := _first_unparsed(column, kind, table.decimal)].as_py()
    if kind == "time":
        cause = "is not a date like 2024-12-31 or 2024-12-31 23:59. All or none may have a zone"
    elif text == name:
        cause = "repeats the header. Delete that row"
    elif re.fullmatch(r"[-+]?[\d.]*,\d+([eE][-+]?\d+)?", text) and table.decimal != ",":
        cause = "has a comma. If that marks decimals, use --decimal ','. Groups of digits must go"
    else:
        cause = "is not a plain number, with no unit or groups of digits. Correct or empty the cell"
    return table.error(name, place, f"{text!r:.60} {cause}{advice}")


def _share(column: Any, pattern: str) -> float:
    """Of the cells that are not missing."""
    return float(pc.mean(pc.match_substring_regex(column, pattern)).as_py() or 0)


def _refuse_grouping(table: Table, name: str, column: Any) -> None:
    """Where commas do not part the fields, a point may group thousands."""
    if table.delimiter in ("", ",") or table.decimal:
        return
    grouped = pc.match_substring_regex(column, _GROUPED)
    whole = pc.match_substring_regex(column, _WHOLE)
    is_likely = table.delimiter == ";" or pc.any(whole).as_py()
    if is_likely and pc.any(grouped).as_py() and pc.all(pc.or_(grouped, whole)).as_py():
        place = pc.index(grouped, True).as_py()
        cause = "may be in thousands. Remove the groups of digits, or else use --decimal '.'"
        raise table.error(name, place, f"{column[place].as_py()!r} {cause}")


def numbers(table: Table, name: str, kind: str = "number") -> Floats:
    """NaN is missing, and times are in seconds."""
    column = table[name]
    if _is_text(column):
        if (found := _parsed(column := _trimmed(table, name), kind, table.decimal)) is None:
            raise _unreadable(table, name, kind)
        _refuse_grouping(table, name, column)
    elif _is_time(column) != (kind == "time") and column.null_count < len(column):
        raise ValueError(f"{table.source}: the column {name!r} holds {column.type}, not {kind}s.")
    else:
        found = _seconds(column) if _is_time(column) else _cast(table, name, pa.float64())
    values = np.asarray(found.to_numpy(zero_copy_only=False), np.float64)
    if (wrong := np.isinf(values)).any():
        raise table.error(name, int(wrong.argmax()), "its number is infinite")
    return values


def kind_of_column(table: Table, name: str) -> str:
    """A text file's column that is mostly numbers must be so throughout."""
    if not table.delimiter:
        is_category = _is_text(column := table[name]) or pa.types.is_boolean(column.type)
        return "category" if is_category else "time" if _is_time(column) else "number"
    column = _trimmed(table, name)
    for kind in "number", "time":
        if _parsed(column, kind, table.decimal) is not None:
            return kind
    distinct = column.unique()  # where most cells are one word for "missing", these tell
    judged = [column, distinct] if len(distinct) > _FEW_VALUES else [column]
    is_dated = max(_share(some, _DATE) for some in judged) >= 0.5
    if not is_dated and max(_share(some, _NUMERIC) for some in judged) < 0.5:
        return "category"
    advice = ". Or name the column in --categories or --ignore"
    error = _unreadable(table, name, "time" if is_dated else "number", advice)
    if (count := pc.count_distinct(column).as_py()) > min(_FEW_VALUES, len(column) / 2):
        raise error
    warnings.warn(f"{error} Its {count} values are taken for categories", stacklevel=1)
    return "category"


def _number(key: str) -> Decimal | None:
    return Decimal(key) if re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)", key) else None


def places_among(keys: Sequence[str], found: Sequence[str]) -> Any:
    """Of each text, or -1. A spreadsheet respells numbers, so 7 finds 007 if no other key is 7."""
    places, by_number = {key: place for place, key in enumerate(keys)}, dict[Decimal | None, int]()
    for place, number in enumerate(map(_number, keys)):
        by_number[number] = -1 if number is None or number in by_number else place
    own = map(key_of, found)
    return np.array([places[k] if k in places else by_number.get(_number(k), -1) for k in own], int)


def _codes(table: Table, column: Column) -> Any:
    found, places = texts(table, column.name)
    return places_among(column.values, found)[places]


def some_of(table: Table, name: str, rows: Any) -> str:
    """The first texts that some rows have, for a message."""
    found, places = texts(table, name)
    return listed(found[place] for place in np.unique(places[rows]))


def described(table: Table, name: str, kind: str) -> Column:
    values = sorted({*map(key_of, texts(table, name)[0])}) if kind == "category" else []
    return Column(name, kind, tuple(values))


def cells_of(table: Table, columns: Sequence[Column]) -> Floats:
    """The columns are matched by name. See `encoding.py` for what the cells hold."""
    table.require(column.name for column in columns)
    cells = np.empty((len(table.rows), len(columns)), order="F")
    for own, column in zip(cells.T, columns, strict=True):
        is_category = column.kind == "category"
        own[:] = _codes(table, column) if is_category else numbers(table, column.name, column.kind)
    return cells


def new_cells(table: Table, columns: Sequence[Column]) -> Floats:
    """For a model's own columns, with a warning of the categories that it does not know."""
    cells = cells_of(table, columns)
    for own, column in zip(cells.T, columns, strict=True):
        if column.kind == "category" and (unknown := own < 0).any():
            warnings.warn(
                f"{table.source}: in {unknown.sum():,} of {len(own):,} rows, {column.name!r} is "
                "none of the categories that the model has learned, so it counts for nothing: "
                + some_of(table, column.name, unknown),
                stacklevel=1,
            )
    return cells
