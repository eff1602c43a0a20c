"""Kernel ridge regression."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MultiOutputMixin

from fastsvm import _convergence
from fastsvm import _parameters as rules
from fastsvm._core.algebra.ridge_path import ridge_path
from fastsvm._core.algebra.ridge_split import solve
from fastsvm._core.algebra.ridge_system import Settings
from fastsvm._core.algebra.sums import Primal
from fastsvm._core.problems import check_bounds
from fastsvm._core.programs.float32 import Rounding
from fastsvm._core.programs.program import Program
from fastsvm._dlpack import on_host
from fastsvm._machines.expansion import ExpansionMachine
from fastsvm._native import Floats
from fastsvm._parameters import parameter, with_parameters
from fastsvm._resources import cache_bytes, thread_count
from fastsvm._scores import RegressorMixin
from fastsvm._targets import check_sample_weight, check_targets
from fastsvm._validation import Rows
from fastsvm.kernels import Linear
from fastsvm.kernels._resolve import training_program


def _one_or_some(rule: rules.Rule) -> rules.Rule:
    def accepts(value: Any) -> bool:
        items = np.array(on_host(value, "alpha"), object)
        return items.ndim < 2 and items.size > 0 and all(map(rule.accepts, items.flat))

    return rules.Rule(f"{rule.words}, or a list of them", accepts)


_ALPHAS = _one_or_some(rules.FINITE_POSITIVE)
_TOL = rules.number("a number above 0 and below 1", lambda value: 0 < value < 1)


class _Training(NamedTuple):
    """A ridge problem. Rows of weight 0 are left out of all but `y`."""

    program: Program
    targets: Floats  # a row for each
    weights: Floats
    kept: NDArray[np.intp]
    y: Floats  # the targets in the caller's shape

    def shifts(self, alphas: Floats) -> Floats:
        """For each alpha, what makes up for float32's rounding, unless the alpha itself does."""
        rounding = Rounding(self.program, np.arange(len(self.kept), dtype=np.int32))
        largest = float(self.weights.max())
        return np.array([rounding.shift_beside(alpha / largest) for alpha in alphas.tolist()])

    def spread(self, values: Floats, missing: float) -> Floats:
        """Turns the kept rows' values, as in `targets`, into all rows', in the shape of `y`."""
        out = np.full((*values.shape[:-2], len(self.y), len(self.targets)), missing)
        out[..., self.kept, :] = np.swapaxes(values, -1, -2)
        return out.reshape(*values.shape[:-2], *self.y.shape)


class Ridge(MultiOutputMixin, RegressorMixin, ExpansionMachine):
    dual_coef_: Floats

    def _migrate_from_5(self, state: dict[str, Any]) -> None:
        super()._migrate_from_5(state)
        if "dual_coef_" in state:
            state["diagonal_shift_"] = 0.0

    def _training(self, X: Any, rows: Rows, y: Any, sample_weight: Any = None) -> _Training:
        y = check_targets(y, rows.shape[0], several=True)
        weights = check_bounds(check_sample_weight(sample_weight, len(y)))
        self._fit_kernel(X, rows, weights)
        if len(kept := np.flatnonzero(weights)) < len(weights):
            rows = rows[np.ix_(kept, kept)] if isinstance(self.kernel_, str) else rows[kept]
        program = training_program(self.kernel_, rows, thread_count(self.n_jobs), self._device())
        return _Training(program, np.atleast_2d(y.T)[:, kept], weights[kept], kept, y)

    def _keep(self, data: _Training, coefficients: Floats, primal: Primal | None) -> None:
        if not all(np.isfinite(it).all() for it in (coefficients, primal.weights if primal else 0)):
            raise ValueError("The model's coefficients overflow float64. Raise alpha, or scale y.")
        if primal and len(data.kept) < len(data.y):
            primal = primal._replace(kept=data.kept)
        self.dual_coef_, self._primal = data.spread(coefficients, 0.0), primal and tuple(primal)

    def predict(self, X: Any) -> Floats:
        """One value a row, or a row of them if y had columns."""
        is_linear = isinstance(getattr(self, "kernel_", None), Linear)
        rows = self._check_rows(X, "any floats" if is_linear else None)
        values = self._expand(rows, np.atleast_2d(np.transpose(self.dual_coef_)))
        return values if np.ndim(self.dual_coef_) == 2 else values.ravel()


@with_parameters
class KernelRidge(Ridge):
    """Kernel ridge regression: f(x) = k(x, X) (K + alpha I)^-1 y, with no intercept.

    A replacement for `sklearn.kernel_ridge.KernelRidge` that need not hold the matrix K.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1
        The penalty: a larger alpha gives a smoother model. Give one, or one for each target.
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
    diagonal_shift_ : float
        What was added to the diagonal of a kernel matrix computed in float32, to make up for its
        rounding. Usually 0.
    solver_ : {"cholesky", "cg", "svd"}
        The one that was used. "svd" is for a linear kernel whose matrix would lose digits, as on
        dates or prices: it decomposes the features, and predicts from a weight on each.
    residual_ : float
        The largest relative residual of a target, computed afresh from the model.
    n_iter_ : int
        The steps of conjugate gradients, or 1.
    {attributes}
    """

    __module__ = "fastsvm"
    _doc_page = "generated/sklearn.kernel_ridge.KernelRidge"
    alpha: ArrayLike = parameter(_one_or_some(rules.FINITE_NON_NEGATIVE), default=1, kw_only=False)
    solver: str = parameter(rules.one_of("auto", "cholesky", "cg"), default="auto")
    tol: float = parameter(_TOL, default=1e-8)
    max_iter: int = parameter(rules.COUNT, default=1000)
    cache_size: float | None = parameter(rules.CACHE_SIZE, default=None)
    n_jobs: int | None = parameter(rules.N_JOBS, default=None)

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit one target or several. A row of weight w counts as w copies of it."""
        with self._fitting(X) as rows:
            data = self._training(X, rows, y, sample_weight)
            alphas, count = np.array(on_host(self.alpha, "alpha"), float).ravel(), len(data.targets)
            if len(alphas) not in (1, count):
                raise ValueError(f"There are {len(alphas)} alphas, but {count} targets.")
            shifts = data.shifts(alphas)
            alphas = np.resize(alphas + shifts * data.weights.max(), count)
            settings = Settings(self.solver, self.tol, self.max_iter, cache_bytes(self.cache_size))
            solution, primal = solve(data.program, data.targets, alphas, data.weights, settings)
            coefficients, self.solver_, self.n_iter_, self.residual_, warning = solution
            self.diagonal_shift_ = float(shifts.max())
            self._keep(data, coefficients, primal)
        if warning:
            _convergence.warn(warning, stacklevel=2)
        return self

    def _held_out(self, X: Any, y: Any, sample_weight: Any, alphas: Floats, threads: int) -> Floats:
        """For each alpha, every row's prediction without it, or NaN where that is not known."""
        self.n_jobs = threads
        with self._fitting(X) as rows:
            data = self._training(X, rows, y, sample_weight)
            residuals = ridge_path(data.program, data.targets, alphas, data.weights).residuals
            residuals[data.shifts(alphas) > 0] = np.nan  # a fit finds its shift from its own rows
        return data.y - data.spread(residuals, np.nan)


@with_parameters
class KernelRidgeCV(Ridge):
    """Kernel ridge regression, with the alpha that has the least leave-one-out error.

    One decomposition gives every alpha's exact errors. Its memory grows as the square of the rows,
    but for a linear kernel on few features. The kernel learns from all the rows, and is not fitted
    again for each one left out.

    Parameters
    ----------
    alphas : array-like of floats above 0, default=(0.1, 1.0, 10.0)
        The penalties to choose from.
    {parameters}

    Attributes
    ----------
    alpha_ : float
        The first of those with the least error.
    loo_errors_ : ndarray of shape (n_alphas,)
        Mean squared errors, over rows and targets. Infinite where K + alpha I is singular.
    dual_coef_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        A coefficient for each training row and target.
    diagonal_shift_ : float
        What was added to the diagonal of a kernel matrix computed in float32, to make up for its
        rounding. Usually 0.
    {attributes}
    """

    __module__ = "fastsvm"
    _doc_page = "kernel_ridge"
    alphas: ArrayLike = parameter(_ALPHAS, default=(0.1, 1.0, 10.0), kw_only=False)
    n_jobs: int | None = parameter(rules.N_JOBS, default=None)

    def fit(self, X: Any, y: Any) -> Self:
        """Choose alpha, and fit all the rows with it."""
        with self._fitting(X) as rows:
            data, alphas = (
                self._training(X, rows, y),
                np.array(on_host(self.alphas, "alphas"), float).ravel(),
            )
            shifts = data.shifts(alphas)
            path = ridge_path(data.program, data.targets, alphas + shifts, data.weights)
            unit = np.abs(data.y).max() or 1  # so that no square underflows
            with np.errstate(over="ignore"):
                errors = np.mean((path.residuals / unit) ** 2, axis=(1, 2))
                errors[np.isnan(errors)] = np.inf
                self.loo_errors_, best = errors * unit * unit, errors.argmin()
            if np.isinf(errors[best]):
                raise ValueError(
                    "The kernel matrix plus any of the alphas is singular in float64, or its "
                    "solution overflows. Add larger alphas, or scale the features and y."
                )
            self.alpha_, self.diagonal_shift_ = float(alphas[best]), float(shifts[best])
            self._keep(data, path.coefficients[best], path.primals[best])
        return self
