"""The twins of ridge regression and PCA.

On raw columns, scikit-learn's sum over the training rows loses its digits. A linear kernel's
outputs are an affine map, so the twin then gets that map's weights in place of the rows.
"""

from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import decomposition, kernel_ridge
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.preprocessing import KernelCenterer

from fastsvm._machines.ridge import KernelRidgeCV
from fastsvm.io._to_sklearn import twins
from fastsvm.io._to_sklearn.twins import as_floats
from fastsvm.kernels import Linear

_FAR = 2.0**100  # along each axis, so that the map's constant is lost in the rounding
_VALUES_AT_ONCE = 1 << 22
# Of the largest component. The least ones come from eigenvalues that are mostly rounding.
_NOISE = 1e-6


def _unfitted(kind: type, model: Any, **changes: Any) -> Any:
    if model.kernel == "chi2" and model.gamma is None:  # which scikit-learn would pass on
        changes["gamma"] = 1.0
    return twins.unfitted(kind, model, **twins.kernel_parameters(model), **changes)


def _take_rows(model: Any, twin: Any) -> Any:
    """Gives the twin the training rows, and returns some rows to try it on."""
    twins.copy_attributes(model, twin)
    if callable(twin.kernel):
        twin.X_fit_ = deepcopy(model.X_fit_)
        return twins.some_of(model.X_fit_)
    twin.X_fit_ = as_floats(model.X_fit_)
    return twins.among(model.X_fit_)


def _weights(model: Any, method: str, width: int) -> Any:
    """Of a linear kernel's map, with a row for each output."""
    axes = sparse.eye_array(width, format="csr") * _FAR
    return as_floats(twins.output(model, method, axes).T / _FAR)


def _agrees(model: Any, twin: Any, method: str, rows: Any, slack: float = 0.0) -> bool:
    """False only for a linear kernel, which has another way."""
    try:
        twins.check(model, twin, method, rows, slack)
    except twins.Disagreement:
        if isinstance(model.kernel_, Linear):
            return False
        raise
    return True


def ridge(model: Any) -> Any:
    chosen = {"alpha": model.alpha_} if hasattr(model, "alpha_") else {}
    twin = _unfitted(kernel_ridge.KernelRidge, model, **chosen)
    if not model.__sklearn_is_fitted__():
        if not isinstance(model, KernelRidgeCV):
            return twin
        grid = {"alpha": np.ravel(model.alphas).tolist()}
        return GridSearchCV(twin, grid, scoring="neg_mean_squared_error", cv=LeaveOneOut())
    rows, twin.dual_coef_ = _take_rows(model, twin), as_floats(model.dual_coef_)
    if not _agrees(model, twin, "predict", rows):
        twin.X_fit_ = _weights(model, "predict", rows.shape[1])
        twin.dual_coef_ = np.eye(len(twin.X_fit_)) if twin.dual_coef_.ndim == 2 else np.ones(1)
        twins.check(model, twin, "predict", rows)
    return twin


def _kernel_means(model: Any, twin: Any) -> Any:
    """Of the training matrix's columns. Ours may be from another origin, or of a part of it."""
    X = twin.X_fit_
    if isinstance(model.kernel_, Linear):
        return X @ np.ravel(X.mean(axis=0))
    if not model._primal:
        return as_floats(model._means)
    step = 1 + _VALUES_AT_ONCE // X.shape[0]
    blocks = (model.kernel_(X[first : first + step], X) for first in range(0, X.shape[0], step))
    return np.concatenate([block.mean(axis=1) for block in blocks])


def _centerer(means: Any) -> Any:
    centerer = KernelCenterer().set_output(transform="default")
    centerer.K_fit_rows_, centerer.K_fit_all_ = means, means.mean()
    centerer.n_features_in_ = len(means)
    return centerer


def _project_by_weights(model: Any, twin: Any, width: int) -> None:
    """Each component is its own row's value less that of a row of zeros, which undoes centring."""
    weights, count = _weights(model, "transform", width), len(model.eigenvalues_)
    twin.X_fit_ = np.vstack([weights, np.zeros(width)])
    twin.eigenvectors_ = np.vstack([np.eye(count), -np.ones(count)]) * np.sqrt(model.eigenvalues_)
    twin._centerer = _centerer(
        np.append(-twins.output(model, "transform", np.zeros((1, width))), [0.0])
    )


def _take_inverse(model: Any, twin: Any) -> None:
    twins.copy_attributes(model, twin, "dual_coef_", "X_transformed_fit_")
    rows = twins.among(model.X_transformed_fit_)
    if not _agrees(model, twin, "inverse_transform", rows):
        twin.dual_coef_ = as_floats(_weights(model, "inverse_transform", rows.shape[1]).T)
        twin.X_transformed_fit_ = np.eye(rows.shape[1])
        twins.check(model, twin, "inverse_transform", rows)


def pca(model: Any) -> Any:
    twin = _unfitted(decomposition.KernelPCA, model)
    if not model.__sklearn_is_fitted__():
        return twin
    rows = _take_rows(model, twin)
    twins.copy_attributes(model, twin, "eigenvalues_", "eigenvectors_", "gamma_")
    twin._centerer = _centerer(_kernel_means(model, twin))
    largest = np.sqrt(model.eigenvalues_.max(initial=0) / len(model.eigenvectors_))
    # Where the fit set raw columns apart, its small components are exact, and must stay so.
    if not _agrees(model, twin, "transform", rows, 0 if model._primal else _NOISE * largest):
        _project_by_weights(model, twin, rows.shape[1])
        twins.check(model, twin, "transform", rows)
    if hasattr(model, "dual_coef_"):
        _take_inverse(model, twin)
    return twin
