"""Turns users' arrays into what the core reads, without changing them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import validate_data

from fastsvm._native import Floats, Matrix

# Checked numbers, as vectors or as a kernel's values; any array; one in which a DataFrame's columns
# keep their types; or a list whose items stay whole.
Form: TypeAlias = Literal["vectors", "precomputed", "table", "cells", "objects"]
Rows: TypeAlias = Any  # an array of any type, with a row along its first axis, or canonical CSR

MAX_CLASSES = 2000  # two million class pairs, each with a certificate
MAX_TARGET = 1e150
_SMALL = 100_000
_DISCRETE = np.typecodes["AllInteger"] + "?U"
LABEL_CHUNK = 50_000  # NumPy ignores Ctrl-C while it sorts, and strings sort slowly


def _plain(array: NDArray[Any]) -> NDArray[Any]:
    array = np.asarray(array, order="C")
    return array if array.flags.aligned else array.copy()


def _is_clean(array: Any, ndim: int, kinds: str = "d") -> bool:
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
    if not (_is_clean(X.data, 1) if is_sparse else _is_clean(X, 2)):
        X = check_array(X, "csr", dtype=np.float64, order="C", input_name=name, **options)
    if isinstance(X, np.ndarray):
        return _plain(X)
    X.data, X.indices, X.indptr = map(_plain, (X.data, X.indices, X.indptr))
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
        raise ValueError("Sparse precomputed kernels are not supported. Pass a dense array.")
    if square and matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            "Precomputed matrix must be a square matrix. "
            f"Input is a {matrix.shape[0]}x{matrix.shape[1]} matrix."
        )
    return matrix


def _check_column(y: Any, n_rows: int, dtype: type | None, several: bool = False) -> NDArray[Any]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if not _is_clean(y, 1, "d" if dtype else "d" + _DISCRETE):
        y = y if several else column_or_1d(y, warn=True)
        y = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
    if len(y) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, but y has {len(y)}."
        )
    return np.asarray(y)


def check_targets(y: Any, n_rows: int, several: bool = False) -> Floats:
    targets = _check_column(y, n_rows, np.float64, several)
    if np.abs(targets).max() > MAX_TARGET:
        raise ValueError(f"y has values beyond {MAX_TARGET:g}, whose squares overflow. Scale it.")
    return targets


def check_known_labels(y: Any, n_rows: int, classes: NDArray[Any]) -> NDArray[np.intp]:
    """Each row's place among the classes of a fit."""
    places = {name: place for place, name in enumerate(classes.tolist())}
    try:
        return np.array([places[name] for name in _check_column(y, n_rows, None).tolist()])
    except KeyError as error:
        raise ValueError(f"y has the label {error}, which is not in classes_.") from None


def check_labels(y: Any, n_rows: int, fewest: int = 2) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes, and each row's place among them."""
    y = _check_column(y, n_rows, None)
    chunks = [y[first : first + LABEL_CHUNK] for first in range(0, len(y), LABEL_CHUNK)]
    try:
        classes = np.unique(np.concatenate([np.unique(chunk) for chunk in chunks]))
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels of mixed types: {error}.") from error
    whole = _is_clean(classes, 1) and (classes == np.clip(classes, -1e15, 1e15).round()).all()
    # Every class twice, or scikit-learn would warn that the labels are nearly all distinct.
    if not (whole or _is_clean(classes, 1, _DISCRETE)) and (
        kind := type_of_target(np.repeat(classes, 2), input_name="y")
    ) not in ("binary", "multiclass"):
        raise ValueError(
            f"Unknown label type: {kind}. A classifier needs discrete classes, as integers or "
            "strings; continuous targets need a regressor."
        )
    if len(classes) < fewest:
        raise ValueError("The number of classes has to be greater than one; got 1 class.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} distinct labels, and the limit is {MAX_CLASSES:,} classes. "
            "If these are measurements, use a regressor."
        )
    return classes, np.concatenate([np.searchsorted(classes, chunk) for chunk in chunks])


def _check_weights(weights: Any, name: str) -> Floats:
    checked = check_array(weights, ensure_2d=False, dtype=np.float64, input_name=name)
    if checked.min() < 0:
        raise ValueError(f"Negative values in {name} are not allowed; got {checked.min()}.")
    return _plain(checked)


def check_sample_weight(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = _check_weights(sample_weight, "sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero; at least one weight must be non-zero.")
    return weights


def check_bounds(upper: Floats) -> Floats:
    with np.errstate(over="ignore"):
        if not np.isfinite(4 * upper.sum()):
            raise ValueError("The sum of the rows' weights, times any C, overflows float64.")
    return upper


def check_class_weight(
    class_weight: Any, classes: NDArray[Any], labels: NDArray[np.intp], sample_weight: Floats
) -> Floats:
    """Each class's multiplier. "balanced" counts rows by weight, over the classes that have any."""
    if isinstance(class_weight, Mapping):
        names = classes.tolist()
        unknown = [key for key in class_weight if key not in names]
        # A fold can lack a class that has a weight, so a stray key alone is no mistake.
        if unknown and (missing := [name for name in names if name not in class_weight]):
            raise ValueError(
                f"The classes, {missing}, are not in class_weight, which instead has {unknown}."
            )
        return _check_weights([class_weight.get(name, 1.0) for name in names], "class_weight")
    weights = np.ones(len(classes))
    if class_weight == "balanced":
        totals = np.bincount(labels, sample_weight, len(classes))
        present = totals > 0
        weights[present] = totals.sum() / (present.sum() * totals[present])
    return weights
