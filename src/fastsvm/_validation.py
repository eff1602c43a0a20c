"""Turns users' arrays into what the core reads, without changing them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from fastsvm._containers import Container
from fastsvm._dlpack import is_foreign, is_on_host, on_host
from fastsvm._frames import as_array, in_chunks, is_pandas_like, names_of, with_nulls_kept
from fastsvm._native import Floats, Matrix, finite_rows, has_repeats, is_canonical
from fastsvm._resources import thread_count
from fastsvm._sparse import Rows as Rows
from fastsvm._sparse import check_indices

Form: TypeAlias = Literal[
    "vectors",  # finite float64 numbers
    "precomputed",  # the same, as a kernel's values
    "finite floats",  # as "vectors", but they stay or become float32 if that type holds theirs
    "floats",  # float32 or float64, in C order or as canonical CSR, and not known to be finite
    "unsorted floats",  # the same, but a sparse row's distinct columns may stand in any order
    "any floats",  # the same, but in any layout, which is enough for a product
    "table",  # an array of any type, or sparse vectors
    "array",  # the same, but a sparse matrix keeps its class and its type
    "cells",  # a table in which a DataFrame's columns keep their types
    "objects",  # a table, or a list whose items stay whole
    "container",  # whatever the caller passed
]

_SMALL = 100_000
_SHARED = 200_000  # entries: fewer take less time than counting the threads and starting one
_BAND = 1 << 21  # entries of a table that are converted at once
_FLOATS = np.dtype(np.float32), np.dtype(np.float64)


class _SparseKernelError(TypeError, ValueError):
    """scikit-learn raises the first in a fit, and the second in a prediction."""


def plain(array: NDArray[Any]) -> NDArray[Any]:
    array = np.asarray(array, order="C")
    return array if array.flags.aligned else array.copy()


def is_clean(array: Any, ndim: int, kinds: str = "d") -> bool:
    """Whether scikit-learn's checks would pass it as it is. They cost more than a small fit."""
    return (
        type(array) is np.ndarray
        and array.ndim == ndim
        and 0 < array.size <= _SMALL
        and array.dtype.char in kinds
        and array.dtype.isnative
        and (array.dtype.kind != "f" or bool(np.isfinite(array).all()))
    )


def _as_csr(X: Any, name: str) -> Any:
    """A CSR array with valid indices, sharing the caller's arrays if it can."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D sparse matrix, got {X.ndim}D. Reshape your data.")
    check_indices(X, name)
    if X.format == "csr" and X.indices.dtype == X.indptr.dtype == np.int32:  # in half the time
        X = sparse.csr_array(X)
    elif X.format in ("csr", "csc"):
        container = sparse.csr_array if X.format == "csr" else sparse.csc_array
        X = container((X.data, X.indices, X.indptr), shape=X.shape)
    return X if X.format == "csr" else sparse.csr_array(X)


def _canonical(X: Any, name: str = "X", needs_order: bool = True) -> Any:
    """The same, with unique indices, which are sorted if that is needed.

    SciPy sorts and merges in place, even to change a dtype, so this must come before all else.
    """
    if X.format == "csr" and X.ndim == 2 and is_canonical(X):
        return sparse.csr_array(X)
    is_shared, X = X.format == "csr", _as_csr(X, name)
    if not (needs_order or X.shape[1] > X.nnz or has_repeats(X)):  # which takes memory by columns
        return X
    if not X.has_canonical_format:
        X = X.copy() if is_shared else X
        X.sum_duplicates()
    return X


def as_configured(values: Any) -> Any:
    """As CSR, in the container that scikit-learn is set to return."""
    arrays = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array(values) if arrays else sparse.csr_matrix(values)


def _threads(X: NDArray[Any], options: dict[str, Any]) -> int:
    return thread_count(getattr(options.get("estimator"), "n_jobs", 1)) if X.size > _SHARED else 1


def _as_finite(X: Any, options: dict[str, Any]) -> Floats | None:
    """A plain array of floats that scikit-learn's checks would pass, on the core's threads."""
    if not (
        type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _FLOATS and X.flags.aligned
    ):
        return None
    if (
        not options.get("ensure_all_finite", True)
        and X.dtype == np.float64
        and X.flags.c_contiguous
    ):
        return X
    return finite_rows(X, _threads(X, options))


def check_matrix(X: Any, name: str, **options: Any) -> Matrix:
    """Finite float64 rows, in C order or as canonical CSR."""
    if (rows := _as_finite(X, options)) is not None:
        return rows
    is_sparse: bool = sparse.issparse(X)
    if is_sparse:
        X = _canonical(X, name)
    is_blank = is_sparse and not X.nnz and X.dtype == np.float64 and all(X.shape)
    if not (is_blank or (is_sparse and is_clean(X.data, 1))):
        if is_foreign(X):
            return check_matrix(on_host(X, name), name, **options)
        X = with_nulls_kept(X)
        X = check_array(X, "csr", dtype=np.float64, order="C", input_name=name, **options)
    if isinstance(X, np.ndarray):
        return plain(X)
    X.data, X.indices, X.indptr = map(plain, (X.data, X.indices, X.indptr))
    return X  # type: ignore[no-any-return]


def _least_float(dtype: Any) -> Any:
    """The narrower of the two that holds every value of this type."""
    return _FLOATS[not (dtype.kind in "biuf" and np.can_cast(dtype, np.float32))]


def _is_narrow(X: Any) -> bool:
    """Whether float32 is known to hold every value of its types."""
    is_large_table = is_pandas_like(X) and X.ndim == 2 and X.size > _SMALL  # as asking is slow
    kinds = set(X.dtypes) if is_large_table else [getattr(X, "dtype", None)]
    return all(isinstance(it, np.dtype) and _least_float(it) == np.float32 for it in kinds)


def _dense_floats(X: Any, name: str, order: str | None, **options: Any) -> NDArray[Any]:
    X = with_nulls_kept(X)
    dtype = np.float32 if _is_narrow(X) else [np.float64, np.float32]
    options |= {"dtype": dtype, "order": order, "ensure_all_finite": False, "input_name": name}
    return np.asarray(check_array(X, **options))


def _table_in_c_order(X: Any, name: str, **options: Any) -> NDArray[Any]:
    """A band of rows at a time. A whole table would be copied to join its columns, and again."""
    height, width = X.shape
    step, rows = max(_BAND // width, 1), np.empty(0, np.float32)
    for first in range(0, height, step):
        some = slice(first, first + step)
        band = X.iloc[some] if is_pandas_like(X) else as_array(X[some])
        band = _dense_floats(band, name, None, **options)
        rows = rows if first else np.empty((height, width), band.dtype)
        rows[some] = band
    return rows


def check_floats(X: Any, name: str, form: Form, **options: Any) -> Rows:
    """float32 or float64 rows, dense or CSR, copied only if need be. Values are not checked."""
    in_order = form != "any floats"
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _FLOATS:
        return plain(X) if in_order else X
    if is_pandas_like(X) and X.ndim == 2 and hasattr(getattr(X, "sparse", None), "to_coo"):
        X = cast(Any, X).sparse.to_coo()  # scikit-learn 1.7 would make booleans dense
    if sparse.issparse(X := on_host(X, name)):
        merges = in_order or cast(Any, X).dtype == bool  # True and True make True
        X = _canonical(X, name, form == "floats") if merges else _as_csr(X, name)
        if X.dtype.kind not in "biuf" or not all(X.shape):
            return check_matrix(X, name, **options)  # which says what is wrong
        X.data = X.data.astype(_least_float(X.dtype), copy=False)
        X.data, X.indices, X.indptr = map(plain, (X.data, X.indices, X.indptr))
        return X
    if not in_order:
        return _dense_floats(X, name, None, **options)
    is_large_table = names_of(X) and math.prod(getattr(X, "shape", ())) > _BAND
    if is_large_table:
        return _table_in_c_order(X, name, **options)
    return plain(_dense_floats(X, name, "C", **options))


def check_finite_floats(X: Any, name: str, **options: Any) -> Rows:
    """As `check_matrix`, but rows of a type that float32 holds come as float32."""
    is_usual = type(X) is np.ndarray and X.dtype == np.float64  # asking takes microseconds
    if is_usual or not _is_narrow(X := on_host(X, name)):
        return check_matrix(X, name, **options)
    rows = check_floats(X, name, "floats", **options)
    values = rows if isinstance(rows, np.ndarray) else rows.data[:, None]
    if values.size and finite_rows(values, _threads(values, options), in_place=True) is None:
        return check_matrix(X, name, **options)  # which says what is wrong
    return rows


def narrowed(table: NDArray[Any]) -> NDArray[Any]:
    """Python numbers become NumPy's, and NumPy's strings become Python's."""
    if table.dtype == object and all(isinstance(item, Real | np.bool_) for item in table.flat):
        return np.array(table.tolist()).reshape(table.shape)
    return table.astype(object) if table.dtype.kind in "SUT" else table


def _in_own_class(X: Any) -> Any:
    """As canonical CSR. In a `csr_matrix`, unlike a `csr_array`, `*` is the matrix product."""
    return _canonical(X) if isinstance(X, sparse.sparray) else sparse.csr_matrix(_canonical(X))


def _check_collection(X: Any, name: str) -> None:
    if isinstance(X, str | bytes) or not (isinstance(X, Sequence) or hasattr(X, "__array__")):
        raise ValueError(
            f"{name} must be a list, array or DataFrame of rows, but is one {type(X).__name__}. "
            "Put it in a list."
        )


def _container(X: Any, name: str) -> Container:
    is_sparse: bool = sparse.issparse(X)
    if is_sparse:
        return Container(_in_own_class(X), X.format)
    _check_collection(X, name)
    return Container(X if hasattr(X, "__getitem__") else np.asarray(X))


def _table(X: Any, name: str, form: Form) -> Rows:
    if sparse.issparse(X):
        return _in_own_class(X) if form == "array" else check_matrix(X, name)
    _check_collection(X, name)
    if hasattr(X, "__array__"):
        table = as_array(X, cells=form == "cells")
        table = table if table.dtype == object else narrowed(table)
    else:
        table = np.fromiter(X, object, len(X))
        with suppress(ValueError):  # arrays of unequal shapes stay whole
            table = table if form == "objects" else narrowed(np.array(X, object))
    return table


def readable(X: Any, name: str, form: Form) -> Any:
    """On the host. One that is there already stays in its container, if that is wanted."""
    return X if form == "container" and is_on_host(X) else on_host(X, name)


def check_form(X: Any, name: str, form: Form, **options: Any) -> Rows:
    """The rows as a kernel or a machine of this form takes them."""
    if form in ("vectors", "precomputed"):
        return check_matrix(X, name, **options)
    if form == "finite floats":
        return check_finite_floats(X, name, **options)
    if form in ("floats", "unsorted floats", "any floats"):
        return check_floats(X, name, form, **options)
    X = readable(X, name, form)
    rows = _container(X, name) if form == "container" else _table(X, name, form)
    if not rows.ndim or not rows.shape[0]:
        raise ValueError(f"{name} has no rows, and needs at least one.")
    return rows


def check_kept(rows: Any, name: str, form: Form) -> Rows:
    """Rows that a fit kept, which may be none, and which a user may have replaced."""
    if form == "container":
        return _container(rows, name)
    if form == "array" and sparse.issparse(rows):
        return _in_own_class(rows)
    if form == "vectors" or sparse.issparse(rows):
        return check_matrix(rows, name, ensure_min_samples=0)
    return np.asarray(rows)


def width_of(rows: Rows) -> int | None:
    """None for strings and other objects, which have no columns."""
    return rows.shape[1] if rows.ndim == 2 else None


def check_rows(estimator: Any, X: Any, *, reset: bool, form: Form, **options: Any) -> Rows:
    """As `check_form`, and records or checks the estimator's feature count and names."""
    # Names come first: a wrong column is the cause of any NaN or text that it brings.
    if hasattr(estimator, "feature_names_in_") or not (type(X) is np.ndarray or sparse.issparse(X)):
        X = readable(X, "X", form)
        validate_data(estimator, in_chunks(X), reset=reset, skip_check_array=True, ensure_2d=False)
    rows = check_form(X, "X", form, estimator=estimator, **options)
    width = width_of(rows)
    if reset:
        vars(estimator).pop("n_features_in_", None)
        if width is not None:
            estimator.n_features_in_ = width
    elif (expected := getattr(estimator, "n_features_in_", width)) != width:
        if form == "container" and isinstance(X, Sequence):  # only the function can read its items
            return rows
        found = f"has {width} features" if width else "is a list of items, not a table"
        raise ValueError(
            f"X {found}, but {type(estimator).__name__} is expecting {expected} features as input."
        )
    return check_precomputed(rows, square=reset) if form == "precomputed" else rows


def check_precomputed(matrix: Matrix, *, square: bool) -> Floats:
    if not isinstance(matrix, np.ndarray):
        raise _SparseKernelError(
            "Sparse precomputed kernels are not supported. Pass a dense array."
        )
    if square and matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            "Precomputed matrix must be a square matrix. "
            f"Input is a {matrix.shape[0]}x{matrix.shape[1]} matrix."
        )
    return matrix
