"""Tables' files, through PyArrow. A CSV file's cells stay text, so that no type is guessed here."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from fastsvm._files import Name, kind_of, reading_bytes, replacing, writing

_DELIMITERS = ",;\t|"
_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_BLOCK = 1 << 26  # bytes, which no row may exceed
_TITLE_LINES, _SHOWN = 20, 8
_FORMULA = re.compile(r"[=+\-@].", re.DOTALL)
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def listed(names: Iterable[str]) -> str:
    some = [f"{name!r:.40}" for name in islice(names, _SHOWN + 1)]
    return ", ".join(some[:_SHOWN]) + " and more" * (len(some) > _SHOWN)


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


@dataclass(frozen=True)
class Table:
    source: str  # for messages
    names: list[str]
    columns: list[Any]  # of PyArrow's
    rows: Any  # each row's number, from 1 below the header
    delimiter: str = ""  # of a text file, whose columns have no types
    decimal: str | None = None  # its decimal mark, if the user has said

    @classmethod
    def of_arrow(cls, table: Any, source: str) -> Self:
        names, columns = [*map(tidy, table.column_names)], []
        for column in table.columns:
            if pa.types.is_dictionary(column.type):
                column = column.cast(column.type.value_type)
            is_text = column.type in (pa.string(), pa.large_string(), pa.string_view())
            column = column.cast(pa.large_string()) if is_text else column
            columns.append(column.combine_chunks())
        return cls(source, names, columns, np.arange(1, table.num_rows + 1))

    def __getitem__(self, name: str) -> Any:
        if self.names.count(name) > 1:
            raise ValueError(f"{self.source}: two columns are named {name!r}. Rename one.")
        return self.columns[self.names.index(name)]

    def require(self, names: Iterable[str]) -> None:
        if lacking := [name for name in names if name not in self.names]:
            raise ValueError(
                f"{self.source} has no column {listed(lacking)}. Its columns are "
                f"{listed(self.names)}."
            )

    def spelled_as(self, wanted: Collection[str]) -> Self:
        """A name that the table lacks takes any column that differs from it only in case."""
        lacking = {name.casefold(): name for name in wanted if name not in self.names}
        names = [it if it in wanted else lacking.get(it.casefold(), it) for it in self.names]
        return replace(self, names=names)

    def only(self, kept: Any) -> Self:
        if kept.all():
            return self
        return replace(self, columns=[it.filter(kept) for it in self.columns], rows=self.rows[kept])

    def are_empty(self) -> Any:
        """The rows of nothing but delimiters, which a spreadsheet saves for its blank rows."""
        empty = np.full(len(self.rows), bool(self.delimiter))
        for column in self.columns:
            if empty.any():
                empty &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy(False)
        return empty

    def error(self, name: str, place: int, cause: str) -> ValueError:
        where = f"row {self.rows[place]}" + " below the header" * bool(self.delimiter)
        return ValueError(f"{self.source}, column {name!r}, {where}: {cause}.")


def _decoded(content: bytes, path: Name, encoding: str) -> str:
    try:
        if "\0" not in (text := content.decode(encoding)):
            return text.removeprefix("\ufeff").lstrip("\r\n")
    except UnicodeError:
        pass
    raise ValueError(
        f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding, as in "
        "--encoding cp1252 or --encoding utf-16."
    )


def _header(text: str, path: Name, wanted: Collection[str]) -> tuple[str, int]:
    """The delimiter under which the first line has the wanted names; and its number of fields."""
    start, found = text[: _BLOCK // 16], list[tuple[int, int, int, int, str]]()
    folded = {name.casefold() for name in wanted}
    for delimiter in _DELIMITERS:
        try:
            lines = csv.reader(io.StringIO(start, newline=""), delimiter=delimiter)
            for number, fields in enumerate(islice(lines, _TITLE_LINES)):
                hits = len({tidy(field).casefold() for field in fields} & folded)
                found.append((hits, -number, len(fields), -len(found), delimiter))
        except csv.Error:  # a field that is too long under this delimiter
            continue
    hits, above, count, _, delimiter = max(found, default=(0, 0, 0, 0, ""))
    if above:
        raise ValueError(
            f"{path}: the columns' names stand in line {1 - above}, and must be first. Delete "
            "what is above them."
        )
    if not count:
        raise ValueError(f"{path}: it has no header with the columns' names.")
    return delimiter, count


def _split(text: str, path: Name, delimiter: str, count: int, quote: str | bool = '"') -> list[Any]:
    """The columns, with their names on top."""
    places, ragged = [*map(str, range(count))], []

    def judge(row: Any) -> str:
        if not row.text.strip(f" \t\x1a{delimiter}"):
            return "skip"
        ragged.append(row)
        return "error"

    parsing = pa.csv.ParseOptions(delimiter=delimiter, quote_char=quote, newlines_in_values=True)
    # In a table of one column, a blank line is a missing value.
    parsing.invalid_row_handler, parsing.ignore_empty_lines = judge, count > 1
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(text.rstrip("\r\n").encode() + b"\n"),
            pa.csv.ReadOptions(column_names=places, use_threads=False, block_size=_BLOCK),
            parsing,
            pa.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise ValueError(f"{path}: {error}") from None
        row = ragged[0]
        suspect = "Does a column lack a name" if row.actual_columns > count else "Is it a note"
        raise ValueError(
            f"{path}, row {row.number - 1} below the header: it has {row.actual_columns} fields, "
            f"and the header has {count}. {suspect}, or is a quote or a {delimiter!r} out of "
            f"place? It is {row.text[:80]!r}."
        ) from None
    columns = [column.combine_chunks() for column in table.columns]
    if columns[-1][-1].as_py().endswith("\n") and not text.rstrip().endswith('"'):
        last = table.num_rows - 1
        raise ValueError(f"{path}, row {last} below the header: a quote is never closed.")
    return columns


def _minding_quotes(text: str, path: Name, delimiter: str, count: int) -> list[Any]:
    """Two stray quotes would swallow the rows between them. Much TSV has no quoting at all."""
    lines = None
    if '"' in text and count > 1:
        with suppress(ValueError):
            lines = _split(text, path, delimiter, count, quote=False)
    try:
        columns = _split(text, path, delimiter, count)
    except ValueError:
        if lines and delimiter == "\t":
            return lines
        raise
    if lines and len(lines[0]) > len(columns[0]):
        if delimiter == "\t":
            return lines
        warnings.warn(
            f"{path}: quotes join its {len(lines[0]):,} lines into {len(columns[0]):,}, though "
            "each has the header's number of fields. Is a quote out of place?",
            stacklevel=1,
        )
    return columns


def _read_text(text: str, path: Name, wanted: Collection[str]) -> Table:
    delimiter, count = _header(text, path, wanted)
    columns = _minding_quotes(text, path, delimiter, count)
    if f'{delimiter} "' in text:  # after a space, PyArrow takes quotes for text
        columns = [pc.replace_substring_regex(it, r'^ +"([^"]*)" *$', r"\1") for it in columns]
    names, rows = [tidy(it[0].as_py()) for it in columns], np.arange(1, len(columns[0]))
    return Table(str(path), names, [it[1:] for it in columns], rows, delimiter)


def read_table(path: Name, wanted: Collection[str], encoding: str, decimal: str | None) -> Table:
    """`wanted` are names that it should have, which tell its delimiter."""
    with reading_bytes(path) as file:
        content = file.read()
    if content.startswith(_WORKBOOKS):
        raise ValueError(f"{path} is a workbook or an archive. Save the table as CSV in UTF-8.")
    if kind_of(path) == ".parquet" or content[:4] == content[-4:] == b"PAR1":
        try:
            table = pa.parquet.ParquetFile(pa.BufferReader(content)).read()
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} cannot be read as Parquet: {error}") from None
        return Table.of_arrow(table, str(path)).spelled_as(wanted)
    table = _read_text(_decoded(content, path, encoding), path, wanted)
    return replace(table, decimal=decimal).spelled_as(wanted)


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would compute this cell of a CSV file, and not show it."""
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)


def write_table(path: Name, names: Sequence[str], columns: Sequence[Any]) -> None:
    """As CSV, or as TSV or Parquet if its name says so."""
    if kind_of(path) in (".xlsx", ".xls", ".ods"):
        raise ValueError(f"{path} would be no workbook. End its name in .csv, which those open.")
    if kind_of(path) == ".parquet":
        with replacing(path) as draft:
            pa.parquet.write_table(pa.table([*columns], names=[*names]), draft)
        return
    with writing(path) as file:
        delimiter = "\t" if kind_of(path) == ".tsv" else ","
        lines = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        lines.writerow(names)
        lines.writerows(zip(*(column.tolist() for column in columns), strict=True))
