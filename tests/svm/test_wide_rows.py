"""Enough wide rows to be packed as integers, or to have their columns split by use."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastsvm import SVC, SVR, NuSVC
from fastsvm.kernels import RBF, Function, Linear
from tests.oracles import assert_certified, assert_identical, kernel_matrix
from tests.processes import run_python

ROWS, COLUMNS = 900, 259


def rows_of(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 12)) @ rng.normal(size=(12, COLUMNS)) / 4
    X += 0.5 * rng.normal(size=X.shape)
    target = X[:, :20].sum(axis=1) / 4 + 0.3 * rng.normal(size=ROWS)
    pixels = np.clip(np.rint(60 * X + 80), 0, 255)
    if kind == "nearly pixels":  # in rows that a sample is unlikely to hold
        pixels[[1, 500], 7] += 1e-4
    if kind == "a spike":  # too large for 16 bits beside the other entries
        pixels[3, 5] = 40_000
    if kind == "one pixel too bright":  # for a byte
        pixels[[1, 500], 7] = 0, 256
    if kind == "signed bytes":  # of an odd number of pairs
        return pixels[:, 1:] - 128, target
    if kind == "counts":
        return sparse.csr_matrix(np.rint(np.maximum(X, 0))), target
    if kind == "flags":
        return sparse.csr_matrix(X > 1.7, dtype=float), target
    if kind == "a table":  # numbers, and then categories
        return np.hstack([X[:, :20], X[:, 20:] > 2.2]), target
    if kind == "words":  # of ever rarer use; one row has them all
        used = rng.random((ROWS, 8 * COLUMNS)) < 10 / np.arange(1, 8 * COLUMNS + 1)
        used[3] = True
        return sparse.csr_matrix(np.tile(X, 8) * used), target
    if kind == "float32 pixels":
        return (pixels.astype(np.float32) / 255).astype(np.float64), target
    return (X if kind == "reals" else pixels / 255), target


KINDS = ["reals", "pixels", "float32 pixels", "nearly pixels", "a spike"]
KINDS += ["one pixel too bright", "signed bytes", "counts", "flags", "a table", "words"]


@pytest.mark.numerical
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "model", [SVC(C=3), SVC(tol=1e-9), NuSVC(nu=0.3, kernel="poly", coef0=1), SVR()], ids=repr
)
def test_a_fit_is_certified(model, kind):
    X, target = rows_of(kind)
    y = target if isinstance(model, SVR) else target > np.median(target)
    assert_certified(model.fit(X, y), X, y)


@pytest.mark.parametrize("kind", ["reals", "pixels", "flags", "words"])
def test_threads_and_cache_change_no_bit(kind):
    X, target = rows_of(kind)
    y = np.digitize(target, np.quantile(target, [0.3, 0.6]))
    assert_identical(SVC(n_jobs=1).fit(X, y), SVC(n_jobs=3, cache_size=0.1).fit(X, y))


def test_a_fit_that_tightens_the_bounds_of_rounded_rows_is_certified():
    """That takes thousands of support vectors, and of other rows near the margin."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 160)) / 160**0.5
    y = X[:, 0] + 0.03 * rng.normal(size=len(X)) > 0
    model = SVC(C=4, gamma=0.5, n_jobs=3).fit(X, y)
    assert_certified(model, X, y)
    assert_identical(model, SVC(C=4, gamma=0.5, n_jobs=1).fit(X, y))


@pytest.mark.parametrize("count", [1, 9, 1030])
def test_rare_columns_meet_more_rows_than_one_index_holds(count):
    X, _ = rows_of("words")
    X = sparse.vstack([X, 0.5 * X[:400]], format="csr")
    products = (X @ X[:count].T).toarray()
    expected = kernel_matrix("rbf", X, X[:count], gamma=0.01) + products
    for linear in Linear(), Function(lambda A, B: (A @ B.T).toarray()):
        kernel = RBF(0.01) + linear
        assert_allclose(kernel(X, X[:count]), expected, rtol=0, atol=1e-10)
        assert_allclose(kernel(X[:count], X), expected.T, rtol=0, atol=1e-10)


@pytest.mark.parametrize("count", [40, 1200], ids=["dense", "split"])
def test_columns_of_a_vast_vocabulary_keep_their_places(count):
    X = rows_of("words")[0][:, :count]
    X = sparse.csr_matrix((X.data, 977 * X.indices, X.indptr), (ROWS, 2**21))
    assert_allclose(RBF(0.01)(X), kernel_matrix("rbf", X, X, gamma=0.01), rtol=0, atol=1e-12)


def test_new_rows_need_not_be_pixels_where_the_support_vectors_are():
    X, _ = rows_of("pixels")
    rng = np.random.default_rng(1)
    model = SVC(gamma=0.05).fit(X, rng.integers(2, size=ROWS))
    assert len(model.support_) > 0.9 * ROWS
    new = np.vstack([X[:5], X[:5] + 1e-3 * rng.normal(size=(5, COLUMNS))])
    values = kernel_matrix("rbf", new, model.support_vectors_, gamma=0.05)
    expected = values @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(new), expected, rtol=0, atol=1e-11)


def test_no_sum_of_cached_rows_reads_before_the_first():
    """With this threshold glibc maps the cache's slab, and the page before it is a hole."""
    code = """
        from fastsvm import SVR

        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(257, 300)), rng.normal(size=257)
        print(SVR(n_jobs=1).fit(X, y).certificate_.converged)
    """
    assert run_python(code, MALLOC_MMAP_THRESHOLD_="131072").stdout == "True\n"


def test_rows_that_change_during_a_fit_cause_an_error_at_worst():
    code = """
        import threading
        from contextlib import suppress

        rng = np.random.default_rng(0)
        used = rng.random((1000, 1500)) < np.maximum(6 / np.arange(1, 1501), 0.03)
        rows = rng.normal(size=used.shape) * used
        X, y = rows.copy(), np.arange(1000) % 2

        def scribble():
            while True:
                X[:] = 0
                X[:] = rows

        threading.Thread(target=scribble, daemon=True).start()
        for _ in range(20):
            with suppress(ValueError):
                SVC(gamma=0.01, max_iter=50, n_jobs=1).fit(X, y)
    """
    assert run_python(code, check=False).returncode == 0
