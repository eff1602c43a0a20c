"""The KKT gap of one of scikit-learn's fitted SVMs, from its attributes alone, in float64."""

from itertools import combinations
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

_ON_BOUND = 1 - 1e-9  # of a bound, which a rescaled coefficient may miss by rounding


def _gram(model: Any, X: Any) -> Any:
    if model.kernel == "precomputed":
        return X
    variance = X.var() if isinstance(X, np.ndarray) else X.multiply(X).mean() - X.mean() ** 2
    gamma = 1 / (X.shape[1] * variance) if model.gamma == "scale" else model.gamma
    params = {"gamma": gamma, "degree": model.degree, "coef0": model.coef0}
    return pairwise_kernels(X, metric=model.kernel, filter_params=True, **params)


def _gap(signs: Any, alpha: Any, upper: float, values: Any, in_two_parts: bool) -> float:
    """`values` is the negative gradient by signs * alpha. Under nu, each sign has its own sum."""
    below, above = alpha < _ON_BOUND * upper, alpha > 0
    can_rise, can_fall = np.where(signs > 0, below, above), np.where(signs > 0, above, below)
    return max(
        float(values[can_rise & own].max(initial=-np.inf))
        - float(values[can_fall & own].min(initial=np.inf))
        for own in ([signs > 0, signs < 0] if in_two_parts else [True])
    )


def kkt_gap(model: Any, X: Any, y: Any) -> float:
    """The largest of its problems', in the units of `dual_coef_`. There must be no weights."""
    K, name, stored = _gram(model, X), type(model).__name__, model.dual_coef_
    beta = np.zeros((stored.shape[0], len(y)))
    beta[:, model.support_] = stored if isinstance(stored, np.ndarray) else stored.toarray()
    if not np.isfinite(beta).all():
        return np.inf
    if name == "OneClassSVM":
        return _gap(np.ones(len(y)), beta[0], 1, -K @ beta[0], False)
    if name in ("SVR", "NuSVR"):
        signs = np.repeat([1, -1], len(y))
        values = np.tile(y - K @ beta[0], 2) - signs * model.epsilon
        alpha = np.maximum(signs * np.tile(beta[0], 2), 0)
        return _gap(signs, alpha, model.C, values, name == "NuSVR")
    gaps, members = [], [np.flatnonzero(y == label) for label in model.classes_]
    for (i, first), (j, second) in combinations(enumerate(members), 2):
        rows, signs = np.r_[first, second], np.repeat([1, -1], [len(first), len(second)])
        alpha = np.abs(np.r_[beta[j - 1, first], beta[i, second]])
        upper = alpha.mean() / model.nu if name == "NuSVC" else model.C
        values = signs - K[np.ix_(rows, rows)] @ (signs * alpha)
        gaps.append(_gap(signs, alpha, upper, values, name == "NuSVC"))
    return max(gaps)
