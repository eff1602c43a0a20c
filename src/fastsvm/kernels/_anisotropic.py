"""Kernels whose distance weighs the features, in coordinates where it is the ordinary one."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse

from fastsvm import _parameters as rules
from fastsvm._core.programs.graph import Node
from fastsvm._core.programs.program import Program
from fastsvm._frames import names_of
from fastsvm._native import Floats, Matrix, Operation
from fastsvm._parameters import parameter, with_parameters
from fastsvm._sparse import CENTRE_ROWS, dense, less, lower_median, sample_of
from fastsvm.kernels._base import Kernel, refuse_reordering
from fastsvm.kernels._scope import Scope, as_vectors
from fastsvm.kernels._vectors import LENGTH, euclidean, rbf

_ASYMMETRY = 1e-6  # of a correlation: more than float32's rounding
_LEAST_VARIANCE = 1e-300  # whose inverse does not overflow
_LENGTHS = rules.Rule(
    "a list of them", lambda value: np.ndim(value) == 1 and all(map(LENGTH.accepts, value))
)
_SMOOTHNESS = rules.number("0.5, 1.5, 2.5 or inf", lambda nu: nu in (0.5, 1.5, 2.5, math.inf))


def _centre(scope: Scope, width: int, name: str) -> Any:
    """A sample's medians, as a CSR row. An offset such as a timestamp's would cost digits."""
    if not scope.rows.shape[0]:
        return sparse.csr_array((1, width))
    sample = dense(as_vectors(sample_of(scope.rows, CENTRE_ROWS)))
    if (found := sample.shape[1]) != width:
        raise ValueError(f"The kernel's {name} is for {width} features, but X has {found}.")
    return sparse.csr_array(lower_median(sample)[None])


def _whitened(scope: Scope, factors: Floats, name: str, rounding: float = 1.0) -> Node:
    """The distance between rows that are scaled by column, or multiplied by a matrix's transpose.

    `rounding` is the error of that multiplication, in rounding units of a row's length.
    """
    centre = _centre(scope, len(factors), name)
    # The tile engine's product, unlike BLAS's, gives a row the same bits beside any others.
    matrix = Program.linear(factors).gram() if factors.ndim == 2 else None

    def encode(rows: Matrix, threads: int) -> Matrix:
        with np.errstate(over="ignore", invalid="ignore"):
            X = less(rows, centre)
            if matrix:
                values = np.empty(X.shape)
                matrix.evaluate([X], values, tol=1, threads=threads)
                return values
            values = X if isinstance(X, np.ndarray) else X.data
            values *= factors if values is X else factors[X.indices]
        if not np.isfinite(values).all():
            raise ValueError(f"The features overflow float64 in the units of {name}. Scale them.")
        return X  # type: ignore[no-any-return]

    input = scope.vectors(("whitened", factors.tobytes()), encode)
    return Node(Operation.DISTANCE, a=rounding, input=input)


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
        return rbf(_whitened(scope, factors, "cov", rounding), 0.5)


@with_parameters
class Matern(Kernel):
    """The Matern kernel, as in `sklearn.gaussian_process.kernels`.

    Parameters
    ----------
    nu : {0.5, 1.5, 2.5, inf}, default=1.5
        The smoothness. 0.5 is exp(-|x - z| / length_scale), and inf is `RBF(sigma=length_scale)`.
    length_scale : float or array-like of shape (n_features,), default=1.0
        One for all features, or one for each.
    """

    nu: float = parameter(_SMOOTHNESS, default=1.5, kw_only=False)
    length_scale: Any = parameter(LENGTH.otherwise(_LENGTHS), default=1.0)

    @property
    def _has_width(self) -> bool:
        return np.ndim(self.length_scale) > 0

    def _compile(self, scope: Scope) -> Node:
        lengths = np.asarray(self.length_scale, float)
        distance = (
            _whitened(scope, 1 / lengths, "length_scale") if lengths.ndim else euclidean(scope)
        )
        gamma = 1.0 if lengths.ndim else float(1 / lengths**2)
        if math.isinf(self.nu):
            return rbf(distance, gamma / 2)
        return Node(Operation.MATERN, distance, degree=int(self.nu), a=2 * float(self.nu) * gamma)
