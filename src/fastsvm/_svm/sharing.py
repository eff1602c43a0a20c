"""Many fits on one training set and one kernel, for the folds of a search."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import copy, deepcopy
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.anytime import fit_in_time
from fastsvm._core.fitting import Fit, Start, from_start
from fastsvm._core.formulations.base import Formulation
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.solving import GramRows, Settings
from fastsvm._resources import Cache
from fastsvm._svm.base import SupportMachine

# The parameters that leave the kernel's values as they are.
FREE = {"C", "nu", "epsilon", "class_weight", "tol", "shrinking", "probability", "random_state"}
FREE |= {"max_iter", "max_time", "break_ties", "decision_function_shape", "verbose", "warm_start"}


class Share(NamedTuple):
    """What one fold may use."""

    threads: int
    cache: Cache
    poll: Callable[[float], None] | None = None  # which raises to interrupt
    turn: AbstractContextManager[None] = nullcontext()  # for fitting the earlier steps


def _fit_as_from_nothing(
    formulation: Formulation, matrix: KernelMatrix, settings: Settings, start: Start | None
) -> Fit:
    """Uses the start only to save work, as the point where a limit stops a fit depends on it."""
    if start and (limited := from_start(settings, start.steps)):
        found = fit_in_time(formulation, matrix, limited, start)
        if not found.reached_limit:
            return found
    return fit_in_time(formulation, matrix, settings.restarted())


class Fold:
    """Checks the rows and fits the kernel once, for estimators that differ only in `FREE`."""

    shared: GramRows | None = None  # a Gram matrix that holds the training rows, among others
    _matrix: KernelMatrix | None = None

    def __init__(self, svm: SupportMachine, X: Any, y: Any, weights: Any, share: Share) -> None:
        self.prepared, self._share = copy(svm), share
        self.prepared._check_parameters()
        self.data = self.prepared._prepare(X, y, weights, share.threads)
        self._learned = {key: held for key, held in vars(self.prepared).items() if key[-1] == "_"}

    def fit(self, svm: SupportMachine, start: Start | None) -> tuple[SupportMachine, Fit, str]:
        """A fitted copy, its fit as a value, and any warning."""
        svm, data, matrix = copy(svm), self.data, self._matrix
        threads, cache, poll, _ = self._share
        svm._check_parameters()
        svm.__dict__.update(self._learned)
        if hasattr(svm, "random_state"):  # so that no fit moves another's generator
            svm.random_state = deepcopy(svm.random_state)
        settings = svm._settings(threads, poll)._replace(keeps_batches=True)
        training = svm._training(data)
        if not (matrix and np.array_equal(matrix.rows, training.rows)):
            budget = cache.bytes_on(data.program.device)
            matrix = KernelMatrix(data.program, training, budget, svm._may_move, self.shared)
            self._matrix = matrix
        found = _fit_as_from_nothing(svm._formulate(training, matrix), matrix, settings, start)
        return svm, found, svm._keep_fit(found, data.rows)
