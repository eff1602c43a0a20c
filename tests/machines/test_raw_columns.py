"""Dates, prices, timestamps and ids, beside columns of unit size."""

import pickle
import tracemalloc
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastsvm import KernelKMedoids, KernelNeighborsClassifier, KernelPCA, KernelRidge, KernelRidgeCV
from fastsvm._core.algebra import ridge_path
from fastsvm.kernels import RBF, Cosine, Linear, MercerFeatures, Polynomial, Spectrum
from fastsvm.model_selection import LeaveOneOut, cv_error
from tests.machines import exact
from tests.machines.oracles import best_swap

pytestmark = pytest.mark.numerical
ROWS, NEW = 14, 4


def raw_columns(rng, count):
    seconds = 1.7e9 + rng.integers(0, 3e7, count)
    nanoseconds, prices = seconds * 1e9, rng.lognormal(12, 1, count)
    duration = rng.integers(0, 600, count)
    return {
        "dates": 20240100 + rng.integers(1, 29, count),
        "two dates": 20240100 + rng.integers(1, 29, (count, 2)),
        "nanoseconds": nanoseconds,
        "a column twice": np.c_[nanoseconds, nanoseconds],
        "start and end": np.c_[seconds, seconds + duration, duration],
        "every size": np.c_[prices, seconds, prices[::-1] / 1e3, 1e13 + np.arange(count)],
        "a constant": np.full(count, 1e12),
        "one row's own": 1e9 * (np.arange(count) == 2),
        "wide, all raw": 1e6 * rng.lognormal(size=(count, 2 * count)) * (1 + np.arange(2 * count)),
        "wide, offset": 1e7 + rng.integers(0, 99, (count, 2 * count)),
        "wide, a few raw": np.c_[seconds, prices, rng.poisson(0.2, (count, 400))],
        "wide, start and end": np.c_[seconds, seconds + duration, rng.poisson(0.2, (count, 400))],
    }


TABLES = list(raw_columns(np.random.default_rng(0), 3))
KERNELS = ["linear", "scaled", "affine", "sum", "with RBF"]
each_case = pytest.mark.parametrize(
    ("table", "name"),
    [(table, name) for table in TABLES for name in ("linear", "with RBF")]
    + [(table, name) for table in ("every size", "wide, a few raw") for name in KERNELS[1:-1]],
)
FORMS = np.asarray, sparse.csr_array


@cache
def problem(table, name):
    """The kernel, all the rows, the first rows' targets, and the exact matrix."""
    rng, count = np.random.default_rng(1), ROWS + NEW
    Z = rng.normal(size=(count, 3))
    X = np.c_[Z[:, :2], raw_columns(rng, count)[table], Z[:, 2]]
    first = np.arange(X.shape[1]) < 3
    kernel, factors, rest = {
        "linear": ("linear", 1, 0),
        "scaled": (0.3 * Linear(), 0.3, 0),
        "affine": (Polynomial(1, gamma=0.5, coef0=7), 0.5, 7),
        "sum": (2 * Linear().on([0, 1, 2]) + Linear(), 1 + 2 * first, 0),
        "with RBF": (Linear() + RBF(0.5).on([0, 1]), 1, RBF(0.5)(Z[:, :2])),
    }[name]
    Y = Z[:ROWS] @ rng.normal(size=(3, 2)) + 0.3 * rng.normal(size=(ROWS, 2))
    return kernel, X, Y, exact.gram(X, factors, rest)


def assert_columns_close(found, expected, share=1e-6):
    sizes = np.abs(expected).max(axis=0)
    assert_allclose(found / sizes, expected / sizes, rtol=0, atol=share)


def assert_same_components(found, expected, share=1e-6):
    assert_columns_close(found * np.sign(np.sum(found * expected, axis=0)), expected, share)


@each_case
def test_ridge_regression_is_exact(table, name):
    kernel, X, Y, K = problem(table, name)
    weights, alphas = 0.5 + np.arange(ROWS) % 3, [1, 0.1]
    expected = np.array([exact.ridge(K, Y[:, at], alphas[at], weights)[0] for at in (0, 1)]).T
    for form in FORMS:
        for solver in "auto", "cholesky", "cg":
            model = KernelRidge(alphas, kernel=kernel, solver=solver)
            model.fit(form(X[:ROWS]), Y, weights)
            assert_columns_close(model.predict(form(X)), expected)
            assert model.residual_ < 1e-6
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@each_case
def test_leave_one_out_is_exact(table, name):
    (kernel, X, Y, K), alphas = problem(table, name), [0.01, 3]
    predictions, _, residuals = zip(
        *(exact.ridge(K, Y, alpha, np.ones(ROWS)) for alpha in alphas), strict=True
    )
    for form in FORMS:
        model = KernelRidgeCV(alphas, kernel=kernel).fit(form(X[:ROWS]), Y)
        assert_allclose(model.loo_errors_, np.mean(np.square(residuals), axis=(1, 2)), rtol=1e-6)
        assert_columns_close(model.predict(form(X)), predictions[alphas.index(model.alpha_)])
    weights = 0.5 + np.arange(ROWS) % 3
    model, y = KernelRidge(kernel=kernel), Y[:, 0]
    found = cv_error(model, X[:ROWS], y, cv=LeaveOneOut(), sample_weight=weights).predictions
    assert_columns_close(found, y - exact.ridge(K, y, 1, weights)[2])


@each_case
@pytest.mark.sweep(most=12)
def test_components_are_exact(table, name):
    kernel, X, _, K = problem(table, name)
    wanted = 3 if table == "a constant" else 4
    values, expected = exact.components(K, ROWS, wanted)
    for form in FORMS:
        for solver in "auto", "dense", "arpack":
            model = KernelPCA(wanted, kernel=kernel, eigen_solver=solver)
            assert_same_components(model.fit_transform(form(X[:ROWS])), expected[:ROWS])
            assert_allclose(model.eigenvalues_, values, rtol=1e-6)
            assert_same_components(model.transform(form(X)), expected)
            assert_columns_close(model.transform(X[:ROWS]), model.eigenvectors_ * values**0.5)
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(X), model.transform(X))


@each_case
@pytest.mark.sweep(most=12)
def test_mercer_features_are_exact(table, name):
    kernel, X, _, K = problem(table, name)
    values, expected = exact.components(K, ROWS, 4, False)
    for form in FORMS:
        model = MercerFeatures(kernel, n_components=4)
        assert_same_components(model.fit_transform(form(X[:ROWS])), expected[:ROWS])
        assert_allclose(model.eigenvalues_, values, rtol=1e-6)
        assert_same_components(pickle.loads(pickle.dumps(model)).transform(form(X)), expected)
        assert_columns_close(model.transform(X[:ROWS]), model.eigenvectors_ * values**0.5)


def long_table(count=3000):
    rng = np.random.default_rng(2)
    Z, dates = rng.normal(size=(count, 4)), 20240100 + rng.integers(1, 29, count)
    X = np.column_stack([Z, dates, rng.lognormal(12, 1, count), 1.7e9 + 600 * np.arange(count)])
    return X, Z[:, 0] - Z[:, 3] + 0.3 * rng.normal(size=count)


@pytest.mark.parametrize("kernel", [Linear(), Cosine()], ids=repr)
def test_many_rows_give_the_answers_of_a_singular_value_decomposition(kernel):
    X, y = long_table()
    F, alpha = X, 1.0
    if isinstance(kernel, Cosine):
        F, alpha = X / np.linalg.norm(X, axis=1)[:, None], 1e-18
    U, s, _ = np.linalg.svd(F, full_matrices=False)
    expected = U @ (s**2 / (s**2 + alpha) * (y @ U))
    for model in KernelRidge(alpha, kernel=kernel), KernelRidgeCV([alpha], kernel=kernel):
        assert_columns_close(model.fit(X, y).predict(X), expected)
        assert_columns_close(alpha * model.dual_coef_, y - expected)
    U, s, _ = np.linalg.svd(F - F.mean(axis=0), full_matrices=False)
    found = KernelPCA(6, kernel=kernel).fit(X).transform(X)
    assert_same_components(found, (U * s)[:, :6], 1e-5)


def test_very_many_sparse_columns_beside_raw_ones_take_little_memory():
    """Each row has a sparse column of its own, which acts as a larger alpha."""
    (X, y), count = long_table(6000), 6000  # whose matrix takes 290 MB
    own = sparse.csr_array((np.ones(count), 10**8 * np.arange(count), np.arange(count + 1)))
    wide = sparse.csr_array(sparse.hstack([sparse.csr_array(X), own], format="csr"))
    tracemalloc.start()
    ridge, pca = KernelRidge(cache_size=20).fit(wide, y), KernelPCA(6, cache_size=20).fit(wide)
    predictions, components = ridge.predict(wide), pca.transform(wide)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6
    fitted = exact.linear_ridge(X, y, 2, np.ones(count))[0]
    assert_columns_close(predictions, (fitted + y) / 2)
    U, s, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    assert_same_components(components, (U * np.hypot(s, 1))[:, :6])


def test_rows_of_weight_zero_leave_no_trace_beside_a_kernel_on_strings():
    _, X, Y, _ = problem("dates", "linear")
    words = ["".join(row) for row in np.random.default_rng(0).choice([*"abcdef"], (len(X), 5))]
    table = np.c_[np.array(words, object), X.astype(object)]
    kernel, kept = (
        1e9 * Spectrum(1).on(0) + Spectrum(2).on(0) + Linear().on([1, 2, 3, 4]),
        slice(3, None),
    )
    model = KernelRidge(kernel=kernel).fit(table[:ROWS], Y, np.arange(ROWS) >= 3)
    K = exact.gram(X, 1, 1e9 * Spectrum(1)(words) + Spectrum(2)(words))[kept, kept]
    assert_columns_close(
        model.predict(table[kept]), exact.ridge(K, Y[kept], 1, np.ones(ROWS - 3))[0]
    )
    assert not model.dual_coef_[:3].any()


@pytest.mark.parametrize("name", ["linear", "with RBF"])
def test_repeated_rows_of_a_wide_table_need_no_fit_for_each_row(name, monkeypatch):
    monkeypatch.setattr(ridge_path, "_refitted", None)
    (kernel, X, Y, K), rows = problem("wide, all raw", name), [1, *range(1, ROWS)]
    residuals = exact.ridge(K[np.ix_(rows, rows)], Y, 1, np.ones(ROWS))[2]
    model = KernelRidgeCV([1], kernel=kernel).fit(X[rows], Y)
    assert_allclose(model.loo_errors_, np.mean(residuals**2), rtol=1e-6)


def test_no_alpha_gives_least_squares():
    X, y = long_table(200)
    with pytest.warns(ConvergenceWarning, match="singular"):
        model = KernelRidge(0).fit(X, y)
    assert_columns_close(model.predict(X), exact.linear_ridge(X, y, 0, np.ones(200))[0])


@pytest.mark.parametrize(
    ("table", "rank"), [("a column twice", 4), ("start and end", 5), ("a constant", 3)]
)
def test_columns_that_repeat_others_give_no_components(table, rank):
    X = problem(table, "linear")[1]
    assert KernelPCA().fit_transform(X).shape == (len(X), rank)
    model = KernelPCA(9).fit(X)
    assert_array_equal(model.transform(X).any(axis=0), np.arange(9) < rank)
    assert_allclose(model.eigenvectors_.T @ model.eigenvectors_, np.eye(9), atol=1e-12)


def test_the_inverse_brings_back_the_small_columns():
    X = long_table(300)[0]
    X -= X.mean(axis=0)
    model = KernelPCA(7, fit_inverse_transform=True, alpha=1e-6).fit(X)
    model = pickle.loads(pickle.dumps(model))
    assert_columns_close(model.inverse_transform(model.transform(X)), X)


@pytest.mark.parametrize("table", ["dates", "two dates", "a constant", "wide, offset"])
@pytest.mark.parametrize("name", KERNELS[:-1])
def test_neighbours_and_medoids_measure_exact_distances(table, name):
    kernel, X, _, K = problem(table, name)
    expected = exact.distances(K)[:, :ROWS]
    for form in FORMS:
        model = KernelNeighborsClassifier(3, kernel=kernel).fit(form(X[:ROWS]), np.arange(ROWS) % 2)
        distances, found = model.kneighbors(form(X))
        assert_array_equal(found, np.argsort(expected)[:, :3])
        assert_allclose(distances, np.sort(expected)[:, :3], rtol=1e-9)
        model = KernelKMedoids(3, kernel=kernel).fit(form(X[:ROWS]))
        assert_allclose(model.transform(form(X)), expected[:, model.medoid_indices_], rtol=1e-9)
        loss, least = best_swap(expected[:ROWS], model.medoid_indices_, np.ones(ROWS))
        assert loss <= least * (1 + 1e-9)


@pytest.mark.parametrize("least", [1e-3, 1e-6])
def test_many_correlated_columns_keep_their_digits(least):
    """Their square serves for the first range of singular values, but not for the second."""
    rng = np.random.default_rng(0)
    U, V = (np.linalg.qr(rng.normal(size=(count, 80)))[0] for count in (200, 80))
    s, y, alpha = np.geomspace(1, least, 80), rng.normal(size=200), 1e-12
    model = KernelRidge(alpha).fit(U * s @ V.T, y)
    assert model.solver_ == "svd"
    assert_allclose(model.predict(V.T), y @ U * s / (s**2 + alpha), rtol=1e-7)
