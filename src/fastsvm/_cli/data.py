"""A command's data, from a LIBSVM file or from a table."""

import re
from argparse import Namespace
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastsvm._csr import Csr
from fastsvm._files import kind_of, reading
from fastsvm._memory import check_memory
from fastsvm._native import Floats
from fastsvm.io._lines import read_labelled
from fastsvm.io._plain import CLASSIFIERS, REGRESSORS

if TYPE_CHECKING:  # PyArrow is an extra, and slow to import
    from fastsvm.io._tables.encoding import Column, Encoding
    from fastsvm.io._tables.files import Table
    from fastsvm.io._tables.layout import Layout

TABLES = ".csv", ".tsv", ".parquet"
_TABLE_FLAGS = "ignore", "categories", "encoding", "decimal"


class Encoder(NamedTuple):
    """An encoding, for the cells of the table that it came from."""

    encoding: "Encoding"
    columns: "tuple[Column, ...]"

    def transform(self, cells: Floats) -> Csr:
        return self.encoding.transform(cells, self.columns)


class Data(NamedTuple):
    X: Any  # `Csr` rows, a precomputed kernel's matrix, or a table's cells
    y: Floats
    columns: "tuple[Column, ...]" = ()  # of a table, which has at least one
    labels: tuple[str, ...] = ()  # of a table's classes, whose places y holds

    def encoder(self, cells: Floats, lower: float = -1, upper: float = 1) -> Encoder:
        """Fitted to some of a table's rows."""
        from fastsvm.io._tables.encoding import Encoding

        return Encoder(Encoding.of(cells, self.columns, lower, upper), self.columns)

    def layout(self, target: str | None, encoder: Encoder) -> "Layout":
        from fastsvm.io._tables.layout import Layout

        return Layout(target, self.labels, encoder.encoding)


def first_index(options: Namespace) -> int:
    return int(not options.zero_based)


def open_table(path: str, options: Namespace, wanted: Iterable[str | None]) -> "Table":
    from fastsvm.io._tables.files import read_table

    names: Collection[str] = {*filter(None, wanted)}
    return read_table(path, names, options.encoding or "UTF-8", options.decimal)


def training_table(table: "Table", options: Namespace, kind: str) -> Data:
    from fastsvm.io._tables.files import listed
    from fastsvm.io._tables.labelled import labelled

    holds = "classes" if kind in CLASSIFIERS else "numbers" if kind in REGRESSORS else None
    if holds and options.target is None:
        raise ValueError(
            f"{table.source} is a table, so name the column to predict, with --target. Its columns "
            f"are {listed(table.names)}."
        )
    return Data(*labelled(table, options.target, holds, options.ignore, options.categories))


def read_rows_or_table(path: str, options: Namespace, start: int) -> "Data | Table":
    """It is a table if it has a target; or if it is named like one, and is no LIBSVM file."""
    if options.target is None:
        try:
            rows = Data(*read_labelled(path, start))
        except ValueError:
            if kind_of(path) not in TABLES or _begins_with_pairs(path):
                raise
        else:
            refuse_table_flags(options, path)
            return rows
    return open_table(path, options, [options.target])


def _begins_with_pairs(path: str) -> bool:
    with reading(path) as file:
        return bool(re.match(r"\s*[-+.\d]\S*[ \t]+\d+:", file.read(200)))


def refuse_table_flags(options: Namespace, path: str) -> None:
    if given := [name for name in _TABLE_FLAGS if getattr(options, name, None)]:
        raise ValueError(f"--{given[0]} is for tables, and {path} is a LIBSVM file.")


def read_training(options: Namespace, kind: str, precomputed: bool = False) -> Data:
    start = 0 if precomputed else first_index(options)
    if isinstance(found := read_rows_or_table(options.training_file, options, start), Data):
        return found
    if precomputed:
        raise ValueError(
            "A precomputed kernel (-t 4) must come in LIBSVM's format, not as a table."
        )
    return training_table(found, options, kind)


def new_table(
    path: str, options: Namespace, layout: "Layout", target: str | None
) -> tuple[Csr, Floats | None]:
    """Its rows as the model takes them; and if it has the target's column, that as by `truth`."""
    from fastsvm.io._tables.labelled import new_rows

    names = [target, *(column.name for column in layout.encoding.columns)]
    return new_rows(open_table(path, options, names), layout, target)


def kernel_values(X: Csr, path: str, count: int) -> Floats:
    """A precomputed kernel's file as a matrix, against its first `count` training rows."""
    if count >= X.shape[1]:
        raise ValueError(
            f"{path}: its rows have {X.shape[1] - 1} kernel values, but training row {count} is "
            "needed."
        )
    check_memory(X.shape[0] * count, f"The matrix of {path}", "Is it a precomputed kernel's?")
    return np.ascontiguousarray(X.with_width(count + 1).toarray()[:, 1:])
