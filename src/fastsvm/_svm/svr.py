"""Support vector regression, by epsilon and by nu.

Each row has two variables: one that pulls the fit up, and one that pulls it down.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from fastsvm import _targets
from fastsvm._native import STATUSES, Floats, Gram, Problems, Solutions
from fastsvm._svm.base import SupportMachine
from fastsvm._svm.problems import one_group, one_problem
from fastsvm._svm.solving import Run
from fastsvm._validation import Rows

_MARGIN = 0.2  # of the targets' deviation: what stands for a margin, beside float32's rounding
_LEFT = 0.01  # of the variables, once they have cancelled: less has lost two digits or more


class Regressor(RegressorMixin, SupportMachine):
    C: float

    def _solve(self, run: Run, problem: Problems) -> Solutions:
        """`problem` is that of epsilon = 0."""
        raise NotImplementedError

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this raises or is interrupted, the estimator is left as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows, or for a precomputed kernel their square Gram matrix.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k has the effect of k copies of the row.
        """
        return self._run_fit(X, y, sample_weight)

    def _fit(self, run: Run, X: Rows, y: Any, sample_weight: Floats) -> None:
        rows, starts = one_group(sample_weight)
        targets, weights = _targets.check_targets(y, X.shape[0])[rows], sample_weight[rows]
        with np.errstate(over="ignore"):
            upper = _targets.check_bounds(float(self.C) * weights)
        level = np.median(targets)  # only the intercept depends on it, so it costs no precision
        targets -= level
        last = self._last_solution(X.shape[0])
        start = np.zeros(len(rows)) if last is None else last[0, rows]
        upper, start = np.tile(upper, 2), np.maximum(np.concatenate([start, -start]), 0)
        deviation = _deviation(targets, weights) or 1
        problem = one_problem(
            rows=np.tile(np.arange(len(rows), dtype=np.int32), 2),
            y=np.repeat(np.array([1, -1], np.int8), len(rows)),
            p=np.concatenate([-targets, targets]),
            upper=upper,
            alpha=start,
            tol=run.tol * min(1, deviation),
        )
        reach = float(upper.max()) / (_MARGIN * deviation)
        with run.reading(self._fit_kernel(run, X, sample_weight), rows, starts, reach):
            alpha, _, records, refined = self._solve(run, problem)
        records["multipliers"] = records["multipliers"].mean() + level
        up, down = alpha.reshape(2, -1)
        self._keep(run, X, rows, starts, (up - down)[None], records, refined)

    def predict(self, X: Any) -> Floats:
        """The fitted function's value at each row."""
        values: Floats = self._evaluate(Gram.values, self._check_rows(X))
        return values.ravel()


def _deviation(values: Floats, weights: Floats) -> float:
    unit, shares = np.abs(values).max() or 1, weights / weights.max()
    deviations = values / unit - np.average(values / unit, weights=shares)
    return float(unit * np.sqrt(np.average(deviations**2, weights=shares)))


class SVR(Regressor):
    """Epsilon-support vector regression.

    A replacement for `sklearn.svm.SVR` whose fits are certified in float64. A fit stops at a gap of
    `tol * min(1, std(y))`.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a unit of error beyond `epsilon`, times each row's weight.
    epsilon : float, default=0.1
        Errors up to this size cost nothing.
    {parameters}

    Attributes
    ----------
    {attributes}
    """

    __module__ = "fastsvm"

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.max_time = max_time

    def _solve(self, run: Run, problem: Problems) -> Solutions:
        return run.solve(problem._replace(p=problem.p + float(self.epsilon)))


class NuSVR(Regressor):
    """Nu-support vector regression, which finds its own epsilon.

    A replacement for `sklearn.svm.NuSVR` whose fits are certified in float64. A fit stops at a gap
    of `tol * min(1, std(y))`.

    Parameters
    ----------
    nu : float, default=0.5
        By weight: the most of the rows that may lie outside the tube, and the least that are
        support vectors.
    C : float, default=1.0
        The cost of a unit of error beyond the tube, times each row's weight.
    {parameters}

    Attributes
    ----------
    {attributes}
    """

    __module__ = "fastsvm"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.max_time = max_time

    def _solve(self, run: Run, problem: Problems) -> Solutions:
        total = float(self.nu) * problem.upper.sum() / 4
        # A row's two variables can both be positive once the tube has closed. The model holds only
        # their difference, and its gap is then that of both parts together: up to twice as large.
        problem = problem._replace(tols=problem.tols / 2)
        share = 1.0
        if run.diagonal_shift:  # which often closes the tube, where the two sums would crawl
            closed, share = run.solve(problem, 0.5), 0.5
            if np.abs(_net(closed)).sum() <= 2 * total:
                return closed
            _count_steps(run, closed)
        splits, totals = np.array([len(problem.rows) // 2], np.int32), np.array([[total, -total]])
        solutions = run.solve(problem._replace(splits=splits, totals=totals), share)
        if not solutions.alpha.reshape(2, -1).all(axis=0).any():
            return solutions
        records = solutions.records
        records["kkt_gap"] = records["max_up"].max() - records["min_low"].min()
        return _without_tube(run, problem, solutions, 2 * total)


def _net(solutions: Solutions) -> Floats:
    """Each row's coefficient, from its two variables."""
    return np.asarray(np.subtract(*solutions.alpha.reshape(2, -1)))


def _count_steps(run: Run, solutions: Solutions) -> None:
    """Against `max_iter`, which covers all of a fit's solves."""
    if run.max_steps > 0:
        run.max_steps = max(run.max_steps - int(solutions.records["n_iter"][0]), 0)


def _without_tube(run: Run, problem: Problems, solutions: Solutions, most: float) -> Solutions:
    """Variables that all but cancel lose the model's digits, and its sum of 0.

    The problem of epsilon = 0 has no such pairs, and has the same answer if that adds up to `most`
    or less. `problem` is that one. Of two uncertified answers, the one with the smaller gap stays.
    """
    net = _net(solutions)
    status = STATUSES[solutions.records["status"][0]]
    if status != "precision_limit" and (status != "converged" or np.abs(net).sum() > _LEFT * most):
        return solutions
    _count_steps(run, solutions)
    again = run.solve(problem._replace(alpha=np.maximum(np.concatenate([net, -net]), 0)), 0)
    for name in "n_iter", "kernel_evaluations":
        again.records[name] += solutions.records[name]
        solutions.records[name] = again.records[name]
    fits = np.abs(_net(again)).sum() <= most
    second = again.records[0]
    is_closer = not second["status"] or second["kkt_gap"] < solutions.records["kkt_gap"][0]
    return again if fits and (status == "converged" or is_closer) else solutions
