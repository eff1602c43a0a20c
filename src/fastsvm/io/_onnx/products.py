"""The products of a graph's rows with the rows of a constant matrix, dense or sparse."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastsvm._native import Floats
from fastsvm._sparse import without_empty_columns
from fastsvm.io._onnx.graph import Graph, Value

# A gathered entry takes about as long as so many of a dense product. Small matrices stay dense.
_SPARSE_BELOW, _SMALL = 1 / 32, 1 << 16


def as_csr(matrix: Any) -> Any:
    """A copy in float64, which stores no zeros."""
    matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    matrix.eliminate_zeros()
    return matrix


def used_part(matrix: Any, graph: Graph) -> tuple[Floats, NDArray[Any]]:
    """A CSR matrix's columns that hold any entry, as an array, and their places."""
    narrow, used = without_empty_columns(matrix)
    graph.check_room(8 * narrow.shape[0] * narrow.shape[1])
    return narrow.toarray(), used


def dense_product(x: Value, matrix: Any) -> Value:
    """`x @ matrix.T`, with no temporary array wider than `x`."""
    height, width = matrix.shape
    x.graph.widen(height)
    entries, used = used_part(as_csr(matrix), x.graph)
    if not entries.size:
        return x.filled(0, height)
    # Not MatMul, into which an optimiser may fold a factor as a float32 attribute.
    return (x if len(used) == width else x.take(used)).apply("Gemm", entries, transB=1)


def _gathered_product(x: Value, matrix: Any) -> Value:
    """Rows whose lengths are within a factor of two are padded to one length, and go together."""
    lengths, by_column = np.diff(matrix.indptr), x.apply("Transpose", perm=[1, 0])
    levels, sums = np.frexp(lengths)[1], []
    for level in np.unique(levels):
        rows = np.flatnonzero(levels == level)
        steps = np.arange(max(lengths[rows].max(), 1))
        x.graph.check_room(12 * len(rows) * len(steps))
        x.graph.widen(len(rows) * len(steps))
        is_entry = steps < lengths[rows, None]
        places = (matrix.indptr[rows, None] + steps) * is_entry
        factors = by_column.apply("Gather", matrix.indices[places], axis=0)
        sums.append((factors * (matrix.data[places] * is_entry)[:, :, None]).sum(keep=False))
    order = levels.argsort(kind="stable").argsort()
    stacked = x.graph.apply("Concat", *sums, axis=0)
    return stacked.take(order, 0).apply("Transpose", perm=[1, 0])


def product(x: Value, matrix: Any) -> Value:
    """`x @ matrix.T`, within a batch of rows. A sparse matrix takes room only for its entries."""
    matrix = as_csr(matrix)
    size = matrix.shape[0] * without_empty_columns(matrix)[0].shape[1]
    if size <= _SMALL or matrix.nnz > _SPARSE_BELOW * size:
        return dense_product(x, matrix)
    x.graph.widen(matrix.shape[0])
    return _gathered_product(x, matrix)
