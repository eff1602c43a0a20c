"""The trials of an SVM, as chains: one fold and one kernel, from the least C up."""

import threading
from collections.abc import Callable, Hashable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial
from numbers import Number, Real
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fastsvm._native import Gram
from fastsvm._svm.base import Machine
from fastsvm._svm.sharing import FREE, Fold, fit_for_starts, shared_gram, without_row
from fastsvm._svm.solving import Run
from fastsvm._validation import Rows, check_form
from fastsvm.kernels import _resolve
from fastsvm.model_selection._trials import Outcome, Part, Trials, take_each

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

    def run(self) -> Run:
        return Run(tol=0, threads=self.threads, poll=self.poll)


def last_step(estimator: Any) -> tuple[str, Any]:
    """The prefix of its parameters, and the estimator itself."""
    if type(estimator) is Pipeline and estimator.steps:
        return estimator.steps[-1][0] + "__", estimator.steps[-1][1]
    return "", estimator


def innermost(estimator: Any) -> tuple[str, Any]:
    """As `last_step`, through pipelines that end in pipelines."""
    prefix, step = last_step(estimator)
    more, step = innermost(step) if prefix else ("", step)
    return prefix + more, step


def address(estimator: Any, name: str) -> str:
    """Without metadata routing, a pipeline takes a parameter of `fit` only by a step's name."""
    return name if get_config()["enable_metadata_routing"] else innermost(estimator)[0] + name


def is_ours(estimator: Any) -> bool:
    """A subclass may fit in its own way."""
    return isinstance(estimator, Machine) and type(estimator).__module__ == "fastsvm"


def can_share(trials: Trials, estimator: Any) -> bool:
    prefix, svm = last_step(estimator)
    own = {name for name in trials.fit_params if name.startswith(prefix) or "__" not in name}
    if not is_ours(svm) or not own <= {prefix + "sample_weight"}:
        return False
    if prefix and (_resolve.is_precomputed(svm.kernel) or estimator.transform_input):
        return False
    return not (trials.fit_params and prefix and get_config()["enable_metadata_routing"])


def learns(svm: Any) -> bool:
    """Whether its kernel depends on the training rows."""
    if isinstance(svm.kernel, str):
        return (
            svm.kernel not in ("linear", "precomputed")
            and isinstance(svm.gamma, str)
            and svm.gamma == "scale"
        )
    return any(part._learns for part in _resolve.parts_of(svm.kernel))


def key_of(params: dict[str, Any], chosen: Callable[[str], bool]) -> Hashable:
    """Equal for two candidates only if the chosen parameters are."""
    return frozenset(
        (name, type(value), value if isinstance(value, Number | str | None) else id(value))
        for name, value in params.items()
        if chosen(name)
    )


class Prepared(NamedTuple):
    """A fold, after the steps that come before the machine."""

    steps: list[tuple[str, Any]]
    parts: tuple[Part, Part]
    weights: Any
    judged: Part  # the training rows by `transform`, which may differ from `fit_transform`


def _transformed(steps: list[tuple[str, Any]], part: Part) -> Part:
    for _, step in steps:  # a pipeline that ends in a stateless step never counts as fitted
        if step is not None and not isinstance(step, str):
            part = part._replace(X=step.transform(part.X))
    return part


def prepare(trials: Trials, estimator: Any, train: Any, test: Any) -> Prepared:
    prefix, given = last_step(estimator)[0], trials.parts(estimator, train, test)
    params = take_each(trials.fit_params, train, trials.folds.count)
    weights = params.pop(prefix + "sample_weight", None)
    if not prefix or len(estimator) == 1:
        return Prepared([], given, weights, given[0])
    earlier = clone(estimator[:-1])
    first = judged = given[0]._replace(X=earlier.fit_transform(given[0].X, given[0].y, **params))
    if trials.judges_train:
        judged = _transformed(earlier.steps, trials.parts(estimator, train, test)[0])
    return Prepared(earlier.steps, (first, _transformed(earlier.steps, given[1])), weights, judged)


def _stacked(first: Rows, second: Rows) -> Rows:
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second])
    return sparse.vstack([first, second], "csr")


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
            table = check_form(trials.X, "X", form) if self.of_all_rows else _stacked(*sides)
            return shared_gram(kernel, table, share.cache_bytes, share.threads)

        return self.gram.get(make)

    def _open(self, trials: Trials, share: Share) -> tuple[Prepared, Fold, list[Any]]:
        first, folds = next(iter(self.estimators.values())), trials.folds
        train, test = folds.train(self.fold), folds.tests[self.fold]
        ready = self.prepared.get(partial(prepare, trials, first, train, test))
        fold = Fold(last_step(first)[1], ready.parts[0].X, ready.weights, share.run())
        sides = [fold.rows, fold.check(ready.parts[1].X)]
        places = (
            (train, test)
            if self.of_all_rows
            else np.split(np.arange(len(train) + len(test)), [len(train)])
        )
        fold.join(self._gram(trials, sides, share, fold.kernel), places[0])
        return ready, fold, list(zip(ready.parts, sides, places, strict=True))

    def _start(self, trials: Trials, share: Share, candidate: int) -> Machine | None:
        """Only leave-one-out starts from a solution that saw its held-out row."""
        if self.whole is None:
            return None

        def fit_all() -> dict[int, Machine | None]:
            first, everything = next(iter(self.estimators.values())), np.arange(trials.folds.count)
            ready = prepare(trials, first, everything, everything[:1])
            return {
                number: fit_for_starts(
                    last_step(estimator)[1], *ready.parts[0][:2], ready.weights, share.run()
                )
                for number, estimator in self.estimators.items()
            }

        return without_row(self.whole.get(fit_all)[candidate], trials.folds.tests[self.fold].item())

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

    def run(self, trials: Trials, share: Share) -> Iterator[Outcome]:
        try:
            try:
                opened = self._open(trials, share)
            except Exception:  # fits of their own tell whose fault it is, as in scikit-learn
                yield from (trials.plainly(candidate, self.fold) for candidate in self.estimators)
                return
            for candidate in self.estimators:
                outcome = Outcome(candidate, self.fold)
                yield trials.attempt(outcome, partial(self._fit, trials, share, opened, outcome))
        finally:
            self.prepared.release()
            self.gram.release()


def _rank(estimator: Any) -> float:
    C = getattr(last_step(estimator)[1], "C", 0)
    return float(C) if isinstance(C, Real) else 0.0


def plan_chains(
    trials: Trials, estimators: dict[int, Any], wanted: dict[int, set[int]]
) -> list[list[Chain]]:
    """Lists of chains that share a matrix or a prepared fold. `wanted` has candidates' folds."""
    families: dict[Hashable, dict[Hashable, list[int]]] = {}
    for number, estimator in sorted(estimators.items(), key=lambda item: _rank(item[1])):
        params, prefix = trials.candidates[number], last_step(estimator)[0]
        before = key_of(params, lambda name: not (name + "__").startswith(prefix))  # noqa: B023
        kernel = key_of(params, lambda name: name.removeprefix(prefix) not in FREE)  # noqa: B023
        families.setdefault(before, {}).setdefault(kernel, []).append(number)

    lists: dict[Hashable, list[Chain]] = {}
    one_out = trials.folds.leaves_one_out
    for before, kernels in families.items():
        for kernel, numbers in kernels.items():
            prefix, svm = last_step(estimators[numbers[0]])
            of_all_rows = (not prefix or len(estimators[numbers[0]]) == 1) and not learns(svm)
            gram, whole, members = (
                Once(),
                Once() if one_out else None,
                {number: estimators[number] for number in numbers},
            )
            for fold in sorted({fold for number in numbers for fold in wanted[number]}):
                own = lists.setdefault((kernel,) if of_all_rows else (before, fold), [])
                prepared = own[0].prepared if own and not of_all_rows else Once()
                own.append(
                    Chain(
                        fold, members, prepared, gram if of_all_rows else Once(), whole, of_all_rows
                    )
                )
    return list(lists.values())


def count_users(chains: list[Chain]) -> None:
    for chain in chains:
        chain.prepared.users += 1
        chain.gram.users += 1
