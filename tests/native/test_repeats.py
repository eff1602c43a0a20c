"""Finding a column that a sparse row names twice."""

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse

from fastsvm._native import has_repeats

TYPES = st.sampled_from([np.int16, np.int32, np.int64])


@given(st.lists(st.lists(st.integers(0, 9), max_size=4), min_size=1, max_size=5), TYPES, TYPES)
@example([[0, 0]], np.int32, np.int32)
@example([[1, 0], [], [0, 1]], np.int32, np.int64)
@example([[2], [2, 1, 2]], np.int64, np.int64)
def test_a_repeat_counts_only_within_a_row(rows, of_starts, of_columns):
    X = sparse.csr_array((len(rows), 10))
    X.indptr = np.cumsum([0, *map(len, rows)], dtype=of_starts)
    X.indices = np.array([column for row in rows for column in row], of_columns)
    assert has_repeats(X) == any(len(set(row)) < len(row) for row in rows)
