"""Support vector classification, by C and by nu."""

import math
from functools import partial
from typing import Any, ClassVar

import numpy as np

from fastsvm import _parameters as rules
from fastsvm._core.programs.program import Program
from fastsvm._native import Floats, Indices
from fastsvm._svm import margins
from fastsvm._svm.classifier import Classifier, Formulation
from fastsvm._svm.hard_margin import Hulls
from fastsvm._svm.pairs import Pairs, all_pairs
from fastsvm._svm.parameters import RULES
from fastsvm._svm.solving import Run
from fastsvm._validation import Rows

_INDEFINITE = (
    "the kernel is indefinite (if only by rounding) and leaves no margin, which calls for a Mercer "
    "kernel computed in float64"
)


class SVC(Classifier):
    """C-support vector classification, one against one for more than two classes.

    A replacement for `sklearn.svm.SVC` whose fits are certified in float64.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a unit of slack. A row's bound is C times its class and sample weights.
        `np.inf` is the hard margin, and raises `NotSeparableError` where there is none.
    {parameters}

    Attributes
    ----------
    classes_, class_weight_ : ndarray of shape (n_classes,)
        The sorted labels, and their weights.
    margin_ : float or ndarray of shape (n_pairs,)
        1 / |w| in feature space.
    probA_, probB_ : ndarray of shape (n_pairs,), or (0,) without `probability`
        Each pair's sigmoid, as in LIBSVM.
    {attributes}
    """

    __module__ = "fastsvm"  # stored models name this path, so that the file can move
    _rules: ClassVar[dict[str, rules.Rule]] = RULES | {"C": rules.POSITIVE}

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.max_time = max_time

    def _formulation(
        self, run: Run, program: Program, rows: Indices, starts: Indices, weights: Floats
    ) -> Formulation:
        if math.isinf(self.C):
            hulls = Hulls(program, rows, starts)
            return partial(hulls.hard_margin, tol=run.tol, names=self.classes_)
        upper = self._row_weights(float(self.C), starts, weights)
        return partial(margins.soft_margin, bounds=upper, tol=run.tol)

    def _reach(self, run: Run, weights: Floats) -> float:
        if math.isinf(self.C):  # a raised diagonal would separate any classes
            return 0.0
        return float(self.C) * float(self.class_weight_.max()) * float(weights.max())

    def _squared_norms(self) -> Floats:
        cuts = np.cumsum(self.n_support_)[:-1]
        classes = np.split(np.abs(self._dense_coefficients()), cuts, axis=1)
        sums = np.array([own.sum(axis=1) for own in classes])
        first, second = all_pairs(len(sums)).T
        totals = sums[first, second - 1] + sums[second, first]
        return np.asarray(2 * (totals - self._certificates["dual_objective"]))


class NuSVC(Classifier):
    """Nu-support vector classification, one against one for more than two classes.

    A replacement for `sklearn.svm.NuSVC` whose fits are certified in float64.

    Parameters
    ----------
    nu : float, default=0.5
        In each class pair, by weight: the most of the rows that may fall short of the margin, and
        the least that are support vectors. At most twice the share of a pair's lighter class.
    {parameters}

    Attributes
    ----------
    classes_, class_weight_ : ndarray of shape (n_classes,)
        The sorted labels, and their weights.
    margin_ : float or ndarray of shape (n_pairs,)
        1 / |w| in feature space.
    probA_, probB_ : ndarray of shape (n_pairs,), or (0,) without `probability`
        Each pair's sigmoid, as in LIBSVM.
    {attributes}
    """

    __module__ = "fastsvm"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.max_time = max_time

    def _formulation(
        self, run: Run, program: Program, rows: Indices, starts: Indices, weights: Floats
    ) -> Formulation:
        upper = self._row_weights(1.0, starts, weights)
        upper /= upper.max()
        largest = margins.largest_nu(
            np.array([part.sum() for part in np.split(upper, starts[1:-1])])
        )
        if self.nu > largest * (1 + 1e-12):
            step = 10.0 ** (math.floor(math.log10(largest)) - 5)  # six digits, rounded down
            raise ValueError(
                f"The specified nu is infeasible: with these class sizes and weights, the largest "
                f"feasible nu is {math.floor(largest / step + 1e-7) * step:.6g}. Got {self.nu}."
            )
        nu = min(float(self.nu), largest)

        def formulation(solve: margins.Solve, pairs: Pairs, start: Floats) -> margins.Fitted:
            fitted = margins.nu_margin(solve, pairs, start, upper, run.tol, nu)
            margins.doubt_raised_margins(pairs, fitted, run.diagonal_shift)
            return fitted

        return formulation

    def _reach(self, run: Run, weights: Floats) -> float:
        return run.found_reach

    def _fit(self, run: Run, X: Rows, y: Any, sample_weight: Floats) -> None:
        """Only the fit shows how large the coefficients get, and so whether rounding matters."""
        super()._fit(run, X, y, sample_weight)
        status, largest = (
            self.certificate_.status,
            np.abs(self._dense_coefficients()).max(initial=0),
        )
        run.found_reach = math.inf if status == "precision_limit" else float(largest)
        if (
            status in ("converged", "precision_limit")
            and run.rounding
            and run.rounding.shift(run.found_reach)
        ):
            run.done, run.warning = 0.0, ""
            super()._fit(run, X, y, sample_weight)

    def _squared_norms(self) -> Floats:
        return np.asarray(-2 * self._certificates["dual_objective"])

    def _suspects(self) -> list[str]:
        certificate = self.certificate_
        return [
            *[_INDEFINITE]
            * (math.isnan(certificate.duality_gap) or certificate.diagonal_shift > 0),
            "nu is so small that the margin vanishes, which a larger nu cures",
            *super()._suspects(),
        ]
