"""A converter for `Normalizer`. In float64, skl2onnx's own divides a row of zeros by 0."""

from typing import Any

import numpy as np

from fastsvm.io._onnx.converters import dtype_of, graph_for, hand_over
from fastsvm.io._onnx.graph import Value, side_by_side


def convert(scope: Any, operator: Any, container: Any) -> None:
    norm, graph, (output,) = (
        operator.raw_operator.norm,
        graph_for(scope, container),
        operator.outputs,
    )
    parts = [Value(graph, one.full_name, dtype_of(one)).cast(np.float64) for one in operator.inputs]
    sizes = abs(x := side_by_side(parts))
    if norm == "l2":
        sizes = (sizes * sizes).sum().apply("Sqrt")
    else:
        sizes = sizes.sum() if norm == "l1" else sizes.largest()
    is_zero = sizes < 10 * np.finfo(dtype_of(output)).eps  # as scikit-learn has it
    graph.rename((x / is_zero.where(1, sizes)).cast(dtype_of(output)), output.full_name)
    hand_over(graph, container)
