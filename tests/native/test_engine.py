"""Kernel values from the tile engine, and the row cache."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastsvm import SVC
from fastsvm._core.problems import end_to_end
from fastsvm._native import Gram, variance
from fastsvm.kernels import RBF, Sigmoid
from fastsvm.kernels._resolve import named
from tests.oracles import assert_certified, assert_identical, kernel_matrix
from tests.samples import blobs, documents

pytestmark = pytest.mark.numerical

KERNELS = [("rbf", 0.8, 0, 0), ("linear", 1, 0, 0), ("poly", 0.6, 0.5, 5), ("sigmoid", 3, -0.2, 0)]


def weighted_sums(kernel, vectors, coefficients, queries, tol=1e-3):
    count = vectors.shape[0]
    steps = kernel._program(vectors, 1).steps
    gram = Gram(
        steps, [vectors], np.arange(count, dtype=np.int32), np.int32([0, count // 2, count])
    )
    return gram.predict([queries], coefficients[None], np.zeros(1), tol=tol, threads=2)[:, 0]


@pytest.mark.parametrize("tol", [1e-3, 1e-15], ids=["products", "differences"])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel[0])
@pytest.mark.parametrize("width", [1, 3, 128, 129, 300, "narrow", "wide", "hashed"])
def test_sums_match_numpy_for_every_shape_of_tile(kernel, width, tol):
    rng = np.random.default_rng(0)
    if isinstance(width, str):
        X = documents(460, {"narrow": 60, "wide": 50_000, "hashed": 2**40}[width], 9)
    else:
        X = rng.normal(size=(460, width)) / width**0.5
    for vectors, queries in (2, 1), (13, 7), (97, 65), (150, 310):
        A, B, coefficients = X[:vectors], X[-queries:], rng.normal(size=vectors)
        K = kernel_matrix(kernel[0], B, A, *kernel[1:])
        ours = weighted_sums(named(*kernel), A, coefficients, B, tol)
        assert_allclose(ours, K @ coefficients, rtol=0, atol=1e-13 * vectors * max(1, abs(K).max()))


def test_exp_and_tanh_keep_their_relative_accuracy_over_the_whole_range():
    one, first = np.ones((2, 1)), np.array([1.0, 0.0])
    x = np.geomspace(1e-12, 25, 2000)[:, None]
    rbf = weighted_sums(RBF(), 0 * one, first, x)
    assert_allclose(rbf, np.exp(-(x[:, 0] ** 2)), rtol=3e-13)
    x = np.vstack([x, -x, [[1e100]]])
    assert_allclose(weighted_sums(Sigmoid(), one, first, x), np.tanh(x[:, 0]), 2e-15)
    far = np.array([[1e3], [-1e200], [1e308]])
    assert_array_equal(weighted_sums(RBF(), one, first, far), 0)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_variance_counts_rows_by_weight_and_survives_an_offset(container):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(50, 7)) * (rng.random((50, 7)) < 0.5), rng.integers(0, 4, 50)
    for offset in 0, 1.7e9:
        expected = np.repeat(X + offset - offset, weights, axis=0).var()
        assert variance(container(X + offset), weights * 1.0, 1) == pytest.approx(expected, 1e-10)


@pytest.mark.parametrize("budget", [0, 1000, 300_000, 10**12])
def test_the_cache_keeps_to_its_budget_and_to_what_is_needed(budget):
    X, labels = blobs(1200, 100)
    rows = np.arange(len(X), dtype=np.int32)
    gram = Gram(
        RBF(0.01)._program(X, 1).steps, [X], rows, np.int32([0, len(X)]), cache_bytes=budget
    )
    ones = np.ones(len(X))
    y = np.int8(2 * labels - 1)
    gram.solve(end_to_end([0, len(rows)], rows, y, -1, ones, 0 * ones, 1e-3))
    assert gram.cached_bytes <= min(budget, 4 * len(X) ** 2 + 2**23)
    assert (gram.cached_bytes > 0) == (budget > 1000)


def test_class_pairs_share_cached_rows():
    X, y = blobs(900, 150, classes=9, spread=2)
    model = SVC(n_jobs=1).fit(X, y)
    apart = sum(
        SVC(gamma=model.gamma_).fit(X[pair], y[pair]).certificate_.kernel_evaluations
        for i in range(9)
        for j in range(i)
        for pair in [(y == i) | (y == j)]
    )
    assert model.certificate_.kernel_evaluations < 0.8 * apart


@pytest.mark.parametrize("C", [3, 1e7], ids=["float32", "float64"])
@pytest.mark.parametrize("layout", ["dense", "sparse"])
@pytest.mark.sweep(most=2)
def test_no_cache_size_or_thread_count_changes_a_bit(layout, C):
    X, y = blobs(2400, 140, classes=3)
    if layout == "sparse":
        X = documents(2400, 100_000, 60)
    first = SVC(C=C, n_jobs=1, cache_size=1e-3).fit(X, y)
    assert_certified(first, X, y)
    for n_jobs, cache_size in (2, 0.5), (5, 4), (3, 1e6):
        other = SVC(C=C, n_jobs=n_jobs, cache_size=cache_size).fit(X, y)
        assert_identical(first, other)
        assert other.certificate_ == first.certificate_
    assert other.certificate_.kernel_evaluations < first.certificate_.kernel_evaluations


def test_very_long_sparse_rows():
    X = documents(260, 10**6, 8000)
    y = np.arange(260) % 2
    model = SVC(gamma=0.05).fit(X, y)
    products = (X @ X.T).toarray()
    norms = products.diagonal()
    K = np.exp(-0.05 * (norms[:, None] + norms - 2 * products))
    expected = K[:, model.support_] @ model.dual_coef_.toarray()[0] + model.intercept_
    assert_allclose(model.decision_function(X), expected, atol=1e-10)
    assert_certified(model.set_params(kernel="precomputed"), K, y)
