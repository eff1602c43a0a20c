"""Where a kernel stands in an expression: the columns that it sees, and its inputs."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastsvm._core.programs.program import Encoder, Source
from fastsvm._native import Matrix
from fastsvm._sparse import Places, some_columns
from fastsvm._validation import Rows, check_matrix

_FEW_COLUMNS = 10_000  # a longer range of columns is not spelled out


def _within(outer: Places | None, places: Places) -> Places:
    """Numbers columns as the whole table does. Short ranges become tuples, as lists do."""
    if outer is not None:
        if isinstance(outer, range) and isinstance(places, range):
            first, step = outer[places.start], outer.step * places.step
            places = range(first, first + step * len(places), step)
        else:
            places = tuple(outer[place] for place in places)
    return tuple(places) if len(places) <= _FEW_COLUMNS else places


def as_vectors(rows: Rows) -> Matrix:
    try:
        return check_matrix(rows, "X", ensure_min_samples=0)
    except TypeError as error:
        raise ValueError(
            f"A kernel on vectors met a missing value or an object: {error}"
        ) from error


def refuse_negatives(X: Matrix, kernel: object) -> Matrix:
    if (X if isinstance(X, np.ndarray) else X.data).min(initial=0) < 0:
        raise ValueError(
            f"Negative values in data passed to {type(kernel).__name__}, which compares counts or "
            "histograms."
        )
    return X


@dataclass(frozen=True)
class Scope:
    """What a kernel is compiled for. All other rows will be compared with `rows`, if any."""

    rows: Rows
    names: tuple[Any, ...] | None = None  # of the columns
    checked: bool = False  # the rows, and all others, are finite float32 or float64 vectors
    training: bool = False  # no other rows will come, and an unfitted kernel may learn from these
    columns: Places | None = None  # of the whole table
    # By the columns and the kind of each: its place, and how to make it.
    inputs: dict[tuple[Any, Hashable], tuple[int, Source]] = field(default_factory=dict)

    def on(self, places: Places, names: tuple[Any, ...] | None) -> "Scope":
        return replace(
            self,
            rows=some_columns(self.rows, places),
            names=names and tuple(names[place] for place in places),
            columns=_within(self.columns, places),
        )

    def input(self, kind: Hashable, encoder: Encoder) -> int:
        """The place of an input. Kernels that ask for one kind of the same columns share it."""
        new = len(self.inputs), Source(self.columns, kind, encoder)
        return self.inputs.setdefault((self.columns, kind), new)[0]

    def vectors(self, kind: Hashable = "vectors", then: Encoder = lambda X, _: X) -> int:
        """The place of the rows as vectors, or of what `then` makes of those."""
        if self.checked:
            return self.input(kind, then)
        return self.input(kind, lambda rows, threads: then(as_vectors(rows), threads))
