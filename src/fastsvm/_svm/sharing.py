"""Many fits on one training set and one kernel: a search's candidates, or many targets."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from copy import copy, deepcopy
from functools import partial
from itertools import islice, takewhile
from typing import Any, NamedTuple, Self

import numpy as np

from fastsvm._core.anytime import fit_in_time, unhurried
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
_COMMON = "shrinking", "max_steps", "max_time"  # the settings of a whole family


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


def _is_within_limits(settings: Settings, found: Fit) -> bool:
    return not found.reached_limit and not 0 <= settings.max_steps < found.start.steps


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
            and all(
                getattr(self.settings, name) == getattr(other.settings, name) for name in _COMMON
            )
            and can_fit_together(self.formulation, self.matrix)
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
        """Of the first, and of the next ones up to any that a limit might have stopped."""
        settings = members[0].settings.restarted()
        limited = from_start(settings, start.steps if start else 0)
        if len(members) > 1 and limited and unhurried(members[0].matrix, settings):
            limits: Any = {"max_steps": limited.max_steps, "started": settings.started}
            stated = [
                (one.formulation, one.settings._replace(**limits, keeps_batches=one is members[-1]))
                for one in members
            ]
            fits = fit_together(stated, members[0].matrix, start or NOTHING)
            if fits := [*takewhile(partial(_is_within_limits, settings), fits)]:
                return fits
        return [_fit_as_from_nothing(*members[0][1:], start)]
