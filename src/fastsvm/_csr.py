"""Sparse rows that need no SciPy: enough to read, fit, predict and write LIBSVM's files."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastsvm._scipy import sparse


@dataclass(frozen=True, eq=False)
class Csr:
    """Canonical CSR of float64, under SciPy's names. Both kinds of index have one type."""

    data: NDArray[np.float64]
    indices: NDArray[Any]
    indptr: NDArray[Any]
    shape: tuple[int, int]
    dtype = np.dtype(np.float64)

    @classmethod
    def of(cls, data: Any, indices: Any, indptr: Any, shape: tuple[int, int]) -> Self:
        kind = np.int32 if max(len(data), shape[1]) < 2**31 else np.int64
        arrays = (data, float), (indices, kind), (indptr, kind)
        values, columns, starts = (np.ascontiguousarray(*array) for array in arrays)
        return cls(values, columns, starts, (int(shape[0]), int(shape[1])))

    @classmethod
    def of_entries(cls, values: Any, rows: Any, columns: Any, shape: tuple[int, int]) -> Self:
        """Without the zeros. No place stands twice, and entries sort fastest in a few runs."""
        kept = np.flatnonzero(values)
        kept = kept[np.argsort(rows[kept] * np.int64(shape[1]) + columns[kept], kind="stable")]
        starts = np.searchsorted(rows[kept], np.arange(shape[0] + 1))
        return cls.of(values[kept], columns[kept], starts, shape)

    @classmethod
    def of_rows(cls, rows: Any) -> Self:
        """From an array, or from any kind of CSR."""
        if not isinstance(rows, np.ndarray):
            return cls.of(rows.data, rows.indices, rows.indptr, rows.shape)
        places = rows.nonzero()
        starts = np.searchsorted(places[0], np.arange(len(rows) + 1))
        return cls.of(rows[places], places[1], starts, rows.shape)

    @property
    def nnz(self) -> int:
        return len(self.data)

    def owners(self) -> NDArray[np.intp]:
        """Each entry's row."""
        return np.repeat(np.arange(self.shape[0]), np.diff(self.indptr))

    def __getitem__(self, rows: Any) -> Self:
        """By a slice, or by the rows' numbers."""
        firsts = self.indptr[:-1][rows]
        sizes = self.indptr[1:][rows] - firsts
        starts = np.cumulative_sum(sizes, dtype=np.int64, include_initial=True)
        places = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], sizes)
        return self.of(self.data[places], self.indices[places], starts, (len(sizes), self.shape[1]))

    def only(self, kept: NDArray[np.bool_]) -> Self:
        """With the entries that a mask names."""
        if kept.all():
            return self
        starts = self.indptr - np.searchsorted(np.flatnonzero(~kept), self.indptr)
        return self.of(self.data[kept], self.indices[kept], starts, self.shape)

    def with_width(self, width: int) -> Self:
        """Columns are added as zeros, or cut off."""
        rows = self if width >= self.shape[1] else self.only(self.indices < width)
        return replace(rows, shape=(self.shape[0], width))

    def toarray(self) -> NDArray[np.float64]:
        array = np.zeros(self.shape)
        array[self.owners(), self.indices] = self.data
        return array


def in_scipy(rows: Any) -> Any:
    """For what `Csr` cannot do. Other rows stay as they are, and no entry is copied."""
    if not isinstance(rows, Csr):
        return rows
    return sparse.csr_array((rows.data, rows.indices, rows.indptr), rows.shape)
