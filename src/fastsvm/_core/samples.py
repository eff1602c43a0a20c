"""Nested samples of a training set, their models, and what those make of the other rows."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.evaluation import NewRows, Queries, SharedRows, pack, pair_values, votes_of
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.model import LinearTerms, Model
from fastsvm._core.pairs import Training, all_pairs, rows_at_once
from fastsvm._native import Floats, Indices

Places = NDArray[np.intp]  # in the training set's rows
_GOLDEN = (math.sqrt(5) - 1) / 2
_FEWEST_OF_A_CLASS = 2  # so that a fold can hold one out
_MOST_AT_ONCE = 1 << 14  # rows


class Order:
    """Every place once, in steps of the golden section.

    Any run of it is spread evenly over the training set, and so over its classes.
    """

    def __init__(self, training: Training) -> None:
        self._training, self.count = training, len(training.rows)
        self._stride = round(_GOLDEN * self.count)
        while math.gcd(self._stride, self.count) > 1:
            self._stride += 1

    def between(self, first: int, last: int) -> Places:
        return np.arange(first, min(last, self.count)) * self._stride % self.count

    def sample(self, size: int, more: Places | None = None) -> Places:
        """The first places and any `more`, with a few of every class, sorted."""
        starts = self._training.starts
        few = starts[:-1, None] + np.arange(_FEWEST_OF_A_CLASS)
        parts = [self.between(0, size), few[few < starts[1:, None]]]
        places = np.sort(np.concatenate(parts if more is None else [*parts, more]))
        return places[np.diff(places, prepend=-1) > 0]


def pairs_of_classes(classes: int) -> NDArray[np.intp]:
    """For each class, its pair with each other one in turn. One group has the one pair."""
    if classes == 1:
        return np.zeros((1, 1), np.intp)
    first, second = all_pairs(classes).T
    table = np.empty((classes, classes - 1), np.intp)
    table[first, second - 1] = table[second, first] = np.arange(len(first))
    return table


class Predictor:
    """A model's decision values at training rows."""

    def __init__(self, matrix: KernelMatrix, model: Model) -> None:
        # The matrix's program has already moved to any origin.
        refined = LinearTerms(pairs=model.linear.pairs, weights=model.linear.weights)
        self.model = model._replace(intercepts=model.own_intercepts, linear=refined)
        self._matrix, program = matrix, matrix.program
        if not program.is_precomputed:
            self._packed = pack(self.model, program.by_number(model.support))

    def _queries(self, rows: Indices) -> Queries:
        program = self._matrix.program
        if not program.is_precomputed:
            return NewRows(rows, self._packed, program.threads)
        return SharedRows(
            self._matrix.gram_rows.places[rows], self._matrix.gram_rows, program.threads
        )

    def in_batches(self, places: Places) -> Iterator[tuple[Places, Floats]]:
        """Some places at a time, with a column of values for each pair."""
        step = min(rows_at_once(len(self.model.intercepts)), _MOST_AT_ONCE)
        for first in range(0, len(places), step):
            some = places[first : first + step]
            yield some, pair_values(self.model, self._queries(self._matrix.rows[some]))

    def values(self, places: Places) -> Floats:
        return np.concatenate([values for _, values in self.in_batches(places)])


def decisions(values: Floats, classes: int) -> tuple[NDArray[np.intp], Floats]:
    """Each row's winner, and the size of its value in the winner's closest pair."""
    if classes == 2:
        return (values[:, 0] <= 0).astype(np.intp), np.abs(values[:, 0])
    winners = votes_of(values, classes).argmax(axis=1)
    own = np.take_along_axis(values, pairs_of_classes(classes)[winners], axis=1)
    return winners, np.abs(own).min(axis=1)
