"""The outputs of the wrappers for many labels and targets, by scikit-learn's rules."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.multiclass import OneVsRestClassifier

from fastsvm._multi.estimators import ConstantLabel
from fastsvm.io._onnx.graph import Output, Value, side_by_side
from fastsvm.io._onnx.labels import labelled
from fastsvm.io._onnx.table import Table

Translate = Callable[[Any], dict[str, Output]]


def is_constant(estimator: Any) -> bool:
    """Whether it stands for a label that all the training rows had, or none."""
    return isinstance(estimator, ConstantLabel) or type(estimator).__name__ == "_ConstantPredictor"


def _last_wins_ties(wrapper: Any) -> bool:
    """That depends on the version of scikit-learn."""
    tied = copy(wrapper)
    tied.estimators_ = [ConstantLabel(0)] * len(wrapper.estimators_)
    return bool(OneVsRestClassifier.predict(tied, np.zeros((1, 1)))[0] != wrapper.classes_[0])


def _label_columns(estimator: Any, rows: Table, translate: Translate) -> tuple[Value, Value | None]:
    """One label's decision value, and its probability if it has one."""
    if is_constant(estimator):
        column = rows.values.filled(estimator.predict(np.zeros((1, 1))).item())
        return column, column
    outputs = translate(estimator)
    probabilities = outputs.get("predict_proba")
    column = outputs["decision_function"].value.with_axis(1)
    return column, probabilities.value.take([1]) if probabilities else None


def _probabilities(columns: list[Value], is_multilabel: bool) -> Output:
    columns = [1 - columns[0], *columns] if len(columns) == 1 else columns
    values = side_by_side(columns)
    if not is_multilabel:
        totals = values.sum()
        values = values / (totals > 0).where(totals, 1)
    return Output(values, (len(columns),))


def one_against_rest(wrapper: Any, rows: Table, translate: Translate) -> dict[str, Output]:
    columns = [_label_columns(one, rows, translate) for one in wrapper.estimators_]
    values, count = side_by_side([value for value, _ in columns]), len(columns)
    if wrapper.label_binarizer_.y_type_ == "multiclass":
        places = values.apply("ArgMax", axis=1, select_last_index=int(_last_wins_ties(wrapper)))
        outputs = {"predict": labelled(places, wrapper.classes_)}
    else:
        is_on = values > (0 if is_classifier(wrapper.estimators_[0]) else 0.5)
        if wrapper.multilabel_:
            outputs = {"predict": Output(is_on.cast(np.int64), (count,))}
        else:
            outputs = {"predict": labelled(is_on, np.asarray(wrapper.classes_)[[0, -1]])}
    if len(chances := [chance for _, chance in columns if chance]) == count:
        outputs["predict_proba"] = _probabilities(chances, wrapper.multilabel_)
    decisions = Output(values.flat()) if count == 1 else Output(values, (count,))
    return outputs | {"decision_function": decisions}


def many_targets(wrapper: Any, translate: Translate) -> dict[str, Output]:
    columns = [translate(one)["predict"].value.with_axis(1) for one in wrapper.estimators_]
    return {"predict": Output(side_by_side(columns), (len(columns),))}
