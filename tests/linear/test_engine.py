"""The linear engine's Newton method, on the kinds of data that each of its parts is for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.preprocessing import PolynomialFeatures

from fastsvm import LinearSVC, LinearSVR
from tests.linear.audit import FORMULATIONS, ROUNDING, assert_certified, problems_of

L2 = {name: make for name, make in FORMULATIONS.items() if name != "l1"}
each_loss = pytest.mark.parametrize("make", L2.values(), ids=L2)


def table(make, rows, columns, noise=0.5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    values = X @ rng.normal(size=columns) / columns**0.5 + noise * rng.normal(size=rows)
    return X, values > 0 if isinstance(make(), LinearSVC) else values


def objective(model, X, y):
    ((problem, w),) = problems_of(model, X, y)
    return problem.primal(w)


@each_loss
def test_nanoseconds_give_the_objective_of_seconds(make):
    """Either column's weight costs nothing, and no float64 dual point adds up to the first's."""
    X, y = table(make, 300, 4)
    seconds, nanoseconds = X.copy(), X.copy()
    seconds[:, 0] = 1.7e9 + 1e7 * X[:, 0]
    nanoseconds[:, 0] = 1e9 * seconds[:, 0]
    expected, model = make().fit(seconds, y), make().fit(nanoseconds, y)
    assert model.certificate_.converged
    assert model.certificate_.dual_objective <= objective(expected, seconds, y) * (1 + ROUNDING)
    assert_allclose(objective(model, nanoseconds, y), objective(expected, seconds, y), rtol=1e-7)


@each_loss
def test_an_outlier_that_leaves_the_margin_leaves_no_rounding_behind(make):
    X, y = table(make, 400, 30, noise=0)
    X[0] *= 1e6
    model = make(C=1e4).fit(X, y)
    assert model.certificate_.converged
    assert model.n_iter_ < 200


@each_loss
@pytest.mark.parametrize("shape", [(40, 300), (300, 400), (1500, 400)])
@pytest.mark.parametrize("C", [1, 100])
def test_wide_rows_far_from_the_origin_take_few_steps(make, shape, C):
    """One direction dwarfs the rest, which misleads conjugate gradients and Woodbury's identity."""
    X, y = table(make, *shape)
    model = make(C=C).fit(X + 100, y)
    assert model.certificate_.converged
    assert model.n_iter_ < 400


@each_loss
def test_more_columns_than_rows_in_units_of_every_size_take_few_steps(make):
    """The rows' Gram matrix has no digits left for the small columns."""
    X, y = load_wine(return_X_y=True)
    model = make().fit(PolynomialFeatures(3).fit_transform(X), y)
    assert model.certificate_.converged
    assert model.n_iter_ < 200


def test_an_exact_fit_at_a_vast_cost_is_the_least_norm_solution():
    X, y = table(LinearSVR, 20, 100)
    model = LinearSVR(C=1e4, fit_intercept=False).fit(1e4 * X, y)
    assert model.certificate_.converged
    assert_allclose(model.coef_, np.linalg.lstsq(1e4 * X, y)[0], rtol=1e-8)


@pytest.mark.parametrize("C", [1, 1e4])
def test_many_rows_on_the_edge_of_the_tube_do_not_narrow_the_ramp_into_rounding(C):
    X = np.random.default_rng(0).integers(2, size=(300, 3)).astype(float)
    y = X @ [2, -3, 4]
    model = LinearSVR(C=C, epsilon=0.5).fit(X, y)
    assert_certified(model, X, y)
    assert model.n_iter_ < 50


def test_squared_regression_from_samples_is_ridge_regression():
    X, y = table(LinearSVR, 20_000, 11)
    model = L2["squared"](C=3).fit(X, y)
    A = np.c_[X, np.ones(len(X))]
    expected = np.linalg.solve(6 * A.T @ A + np.eye(12), 6 * A.T @ y)
    assert_allclose(np.r_[model.coef_, model.intercept_], expected, rtol=1e-10)


def test_a_class_that_the_samples_miss_is_still_found():
    X, _ = table(LinearSVC, 20_000, 3)
    y = np.arange(len(X)) == 7
    X[y] += 10
    assert_array_equal(LinearSVC(C=10).fit(X, y).predict(X), y)


@each_loss
@pytest.mark.parametrize("shape", [(20_000, 9), (1500, 120)])
@pytest.mark.parametrize("form", [np.float32, sparse.csr_array])
def test_threads_do_not_change_a_bit(make, shape, form):
    X, y = table(make, *shape)
    one, several = (make(n_jobs=threads).fit(form(X), y) for threads in (1, 5))
    assert one.certificate_ == several.certificate_
    assert one.certificate_.converged
    assert_array_equal(one.coef_, several.coef_)
