"""What ridge regression and PCA predict with: weighted sums of kernel values."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.algebra.split import Split
from fastsvm._core.programs.program import ACCURACY, Program
from fastsvm._native import Floats, Gram
from fastsvm._sparse import Rows, combinations

_VALUES_AT_ONCE = 1 << 22  # of a split's columns, which may be sparse until then


class Primal(NamedTuple):
    """The weights on the columns that a fit set apart. A model stores it as a plain tuple."""

    columns: list[NDArray[np.int64]]  # of the `Split`
    weights: Floats  # a row for each output, and a column for each of the split's values
    centre: Floats | float = 0.0  # subtracted from those values
    offsets: Floats | float = 0.0  # subtracted from the outputs
    kept: NDArray[np.intp] | None = None  # the training rows that took part, if not all

    @classmethod
    def of(cls, split: Split, weights: Floats) -> "Primal":
        """Converts weights on the split's features F into weights on its values."""
        zeros = np.zeros(len(split.roots)), np.zeros(len(weights))
        return cls(split.columns, weights * split.roots, *zeros)


class KernelSums:
    """Sums of coefficients times k(x, z), over the rows z of a program."""

    def __init__(self, program: Program) -> None:
        self._program = program
        if not program.is_linear:
            self._gram = program.gram(threads=1)
        self._weights: tuple[bytes, Gram] | None = None

    def _through_w(self, coefficients: Floats) -> Gram:
        """A linear kernel's weight vectors, which are kept until the coefficients change."""
        last, key = self._weights, coefficients.tobytes()
        if last is None or last[0] != key:
            weights = combinations(coefficients, self._program.inputs[0])
            last = self._weights = key, self._program.of_weights(weights).gram(threads=1)
        return last[1]

    def values(self, rows: Rows, coefficients: Floats, threads: int) -> Floats:
        """The sums, with a row for each of `rows` and a column for each row of `coefficients`."""
        coefficients = np.ascontiguousarray(coefficients, np.float64)
        if coefficients.shape[1:] != (self._program.count,):
            raise ValueError("The model was altered: it has not one coefficient a training row.")
        out = np.empty((rows.shape[0], len(coefficients)))
        for inputs, some in self._program.filling(out, rows, threads) if out.size else ():
            if self._program.is_linear:
                self._through_w(coefficients).evaluate(inputs, some, tol=1, threads=threads)
            else:
                some[:] = self._gram.multiply(inputs, coefficients, tol=ACCURACY, threads=threads).T
        return out


class SplitSums:
    """The same sums, where a `Primal` stands in for the large columns of the kernel."""

    def __init__(self, program: Program, primal: Primal) -> None:
        self._primal, self.split = primal, Split(program, primal.columns)

    @cached_property
    def _weights(self) -> Gram:
        """The tile engine's product, unlike BLAS's, gives a row the same bits beside any others."""
        return Program.linear(np.ascontiguousarray(self._primal.weights)).gram()

    @cached_property
    def _rest(self) -> KernelSums | None:
        return KernelSums(self.split.rest) if self.split.rest else None

    def of_columns(self, rows: Rows, threads: int) -> Floats:
        """The part of the sums that the large columns give."""
        count, width = self._primal.weights.shape
        out, step = np.empty((rows.shape[0], count)), 1 + _VALUES_AT_ONCE // width
        for inputs, block in self.split.program.filling(out, rows, threads) if count else ():
            for some in (slice(first, first + step) for first in range(0, len(block), step)):
                values = self.split.values(inputs, some)
                values -= self._primal.centre
                self._weights.evaluate([values], block[some], tol=1, threads=threads)
        return out - self._primal.offsets

    def values(self, rows: Rows, coefficients: Floats, threads: int) -> Floats:
        out, kept = self.of_columns(rows, threads), self._primal.kept
        if self._rest:
            some = coefficients if kept is None else coefficients[:, kept]
            out += self._rest.values(rows, some, threads)
        return out


def sums_of(program: Program, primal: tuple[Any, ...] | None) -> KernelSums | SplitSums:
    return SplitSums(program, Primal(*primal)) if primal else KernelSums(program)
