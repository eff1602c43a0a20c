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
from fastsvm.model_selection._plan import is_ours
from fastsvm.model_selection._trials import Failed, Part, row_losses, take_each

# Scores of one row that follow from its prediction: the kind of loss, and the score at no loss.
_BY_ROW = {
    "accuracy": ("zero-one", 1),
    "neg_mean_squared_error": ("squared", 0),
    "neg_mean_absolute_error": ("absolute", 0),
}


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


def _number(score: Any) -> Any:
    score = score.item() if hasattr(score, "item") and np.size(score) == 1 else score
    if not isinstance(score, Number):
        raise ValueError(
            f"scoring must return a number, got {score!r:.80} ({type(score).__name__}) instead."
        )
    return score
