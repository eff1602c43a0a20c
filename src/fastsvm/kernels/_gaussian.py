"""The Gaussian kernel with a covariance."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from fastsvm._core.programs.graph import Node
from fastsvm._frames import names_of
from fastsvm._native import Floats
from fastsvm.kernels._base import Kernel, refuse_reordering
from fastsvm.kernels._scope import Scope
from fastsvm.kernels._vectors import euclidean, rbf
from fastsvm.kernels._whitening import whitened

_ASYMMETRY = 1e-6  # of a correlation: more than float32's rounding
_LEAST_VARIANCE = 1e-300  # whose inverse does not overflow


def _refuse(reason: str) -> ValueError:
    return ValueError(f"The 'cov' of Gaussian must be positive definite, but {reason}.")


def _inverse_root(cov: Floats) -> Floats:
    """A matrix W whose W'W is the inverse, found from correlations so that units do not matter."""
    deviations = np.sqrt(np.diag(cov))
    with np.errstate(over="ignore"):
        correlations = np.clip(cov / deviations / deviations[:, None], -1e100, 1e100)
    if np.abs(correlations - correlations.T).max() > _ASYMMETRY:
        raise _refuse("it is not symmetric")
    values, vectors = linalg.eigh((correlations + correlations.T) / 2)
    if values[0] <= 4 * len(cov) * np.finfo(float).eps * values[-1]:
        raise _refuse(
            f"its correlation matrix has the eigenvalue {values[0]:.3g}. If features are "
            "collinear, add a little to the diagonal"
        )
    return np.ascontiguousarray((vectors / np.sqrt(values)).T / deviations)


class Gaussian(Kernel):
    """The Gaussian kernel with a covariance, exp(-(x - z)' inverse(cov) (x - z) / 2).

    Parameters
    ----------
    cov : float, or array-like of shape (n_features,) or (n_features, n_features)
        One variance for all features, one for each, or a positive definite covariance matrix.
    """

    def __init__(self, cov: ArrayLike) -> None:
        self.cov = cov
        self._check()

    def _factors(self) -> Any:
        """The inverse root of `cov`, in its shape."""
        cov = np.asarray(self.cov)
        if cov.dtype.kind not in "iuf" or not cov.size or cov.shape[1:] not in ((), cov.shape[:1]):
            raise ValueError(
                "The 'cov' of Gaussian must be a number, a vector of them or a square matrix. "
                f"Got {cov.dtype} of shape {cov.shape}."
            )
        cov = cov.astype(float)
        if not np.isfinite(cov).all():
            raise _refuse("it holds NaN or infinity")
        if (least := (np.diag(cov) if cov.ndim == 2 else cov).min()) < _LEAST_VARIANCE:
            raise _refuse(f"it has the variance {least:g}")
        return _inverse_root(cov) if cov.ndim == 2 else 1 / np.sqrt(cov)

    @property
    def _has_width(self) -> bool:
        return np.ndim(self.cov) > 0

    def _check(self) -> None:
        self._factors()

    def _compile(self, scope: Scope) -> Node:
        cov = np.asarray(self.cov)
        if not cov.ndim:
            return rbf(euclidean(scope), 0.5 / cov.item())
        refuse_reordering(names_of(self.cov), scope.names, "X and the cov of Gaussian")
        factors, rounding = self._factors(), 1.0
        if cov.ndim == 2:
            rounding = float(np.linalg.norm(factors * np.sqrt(np.diag(cov)), axis=0).max())
        return rbf(whitened(scope, factors, "cov", rounding), 0.5)
