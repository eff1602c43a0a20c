"""One candidate on one fold: the data that it gets, and what comes of it."""

import time
import traceback
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import copy, deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fastsvm import _convergence
from fastsvm._containers import take_rows
from fastsvm._errors import DEVICE_ERRORS
from fastsvm._frames import is_column
from fastsvm._native import Floats
from fastsvm.model_selection._folds import Folds
from fastsvm.model_selection._groups import Places
from fastsvm.model_selection._turns import alone
from fastsvm.model_selection._wrappers import Machine, nested

Wanted: TypeAlias = dict[int, set[int]]  # the folds of each candidate


class Part(NamedTuple):
    """The training side of a fold, or its test side."""

    X: Any
    y: Any
    rows: Places


class Failed(str):
    """A scorer's traceback, in place of its score."""


@dataclass
class Outcome:
    candidate: int
    fold: int
    test: Any = None  # the scores, or the predictions, of each side
    train: Any = None
    fit_time: float = 0.0
    score_time: float = 0.0
    failure: str = ""  # the fit's traceback
    warnings: list[str] = field(default_factory=list)  # that it did not converge
    blocks: dict[Any, Floats] = field(default_factory=dict)  # as from `Trials.by_blocks`
    bounded: float = (
        1.0  # the share of an SVM's coefficients that are on their bounds, if it is known
    )
    is_pruned: bool = False  # and so never run

    @property
    def failed_scores(self) -> list[Failed]:
        sides = (side if isinstance(side, dict) else {"": side} for side in (self.test, self.train))
        return [score for side in sides for score in side.values() if isinstance(score, Failed)]


def _with_own_rows(values: Any) -> Any:
    """Copies a list's rows too, which a plain copy would share with the caller."""
    if not (isinstance(values, list) or type(values) is tuple):
        return values
    rows = [copy(row) if isinstance(row, list | dict | np.ndarray) else row for row in values]
    return rows if isinstance(values, list) else tuple(rows)


def take(values: Any, rows: Places) -> Any:
    return None if values is None else _with_own_rows(take_rows(values, rows))


def copied(value: Any) -> Any:
    """A copy of an array, a table or a list, as a step may overwrite it. Others are not copied."""
    if hasattr(value, "shape"):
        return value.copy() if hasattr(value, "copy") else deepcopy(value)
    return _with_own_rows(value)


def take_each(metadata: dict[str, Any], rows: Places, count: int) -> dict[str, Any]:
    """These rows of the values that have an entry for every row, and copies of the others."""

    def per_row(value: Any) -> bool:
        if hasattr(value, "shape"):
            return bool(value.shape[:1] == (count,))
        return (isinstance(value, list | tuple) or is_column(value)) and len(value) == count

    return {
        name: take(value, rows) if per_row(value) else copied(value)
        for name, value in metadata.items()
    }


def is_native(estimator: Any) -> bool:
    """Whether it is one of ours, which neither alter their input nor use a global generator."""
    return isinstance(estimator, Machine) and type(estimator).__module__ == "fastsvm"


def is_wrapper(estimator: Any) -> bool:
    return isinstance(estimator, Pipeline) or (
        not is_native(estimator) and len(nested(estimator)) > 1
    )


@dataclass
class Trials:
    """Candidates are parameters for `estimator`. `scorer` takes a model and a part."""

    estimator: Any
    candidates: list[dict[str, Any]]
    X: Any
    y: Any
    fit_params: dict[str, Any]
    folds: Folds
    scorer: Callable[[Any, Part], Any]
    scores_train: bool = False
    raises: bool = True
    # Whether `scorer` only calls the model's usual methods, and so may get a pipeline's last step.
    needs_only_outputs: bool = True
    # From leave-one-out's predictions to each row's score, if they decide it.
    shortcut: Callable[[Any], list[Any]] | None = None
    # For pruning: from a model, its test part and its scores, to each metric's on blocks of rows.
    by_blocks: Callable[[Any, Part, Any], dict[Any, Floats]] | None = None
    search: uuid.UUID = field(default_factory=uuid.uuid4)

    def turn(self, estimator: Any) -> AbstractContextManager[None]:
        """Makes wrappers and their steps run one at a time. Other fits may run side by side."""
        return alone(self.search) if is_wrapper(estimator) else nullcontext()

    def params_for(self, rows: Places) -> dict[str, Any]:
        return take_each(self.fit_params, rows, self.folds.count)

    def fit(self, model: Any, part: Part) -> None:
        data = (part.X,) if part.y is None else (part.X, part.y)
        model.fit(*data, **self.params_for(part.rows))

    def unfitted(self, params: dict[str, Any]) -> Any:
        return clone(self.estimator).set_params(**clone(params, safe=False))

    def parts(self, estimator: Any, train: Places, test: Places) -> tuple[Part, Part]:
        X: Any = self.X
        if get_tags(estimator).input_tags.pairwise:
            X = X if hasattr(X, "tocsr") else np.asarray(X)
            if X.shape != (self.folds.count,) * 2:
                raise ValueError(f"A precomputed kernel must be square, but X has shape {X.shape}.")
            first, second = (X[np.ix_(rows, train)] for rows in (train, test))
        else:
            first, second = take(X, train), take(X, test)
        return Part(first, take(self.y, train), train), Part(second, take(self.y, test), test)

    def attempt(
        self,
        outcome: Outcome,
        fit: Callable[[], tuple[Any, Part, Part]],
        turn: AbstractContextManager[None],
    ) -> Outcome:
        """`fit` gives a model, and the training and test parts as it takes them."""
        start = time.perf_counter()
        try:
            model, train, test = fit()
        except Exception as error:
            if self.raises or isinstance(error, DEVICE_ERRORS):
                raise
            outcome.failure = traceback.format_exc()
        outcome.fit_time += time.perf_counter() - start
        if not outcome.failure:
            with turn:
                start = time.perf_counter()
                outcome.test = self.scorer(model, test)
                outcome.score_time = time.perf_counter() - start
                if self.by_blocks:
                    outcome.blocks = self.by_blocks(model, test, outcome.test)
                outcome.train = self.scorer(model, train) if self.scores_train else None
        return outcome

    def fit_alone(self, candidate: int, fold: int) -> Outcome:
        """An ordinary fit that shares no work, and so suits any estimator."""
        model, outcome = self.unfitted(self.candidates[candidate]), Outcome(candidate, fold)
        train, test = self.parts(model, self.folds.train(fold), self.folds.tests[fold])

        def fit() -> tuple[Any, Part, Part]:
            with _convergence.collected(outcome.warnings):
                self.fit(model, train)
            if self.scores_train:  # afresh, as a step may work in place
                return model, *self.parts(model, train.rows, test.rows)
            return model, train, test

        with self.turn(model):
            return self.attempt(outcome, fit, nullcontext())

    def fit_all(self, model: Any) -> None:
        """Fits on all the rows. Other libraries' estimators get copies, which they may alter."""
        data, params = [self.X] if self.y is None else [self.X, self.y], self.fit_params
        if not is_native(model):
            data, params = [*map(copied, data)], {name: copied(params[name]) for name in params}
        model.fit(*data, **params)


def row_losses(kind: str, y: Any, predictions: Any) -> Any:
    """Of the kind "zero-one", "squared" or "absolute". Several targets count as their mean."""
    truth, found = (np.reshape(np.asarray(side), (len(side), -1)) for side in (y, predictions))
    if kind == "zero-one":
        return (truth != found).any(axis=1) * 1.0
    errors = np.abs(truth.astype(float) - found.astype(float))
    return np.mean(errors**2 if kind == "squared" else errors, axis=1)
