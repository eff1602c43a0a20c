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
from fastsvm._native import Gram
from fastsvm._svm.base import SupportMachine
from fastsvm._svm.sharing import Fold, fit_for_starts, shared_gram, without_row
from fastsvm._svm.solving import Run
from fastsvm._validation import Rows, check_form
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

    def run(self) -> Run:
        return Run(0, self.threads, cache_size=self.cache_bytes / 2**20, poll=self.poll)


@dataclass
class Chain:
    fold: int
    estimators: dict[int, Any]  # by candidate
    prepared: Once
    gram: Once
    whole: Once | None  # for leave-one-out: each candidate, fitted on all rows
    of_all_rows: bool  # the matrix is, and so serves every fold

    def _gram(self, trials: Trials, sides: list[Rows], share: Share, kernel: Any) -> Gram:
        def make() -> Gram:
            form = _resolve.form_of(kernel)
            table = check_form(trials.X, "X", form) if self.of_all_rows else stacked(*sides)
            return shared_gram(kernel, table, share.cache_bytes, share.threads)

        return self.gram.get(make)

    @property
    def _first(self) -> Any:
        return next(iter(self.estimators.values()))

    def _prepare(self, trials: Trials) -> Prepared:
        train, test = trials.folds.train(self.fold), trials.folds.tests[self.fold]
        return prepare(trials, self._first, train, test)

    def _open(
        self, trials: Trials, share: Share, ready: Prepared
    ) -> tuple[Prepared, Fold, list[Any]]:
        train, test = (part.rows for part in ready.parts)
        fold = Fold(last_step(self._first)[1], ready.parts[0].X, ready.weights, share.run())
        sides = [fold.rows, fold.check(ready.parts[1].X)]
        places = (
            (train, test)
            if self.of_all_rows
            else np.split(np.arange(len(train) + len(test)), [len(train)])
        )
        fold.join(self._gram(trials, sides, share, fold.kernel), places[0])
        return ready, fold, list(zip(ready.parts, sides, places, strict=True))

    def _fit_all(self, trials: Trials, share: Share) -> dict[int, SupportMachine | None]:
        everything = np.arange(trials.folds.count)
        ready = prepare(trials, self._first, everything, everything[:1])
        return {
            number: fit_for_starts(
                last_step(estimator)[1], *ready.parts[0][:2], ready.weights, share.run()
            )
            for number, estimator in self.estimators.items()
        }

    def _start(self, trials: Trials, share: Share, candidate: int) -> SupportMachine | None:
        """Only leave-one-out starts from a solution that saw its held-out row."""
        if self.whole is None:
            return None
        start = self.whole.get(partial(self._fit_all, trials, share))[candidate]
        return without_row(start, trials.folds.tests[self.fold].item())

    def _fit(
        self,
        trials: Trials,
        share: Share,
        opened: tuple[Prepared, Fold, list[Any]],
        outcome: Outcome,
    ) -> tuple[Any, Part, Part]:
        (ready, fold, sides), estimator = opened, self.estimators[outcome.candidate]
        prefix, svm = last_step(estimator)
        model, warning = fold.fit(
            svm, ready.parts[0].y, self._start(trials, share, outcome.candidate)
        )
        outcome.warnings += [warning] * bool(warning)
        if not trials.judge_is_plain:
            whole = copy(estimator) if prefix else model
            if prefix:
                whole.steps = [*ready.steps, (prefix[:-2], model)]
            rows = (part.rows for part in ready.parts)
            return whole, *trials.parts(estimator, *rows)  # afresh, as a step may work in place
        for part, rows, places in sides:
            fold.introduce(model, part.X, rows, places)
        return model, ready.judged, ready.parts[1]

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
            self.prepared.release()
            self.gram.release()


def count_users(chains: list[Chain]) -> None:
    for chain in chains:
        chain.prepared.users += 1
        chain.gram.users += 1
