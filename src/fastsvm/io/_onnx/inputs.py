"""A graph's inputs, from an example of the rows."""

from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastsvm._containers import shape_of, take_rows
from fastsvm._dlpack import on_host
from fastsvm._frames import as_array, in_chunks, is_pandas_like, names_of
from fastsvm._sparse import dense
from fastsvm._validation import narrowed

_SAMPLE_ROWS, _SAMPLE_VALUES = 2000, 1 << 22


class Input(NamedTuple):
    name: str
    sample: NDArray[Any]
    dtype: np.dtype[Any] | None  # object for strings, and None if ONNX has no such type


def sample_of(X: Any) -> Any:
    """Some evenly spaced rows, in X's own container."""
    X = on_host(X, "X")
    is_sparse: bool = sparse.issparse(X)
    if isinstance(X, str | bytes) or not (hasattr(X, "__len__") and shape_of(X)):
        raise ValueError(f"X must be an example of the model's rows. Got {X!r:.50}.")
    height, *row = shape_of(X)
    count = min(height, _SAMPLE_ROWS, 1 + _SAMPLE_VALUES // max([*row, 1]))
    places = np.linspace(0, height - 1, count).astype(np.intp)
    return take_rows(X.tocsr() if is_sparse else X, places)


def _input(name: str, values: NDArray[Any]) -> Input:
    if values.dtype.kind in "OSUT":
        values = values.astype(object)
        given = [item for item in values.flat if isinstance(item, str) or not _is_missing(item)]
        if all(isinstance(item, str) for item in given):
            return Input(name, values, values.dtype)
        if all(isinstance(item, Real | np.bool_) for item in given):
            values = narrowed(np.where(np.vectorize(_is_missing)(values), np.nan, values))
    is_number = values.dtype.kind in "biuf" and values.itemsize <= 8
    return Input(name, values, values.dtype.newbyteorder("=") if is_number else None)


def _is_missing(item: Any) -> bool:
    return (
        item is None
        or type(item).__name__ == "NAType"
        or (isinstance(item, float) and item != item)
    )


def inputs_of(sample: Any) -> list[Input]:
    """As in skl2onnx, a table with named columns has an input for each, and all else has one."""
    names = names_of(sample)
    if not (names and all(isinstance(name, str) for name in names)):
        is_list = isinstance(sample, list | tuple)
        whole = _input("X", np.array(sample, object) if is_list else as_array(dense(sample)))
        if whole.dtype is None:
            raise ValueError(
                "An ONNX input holds only numbers or only strings, and X holds others or both. "
                "Pass a data frame with named columns."
            )
        return [whole]
    if len(set(names)) < len(names) or "" in names:
        raise ValueError("X's columns name the graph's inputs, so each needs a name of its own.")
    frame = sample if is_pandas_like(sample) else nw.from_native(in_chunks(sample))
    columns = (frame[name] if frame is sample else frame[name].to_native() for name in names)
    return [_input(name, as_array(one)[:, None]) for name, one in zip(names, columns, strict=True)]
