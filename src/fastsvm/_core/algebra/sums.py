"""What a model keeps of a split kernel: weights on the features that were set apart."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.algebra.split import Products, Split
from fastsvm._core.programs.program import ACCURACY, Program
from fastsvm._native import Floats, Gram
from fastsvm._sparse import Rows, combinations


class Primal(NamedTuple):
    """Stored as a plain tuple. The rest of the kernel still takes a coefficient for each row."""

    columns: list[NDArray[np.int64]]  # of the `Split`
    weights: Floats  # a row for each output, and a column for each of the split's values
    centre: Floats  # subtracted from those values
    offsets: Floats  # subtracted from the outputs
    kept: NDArray[np.intp] | None = None  # the training rows that took part, if not all

    @classmethod
    def of(cls, split: Split, weights: Floats) -> "Primal":
        """From weights on F."""
        zeros = np.zeros(len(split.roots)), np.zeros(len(weights))
        return cls(split.columns, weights * split.roots, *zeros)


class KernelSums:
    """Sums of coefficients times k(x, z), over the rows z of a program."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._count = program.count
        if not program.is_linear:
            self._gram = program.gram(threads=1)
        self._weights: tuple[bytes, Gram] | None = None

    def _through_w(self, coefficients: Floats) -> Gram:
        last, key = self._weights, coefficients.tobytes()
        if last is None or last[0] != key:
            (features,) = self._program.inputs
            weights = combinations(coefficients, features)
            last = self._weights = key, Program.linear(weights).gram()
        return last[1]

    def values(self, rows: Rows, coefficients: Floats, threads: int) -> Floats:
        """A row for each of `rows`, and a column for each row of `coefficients`."""
        coefficients = np.ascontiguousarray(coefficients, np.float64)
        if coefficients.shape[1:] != (self._count,):
            raise ValueError("The model was altered: it has not one coefficient a training row.")
        out = rest = np.empty((rows.shape[0], len(coefficients)))
        for inputs in self._program.in_batches(rows, threads) if len(coefficients) else ():
            some, rest = rest[: inputs[0].shape[0]], rest[inputs[0].shape[0] :]
            if self._program.is_linear:
                self._through_w(coefficients).evaluate(inputs, some, tol=1, threads=threads)
            else:
                some[:] = self._gram.multiply(inputs, coefficients, tol=ACCURACY, threads=threads).T
        return out


class SplitSums:
    """The same sums, where a `Primal` stands in for the large columns of the kernel."""

    def __init__(self, program: Program, primal: Primal) -> None:
        self._primal, split = primal, Split(program, primal.columns)
        self._products = Products(split, primal.weights, primal.centre)
        self._rest = split.rest and KernelSums(split.rest)

    def values(self, rows: Rows, coefficients: Floats, threads: int) -> Floats:
        out, kept = self._products.of(rows, threads) - self._primal.offsets, self._primal.kept
        if self._rest:
            some = coefficients if kept is None else coefficients[:, kept]
            out += self._rest.values(rows, some, threads)
        return out
