from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVR
from tests.oracles import assert_certified, assert_identical, outputs
from tests.samples import MACHINES, blobs, machine

pytestmark = pytest.mark.numerical

MAKERS = [*MACHINES, partial(SVC, C=np.inf)]
X, y = blobs(420, classes=3)
CHANGES = {
    "lower C and nu": ({"C": 0.3, "nu": 0.2}, X, y, None),
    "higher C and nu": ({"C": 30, "nu": 0.8}, X, y, None),
    "gamma": ({"gamma": 2}, X, y, None),
    "fewer rows": ({}, X[:100], y[:100], None),
    "more rows": ({}, np.vstack([X, X + 0.5]), np.tile(y, 2), None),
    "other rows": ({}, *blobs(300, 7, classes=3, seed=1), None),
    "a new class": ({}, X, np.where(X[:, 0] > 0.8, -1, y), None),
    "a class gone": ({}, X, np.maximum(y, 1), None),
    "weights": ({}, X, y, np.arange(420) % 3 / 2),
    "sparse": ({}, sparse.csr_array(X), y, None),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("make", MAKERS)
def test_a_refit_is_certified_and_is_the_cold_model(make, change):
    params, *data = CHANGES[change]
    model = machine(make, warm_start=True, gamma=1, nu=0.3, tol=1e-7).fit(X, y)
    model.set_params(**{name: params[name] for name in params.keys() & model.get_params()})
    assert_certified(model.fit(*data), *data)
    cold = clone(model).fit(*data)
    assert model.certificate_.dual_objective == pytest.approx(cold.certificate_.dual_objective)
    assert_allclose(outputs(model, data[0]), outputs(cold, data[0]), atol=1e-3)


@pytest.mark.parametrize("make", MAKERS)
def test_it_starts_from_the_last_solution(make):
    model = machine(make, warm_start=True, gamma=1).fit(X, y)
    assert model.fit(X, y).certificate_.n_iter == 0
    model.set_params(tol=3e-4)
    assert model.fit(X, y).certificate_.n_iter < clone(model).fit(X, y).certificate_.n_iter / 2


@pytest.mark.parametrize("seed", range(8))
def test_rounding_in_the_sum_does_not_outlast_large_variables(seed):
    X, y = blobs(300, 2, spread=2, seed=seed)
    model = SVR(C=1e4, warm_start=True).fit(X, y).set_params(epsilon=5).fit(X, y)
    assert (len(model.support_), model.intercept_[0]) == (0, 0.5)
    model = SVC(C=1e8, gamma=0.01, warm_start=True).fit(X / 4, y).set_params(gamma=1e4)
    assert_certified(model.fit(X / 4, y), X / 4, y)


def test_a_start_that_is_far_too_large_is_dropped():
    X, y = blobs(300, 2, spread=2)
    model, apart = (
        SVC(kernel="linear", C=1e4, warm_start=True).fit(X, y),
        (X + 20 * y[:, None]) * 1e4,
    )
    assert_certified(model.fit(apart, y), apart, y)


def test_pairs_that_a_new_class_leaves_alone_take_no_steps():
    model = SVC(warm_start=True, gamma=1).fit(X, 2 * y)
    model.fit(np.vstack([X, X[:50] + 1]), np.append(2 * y, [1] * 50))
    assert (model.n_iter_ > 0).tolist() == [True, False, False, True, True, False]


def test_refits_carry_on_after_max_iter():
    model, objectives = SVC(warm_start=True, max_iter=30), []
    for _ in range(3):
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            objectives.append(model.fit(X, y).certificate_.dual_objective)
    assert objectives[0] < objectives[1] < objectives[2]


def test_without_it_a_refit_forgets():
    assert_identical(SVC(C=5).fit(X, y).set_params(C=1).fit(X, y), SVC().fit(X, y))
