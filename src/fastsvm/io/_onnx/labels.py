"""From a column of classes' places to their labels."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsvm.io._onnx.graph import Output, Value


def as_tensor(classes: Any) -> NDArray[Any]:
    """The labels in a type that ONNX has. Strings become objects."""
    labels = np.asarray(classes)
    items = labels.tolist()
    if all(isinstance(item, str) for item in items):
        return np.array(items, object)
    if labels.dtype == object and all(isinstance(item, Real | np.bool_) for item in items):
        labels = np.array(items)
    if labels.dtype.kind not in "biuf" or labels.itemsize > 8:
        raise ValueError(
            f"Labels such as {labels[0]!r} cannot be exported to ONNX, which has only numbers, "
            "booleans and strings."
        )
    return labels.astype(labels.dtype.newbyteorder("="))


def labelled(places: Value, classes: Any) -> Output:
    return Output(places.graph.constant(as_tensor(classes)).take(places.flat().cast(np.int64), 0))
