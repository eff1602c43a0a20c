"""One against one: the variables of each class pair, and LIBSVM's layout of their solutions.

Rows are sorted by class, and class c has those from `starts[c]` to before `starts[c + 1]`. In the
pair i < j, class i has y = +1 and its coefficients in row j - 1, and class j has its own in row i.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsvm._native import Floats, Indices, Problems
from fastsvm._svm.problems import end_to_end

# Enough to keep the threads busy, and it holds the problems' arrays to about 30 MB.
BATCH_VARIABLES = 500_000


def arrange(labels: NDArray[np.intp], weights: Floats, classes: int) -> tuple[Indices, Indices]:
    """The rows that have any weight, class by class, and where each class starts."""
    rows = np.flatnonzero(weights)
    counts = np.bincount(labels[rows], minlength=classes)
    if np.count_nonzero(counts) < 2:
        raise ValueError(
            "At least two classes need rows with positive weight, but class_weight and "
            f"sample_weight leave {np.count_nonzero(counts)} class(es)."
        )
    rows = rows[np.argsort(labels[rows].astype(np.int16), kind="stable")]  # a radix sort
    return rows.astype(np.int32), np.cumulative_sum(counts, include_initial=True, dtype=np.int32)


def class_starts(counts: NDArray[Any]) -> NDArray[np.int32]:
    """A model of one group is that of a pair whose second class is empty."""
    counts = np.append(counts, 0) if len(counts) == 1 else counts
    return np.cumulative_sum(counts, include_initial=True, dtype=np.int32)


def all_pairs(classes: int) -> NDArray[np.intp]:
    return np.argwhere(np.arange(classes)[:, None] < np.arange(classes))


class Pairs:
    """Some class pairs, with their variables end to end."""

    def __init__(self, starts: NDArray[Any], classes: NDArray[np.intp]) -> None:
        self.classes = classes
        self.counts = np.diff(starts)[classes]
        self.whole: NDArray[np.bool_] = self.counts.min(axis=1) > 0  # both classes have rows
        self.starts = np.cumulative_sum(
            self.counts.sum(axis=1), include_initial=True, dtype=np.int64
        )
        shifts = starts[classes].ravel() - (np.cumsum(self.counts) - self.counts.ravel())
        self.rows = (np.arange(self.starts[-1]) + self.by_class(shifts)).astype(np.int32)
        self.y = self.by_class(np.tile(np.array([1, -1], np.int8), len(classes)))
        layers = (classes[:, ::-1] - [1, 0]).astype(np.int16)
        self.layers = self.by_class(layers)  # each one's row of coefficients

    def by_class(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each class of each pair, to one for each variable."""
        return np.repeat(values.ravel(), self.counts.ravel())

    def by_pair(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(values, np.diff(self.starts))

    def class_sums(self, values: NDArray[Any]) -> Floats:
        sums, present = np.zeros(self.counts.shape), self.counts > 0
        firsts = np.cumsum(self.counts[present]) - self.counts[present]
        sums[present] = np.add.reduceat(values, firsts, dtype=np.float64)
        return sums

    def problems(self, upper: Floats, alpha: Floats, tol: float) -> Problems:
        """The soft margin's.

        A class with no rows needs no special case: no variable of its pairs can move, and their
        intercepts come out as the other class's y.
        """
        return end_to_end(np.diff(self.starts), self.rows, self.y, -1, upper, alpha, tol)


def in_batches(starts: Indices, copies: int) -> Iterator[tuple[Pairs, float]]:
    """Every pair, in batches small enough to hold `copies` of, each with its share of the whole."""
    classes = all_pairs(len(starts) - 1)
    sizes = np.diff(starts)[classes].sum(axis=1)
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) * copies // BATCH_VARIABLES)) + 1
    for batch in np.split(classes, cuts) if len(cuts) else [classes]:
        pairs = Pairs(starts, batch)
        yield pairs, len(pairs.rows) / sizes.sum()
