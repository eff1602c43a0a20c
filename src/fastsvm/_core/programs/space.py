"""Distances in a kernel's feature space."""

from functools import cached_property
from typing import Any

import numpy as np

from fastsvm import _native
from fastsvm._core.programs.program import Program, Source, fingerprints_of
from fastsvm._core.programs.radial import Radial, radial, without_origin
from fastsvm._native import DISTANCE_ROUNDING, Floats, Gram, Indices, Inputs
from fastsvm._sparse import Rows

_VALUES_AT_ONCE = 1 << 16  # so that temporary arrays stay small
_CONSTANT = 1e-6  # a diagonal that varies less than this may have been computed in float32


def is_constant(diagonal: Floats) -> bool:
    return bool(np.ptp(diagonal) <= _CONSTANT * np.abs(diagonal).max())


def to_distances(values: Floats, left: Floats, right: Floats) -> Floats:
    """Turns each k(x, z) into a distance, in place. `left` is k(x, x), and `right` k(z, z)."""
    height, right = max(1, _VALUES_AT_ONCE // values.shape[1]), np.broadcast_to(right, values.shape)
    for first in range(0, len(values), height):
        some = slice(first, first + height)
        sums = left[some, None] + right[some]
        squares = sums - 2 * values[some]
        np.sqrt(np.where(squares > DISTANCE_ROUNDING * np.abs(sums), squares, 0), out=values[some])
    return values


class Space:
    """A program's rows as points in feature space, from which other rows are measured."""

    def __init__(self, program: Program) -> None:
        self.program = program.with_root(without_origin(program.root))

    @cached_property
    def diagonal(self) -> Floats:
        return self.program.diagonal()

    def _diagonal_of(self, inputs: Inputs, threads: int) -> Floats:
        return _native.diagonal(self.program.steps, inputs, threads)

    def distances(self, rows: Rows, threads: int) -> Floats:
        """The matrix of distances from some rows to the points. None stands for the points."""
        values = self.program.matrix(rows, tol=0, threads=threads)
        for inputs, some in self.program.filling(values, rows, threads):
            left = self.diagonal if rows is None else self._diagonal_of(inputs, threads)
            self._zero_copies(to_distances(some, left, self.diagonal), inputs, slice(None), threads)
        return values

    def _zero_copies(self, distances: Floats, inputs: list[Any], found: Any, threads: int) -> None:
        """Puts equal rows at distance 0: k(x, x) and k(x, z) may have been rounded differently."""
        if not (self.program.is_foreign or self._radial):
            hashes = fingerprints_of(inputs, threads)
            distances[hashes[:, None] == self.program.fingerprints[found]] = 0

    @cached_property
    def _radial(self) -> Radial | None:
        first = [X[np.zeros(1, np.int32)] for X in self.program.inputs]
        return radial(self.program.root, self._diagonal_of(first, 1).item())

    @cached_property
    def _ranking(self) -> tuple[Gram, Floats]:
        """The Gram matrix by whose values neighbours are ranked, and its diagonal."""
        gram = (self.program.with_root(self._radial.key) if self._radial else self.program).gram()
        return gram, gram.diagonal()

    def prepare(self) -> None:
        """Raises now whatever the first search would, and samples users' functions."""
        self.program.inspect(np.arange(len(self._ranking[1]), dtype=np.int32))

    def _measured(self, inputs: list[Any], found: Indices, values: Floats, threads: int) -> Floats:
        if not self._radial:
            to_distances(values, self._diagonal_of(inputs, threads), self._ranking[1][found])
            self._zero_copies(values, inputs, found, threads)
            return values
        line = Program(self._radial.profile, [Source()], np.zeros((1, 1)), 1).gram()
        points, peak = -2 * values.reshape(-1, 1), line.diagonal()
        values = line.multiply([points], np.ones((1, 1)), tol=0, threads=threads)
        return to_distances(values.reshape(found.shape), peak.repeat(len(found)), peak)

    def nearest(
        self, rows: Rows, count: int, threads: int, measure: bool
    ) -> tuple[Indices, Floats]:
        """Finds each row's nearest points, nearest first. The distances hold only if `measure`."""
        (gram, diagonal), places, distances = self._ranking, [], []
        for inputs in self.program.in_batches(rows, threads):
            found, values = gram.neighbours(inputs, count, diagonal, threads=threads)
            places.append(found)
            distances.append(self._measured(inputs, found, values, threads) if measure else values)
        return np.concatenate(places), np.concatenate(distances)


class PrecomputedSpace(Space):
    """Some columns of a precomputed matrix. New rows do not come with their own k(x, x).

    It is known if they are the training rows (`own`), or if the training diagonal is constant.
    """

    _radial = None

    def __init__(self, program: Program, diagonal: Floats, columns: Indices, own: bool) -> None:
        super().__init__(program)
        self._whole, self._columns, self._own = diagonal, columns, own
        self._ranking = program.gram(columns, threads=1), diagonal[columns]

    def _diagonal_of(self, inputs: Inputs, threads: int) -> Floats:
        if self._own:
            return self._whole
        if not is_constant(self._whole):
            raise ValueError(
                "A distance needs k(x, x) for each new row, so a precomputed kernel must have a "
                "constant diagonal. Pass the kernel as an object or a callable, or normalise it."
            )
        return np.full(inputs[0].shape[0], np.median(self._whole))

    def distances(self, rows: Rows, threads: int) -> Floats:
        left = self._diagonal_of([rows], threads)
        return to_distances(rows[:, self._columns], left, self._ranking[1])
