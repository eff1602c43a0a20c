"""The check that spares a tidy sparse matrix all others."""

from itertools import pairwise, product

import numpy as np
import pytest
from scipy import sparse

from fastsvm._native import is_canonical


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_only_valid_and_rising_indices_pass(dtype):
    X = sparse.csr_array((3, 3))
    X.data = np.ones(3)
    for inner, columns in product(product(range(-1, 5), repeat=2), product(range(-1, 4), repeat=3)):
        starts = [0, *inner, 3]
        X.indptr, X.indices = np.array(starts, dtype), np.array(columns, dtype)
        rows = [[-1, *columns[first:last], 3] for first, last in pairwise(starts)]
        expected = starts == sorted(starts) and all(row == sorted(set(row)) for row in rows)
        assert is_canonical(X) == expected
