"""What all conversions share: the unfitted twin, its kernel, and the check of its outputs."""

from collections.abc import Mapping
from copy import copy, deepcopy
from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse

from fastsvm._containers import shape_of, take_rows
from fastsvm._patch.classes import build_theirs
from fastsvm.io._finding import is_ours
from fastsvm.kernels import RBF, ChiSquared, Cosine, Laplacian, Linear, Polynomial, Sigmoid
from fastsvm.kernels._base import Kernel

_NAMES: dict[type, str] = {
    Linear: "linear",
    Polynomial: "poly",
    RBF: "rbf",
    Sigmoid: "sigmoid",
    Cosine: "cosine",
    Laplacian: "laplacian",
    ChiSquared: "chi2",
}
TRIED_ROWS = 64
_AGREEMENT = 1e-5  # of an output's range: a hundredth of the SVMs' usual tol
_ROUNDING = 1e-12  # of its size, which matters where it hardly varies


class Disagreement(ValueError):
    """The twin's outputs are not its source's."""


def refusal(thing: Any, cause: str, kind: type[ValueError] = ValueError) -> ValueError:
    name = getattr(thing, "__name__", type(thing).__name__)
    name = f"the kernel {thing!r:.200}" if isinstance(thing, Kernel) else name
    return kind(f"to_sklearn cannot convert {name}: {cause}.")


def kernel_parameters(model: Any) -> dict[str, Any]:
    """For a kernel object, its name among scikit-learn's pairwise kernels and its parameters."""
    if isinstance(model.kernel, str) or not is_ours(model.kernel):
        return {}
    kernel = getattr(model, "kernel_", model.kernel)
    if type(kernel) not in _NAMES:
        raise refusal(model, f"scikit-learn has no kernel that equals {model.kernel!r:.200}")
    parameters = {"gamma": kernel._gamma()} if isinstance(kernel, RBF) else kernel.get_params()
    return {"kernel": _NAMES[type(kernel)], **parameters}


def unfitted(kind: type, model: Any, without: tuple[str, ...] = (), **changes: Any) -> Any:
    """With the parameters that the two share. Those in `without` keep scikit-learn's defaults."""
    given = model.get_params(deep=False) | changes
    if isinstance(given.get("class_weight"), Mapping):
        given["class_weight"] = dict(given["class_weight"])
    names = given.keys() & signature(kind).parameters.keys() - {*without}
    return build_theirs(kind, {name: deepcopy(given[name]) for name in sorted(names)})


def copy_attributes(source: Any, twin: Any, *names: str) -> None:
    """Those of them that it has, and the two that describe its columns."""
    for name in *names, "n_features_in_", "feature_names_in_":
        if name in vars(source):
            setattr(twin, name, deepcopy(getattr(source, name)))


def as_floats(values: Any) -> Any:
    """A copy in float64, in the layout that scikit-learn's compiled code takes."""
    is_sparse: bool = sparse.issparse(values)
    if not is_sparse:
        return np.array(values, np.float64, order="C")
    rows = values.tocsr().astype(np.float64)
    rows.sum_duplicates()
    if max(rows.nnz, *rows.shape) < 2**31:
        rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return rows


def some_of(rows: Any) -> Any:
    count = shape_of(rows)[0]
    return take_rows(rows, np.linspace(0, count - 1, min(count, TRIED_ROWS)).astype(int))


def among(rows: Any) -> Any:
    """Some rows, and points between them, since all support vectors may have the same value."""
    rows = as_floats(some_of(rows))
    between = (rows + rows[np.roll(np.arange(rows.shape[0]), 1)]) / 2
    is_sparse: bool = sparse.issparse(rows)
    return as_floats(sparse.vstack([rows, between]) if is_sparse else np.vstack([rows, between]))


def output(model: Any, method: str, rows: Any) -> Any:
    """As an array with a column for each value, for rows that need not have the columns' names."""
    plain = copy(model)
    if not hasattr(rows, "columns"):
        vars(plain).pop("feature_names_in_", None)
    plain.decision_function_shape, plain._sklearn_output_config = "ovo", {"transform": "default"}
    values = np.asarray(getattr(plain, method)(rows))
    return values[:, None] if values.ndim == 1 else values


def check(source: Any, twin: Any, method: str, rows: Any, slack: float = 0.0) -> None:
    """Some of what was set is private, and so may mean something else in another version."""
    expected = output(source, method, rows)
    try:
        found = output(twin, method, rows)
    except Exception as error:
        raise refusal(source, f"scikit-learn's {method} fails on it ({error})") from error
    if found.shape != expected.shape:
        raise refusal(source, f"scikit-learn's {method} gives another shape", Disagreement)
    allowed = _AGREEMENT * np.ptp(expected, axis=0) + _ROUNDING * np.abs(expected).max(axis=0)
    if not ((errors := np.abs(found - expected)) <= allowed + slack).all():
        cause = (
            f"scikit-learn's {method} would differ by {errors.max():.3g}. Its sums lose digits on "
            "raw columns or huge coefficients: scale the features, and fit again. A parameter that "
            "was changed after the fit has the same effect"
        )
        raise refusal(source, cause, Disagreement)
