"""The inputs of a kernel's program, made from new rows as the kernels' own encoders make them."""

from typing import Any

import numpy as np

from fastsvm._core.programs.program import Source
from fastsvm._native import Floats
from fastsvm._sparse import CENTRE_ROWS, dense, lower_median, sample_of, some_columns
from fastsvm.io._onnx.graph import Value
from fastsvm.io._onnx.products import dense_product
from fastsvm.io._onnx.table import Table
from fastsvm.kernels import TfidfCosine
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._callbacks import Callback


def refusal(kernel: Kernel, reason: str) -> ValueError:
    return ValueError(f"The kernel {kernel!r:.200} cannot be exported to ONNX: {reason}.")


def check_kernel(kernel: Kernel) -> None:
    """Raises for a kernel that is not made of kernels on vectors."""
    for part in kernel._parts():
        if isinstance(part, Callback):
            raise refusal(part, "it calls a Python function")
        if part._on_strings:
            raise refusal(part, "it compares strings")
        if isinstance(part, TfidfCosine) and (part._learned or {}).get("words") is not None:
            raise refusal(part, "it was fitted on strings. Fit it on word counts")


def _counts(x: Value) -> Value:
    return x.refusing(x.apply("Sqrt"), "X_holds_a_negative_count")


def _unit_rows(x: Value) -> Value:
    """The largest entry is divided out first, so that no square overflows or vanishes."""
    is_used = (largest := abs(x).largest()) > 0
    x = x / is_used.where(largest, 1)
    return x / is_used.where((x * x).sum().apply("Sqrt"), 1)


def _log1p(x: Value) -> Value:
    """The quotient makes up for the rounding of 1 + x."""
    rounded = (shifted := x + 1) - 1
    return (rounded > 0).where(shifted.apply("Log") * (x / rounded), x)


def _tfidf(x: Value, learned: dict[str, Any]) -> Value:
    if not len(learned["idf"]):
        return x.filled(0)
    return _unit_rows(_log1p(_counts(x).take(learned["columns"])) * learned["idf"])


def _whitened(x: Value, factors: Floats, vectors: Any) -> Value:
    """From the centre that the kernel took for these vectors."""
    centre: Floats = lower_median(dense(sample_of(vectors, CENTRE_ROWS)))
    if len(factors) == len(centre):
        return (x - centre) * factors
    return dense_product(x - centre, factors.reshape(len(centre), -1))


def encoded(rows: Table, source: Source, kernel: Kernel, vectors: Any) -> Value:
    """One input of the program that a kernel compiled to on some vectors."""
    x = rows.read(source.columns)
    match source.kind:
        case "vectors":
            return x
        case "histograms":
            return _counts(x)
        case "unit":
            return _unit_rows(x)
        case ("whitened", bytes(factors)):
            return _whitened(x, np.frombuffer(factors), some_columns(vectors, source.columns))
    for part in kernel._parts():
        if source.kind == id(part) and isinstance(part, TfidfCosine) and part._learned:
            return _tfidf(x, part._learned)
    raise refusal(kernel, f"the encoding {source.kind!r} of its rows has no translation")
