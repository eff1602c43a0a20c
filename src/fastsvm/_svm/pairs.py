"""One against one: the problem of each class pair, and LIBSVM's layout of their solutions.

Rows are sorted by class, and class c has those from `starts[c]` to before `starts[c + 1]`. In the
pair i < j, class i has y = +1 and its coefficients in row j - 1, and class j has its own in row i.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastsvm._native import RECORD, Floats, Gram, Indices, Problems, Records
from fastsvm._svm.solving import Run

# Enough to keep the threads busy, and it holds the problems' arrays to about 30 MB.
BATCH_VARIABLES = 500_000


def arrange(
    labels: NDArray[np.intp], C: float, class_weight: Floats, sample_weight: Floats
) -> tuple[Indices, Indices, Floats]:
    """The rows that have any weight, class by class; where each class starts; and their bounds."""
    with np.errstate(over="ignore", invalid="ignore"):
        upper = (C * class_weight)[labels] * sample_weight
    if not np.isfinite(upper).all():
        raise ValueError("C times the class and sample weights overflows float64.")
    rows = np.flatnonzero(upper)
    counts = np.bincount(labels[rows], minlength=len(class_weight))
    if np.count_nonzero(counts) < 2:
        raise ValueError(
            "At least two classes need rows with positive weight, but class_weight and "
            f"sample_weight leave {np.count_nonzero(counts)} class(es)."
        )
    rows = rows[np.argsort(labels[rows].astype(np.int16), kind="stable")]  # a radix sort
    starts = np.cumulative_sum(counts, include_initial=True, dtype=np.int32)
    return rows.astype(np.int32), starts, upper[rows]


def _pairs(starts: Indices) -> NDArray[np.intp]:
    return np.column_stack(np.triu_indices(len(starts) - 1, 1))


def _variables(starts: Indices, pairs: NDArray[np.intp]) -> tuple[Any, Any, Any]:
    """For the pairs' variables, end to end: their rows, their y, and their coefficients' row."""
    sizes = np.diff(starts)[pairs].ravel()
    shifts = starts[pairs].ravel() - (np.cumsum(sizes) - sizes)
    rows = (np.arange(sizes.sum()) + np.repeat(shifts, sizes)).astype(np.int32)
    y = np.repeat(np.tile(np.array([1, -1], np.int8), len(pairs)), sizes)
    return rows, y, np.repeat((pairs[:, ::-1] - [1, 0]).ravel(), sizes)


def fit_pairs(run: Run, gram: Gram, starts: Indices, upper: Floats) -> tuple[Floats, Records]:
    """The coefficients of every row, and a record for each pair.

    A class with no rows needs no special case: no variable of its pairs can move, and their
    intercepts come out as the other class's y.
    """
    pairs = _pairs(starts)
    sizes = np.diff(starts)[pairs].sum(axis=1)
    coefficients = np.zeros((len(starts) - 2, len(upper)))
    records = np.empty(len(pairs), RECORD)
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // BATCH_VARIABLES)) + 1
    for batch in np.split(np.arange(len(pairs)), cuts):
        rows, y, layers = _variables(starts, pairs[batch])
        problems = Problems(
            starts=np.cumulative_sum(sizes[batch], include_initial=True),
            splits=np.zeros(len(batch), np.int32),
            rows=rows,
            y=y,
            p=np.full(len(rows), -1.0),
            upper=upper[rows],
            alpha=np.zeros(len(rows)),
        )
        alpha, records[batch] = run.solve(gram, problems, len(rows) / sizes.sum())
        coefficients[layers, rows] = alpha * y + 0.0  # no negative zeros
    return coefficients, records


def weight_vectors(starts: Indices, coefficients: Floats, vectors: Any) -> Any:
    """Each pair's sum of coefficients times vectors, as sparse as the vectors are."""
    pairs = _pairs(starts)
    rows, _, layers = _variables(starts, pairs)
    ends = np.cumulative_sum(np.diff(starts)[pairs].sum(axis=1), include_initial=True)
    shape = (len(pairs), coefficients.shape[1])
    by_pair = sparse.csr_array((coefficients[layers, rows], rows, ends), shape=shape)
    if isinstance(vectors, np.ndarray):
        return by_pair @ vectors
    # SciPy's product takes memory for every column, so leave out the empty ones.
    used, columns = np.unique(vectors.indices, return_inverse=True)
    product = by_pair @ sparse.csr_array(
        (vectors.data, columns, vectors.indptr), (shape[1], len(used))
    )
    parts = product.data, used[product.indices], product.indptr
    return sparse.csr_array(parts, shape=(len(pairs), vectors.shape[1])).sorted_indices()
