"""From scikit-learn's kernel parameters to the kernel that the core evaluates."""

import math
from typing import Any

from fastsvm._native import Floats, KernelSpec, Matrix, variance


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
