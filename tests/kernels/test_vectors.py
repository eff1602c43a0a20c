"""Kernels on vectors: their values on hard data, and what they refuse."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise

from fastsvm import SVC
from fastsvm.kernels import (
    RBF,
    ChiSquared,
    Cosine,
    Gaussian,
    Intersection,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Sigmoid,
    Tanimoto,
    exp,
    normalize,
)
from tests.kernels.formulas import dense, evaluate
from tests.oracles import assert_certified
from tests.samples import blobs, documents

pytestmark = pytest.mark.numerical

COV = np.array([[2.0, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 3]])
ON_DIFFERENCES = [
    RBF(0.3),
    Laplacian(0.4),
    Matern(0.5),
    Matern(2.5, length_scale=[1, 2, 3]),
    Gaussian(COV),
    Gaussian([1, 2, 3]),
    RBF(0.3) * Laplacian(0.1) + 1,
]
ANY_WIDTH = [
    RBF(0.3),
    Laplacian(0.4),
    Matern(0.5),
    Matern(),
    ChiSquared(0.5),
    Intersection(),
    Tanimoto(),
    Cosine(),
    RBF(0.3) + Polynomial(2),
    normalize(Laplacian() + Linear()),
]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Linear(), pairwise.linear_kernel),
        (Polynomial(gamma=0.25), pairwise.polynomial_kernel),
        (RBF(sigma=2**0.5), pairwise.rbf_kernel),
        (Gaussian(2), pairwise.rbf_kernel),
        (Sigmoid(0.25, coef0=1), pairwise.sigmoid_kernel),
        (Cosine(), pairwise.cosine_similarity),
        (Laplacian(0.25), pairwise.laplacian_kernel),
        (ChiSquared(), pairwise.chi2_kernel),
    ],
    ids=lambda value: getattr(value, "__name__", repr(value)),
)
def test_values_are_scikit_learns(ours, theirs):
    X, Y = np.split(np.abs(blobs(1300)[0]), [1000])
    assert_allclose(ours(X), theirs(X), rtol=1e-12)
    assert_allclose(ours(X, Y), theirs(X, Y), rtol=1e-12)


@pytest.mark.parametrize("kernel", ANY_WIDTH, ids=repr)
@pytest.mark.parametrize(("width", "length"), [(2**40, 12), (5000, 700)], ids=["wide", "long"])
def test_sparse_rows_with_columns_that_the_others_lack(kernel, width, length):
    X = documents(100, width, length)
    X = abs(X) if isinstance(kernel, ChiSquared | Intersection) else X
    _, columns = np.unique(X.indices, return_inverse=True)
    narrow = dense(sparse.csr_array((X.data, columns, X.indptr)))
    assert_allclose(
        kernel(X[60:], X[:70]), evaluate(kernel, narrow[60:], narrow[:70]), 1e-11, 1e-13
    )


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ON_DIFFERENCES, ids=repr)
def test_timestamps_give_the_model_of_the_centred_data(kernel, container):
    X, y = blobs(150, 3)
    X = (X * 64).round() / 64
    far = container(X + np.array([1.7e9, 0, -5000]))
    assert_allclose(kernel(far), evaluate(kernel, X), atol=1e-13)
    near, far_model = (SVC(kernel=kernel, tol=1e-9).fit(rows, y) for rows in (X, far))
    assert far_model.certificate_.converged
    assert_allclose(far_model.decision_function(far), near.decision_function(X), atol=1e-7)


@pytest.mark.parametrize(
    "kernel", [RBF(1e4) + Linear(), RBF(1e4) * Polynomial(2), Matern(0.5)], ids=repr
)
def test_distant_tight_clusters_are_certified(kernel):
    X, y = blobs(200)
    X = X / 100 + 30 * (np.arange(200) % 4)[:, None]
    assert_certified(SVC(kernel=kernel, tol=1e-5).fit(X, y), X, y)


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs a wider oracle")
def test_the_exponential_is_within_the_roundings_that_its_bound_allows():
    x = np.concatenate([np.linspace(-2, 2, 4001), np.linspace(-400, 400, 4001)])
    found = exp(Linear())([[16.0]], x[:, None] / 16)[0]
    roundings = np.abs(found / np.exp(x.astype(np.longdouble)) - 1) / 2.0**-53
    assert np.all(roundings <= 4 + 2 * np.abs(x))


def test_a_shared_product_keeps_its_digits_for_a_far_query():
    X, kernel = blobs()[0], RBF() + Linear()
    assert_allclose(kernel(X[:5] * 1e12, X), X[:5] @ X.T * 1e12, rtol=1e-10)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_the_cosine_ignores_any_length(size):
    X = np.vstack([blobs(9)[0], np.zeros(4)])
    assert_allclose(Cosine()(X * size), evaluate(Cosine(), X), atol=1e-15)


def test_the_linear_distance_is_euclids_even_far_from_the_origin():
    X = blobs()[0] + 1e9
    assert_allclose(Linear().distance(X[:7], X), cdist(X[:7], X), rtol=1e-14)


@pytest.mark.parametrize("kernel", ANY_WIDTH, ids=repr)
def test_copies_of_a_row_are_at_distance_zero(kernel):
    X = np.abs(blobs(40, 9)[0])
    assert_array_equal(kernel.distance(X, X.copy()).diagonal(), 0)


def test_a_covariance_in_very_different_units_is_still_definite():
    X, units = blobs(30, 3)[0], np.array([1e-9, 1, 1e9])
    assert_allclose(Gaussian(COV * np.outer(units, units))(X * units), Gaussian(COV)(X), 1e-11)


@pytest.mark.parametrize(
    ("cov", "cause"),
    [
        (0, "positive definite.*variance 0"),
        ([1, -2], "positive definite.*variance -2"),
        ([[1, 2], [2, 1]], "positive definite.*eigenvalue -1"),
        (np.outer([0.1, 0.7, 0.3], [0.1, 0.7, 0.3]), "positive definite.*collinear"),
        ([[1, 0.5], [0, 1]], "not symmetric"),
        ([1, np.nan], "NaN"),
        (np.ones((2, 3)), "square matrix"),
        ("1", "must be a number"),
    ],
)
def test_a_bad_covariance_is_refused(cov, cause):
    with pytest.raises(ValueError, match=cause):
        Gaussian(cov)
    with pytest.raises(ValueError, match=cause):
        Gaussian(1).set_params(cov=cov)(np.eye(2))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda X: RBF(1, sigma=1), "gamma or sigma, not both"),
        (lambda X: RBF(-1), "'gamma' parameter of RBF"),
        (lambda X: RBF(sigma=0), "'sigma'"),
        (lambda X: Polynomial(2.5), "'degree'"),
        (lambda X: Matern(2), "0.5, 1.5, 2.5 or inf"),
        (lambda X: Matern(length_scale=[1, 0]), "'length_scale'"),
        (lambda X: Gaussian(COV)(X), "cov is for 3 features, but X has 4"),
        (lambda X: ChiSquared()(X), "Negative values in data passed to ChiSquared"),
        (lambda X: Intersection()(sparse.csr_array(X), abs(X)), "Negative values"),
        (lambda X: SVC(kernel=ChiSquared()).fit(abs(X), X[:, 0] > 0).predict(X), "Negative values"),
        (lambda X: RBF()(X, X[:, :2]), "X has 4 columns, but Y has 2"),
        (lambda X: RBF()(X * np.nan), "NaN"),
        (lambda X: RBF()(X[:0]), "0 sample"),
        (lambda X: exp(Linear())(30 * X), "overflow"),
        (lambda X: exp(Linear())(1e3 * X, X), "overflow"),
        (lambda X: normalize(Polynomial(9))(1e30 * X, X), "overflow"),
        (lambda X: normalize(Sigmoid(coef0=-9))(X), r"k\(x, x\), which .* is negative"),
    ],
)
def test_bad_parameters_and_rows_are_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(blobs()[0])


def test_a_matrix_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"32,000\.0 GB"):
        RBF()(np.zeros((2_000_000, 1)))


@pytest.mark.parametrize(
    "kernel", [Gaussian([0.3, 0.7]), Matern(0.5, length_scale=[0.3, 0.7]) + 1], ids=repr
)
def test_the_rounding_of_rescaled_rows_is_not_certified_away(kernel):
    X, y = blobs(200, 2)
    X[::2] += 1e13
    with pytest.warns(ConvergenceWarning, match="float64"):
        SVC(kernel=kernel, C=10).fit(X, y)


def test_a_normalised_product_is_right_for_a_new_row_near_the_origin():
    X, kernel = blobs()[0] + 100, normalize(Linear()) + RBF()
    assert_allclose(kernel(1e-14 * X[:5], X), evaluate(kernel, 1e-14 * X[:5], X), atol=1e-12)


def test_normalising_rows_below_float32s_range_changes_no_probability():
    X, y = blobs()
    model = SVC(kernel=normalize(Linear()), probability=True, random_state=0, tol=1e-6)
    assert_allclose(model.fit(X * 1e-21, y).probA_, model.fit(X, y).probA_, rtol=0.2)
    assert_certified(model.set_params(tol=1e-3).fit(X * 1e-21, y), X * 1e-21, y)


@pytest.mark.parametrize(("kernel", "scale"), [(normalize(Linear()), 1e-158), (Tanimoto(), 9e153)])
def test_a_diagonal_that_cannot_divide_is_refused(kernel, scale):
    with pytest.raises(ValueError, match="overflows or underflows"):
        kernel(np.eye(2) * scale)


def test_frames_with_reordered_columns_are_refused():
    frame = pd.DataFrame(blobs()[0], columns=list("abcd"))
    with pytest.raises(ValueError, match="same order"):
        RBF()(frame, frame[list("dcba")])
    with pytest.raises(ValueError, match="same order"):
        Gaussian(frame.cov())(frame[list("dcba")])
