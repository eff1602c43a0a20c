"""One candidate on one fold: the data that it gets, and what comes of it."""

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags  # both are documented as public

from fastsvm.model_selection._folds import Folds
from fastsvm.model_selection._groups import Places


class Part(NamedTuple):
    """The training side of a fold, or its test side."""

    X: Any
    y: Any
    rows: Places


@dataclass
class Outcome:
    candidate: int
    fold: int
    test: Any = None  # what the judge made of each side
    train: Any = None
    fit_time: float = 0.0
    score_time: float = 0.0
    failure: str = ""  # the fit's traceback
    warnings: list[str] = field(default_factory=list)  # that it did not converge


Judge: TypeAlias = Callable[[Any, Part], Any]


def take(values: Any, rows: Places) -> Any:
    return None if values is None else _safe_indexing(values, rows)


def take_each(metadata: dict[str, Any], rows: Places, count: int) -> dict[str, Any]:
    """Of the values that have an entry for every row."""

    def per_row(value: Any) -> bool:
        if hasattr(value, "shape"):
            return bool(value.shape[:1] == (count,))
        return isinstance(value, list | tuple) and len(value) == count

    return {
        name: take(value, rows) if per_row(value) else value for name, value in metadata.items()
    }


@dataclass
class Trials:
    """Candidates are parameters for `estimator`. `judge` takes a model and a part."""

    estimator: Any
    candidates: list[dict[str, Any]]
    X: Any
    y: Any
    fit_params: dict[str, Any]
    folds: Folds
    judge: Judge
    judges_train: bool = False
    raises: bool = True
    # Whether the judge only calls the model's usual methods, and so may get a pipeline's last step.
    judge_is_plain: bool = True
    # From leave-one-out's predictions to what the judge would give for each row, if they decide it.
    shortcut: Callable[[Any], list[Any]] | None = None

    def unfitted(self, candidate: int) -> Any:
        return clone(self.estimator).set_params(**clone(self.candidates[candidate], safe=False))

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

    def attempt(self, outcome: Outcome, fit: Callable[[], tuple[Any, Part, Part]]) -> Outcome:
        """`fit` gives a model, and the training and test parts as it takes them."""
        start = time.perf_counter()
        try:
            model, train, test = fit()
        except Exception:
            if self.raises:
                raise
            outcome.failure = traceback.format_exc()
        outcome.fit_time = time.perf_counter() - start
        if not outcome.failure:
            outcome.test = self.judge(model, test)
            outcome.score_time = time.perf_counter() - start - outcome.fit_time
            outcome.train = self.judge(model, train) if self.judges_train else None
        return outcome

    def plainly(self, candidate: int, fold: int) -> Outcome:
        """A fit of its own, which any estimator can take."""
        model = self.unfitted(candidate)
        train, test = self.parts(model, self.folds.train(fold), self.folds.tests[fold])

        def fit() -> tuple[Any, Part, Part]:
            data = (train.X,) if train.y is None else (train.X, train.y)
            model.fit(*data, **take_each(self.fit_params, train.rows, self.folds.count))
            return model, train, test

        return self.attempt(Outcome(candidate, fold), fit)


def row_losses(kind: str, y: Any, predictions: Any) -> Any:
    """Of the kind "zero-one", "squared" or "absolute". Several targets count as their mean."""
    truth, found = (np.reshape(np.asarray(side), (len(side), -1)) for side in (y, predictions))
    if kind == "zero-one":
        return (truth != found).any(axis=1) * 1.0
    return np.mean(
        np.abs(truth.astype(float) - found.astype(float)) ** (2 if kind == "squared" else 1), axis=1
    )
