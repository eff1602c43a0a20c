"""Large fits of a Gaussian on few columns, whose products go through its series."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import is_regressor

from bench.inside import observed
from fastsvm import SVC, SVR, OneClassSVM
from fastsvm.kernels import RBF, Gaussian
from tests.hard_cases.estimators import SVMS, build, each
from tests.oracles import assert_certified, assert_identical

pytestmark = pytest.mark.numerical

ROWS = 8000


def with_heavy_tails(X):
    return X / np.sqrt(np.random.default_rng(1).chisquare(4, (len(X), 1)) / 4)


SHAPES = {
    "normal": lambda X: X,
    "clustered": lambda X: X.round() + 0.01 * X,
    "duplicated": lambda X: np.r_[X[: -ROWS // 8], X[: ROWS // 8]],
    "sorted": lambda X: X[np.argsort(X[:, 0])],
    "heavy-tailed": with_heavy_tails,
    "far from the origin": lambda X: X + 1.7e9,
    "redundant columns": lambda X: X @ np.random.default_rng(1).normal(size=(2, 6)) / 2,
    "a constant column": lambda X: np.c_[X, np.full(len(X), 7)],
}


def problem(make, shape="normal"):
    """So noisy that about half of the rows are support vectors."""
    rng = np.random.default_rng(0)
    X = SHAPES[shape](rng.normal(size=(ROWS, 2)))
    signal = np.sin(X[:, 0] - X[0, 0]) + 0.7 * rng.normal(size=ROWS)
    return X, signal if is_regressor(make()) else signal > np.median(signal)


def fit_by_series(make, X, y, **params):
    """By tiles, the certificate takes at least half of the support vectors' own values."""
    with observed() as facts:
        model = build(make, **{"gamma": 0.5, "nu": 0.7} | params).fit(X, y)
    assert facts["stage_values"]["certify"] < 0.4 * len(model.support_) ** 2
    return model


@pytest.mark.sweep
@pytest.mark.parametrize("shape", SHAPES)
@each(SVMS)
def test_a_fit_is_certified_without_a_pass_over_the_values(make, shape):
    X, y = problem(make, shape)
    assert_certified(fit_by_series(make, X, y), X, y)


@pytest.mark.parametrize("kernel", [3 * RBF(gamma=0.5), Gaussian([[2, 1], [1, 3]])])
def test_multiples_and_covariances_have_a_series_too(kernel):
    X, y = problem(SVC)
    assert_certified(fit_by_series(SVC, X, y, kernel=kernel, gamma="scale"), X, y)


@each([SVC, SVR, OneClassSVM])
def test_neither_threads_nor_sparse_rows_change_a_bit(make):
    X, y = problem(make, "heavy-tailed")
    X[::3, 0] = 0
    expected = fit_by_series(make, X, y, n_jobs=1)
    assert_identical(fit_by_series(make, sparse.csr_array(X), y, n_jobs=3), expected)
