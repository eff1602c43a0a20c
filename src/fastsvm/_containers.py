"""Rows in the caller's own container, for a function that was written for scikit-learn."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing  # which is documented as public

from fastsvm._frames import in_chunks, is_column, is_pandas_like


def shape_of(rows: Any) -> tuple[int, ...]:
    """A list's items stay whole, even where they are equally long."""
    return (len(rows),) if (shape := getattr(rows, "shape", None)) is None else tuple(shape)


def take_rows(values: Any, places: Any) -> Any:
    """A copy of some rows, in the same container."""
    places = np.asarray(places)
    places = np.flatnonzero(places) if places.dtype == bool else places
    # To tell these few apart, scikit-learn takes longer than a kernel function does for a block.
    if isinstance(values, np.ndarray | sparse.csr_array | sparse.csr_matrix):
        return values[places]
    if isinstance(values, list | tuple):
        return [values[place] for place in places.tolist()]
    if is_pandas_like(values):
        return values.take(places)
    return _safe_indexing(values if is_column(values) else in_chunks(values), places)


class Container:
    """Is indexed by rows like an array, whatever it holds. Sparse rows are held as CSR."""

    def __init__(self, rows: Any, sparse_format: str | None = None) -> None:
        self._rows, self._sparse_format = rows, sparse_format
        self.shape = shape_of(rows)
        self.ndim = len(self.shape)
        self.dtype = rows.dtype if sparse_format or isinstance(rows, np.ndarray) else np.dtype("O")

    def __getitem__(self, key: Any) -> "Container":
        """Always a copy, which a function may overwrite."""
        if not isinstance(key, slice):
            rows = take_rows(self._rows, key)
            rows = tuple(rows) if isinstance(self._rows, tuple) else rows
        elif isinstance(self._rows, list | tuple):
            rows = self._rows[key]
        elif isinstance(self._rows, np.ndarray):
            rows = self._rows[key].copy()
        else:
            rows = take_rows(self._rows, np.arange(*key.indices(self.shape[0])))
        return Container(rows, self._sparse_format)

    def copy(self) -> "Container":
        return self[:]

    def followed_by(self, other: "Container") -> "Container":
        first, second = in_chunks(self._rows), in_chunks(other._rows)
        if nw.dependencies.is_into_dataframe(first):
            rows = nw.concat([nw.from_native(first), nw.from_native(second)]).to_native()
        elif nw.dependencies.is_into_series(first):
            parts = [nw.from_native(part, series_only=True) for part in (first, second)]
            joined = nw.concat([part.alias("rows").to_frame() for part in parts])
            rows = joined["rows"].alias(parts[0].name).to_native()
        else:
            rows = first + second if isinstance(first, list | tuple) else stacked(first, second)
        return Container(rows, self._sparse_format)


def as_given(rows: Any) -> Any:
    """What a `Container` holds, or any other rows as they are."""
    if not isinstance(rows, Container):
        return rows
    return rows._rows.asformat(rows._sparse_format) if rows._sparse_format else rows._rows


def stacked(first: Any, second: Any) -> Any:
    """Two sets of checked rows as one."""
    if isinstance(first, Container):
        return first.followed_by(second)
    is_sparse: bool = sparse.issparse(first)
    return sparse.vstack([first, second], "csr") if is_sparse else np.concatenate([first, second])
