"""A few values far from all the others: slips of the hand, and codes for "missing"."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastsvm import SVC, SVR, KernelKMedoids, KernelRidge, KernelRidgeCV, NuSVR, separability
from fastsvm.model_selection import LeaveOneOut, cv_error
from tests.hard_cases.estimators import (
    ALL,
    DETECTORS,
    LINEAR,
    MEASURING,
    assert_right_or_told,
    assert_same_results,
    each,
    fit,
    fit_right,
    results,
)
from tests.samples import blobs

pytestmark = pytest.mark.numerical

FAR = [-9999, 2**31 - 1, float(np.finfo(np.float32).max), 1e140]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("make", "far"),
    [
        *product(ALL, FAR),
        # Neighbours and medoids need the squared distances themselves, and these overflow.
        *product([make for make in ALL if make not in MEASURING], [1e200, np.finfo(float).max]),
    ],
)
def test_under_rbf_it_does_not_matter_how_far_an_outlier_is(make, form, far):
    (X, y), params = blobs(80), {"gamma": 0.3, "tol": 1e-8}
    queries = X[1:] + 0.1
    X[0, 1] = 100
    expected = results(fit(make, X, y, **params), queries)
    X[0, 1] = far
    assert_allclose(results(fit(make, form(X), y, **params), queries), expected, atol=1e-6)


@pytest.mark.parametrize("far", FAR)
@pytest.mark.parametrize(("kernel", "rows"), [("rbf", 0), ("linear", 0), ("linear", [5, 6, 70])])
@each(ALL + LINEAR)
def test_outliers_under_default_parameters(make, kernel, rows, far):
    X, y = blobs(80)
    X[rows, 1] = far
    assert_right_or_told(make, X, y, kernel=kernel)


@pytest.mark.parametrize("far", FAR[1:3])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@each(ALL + LINEAR)
def test_a_far_query_changes_nothing_beside_it(make, kernel, far):
    X, y = blobs(80)
    model, queries = fit(make, X, y, kernel=kernel, nu=0.8), X + 0.1
    expected = results(model, queries[1:])
    queries[0] = far
    found = results(model, queries)
    assert np.isfinite(found).all()
    assert_same_results(model, found[1:], expected)


@pytest.mark.parametrize("far", [*FAR, 1e300])
@each(DETECTORS)
def test_a_detector_flags_a_far_row_whether_it_was_trained_on_or_not(make, far):
    X = blobs(200)[0]
    clean = fit(make, X, None, gamma=0.1, nu=0.2)
    X[0] = far
    assert clean.predict(X)[0] == fit(make, X, None, gamma=0.1, nu=0.2).predict(X)[0] == -1


@pytest.mark.parametrize("far", FAR)
@each([SVR, NuSVR])
def test_it_does_not_matter_how_far_outside_the_tube_a_target_is(make, far):
    X, _ = blobs(80)
    y = np.sin(X.sum(axis=1))
    y[3] = 100 * np.sign(far)
    expected = fit(make, X, y, tol=1e-8).predict(X)
    y[3] = far
    assert_allclose(fit(make, X, y).predict(X), expected, atol=5e-3)


@pytest.mark.parametrize("far", FAR)
@each([KernelRidge, KernelRidgeCV])
def test_a_far_target_in_ridge_regression(make, far):
    X, _ = blobs(80)
    fit_right(make, X, np.append(far, np.sin(X[1:, 0])))


@pytest.mark.parametrize("far", FAR)
def test_a_far_row_is_its_own_medoid_and_the_others_are_still_well_placed(far):
    X = np.array([0, 1, 2, 10, 11, 12, 20, 21, 22, far])[:, None]
    for seed in range(5):
        model = KernelKMedoids(4, random_state=seed).fit(X)
        assert (model.medoid_indices_.tolist(), model.inertia_) == ([1, 4, 7, 9], 6)


@pytest.mark.parametrize("far", [1e3, 1e5])
def test_a_far_row_on_its_own_side_leaves_the_margin_alone(far):
    X, y = [[0, 0], [0, 1], [2, 0], [2, 1], [far, far]], [0, 0, 1, 1, 1]
    assert separability(X, y).margin == pytest.approx(1, 1e-4)
    for C in 100, np.inf:
        assert SVC(kernel="linear", C=C).fit(X, y).margin_ == pytest.approx(1, 1e-3)


@pytest.mark.parametrize("far", FAR)
@pytest.mark.parametrize("cv", [4, LeaveOneOut()], ids=["folds", "one out"])
def test_a_far_row_does_not_spoil_shared_fits(cv, far):
    (X, y), model = blobs(40), SVC(gamma=0.3, tol=1e-8)
    X[0, 1] = 100
    expected = cv_error(model, X, y, cv=cv).predictions
    X[0, 1] = far
    assert_allclose(cv_error(model, X, y, cv=cv).predictions, expected)
