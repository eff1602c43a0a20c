"""The lines that data and model files share: some numbers, then index:value pairs."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, Any

import numpy as np

from fastsvm._csr import Csr
from fastsvm._files import Name, reading
from fastsvm._native import Floats, read_table

MOST_FEATURES = 2**31 - 1  # as in LIBSVM
NOTE = "#ranges "  # after a model's vectors, where LIBSVM has stopped reading
_CHUNK, _LONGEST_LINE = 1 << 22, 1 << 28  # characters
_ENTRIES_AT_ONCE = 1 << 16
_BLANKS = " \t\v\f"
# Up to a blank, or past the blanks after a colon unless another pair follows them.
_FIELD = re.compile(rf"^[^{_BLANKS}#]*(?:(?<=:)[{_BLANKS}]+[^{_BLANKS}#:]++(?!:))?")


def foreign_text(line: str) -> str:
    """What is wrong with a line that is not this format's kind of text at all, if so."""
    if "\0" in line or "\N{REPLACEMENT CHARACTER}" in line:
        return (
            "this is not UTF-8 text. Save it as that rather than as UTF-16 or a workbook, or if it "
            "is compressed, end its name in .gz, .bz2 or .xz"
        )
    return ""


def to_float(word: str) -> float:
    """Decimal or hexadecimal, as C reads a number."""
    try:
        return float.fromhex(word) if re.match("[-+]?0[xX]", word) else float(word)
    except OverflowError:
        return math.inf


def _cause(fault: str, field: str, line: str, highest: str, zero_advice: str) -> str:
    shown, number = repr(field[:40]), field.rpartition(":")[2].lstrip(_BLANKS)
    if fault.endswith("index"):
        return {
            "low index": f"{shown} has the index 0, but indices start at 1. {zero_advice}",
            "high index": f"the index of {shown} is past {highest}",
            "repeated index": f"{shown} repeats an index",
            "falling index": f"{shown} comes after a larger index, but indices must increase",
        }[fault]
    if re.search(rf"[^\S{_BLANKS}]", field):
        return f"{shown} holds a kind of space that is neither a plain one nor a tab"
    if field.endswith(":") and fault == "no value":
        return f"{shown} has no value after its colon"
    if re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", number) and ":" in line:
        labels = ", or several labels, which are not supported" * (fault == "no number")
        return f"{shown} has a decimal comma, where a point is needed{labels}"
    if re.search('[,;"]', field) or (field and ":" not in line and len(line.split()) > 1):
        return (
            f"at {shown}, this looks like CSV or another table, and not like "
            "'label index:value index:value ...'"
        )
    if fault == "no pair":
        return f"{shown} is not index:value, with a whole number from 1 up as the index"
    if fault == "no number" and (":" in field or not field):
        return f"a label or a coefficient is missing before {shown if field else 'the end'}"
    return f"{number[:40]!r} is not a finite number" + f", in {shown}" * (number != field)


def read_rows(
    file: IO[str],
    path: Name,
    *,
    leading: int = 1,
    first_index: int = 1,
    width: int | None = None,
    lines_before: int = 0,
    zero_advice: str,
    notes: list[str] | None = None,
) -> tuple[Floats, Csr, bool]:
    """The leading numbers, the pairs with any zeros, and whether a newline ends the text.

    `notes` gets the comments that begin with `NOTE`, without it.
    """
    limit = f"n_features={width}" if width else f"the limit of {MOST_FEATURES:,} features"
    last_index, parts, entries, ended = (width or MOST_FEATURES) + first_index - 1, [], 0, True
    while chunk := file.read(_CHUNK):
        rest = file.readline(_LONGEST_LINE)
        ended = (rest or chunk).endswith("\n")
        text = (chunk + rest + "\n" * (not ended)).encode()
        fault, place, (numbers, ends, columns, values) = read_table(
            text, leading, first_index, last_index
        )
        if fault or len(rest) == _LONGEST_LINE:
            place = min(place, len(text) - 1)
            start, end = text.rfind(b"\n", 0, place) + 1, text.index(b"\n", place)
            line = text[start:end].partition(b"#")[0].decode()
            field = _FIELD.findall(text[place:end].decode())[0]
            cause = foreign_text(line) or (
                _cause(fault, field, line, limit, zero_advice)
                if fault
                else f"it is longer than the limit of {_LONGEST_LINE:,} characters"
            )
            number = lines_before + text.count(b"\n", 0, place) + 1
            raise ValueError(f"{path}, line {number}: {cause}.")
        if notes is not None and NOTE in (whole := chunk + rest):
            notes += re.findall(f"(?m)^{NOTE}(.*)", whole)
        parts.append((numbers, ends + entries, columns, values))
        lines_before, entries = lines_before + text.count(b"\n"), entries + len(values)
    nothing = np.empty((0, leading)), np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0)
    numbers, starts, columns, values = map(np.concatenate, zip(nothing, *parts, strict=True))
    shape = len(numbers), width or int(columns.max(initial=0)) + 1
    return numbers, Csr.of(values, columns, starts, shape), ended


def read_labelled(path: Name, first_index: int, width: int | None = None) -> tuple[Csr, Floats]:
    """A data file's rows and labels."""
    advice = (
        "A file from scikit-learn needs zero_based=True (in a command, --zero-based), and so does "
        "a precomputed kernel's (-t 4)"
    )
    with reading(path) as file:
        labels, X, _ = read_rows(
            file, path, first_index=first_index, width=width, zero_advice=advice
        )
    if not len(labels):
        raise ValueError(f"{path}: it has no rows.")
    return X.only(X.data != 0), labels.ravel()


def row_batches(X: Any, extra: int = 0) -> Iterator[slice]:
    """Slices of rows with a bounded number of entries, counting `extra` more in each row."""
    sizes = np.full(*X.shape) if isinstance(X, np.ndarray) else np.diff(X.indptr)
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes + 1 + extra, dtype=np.int64) // _ENTRIES_AT_ONCE))
    return (slice(*ends) for ends in pairwise([0, *(cuts + 1).tolist(), X.shape[0]]))


def exact(numbers: Any) -> str:
    """Each number after a space, in the fewest digits that read back to the same bits."""
    return "".join(f" {number!r}".removesuffix(".0") for number in np.ravel(numbers).tolist())


def format_rows(
    numbers: Floats, X: Any, first_index: int = 1, pair: str = "%d:%r ", number: str = "%r "
) -> Iterator[str]:
    """The lines of the numbers and the stored entries, some at a time. Each ends in a space."""
    for batch in row_batches(X, numbers.shape[1]):
        rows = Csr.of_rows(X[batch])
        items = np.empty((rows.nnz, 2), object)
        items[:, 0], items[:, 1] = rows.indices.astype(np.int64) + first_index, rows.data
        flat, ends = items.ravel().tolist(), pairwise(rows.indptr.tolist())
        lines = (
            (number * len(own) + pair * (last - first) + "\n") % (*own, *flat[2 * first : 2 * last])
            for own, (first, last) in zip(numbers[batch].tolist(), ends, strict=True)
        )
        yield "".join(lines).replace(".0 ", " ")
