"""Weights of rows and of classes: repeats, zeros, and faulty ones."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as theirs

from fastsvm import SVC, SVR, KernelKMedoids, KernelRidge, LinearSVC, NuSVC, NuSVR, solve_qp
from fastsvm.model_selection import GridSearchCV, LeaveOneOut, cv_error
from tests.hard_cases.estimators import (
    LINEAR,
    SVMS,
    WEIGHTED,
    assert_same_results,
    build,
    dual_of,
    each,
    fit,
    fit_right,
    results,
)
from tests.oracles import assert_certified, kernel_matrix, outputs
from tests.samples import blobs, machine

pytestmark = pytest.mark.numerical


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@each(SVMS)
def test_whole_weights_give_the_model_of_repeated_rows(make, form):
    X, y = blobs(90, classes=3)
    weights = np.random.default_rng(0).integers(12, size=90)
    params = {"class_weight": "balanced", "probability": True, "tol": 1e-10}
    weighted = machine(make, **params).fit(form(X), y, weights)
    repeated = machine(make, **params).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(outputs(weighted, X), outputs(repeated, X), atol=1e-6)


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
def test_whole_weights_give_the_ridge_regression_of_repeated_rows(solver):
    X, weights = blobs(90)[0], np.arange(90) % 3
    Y = np.sin(X[:, :3])
    weighted = KernelRidge(kernel="rbf", solver=solver).fit(X, Y, weights)
    repeated = KernelRidge(kernel="rbf").fit(X.repeat(weights, 0), Y.repeat(weights, 0))
    assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-7)
    assert not weighted.dual_coef_[weights == 0].any()


def test_whole_weights_give_the_medoids_of_repeated_rows_where_clusters_are_plain():
    X, weights = blobs(60, classes=3, spread=0.1)[0], np.random.default_rng(0).integers(9, size=60)
    repeats = X.repeat(weights, axis=0)
    weighted, repeated = (
        fit_right(KernelKMedoids, X, None, weights),
        fit(KernelKMedoids, repeats, None),
    )
    assert_array_equal(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.kernel_.gamma == pytest.approx(1 / (4 * repeats.var()))
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


@each([SVC, NuSVC, SVR, NuSVR, KernelRidge, *LINEAR])
def test_whole_weights_give_the_estimates_of_repeated_rows(make):
    (X, y), weights, parts = (
        blobs(60),
        np.random.default_rng(0).integers(5, size=60),
        np.arange(60) % 3,
    )
    model = build(make, class_weight="balanced", tol=1e-9)

    def estimates(rows, weights):
        data, cv = (X[rows], y[rows]), theirs.PredefinedSplit(parts[rows])
        search = GridSearchCV(model, {}, cv=cv).fit(*data, sample_weight=weights)
        found = cv_error(model, *data, cv=cv, sample_weight=weights)
        return [found.error, *found.fold_errors, search.best_score_, *results(search, X)[:9]]

    repeats = np.arange(60).repeat(weights)
    expected = estimates(repeats, np.ones(len(repeats)))
    assert_allclose(estimates(np.arange(60), weights), expected, atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@each(WEIGHTED)
def test_rows_of_weight_zero_are_as_if_absent(make, kernel):
    X, y = blobs(classes=3)
    weights = (np.arange(len(y)) % 4 > 0) * 1.0
    kept = np.flatnonzero(weights)
    if kernel == "precomputed":
        X = kernel_matrix("rbf", X, X)
    smaller = X[np.ix_(kept, kept)] if kernel == "precomputed" else X[kept]
    if make is not KernelKMedoids:  # which must still give these rows a label
        X[weights == 0] = 1e250
    params = {"kernel": kernel, "class_weight": "balanced", "probability": True, "nu": 0.9}
    weighted, without = fit(make, X, y, weights, **params), fit(make, smaller, y[kept], **params)
    assert_same_results(weighted, results(weighted, X[kept]), results(without, smaller))
    if make is not KernelRidge:
        name = "medoid_indices_" if make is KernelKMedoids else "support_"
        assert_array_equal(getattr(weighted, name), kept[getattr(without, name)])


def test_in_ridge_regression_a_row_of_weight_zero_may_hold_anything():
    X, Y = blobs(20)[0], blobs(20, 3, seed=1)[0]
    X[0] = 1e120
    whole = KernelRidge(0, kernel="poly").fit(X, Y, np.arange(20) > 0)
    assert_allclose(
        whole.dual_coef_[1:], KernelRidge(0, kernel="poly").fit(X[1:], Y[1:]).dual_coef_
    )


def test_rows_of_weight_zero_get_a_cluster_but_are_never_medoids():
    X, kept = blobs(200)[0], np.arange(200) % 3 > 0
    whole = KernelKMedoids(kernel="rbf").fit(X, sample_weight=kept * 1e200)
    part = KernelKMedoids(kernel="rbf").fit(X[kept])
    assert_array_equal(whole.cluster_centers_, part.cluster_centers_)
    assert_array_equal(whole.labels_, part.predict(X))
    with pytest.raises(ValueError, match="n_clusters=8 is more than the n_samples=7"):
        KernelKMedoids().fit(X, sample_weight=np.arange(200) < 7)


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
@pytest.mark.parametrize("folds", [3, 36], ids=["folds", "one out"])
@each([SVC, NuSVC, SVR, NuSVR, KernelRidge, *LINEAR])
def test_rows_of_weight_zero_do_not_count_in_an_estimate(make, folds, kernel):
    (X, y), kept, parts = blobs(36), np.arange(36) % 4 > 0, np.arange(36) % folds
    smaller, model = X[kept], build(make, kernel=kernel, gamma=0.3, tol=1e-9)
    if kernel == "precomputed" and make not in LINEAR:
        X, smaller = kernel_matrix("rbf", X, X, 0.3), kernel_matrix("rbf", smaller, smaller, 0.3)
    weighted = cv_error(model, X, y, cv=theirs.PredefinedSplit(parts), sample_weight=kept)
    without = cv_error(model, smaller, y[kept], cv=theirs.PredefinedSplit(parts[kept]))
    assert_allclose(weighted.predictions[kept], without.predictions, atol=1e-6)
    assert_allclose([weighted.error, weighted.std_error], [without.error, without.std_error], 1e-6)


def test_variables_bounded_by_zero_are_as_if_absent():
    (X, labels), kept = blobs(60), np.arange(60) % 4 > 0
    Q, p, y = dual_of(kernel_matrix("rbf", X, X), labels)
    whole = solve_qp(Q, p, y, kept, tol=1e-9)
    part = solve_qp(Q[np.ix_(kept, kept)], p, y[kept], 1, tol=1e-9)
    assert not whole.alpha[~kept].any()
    assert_allclose(
        [*whole.alpha[kept], whole.multiplier], [*part.alpha, part.multiplier], atol=1e-6
    )


@pytest.mark.parametrize("absent", [[0], [2], [3], [0, 1], [1, 3]])
@pytest.mark.parametrize("how", ["sample", "balanced", "class"])
@pytest.mark.parametrize("make", [SVC, NuSVC, partial(SVC, C=np.inf)])
def test_a_class_of_weight_zero_keeps_its_columns_and_is_never_predicted(make, how, absent):
    X, y = blobs(200, classes=4)
    present = ~np.isin(y, absent)
    weights = None if how == "class" else present
    class_weight = {"sample": None, "balanced": how, "class": dict.fromkeys(absent, 0)}[how]
    model = make(gamma=0.3, class_weight=class_weight, probability=True).fit(X, y, weights)
    without = make(gamma=0.3, probability=True).fit(X[present], y[present])

    assert_certified(model, X, y, weights)
    assert_array_equal(model.classes_, range(4))
    assert not model.n_support_[absent].any()
    assert_array_equal(model.predict(X), without.predict(X))
    assert not np.isin(model.decision_function(X).argmax(axis=1), absent).any()
    assert not model.predict_proba(X)[:, absent].any()
    assert_allclose(np.delete(model.predict_proba(X), absent, 1), without.predict_proba(X))
    assert model.set_params(decision_function_shape="ovo").decision_function(X).shape == (200, 6)


@pytest.mark.parametrize("cv", [3, LeaveOneOut()], ids=["folds", "one out"])
@each([SVC, NuSVC])
def test_a_class_of_weight_zero_is_never_predicted_in_validation(make, cv):
    X, y = blobs(24, classes=3, spread=0.5)
    model = make(gamma=0.3, class_weight={0: 0})
    assert set(cv_error(model, X, y, cv=cv).predictions) == {1, 2}
    options = {"cv": cv, "method": "predict_proba", "loss": lambda y, P: P[:, 0]}
    found = cv_error(make(probability=True), X, y, sample_weight=y > 0, **options)
    assert (found.error, found.predictions.shape) == (0, (24, 3))
    search = GridSearchCV(model, {}, cv=cv).fit(X, y)
    assert_array_equal(search.classes_, [0, 1, 2])
    assert search.best_score_ == pytest.approx(theirs.cross_val_score(model, X, y, cv=cv).mean())


@pytest.mark.parametrize("make", [SVC, partial(NuSVC, nu=0.1)])
def test_class_weight_multiplies_sample_weight_on_the_right_classes(make):
    X, y = blobs(classes=3)
    names, factors = np.array(["pear", "apple", "fig"]), np.array([4, 1, 0.25])
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    by_class = make(gamma=0.3, class_weight={"fig": 0.25, "pear": 4}).fit(X, names[y], weights)
    by_row = make(gamma=0.3).fit(X, names[y], weights * factors[y])
    assert_array_equal(by_class.class_weight_, [1, 0.25, 4])
    assert_array_equal(by_class.dual_coef_, by_row.dual_coef_)


@each([SVC, NuSVC])
def test_a_class_weight_reaches_its_class_in_a_fold_that_lacks_another(make):
    X, y = blobs(90, classes=4)
    y, factors = np.array(["d", "a", "c", "b"])[y], {"a": 5, "b": 0.5, "c": 2, "d": 1}
    train = np.flatnonzero(y != "a")[:50]
    test = np.setdiff1d(np.flatnonzero(y != "a"), train)
    params = {"gamma": 0.3, "nu": 0.2, "tol": 1e-9}
    model = fit(make, X[train], y[train], [factors[name] for name in y[train]], **params)
    search = GridSearchCV(
        build(make, **params),
        {"class_weight": [None, factors]},
        cv=[(train, test)],
        scoring=lambda model, X, y: model.decision_function(X)[:, 0].sum(),
    )
    expected = model.decision_function(X[test])[:, 0].sum()
    assert search.fit(X, y).cv_results_["mean_test_score"][1] == pytest.approx(expected)


@each([SVC, NuSVC])
def test_balanced_gives_each_class_the_same_total_weight(make):
    X, y = blobs(classes=3)
    weights = 1.0 + 2 * y
    model = make(class_weight="balanced").fit(X, y, weights)
    assert_allclose(np.bincount(y, weights) * model.class_weight_, weights.sum() / 3)


def test_a_nu_that_sample_weights_make_infeasible_raises():
    X, y = blobs(classes=3)
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.4\."):
        NuSVC().fit(X, y, np.array([1, 2, 4])[y])


each_bad_sample_weight = pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, 1, -1, 1], "Negative values in sample_weight"),
        ([1, 1, np.nan, 1], "sample_weight contains NaN"),
        ([1, 1, np.inf, 1], "sample_weight contains infinity"),
        ([1, 1, 1], r"shape \(3,\), but X has 4 rows"),
        (np.ones((4, 2)), r"shape \(4, 2\)"),
        ([0, 0, 0, 0], "Every sample_weight is zero"),
    ],
)


@each_bad_sample_weight
@each(WEIGHTED + LINEAR)
def test_bad_sample_weights_name_their_cause(make, weights, cause):
    with pytest.raises(ValueError, match=cause):
        fit(make, np.eye(4), [0, 1, 0, 1], weights)


@each_bad_sample_weight
def test_bad_sample_weights_name_their_cause_in_validation(weights, cause):
    with pytest.raises(ValueError, match=cause):
        cv_error(SVC(), np.eye(4), [0, 1, 0, 1], cv=2, sample_weight=weights)
    search = GridSearchCV(SVC(), {}, cv=2, error_score="raise")
    with pytest.raises(ValueError, match="sample_weight"):  # the shapes are a fold's
        search.fit(np.eye(4), [0, 1, 0, 1], sample_weight=weights)


@pytest.mark.parametrize(
    ("class_weight", "sample_weight", "cause"),
    [
        (None, [1, 0, 1, 0], "two classes need rows with positive weight"),
        ({0: 0}, None, "two classes need rows with positive weight"),
        ({0: -1}, None, "Negative values in class_weight"),
        ({0: np.nan}, None, "class_weight contains NaN"),
        ({"0": 2}, None, "not in class_weight"),
        ({0: 1e300}, [1e300] * 4, "overflows"),
    ],
)
@each([SVC, NuSVC, LinearSVC])
def test_bad_weights_of_classes_name_their_cause(make, class_weight, sample_weight, cause):
    with pytest.raises(ValueError, match=cause):
        make(class_weight=class_weight).fit(np.eye(4), [0, 1, 0, 1], sample_weight)


@each(WEIGHTED + LINEAR)
def test_weights_whose_sum_overflows_are_refused(make):
    with pytest.raises(ValueError, match="overflow"):
        fit(make, *blobs(20), np.full(20, 1e308), kernel="linear")
