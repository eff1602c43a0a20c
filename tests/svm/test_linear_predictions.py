"""A linear kernel's predictions go through w, and read the caller's rows in place."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastsvm import SVC, SVDD, SVR, KernelRidge, NuSVC, NuSVR, OneClassSVM
from fastsvm._native import Weights
from tests.native.test_hyperplanes import untidy
from tests.samples import blobs

MACHINES = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]


def texts(classes, each, words=40_000):
    """Half of a text's words are common, and the rest are anywhere."""
    rng, count = np.random.default_rng(0), classes * each
    columns = np.hstack([rng.integers(most, size=(count, 10)) for most in (30, words)])
    places = np.arange(count).repeat(20), columns.ravel()
    X = sparse.csr_array((rng.random(columns.size), places), (count, words))
    return X, np.arange(count) % classes


def unsorted(X):
    rows = sparse.csr_array(X[:, ::-1])
    return sparse.csr_array((rows.data, X.shape[1] - 1 - rows.indices, rows.indptr), X.shape)


def output(model, X):
    return (getattr(model, "decision_function", None) or model.predict)(X)


@pytest.mark.parametrize(
    ("X", "y", "through_w"),
    [
        (*texts(2, 50, 2**31 - 1), True),
        (*texts(15, 10), True),
        (*blobs(300, 5, classes=30), True),
        (*blobs(120, 100, classes=40), False),  # w would be several times the support vectors
    ],
)
def test_a_model_goes_through_w_where_that_pays(X, y, through_w):
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X, y)
    assert isinstance(model._packed.of(model)[1].terms, Weights) == through_w
    if sparse.issparse(X):
        used = np.unique(X.indices)
        narrow = sparse.csr_array((X.data, np.searchsorted(used, X.indices), X.indptr)).toarray()
    else:
        narrow = X
    twin = SVC(kernel="precomputed", decision_function_shape="ovo", tol=1e-7)
    expected = twin.fit(narrow @ narrow.T, y).decision_function(narrow @ narrow.T)
    model.set_params(tol=1e-7).fit(X, y)
    assert_allclose(model.decision_function(X), expected, atol=1e-4)
    singles = X.astype(np.float32)
    assert_array_equal(model.predict(singles), model.predict(singles.astype(np.float64)))


@pytest.mark.parametrize("make", [*MACHINES, SVDD, KernelRidge])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array, unsorted])
def test_float32_rows_are_not_copied(make, form):
    X, y = blobs(60, 200, classes=3)
    model, singles = make(kernel="linear").fit(X, y), np.tile(X, (30, 1)).astype(np.float32)
    rows, expected = form(singles), output(model, form(singles.astype(np.float64)))
    tracemalloc.start()
    try:
        values = output(model, rows)
        assert tracemalloc.get_traced_memory()[1] < rows.size
    finally:
        tracemalloc.stop()
    assert_array_equal(values, expected)


@pytest.mark.parametrize("make", [*MACHINES, SVDD, KernelRidge])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("bad", "cause"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_value_that_is_not_finite_is_named(make, form, bad, cause):
    X, y = blobs(60, 20, classes=3)
    X = np.insert(X, 2, 0, axis=1)
    model = make(kernel="linear").fit(form(X), y)
    X[-1, 2] = bad
    with pytest.raises(ValueError, match=cause):
        model.predict(form(X))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_no_edit_of_the_coefficients_is_ignored(form, classes):
    X, y = blobs(60, 4, classes=classes)
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(form(X), y)
    before = model.decision_function(X) - model.intercept_
    model.dual_coef_ *= 2
    assert_allclose(model.decision_function(X) - model.intercept_, 2 * before, atol=1e-12)
    base = 2 * sparse.csr_array(model.dual_coef_).toarray()
    model.dual_coef_ = base[:]
    model.intercept_[:] = 1
    assert_allclose(model.decision_function(X), 4 * before + 1, atol=1e-12)
    base *= 2
    assert_allclose(model.decision_function(X), 8 * before + 1, atol=1e-12)


@pytest.mark.parametrize(
    ("make", "far"), [(OneClassSVM, 0), *product([SVC, NuSVR, SVDD, KernelRidge], [0, 1.7e9])]
)
def test_the_layout_of_the_rows_changes_no_value(make, far):
    X, y = blobs(60, 5, classes=3)
    X[:, 1] = X[:, 1].round() + far
    model = make(kernel="linear").fit(X, y)
    X[::7, 1] = 0
    expected = output(model, X)
    for form in np.asfortranarray, sparse.csr_array:
        assert_array_equal(output(model, form(X)), expected)
    assert_allclose(output(model, untidy(X)), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("make", [SVC, SVDD, KernelRidge])
def test_a_repeated_true_counts_once(make):
    model = make(kernel="linear").fit(*blobs(60, 4, classes=2))
    rows = sparse.csr_array((np.ones(3, bool), [2, 0, 2], [0, 3]), (1, 4))
    assert_array_equal(output(model, rows), output(model, rows.toarray()))
