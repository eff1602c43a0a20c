"""Kernel ridge regression."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning

from fastsvm import _parameters as rules
from fastsvm._machines.expansion import ExpansionMachine
from fastsvm._machines.operator import Operator
from fastsvm._machines.ridge_system import RidgeSystem
from fastsvm._native import Floats
from fastsvm._resources import cache_bytes, check_memory, thread_count
from fastsvm._targets import check_bounds, check_sample_weight, check_targets
from fastsvm._validation import Rows
from fastsvm.kernels._resolve import training_program


def _one_or_some(rule: rules.Rule) -> rules.Rule:
    def accepts(value: Any) -> bool:
        items = np.array(value, object)
        return items.ndim < 2 and items.size > 0 and all(map(rule.accepts, items.flat))

    return rules.Rule(f"{rule.words}, or a list of them", accepts)


class Ridge(MultiOutputMixin, RegressorMixin, ExpansionMachine):
    dual_coef_: Floats

    def _keep(self, coefficients: Floats, targets: Floats) -> None:
        if not np.isfinite(coefficients).all():
            raise ValueError("The model's coefficients overflow float64. Raise alpha, or scale y.")
        self.dual_coef_ = np.ascontiguousarray(coefficients.T).reshape(targets.shape)

    def _leave_one_out(
        self, X: Any, rows: Rows, targets: Floats, alphas: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """For each alpha and each row of `targets`: the coefficients, and the held-out residuals.

        With G the inverse of K + alpha / weights, and a = G y, row i's residual is a_i / G_ii. It
        is NaN at a weight of 0, and wherever an eigenvalue is lost in rounding.
        """
        check_memory(
            3 * len(weights) ** 2,
            f"Exact leave-one-out for {len(weights):,} rows",
            "Choose alpha on a sample, or by k folds with KernelRidge, which needs no matrix.",
        )
        self._fit_kernel(X, rows, weights)
        program = training_program(self.kernel_, rows, thread_count(self.n_jobs))
        matrix, roots = Operator(program, 0).dense(), np.sqrt(weights)
        matrix *= roots
        matrix *= roots[:, None]
        values, vectors = linalg.eigh(matrix.T, overwrite_a=True, driver="evd")
        vectors *= roots[:, None]
        shifted = values + np.asarray(alphas, float)[:, None]
        regular = np.abs(shifted) > 8 * np.finfo(float).eps * np.abs(values).max()
        with np.errstate(all="ignore"):
            inverses = 1 / np.where(regular, shifted, np.nan)
            scaled = inverses[:, None] * (targets @ vectors)
            coefficients = (scaled.reshape(-1, len(values)) @ vectors.T).reshape(scaled.shape)
            diagonals = inverses @ np.square(vectors, out=vectors).T
            return coefficients, coefficients / diagonals[:, None]

    def predict(self, X: Any) -> Floats:
        """One value a row, or a row of them if y had columns."""
        values = self._expand(self._check_rows(X), np.atleast_2d(np.transpose(self.dual_coef_)))
        return values if np.ndim(self.dual_coef_) == 2 else values.ravel()


class KernelRidge(Ridge):
    """Kernel ridge regression: f(x) = k(x, X) (K + alpha I)^-1 y, with no intercept.

    A replacement for `sklearn.kernel_ridge.KernelRidge` that need not hold the matrix K.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1
        The ridge: one for all targets, or one for each.
    {parameters}
    solver : {"auto", "cholesky", "cg"}, default="auto"
        "cg" is preconditioned conjugate gradients, in memory linear in the rows. "auto" takes the
        one that it estimates to be cheaper, and factorises only a matrix that fits `cache_size`.
    tol : float, default=1e-8
        Conjugate gradients stop once every target's residual is within this share of its length.
    max_iter : int, default=1000
        The most steps of conjugate gradients.
    cache_size : float, default=None
        The most memory for the matrix or the preconditioner, in MB; None is a quarter of what the
        process may use.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        A coefficient for each training row and target.
    solver_ : {"cholesky", "cg"}
        The one that was used.
    residual_ : float
        The largest relative residual of a target, computed afresh from `dual_coef_`.
    n_iter_ : int
        The steps of conjugate gradients, or 1.
    {attributes}
    """

    __module__ = "fastsvm"
    _rules: ClassVar[dict[str, rules.Rule]] = Ridge._rules | {
        "alpha": _one_or_some(rules.FINITE_NON_NEGATIVE),
        "solver": rules.one_of("auto", "cholesky", "cg"),
        "tol": rules.number("a number above 0 and below 1", lambda value: 0 < value < 1),
        "max_iter": rules.COUNT,
    }

    def __init__(
        self,
        alpha: ArrayLike = 1,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        solver: str = "auto",
        tol: float = 1e-8,
        max_iter: int = 1000,
        cache_size: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit one target or several. A row of weight w counts as w copies of it."""
        with self._fitting(X) as rows:
            targets = check_targets(y, rows.shape[0], several=True)
            weights = check_bounds(check_sample_weight(sample_weight, len(targets)))
            columns, alphas = np.atleast_2d(targets.T), np.array(self.alpha, float).ravel()
            if len(alphas) not in (1, len(columns)):
                raise ValueError(f"There are {len(alphas)} alphas, but {len(columns)} targets.")
            self._fit_kernel(X, rows, weights)
            kept = np.flatnonzero(weights)
            if len(kept) < len(weights):
                rows = rows[np.ix_(kept, kept)] if isinstance(self.kernel_, str) else rows[kept]
            program = training_program(self.kernel_, rows, thread_count(self.n_jobs))
            operator = Operator(program, cache_bytes(self.cache_size))
            alphas, coefficients = np.resize(alphas, len(columns)), np.zeros(columns.shape)
            system = RidgeSystem(operator, columns[:, kept], alphas, weights[kept])
            solution = system.solve(self.solver, self.tol, self.max_iter)
            coefficients[:, kept], self.solver_, self.n_iter_, self.residual_, warning = solution
            self._keep(coefficients, targets)
        if warning:
            warnings.warn(warning, ConvergenceWarning, stacklevel=2)
        return self

    def _held_out(self, X: Any, y: Any, sample_weight: Any, alphas: Floats, threads: int) -> Floats:
        """For each alpha, every row's prediction without it, or NaN where that is not known."""
        self.n_jobs = threads
        with self._fitting(X) as rows:
            targets = check_targets(y, rows.shape[0], several=True)
            weights = check_bounds(check_sample_weight(sample_weight, len(targets)))
            _, residuals = self._leave_one_out(X, rows, np.atleast_2d(targets.T), alphas, weights)
        return np.asarray(targets - residuals.transpose(0, 2, 1).reshape(-1, *targets.shape))


class KernelRidgeCV(Ridge):
    """Kernel ridge regression, with the alpha that has the least leave-one-out error.

    One eigendecomposition gives every alpha's exact errors, so memory grows as the square of the
    rows. The kernel learns from all of them, and is not fitted again for each row left out.

    Parameters
    ----------
    alphas : array-like of floats above 0, default=(0.1, 1.0, 10.0)
        The ridges to choose from.
    {parameters}

    Attributes
    ----------
    alpha_ : float
        The first of those with the least error.
    loo_errors_ : ndarray of shape (n_alphas,)
        Mean squared errors, over rows and targets. Infinite where K + alpha I is singular.
    dual_coef_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        A coefficient for each training row and target.
    {attributes}
    """

    __module__ = "fastsvm"
    _rules: ClassVar[dict[str, rules.Rule]] = Ridge._rules | {
        "alphas": _one_or_some(rules.FINITE_POSITIVE)
    }

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Choose alpha, and fit all the rows with it."""
        with self._fitting(X) as rows:
            targets, alphas = check_targets(y, rows.shape[0], several=True), np.ravel(self.alphas)
            columns, ones = np.atleast_2d(targets.T), np.ones(len(targets))
            paths, residuals = self._leave_one_out(X, rows, columns, alphas, ones)
            unit = np.abs(targets).max() or 1  # so that no square underflows
            with np.errstate(over="ignore"):
                errors = np.mean((residuals / unit) ** 2, axis=(1, 2))
                errors[np.isnan(errors)] = np.inf
                self.loo_errors_, best = errors * unit * unit, errors.argmin()
            if np.isinf(errors[best]):
                raise ValueError(
                    "The kernel matrix plus any of the alphas is singular in float64, or its "
                    "solution overflows. Add larger alphas, or scale the features and y."
                )
            self.alpha_ = float(alphas[best])
            self._keep(paths[best], targets)
        return self
