"""`fastsvm scale`."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from fastsvm._cli import data
from fastsvm._cli.paths import refuse_overwriting
from fastsvm._csr import Csr
from fastsvm._files import reading, writing
from fastsvm._native import Floats
from fastsvm._progress import counter
from fastsvm.io._header import TABLE_WORD
from fastsvm.io._lines import format_rows, row_batches
from fastsvm.io._ranges import Ranges, check_limits, parse_ranges, stretched

if TYPE_CHECKING:
    from fastsvm.io._tables.files import Table

_SHOWN = 5


def _print(
    X: Csr, y: Floats, first_index: int, change: Callable[[Csr], Csr], added: int = 0
) -> int:
    """`change` gives a row up to `added` more entries. Returns how many were printed."""
    entries = 0
    with counter(len(y), "row", sys.stderr.isatty() and not sys.stdout.isatty()) as done:
        for batch in row_batches(X, added):
            rows = change(X[batch])
            sys.stdout.writelines(
                format_rows(y[batch, None], rows, first_index, "%d:%g ", "%.17g ")
            )
            entries += rows.nnz
            done(rows.shape[0])
    return entries


def _save(lines: Iterable[str], options: Namespace) -> None:
    if options.save:
        with writing(options.save) as file:
            file.writelines(lines)


def _scale_rows(X: Csr, y: Floats, saved: list[str], options: Namespace) -> None:
    first_index = data.first_index(options)
    if options.restore:
        ranges = parse_ranges(saved, options.restore, first_index)
        varying = Ranges.of(X, 0, 1).columns
        unseen = np.setdiff1d(varying, ranges.columns, assume_unique=True) + first_index
        if len(unseen):
            names = ", ".join(map(str, unseen[:_SHOWN])) + " and more" * (len(unseen) > _SHOWN)
            warnings.warn(f"{options.restore} lacks feature {names}: scaled to 0", stacklevel=1)
    else:
        ranges = Ranges.of(X, options.lower, options.upper)
    if options.targets and not ranges.targets:
        ranges = ranges._replace(targets=(*options.targets, y.min(), y.max()))
    labels = stretched(y, *ranges.targets) if ranges.targets else y
    _save(ranges.lines(first_index), options)
    if (
        entries := _print(X, labels, first_index, ranges.transform, len(ranges.filled))
    ) > 2 * X.nnz:
        warnings.warn(
            f"{X.nnz:,} entries became {entries:,}. If they are not negative, -l 0 keeps them few",
            stacklevel=1,
        )


def _encode(table: "Table", options: Namespace) -> tuple[Csr, Floats]:
    """A target of numbers stays as it is. Other labels are numbered."""
    from fastsvm.io._tables.labelled import are_numbers

    table.require(filter(None, [options.target]))
    kind = "epsilon_svr" if options.target and are_numbers(table, options.target) else "c_svc"
    found = data.training_table(table, options, kind)
    encoder = found.encoder(found.X, options.lower, options.upper)
    _save([found.layout(options.target, encoder).line()], options)
    return encoder.transform(found.X), found.y


def _encode_again(line: str, options: Namespace) -> tuple[Csr, Floats]:
    """A row with no target gets 0, and one with a new label gets -1."""
    from fastsvm.io._tables.layout import Layout

    try:
        layout = Layout.from_json(line.removeprefix(TABLE_WORD))
    except ValueError as error:
        raise ValueError(f"{options.restore}, line 1: {error}.") from None
    X, y = data.new_table(options.data_file, options, layout, options.target or layout.target)
    return X, np.zeros(X.shape[0]) if y is None else np.nan_to_num(y)


def run(options: Namespace) -> None:
    refuse_overwriting([options.save], [options.data_file])
    if options.targets:
        check_limits(*options.targets)
    saved = []
    if options.restore:
        with reading(options.restore) as file:
            saved = file.readlines()
    else:
        check_limits(options.lower, options.upper)
    is_layout = bool(saved) and saved[0].startswith(TABLE_WORD)
    first_index = data.first_index(options)
    found = None if is_layout else data.read_rows_or_table(options.data_file, options, first_index)
    if isinstance(found, data.Data):
        _scale_rows(found.X, found.y, saved, options)
        return
    if options.targets:
        raise ValueError("-y is for LIBSVM files: a table's target stays in its own units.")
    if found and options.restore:
        raise ValueError(f"{options.restore} is not from a table, so it names no columns.")
    X, y = _encode(found, options) if found else _encode_again(saved[0], options)
    _print(X, y, first_index, lambda rows: rows)
