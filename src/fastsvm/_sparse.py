"""Arithmetic on dense or sparse rows, in memory that follows the entries and not the columns."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastsvm._csr import Csr, in_scipy
from fastsvm._native import Indices, combine, finite_rows
from fastsvm._scipy import sparse

# An array of any type, with a row along its first axis; canonical CSR; or a Container.
Rows: TypeAlias = Any
Places: TypeAlias = tuple[int, ...] | range  # of some columns
CENTRE_ROWS = 15  # a sample whose medians are near enough to the rows to keep their digits
_SMALL_PRODUCT = 1 << 22  # entries: 32 MB
_COLUMNS_AN_ENTRY = 4  # up to which a table of the columns takes no more memory than a sort


def _is_well_formed(matrix: Any) -> bool:
    """Checks CSR or CSC. SciPy's own check is slower, and skips a matrix with no entries."""
    data, indices, starts = matrix.data, matrix.indices, matrix.indptr
    lines, width = matrix.shape[::-1] if matrix.format == "csc" else (1, *matrix.shape)[-2:]
    if not (
        isinstance(indices, np.ndarray)
        and isinstance(starts, np.ndarray)
        and indices.dtype.kind == starts.dtype.kind == "i"
        and starts.shape == (lines + 1,)
        and np.shape(data) == indices.shape == (indices.size,)
        and 0 == starts[0] <= starts[-1] <= indices.size
        and (lines == 1 or (starts[:-1] <= starts[1:]).all())
    ):
        return False
    used = indices[: starts[-1]]
    unsigned = used.view(used.dtype.str.replace("i", "u"))  # so a negative one is above the others
    return not used.size or 0 <= int(unsigned.max().astype(used.dtype)) < width


def check_indices(matrix: Any, name: str) -> Any:
    """Returns its argument. Neither SciPy's routines nor the core look before they follow one."""
    is_sparse: bool = sparse.issparse(matrix)
    if not is_sparse:
        return matrix
    if matrix.format not in ("csr", "csc"):
        entries = matrix.tocoo()
        sparse.coo_array((entries.data, entries.coords), shape=matrix.shape)  # which checks them
    elif not _is_well_formed(matrix):
        raise ValueError(
            f"{name} is not a valid sparse matrix: its indices must be < "
            f"{matrix.shape[0 if matrix.format == 'csc' else -1]} and not negative, and they and "
            "indptr must match its data."
        )
    return matrix


def dense(values: Any, name: str = "The matrix") -> Any:
    return check_indices(values, name).toarray() if hasattr(values, "toarray") else values


def in_full(values: NDArray[Any]) -> Any:
    """As CSR that stores its zeros too, so that its data are the array itself."""
    height, width = values.shape
    columns = np.tile(np.arange(width, dtype=np.int32), height)
    starts = np.arange(height + 1, dtype=np.int32 if values.size < 2**31 else np.int64) * width
    return sparse.csr_array((values.ravel(), columns, starts), shape=values.shape)


def _is_full(matrix: Any) -> bool:
    """Whether it is laid out as by `in_full`."""
    (height, width), indices = (1, *matrix.shape)[-2:], matrix.indices
    return bool(
        isinstance(indices, np.ndarray)
        and isinstance(matrix.data, np.ndarray)
        and matrix.data.shape == indices.shape == (height * width,)
        and np.asarray(matrix.indptr).tolist() == [row * width for row in range(height + 1)]
        and (indices.reshape(height, width) == np.arange(width, dtype=np.int32)).all()
    )


def dense_view(values: Any, name: str) -> Any:
    """As `dense`, but it may share the memory of a sparse matrix."""
    if getattr(values, "format", None) == "csr" and _is_full(values):
        return values.data.reshape(values.shape)
    return dense(values, name)


def with_parts(rows: Any) -> list[Any]:
    """The rows, and if they are sparse the arrays that hold them."""
    names = ("data", "indices", "indptr") if sparse.issparse(rows) else ()
    return [rows, *(getattr(rows, name, None) for name in names)]


def freeze(rows: Any) -> None:
    """An edit in place would not reach the core's copy, so make it an error."""
    for array in with_parts(rows):
        if isinstance(array, np.ndarray):
            array.flags.writeable = False


def without_empty_columns(rows: Any) -> tuple[Any, NDArray[Any]]:
    """Also returns the columns that are left. SciPy often takes memory for every column."""
    indices = rows.indices[: rows.nnz]
    if rows.shape[1] > _COLUMNS_AN_ENTRY * len(indices):
        used, columns = np.unique(indices, return_inverse=True)
    else:
        is_used, places = np.zeros(rows.shape[1], bool), np.empty(rows.shape[1], np.intp)
        is_used[indices] = True
        used = np.flatnonzero(is_used).astype(indices.dtype)
        places[used] = np.arange(len(used))
        columns = places[indices]
    parts, shape = (rows.data[: rows.nnz], columns, rows.indptr), (rows.shape[0], len(used))
    return Csr.of(*parts, shape) if isinstance(rows, Csr) else sparse.csr_array(parts, shape), used


def spread_columns(rows: Any, columns: NDArray[Any], width: int) -> Any:
    parts = rows.data, columns[rows.indices], rows.indptr
    return sparse.csr_array(parts, shape=(rows.shape[0], width)).sorted_indices()


def combinations(coefficients: Any, rows: Any) -> Any:
    """The product of the two, in which terms that cancel cost no digits.

    It is as sparse as `rows` is, but a small product of `Csr` rows is dense, which needs no SciPy.
    """
    coefficients = coefficients if isinstance(coefficients, Csr) else sparse.csr_array(coefficients)
    shape = coefficients.shape[0], rows.shape[1]
    if isinstance(rows, np.ndarray):
        rows = np.ascontiguousarray(rows, np.float64)
    elif not isinstance(rows, Csr) or shape[0] * shape[1] > _SMALL_PRODUCT:
        return _sparse_combinations(coefficients, in_scipy(rows))
    product = np.zeros(shape)
    if product.size and coefficients.nnz:
        combine(coefficients, rows, product)
    return product


def _sparse_combinations(coefficients: Any, rows: Any) -> Any:
    narrow, used = (rows, None) if rows.shape[1] <= rows.nnz else without_empty_columns(rows)
    product = _pattern(coefficients) @ _pattern(narrow)
    if product.nnz:
        combine(coefficients, narrow, product)
        product.eliminate_zeros()
    product = product.tocsc().tocsr()  # sorts its long rows in linear time
    return product if used is None else spread_columns(product, used, rows.shape[1])


def _pattern(rows: Any) -> Any:
    return sparse.csr_array((np.ones(len(rows.data)), rows.indices, rows.indptr), rows.shape)


def some_columns(rows: Any, columns: Places | None) -> Any:
    """Selects columns of an array or of CSR rows. None selects them all."""
    if columns is None:
        return rows
    rows = in_scipy(rows)
    if isinstance(rows, np.ndarray) or rows.shape[1] <= rows.nnz:
        return rows[:, np.array(columns)]
    narrow, used = without_empty_columns(rows)
    if isinstance(columns, range):
        places, rests = np.divmod(used.astype(np.int64) - columns.start, columns.step)
        kept = np.flatnonzero((rests == 0) & (places >= 0) & (places < len(columns)))
        places = places[kept]
    else:
        places = np.flatnonzero(np.isin(columns, used))
        kept = np.searchsorted(used, np.take(columns, places))
    return spread_columns(narrow[:, kept], places, len(columns))


def widened(rows: Any) -> Any:
    """Dense or CSR vectors as float64. They are copied only as far as that needs."""
    if rows.dtype == np.float64:
        return rows
    if isinstance(rows, np.ndarray):
        return rows.astype(np.float64)
    return sparse.csr_array((rows.data.astype(np.float64), rows.indices, rows.indptr), rows.shape)


def take_vectors(rows: Any, places: Indices, threads: int = 1) -> Any:
    """Checked vectors' `rows[places]` as float64, on the core's threads where it can read them."""
    taken = finite_rows(rows, threads, places) if isinstance(rows, np.ndarray) else None
    return widened(rows[places]) if taken is None else taken


def sample_of(rows: Any, most: int) -> Any:
    """Evenly spaced rows, or items of a list of rows' numbers."""
    return rows[:: max(1, -(-rows.shape[0] // most))]


def lower_median(values: NDArray[Any]) -> Any:
    """Takes the median along the first axis. It is one of the values, and so is not rounded."""
    return np.sort(values, axis=0)[(len(values) - 1) // 2]


def far_centre(rows: Any) -> Any:
    """The first row as CSR, in the columns that are never 0. Only those can lie far from 0."""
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
    return (in_scipy(rows) - centre[np.zeros(rows.shape[0], int)]).sorted_indices()
