"""`RandomizedSearchCV` against scikit-learn's, and what both searches tell its callbacks."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import loguniform
from sklearn import model_selection as theirs
from sklearn import svm
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import SVC, SVR
from fastsvm.model_selection import GridSearchCV, RandomizedSearchCV, cv_error
from tests.samples import blobs
from tests.solves import record_solves

X, Y = blobs(120, classes=3)
SPACE = {"C": loguniform(0.1, 100), "gamma": [0.03, 0.3]}


@pytest.mark.parametrize("space", [SPACE, [SPACE, {"kernel": ["linear"], "C": [1, 5]}]])
def test_it_draws_and_scores_as_scikit_learn_does(space):
    options = {"n_iter": 9, "random_state": 3, "cv": 3, "return_train_score": True}
    found = RandomizedSearchCV(SVC(tol=1e-7), space, **options).fit(X, Y)
    expected = theirs.RandomizedSearchCV(svm.SVC(tol=1e-7), space, **options).fit(X, Y)
    assert isinstance(found, theirs.RandomizedSearchCV)
    assert found.cv_results_.keys() == expected.cv_results_.keys()
    assert found.cv_results_["params"] == expected.cv_results_["params"]
    for name in "mean_test_score", "mean_train_score":
        assert_allclose(found.cv_results_[name], expected.cv_results_[name])
    assert_array_equal(found.predict(X), expected.predict(X))


def test_no_seed_is_a_fixed_one_and_equal_kernels_share_a_solve(monkeypatch):
    solves, search = record_solves(monkeypatch), RandomizedSearchCV(SVC(), SPACE, cv=3, refit=False)
    first = search.fit(X, Y).cv_results_["params"]
    assert len(solves) == 2 * 3
    assert clone(search).fit(X, Y).cv_results_["params"] == first


def test_it_nests_with_groups_and_weights():
    search, groups = RandomizedSearchCV(SVC(), SPACE, n_iter=3, cv=2), np.arange(120) % 9
    assert cv_error(search, X, Y, cv=3, groups=groups, sample_weight=1 + Y).error < 0.6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"param_distributions": None}, "must be a dict or a list of dicts"),
        ({"param_distributions": {"C": 1}}, "not iterable or a distribution"),
        ({"n_iter": 0}, "'n_iter' parameter"),
        ({"n_iter": 10**12}, "limits are 1,000,000 candidates"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        RandomizedSearchCV(SVC(), SPACE).set_params(**options).fit(X, Y)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [RandomizedSearchCV(SVR(), {"C": [0.1, 1, 3]}, n_iter=2, cv=2, error_score="raise")]
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture
def recorder():
    callback = pytest.importorskip("sklearn.callback")

    class Recorder(callback.FitCallback):
        def __init__(self):
            self.events, self.threads = [], set()

        def note(self, hook, context, X=None):
            self.events.append((hook, context.task_name, context.task_id, np.shape(X)))
            self.threads.add(threading.get_ident())

        def setup(self, estimator, context):
            self.note("setup", context)

        def on_fit_task_begin(self, estimator, context, *, X=None):
            self.note("begin", context, X)

        def on_fit_task_end(self, estimator, context, *, X=None):
            self.note("end", context, X)

        def teardown(self, estimator, context):
            self.note("teardown", context)

    return Recorder


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("name", ["GridSearchCV", "RandomizedSearchCV"])
def test_callbacks_hear_of_the_tasks_that_scikit_learn_reports(name, refit, recorder):
    options = {"cv": 3, "refit": refit}
    grid, ours, expected = {"C": np.logspace(-1, 1, 10)}, recorder(), recorder()
    make = {"GridSearchCV": GridSearchCV, "RandomizedSearchCV": RandomizedSearchCV}[name]
    make(SVC(), grid, n_jobs=2, **options).set_callbacks(ours).fit(X, Y)
    getattr(theirs, name)(svm.SVC(), grid, **options).set_callbacks(expected).fit(X, Y)
    assert sorted(ours.events) == sorted(expected.events)
    assert ours.events[:3] + ours.events[-3:] == expected.events[:3] + expected.events[-3:]
    assert ours.threads == {threading.get_ident()}


def test_callbacks_hear_only_of_the_fits_that_pruning_leaves(recorder):
    search = GridSearchCV(SVC(), cv=3).set_callbacks(heard := recorder()).fit(*blobs(400))
    scores = [search.cv_results_[f"split{fold}_test_score"] for fold in range(3)]
    fits = [event for event in heard.events if event[:2] == ("end", "candidate-split-evaluation")]
    assert len(fits) == np.isfinite(scores).sum() < np.size(scores)


def test_a_callback_that_raises_stops_the_search_and_is_torn_down(recorder):
    class Impatient(recorder):
        def on_fit_task_end(self, estimator, context):
            raise TimeoutError

    search = GridSearchCV(SVC(), {"C": [1, 2]}).set_callbacks(heard := Impatient())
    with pytest.raises(TimeoutError):
        search.fit(X, Y)
    assert heard.events[-1][0] == "teardown"
    assert not hasattr(search, "cv_results_")


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.filterwarnings("ignore:The auto-propagated callbacks")  # by the pipeline, at the refit
def test_scikit_learns_progress_bar_runs(scaled, capsys):
    callback, _ = pytest.importorskip("sklearn.callback"), pytest.importorskip("rich")
    model = make_pipeline(StandardScaler(), SVC()) if scaled else SVC()
    GridSearchCV(model, {"svc__" * scaled + "C": [1, 2]}).set_callbacks(callback.ProgressBar()).fit(
        X, Y
    )
    assert "GridSearchCV" in capsys.readouterr().out
