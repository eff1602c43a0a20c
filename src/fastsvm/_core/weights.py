"""Hyperplanes' weights as the core reads them: a line for each column, so that one entry of a row
serves all the hyperplanes."""

from typing import Any

import numpy as np

from fastsvm._native import Lines, Pages, Weights
from fastsvm._scipy import sparse
from fastsvm._sparse import without_empty_columns

# Zeros are stored where that takes at most so many times the memory. Vectors make up for them.
_FILL = 4
_FEW_PLACES = 1 << 21  # a table that is never too large


def packed_weights(weights: Any) -> Weights:
    """From a row for each hyperplane. A Fortran-ordered float64 array is read in place."""
    if isinstance(weights, np.ndarray):
        return Weights(np.require(weights, np.float64, ["F", "A"]))
    weights = sparse.csr_array(weights, dtype=np.float64)
    (count, width), room = weights.shape, max(_FILL * weights.nnz, _FEW_PLACES)
    if count * width <= room:
        return Weights(weights.toarray("F"))
    if pages := _pages(weights, room):
        return Weights(pages)
    narrow, used = (weights, None) if width <= room else without_empty_columns(weights)
    table = narrow.tocsc()
    table.sum_duplicates()
    kept = np.flatnonzero(lengths := np.diff(table.indptr))
    columns = (kept if used is None else used[kept]).astype(np.int64)
    lines = _filled(table, lengths[kept])
    return Weights(Lines(weights.shape, *lines, columns, *_directory(columns, room)))


def _pages(weights: Any, room: int) -> Pages | None:
    """Full lines for the runs of columns that have a weight, unless there are too many."""
    count, width = weights.shape
    shift, columns = ((width - 1) // room).bit_length(), weights.indices.astype(np.int64)
    pages, is_used = columns >> shift, np.zeros(1 + ((width - 1) >> shift), bool)
    is_used[pages] = True
    used = np.flatnonzero(is_used)
    if count * (len(used) << shift) > 2 * room or count << shift > room:
        return None
    directory = np.zeros(len(is_used), np.int32)  # page 0 is empty
    directory[used] = np.arange(1, len(used) + 1)
    columns += (directory[pages] - pages) << shift
    table = sparse.csr_array(
        (weights.data, columns, weights.indptr), (count, len(used) + 1 << shift)
    )
    return Pages(weights.shape, table.toarray("F").ravel("F"), directory, shift)


def _filled(table: Any, lengths: Any) -> tuple[Any, Any, Any]:
    """The values, starts and planes of the lines of some lengths, with the long ones in full."""
    is_full = lengths >= table.shape[0] / _FILL
    starts = np.cumulative_sum(
        np.where(is_full, table.shape[0], lengths), dtype=np.int64, include_initial=True
    )
    places = np.arange(table.nnz)
    np.copyto(places, table.indices, where=is_full.repeat(lengths))
    places += (starts[:-1] - np.where(is_full, 0, lengths.cumsum() - lengths)).repeat(lengths)
    values, planes = np.zeros(starts[-1]), np.zeros(starts[-1], np.int32)
    values[places], planes[places] = table.data, table.indices
    return values, starts, planes


def _directory(columns: Any, room: int) -> tuple[Any, int]:
    """Each bucket's first line, and the shift from a column to its bucket."""
    shift = (int(columns.max(initial=0)) // room).bit_length()
    counts = np.bincount(columns >> shift, minlength=1)
    return np.cumulative_sum(counts, dtype=np.int32, include_initial=True), shift
