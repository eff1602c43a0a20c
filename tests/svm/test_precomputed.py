"""A precomputed matrix is inspected in squares and strips, and read in the order of memory."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

from fastsvm import SVC, SVR, NuSVC
from tests.oracles import assert_certified
from tests.samples import blobs

pytestmark = pytest.mark.numerical
ROWS = 395  # a square of the inspection, a strip, and three more
EDGES = 0, 1, 7, 8, 9, 200, 383, 384, 391, 392, 394


@pytest.mark.parametrize("left_out", [[], [5], [100, 390]], ids=str)
@pytest.mark.parametrize(("fault", "cause"), [(0.01, "not symmetric"), (np.nan, "NaN")])
def test_one_bad_value_is_found_wherever_it_stands(fault, cause, left_out):
    K, y, weights = np.eye(ROWS), np.arange(ROWS) % 3, np.ones(ROWS)
    weights[left_out] = 0
    for row in EDGES:
        for column in {*EDGES} - {row} if fault == 0.01 else EDGES[::2]:
            K[row, column] += fault
            with pytest.raises(ValueError, match=cause):
                SVC(kernel="precomputed").fit(K, y, weights)
            K[row, column] = row == column


@pytest.mark.parametrize(("row", "column"), [(0, 1), (7, 383), (3, 394), (384, 391), (393, 394)])
def test_one_value_above_its_diagonal_shows_an_indefinite_matrix(row, column):
    K, y = np.eye(ROWS), np.arange(ROWS) % 2
    K[row, column] = K[column, row] = -1.001
    assert np.isnan(SVC(kernel="precomputed").fit(K, y).certificate_.duality_gap)


@pytest.mark.parametrize("make", [SVC, NuSVC, SVR])
def test_a_fit_of_mixed_classes_is_certified_and_the_same_on_any_threads(make):
    X, y = blobs(1700, classes=3)
    K = rbf_kernel(X) + 1e-9 * np.random.default_rng(0).random((1700, 1700))
    one, many = (make(kernel="precomputed", n_jobs=jobs).fit(K, y) for jobs in (1, 5))
    assert_certified(one, K, y)
    assert_array_equal(one.dual_coef_, many.dual_coef_)
