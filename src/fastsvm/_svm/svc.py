"""Support vector classification, by C and by nu."""

import math
from typing import Any, ClassVar

import numpy as np

from fastsvm import _parameters as rules
from fastsvm._core.formulations.base import Formulation
from fastsvm._core.formulations.hard_margin import HardMargin
from fastsvm._core.formulations.margins import NuMargin, SoftMargin
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.model import Model
from fastsvm._core.pairs import Pairs, Training
from fastsvm._native import Floats
from fastsvm._svm.classifier import Classifier
from fastsvm._svm.parameters import RULES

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

    def _formulate(self, training: Training, matrix: KernelMatrix) -> Formulation:
        if math.isinf(self.C):
            return HardMargin(training, matrix.program, self.classes_)
        return SoftMargin(training, float(self.C))

    def _squared_norms(self, model: Model) -> Floats:
        pairs = Pairs(model.counts, model.support)
        totals = pairs.sums(np.abs(model.coefficients[pairs.layers, pairs.columns]))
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

    def _formulate(self, training: Training, matrix: KernelMatrix) -> Formulation:
        return NuMargin(training, self.nu)

    def _squared_norms(self, model: Model) -> Floats:
        return np.asarray(-2 * self._certificates["dual_objective"])

    def _suspects(self) -> list[str]:
        is_indefinite = (
            math.isnan(self.certificate_.duality_gap) or self.certificate_.diagonal_shift
        )
        vanishes = "nu is so small that the margin vanishes, which a larger nu cures"
        return [_INDEFINITE] * bool(is_indefinite) + [vanishes, *super()._suspects()]
