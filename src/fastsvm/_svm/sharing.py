"""Many fits on one training set and one kernel, for the folds of a search."""

from collections.abc import Callable
from copy import copy, deepcopy
from typing import Any

import numpy as np

from fastsvm._core.fitting import Fit, Start, fit_as_from_nothing
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.solving import GramRows
from fastsvm._svm.base import SupportMachine

# The parameters that leave the kernel's values as they are.
FREE = {"C", "nu", "epsilon", "class_weight", "tol", "shrinking", "probability", "random_state"}
FREE |= {"max_iter", "max_time", "break_ties", "decision_function_shape", "verbose", "warm_start"}


class Fold:
    """Checks the rows and fits the kernel once, for estimators that differ only in `FREE`."""

    _matrix: KernelMatrix | None = None

    def __init__(
        self,
        estimator: SupportMachine,
        arguments: tuple[Any, Any, Any],
        threads: int,
        cache_bytes: int,
        poll: Callable[[float], None] | None,
    ) -> None:
        self.prepared = copy(estimator)
        self.prepared._check_parameters()
        self.data = self.prepared._prepare(*arguments, threads)
        self._threads, self._cache_bytes, self._poll = threads, cache_bytes, poll

    def fit(
        self, estimator: SupportMachine, start: Start | None, shared: GramRows | None = None
    ) -> tuple[SupportMachine, Fit, str]:
        """A fitted copy, its fit as a value, and any warning."""
        svm, data = copy(estimator), self.data
        svm._check_parameters()
        svm.__dict__.update(
            {name: held for name, held in vars(self.prepared).items() if name[-1] == "_"}
        )
        if hasattr(svm, "random_state"):  # so that no fit moves another's generator
            svm.random_state = deepcopy(svm.random_state)
        settings, training = svm._settings(self._threads, self._poll), svm._training(data)
        matrix = self._matrix
        if not (matrix and np.array_equal(matrix.rows, training.rows)):
            matrix = KernelMatrix(data.program, training, self._cache_bytes, svm._may_move, shared)
        formulation, self._matrix = svm._formulate(training, matrix), matrix
        found = fit_as_from_nothing(formulation, matrix, settings, start, svm._seed())
        return svm, found, svm._keep_fit(found, data.rows)
