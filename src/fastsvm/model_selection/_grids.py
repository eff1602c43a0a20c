"""A search's candidates, and for one that was given none, a grid that suits its data."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import ParameterGrid
from sklearn.utils.sparsefuncs import mean_variance_axis

from fastsvm._machines.neighbours import KernelNeighborsClassifier
from fastsvm._machines.ridge import KernelRidge
from fastsvm._native import variance
from fastsvm._resources import check_memory
from fastsvm._sparse import far_centre, less, without_empty_columns
from fastsvm._svm.base import SupportMachine
from fastsvm._targets import check_targets
from fastsvm._validation import check_matrix
from fastsvm.model_selection._groups import numbered
from fastsvm.model_selection._wrappers import last_step

MOST_CANDIDATES, MOST_FITS = 1_000_000, 20_000_000
_DOUBLES_A_FIT = 64
_NUS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7]


def candidates_of(grid: Any, splits: int) -> list[dict[str, Any]]:
    candidates = ParameterGrid(grid)
    if not (count := candidates.__len__()):  # `len` would overflow
        raise ValueError("No fits were performed: param_grid has no candidates.")
    if count > MOST_CANDIDATES or count * splits > max(MOST_FITS, splits):
        raise ValueError(
            f"{count:,} candidates on {splits:,} splits make {count * splits:,} fits, and the "
            f"limits are {MOST_CANDIDATES:,} candidates and {MOST_FITS:,} fits. Use a coarser grid."
        )
    check_memory(
        _DOUBLES_A_FIT * count * splits, f"Recording {count * splits:,} fits", "Try fewer."
    )
    return list(candidates)


def _powers(centre: float, least: int, most: int) -> list[float]:
    """Every second power of two, around the one nearest to `centre`."""
    middle = round(np.log2(np.clip(centre, 1e-303, 1e303))) if centre > 0 else 0
    return [2.0 ** (middle + step) for step in range(least, most + 1, 2)]


def _spread(estimator: Any, X: Any, y: Any) -> float:
    """About half of the mean squared distance between rows, as the machine gets them."""
    if last_step(estimator)[0] and len(estimator) > 1:
        X = clone(estimator[:-1]).fit_transform(X, y)
    rows: Any = check_matrix(X, "X")
    spread = rows.shape[1] * variance(rows, np.ones(rows.shape[0]), 1)
    if spread and last_step(estimator)[1].kernel == "rbf":  # which no shift of a column changes
        rows = less(rows, far_centre(rows))  # so that a constant column is exactly 0
        if isinstance(rows, np.ndarray):
            spread = np.var(rows, 0).sum()
        else:
            spread = (
                mean_variance_axis(without_empty_columns(rows)[0], 0)[1].sum() if rows.nnz else 0
            )
    return float(spread) or 1.0


def default_grid(estimator: Any, X: Any, y: Any, fewest_rows: int) -> dict[str, list[Any]]:
    prefix, model = last_step(estimator)
    grid: dict[str, list[Any]] = {}
    if isinstance(model, KernelNeighborsClassifier):
        return {prefix + "n_neighbors": [k for k in (1, 3, 5, 9, 15, 25, 45) if k <= fewest_rows]}
    if not (
        isinstance(model, SupportMachine | KernelRidge)
        and (is_classifier(model) or is_regressor(model))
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
