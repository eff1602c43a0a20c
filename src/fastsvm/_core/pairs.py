"""One against one: the variables of each class pair, and LIBSVM's layout of their coefficients.

A model has a column of coefficients for each row, sorted by class, and a layer for each opponent.
In the pair i < j, class i has y = +1 and its coefficients in layer j - 1, and class j has its own
in layer i. Without classes, the rows are the first class of one pair whose second is empty.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastsvm._memory import check_memory
from fastsvm._native import Floats, Indices, group_rows, read_runs, write_signed_runs

MAX_CLASSES = 2000  # two million class pairs, each with a certificate
_DOUBLES_A_PAIR = 40  # for its certificate, and the copies of that
# Enough to keep the threads busy, and it holds the problems' arrays to about 30 MB.
BATCH_VARIABLES = 500_000
_LARGE_CLASS = 2000  # rows, on average: listing the terms then takes no time beside solving
_VALUES_AT_ONCE = 1 << 21  # 16 MB an array
_ONE_PAIR, _SIGNS = np.array([[0, 1]]), np.array([[1, -1]], np.int8)


class Training(NamedTuple):
    """The rows that take part in a fit. Class c has those from `starts[c]` to `starts[c + 1]`."""

    rows: Indices
    starts: Indices
    weights: Floats  # the sample weights, of these rows and the others
    y: Any = None  # likewise: the targets, or the classes' numbers
    class_weights: Floats = np.ones(1)

    @classmethod
    def of_one_group(cls, weights: Floats, targets: Floats | None = None) -> Self:
        rows = weights.nonzero()[0].astype(np.int32)
        return cls(rows, np.array([0, len(rows)], np.int32), weights, targets)

    @classmethod
    def of_classes(cls, weights: Floats, labels: NDArray[Any], class_weights: Floats) -> Self:
        rows, starts = group_rows(labels.astype(np.intp, copy=False), weights, class_weights)
        counts = starts[1:] - starts[:-1]
        if np.count_nonzero(counts) < 2:
            raise ValueError(
                "At least two classes need rows with positive weight, but class_weight and "
                f"sample_weight leave {np.count_nonzero(counts)} class(es)."
            )
        return cls(rows, starts, weights, labels, class_weights)

    @property
    def counts(self) -> Indices:
        return self.starts[1:] - self.starts[:-1]

    def class_sums(self, values: Floats) -> Floats:
        """From a value for each of `rows`."""
        return np.array([own.sum() for own in np.split(values, self.starts[1:-1])])


def check_model_memory(classes: int, rows: int) -> None:
    doubles = classes * (rows + _DOUBLES_A_PAIR * classes // 2)
    check_memory(doubles, f"A model of {classes:,} classes", "Use fewer rows or classes.")


def class_starts(counts: NDArray[Any]) -> Indices:
    starts = np.zeros(max(len(counts), 2) + 1, np.int32)
    starts[1:] = counts.cumsum()
    return starts


def all_pairs(classes: int) -> NDArray[np.intp]:
    numbers = np.arange(classes)
    return np.array((numbers[:, None] < numbers).nonzero()).T


def one_vector_a_pair(classes: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """The support, counts and coefficients of a model whose only vectors are its pairs' own w.

    Each stands in its pair's first class.
    """
    first, second = all_pairs(max(classes, 2)).T
    support, coefficients = np.arange(len(first)), np.zeros((max(classes - 1, 1), len(first)))
    coefficients[second - 1, support] = 1
    return support, np.bincount(first, minlength=classes), coefficients


def rows_at_once(pairs: int) -> int:
    """How many rows' decision values to hold at a time."""
    return max(1, _VALUES_AT_ONCE // pairs)


class Pairs:
    """Some class pairs, by default all, with their variables end to end.

    Each variable has a `y`, a place in the coefficients' `columns`, and one of `rows`.
    """

    def __init__(self, counts: NDArray[Any], rows: Indices, classes: Any = None) -> None:
        self._width = len(rows)
        if len(counts) <= 2:  # the same in fewer calls, which a small fit would notice
            self.classes, self.counts = _ONE_PAIR, np.array([[*counts.tolist(), 0][:2]])
            self.starts, self.rows = np.array([0, len(rows)]), rows
            self._firsts = self._places = np.array([0, counts[0]], np.int64)
            self.y = self.by_class(_SIGNS)
            return
        self.classes = classes = all_pairs(len(counts)) if classes is None else classes
        self.counts = counts.astype(np.int64).take(classes)
        self.starts = np.concatenate([[0], self.counts.cumsum()[1::2]])
        # Where the variables of each pair's classes begin: among the columns, and the coefficients.
        self._firsts = (counts.cumsum(dtype=np.int64) - counts).take(classes).ravel()
        self._places = self._firsts + len(rows) * (classes[:, ::-1] - (_SIGNS > 0)).ravel()
        self.rows = self.by_column(rows)
        self.y = self.by_class(_SIGNS.repeat(len(classes), axis=0))

    @property
    def columns(self) -> NDArray[np.intp]:
        return self.by_column(np.arange(self._width))

    def by_column(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each column, to one for each variable. It may be the same array."""
        if self.classes is _ONE_PAIR:
            return np.ascontiguousarray(values)
        return read_runs(values, self._firsts, self.counts.ravel())

    def read(self, coefficients: Floats) -> Floats:
        """Each variable's, from a model's layers."""
        return read_runs(coefficients.ravel(), self._places, self.counts.ravel())

    def write(self, alpha: Floats, coefficients: Floats) -> None:
        """Sets each variable's to y times alpha."""
        write_signed_runs(alpha, self._places, self.counts.ravel(), coefficients.reshape(-1))

    def terms(self, alpha: Floats) -> tuple[Indices, Indices, Floats]:
        """The layers, the columns and the values of what `write` sets to other than 0."""
        variables, ends = alpha.nonzero()[0], self.counts.cumsum()
        runs = ends.searchsorted(variables, side="right")
        places = variables + (self._places + self.counts.ravel() - ends)[runs]
        layers, columns = (part.astype(np.int32) for part in np.divmod(places, self._width))
        return layers, columns, alpha[variables] * self.y[variables]

    @property
    def whole(self) -> NDArray[np.bool_]:
        """Whether both classes have rows."""
        return np.asarray(self.counts.all(axis=1))

    def by_class(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each class of each pair, to one for each variable."""
        return values.repeat(self.counts.ravel())

    def by_pair(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.repeat(self.starts[1:] - self.starts[:-1])

    def class_sums(self, values: NDArray[Any]) -> Floats:
        sums, present = np.zeros(self.counts.shape), self.counts > 0
        firsts = self.counts[present].cumsum() - self.counts[present]
        sums[present] = np.add.reduceat(values, firsts, dtype=np.float64)
        return sums

    def sums(self, values: NDArray[Any]) -> Floats:
        return np.asarray(self.class_sums(values).sum(axis=1))


class Coefficients:
    """Those of a fit, as its batches give them. Of many large classes, most are usually 0."""

    def __init__(self, training: Training) -> None:
        self._shape = layers, width = max(len(training.starts) - 2, 1), len(training.rows)
        is_sparse = layers > 2 and width >= _LARGE_CLASS * (layers + 1)
        self._all = None if is_sparse else np.zeros(self._shape)
        self._terms: list[tuple[Indices, Indices, Floats]] = []

    def write(self, pairs: Pairs, alpha: Floats) -> None:
        if self._all is None:
            self._terms.append(pairs.terms(alpha))
        else:
            pairs.write(alpha, self._all)

    def gathered(self) -> tuple[Floats, NDArray[np.intp] | None]:
        """The layers of some columns, outside which all are 0; and those, or None for all."""
        if self._all is not None:
            return self._all, None
        is_used = np.zeros(self._shape[1], bool)
        for _, columns, _ in self._terms:
            is_used[columns] = True
        used, places = is_used.nonzero()[0], is_used.cumsum(dtype=np.int32) - 1
        values = np.zeros((self._shape[0], len(used)))
        while self._terms:
            layers, columns, some = self._terms.pop()
            values[layers, places[columns]] = some
        return values, used


def in_batches(training: Training, copies: int) -> Iterator[tuple[Pairs, float, float]]:
    """Every pair, in batches small enough to hold `copies` of.

    Each comes with the shares of all variables that are done before it, and after.
    """
    counts = training.counts
    if (len(counts) - 1) * len(training.rows) * copies < BATCH_VARIABLES:
        yield Pairs(counts, training.rows), 0, 1
        return
    classes = all_pairs(len(counts))
    done = np.cumulative_sum(counts[classes].sum(axis=1), include_initial=True, dtype=float)
    cuts = np.flatnonzero(np.diff(done[1:] * copies // BATCH_VARIABLES)) + 1
    for first, last in zip([0, *cuts], [*cuts, len(classes)], strict=True):
        pairs = Pairs(counts, training.rows, classes[first:last])
        yield pairs, done[first] / done[-1], done[last] / done[-1]
