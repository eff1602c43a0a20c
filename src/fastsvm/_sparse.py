"""Arithmetic on dense or sparse rows, in memory that follows the entries and not the columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


def dense(values: Any) -> Any:
    return values.toarray() if hasattr(values, "toarray") else values


def without_empty_columns(rows: Any) -> tuple[Any, NDArray[Any]]:
    """And the columns that are left. Most of SciPy's routines take memory for every column."""
    used, columns = np.unique(rows.indices, return_inverse=True)
    return sparse.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], len(used))), used


def _spread(rows: Any, columns: NDArray[Any], width: int) -> Any:
    parts = rows.data, columns[rows.indices], rows.indptr
    return sparse.csr_array(parts, shape=(rows.shape[0], width)).sorted_indices()


def combinations(coefficients: Any, rows: Any) -> Any:
    """The product of the two, as sparse as `rows` is."""
    if isinstance(rows, np.ndarray):
        return coefficients @ rows
    narrow, used = without_empty_columns(rows)
    return _spread(sparse.csr_array(coefficients) @ narrow, used, rows.shape[1])


def some_columns(rows: Any, columns: tuple[int, ...] | range) -> Any:
    """Of CSR rows."""
    if rows.shape[1] <= rows.nnz:
        return rows[:, np.array(columns)]
    narrow, used = without_empty_columns(rows)
    if isinstance(columns, range):
        places, rests = np.divmod(used.astype(np.int64) - columns.start, columns.step)
        kept = np.flatnonzero((rests == 0) & (places >= 0) & (places < len(columns)))
        places = places[kept]
    else:
        places = np.flatnonzero(np.isin(columns, used))
        kept = np.searchsorted(used, np.take(columns, places))
    return _spread(narrow[:, kept], places, len(columns))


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
