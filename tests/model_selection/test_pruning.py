"""Pruning saves work, changes no score that it keeps, and never lets a partial mean win."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, svm
from sklearn import model_selection as theirs
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import SVC, SVR, plot
from fastsvm.model_selection import GridSearchCV, Holdout, KFold, LeaveOneOut, RandomizedSearchCV

X, Y = datasets.make_classification(900, 8, n_informative=6, flip_y=0.03, random_state=1)
TARGETS = np.sin(X[:, 0]) + 0.3 * X[:, 1] + 0.1 * np.random.default_rng(0).normal(size=len(X))
GRID = {"C": 4.0 ** np.arange(-3, 5), "gamma": [1e-4, 0.01, 0.1, 6]}


def splits(results, metric="score"):
    return np.column_stack([results[f"split{fold}_test_{metric}"] for fold in range(5)])


@pytest.mark.parametrize(
    ("make", "y", "scoring"),
    [
        (SVC, Y, None),
        (SVC, Y, "roc_auc"),
        (SVR, TARGETS, None),
        (SVR, TARGETS, "neg_root_mean_squared_error"),
    ],
)
def test_it_keeps_the_winner_and_marks_the_rest(make, y, scoring):
    options = {"scoring": scoring, "cv": KFold(), "return_train_score": True}
    full, search = (
        GridSearchCV(make(tol=1e-5), GRID, prune=prune, **options).fit(X, y)
        for prune in (None, True)
    )
    results, pruned = search.cv_results_, search.cv_results_["pruned"]
    assert results.keys() - full.cv_results_.keys() == {"pruned"}
    assert search.best_params_ == full.best_params_
    assert search.best_score_ == pytest.approx(full.best_score_, abs=1e-4)
    was_run = ~np.isnan(splits(results))
    assert_array_equal(pruned, ~was_run.all(axis=1))
    assert was_run.mean() < (0.65 if scoring is None else 0.8)
    assert_allclose(splits(results)[was_run], splits(full.cv_results_)[was_run], atol=1e-3)
    some = was_run.any(axis=1)
    assert_allclose(results["mean_test_score"][some], np.nanmean(splits(results)[some], axis=1))
    assert results["rank_test_score"][pruned].min() > results["rank_test_score"][~pruned].max()


@pytest.mark.parametrize("cv", [5, Holdout()])
def test_a_hopeless_large_c_is_never_fitted(cv):
    results = GridSearchCV(SVC(), GRID, cv=cv, prune=True).fit(X, Y).cv_results_
    narrowest = results["param_gamma"] == 6
    assert np.isnan(results["mean_fit_time"][narrowest & (results["param_C"] >= 64)]).all()
    assert not np.isnan(results["split0_test_score"][results["param_gamma"] == 0.01]).any()


@pytest.mark.parametrize(("make", "y"), [(SVC, Y), (SVR, TARGETS)])
def test_a_path_that_has_yet_to_rise_goes_on(make, y):
    grid = [{"C": 10.0 ** np.arange(-7, 1), "gamma": [0.1]}, {"C": [1], "gamma": [0.003]}]
    assert GridSearchCV(make(), grid, prune=True).fit(X, y).best_params_ == {"C": 1, "gamma": 0.1}


def test_a_wide_kernels_level_stretch_is_no_peak():
    """It is nearly linear until C is large enough for its quadratic terms."""
    rows = np.random.default_rng(1).normal(size=(1000, 5))
    y, grid = rows[:, 0] + 0.7 * rows[:, 1] * rows[:, 2] > 0, {"C": 10.0 ** np.arange(-2, 7)}
    search = GridSearchCV(SVC(), grid | {"gamma": [1e-3, 1]}, prune=True).fit(rows, y)
    assert search.best_score_ > 0.98


def test_the_estimator_as_given_is_never_pruned():
    model = make_pipeline(StandardScaler(), SVC(C=256, gamma=6))
    grid = {f"svc__{name}": values for name, values in GRID.items()}
    results = GridSearchCV(model, grid, prune=True).fit(X, Y).cv_results_
    narrowest = results["param_svc__gamma"] == 6
    assert_array_equal(~results["pruned"][narrowest], GRID["C"] == 256)


class Scripted(RegressorMixin, BaseEstimator):
    """Its score on each fold is looked up by the first test row."""

    def __init__(self, scores=()):
        self.scores = scores

    def fit(self, X, y):
        return self

    def score(self, X, y):
        return self.scores[int(X[0, 0]) // len(X)]


def test_a_partial_mean_never_wins_even_where_it_is_the_highest():
    grid, rows = {"scores": [(0.8, 0, 0, 0, 0), (1.0, *[0.4] * 4)]}, np.arange(5000.0)[:, None]
    for refit in True, lambda results: int(np.argmax(results["mean_test_score"])):
        search = GridSearchCV(Scripted(), grid, prune=True, refit=refit).fit(rows, rows[:, 0])
        assert_allclose(search.cv_results_["mean_test_score"], [0.8, 0.52])
        assert_array_equal(search.cv_results_["rank_test_score"], [2, 1])
        assert search.best_index_ == 1


def test_those_that_an_early_leader_beat_return_if_they_keep_up_with_the_winner():
    scores = [(0.6,) * 5, (0.7,) * 5, (0.9, 0.3, 0.3, 0.3, 0.3), (0.1,) * 5]
    rows, search = (
        np.arange(5000.0)[:, None],
        GridSearchCV(Scripted(scores[0]), {"scores": scores}, prune=True),
    )
    assert search.fit(rows, rows[:, 0]).best_index_ == 1
    assert search.cv_results_["pruned"][3]


@pytest.mark.filterwarnings("ignore:Scoring failed", "ignore:One or more of the test scores")
@pytest.mark.parametrize("error_score", [np.nan, -9])
def test_those_that_a_leader_beat_return_if_it_fails_later(error_score):
    grid, rows = {"scores": [(0.1,) * 5, (0.5,) * 5, (0.9,) * 4]}, np.arange(5000.0)[:, None]
    search = GridSearchCV(Scripted(), grid, prune=True, error_score=error_score)
    assert search.fit(rows, rows[:, 0]).best_score_ == 0.5
    assert_array_equal(search.cv_results_["pruned"], [True, False, False])


def test_results_depend_on_no_clock_and_no_threads():
    first, second = (
        GridSearchCV(SVR(), GRID, prune=True, n_jobs=n_jobs).fit(X, TARGETS) for n_jobs in (1, 3)
    )
    assert_array_equal(splits(first.cv_results_), splits(second.cv_results_))
    assert_array_equal(
        splits(pickle.loads(pickle.dumps(first)).cv_results_), splits(first.cv_results_)
    )


def test_it_is_the_default_only_where_the_search_picks_the_grid_and_one_score_the_winner():
    def prunes(search):
        return "pruned" in search.fit(X[:150], Y[:150]).cv_results_

    several = ["accuracy", "f1"]
    assert prunes(GridSearchCV(SVC()))
    assert prunes(GridSearchCV(SVC(), scoring=several, refit="f1"))
    assert not prunes(GridSearchCV(SVC(), prune=False))
    assert not prunes(GridSearchCV(SVC(), refit=lambda results: 0))
    assert not prunes(GridSearchCV(SVC(), scoring=several, refit=False))
    assert not prunes(GridSearchCV(SVC(), {"C": [1, 2]}))
    assert not prunes(RandomizedSearchCV(SVC(), {"C": [1, 2]}, n_iter=2))
    with pytest.raises(ValueError, match="'prune' parameter of GridSearchCV must be None"):
        prunes(GridSearchCV(SVC(), prune="yes"))


def test_its_own_grid_is_refined_around_the_winner():
    results = GridSearchCV(SVC(), cv=3).fit(X[:300], Y[:300]).cv_results_
    ratios = np.log2(results["param_C"].data / results["param_C"].data[1])
    assert 2 <= np.count_nonzero(np.isclose(ratios[1:] % 2, 1)) <= 4


def test_with_several_metrics_and_no_refit_each_ones_winner_is_kept():
    options = {"scoring": ["recall", "accuracy"], "refit": False}
    grid = {"class_weight": [{0: 50}, None, {1: 50}], "gamma": [0.01, 6]}
    full, results = (
        GridSearchCV(SVC(C=0.3), grid, prune=prune, **options).fit(X, Y).cv_results_
        for prune in (False, True)
    )
    for metric in options["scoring"]:
        assert not results["pruned"][full[f"rank_test_{metric}"].argmin()]


def test_any_estimator_is_pruned_and_by_its_weights():
    grid, weights = {"C": 10.0 ** np.arange(-7, 3)}, 1 + 9.0 * Y
    full, search = (
        GridSearchCV(svm.LinearSVC(dual=False), grid, prune=prune).fit(X, Y, sample_weight=weights)
        for prune in (False, True)
    )
    assert search.best_params_ == full.best_params_
    assert search.cv_results_["pruned"][0]


def test_a_hard_margin_can_end_a_path():
    search = GridSearchCV(SVC(gamma=1), {"C": [1e-3, 0.1, 1, np.inf]}, prune=True).fit(
        X[:99], Y[:99]
    )
    assert np.isfinite(search.cv_results_["split0_test_score"]).all()


def test_the_folds_that_train_on_most_rows_go_first():
    search = GridSearchCV(SVC(), GRID, cv=theirs.TimeSeriesSplit(), prune=True).fit(X, Y)
    was_run = ~np.isnan(splits(search.cv_results_))
    assert was_run[:, 4].sum() > was_run[:, 0].sum()


def test_leave_one_out_prunes_nothing():
    search = GridSearchCV(SVC(gamma=0.1), {"C": [1e-3, 1]}, cv=LeaveOneOut(), prune=True)
    assert not search.fit(X[:60], Y[:60]).cv_results_["pruned"].any()


def test_the_heat_map_crosses_out_pruned_cells():
    pytest.importorskip("matplotlib")
    search = GridSearchCV(SVC(), GRID, prune=True).fit(X, Y)
    ax, pruned = (
        plot.search(search, ax=plot._style.new_figure().subplots()),
        search.cv_results_["pruned"],
    )
    assert len(ax.collections[0].get_offsets()) == np.count_nonzero(pruned)
    assert np.ma.count(ax.images[0].get_array()) == np.count_nonzero(~pruned)
