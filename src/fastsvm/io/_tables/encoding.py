"""From a table's cells to rows for an SVM. All that it learns comes from the rows that it is given.

Cells are a float64 matrix. A number is itself, or NaN if it is missing. A category is its place
among its column's values, or -1 if it is none of them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from fastsvm._csr import Csr
from fastsvm._native import Floats
from fastsvm.io._ranges import stretched

KINDS = "number", "time", "category"
_FEWEST_ROWS = 2  # of a category. One that a single row has, such as its name, predicts nothing.


class Column(NamedTuple):
    name: str
    kind: str  # one of KINDS
    values: tuple[str, ...] = ()  # of a category, each of which gets a feature
    fill: float = 0.0  # for a missing number
    least: float = 0.0
    most: float = 0.0
    flagged: bool = False  # whether one more feature says that the number was missing

    @property
    def width(self) -> int:
        return len(self.values) + (self.least < self.most) + self.flagged

    def fitted(self, cells: Floats) -> Self:
        if self.kind == "category":
            counts = np.bincount(cells[cells >= 0].astype(np.intp), minlength=len(self.values))
            kept = np.flatnonzero((counts >= _FEWEST_ROWS) & (counts < len(cells)))
            return self._replace(values=tuple(self.values[code] for code in kept))
        known = cells[~np.isnan(cells)]
        if not len(known):
            return self
        fill = np.partition(known, middle := (len(known) - 1) // 2)[middle]
        ends: Any = {"least": float(known.min()), "most": float(known.max())}
        return self._replace(fill=float(fill), flagged=len(known) < len(cells), **ends)


class Encoding(NamedTuple):
    """Numbers go to a range, with the median for a missing one. Each category is a 0 or a 1."""

    columns: tuple[Column, ...]
    lower: float
    upper: float

    @classmethod
    def of(cls, cells: Floats, columns: Sequence[Column], lower: float, upper: float) -> Self:
        """Without the columns that tell none of these rows apart."""
        fitted = map(Column.fitted, columns, cells.T)
        return cls(tuple(column for column in fitted if column.width), lower, upper)

    @property
    def width(self) -> int:
        return max(sum(column.width for column in self.columns), 1)

    def transform(self, cells: Floats, given: Sequence[Column]) -> Csr:
        """`given` describes the cells. It has each of the encoding's columns and their values."""
        places = {column.name: place for place, column in enumerate(given)}
        shape = len(cells), sum(1 + column.flagged for column in self.columns)
        values, features, first, at = np.zeros(shape), np.zeros(shape, np.int32), 0, 0
        for column in self.columns:
            own = cells[:, places[column.name]]
            if column.kind == "category":
                slots = {value: slot for slot, value in enumerate(column.values)}
                known = [slots.get(value, -1) for value in given[places[column.name]].values]
                found = np.array([*known, -1])[own.astype(np.intp)]
                values[:, at], features[:, at] = found >= 0, first + found
            elif column.least < column.most:
                filled = np.where(np.isnan(own), column.fill, own)
                values[:, at] = stretched(filled, self.lower, self.upper, column.least, column.most)
                features[:, at] = first
            first, at = first + column.width, at + 1 + column.flagged
            if column.flagged:
                values[:, at - 1], features[:, at - 1] = np.isnan(own), first - 1
        kept = values != 0
        starts = np.cumulative_sum(kept.sum(axis=1), include_initial=True)
        return Csr.of(values[kept], features[kept], starts, (len(cells), self.width))
