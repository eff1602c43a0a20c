"""The trials of an SVM, as chains: one fold and one kernel, from the least C up."""

import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.exceptions import EfficiencyWarning

from fastsvm._containers import stacked
from fastsvm._core.evaluation import SharedRows, values_of_each, would_cancel
from fastsvm._core.fitting import Fit, Start
from fastsvm._core.model import Model
from fastsvm._core.solving import GramRows
from fastsvm._errors import DEVICE_ERRORS
from fastsvm._linear.sharing import LinearFold
from fastsvm._native import Floats, Gram
from fastsvm._svm.sharing import Fold, Share, Stated
from fastsvm._validation import check_form
from fastsvm.kernels import _resolve
from fastsvm.model_selection._trials import Outcome, Part, Trials
from fastsvm.model_selection._wrappers import intercepted, last_step

T = TypeVar("T")


class Once:
    """A value that chains share. The first to ask makes it, and it lives while any holds it."""

    def __init__(self) -> None:
        self._lock, self._made = threading.Lock(), list[Any]()

    def get(self, make: Callable[[], T]) -> T:
        with self._lock:
            if not self._made:
                self._made.append(make())
            return self._made[0]  # type: ignore[no-any-return]

    def __reduce__(self) -> tuple[Any, ...]:
        return Once, ()  # a worker process makes its own


class Prepared(NamedTuple):
    """A fold, after the steps that come before the machine."""

    steps: list[tuple[str, Any]]
    parts: tuple[Part, Part]
    weights: Any
    transformed: Part  # the training rows by `transform`, which may differ from `fit_transform`


def _transformed(steps: list[tuple[str, Any]], part: Part) -> Part:
    for _, step in steps:  # a pipeline that ends in a stateless step never counts as fitted
        if step is not None and not isinstance(step, str):
            part = part._replace(X=step.transform(part.X))
    return part


def prepare(trials: Trials, estimator: Any, train: Any, test: Any) -> Prepared:
    """The pipeline's own `fit` runs the steps, and so routes their parameters as usual."""
    prefix, (first, second) = last_step(estimator)[0], trials.parts(estimator, train, test)
    if not prefix:
        return Prepared([], (first, second), trials.params_for(train).get("sample_weight"), first)
    with trials.turn(estimator), intercepted(estimator, prefix) as (pipeline, problems):
        trials.fit(pipeline, first)
        ((X, _, weights),), steps = problems, pipeline.steps[:-1]
        first = transformed = first._replace(X=X)
        second = _transformed(steps, second)
        if trials.scores_train:
            transformed = _transformed(steps, trials.parts(estimator, train, test)[0])
    return Prepared(steps, (first, second), weights, transformed)


class Fitted(NamedTuple):
    """One of a chain's machines."""

    machine: Any
    fit: Any  # as a value
    warning: str
    parts: tuple[Part, Part]  # as the machine by itself takes them
    seconds: float = 0.0  # that others spent for it, less those that it spent for others
    bounded: float = 1.0  # as in an `Outcome`


@dataclass
class Chain:
    """A subclass says what its fits share, and how each is solved."""

    fold: int
    estimators: dict[int, Any]  # by candidate
    prepared: Once
    last: Any = field(default=None, kw_only=True)  # the solution of the candidate before

    @property
    def _first(self) -> Any:
        return next(iter(self.estimators.values()))

    def _machine(self, candidate: int) -> Any:
        return last_step(self.estimators[candidate])[1]

    def _in_turn(self, trials: Trials, share: Share, ready: Prepared) -> None:
        """Any other work that fits the earlier steps."""

    def _open(self, trials: Trials, share: Share, ready: Prepared) -> Any:
        """What the fits share."""
        raise NotImplementedError

    def _solve(
        self, trials: Trials, share: Share, ready: Prepared, opened: Any, candidate: int
    ) -> Fitted:
        raise NotImplementedError

    def _release(self) -> None:
        """So that the last chain to use a matrix or a prepared fold frees it."""
        self.last, self.prepared = None, Once()

    def _fit(
        self, trials: Trials, share: Share, ready: Prepared, opened: Any, outcome: Outcome
    ) -> tuple[Any, Part, Part]:
        fitted = self._solve(trials, share, ready, opened, outcome.candidate)
        model, found, warning, parts, outcome.fit_time, outcome.bounded = fitted
        self.last = found.start if found.is_unique else None
        outcome.warnings += [warning] * bool(warning)
        if trials.needs_only_outputs:
            return model, *parts
        estimator = self.estimators[outcome.candidate]
        whole = copy(estimator) if (prefix := last_step(estimator)[0]) else model
        if prefix:
            whole.steps = [*ready.steps, (prefix[:-2], model)]
        rows = (part.rows for part in ready.parts)
        return whole, *trials.parts(estimator, *rows)  # afresh, as a step may work in place

    def _separately(self, trials: Trials, steps_error: Exception | None) -> list[Outcome]:
        """After an error in shared work, separate fits show which candidates it belongs to."""
        outcomes = [trials.fit_alone(candidate, self.fold) for candidate in self.estimators]
        if steps_error and not all(one.failure or one.failed_scores for one in outcomes):
            warnings.warn(
                "The pipeline's steps are fitted again for every candidate, as sharing them failed "
                f"with {steps_error!r}.",
                EfficiencyWarning,
                stacklevel=2,
            )
        return outcomes

    def run(self, trials: Trials, share: Share) -> Iterator[Outcome]:
        ready, rows = None, (trials.folds.train(self.fold), trials.folds.tests[self.fold])
        try:
            try:
                with share.turn:
                    ready = self.prepared.get(partial(prepare, trials, self._first, *rows))
                    self._in_turn(trials, share, ready)
                opened = self._open(trials, share, ready)
            except Exception as error:
                yield from self._separately(trials, None if ready else error)
                return
            for candidate, estimator in self.estimators.items():
                outcome = Outcome(candidate, self.fold)
                runs_steps = ready.steps and not trials.needs_only_outputs
                turn = trials.turn(estimator) if runs_steps else nullcontext()
                fit = partial(self._fit, trials, share, ready, opened, outcome)
                yield trials.attempt(outcome, fit, turn)
        finally:
            self._release()


class LinearChain(Chain):
    """Each fit starts from the last one's w. None starts from one that saw its held-out rows."""

    def _open(self, trials: Trials, share: Share, ready: Prepared) -> LinearFold:
        train = ready.parts[0]
        return LinearFold(last_step(self._first)[1], train.X, train.y, ready.weights)

    def _solve(
        self, trials: Trials, share: Share, ready: Prepared, opened: LinearFold, candidate: int
    ) -> Fitted:
        found = opened.fit(self._machine(candidate), self.last, share.threads, share.poll)
        return Fitted(*found, (ready.transformed, ready.parts[1]))


def _fold(estimator: Any, ready: Prepared, share: Share) -> Fold:
    train = ready.parts[0]
    return Fold(last_step(estimator)[1], train.X, train.y, ready.weights, share)


@dataclass
class KernelChain(Chain):
    gram: Once
    whole: Once | None  # for leave-one-out: each candidate's solution on all rows
    of_all_rows: bool  # whether the Gram matrix is that of all rows, and so serves every fold
    uses: int  # the fits that share that
    goes_singly: bool = False  # since a family failed, or reached a limit
    ahead: deque[Callable[[], Fitted]] = field(default_factory=deque)  # the rest of the last family

    def _in_turn(self, trials: Trials, share: Share, ready: Prepared) -> None:
        if ready.steps and self.whole:
            with suppress(Exception):  # each fit will report it
                self.whole.get(partial(self._fit_all, trials, share))

    def _open(self, trials: Trials, share: Share, ready: Prepared) -> tuple[Fold, list[SharedRows]]:
        """The fold, and its training and test rows as rows of the shared Gram matrix."""
        fold, (train, test) = _fold(self._first, ready, share), (part.rows for part in ready.parts)
        kernel, held_out = fold.prepared.kernel_, fold.prepared._check_rows(ready.parts[1].X)

        def make() -> Gram:
            """The rows keep the caller's order, so that the labels cannot affect the rounding."""
            if self.of_all_rows:
                table = check_form(trials.X, "X", fold.prepared._form(kernel))
            else:
                table = stacked(fold.data.rows, held_out)
            device = fold.data.program.device
            program = _resolve.training_program(kernel, table, share.threads, device)
            return program.gram(cache_bytes=share.cache.bytes_on(device))

        if not self.of_all_rows:
            train, test = np.split(np.arange(len(train) + len(test)), [len(train)])
        sides = train.astype(np.int32), test.astype(np.int32)
        fold.shared = shared = GramRows(self.gram.get(make), sides[0])
        fold.uses = self.uses
        return fold, [SharedRows(places, shared, share.threads) for places in sides]

    def _fit_all(self, trials: Trials, share: Share) -> dict[int, tuple[Floats, int]]:
        """The coefficients and the steps of each candidate whose solution is unique."""
        everything, starts = np.arange(trials.folds.count), {}
        ready = prepare(trials, self._first, everything, everything[:1])
        for number, estimator in self.estimators.items():
            with suppress(ValueError):  # each fit will report it
                fold = _fold(estimator, ready, share)
                (found,) = fold.fit([fold.state(self._machine(number))], None)
                if found.is_unique:
                    starts[number] = found.model.by_row(len(everything)), found.start.steps
        return starts

    def _start(self, trials: Trials, share: Share, candidate: int) -> Start | None:
        """Only leave-one-out starts from a solution that saw its held-out row."""
        starts = self.whole.get(partial(self._fit_all, trials, share)) if self.whole else {}
        if candidate not in starts:
            last: Start | None = self.last
            return last
        coefficients, steps = starts[candidate]
        return Start(np.delete(coefficients, trials.folds.tests[self.fold], axis=1), steps=steps)

    def _family(self, fold: Fold, candidate: int, start: Start | None) -> list[tuple[Stated, Fit]]:
        """The candidate's fit, and those of the next ones that can be found with it."""
        numbers = dropwhile(candidate.__ne__, self.estimators)
        first, later = self._machine(next(numbers)), map(self._machine, numbers)
        members = fold.family(first, () if self.whole or self.goes_singly else later)
        try:
            fits = fold.fit(members, start)
        except Exception as error:
            if len(members) == 1 or isinstance(error, DEVICE_ERRORS):
                raise
            self.goes_singly = True  # fits of their own show whose error it is
            return self._family(fold, candidate, start)
        self.goes_singly |= len(fits) < len(members)
        return list(zip(members, fits, strict=False))

    def _solve(
        self, trials: Trials, share: Share, ready: Prepared, opened: Any, candidate: int
    ) -> Fitted:
        if self.ahead:
            return self.ahead.popleft()()
        (fold, sides), started = opened, time.perf_counter()
        found = self._family(fold, candidate, self._start(trials, share, candidate))
        rows = _rows_for([fit.model for _, fit in found], trials, ready, fold, sides)
        seconds = time.perf_counter() - started
        work = np.array(
            [fit.records["n_iter"].sum() + len(fit.model.support) + 1 for _, fit in found]
        )
        debts = seconds * (work / work.sum() - (np.arange(len(work)) == 0))

        def keep(stated: Stated, fit: Fit, parts: tuple[Part, Part], debt: float) -> Fitted:
            warning = stated.svm._keep_fit(fit, fold.data.rows)
            bounded = stated.formulation.bounded_share(fit.model) if trials.by_blocks else 1
            return Fitted(stated.svm, fit, warning, parts, debt, bounded)

        self.ahead.extend(
            partial(keep, *own, parts, debt)
            for own, parts, debt in zip(found, rows, debts.tolist(), strict=True)
        )
        return self.ahead.popleft()()

    def _release(self) -> None:
        super()._release()
        self.gram, self.ahead = Once(), deque()


def _rows_for(
    models: list[Model], trials: Trials, ready: Prepared, fold: Fold, sides: list[SharedRows]
) -> list[tuple[Part, Part]]:
    """Each model's training and test parts, from the shared Gram matrix where that serves."""
    parts, gram = [ready.transformed, ready.parts[1]], sides[0].training.gram
    is_exact = [
        model.linear.is_empty and not (fold.data.program.is_linear and would_cancel(gram, model))
        for model in models
    ]
    by_side: list[list[Any]] = [[part.X] * len(models) for part in parts]
    for side in (0, 1)[bool(ready.steps) :]:  # whose `transform` may differ from `fit_transform`
        is_scored = trials.needs_only_outputs and (side or trials.scores_train)
        at_once = is_scored and all(is_exact) and not models[0].ball
        known = values_of_each(models, sides[side]) if at_once else None
        by_side[side] = [
            *(known or (sides[side] if exact else parts[side].X for exact in is_exact))
        ]
    return [
        (parts[0]._replace(X=train), parts[1]._replace(X=test))
        for train, test in zip(*by_side, strict=True)
    ]
