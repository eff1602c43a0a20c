"""Many fits on one training set and one kernel: a search's candidates, or many targets."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from copy import copy, deepcopy
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from fastsvm._core.anytime import fit_in_time
from fastsvm._core.fitting import (
    MOST_MEMBERS,
    NOTHING,
    Fit,
    Start,
    can_fit_together,
    fit_together,
    from_start,
)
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
    if start and (limited := from_start(settings.restarted(), start.steps)):
        found = fit_in_time(formulation, matrix, limited, start)
        if not found.reached_limit:
            return found
    return fit_in_time(formulation, matrix, settings.restarted())


class Stated(NamedTuple):
    """A copy of an estimator, ready to be fitted."""

    svm: SupportMachine
    formulation: Formulation
    matrix: KernelMatrix
    settings: Settings

    def can_follow(self, other: Self) -> bool:
        """In a family."""
        return (
            self.matrix is other.matrix
            and type(self.formulation) is type(other.formulation)
            and self.settings.shrinking == other.settings.shrinking
            and all(can_fit_together(*one[1:]) for one in (self, other))
        )


class Fold:
    """Checks the rows and fits the kernel once, for estimators that differ only in `FREE`."""

    shared: GramRows | None = None  # a Gram matrix that holds the training rows, among others
    uses = 1  # the fits that will share that
    _matrix: KernelMatrix | None = None

    def __init__(self, svm: SupportMachine, X: Any, y: Any, weights: Any, share: Share) -> None:
        self.prepared, self._share = copy(svm), share
        self.prepared._check_parameters()
        self.data = self.prepared._prepare(X, y, weights, share.threads)
        self._learned = {key: held for key, held in vars(self.prepared).items() if key[-1] == "_"}

    def state(self, svm: SupportMachine, y: Any = None) -> Stated:
        """With the fold's own y, or else another."""
        svm, data, matrix = copy(svm), self.data, self._matrix
        threads, cache, poll, _ = self._share
        svm._check_parameters()
        svm.__dict__.update(self._learned)
        if hasattr(svm, "random_state"):  # so that no fit moves another's generator
            svm.random_state = deepcopy(svm.random_state)
        settings = svm._settings(threads, poll)._replace(keeps_batches=True, uses=self.uses)
        if y is not None:
            data = data._replace(y=svm._check_y(y, len(data.weights)))
        training = svm._training(data)
        if not (matrix and np.array_equal(matrix.rows, training.rows)):
            budget = cache.bytes_on(data.program.device)
            matrix = KernelMatrix(data.program, training, budget, svm._may_move, self.shared)
            self._matrix = matrix
        return Stated(svm, svm._formulate(training, matrix), matrix, settings)

    def family(self, first: SupportMachine, later: Iterable[SupportMachine]) -> list[Stated]:
        """The first, and as many of the next as can be fitted with it."""
        members = [self.state(first)]
        with suppress(Exception):  # which that estimator will raise when it comes first
            for svm in islice(later, MOST_MEMBERS - 1):
                if not (stated := self.state(svm)).can_follow(members[-1]):
                    break
                members.append(stated)
        return members

    def fit(self, members: list[Stated], start: Start | None) -> list[Fit]:
        if len(members) == 1:
            return [_fit_as_from_nothing(*members[0][1:], start)]
        *others, (_, formulation, matrix, settings) = members
        stated = [(one.formulation, one.settings._replace(keeps_batches=False)) for one in others]
        return fit_together([*stated, (formulation, settings)], matrix, start or NOTHING)
