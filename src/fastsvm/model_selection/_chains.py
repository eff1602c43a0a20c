"""The trials of an SVM, as chains: one fold and one kernel, from the least C up."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.exceptions import EfficiencyWarning

from fastsvm._containers import stacked
from fastsvm._core.evaluation import SharedRows, would_cancel
from fastsvm._core.fitting import Start
from fastsvm._core.solving import GramRows
from fastsvm._linear.sharing import LinearFold
from fastsvm._native import Floats, Gram
from fastsvm._svm.sharing import Fold, Share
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

    def _in_turn(self, trials: Trials, share: Share, ready: Prepared) -> None:
        """Any other work that fits the earlier steps."""

    def _open(self, trials: Trials, share: Share, ready: Prepared) -> Any:
        """What the fits share."""
        raise NotImplementedError

    def _solve(
        self, trials: Trials, share: Share, opened: Any, candidate: int
    ) -> tuple[Any, Any, str]:
        """The fitted machine, its fit as a value, and any warning."""
        raise NotImplementedError

    def _parts(self, ready: Prepared, opened: Any, found: Any) -> tuple[Part, Part]:
        """The training and test parts, as the machine by itself takes them."""
        return ready.transformed, ready.parts[1]

    def _release(self) -> None:
        """So that the last chain to use a matrix or a prepared fold frees it."""
        self.last, self.prepared = None, Once()

    def _fit(
        self, trials: Trials, share: Share, ready: Prepared, opened: Any, outcome: Outcome
    ) -> tuple[Any, Part, Part]:
        model, found, warning = self._solve(trials, share, opened, outcome.candidate)
        self.last = found.start if found.is_unique else None
        outcome.warnings += [warning] * bool(warning)
        if trials.needs_only_outputs:
            return model, *self._parts(ready, opened, found)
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
        self, trials: Trials, share: Share, opened: LinearFold, candidate: int
    ) -> tuple[Any, Any, str]:
        machine = last_step(self.estimators[candidate])[1]
        return opened.fit(machine, self.last, share.threads, share.poll)


def _fold(estimator: Any, ready: Prepared, share: Share) -> Fold:
    train = ready.parts[0]
    return Fold(last_step(estimator)[1], train.X, train.y, ready.weights, share)


@dataclass
class KernelChain(Chain):
    gram: Once
    whole: Once | None  # for leave-one-out: each candidate's solution on all rows
    of_all_rows: bool  # whether the Gram matrix is that of all rows, and so serves every fold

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
        return fold, [SharedRows(places, shared, share.threads) for places in sides]

    def _fit_all(self, trials: Trials, share: Share) -> dict[int, tuple[Floats, int]]:
        """The coefficients and the steps of each candidate whose solution is unique."""
        everything, starts = np.arange(trials.folds.count), {}
        ready = prepare(trials, self._first, everything, everything[:1])
        for number, estimator in self.estimators.items():
            with suppress(ValueError):  # each fit will report it
                _, found, _ = _fold(estimator, ready, share).fit(last_step(estimator)[1], None)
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

    def _solve(
        self, trials: Trials, share: Share, opened: tuple[Fold, Any], candidate: int
    ) -> tuple[Any, Any, str]:
        svm = last_step(self.estimators[candidate])[1]
        return opened[0].fit(svm, self._start(trials, share, candidate))

    def _parts(self, ready: Prepared, opened: Any, found: Any) -> tuple[Part, Part]:
        (fold, sides), (train, test) = opened, super()._parts(ready, opened, found)
        needs_w = fold.data.program.is_linear and would_cancel(fold.shared.gram, found.model)
        if found.model.linear.is_empty and not needs_w:  # else the shared matrix is too inexact
            test = test._replace(X=sides[1])
            if not ready.steps:  # whose `transform` may differ from their `fit_transform`
                train = train._replace(X=sides[0])
        return train, test

    def _release(self) -> None:
        super()._release()
        self.gram = Once()
