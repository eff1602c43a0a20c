"""Runs what skl2onnx made beside its source, as some of its converters differ in silence."""

from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto

from fastsvm._containers import shape_of, take_rows
from fastsvm._sparse import dense

_AGREEMENT = 1e-4  # of a column's range, or of 1: some converters compute in float32
_ROUNDINGS = 16
_QUIET = 4  # onnxruntime's log level; its errors are raised anyway


def _agree(found: NDArray[Any], expected: NDArray[Any]) -> bool:
    if found.size != expected.size:
        return False
    found = found.reshape(expected.shape)
    if found.dtype.kind != "f" or expected.dtype == object:
        return bool((found == expected).all())
    rounding = _ROUNDINGS * np.finfo(np.result_type(expected, np.float32)).eps
    expected = expected.astype(float)
    spread = np.ptp(np.where(np.isfinite(expected), expected, expected[:1]), axis=0)
    allowed = _AGREEMENT * np.fmax(spread, 1)
    return bool(np.isclose(found, expected, rounding, allowed, equal_nan=True).all())


class Trial(NamedTuple):
    """Some rows as each input takes them, and what the source's methods give for those."""

    feeds: list[NDArray[Any]]
    expected: list[NDArray[Any]]  # none if X is a mere pattern, which the source refuses

    @classmethod
    def of(cls, methods: Sequence[Any], sample: Any, feeds: Sequence[NDArray[Any]]) -> Self:
        """ONNX has no missing string, so the rows that have one are left out."""
        is_whole = np.ones(shape_of(sample)[0], bool)
        for values in feeds:
            if values.dtype == object and len(values):
                is_whole &= [
                    all(isinstance(it, str) for it in row)
                    for row in values.reshape(len(values), -1)
                ]
        rows, expected = take_rows(sample, is_whole), []
        with suppress(ValueError):
            expected = [np.asarray(dense(method(rows))) for method in methods]
        return cls([values[is_whole] for values in feeds], expected)

    def fault_of(self, converted: ModelProto) -> str:
        """What is wrong with it, as far as onnxruntime is there to tell."""
        try:
            runtime = import_module("onnxruntime")
        except ImportError:
            return ""
        options = runtime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = _QUIET, 1
        feeds = dict(zip((one.name for one in converted.graph.input), self.feeds, strict=True))
        try:
            session = runtime.InferenceSession(
                converted.SerializeToString(), options, ["CPUExecutionProvider"]
            )
            found = session.run(None, feeds) if self.expected else []
        except Exception as error:  # onnxruntime's errors have no base class of their own
            return f"onnxruntime cannot run what skl2onnx makes of it ({error})"
        if all(map(_agree, found, self.expected)):
            return ""
        return "what skl2onnx makes of it gives other results on X"
