"""A converter for `SimpleImputer` on numbers. skl2onnx's own does not run on float64."""

from typing import Any

import numpy as np
from skl2onnx.common import _registration
from skl2onnx.common.data_types import StringTensorType

from fastsvm.io._onnx.converters import dtype_of, float_type, graph_for, hand_over
from fastsvm.io._onnx.graph import Value, side_by_side

_THEIRS = "SklearnSimpleImputer"


def _has_strings(operator: Any) -> bool:
    return any(isinstance(one.type, StringTensorType) for one in operator.inputs)


def _columns(imputer: Any) -> tuple[Any, Any]:
    """Those that it keeps, and those that get an indicator."""
    kept = np.flatnonzero(~np.isnan(imputer.statistics_.astype(float)))
    return kept, imputer.indicator_.features_ if imputer.add_indicator else kept[:0]


def set_shapes(operator: Any) -> None:
    if _has_strings(operator):
        _registration.get_shape_calculator(_THEIRS)(operator)
        return
    shape = [
        operator.inputs[0].get_first_dimension(),
        sum(map(len, _columns(operator.raw_operator))),
    ]
    operator.outputs[0].set_type(float_type(operator.inputs)(shape))


def convert(scope: Any, operator: Any, container: Any) -> None:
    if _has_strings(operator):
        _registration.get_converter(_THEIRS)(scope, operator, container)
        return
    imputer, graph, (output,) = operator.raw_operator, graph_for(scope, container), operator.outputs
    parts = [Value(graph, one.full_name, dtype_of(one)).cast(np.float64) for one in operator.inputs]
    x, marker, (kept, marked) = side_by_side(parts), imputer.missing_values, _columns(imputer)
    if isinstance(marker, int | float | np.number) and not np.isnan(marker):
        is_missing = x.apply("Equal", float(np.array(marker, dtype_of(output))))
    else:
        is_missing = x.apply("IsNaN")
    filled = is_missing.where(imputer.statistics_.astype(float), x).take(kept)
    if len(marked):
        filled = side_by_side([filled, is_missing.take(marked).cast(np.float64)])
    graph.rename(filled.cast(dtype_of(output)), output.full_name)
    hand_over(graph, container)
