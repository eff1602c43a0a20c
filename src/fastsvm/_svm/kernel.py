"""From scikit-learn's kernel parameters to the kernel that the core evaluates, and its scale."""

import math
from typing import Any

import numpy as np

from fastsvm._native import Floats, Gram, Indices, KernelSpec, Matrix, diagonal, variance

_CENTRE_ROWS = 256


def _gamma(estimator: Any, X: Matrix, sample_weight: Floats, threads: int) -> float:
    if estimator.kernel == "precomputed":
        return 0.0
    if not isinstance(estimator.gamma, str):
        return float(estimator.gamma)
    if estimator.gamma == "auto":
        return 1 / int(X.shape[1])
    spread = X.shape[1] * variance(X, sample_weight / sample_weight.max(), threads)
    gamma = 1 / spread if spread else 1.0
    if not 0 < gamma < math.inf and estimator.kernel != "linear":
        raise ValueError(
            "gamma='scale' cannot be computed: the variance of X overflows or underflows float64. "
            "Scale the features."
        )
    return float(gamma)


def resolve_kernel(estimator: Any, X: Matrix, sample_weight: Floats, threads: int) -> KernelSpec:
    gamma = _gamma(estimator, X, sample_weight, threads)
    return KernelSpec(str(estimator.kernel), gamma, float(estimator.coef0), int(estimator.degree))


def squared_radius(kernel: KernelSpec, X: Matrix, rows: Indices, threads: int) -> float:
    """Of some rows in feature space, about the mean of a sample of them."""
    if not len(rows):
        return 0.0
    every = slice(None, None, -(-len(rows) // _CENTRE_ROWS))
    sample = rows[every].copy()
    shares, starts = np.full((1, len(sample)), 1 / len(sample)), np.array([0, 1, 1], np.int32)
    if isinstance(X, np.ndarray) and kernel.name == "precomputed":
        squares, products = X[rows, rows], X[np.ix_(rows, sample)].mean(axis=1)
    else:
        gram, own = Gram(kernel, X, sample, starts * len(sample)), X[rows]
        squares = diagonal(kernel, own, threads)
        products = gram.values(own, shares, np.zeros(1), tol=0, threads=threads).ravel()
    return float(np.max(squares - 2 * products + products[every].mean()))
