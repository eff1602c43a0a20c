"""What skl2onnx converts wrongly, in ways that a trial on some rows may not show."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.feature_selection import SelectorMixin, VarianceThreshold
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.preprocessing import MaxAbsScaler, OrdinalEncoder

from fastsvm.io._finding import within
from fastsvm.io._onnx.estimators import refusal

# Python's default for a vectorizer, in onnxruntime's syntax. skl2onnx's own has only ASCII.
WORD, ONNX_WORD = r"(?u)\b\w\w+\b", r"[\p{L}\p{N}_]{2,}"


def _fault(step: Any) -> str:
    if not isinstance(step, BaseEstimator):
        return ""
    if isinstance(step, TunedThresholdClassifierCV | FixedThresholdClassifier):
        return "skl2onnx drops its threshold. Export its estimator, and apply that to the scores"
    if isinstance(step, MaxAbsScaler) and getattr(step, "clip", False):
        return "skl2onnx drops clip=True. MinMaxScaler can clip"
    if isinstance(step, OrdinalEncoder) and not np.isnan(step.encoded_missing_value):
        return "skl2onnx drops encoded_missing_value. Put a SimpleImputer before it"
    if type(step).__name__ == "TableEncoder":
        return (
            "only fastsvm reads a table's cells as the commands do. Export the pipeline's last "
            "step, which takes encoded rows, or fit a ColumnTransformer in Python"
        )
    return ""


def refuse_faults(model: Any) -> None:
    for step in within(model, lambda part: bool(_fault(part))):
        raise refusal(step, _fault(step))


def as_transformer(step: Any) -> Any:
    """skl2onnx takes RFE around a classifier for a classifier. So another selector stands in."""
    if not (isinstance(step, SelectorMixin) and is_classifier(step)):
        return step
    return VarianceThreshold().fit(np.outer([0.0, 1.0], step.get_support()))
