"""A converter for `SimpleImputer`. skl2onnx's own takes neither float64 nor NaN among strings."""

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


def _filled(imputer: Any, x: Value, dtype: np.dtype[Any]) -> Value:
    marker, (kept, marked) = imputer.missing_values, _columns(imputer)
    if isinstance(marker, int | float | np.number) and not np.isnan(marker):
        is_missing = x.apply("Equal", float(np.array(marker, dtype)))
    else:
        is_missing = x.apply("IsNaN")
    filled = is_missing.where(imputer.statistics_.astype(float), x).take(kept)
    return (
        side_by_side([filled, is_missing.take(marked).cast(np.float64)]) if len(marked) else filled
    )


def convert(scope: Any, operator: Any, container: Any) -> None:
    imputer, graph, (output,) = operator.raw_operator, graph_for(scope, container), operator.outputs
    parts = [Value(graph, one.full_name, dtype_of(one)) for one in operator.inputs]
    if not _has_strings(operator):
        x = side_by_side([part.cast(np.float64) for part in parts])
        result = _filled(imputer, x, dtype_of(output)).cast(dtype_of(output))
    elif imputer.add_indicator or not all(isinstance(it, str) for it in imputer.statistics_):
        raise NotImplementedError("SimpleImputer may not add or drop columns of strings.")
    elif isinstance(imputer.missing_values, str):
        _registration.get_converter(_THEIRS)(scope, operator, container)
        return
    else:  # no string in ONNX is missing
        result = side_by_side(parts)
    graph.rename(result, output.full_name)
    hand_over(graph, container)
