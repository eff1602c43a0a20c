"""The linear machines solve scikit-learn's problems, and their certificates are true."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, svm
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from fastsvm import LinearSVC, LinearSVR
from tests.linear.audit import (
    FORMULATIONS,
    assert_certified,
    assert_true_certificate,
    each_formulation,
    problems_of,
)
from tests.samples import blobs, documents, shuffled

pytestmark = pytest.mark.numerical
each_form = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "csr"])


def data_for(model, rows=90, features=5, classes=3, seed=0):
    X, y = blobs(rows, features, classes, seed)
    return X, y if is_classifier(model) else y + X[:, 0] - X[:, -1] / 2


@each_formulation
@given(st.data())
def test_the_duality_gap_holds_in_numpy(make, data):
    def draw(*choices):
        return data.draw(st.sampled_from(choices))

    model = make(
        C=10 ** data.draw(st.floats(-3, 3)),
        tol=draw(1e-4, 1e-2, 1e-7),
        fit_intercept=draw(True, False),
        intercept_scaling=draw(1, 0.1, 30),
    )
    if is_classifier(model):
        model.class_weight = draw(None, "balanced", {0: 3.0, 1: 0.5})
    else:
        model.epsilon = draw(0, 0.3, 2)
    seed, shape = data.draw(st.integers(0, 2**31)), (draw(4, 9, 33, 70), draw(1, 3, 17, 90))
    (X, y), rng = data_for(model, *shape, draw(2, 3), seed), np.random.default_rng(seed)
    X = {
        "smooth": X,
        "sparse": X * (rng.random(X.shape) < 0.15),
        "whole": X.round(),
        "repeated rows": X[rng.integers(len(X) // 2, size=len(X))],
        "repeated columns": X[:, rng.integers(X.shape[1], size=X.shape[1])],
    }[draw("smooth", "sparse", "whole", "repeated rows", "repeated columns")]
    weights = rng.integers(0, 4, len(y)) * rng.uniform(0.1, 2, len(y))
    weights[np.unique(y, return_index=True)[1][:3]] = 1
    X = draw(np.asarray, sparse.csr_array, shuffled)(X.astype(draw(np.float64, np.float32)))
    weights = weights if draw(False, True) else None
    assert_certified(model.fit(X, y, weights), X, y, weights, by_dual=True)


@each_formulation
@pytest.mark.parametrize("shape", [(3000, 40, 8), (3000, 5000, 100), (200, 5000, 60)], ids=str)
def test_the_order_of_a_sparse_rows_entries_does_not_matter(make, shape):
    X = documents(*shape)
    y = (X @ np.sin(np.arange(shape[1])) > 0) * 1 + (np.arange(shape[0]) % 9 == 0)
    found, expected = (make(tol=1e-9).fit(rows, y) for rows in (shuffled(X), X))
    assert found.certificate_.dual_objective == pytest.approx(expected.certificate_.dual_objective)
    assert_allclose(found.predict(X), expected.predict(shuffled(X)), atol=1e-3)


OPTIONS = {
    "plain": {},
    "small C": {"C": 0.03},
    "no intercept": {"fit_intercept": False},
    "scaled intercept": {"intercept_scaling": 4},
    "class weights or a tube": {"class_weight": {0: 3, 1: 0.4}, "epsilon": 0.5},
    "balanced or a tube": {"class_weight": "balanced", "epsilon": 0.1},
}


@each_formulation
@each_form
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.filterwarnings("ignore:Liblinear failed")  # to see that it has converged
def test_it_agrees_with_scikit_learn_at_a_tight_tol(make, form, options, classes, weighted):
    ours = make(tol=1e-11)
    names = OPTIONS[options].keys() & ours.get_params().keys()
    ours.set_params(**{name: OPTIONS[options][name] for name in names})
    X, y = data_for(ours, classes=classes)
    weights = np.random.default_rng(0).uniform(0.2, 2, len(y)) ** (1 + y % 2) if weighted else None
    theirs = getattr(svm, type(ours).__name__)()
    theirs.set_params(**{name: getattr(ours, name) for name in theirs.get_params()})
    steps = 10_000 if ours.loss.startswith("squared") else 3_000_000
    theirs.set_params(max_iter=steps, random_state=0, dual=True)
    if getattr(ours, "penalty", "") == "l1":  # at a tol that it cannot reach, it stays shrunk
        theirs.set_params(dual=False, tol=1e-8)
    for model in ours, theirs:
        model.fit(form(X + 0.3), y, weights)
    for name in "coef_", "intercept_", "n_iter_", "n_features_in_":
        found, expected = getattr(ours, name), getattr(theirs, name)
        assert (type(found), np.shape(found)) == (type(expected), np.shape(expected)), name
        assert np.asarray(found).dtype == np.asarray(expected).dtype
    assert_allclose(ours.coef_, theirs.coef_, atol=2e-5)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=2e-5)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)


def unscaled_tables():
    X, y = blobs(150, 5, classes=3)
    cancer, wine = (
        load(return_X_y=True) for load in (datasets.load_breast_cancer, datasets.load_wine)
    )
    return {
        "cancer": (cancer[0][::4], cancer[1][::4]),
        "wine": wine,
        "ten thousands": (X * 1e4, y),
        "mixed units": (X * [1e5, 1e3, 1, 1e-2, 1e-4], y),
        "years and prices": (X * [10, 5e4, 1, 1, 1] + [2000, 3e5, 0, 0, 0], y),
        "timestamps": (X * [3e7, 1, 1, 1, 1] + [1.7e9, 0, 0, 0, 0], y),
        "wide": (blobs(40, 120)[0] * np.geomspace(1, 1e4, 120), blobs(40)[1]),
    }


UNSCALED = unscaled_tables()


@each_formulation
@each_form
@pytest.mark.parametrize("table", UNSCALED)
def test_the_defaults_converge_on_unscaled_columns(make, form, table):
    X, y = UNSCALED[table]
    assert_certified(make().fit(form(X), y), X, y)


@each_formulation
@each_form
@pytest.mark.parametrize("C", [1e4, 1e8])
@pytest.mark.parametrize(
    "shape", [(150, 5, 2, 0, 1), (150, 5, 2, 0, 0.1), (40, 120)], ids=["overlap", "apart", "wide"]
)
def test_the_defaults_converge_at_a_large_c(make, form, C, shape):
    X, y = blobs(*shape)
    assert_certified(make(C=C).fit(form(X), y), X, y)


@each_formulation
@each_form
@pytest.mark.parametrize(("name", "limit"), [("max_iter", 0), ("max_iter", 1), ("max_time", 1e-9)])
def test_a_limit_gives_a_warning_and_a_true_certificate(make, form, name, limit):
    X, y = blobs(100, 8, classes=3, spread=0.3)
    with pytest.warns(ConvergenceWarning, match=f"early.*duality gap.*{name}") as caught:
        model = make(C=100, **{name: limit}).fit(form(X), y)
    assert [warning.filename for warning in caught] == [__file__]
    assert (model.certificate_.converged, model.certificate_.status) == (False, name)
    assert model.certificate_.duality_gap > model.tol
    assert model.n_iter_ <= np.ceil(limit)
    assert_true_certificate(model, X, y)


@each_formulation
def test_a_tol_beyond_float64_gives_a_warning_and_a_good_model(make):
    X, y = blobs(60)
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve"):
        model = make(tol=1e-30).fit(X, y)
    assert model.certificate_.status == "precision_limit"
    assert model.certificate_.duality_gap < 1e-9
    assert_true_certificate(model, X, y)


@each_formulation
def test_the_gap_is_a_share_of_the_objective_however_small(make):
    X, y = blobs(60)
    with pytest.warns(ConvergenceWarning):
        model = make(C=1e-9, max_iter=0, tol=1e-15).fit(X * 1e9, y)
    ((problem, w),), certificate = problems_of(model, X * 1e9, y), model.certificate_
    expected = 1 - certificate.dual_objective / problem.primal(w)
    assert certificate.duality_gap == pytest.approx(expected, rel=1e-6)


def test_each_class_has_the_certificate_of_its_own_problem():
    X, y = blobs(90, classes=4)
    certificate = LinearSVC(tol=1e-9).fit(X, y).certificate_
    alone = [LinearSVC(tol=1e-9).fit(X, y == name).certificate_ for name in range(4)]
    objectives = [part.dual_objective for part in certificate.parts]
    assert_allclose(objectives, [one.dual_objective for one in alone], rtol=1e-8)
    assert certificate.dual_objective == pytest.approx(sum(objectives))
    assert certificate.duality_gap == max(part.duality_gap for part in certificate.parts)
    assert alone[0].parts == ()


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
@pytest.mark.parametrize("epsilon", [0, 5])
def test_a_tube_that_swallows_every_target_gives_no_weights(loss, epsilon):
    X, y = blobs(40)
    model = LinearSVR(loss=loss, epsilon=epsilon).fit(X, y * epsilon)
    assert_array_equal(model.predict(X), 0)
    assert (model.certificate_.converged, model.certificate_.duality_gap) == (True, 0)
    assert model.margin_ == np.inf


@each_form
def test_the_l1_penalty_gives_exact_zeros(form):
    X = np.random.default_rng(0).normal(size=(200, 40))
    model = LinearSVC("l1", C=0.01).fit(form(X), X[:, 3] - X[:, 7] > 0)
    assert model.coef_.nonzero()[1].tolist() == [3, 7]


@each_formulation
@each_form
def test_a_warm_start_is_the_last_model_and_leaves_the_earlier_attributes_alone(make, form):
    model = make(warm_start=True, intercept_scaling=3, C=5)
    X, y = data_for(model, 120)
    before, intercepts = model.fit(form(X + 1), y).coef_, model.intercept_
    kept = before.copy()
    with pytest.warns(ConvergenceWarning):
        model.set_params(C=20, max_iter=0).fit(form(X + 1), y)
    assert_array_equal(model.coef_, kept)
    assert_allclose(model.intercept_, intercepts, rtol=1e-15)
    assert_certified(model.set_params(max_iter=1000).fit(form(X + 1), y), X + 1, y)
    assert_array_equal(before, kept)


@each_formulation
@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_a_warm_start_from_any_other_model_reaches_the_optimum(make, unit):
    model = make(warm_start=True)
    for features, classes, intercept in (5, 3, True), (5, 3, False), (5, 2, True), (7, 2, True):
        X, y = data_for(model, 50, features, classes)
        assert_certified(model.set_params(fit_intercept=intercept).fit(X, y), X, y)
        model.coef_ = model.coef_ * unit
        model.sparsify()


@pytest.mark.parametrize("name", ["squared hinge", "hinge", "l1"])
def test_every_class_takes_a_step_however_short_the_time(name):
    rng, y = np.random.default_rng(0), np.arange(600) // 60
    X = 2 * rng.normal(size=(10, 20))[y] + rng.normal(size=(600, 20))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = FORMULATIONS[name](max_time=1e-9).fit(X, y)
    assert [part.n_iter for part in model.certificate_.parts] == [1] * 10
    assert model.score(X, y) > 0.9
