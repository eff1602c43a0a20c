"""The solver itself, for a quadratic programme that the caller states."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from fastsvm import _certificate, _openmp, _validation
from fastsvm import _parameters as rules
from fastsvm._certificate import Certificate
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.pairs import Training
from fastsvm._core.problems import end_to_end
from fastsvm._core.programs.program import Program
from fastsvm._core.solving import Settings
from fastsvm._dlpack import on_host
from fastsvm._native import Floats
from fastsvm._resources import cache_bytes, thread_count

_FAR = 1e100  # stands in for an infinite bound
_RUNAWAY = 1e10  # times the sizes in the problem: there Q @ alpha keeps only six digits of p


@dataclass(frozen=True, eq=False)
class Solution:
    """The minimiser `alpha`, the `multiplier` b of the sum, and the `certificate`."""

    alpha: Floats
    multiplier: float
    certificate: Certificate


def _vector(values: Any, name: str, size: int) -> Floats:
    vector = np.asarray(on_host(values, name), np.float64)
    if vector.shape not in ((), (size,)):
        raise ValueError(f"{name} has shape {vector.shape}, but Q has {size} rows.")
    return np.full(size, vector)


def _check(p: Floats, y: Floats, upper: Floats, total: Any, tol: Any) -> None:
    rules.check(total, rules.FINITE, "total")
    rules.check(tol, rules.FINITE_POSITIVE, "tol")
    for holds, rule in [
        (np.isfinite(p).all(), "p must be finite"),
        ((np.abs(y) == 1).all(), "y must hold only 1 and -1"),
        ((upper >= 0).all(), "upper must be 0 or more, and not NaN"),
    ]:
        if not holds:
            raise ValueError(f"{rule}.")
    with np.errstate(over="ignore"):
        least, most = 0.0 - upper[y < 0].sum(), upper[y > 0].sum()
    if not least <= total * (1 - 1e-12) <= most:
        raise ValueError(
            f"The problem is infeasible: the bounds keep y @ alpha between {least:g} and "
            f"{most:g}, but total is {total:g}."
        )


@_openmp.unbound()
def solve_qp(
    Q: Any, p: ArrayLike, y: ArrayLike, upper: ArrayLike, *, total: float = 0.0, tol: float = 1e-3
) -> Solution:
    """Minimise `alpha @ Q @ alpha / 2 + p @ alpha`, with `y @ alpha == total` and bounds.

    Parameters
    ----------
    Q : array-like of shape (n, n)
        Symmetric. If it is indefinite, the result is a KKT point, but may not be the minimum.
    p : float or array-like of shape (n,)
        The linear term.
    y : int or array-like of shape (n,)
        1 or -1.
    upper : float or array-like of shape (n,)
        Each variable lies between 0 and this, which may be infinite.
    total : float, default=0.0
        What `y @ alpha` must come to.
    tol : float, default=1e-3
        The largest KKT gap that counts as converged.

    Returns
    -------
    Solution
        `alpha`; `multiplier`, the b of the Lagrangian `f + b * (y @ alpha - total)`; and
        `certificate`, whose `dual_objective` is the minimum negated.

    Raises
    ------
    ValueError
        If the problem is malformed, infeasible or unbounded.
    """
    matrix = _validation.check_matrix(Q, "Q")
    if not isinstance(matrix, np.ndarray) or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"Q must be dense and square. Got a {type(Q).__name__} of shape {matrix.shape}."
        )
    size = len(matrix)
    p, y, upper = _vector(p, "p", size), _vector(y, "y", size), _vector(upper, "upper", size)
    _check(p, y, upper, total, tol)

    endless = np.isinf(upper)
    training, bounds = Training.of_one_group(np.ones(size)), np.where(endless, _FAR, upper)
    signs, start = y.astype(np.int8), np.zeros(size)
    problem = end_to_end([0, size], training.rows, signs, p, bounds, start, tol, total)
    settings = Settings(tol, thread_count(None))
    unsigned = matrix if abs(y.sum()) == size else matrix * y[:, None] * y
    program = Program.precomputed(unsigned, settings.threads)
    kernel = KernelMatrix(program, training, cache_bytes(None))
    alpha, gradient, records, _ = kernel.solve(problem, settings)
    largest, curvature = alpha[endless].max(initial=0), max(matrix.max(), -matrix.min())
    sizes = np.abs(p).max() + curvature * abs(total)
    if largest > _FAR / 2 or (records["status"][0] and largest * curvature > _RUNAWAY * sizes):
        raise ValueError("The problem is unbounded, or its solution is too large for float64.")

    multiplier = float(records["multipliers"][0, 0])
    if endless.any() and not np.isnan(records["duality_gap"][0]):
        # With no bound to measure from, the gap is what is left of complementary slackness.
        residuals = y * (gradient - multiplier)
        rooms = np.where((residuals > 0) & ~endless, bounds - alpha, alpha)
        records["duality_gap"] = (np.abs(residuals) * rooms).sum()
    certificate = _certificate.from_columns(_certificate.to_columns(records))
    if not certificate.converged:
        message = _certificate.explain(
            certificate, tol, [_certificate.ASYMMETRY], "scale the problem"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Solution(alpha, multiplier, certificate)
