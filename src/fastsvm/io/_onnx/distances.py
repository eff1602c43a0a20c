"""Sums over the columns, between each new row and each of a CSR matrix's."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from fastsvm._native import Operation
from fastsvm._sparse import less, lower_median, some_columns
from fastsvm.io._onnx.graph import Value
from fastsvm.io._onnx.products import product, used_part

_FEW_ROUNDINGS = 8  # which differences would cost too


def _squared_difference(x: Value, z: Value) -> Value:
    difference = x - z
    return difference * difference


def _chi_squared(x: Value, z: Value) -> Value:
    """The divisor's floor makes 0 / 0 into 0, and dividing first keeps the square in range."""
    difference = x - z
    return difference * (difference / (x + z).apply("Max", np.finfo(float).tiny))


TERMS: dict[Operation, Callable[[Value, Value], Value]] = {
    Operation.MINIMUM: lambda x, z: x.apply("Min", z),
    Operation.DISTANCE: _squared_difference,
    Operation.MANHATTAN: lambda x, z: abs(x - z),
    Operation.CHI_SQUARED: _chi_squared,
}


def term_by_term(operation: Operation, x: Value, vectors: Any) -> Value:
    """Nothing cancels in these sums. Columns that all the vectors lack are added up only once."""
    (height, width), graph, term = vectors.shape, x.graph, TERMS[operation]
    entries, used = used_part(vectors, graph)
    graph.widen(max(entries.size, height))
    if not len(used):
        return x.filled(0, height) + term(x, graph.constant(0.0)).sum()
    own = x if len(used) == width else x.take(used)
    sums = term(own.with_axis(2), graph.constant(entries.T)).sum(keep=False)
    if len(used) == width:
        return sums
    is_unused = np.ones(width, bool)
    is_unused[used] = False
    return sums + term(graph.constant(is_unused).where(x, 0), graph.constant(0.0)).sum()


class Centred:
    """Vectors that are moved to their columns' medians, which keeps sparse ones sparse."""

    def __init__(self, vectors: Any) -> None:
        columns, counts = np.unique(vectors.indices, return_counts=True)
        common = columns[2 * counts > vectors.shape[0]]
        self._centre: Any = None
        with np.errstate(over="ignore", invalid="ignore"):
            if len(common):
                self._centre = np.zeros(vectors.shape[1])
                self._centre[common] = lower_median(some_columns(vectors, (*common,)).toarray())
                vectors = less(vectors, sparse.csr_array(self._centre[None]))
            self._vectors, self._squares = vectors, (vectors * vectors).sum(axis=1)

    def suits(self, gamma: float, accuracy: float) -> bool:
        """Whether products are accurate enough for a kernel with this slope in the distance."""
        roundings = gamma * float(self._squares.max())
        return roundings <= max(accuracy / float(np.finfo(float).eps), _FEW_ROUNDINGS)

    def squared_distances(self, x: Value) -> Value:
        """Rounding may leave a sum just below 0. Unlike a maximum, its size never hides a NaN."""
        x = x if self._centre is None else x - self._centre
        sums: Value = product(x, -2 * self._vectors) + self._squares + (x * x).sum()
        return abs(sums)
