"""Awkward numbers: the right answer, or a message that names the cause."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC
from tests.oracles import assert_certified, audit, kernel_matrix, pair_values
from tests.samples import blobs, documents

pytestmark = pytest.mark.numerical


def test_the_margin_of_two_bars_in_closed_form():
    model = SVC(kernel="linear", C=100, tol=1e-9).fit(
        [[0, 0], [0, 1], [2, 0], [2, 1]], [0, 0, 1, 1]
    )
    assert_allclose(model.coef_, [[1, 0]], atol=1e-8)
    assert_allclose(model.intercept_, [-1], atol=1e-8)
    assert model.certificate_.dual_objective == pytest.approx(0.5)


@pytest.mark.parametrize("C", [1e-3, 1, 1e8])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("distinct", [1, 15])
def test_identical_rows_with_opposite_labels(distinct, kernel, C):
    X, y = np.resize(blobs(distinct)[0], (30, 4)), np.arange(30) % 2
    assert_certified(SVC(kernel=kernel, C=C).fit(X, y), X, y)


@pytest.mark.parametrize("C", [1, 1e4])
def test_indefinite_kernels_end_at_a_kkt_point_with_no_duality_gap(C):
    X, y = blobs(400)
    noise = np.random.default_rng(0).normal(size=(400, 400))
    for params, data in [
        ({"kernel": "sigmoid", "gamma": 2, "coef0": 1}, X),
        ({"kernel": "poly", "coef0": -1, "degree": 2}, X),
        ({"kernel": "precomputed"}, noise + noise.T),
        ({"kernel": "precomputed"}, -X @ X.T),
    ]:
        model = SVC(C=C, **params).fit(data, y)
        assert_certified(model, data, y)
        assert np.isnan(model.certificate_.duality_gap)


def test_a_constant_feature_near_70_000_under_a_polynomial():
    X = np.array([[70_000.0, 1.0], [70_000.0, 2.0]])
    assert_array_equal(SVC(kernel="poly", degree=2, gamma=1).fit(X, [0, 1]).predict(X), [0, 1])


@pytest.mark.parametrize("offset", [1.7e9, np.float32(5000)])
def test_rbf_on_offset_data_is_the_model_of_the_centred_data(offset):
    X, y = blobs(300)
    moved = X.astype(type(offset)) + offset
    centred = (moved - offset).astype(float)
    first, second = SVC(tol=1e-6).fit(moved, y), SVC(tol=1e-6).fit(centred, y)
    assert_allclose(first.decision_function(moved), second.decision_function(centred), atol=1e-4)


@pytest.mark.parametrize("distance", [1e2, 1e5, 1e9, 1e14, 1e200])
@pytest.mark.parametrize("wide", [False, True])
def test_clusters_too_far_apart_for_one_centre(wide, distance):
    X, y = blobs(240)
    X[::3, 0] += distance
    if wide:
        X = sparse.hstack([sparse.csr_array(X), documents(240, 10**6, 5)], format="csr")
    model = SVC(C=10, gamma=0.5).fit(X[:200], y[:200])
    assert_certified(model, X[:200], y[:200])
    assert_allclose(model.decision_function(X), -pair_values(model, X)[:, 0], atol=model.tol / 10)


@pytest.mark.parametrize("unit", [1e-120, 1e-25, 1e25, 1e120])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
def test_gamma_scale_makes_units_irrelevant(kernel, unit):
    X, y = blobs()
    assert_certified(SVC(kernel=kernel).fit(X * unit, y), X * unit, y)


@pytest.mark.parametrize("gamma", [0, 1e-300, 1e-9, 1e9, 1e300])
def test_extreme_gamma(gamma):
    X, y = blobs()
    assert_certified(SVC(gamma=gamma).fit(X, y), X, y)


@pytest.mark.parametrize("C", [1e-300, 1e-20, 1e8, 1e300])
def test_extreme_c(C):
    X, y = blobs(60)
    assert_certified(SVC(C=C, gamma=2).fit(X, y), X, y)


def test_a_variance_that_is_rounding_noise_is_zero():
    X = np.full((40, 3), 0.1)
    assert SVC().fit(X, np.arange(40) % 2).gamma_ == 1
    X[::3] = np.nextafter(0.1, 1)
    assert SVC().fit(X, np.arange(40) % 2).gamma_ == 1


def test_overflow_is_an_error_that_suggests_scaling():
    X, y = blobs()
    with pytest.raises(ValueError, match=r"overflow.*Scale the features"):
        SVC(kernel="poly", degree=60, gamma=1).fit(X * 1e4, y)
    with pytest.raises(ValueError, match=r"overflow.*Scale the features"):
        SVC(kernel="poly").fit(X, y).predict(X * 1e120)
    with pytest.raises(ValueError, match=r"overflow.*Scale the features"):
        SVC().fit(X * 1e200, y)


@pytest.mark.parametrize("tol", [1e-16, 1e-300])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_tol_beyond_float64_stops_with_a_warning_and_a_good_model(kernel, tol):
    X, y = blobs(300)
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve"):
        model = SVC(kernel=kernel, tol=tol).fit(X, y)
    assert (model.certificate_.converged, model.certificate_.status) == (False, "precision_limit")
    assert audit(model, X, y)[0].kkt_gap < 1e-11


def test_a_precomputed_matrix_must_be_symmetric_up_to_rounding():
    X, y = blobs()
    K = kernel_matrix("rbf", X, X, 0.5)
    noise = np.random.default_rng(0).random(K.shape)
    assert_certified(SVC(kernel="precomputed", C=50).fit(K + 1e-4 * noise, y), K + 1e-4 * noise, y)
    with pytest.raises(ValueError, match="not symmetric"):
        SVC(kernel="precomputed").fit(K + 0.1 * noise, y)


def test_a_slight_asymmetry_that_prevents_convergence_is_named():
    """Whether it does depends on the path taken. A fit that converges must be right."""
    X, y = load_iris(return_X_y=True)
    K, stopped = X @ X.T, 0
    for seed in range(20):
        noisy = K + np.random.default_rng(seed).random(K.shape) * K.max() * 9e-4
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = SVC(kernel="precomputed", C=10).fit(noisy, y == 1)
        if model.certificate_.converged:
            assert_certified(model, noisy, y == 1)
        else:
            assert "not quite symmetric" in str(caught[0].message)
            stopped += 1
    assert stopped


def test_one_far_row_does_not_spoil_a_precomputed_matrix():
    X, y = blobs()
    X[0] = 1e8 * (X[y == y[0]].mean(axis=0) - X[y != y[0]].mean(axis=0))
    assert_certified(SVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T, y)


def test_rounding_inside_a_kernel_is_not_mistaken_for_convergence():
    X, y = blobs()
    X[:, 0] = 1e7
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve"):
        SVC(kernel="sigmoid", gamma=0.1, coef0=-1e13).fit(X, y)
