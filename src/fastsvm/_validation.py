"""Turns users' arrays into what the core reads, without changing them."""

from collections.abc import Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from fastsvm._native import Floats, Matrix

# Checked numbers, as vectors or as a kernel's values; any array; one in which a DataFrame's columns
# keep their types; or a list whose items stay whole.
Form: TypeAlias = Literal["vectors", "precomputed", "table", "cells", "objects"]
Rows: TypeAlias = Any  # an array of any type, with a row along its first axis, or canonical CSR

_SMALL = 100_000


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


def _canonical(X: Any) -> Any:
    """A CSR array with sorted, unique, valid indices, sharing the caller's arrays if it can.

    SciPy sorts and merges in place, even to change a dtype, so this must come before all else.
    """
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D sparse matrix, got {X.ndim}D. Reshape your data.")
    if X.format in ("csr", "csc"):
        container = sparse.csr_array if X.format == "csr" else sparse.csc_array
        X = container((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
    X = X if X.format == "csr" else sparse.csr_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def check_matrix(X: Any, name: str, **options: Any) -> Matrix:
    """Finite float64 rows, in C order or as canonical CSR."""
    is_sparse: bool = sparse.issparse(X)
    if is_sparse:
        X = _canonical(X)
    if not (is_clean(X.data, 1) if is_sparse else is_clean(X, 2)):
        X = check_array(X, "csr", dtype=np.float64, order="C", input_name=name, **options)
    if isinstance(X, np.ndarray):
        return plain(X)
    X.data, X.indices, X.indptr = map(plain, (X.data, X.indices, X.indptr))
    return X  # type: ignore[no-any-return]


def narrowed(table: NDArray[Any]) -> NDArray[Any]:
    """Python numbers become NumPy's, and NumPy's strings become Python's."""
    if table.dtype == object and all(isinstance(item, Real | np.bool_) for item in table.flat):
        return np.array(table.tolist()).reshape(table.shape)
    return table.astype(object) if table.dtype.kind in "SUT" else table


def _check_table(X: Any, name: str, form: Form) -> Rows:
    if sparse.issparse(X):
        return check_matrix(X, name)
    if isinstance(X, str | bytes) or not (isinstance(X, Sequence) or hasattr(X, "__array__")):
        raise ValueError(
            f"{name} must be a list, array or DataFrame of rows, but is one {type(X).__name__}. "
            "Put it in a list."
        )
    if hasattr(X, "__array__"):
        mixed = form == "cells" and hasattr(X, "columns") and len(set(getattr(X, "dtypes", ()))) > 1
        table = np.asarray(X.astype(object) if mixed and hasattr(X, "astype") else X)
        table = table if table.dtype == object else narrowed(table)
    else:
        table = np.fromiter(X, object, len(X))
        with suppress(ValueError):  # arrays of unequal shapes stay whole
            table = table if form == "objects" else narrowed(np.array(X, object))
    if not table.ndim or not len(table):
        raise ValueError(f"{name} has no rows, and needs at least one.")
    return table


def check_form(X: Any, name: str, form: Form, **options: Any) -> Rows:
    """The rows as a kernel of this form takes them."""
    if form in ("vectors", "precomputed"):
        return check_matrix(X, name, **options)
    return _check_table(X, name, form)


def width_of(rows: Rows) -> int | None:
    """None for strings and other objects, which have no columns."""
    return rows.shape[1] if rows.ndim == 2 else None


def check_rows(estimator: Any, X: Any, *, reset: bool, form: Form) -> Rows:
    """As `check_form`, and records or checks the estimator's feature count and names."""
    # Names come first: a wrong column is the cause of any NaN or text that it brings.
    if hasattr(estimator, "feature_names_in_") or not (type(X) is np.ndarray or sparse.issparse(X)):
        validate_data(estimator, X, reset=reset, skip_check_array=True, ensure_2d=False)
    rows = check_form(X, "X", form, estimator=estimator)
    width = width_of(rows)
    if reset:
        vars(estimator).pop("n_features_in_", None)
        if width is not None:
            estimator.n_features_in_ = width
    elif (expected := getattr(estimator, "n_features_in_", width)) != width:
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
