"""Novelty detection: a hyperplane away from the origin, or the smallest ball around the rows.

Both are solved in LIBSVM's units, where a row's bound is its weight and the variables add up to nu
times the total weight. Where k(x, x) is constant they are then one and the same problem.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin

from fastsvm import _targets
from fastsvm._core.programs.program import Program
from fastsvm._core.programs.space import is_constant
from fastsvm._native import BiasRule, Floats, Gram, Indices, Problems, Solutions
from fastsvm._svm.base import SupportMachine
from fastsvm._svm.linear_model import Digits
from fastsvm._svm.ordering import Expansion
from fastsvm._svm.packing import checked_vectors
from fastsvm._svm.primal import UNIT
from fastsvm._svm.problems import one_group, one_problem, rescale
from fastsvm._svm.radius import squared_radius
from fastsvm._svm.solving import Run
from fastsvm._validation import Rows
from fastsvm.kernels import RBF

_FINEST = 1e-6  # of tol: heavy weights do not change a ball, and need not sharpen its gap further
_LEAST_SPREAD = 1e-14  # of k(x, x): a squared radius below this is only rounding


class Detector(OutlierMixin, SupportMachine):
    offset_: Any

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.max_time = max_time

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this raises or is interrupted, the estimator is left as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows, or for a precomputed kernel their square Gram matrix.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k has the effect of k copies of the row.
        """
        return self._run_fit(X, None, sample_weight)

    def _fit(self, run: Run, X: Rows, y: Any, sample_weight: Floats) -> None:
        rows, starts = one_group(sample_weight)
        program = self._fit_kernel(run, X, sample_weight)
        weights = _targets.check_bounds(sample_weight[rows])
        total = float(self.nu) * weights.sum()
        last = self._last_solution(X.shape[0])
        start = np.zeros(len(rows)) if last is None else last[0, rows]
        problem = one_problem(
            rows=np.arange(len(rows), dtype=np.int32),
            y=np.ones(len(rows), np.int8),
            p=np.zeros(len(rows)),
            upper=weights,
            alpha=start / (start.sum() or 1) * total,
            tol=run.tol,
            total=total,
        ).with_rules(bias=BiasRule.UPPER)
        with run.reading(program, rows, starts):
            alpha, _, records, refined = self._solve(run, problem, program, rows)
        self._keep(run, X, rows, starts, alpha[None], records, refined)

    def _solve(self, run: Run, problem: Problems, program: Program, rows: Indices) -> Solutions:
        """Solve the one-class problem or one like it, and set `offset_`."""
        raise NotImplementedError

    def decision_function(self, X: Any) -> Floats:
        """Negative for outliers."""
        values: Floats = self._evaluate(Gram.values, self._check_rows(X))
        return values.ravel()

    def score_samples(self, X: Any) -> Floats:
        """`decision_function` plus `offset_`: lower for rows that are less usual."""
        return np.asarray(self.decision_function(X) + self.offset_)

    def predict(self, X: Any) -> NDArray[np.intp]:
        """1 for inliers, and -1 for outliers."""
        values = self.decision_function(X)
        return np.where(values < 0 if self.certificate_ else values <= 0, -1, 1)  # as its source


def _kernel_scale(squares: Floats) -> float:
    """Gaps are in units of the kernel's values, so small ones call for a smaller tol."""
    return float(np.abs(squares).max() or 1)


class OneClassSVM(Detector):
    """The one-class support vector machine.

    A replacement for `sklearn.svm.OneClassSVM` whose fits are certified in float64. A fit stops at
    a gap of `tol * min(1, nu * n_samples)` or less. Rows on the boundary count as inliers.

    Parameters
    ----------
    nu : float, default=0.5
        By weight: the most of the rows that may be outliers, and the least that are support
        vectors.
    {parameters}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        `score_samples` less `decision_function`.
    {attributes}
    """

    __module__ = "fastsvm"
    _may_move = False

    def _adopt(self, kernel: Any, gamma: float, expansion: Expansion, width: int | None) -> None:
        super()._adopt(kernel, gamma, expansion, width)
        self.offset_ = -self.intercept_

    def _solve(self, run: Run, problem: Problems, program: Program, rows: Indices) -> Solutions:
        squares = run.diagonal()
        unit = min(1, problem.totals[0, 0]) * min(1, _kernel_scale(squares))
        solutions = run.solve(problem._replace(tols=problem.tols * unit))
        self.offset_ = -solutions.records["multipliers"][:, 0]
        return solutions


class SVDD(Detector):
    """Support vector data description: the smallest ball around the rows, in feature space.

    With d a row's distance from the centre and R the radius, `decision_function` is R^2 - d^2 and
    `score_samples` is -d^2. `dual_coef_` adds up to 1, and gives the centre. With the RBF kernel
    the labels are `OneClassSVM`'s. A precomputed kernel must have a constant diagonal.

    Parameters
    ----------
    nu : float, default=0.5
        By weight: the most of the rows that may lie outside, and the least that are support
        vectors.
    {parameters}

    Attributes
    ----------
    radius_ : float
        R.
    offset_ : ndarray of shape (1,)
        -R^2.
    {attributes}
    """

    __module__ = "fastsvm"

    def _solve(self, run: Run, problem: Problems, program: Program, rows: Indices) -> Solutions:
        squares = run.diagonal()
        total, scale, largest = problem.totals[0, 0], _kernel_scale(squares), float(squares.max())
        if program.is_precomputed and not is_constant(squares):
            raise ValueError(
                "SVDD needs k(x, x) for new rows, so a precomputed kernel must have a constant "
                f"diagonal. This one runs from {squares.min():g} to {largest:g}."
            )
        p = total / 2 * (largest - squares)
        if is_exact := program.is_precomputed or isinstance(self.kernel_, RBF):
            # As the one-class SVM would stop.
            unit = min(total / 2 * min(1, scale), scale * max(1, _FINEST * total))
        else:
            spread = squared_radius(program, rows)
            unit = total / 2 * min(1, spread if spread > _LEAST_SPREAD * scale else scale)
        # The core knows nothing of the diagonal's rounding, nor through w of the coefficients'.
        doubt = total * (run.gram.diagonal_error + 2 * UNIT * scale * program.is_linear)
        problem = problem._replace(p=p, tols=problem.tols * unit)
        beta, gradient, records, refined = run.solve(problem, doubt=0 if is_exact else doubt)
        alpha = beta / total
        rescale(records, 1 / total, 2 / total)
        records["multipliers"] += largest
        records["dual_objective"] += largest
        centre = (alpha * squares).sum() - records["dual_objective"]  # its squared length
        self.offset_ = -(records["multipliers"][:, 0] + centre)
        self.radius_ = float(np.sqrt(max(-self.offset_[0], 0)))
        self._square = largest
        return Solutions(alpha, gradient, records, refined)

    def _from_zero(self, intercepts: Floats, products: Floats, square: float) -> Floats:
        return intercepts - 2 * products - square

    def _weight_vectors(self) -> Any:
        """The centre, from the caller's own origin."""
        coefficients, vectors = self._checked_coefficients(), checked_vectors(self)
        return Digits().weight_vectors(self.n_support_, coefficients, vectors)

    def decision_function(self, X: Any) -> Floats:
        """R^2 - d^2, which is negative for outliers."""
        rows = self._check_rows(X)
        squares: Any = self._square
        if not isinstance(self.kernel_, str):
            squares = self._pack().program.diagonal(rows, self._threads(rows))
        values = 2 * self._evaluate(Gram.values, rows).ravel() - self._own_intercepts() - squares
        if not np.isfinite(values).all():
            raise ValueError("The kernel's values overflow float64. Scale the features.")
        return np.asarray(values)
