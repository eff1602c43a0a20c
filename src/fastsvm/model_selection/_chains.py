"""The trials of an SVM, as chains: one fold and one kernel, from the least C up."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.exceptions import EfficiencyWarning

from fastsvm._containers import stacked
from fastsvm._core.evaluation import SharedRows
from fastsvm._core.fitting import Start
from fastsvm._core.solving import GramRows
from fastsvm._native import Gram, Indices
from fastsvm._svm.sharing import Fold
from fastsvm._validation import check_form
from fastsvm.kernels import _resolve
from fastsvm.model_selection._pipelines import Prepared, prepare
from fastsvm.model_selection._trials import Outcome, Part, Trials
from fastsvm.model_selection._wrappers import last_step

T = TypeVar("T")


class Once:
    """Makes a thing for the first thread that asks, and drops it when all its users are done."""

    def __init__(self) -> None:
        self.users, self._lock, self._made = 0, threading.Lock(), list[Any]()

    def get(self, make: Callable[[], T]) -> T:
        with self._lock:
            if not self._made:
                self._made.append(make())
            return self._made[0]  # type: ignore[no-any-return]

    def release(self) -> None:
        with self._lock:
            self.users -= 1
            if not self.users:
                self._made.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return Once, ()


class Share(NamedTuple):
    """What one chain may use."""

    threads: int
    cache_bytes: int
    poll: Callable[[float], None] | None = None
    turn: AbstractContextManager[None] = nullcontext()  # for fitting the earlier steps

    def fold(self, estimator: Any, ready: Prepared) -> Fold:
        arguments = *ready.parts[0][:2], ready.weights
        return Fold(last_step(estimator)[1], arguments, self.threads, self.cache_bytes, self.poll)


class Opened(NamedTuple):
    """A fold that is ready to fit, and the places of its two sides in the shared Gram matrix."""

    ready: Prepared
    fold: Fold
    train: GramRows
    test: Indices


@dataclass
class Chain:
    fold: int
    estimators: dict[int, Any]  # by candidate
    prepared: Once
    gram: Once
    whole: Once | None  # for leave-one-out: each candidate's solution on all rows
    of_all_rows: bool  # the matrix is, and so serves every fold
    last: Start | None = None  # the solution of the candidate before

    @property
    def _first(self) -> Any:
        return next(iter(self.estimators.values()))

    def _prepare(self, trials: Trials) -> Prepared:
        train, test = trials.folds.train(self.fold), trials.folds.tests[self.fold]
        return prepare(trials, self._first, train, test)

    def _open(self, trials: Trials, share: Share, ready: Prepared) -> Opened:
        fold, (train, test) = share.fold(self._first, ready), (part.rows for part in ready.parts)
        kernel, held_out = fold.prepared.kernel_, fold.prepared._check_rows(ready.parts[1].X)

        def make() -> Gram:
            """Its rows are in the table's order, so that no label has a say in its rounding."""
            if self.of_all_rows:
                table = check_form(trials.X, "X", _resolve.form_of(kernel))
            else:
                table = stacked(fold.data.rows, held_out)
            program = _resolve.training_program(kernel, table, share.threads)
            return program.gram(cache_bytes=share.cache_bytes)

        if not self.of_all_rows:
            train, test = np.split(np.arange(len(train) + len(test)), [len(train)])
        shared = GramRows(self.gram.get(make), train.astype(np.int32))
        return Opened(ready, fold, shared, test.astype(np.int32))

    def _fit_all(self, trials: Trials, share: Share) -> dict[int, Start]:
        """The solutions that are unique, so that a refit from them ends as one from nothing."""
        everything, starts = np.arange(trials.folds.count), {}
        ready = prepare(trials, self._first, everything, everything[:1])
        for number, estimator in self.estimators.items():
            with suppress(ValueError):  # each fit will report it
                _, found, _ = share.fold(estimator, ready).fit(last_step(estimator)[1], None)
                if found.is_unique:
                    starts[number] = Start(
                        found.model.by_row(len(everything)), (), found.start.steps
                    )
        return starts

    def _start(self, trials: Trials, share: Share, candidate: int) -> Start | None:
        """Only leave-one-out starts from a solution that saw its held-out row."""
        starts = self.whole.get(partial(self._fit_all, trials, share)) if self.whole else {}
        if candidate not in starts:
            return self.last
        whole: Any = starts[candidate]
        others = np.delete(whole.coefficients, trials.folds.tests[self.fold], axis=1)
        return Start(others, steps=whole.steps)

    def _fit(
        self, trials: Trials, share: Share, opened: Opened, outcome: Outcome
    ) -> tuple[Any, Part, Part]:
        (ready, fold, shared, places), estimator = opened, self.estimators[outcome.candidate]
        (prefix, svm), start = last_step(estimator), self._start(trials, share, outcome.candidate)
        model, found, warning = fold.fit(svm, start, shared)
        self.last = found.start if found.is_unique else None
        outcome.warnings += [warning] * bool(warning)
        if not trials.judge_is_plain:
            whole = copy(estimator) if prefix else model
            if prefix:
                whole.steps = [*ready.steps, (prefix[:-2], model)]
            rows = (part.rows for part in ready.parts)
            return whole, *trials.parts(estimator, *rows)  # afresh, as a step may work in place
        train, test = ready.judged, ready.parts[1]
        if found.model.linear.is_empty:  # or it predicts from more than the shared matrix holds
            test = test._replace(X=SharedRows(places, shared, share.threads))
            if not ready.steps:  # whose `transform` may differ from their `fit_transform`
                train = train._replace(X=SharedRows(shared.places, shared, share.threads))
        return model, train, test

    def _separately(self, trials: Trials, steps_error: Exception | None) -> list[Outcome]:
        """Fits of their own tell whose fault an error is, as in scikit-learn."""
        outcomes = [trials.plainly(candidate, self.fold) for candidate in self.estimators]
        if steps_error and any(outcome.is_sound for outcome in outcomes):
            warnings.warn(
                "The pipeline's steps are fitted again for every candidate, as sharing them failed "
                f"with {steps_error!r}.",
                EfficiencyWarning,
                stacklevel=2,
            )
        return outcomes

    def run(self, trials: Trials, share: Share) -> Iterator[Outcome]:
        ready = None
        try:
            try:
                with share.turn:
                    ready = self.prepared.get(partial(self._prepare, trials))
                    if ready.steps and self.whole:
                        with suppress(Exception):  # each fit will report it
                            self.whole.get(partial(self._fit_all, trials, share))
                opened = self._open(trials, share, ready)
            except Exception as error:
                yield from self._separately(trials, None if ready else error)
                return
            for candidate, estimator in self.estimators.items():
                outcome = Outcome(candidate, self.fold)
                runs_steps = ready.steps and not trials.judge_is_plain
                turn = trials.turn(estimator) if runs_steps else nullcontext()
                fit = partial(self._fit, trials, share, opened, outcome)
                yield trials.attempt(outcome, fit, turn)
        finally:
            self.last = None
            self.prepared.release()
            self.gram.release()


def count_users(chains: list[Chain]) -> None:
    for chain in chains:
        chain.prepared.users += 1
        chain.gram.users += 1
