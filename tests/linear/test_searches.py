"""The linear machines in searches, whose fits form a chain along C in each fold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as theirs
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import SVC, LinearSVC, LinearSVR
from fastsvm._core import linear
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut, cv_error
from tests.linear.audit import each_formulation
from tests.oracles import outputs
from tests.samples import blobs

X, Y = blobs(90, 5, classes=3)
CS = [10, 0.01, 1, 0.1]


def summed(model, X, y):
    return np.abs(outputs(model, X)).sum()


def scores(search, model, grid, rows=X, fit=None, **options):
    found = search(model, grid, cv=KFold(3), return_train_score=True, **options)
    results = found.fit(rows, Y, **fit or {}).cv_results_
    return [results[f"split{fold}_{side}_score"] for fold in range(3) for side in ("test", "train")]


@pytest.fixture
def solves(monkeypatch):
    """Each solve's rows, its C, and its weights before and after."""
    seen, solve = [], linear.solve_linear

    def record(task, weights, **options):
        start, records = weights.copy(), solve(task, weights, **options)
        seen.append((task.X, task.costs[0, 0], start, weights.copy()))
        return records

    monkeypatch.setattr(linear, "solve_linear", record)
    return seen


@each_formulation
@pytest.mark.parametrize("scoring", [None, summed])
@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.sweep
def test_scores_are_those_of_separate_fits(make, scoring, piped):
    model, rows = make(tol=1e-11), X if piped else sparse.csr_array(np.float32(X))
    other = {"class_weight": [None, {0: 3}]} if is_classifier(model) else {"epsilon": [0, 0.3]}
    grid = {"C": CS, "fit_intercept": [True, False]} | other
    if piped:
        model = Pipeline([("scale", StandardScaler()), ("svm", model)])
        grid = {f"svm__{name}": values for name, values in grid.items()}
    found = scores(GridSearchCV, model, grid, rows, scoring=scoring)
    expected = scores(theirs.GridSearchCV, model, grid, rows, scoring=scoring)
    assert_allclose(found, expected, rtol=1e-5, atol=1e-4)  # w is within the root of the gap
    assert_array_equal(scores(GridSearchCV, model, grid, rows, scoring=scoring, n_jobs=1), found)


def test_weights_reach_the_fits_and_the_scores():
    model, fit = LinearSVC(class_weight="balanced", tol=1e-11), {"sample_weight": np.arange(90) % 4}
    found = scores(GridSearchCV, model, {"C": CS}, fit=fit)
    assert_allclose(found, scores(theirs.GridSearchCV, model, {"C": CS}, fit=fit))


@pytest.mark.parametrize("make", [LinearSVC, LinearSVR])
@pytest.mark.parametrize("cv", [KFold(3, shuffle=False), LeaveOneOut()], ids=["folds", "one out"])
def test_each_fold_climbs_from_nothing_on_its_own_rows(make, cv, solves):
    rows, y = np.float32(X[:12]), np.arange(12) % 3
    GridSearchCV(make(), {"C": CS}, cv=cv, scoring=summed, n_jobs=1, refit=False).fit(rows, y)
    assert len(solves) == len(CS) * cv.get_n_splits(rows)
    for fold, (train, _) in enumerate(cv.split(rows)):
        matrices, costs, starts, ends = zip(*solves[len(CS) * fold :][: len(CS)], strict=True)
        assert_array_equal(matrices[0], rows[train], strict=True)
        assert all(matrix is matrices[0] for matrix in matrices)
        assert list(costs) == sorted(CS)
        assert_array_equal(starts, [0 * ends[0], *ends[:-1]])


def test_an_l1_fit_takes_no_start_as_that_could_choose_among_its_optima(solves):
    GridSearchCV(LinearSVC("l1"), {"C": CS}, cv=2).fit(X, Y)
    assert not any(start.any() for _, _, start, _ in solves)


def test_fits_that_are_cut_short_are_separate_ones_and_warn_once():
    model = LinearSVC(loss="hinge", max_iter=2)
    with pytest.warns(ConvergenceWarning, match="fits gave a warning.*max_iter") as caught:
        found = scores(GridSearchCV, model, {"C": [1, 9]}, scoring=summed, refit=False)
    assert len(caught) == 1
    with pytest.warns(ConvergenceWarning):
        expected = scores(theirs.GridSearchCV, model, {"C": [1, 9]}, scoring=summed)
    assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.filterwarnings("ignore:One or more of the")
def test_an_unsupported_candidate_fails_alone():
    grid = {"penalty": ["l1", "l2"], "loss": ["hinge", "squared_hinge"]}
    with pytest.warns(FitFailedWarning, match="Unsupported set of arguments"):
        search = GridSearchCV(LinearSVC(), grid, cv=2).fit(X, Y)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False, False, False]


def test_one_grid_may_hold_linear_and_kernel_machines():
    model = Pipeline([("svm", LinearSVC())])
    grid = {"svm": [LinearSVC(tol=1e-10), SVC(tol=1e-10)], "svm__C": [1, 9]}
    assert_allclose(scores(GridSearchCV, model, grid), scores(theirs.GridSearchCV, model, grid))


@each_formulation
@pytest.mark.parametrize("cv", [KFold(4), LeaveOneOut()], ids=["folds", "one out"])
def test_an_error_estimate_is_that_of_separate_fits(make, cv):
    model = make_pipeline(StandardScaler(), make())
    expected = theirs.cross_val_predict(model, X[:24], Y[:24], cv=cv)
    assert_allclose(cv_error(model, X[:24], Y[:24], cv=cv).predictions, expected, atol=1e-12)


@each_formulation
def test_the_default_grid_follows_the_units(make):
    def searched(unit):
        model = make(fit_intercept=False, tol=1e-9)
        y = Y if is_classifier(model) else (X[:, 0] + Y - 1) * unit**2
        search = GridSearchCV(model, cv=KFold(3)).fit(sparse.csr_array(X * unit), y)
        assert search.cv_results_["params"][0]["C"] == 1
        assert search.best_params_.keys() == {"C"} | {"epsilon"} & model.get_params().keys()
        return search.best_score_

    assert_allclose([searched(2.0**-20), searched(2.0**20)], searched(1), atol=0.025)


def test_bad_data_is_named():
    with pytest.raises(ValueError, match="X contains NaN"):
        cv_error(LinearSVR(), X * np.nan, Y)
    with pytest.raises(ValueError, match="50,000 distinct labels, and the limit is 20,000"):
        GridSearchCV(LinearSVC()).fit(np.zeros((50_000, 1)), np.arange(50_000))
