"""What ridge regression and PCA predict with: weighted sums of kernel values."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastsvm._core.algebra.split import Split
from fastsvm._core.programs.program import ACCURACY, Program
from fastsvm._core.weights import packed_weights
from fastsvm._native import Floats, Weights
from fastsvm._sparse import Rows, combinations, spread_columns

_VALUES_AT_ONCE = 1 << 22  # of a split's columns, which may be sparse until then
_MOST_DROPPED = 1e-9  # of a sum: what a narrow kernel's far terms may add up to, and be left out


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
        self._weights: tuple[bytearray, Weights] | None = None
        self.takes_any_floats = program.is_linear and program.reads_in_place

    def _through_w(self, coefficients: Floats) -> Weights:
        """A linear kernel's weight vectors, which are kept until the coefficients change."""
        if (last := self._weights) is None or last[0] != coefficients.data:
            weights = combinations(coefficients, self._program.inputs[0])
            last = self._weights = bytearray(coefficients.data), packed_weights(weights)
        return last[1]

    def values(self, rows: Rows, coefficients: Floats, threads: int) -> Floats:
        """The sums, with a row for each of `rows` and a column for each row of `coefficients`."""
        coefficients = np.ascontiguousarray(coefficients, np.float64)
        if coefficients.shape[1:] != (self._program.count,):
            raise ValueError("The model was altered: it has not one coefficient a training row.")
        out = np.empty((rows.shape[0], len(coefficients)))
        for inputs, some in self._program.filling(out, rows, threads) if out.size else ():
            if self._program.is_linear:
                weights, zeros = self._through_w(coefficients), np.zeros(len(coefficients))
                some[:] = weights.evaluate(inputs[0], zeros, threads=threads)
            else:
                sums, _ = self._gram.multiply_within(
                    inputs, coefficients, tol=ACCURACY, slack=_MOST_DROPPED, threads=threads
                )
                some[:] = sums.T
        return out


class SplitSums:
    """The same sums, where a `Primal` stands in for the large columns of the kernel."""

    def __init__(self, program: Program, primal: Primal) -> None:
        self._primal, self.split = primal, Split(program, primal.columns)

    @cached_property
    def _weights(self) -> Weights:
        """The core's product, unlike BLAS's, gives a row the same bits beside any others."""
        return packed_weights(self._primal.weights)

    @cached_property
    def _spread_weights(self) -> Weights | None:
        """On all the columns, where a linear kernel's rows need no change."""
        program, primal = self.split.program, self._primal
        if not (program.is_linear and primal.weights.size) or np.any(primal.centre):
            return None
        width = program.inputs[0].shape[1]
        return packed_weights(
            spread_columns(sparse.csr_array(primal.weights), primal.columns[0], width)
        )

    @cached_property
    def takes_any_floats(self) -> bool:
        return bool(self.split.program.reads_in_place and self._spread_weights and not self._rest)

    @cached_property
    def _rest(self) -> KernelSums | None:
        return KernelSums(self.split.rest) if self.split.rest else None

    def of_columns(self, rows: Rows, threads: int) -> Floats:
        """The part of the sums that the large columns give."""
        count, width = self._primal.weights.shape
        out, step = np.empty((rows.shape[0], count)), 1 + _VALUES_AT_ONCE // width
        intercepts = np.zeros(count) - self._primal.offsets
        for inputs, block in self.split.program.filling(out, rows, threads) if count else ():
            if self._spread_weights:
                block[:] = self._spread_weights.evaluate(inputs[0], intercepts, threads=threads)
                continue
            for some in (slice(first, first + step) for first in range(0, len(block), step)):
                values = self.split.values(inputs, some)
                values -= self._primal.centre
                block[some] = self._weights.evaluate(values, intercepts, threads=threads)
        return out

    def values(self, rows: Rows, coefficients: Floats, threads: int) -> Floats:
        out, kept = self.of_columns(rows, threads), self._primal.kept
        if self._rest:
            some = coefficients if kept is None else coefficients[:, kept]
            out += self._rest.values(rows, some, threads)
        return out


def sums_of(program: Program, primal: tuple[Any, ...] | None) -> KernelSums | SplitSums:
    return SplitSums(program, Primal(*primal)) if primal else KernelSums(program)
