"""Weights of rows and of classes, under one against the rest."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator

from fastsvm import LinearSVC
from tests.linear.audit import each_formulation
from tests.oracles import outputs
from tests.samples import blobs

pytestmark = pytest.mark.numerical
X, Y = blobs(120, classes=4)
FAR = np.r_[X, 1e6 * X, [[0] * 4]]


@each_formulation
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_whole_weights_give_the_model_of_repeated_rows(make, form):
    weights, model = np.random.default_rng(0).integers(5, size=len(Y)), make(tol=1e-11)
    if is_classifier(model):
        model.class_weight = "balanced"
    expected = outputs(model.fit(X.repeat(weights, axis=0), Y.repeat(weights)), X)
    rows = np.where(weights[:, None], X, 1e100)
    assert_allclose(outputs(model.fit(form(rows), Y, weights), X), expected, atol=1e-5)


@pytest.mark.parametrize("absent", [[0], [3], [0, 1], [1, 3]], ids=str)
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3, 1: 2, 2: 0.2, 3: 5}], ids=str)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_class_whose_rows_have_no_weight_is_as_if_absent(absent, class_weight, fit_intercept):
    kept = ~np.isin(Y, absent)
    params = {"class_weight": class_weight, "fit_intercept": fit_intercept, "tol": 1e-11}
    model, without = LinearSVC(**params).fit(X, Y, kept), LinearSVC(**params).fit(X[kept], Y[kept])
    values, expected = model.decision_function(X), without.decision_function(X)
    expected = np.c_[-expected, expected] if len(absent) == 2 else expected
    assert_array_equal(model.classes_, range(4))
    assert_allclose(np.delete(values, absent, axis=1), expected, atol=1e-5)
    assert_array_equal(model.predict(FAR), without.predict(FAR))
    assert [part.n_iter == 0 for part in model.certificate_.parts] == [
        c in absent for c in range(4)
    ]
    assert model.certificate_.converged
    chances = CalibratedClassifierCV(FrozenEstimator(model)).fit(X, Y).predict_proba(X)
    assert_allclose(chances.sum(axis=1), 1)


@pytest.mark.parametrize("absent", [[0], [1, 3]], ids=str)
def test_a_class_weight_of_zero_removes_only_that_classs_own_hyperplane(absent):
    model = LinearSVC(class_weight=dict.fromkeys(absent, 0), tol=1e-11).fit(X, Y)
    expected = LinearSVC(tol=1e-11).fit(X, Y).coef_
    assert_allclose(np.delete(model.coef_ - expected, absent, axis=0), 0, atol=1e-5)
    assert not np.isin(model.predict(FAR), absent).any()


@pytest.mark.parametrize("absent", [[0], [1, 3]], ids=str)
def test_a_warm_start_finds_its_rows_beside_classes_of_weight_zero(absent):
    model, kept = LinearSVC(warm_start=True, C=9), ~np.isin(Y, absent)
    before = model.fit(X, Y, kept).coef_
    with pytest.warns(ConvergenceWarning):
        model.set_params(C=20, max_iter=0).fit(X, Y, kept)
    assert_array_equal(model.coef_, before)


def test_thousands_of_classes_are_no_more_than_thousands_of_hyperplanes():
    model = LinearSVC(C=100).fit(rows := blobs(2100, 3)[0], labels := np.arange(2100))
    assert model.slack(rows[:5], labels[:5]).shape == (5, 2100)
