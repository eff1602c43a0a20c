"""Weights from 1e-12 to 1e12."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastsvm import SVC, SVR, KernelKMedoids, KernelRidge, NuSVC, OneClassSVM, solve_qp
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut, cv_error
from tests.hard_cases.estimators import (
    LINEAR,
    WEIGHTED,
    assert_close,
    assert_right_or_told,
    assert_solves,
    build,
    dual_of,
    each,
    fit,
    fit_right,
    results,
)
from tests.oracles import kernel_matrix
from tests.samples import blobs

pytestmark = pytest.mark.numerical


def spread_out(least, most, rows):
    return np.random.default_rng(0).permutation(np.geomspace(least, most, rows))


@each(WEIGHTED + LINEAR)
def test_weights_twelve_orders_of_magnitude_apart(make):
    fit_right(make, *blobs(200), spread_out(1e-9, 1e3, 200))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@each(WEIGHTED + LINEAR)
def test_weights_twenty_four_orders_of_magnitude_apart(make, kernel):
    assert_right_or_told(make, *blobs(200), spread_out(1e-12, 1e12, 200), kernel=kernel, nu=0.2)


@pytest.mark.parametrize("size", [1e-12, 1e12])
@each(WEIGHTED + LINEAR)
def test_only_the_weights_times_c_matter(make, size):
    (X, y), weights = blobs(80), spread_out(0.5, 2, 80)
    growth = size if make is OneClassSVM else 1
    model = fit(make, X, y, weights * size, C=1 / size, alpha=size, tol=1e-8 * max(1, growth))
    assert_close(results(model, X) / growth, results(fit(make, X, y, weights, tol=1e-8), X), 1e-5)


@each(WEIGHTED + LINEAR, KernelKMedoids)
def test_rows_of_next_to_no_weight_have_next_to_no_effect(make):
    (X, y), light = blobs(80), np.arange(80) % 4 == 0
    weighted = fit(make, X, y, np.where(light, 1e-12, 1), tol=1e-8, nu=0.43)
    without = fit(make, X[~light], y[~light], tol=1e-8, nu=0.43)
    assert_close(results(weighted, X), results(without, X), 1e-5)


@pytest.mark.parametrize("weight", [1e6, 1e12])
@each(WEIGHTED + LINEAR)
def test_one_row_a_class_outweighs_all_the_others(make, weight):
    (X, y), weights = blobs(80), np.ones(80)
    weights[heavy := np.unique(y, return_index=True)[1]] = weight
    assert_right_or_told(make, X, y, weights, gamma=0.3)
    if make in (SVC, NuSVC, SVR, KernelRidge):
        assert_allclose(fit(make, X, y, weights, gamma=0.3).predict(X[heavy]), [0, 1], atol=0.101)
    elif make is KernelKMedoids:
        assert set(heavy) < set(fit(make, X, y, weights).medoid_indices_)


@pytest.mark.parametrize("weight", [1e-12, 1e12])
@pytest.mark.parametrize("classes", [2, 3])
def test_one_class_outweighs_another(classes, weight):
    X, y = blobs(90, classes=classes)
    model = fit_right(SVC, X, y, class_weight={0: weight}, probability=True)
    predictions = model.predict(X)
    assert np.all(predictions[y == 0] == 0) if weight > 1 else np.all(predictions != 0)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    with pytest.raises(ValueError, match=r"largest feasible nu is (2|1\.9+\d*)e-12"):
        fit(NuSVC, X, y, class_weight={0: weight})


@each([SVC, NuSVC])
def test_balancing_undoes_any_weight_of_a_whole_class(make):
    X, y = blobs(90, classes=3)
    weights, params = np.array([1e-12, 1, 1e12])[y], {"gamma": 0.3, "tol": 1e-8}
    model = fit(make, X, y, weights, class_weight="balanced", C=1 / weights.mean(), **params)
    assert_close(results(model, X), results(fit(make, X, y, **params), X), 1e-5)


@pytest.mark.parametrize("size", [1e-12, 1e12])
@each([SVC, NuSVC])
def test_probabilities_under_weights_of_any_size_are_in_order(make, size):
    X, y = blobs(80, spread=0.4)
    model = fit(make, X, y, np.full(80, size), C=1 / size, probability=True)
    chances = model.predict_proba(X)[np.argsort(model.decision_function(X))]
    assert_allclose(chances.sum(axis=1), 1)
    assert np.all(np.diff(chances[:, 1]) >= 0)


@pytest.mark.parametrize("size", [1e-12, 1e12])
@pytest.mark.parametrize("cv", [KFold(4), LeaveOneOut()], ids=["folds", "one out"])
@each([SVC, SVR, KernelRidge, *LINEAR])
def test_an_error_estimate_does_not_depend_on_the_size_of_the_weights(make, cv, size):
    (X, y), weights = blobs(40), spread_out(0.5, 2, 40)

    def estimate(size):
        model = build(make, gamma=0.3, C=1 / size, alpha=size, tol=1e-8)
        found = cv_error(model, X, y, cv=cv, sample_weight=weights * size)
        return [found.error, found.std_error, *found.fold_errors]

    assert_allclose(estimate(size), estimate(1), atol=1e-6, equal_nan=False)


@pytest.mark.parametrize("size", [1e-12, 1e12])
def test_a_search_does_not_depend_on_the_size_of_the_weights(size):
    (X, y), weights = blobs(60), spread_out(0.5, 2, 60)
    found, expected = (
        GridSearchCV(SVC(tol=1e-8), {"C": np.array([0.01, 1, 100]) / scale})
        .fit(X, y, sample_weight=weights * scale)
        .cv_results_["rank_test_score"]
        for scale in (size, 1)
    )
    assert_array_equal(found, expected)


def test_bounds_twenty_four_orders_of_magnitude_apart():
    X, labels = blobs(100)
    problem = *dual_of(kernel_matrix("rbf", X, X), labels), spread_out(1e-12, 1e12, 100)
    assert_solves(solve_qp(*problem), *problem)
