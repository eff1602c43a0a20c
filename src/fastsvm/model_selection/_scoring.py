"""A search's scorers, as the function that scores its trials."""

import traceback
import warnings
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from fastsvm._errors import DEVICE_ERRORS
from fastsvm._native import Floats
from fastsvm.model_selection._plan import is_ours
from fastsvm.model_selection._trials import Failed, Part, row_losses, take_each

# Scores of one row that follow from its prediction: the kind of loss, and the score at no loss.
_BY_ROW = {
    "accuracy": ("zero-one", 1),
    "neg_mean_squared_error": ("squared", 0),
    "neg_mean_absolute_error": ("absolute", 0),
}
_MOST_BLOCKS = 512  # of a fold's rows: they show a score's error as well as all rows would


class Scoring:
    """Gives a number, or for several scorers a dict of them."""

    def __init__(self, estimator: Any, scoring: Any, raises: bool) -> None:
        self.is_several = isinstance(scoring, list | tuple | set | dict)
        self.scorer, self._raises = check_scoring(estimator, scoring, raise_exc=raises), raises
        self._classifies = is_classifier(estimator)
        default = "accuracy" if self._classifies else None
        self._specs: dict[Any, Any] = {None: default if scoring is None else scoring}
        self.public: Any = self.scorer  # as `scorer_`
        if self.is_several:
            self._specs = (
                dict(scoring) if isinstance(scoring, dict) else {name: name for name in scoring}
            )
            self.public = {
                name: check_scoring(estimator, spec) for name, spec in self._specs.items()
            }
        self.metadata: dict[str, Any] = {}
        self.count = 0

    @property
    def is_by_name(self) -> bool:
        return all(isinstance(spec, str | None) for spec in self._specs.values())

    @property
    def is_plain(self) -> bool:
        """Whether all are scikit-learn's, which ask a model only for its outputs."""
        if self.metadata and get_config()["enable_metadata_routing"]:
            return False  # a pipeline's `score` routes it to the steps
        scorers = self.public.values() if self.is_several else [self.scorer]
        return all(type(scorer).__module__.startswith("sklearn.") for scorer in scorers)

    def _score(self, scorer: Any, model: Any, part: Part) -> Any:
        # scikit-learn's checks of labels that a fit has passed would take a tenth of a search.
        is_accuracy = self._specs == {None: "accuracy"} and not self.metadata
        if is_accuracy and is_ours(model) and is_classifier(model) and np.ndim(part.y) == 1:
            return np.mean(model.predict(part.X) == np.asarray(part.y))
        data = (part.X,) if part.y is None else (part.X, part.y)
        try:
            return scorer(model, *data, **take_each(self.metadata, part.rows, self.count))
        except TypeError as error:
            if "sample_weight" not in self.metadata or "argument 'sample_weight'" not in str(error):
                raise
        warnings.warn(
            f"The scoring {scorer} does not support sample_weight, and ignores it.", stacklevel=2
        )
        return scorer(model, *data)

    def _attempt(self, scorer: Any, model: Any, part: Part) -> Any:
        try:
            scores = self._score(scorer, model, part)
        except Exception as error:
            if self._raises or isinstance(error, DEVICE_ERRORS):
                raise
            return Failed(traceback.format_exc())
        if not isinstance(scores, dict):
            return _number(scores)
        failed = self.is_several and not self._raises  # scikit-learn then gives failures as text
        return {
            name: Failed(score) if failed and isinstance(score, str) else _number(score)
            for name, score in scores.items()
        }

    def __call__(self, model: Any, part: Part) -> Any:
        """Several scorers share the model's outputs, unless they may differ in taking weights."""
        if self.is_several and self.metadata and not get_config()["enable_metadata_routing"]:
            return {name: self._attempt(one, model, part) for name, one in self.public.items()}
        return self._attempt(self.scorer, model, part)

    def by_blocks(self, model: Any, part: Part, scores: Any) -> dict[Any, Floats]:
        """Each metric's scores on blocks of the rows, if it proves to be a mean over them."""
        named = scores if isinstance(scores, dict) else {None: scores}
        may_be_means = (
            not isinstance(spec, str) or spec in (*_BY_ROW, "r2") for spec in self._specs.values()
        )
        if np.ndim(part.y) != 1 or not any(may_be_means):
            return {}
        weights = take_each(self.metadata, part.rows, self.count).get("sample_weight")
        try:
            with np.errstate(all="ignore"):
                kinds = _row_scores(self._classifies, part.y, model.predict(part.X), weights)
        except Exception:  # the scorer may have needed no predictions
            return {}
        blocks = np.arange(len(part.y)) % _MOST_BLOCKS
        return {
            name: np.bincount(blocks, rows) * (min(len(rows), _MOST_BLOCKS) / len(rows))
            for name, score in named.items()
            for rows in kinds
            if not isinstance(score, Failed) and np.isclose(rows.mean(), score, 1e-9, 0)
        }

    def by_row(self, y: Any) -> Any:
        """A function from leave-one-out's predictions to each row's scores, or None."""
        kinds = {"zero-one"} if self._classifies else set()
        kinds |= {"squared", "absolute"} if np.asarray(y).dtype.kind in "iuf" else set()
        if not all(
            isinstance(spec, str) and spec in _BY_ROW and _BY_ROW[spec][0] in kinds
            for spec in self._specs.values()
        ) or set(self.metadata) - {"sample_weight"}:
            return None
        return partial(self._rows_scores, y)

    def _rows_scores(self, y: Any, predictions: Any) -> list[Any]:
        columns = [
            (_BY_ROW[spec][1] - row_losses(_BY_ROW[spec][0], y, predictions)).tolist()
            for spec in self._specs.values()
        ]
        rows = (dict(zip(self._specs, row, strict=True)) for row in zip(*columns, strict=True))
        scores = list(rows) if self.is_several else columns[0]
        weights = self.metadata.get("sample_weight")
        counted = np.broadcast_to(1 if weights is None else weights, len(scores))
        return [score if weight else None for score, weight in zip(scores, counted, strict=True)]


def _row_scores(classifies: bool, y: Any, predictions: Any, weights: Any) -> list[Floats]:
    """Terms whose mean is the accuracy; or R^2, and the negative squared and absolute errors."""
    shares = np.ones(len(y)) if weights is None else np.asarray(weights, float) / np.mean(weights)
    if classifies:
        return [1 - shares * row_losses("zero-one", y, predictions)]
    squared, absolute = (
        shares * row_losses(kind, y, predictions) for kind in ("squared", "absolute")
    )
    variance = np.mean(shares * (np.asarray(y, float) - np.average(y, weights=shares)) ** 2)
    return [1 - squared / variance, -squared, -absolute]


def _number(score: Any) -> Any:
    score = score.item() if hasattr(score, "item") and np.size(score) == 1 else score
    if not isinstance(score, Number):
        raise ValueError(
            f"scoring must return a number, got {score!r:.80} ({type(score).__name__}) instead."
        )
    return score
