"""`max_iter` and `max_time` in a search: free if they are not reached, and honest if they are."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as theirs
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVR, NuSVC
from fastsvm.model_selection import GridSearchCV, LeaveOneOut, cv_error
from tests.samples import blobs
from tests.solves import record_solves

X, Y = blobs(150, spread=2)
FAR = {"max_iter": 10**6, "max_time": 1e6}


def mean_value(model, X, y):
    return getattr(model, "decision_function", model.predict)(X).mean()


def scores(search, model, grid, n_jobs=1):
    found = search(model, grid, cv=3, scoring=mean_value, refit=False, n_jobs=n_jobs).fit(X, Y)
    return found.cv_results_["mean_test_score"]


def steps_of(solves):
    steps = np.concatenate(solves)["n_iter"]
    solves.clear()
    return steps


@pytest.mark.parametrize(("make", "name"), [(SVC, "C"), (SVR, "C"), (NuSVC, "nu")])
def test_limits_that_are_not_reached_keep_a_searchs_warm_starts(make, name, monkeypatch):
    solves, grid = record_solves(monkeypatch), {name: np.linspace(0.7, 0.72, 5)}
    expected, warm = scores(GridSearchCV, make(), grid), steps_of(solves)
    assert_array_equal(scores(GridSearchCV, make(**FAR), grid), expected)
    assert_array_equal(steps_of(solves), warm)
    scores(theirs.GridSearchCV, make(), grid)
    assert warm.sum() < 0.8 * steps_of(solves).sum()


@pytest.mark.parametrize("make", [SVC, SVR])
def test_they_keep_leave_one_outs_short_cuts(make, monkeypatch):
    solves, data = record_solves(monkeypatch), {"X": X[:60], "y": Y[:60], "cv": LeaveOneOut()}
    expected, short = cv_error(make(gamma=0.3), **data, n_jobs=1).predictions, steps_of(solves)
    assert_array_equal(cv_error(make(gamma=0.3, **FAR), **data, n_jobs=1).predictions, expected)
    assert_array_equal(steps_of(solves), short)


def test_a_fit_that_reaches_max_iter_from_a_warm_start_is_scored_as_from_nothing():
    easy, hard = (SVC(C=C).fit(X, Y).n_iter_[0] for C in (0.1, 300))
    model = SVC(max_iter=4 * easy)
    assert hard > 3 * model.max_iter
    with pytest.warns(ConvergenceWarning, match="3 of 3 fits"):
        (alone,) = scores(GridSearchCV, model, {"C": [300]})
    for n_jobs in 1, 3:
        with pytest.warns(ConvergenceWarning, match="3 of 6 fits"):
            assert scores(GridSearchCV, model, {"C": [0.1, 300]}, n_jobs)[1] == alone


@pytest.mark.parametrize("max_iter", [60, 120, 250, 500])
def test_small_steps_in_c_do_not_carry_a_fit_past_its_max_iter(max_iter):
    """Each warm start would need few steps, where a fit from nothing stops short."""
    model, grid = SVC(max_iter=max_iter), {"C": np.geomspace(0.1, 30, 25)}
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = scores(GridSearchCV, model, grid)
        alone = [scores(GridSearchCV, model, {"C": [C]})[0] for C in grid["C"]]
    together, *apart = (int(str(one.message).split()[0]) for one in caught)
    assert together == sum(apart) > 0
    assert_allclose(found, alone, atol=2e-3)


def test_leave_one_outs_tighter_solve_does_not_count_towards_max_iter(monkeypatch):
    limit = 2 * SVC(gamma=0.3).fit(X, Y).n_iter_[0]
    solves = record_solves(monkeypatch)
    cv_error(SVC(gamma=0.3), X, Y, cv=LeaveOneOut(), n_jobs=1)
    unlimited = steps_of(solves)
    cv_error(SVC(gamma=0.3, max_iter=limit), X, Y, cv=LeaveOneOut(), n_jobs=1)
    assert_array_equal(steps_of(solves), unlimited)
