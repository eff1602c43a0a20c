"""The training rows' Gram matrix, for linear algebra that need not hold it."""

from contextlib import AbstractContextManager

import numpy as np
from numpy.typing import NDArray

from fastsvm._blas import at_most, product, times_symmetric
from fastsvm._core.algebra import costs
from fastsvm._core.programs.program import ACCURACY, Program
from fastsvm._native import Floats


class Operator:
    """Holds the matrix if its values are costly and it fits `budget` bytes; else computes tiles."""

    def __init__(self, program: Program, budget: int) -> None:
        self.program, self.threads, self._gram = program, program.threads, program.gram()
        self.diagonal = self._gram.diagonal()
        self.count, self._value = len(self.diagonal), self._gram.value_cycles
        self.budget, self.fits = budget, 8 * self.count**2 <= budget
        # A slack that is about what the rounding of its values may do to the matrix.
        self.rounding = float((np.finfo(float).eps / 2 * np.abs(self.diagonal)).sum())
        self._held: Floats | None = program.inputs[0] if program.is_precomputed else None
        costly = self._value >= costs.WORTH_HOLDING and not program.is_linear
        self.holds = program.is_precomputed or (costly and self.fits)

    def _matrix(self) -> Floats:
        if self._held is None:
            self._held = self.program.matrix()
        return self._held

    def dense(self) -> Floats:
        """The matrix, for the caller to overwrite."""
        return self.program.matrix() if self._held is None else self._held.copy()

    def rows(self, some: NDArray[np.intp]) -> Floats:
        if self.holds:
            return self._matrix()[some]
        out, inputs = np.empty((len(some), self.count)), [X[some] for X in self.program.inputs]
        self._gram.evaluate(inputs, out, tol=ACCURACY, threads=self.threads)
        return out

    def iterating(self) -> AbstractContextManager[None]:
        """Surrounds a loop of products. BLAS's idle threads would slow the tile engine's."""
        return at_most(self.threads if self.holds else 1)

    def times(self, vectors: Floats) -> Floats:
        """Each row of `vectors` times the matrix."""
        return self.times_within(vectors, 0)[0]

    def times_within(self, vectors: Floats, slack: float) -> tuple[Floats, float]:
        """Lets shortcuts move each product by `slack` times its vector, in length.

        Also returns a proven bound on the length by which they moved any.
        """
        if self.holds:
            return times_symmetric(vectors, self._matrix()), 0
        vectors, root = np.ascontiguousarray(vectors), self.count**0.5
        sizes = np.abs(vectors).mean(axis=1)  # each is at most its vector's length over the root
        each = slack * float(sizes[sizes > 0].min()) if sizes.any() else 0
        products, used = self._gram.multiply_within(
            None, vectors, tol=ACCURACY, slack=each, threads=self.threads
        )
        return products, used * root

    def means(self) -> Floats:
        """The mean of each column."""
        ones = np.full((1, self.count), 1 / self.count)
        return self.times_within(ones, self.rounding)[0].ravel()

    @property
    def row_cycles(self) -> float:
        return self.count * (costs.WRITE + (costs.READ if self.holds else self._value))

    def pass_cycles(self, vectors: int, slack: float) -> float:
        if self.holds:
            return self.count**2 * (costs.READ + 2 * costs.FLOP * vectors)
        on_device = self.program.device is not None
        travel = on_device * (costs.DEVICE_PASS + costs.DEVICE_ENTRY * self.count * vectors)
        if self.program.is_linear:
            return travel + 8 * self._value * self.count * vectors
        if on_device:
            return travel + self.count**2 * (self._value + costs.DEVICE_MULTIPLY * vectors)
        share = self._gram.near_cost(slack / self.count, threads=self.threads)
        value = self._value * min(share, 1 / 2 if vectors == 1 else 1)  # one can use the symmetry
        return self.count**2 * (value + share * costs.MULTIPLY * vectors)


class Updated(Operator):
    """Another operator plus a symmetric matrix A'B of low rank."""

    def __init__(self, base: Operator, A: Floats, B: Floats) -> None:
        vars(self).update(vars(base))
        self._base, self._A, self._B = base, np.ascontiguousarray(A), np.ascontiguousarray(B)
        self.diagonal = base.diagonal + np.einsum("ij,ij->j", A, B)

    def dense(self) -> Floats:
        matrix = self._base.dense()
        matrix += product(self._A.T, self._B)
        return matrix

    def rows(self, some: NDArray[np.intp]) -> Floats:
        return self._base.rows(some) + product(self._A[:, some].T, self._B)

    def times_within(self, vectors: Floats, slack: float) -> tuple[Floats, float]:
        products, moved = self._base.times_within(vectors, slack)
        return products + product(product(vectors, self._A.T), self._B), moved
