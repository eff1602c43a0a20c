"""Arithmetic on dense or sparse rows, in memory that follows the entries and not the columns."""

from typing import Any

import numpy as np
from scipy import sparse


def combinations(coefficients: Any, rows: Any) -> Any:
    """The product of the two, as sparse as `rows` is."""
    if isinstance(rows, np.ndarray):
        return coefficients @ rows
    # SciPy's product takes memory for every column, so leave out the empty ones.
    used, columns = np.unique(rows.indices, return_inverse=True)
    product = sparse.csr_array(coefficients) @ sparse.csr_array(
        (rows.data, columns, rows.indptr), (rows.shape[0], len(used))
    )
    parts = product.data, used[product.indices], product.indptr
    return sparse.csr_array(parts, shape=(product.shape[0], rows.shape[1])).sorted_indices()


def far_centre(rows: Any) -> Any:
    """One CSR row: the first row's entries in the columns that no row has at 0."""
    if isinstance(rows, np.ndarray):
        return sparse.csr_array(rows[:1] * rows.all(axis=0))
    columns, counts = np.unique(rows.indices[rows.data != 0], return_counts=True)
    first = rows[:1].copy()
    first.data *= np.isin(first.indices, columns[counts == rows.shape[0]])
    first.eliminate_zeros()
    return first


def less(rows: Any, centre: Any) -> Any:
    """Each row less one CSR row."""
    if isinstance(rows, np.ndarray):
        return rows - centre.toarray()
    return (rows - centre[np.zeros(rows.shape[0], int)]).sorted_indices()
