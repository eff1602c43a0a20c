"""A Nystrom approximation F'F of a scaled Gram matrix, to start or to precondition a solver.

Blocks of pivots are drawn in proportion to the diagonal that is left (Chen, Epperly, Tropp and
Webber, 2022), which finds the outlying rows that a uniform sample would miss.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from fastsvm._blas import product, upper_square
from fastsvm._core.algebra import costs
from fastsvm._core.algebra.operator import Operator
from fastsvm._native import Floats

_BLOCK = 128  # pivots at a time, enough for BLAS to run at full speed
_MOST_BYTES = 1 << 29  # for the factor, however large the cache
_NOISE = 1e-12  # relative to the matrix's own entries, a smaller residual is rounding


class Nystrom:
    """Approximates S K S, where S is the diagonal matrix of `scales`."""

    def __init__(self, operator: Operator, scales: Floats) -> None:
        self._operator, self._scales, count = operator, scales, operator.count
        self._diagonal = np.maximum(operator.diagonal * scales**2, 0)
        self._left, self._random = self._diagonal.copy(), np.random.default_rng(0)
        most = min(count, max(_BLOCK, min(operator.budget, _MOST_BYTES) // (8 * count)))
        self._buffer, self.rank = np.empty((most, count)), 0
        self.remainder = float(self._left.sum())  # about the largest eigenvalue that is left
        self.cycles = 0.0  # spent so far
        self.density = 0.0  # the pivots drawn so far for each unit of the trace

    @property
    def factor(self) -> Floats:
        return self._buffer[: self.rank]

    @property
    def trace_left(self) -> float:
        return float(self._left.sum())

    def grow(self) -> bool:
        """Add a block, unless there is no room or nothing is left."""
        size, total = min(_BLOCK, len(self._buffer) - self.rank), self.trace_left
        if not size or not total:
            return False
        pivots = np.unique(self._random.choice(len(self._left), size, p=self._left / total))
        # In units of each pivot's own diagonal, so that one noise level serves them all.
        rows, units = self._operator.rows(pivots), 1 / np.sqrt(self._diagonal[pivots])
        rows *= self._scales
        rows *= (units * self._scales[pivots])[:, None]
        rows -= product((self.factor[:, pivots] * units).T, self.factor)
        values, vectors = linalg.eigh(rows[:, pivots] * units)
        kept = values > _NOISE * len(pivots)
        block = product((vectors[:, kept] / np.sqrt(values[kept])).T, rows)
        self._buffer[self.rank : self.rank + len(block)] = block
        self.rank += len(block)
        self.density += size / total
        self._left -= np.einsum("ij,ij->j", block, block)
        self._left[pivots] = 0
        self._left[self._left < _NOISE * self._diagonal] = 0
        top = linalg.eigvalsh(upper_square(block), lower=False)[-1] if len(block) else 0
        self.remainder = min(float(top), self.trace_left)
        per_entry = costs.NYSTROM_ENTRY + 4 * costs.FLOP * self.rank
        self.cycles += size * (self._operator.row_cycles + per_entry * len(self._left))
        return bool(len(block))

    def inverse(self) -> Callable[[Floats, Floats], Floats]:
        """The preconditioner: it multiplies each row by the inverse of F'F plus the row's shift."""
        if not self.rank:
            return lambda rows, _: rows
        F = self.factor
        values, vectors = linalg.eigh(upper_square(F), lower=False, driver="evd")
        # What is left out acts as a shift too, and without any the subtraction would cancel.
        least = max(min(values[0], self.remainder), _NOISE * values[-1])

        def apply(rows: Floats, shifts: Floats) -> Floats:
            """Woodbury's identity, up to a factor that conjugate gradients ignore."""
            inner = product(product(rows, F.T), vectors)
            inner /= np.abs(values) + np.maximum(shifts, least)[:, None]
            return rows - product(product(inner, vectors.T), F)

        return apply
