"""A grid that suits an estimator and its data, for a search that was given none."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.sparsefuncs import mean_variance_axis

from fastsvm._machines.neighbours import KernelNeighborsClassifier
from fastsvm._machines.ridge import KernelRidge
from fastsvm._native import variance
from fastsvm._svm.base import Machine
from fastsvm._validation import check_matrix, check_targets
from fastsvm.model_selection._chains import last_step
from fastsvm.model_selection._groups import numbered

_NUS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7]


def _powers(centre: float, least: int, most: int) -> list[float]:
    """Every second power of two, around the one nearest to `centre`."""
    middle = round(np.log2(centre)) if 1e-290 < centre < 1e290 else 0
    return [2.0 ** (middle + step) for step in range(least, most + 1, 2)]


def _spread(estimator: Any, X: Any, y: Any) -> float:
    """About half of the mean squared distance between rows, as the machine gets them."""
    if last_step(estimator)[0] and len(estimator) > 1:
        X = clone(estimator[:-1]).fit_transform(X, y)
    rows: Any = check_matrix(X, "X")
    if last_step(estimator)[1].kernel == "rbf":  # which no shift of a column changes
        dense = isinstance(rows, np.ndarray)
        return float(np.sum(np.var(rows, 0) if dense else mean_variance_axis(rows, 0)[1])) or 1.0
    return float(rows.shape[1] * variance(rows, np.ones(rows.shape[0]), 1)) or 1.0


def default_grid(estimator: Any, X: Any, y: Any, fewest_rows: int) -> dict[str, list[Any]]:
    prefix, model = last_step(estimator)
    grid: dict[str, list[Any]] = {}
    if isinstance(model, KernelNeighborsClassifier):
        return {prefix + "n_neighbors": [k for k in (1, 3, 5, 9, 15, 25, 45) if k <= fewest_rows]}
    if not (
        isinstance(model, Machine | KernelRidge) and (is_classifier(model) or is_regressor(model))
    ):
        raise ValueError(
            "param_grid=None needs one of fastsvm's classifiers or regressors, alone or ending a "
            f"Pipeline. Give a grid for {type(model).__name__}."
        )
    if y is None:
        raise ValueError(
            f"{type(model).__name__} requires y to be passed, but the target y is None."
        )
    name = model.kernel if isinstance(model.kernel, str) else None
    size = _spread(estimator, X, y) if name == "linear" else 1.0  # of the kernel's values
    if name in ("rbf", "poly", "polynomial", "sigmoid", "laplacian"):
        centre = 1 / _spread(estimator, X, y)
        grid["gamma"] = (
            _powers(centre, -6, 4) if name in ("rbf", "laplacian") else _powers(centre, -4, 0)
        )
    if isinstance(model, KernelRidge):
        grid["alpha"] = _powers(size, -10, 4)
    elif hasattr(model, "C"):
        unit = check_targets(y, len(y)).std() if is_regressor(model) else 1
        grid["C"] = _powers(unit / size, -3, 7 if is_regressor(model) else 9)
    else:
        counts = np.bincount(numbered(y, "y"))
        largest = 0.8 * 2 * counts.min() / (counts.min() + counts.max())  # a fold's may be lower
        grid["nu"] = [nu for nu in _NUS if nu < largest] or [float(largest)]
    return {prefix + key: values for key, values in grid.items()}
