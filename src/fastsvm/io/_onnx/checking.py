"""Runs what skl2onnx made beside its source, as some of its converters differ in silence."""

import warnings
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
_ROUNDINGS, _PARTS = 16, 200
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


def _accepted(methods: Sequence[Any], sample: Any, rows: Any) -> tuple[Any, list[NDArray[Any]]]:
    """The rows that the source takes, and its results. If it refuses any, they go in parts."""
    for parts in [rows], np.array_split(rows, min(max(len(rows), 1), _PARTS)):
        taken, results = [], []
        for some in parts:
            with suppress(ValueError):
                own = take_rows(sample, some)
                results.append([np.asarray(dense(method(own))) for method in methods])
                taken.append(some)
        if taken:
            return np.concatenate(taken), [*map(np.concatenate, zip(*results, strict=True))]
    return rows, []


class Trial(NamedTuple):
    """Some rows as each input takes them, and what the source's methods give for those."""

    feeds: list[NDArray[Any]]
    expected: list[NDArray[Any]]  # none if X is a mere pattern, which the source refuses

    @classmethod
    def of(cls, methods: Sequence[Any], sample: Any, feeds: Sequence[NDArray[Any]]) -> Self:
        """ONNX has no missing string, so the rows that have one are left out.

        A column with no string at all is likely unused, and is given as empty.
        """
        is_whole, feeds = np.ones(shape_of(sample)[0], bool), list(feeds)
        for at, values in enumerate(feeds):
            if values.dtype == object and len(values):
                are_text = np.vectorize(lambda it: isinstance(it, str))(values)
                if are_text.any():
                    is_whole &= are_text.reshape(len(values), -1).all(axis=1)
                else:
                    feeds[at] = np.full(values.shape, "", object)
        rows, expected = _accepted(methods, sample, np.flatnonzero(is_whole))
        return cls([values[rows] for values in feeds], expected)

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
        if not self.expected:
            warnings.warn(
                "What skl2onnx made of this pipeline could not be checked, as X has no row that is "
                "whole and that the pipeline takes. Pass real rows.",
                stacklevel=6,
            )
        if all(map(_agree, found, self.expected)):
            return ""
        return "what skl2onnx makes of it gives other results on X"
