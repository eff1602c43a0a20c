"""Searches around other libraries' steps, which may work in place, draw numbers or take weights."""

import pickle
import random
import time
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, datasets, svm
from sklearn import model_selection as theirs
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import EfficiencyWarning, UnsetMetadataPassedError
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fastsvm import SVC, SVR, KernelRidge
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut, _chains, cv_error
from tests.samples import blobs

GRID = {"svc__C": [1, 3, 10]}


class Scribbler(TransformerMixin, BaseEstimator):
    """Overwrites all that it is given."""

    def fit(self, X, y, marks=None, table=None):
        for values in y, marks, table:
            if values is not None:
                values *= 2
        return self

    def transform(self, X):
        X *= 2
        return X


@pytest.mark.sweep
@pytest.mark.parametrize("convert", [np.array, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("machine", [SVR(), KernelRidge()], ids=repr)
def test_nothing_that_is_passed_is_altered(machine, convert):
    X = blobs(24)[0]
    given = X, y, weights, marks, table = convert(X), X[:, 0].copy(), *np.ones((2, 24)), np.ones(3)
    steps = [("scribble", Scribbler()), ("scale", StandardScaler(copy=False, with_mean=False))]
    model, before = Pipeline([*steps, ("last", machine)]), pickle.dumps(given)
    params = {"sample_weight": weights, "scribble__marks": marks, "scribble__table": table}
    for grid in None, {"last__tol": [1e-3, 1e-4]}:
        GridSearchCV(model, grid, cv=2, return_train_score=True, n_jobs=1).fit(X, y, **params)
    for cv in 2, LeaveOneOut():
        cv_error(model, X, y, cv=cv, sample_weight=weights, n_jobs=1)
    in_place = TransformedTargetRegressor(machine, transformer=StandardScaler(copy=False))
    GridSearchCV(in_place, cv=2, n_jobs=1).fit(X, y)
    assert pickle.dumps(given) == before


def test_a_step_that_works_in_place_changes_no_score():
    X, y = blobs(40)
    for machine in SVR(), KernelRidge(kernel="rbf"):
        first, second = (
            GridSearchCV(
                make_pipeline(StandardScaler(copy=copy), machine), {}, return_train_score=True
            ).fit(5 * X + 9, y)
            for copy in (True, False)
        )
        for name in "mean_train_score", "mean_test_score":
            assert_array_equal(first.cv_results_[name], second.cv_results_[name])
        assert_array_equal(first.predict(5 * X + 9), second.predict(5 * X + 9))


class Counted(StandardScaler):
    fits = 0

    def fit(self, X, y=None, sample_weight=None):
        Counted.fits += 1
        return super().fit(X, y, sample_weight)


def weighted(scaler=True, machine=True, make=SVC):
    """Its requests are explicit, as their defaults vary between releases of scikit-learn."""
    last = make(tol=1e-8, gamma=0.3).set_fit_request(sample_weight=machine)
    first = Counted().set_fit_request(sample_weight=scaler)
    return make_pipeline(first, last)


def weighing():
    return {"scoring": make_scorer(accuracy_score).set_score_request(sample_weight=True)}


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("weights", [None, np.arange(120) % 3])
def test_a_pipeline_with_the_installed_defaults_fits_its_steps_once_a_fold(routing, weights):
    with config_context(enable_metadata_routing=routing):
        models = [weighted() if routing else make_pipeline(Counted(), SVC())]
        models += [weighted().set_params(transform_input=["X_val"])] if routing else []
        for model in models:
            Counted.fits = 0
            search = GridSearchCV(model, GRID, refit=False, **weighing() if routing else {})
            search.fit(*blobs(), sample_weight=weights)
            assert Counted.fits == 5


def test_losing_the_shared_steps_is_never_silent(monkeypatch):
    monkeypatch.setattr(_chains, "prepare", lambda *_: 1 / 0)
    with pytest.warns(EfficiencyWarning, match="fitted again.*ZeroDivisionError"):
        search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), GRID).fit(*blobs())
    assert search.best_score_ > 0.6


@pytest.mark.parametrize("scaler", [False, True])
@pytest.mark.parametrize("machine", [False, True])
def test_routed_weights_go_where_scikit_learn_sends_them(scaler, machine):
    (X, y), weights = blobs(60, spread=2), np.arange(60) % 5 * 3.0
    folds = list(KFold(3).split(X))
    with config_context(enable_metadata_routing=True):
        ours, reference = (weighted(scaler, machine, make) for make in (SVC, svm.SVC))
        found, expected = (
            make(model, GRID, cv=folds, **weighing()).fit(X, y, sample_weight=weights)
            for make, model in [(GridSearchCV, ours), (theirs.GridSearchCV, reference)]
        )
        assert_allclose(*(one.cv_results_["mean_test_score"] for one in (found, expected)))
        options = {"cv": folds, "method": "decision_function"}
        for model, plain in (ours, reference), (ours[-1], reference[-1]):
            is_wanted = machine or (scaler and model is ours)
            params = {"sample_weight": weights} if is_wanted else {}
            assert_allclose(
                cv_error(
                    model, X, y, loss=lambda y, _: y, sample_weight=weights, **options
                ).predictions,
                theirs.cross_val_predict(plain, X, y, params=params, **options),
                atol=1e-4,
            )


@pytest.mark.parametrize("scoring", [None, "roc_auc", ["accuracy", "f1"]], ids=str)
@pytest.mark.parametrize("steps", [[], [StandardScaler()]], ids=len)
def test_weights_that_nobody_requests_fare_as_in_the_installed_scikit_learn(steps, scoring):
    """From 1.10 they reach every step and scorer, and before that they are refused."""

    def scores(search, make):
        model = make_pipeline(*steps, make(tol=1e-8, gamma=0.3))
        model, grid = (model, GRID) if steps else (model[0], {"C": [1, 9]})
        try:
            found = search(model, grid, scoring=scoring, refit=False, error_score="raise").fit(
                *blobs(60, spread=2), sample_weight=np.arange(60) % 5 + 0.5
            )
        except UnsetMetadataPassedError:
            return -1
        return [values for name, values in found.cv_results_.items() if "mean_test" in name]

    with config_context(enable_metadata_routing=True):
        assert_allclose(scores(GridSearchCV, SVC), scores(theirs.GridSearchCV, svm.SVC))


def test_weights_that_are_neither_requested_nor_declined_raise_as_in_scikit_learn():
    with config_context(enable_metadata_routing=True):
        model = SVC().set_fit_request(sample_weight=None)
        with pytest.raises(UnsetMetadataPassedError):
            cv_error(model, *blobs(), sample_weight=np.ones(120))
        with pytest.raises(UnsetMetadataPassedError):
            GridSearchCV(model, {}).fit(*blobs(), sample_weight=np.ones(120))


class Noisy(TransformerMixin, BaseEstimator):
    """Draws from both global generators, and gives other threads the time to do so in between."""

    def fit(self, X, y=None):
        first = np.random.rand(X.shape[1])  # noqa: NPY002
        time.sleep(0.002)
        self.scales_ = first + np.random.rand(X.shape[1]) * random.random()  # noqa: NPY002
        return self

    def transform(self, X):
        return X * self.scales_ + np.random.rand(*X.shape) / 10  # noqa: NPY002


def seed():
    np.random.seed(0)  # noqa: NPY002
    random.seed(0)


@pytest.mark.parametrize("cv", [4, LeaveOneOut()], ids=str)
@pytest.mark.parametrize("machine", [SVR(), KernelRidge()], ids=repr)
def test_steps_that_draw_global_numbers_score_the_same_after_the_same_seed(machine, cv):
    def scores(n_jobs, **config):
        model, grid = Pipeline([("noisy", Noisy()), ("last", machine)]), {"last__gamma": [0.1, 1]}
        search = GridSearchCV(model, grid, scoring="neg_mean_squared_error", cv=cv, n_jobs=n_jobs)
        seed()
        with joblib.parallel_config(**config):
            search.fit(X, X[:, 0])
        return [*search.cv_results_["mean_test_score"], *search.best_estimator_[0].scales_]

    X = blobs(8)[0]
    assert (alone := scores(1)) == scores(None) == scores(2) == scores(4, backend="threading")
    assert alone == scores(3, require="sharedmem") == scores(2, prefer="threads")


def test_a_search_neither_seeds_nor_rewinds_the_generators_and_leaves_the_filters():
    def note(X):
        draws.append((np.random.rand(), random.random()))  # noqa: NPY002
        assert warnings.filters == filters
        return X

    draws, filters = [], list(warnings.filters)
    seed()
    model = make_pipeline(FunctionTransformer(note), SVC())
    GridSearchCV(model, cv=2, n_jobs=2, error_score="raise").fit(*blobs(30))
    note(None)
    seed()
    assert draws == [(np.random.rand(), random.random()) for _ in draws]  # noqa: NPY002


@pytest.mark.parametrize("row", [list, np.array])
def test_a_step_that_edits_the_rows_of_a_list_gets_copies(row):
    def double(rows):
        for one in rows:
            one[0] *= 2
        return np.array(rows)

    X, y = blobs(30)
    rows = [*map(row, X)]
    GridSearchCV(make_pipeline(FunctionTransformer(double), SVC()), GRID).fit(rows, y)
    assert_array_equal(rows, X)


def test_a_wrapper_gives_dask_no_work_while_the_others_wait_for_it():
    def backend(X):
        assert isinstance(
            joblib.parallel.get_active_backend()[0], joblib.parallel.SequentialBackend
        )
        return X

    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp://"}
    model = make_pipeline(FunctionTransformer(backend), SVC())
    with (
        distributed.Client(processes=False, n_workers=1, dashboard_address=None, **local),
        joblib.parallel_config(backend="dask"),
    ):
        assert cv_error(model, *blobs(30), cv=2).error < 0.5


def test_liblinears_generator_is_used_by_one_step_at_a_time():
    X, y = datasets.make_classification(100, 200, n_informative=10, n_redundant=50, random_state=0)
    selector = SelectFromModel(svm.LinearSVC(penalty="l1", tol=0.05, random_state=0))
    options = {"method": "decision_function", "loss": lambda y, _: y, "cv": 6}
    first, *others = (
        cv_error(make_pipeline(selector, SVC()), X, y, n_jobs=n_jobs, **options).predictions
        for n_jobs in (1, 6, 6, 6)
    )
    for other in others:
        assert_array_equal(other, first)


def test_a_nested_search_on_threads_does_not_wait_for_the_outer_one():
    search = GridSearchCV(make_pipeline(Noisy(), SVC()), GRID, cv=2, n_jobs=2)
    errors = {seed() or cv_error(search, *blobs(40), cv=2, n_jobs=1).error for _ in range(2)}
    assert len(errors) == 1


@pytest.mark.parametrize("backend", [{}, {"backend": "loky"}, {"backend": "threading"}], ids=str)
@pytest.mark.parametrize(
    "model", [SVC(), SVC(kernel=lambda A, B: A @ B.T), svm.SVC()], ids=range(3)
)
def test_shared_memory_can_be_required(model, backend):
    def score(model, X, y):
        calls.append(model.score(X, y))
        return calls[-1]

    calls = []
    with joblib.parallel_config(require="sharedmem", **backend):
        search = GridSearchCV(model, {"C": [1, 2]}, scoring=score, n_jobs=2).fit(*blobs(40))
    assert len(calls) == 10
    assert search.cv_results_["mean_test_score"].mean() == pytest.approx(np.mean(calls))
