import inspect
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, svm
from sklearn import model_selection as theirs
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import SVC, SVR, KernelRidge, NuSVC, NuSVR, OneClassSVM
from fastsvm.kernels import RBF, Linear
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut
from tests.kernels.test_functions import Spy
from tests.oracles import assert_certified
from tests.processes import run_python
from tests.samples import blobs

GRID = {"C": [10, 0.1, 1], "gamma": [0.1, 1.0]}
EXACT = {"tol": 1e-8}
SEARCHES = GridSearchCV, theirs.GridSearchCV


def assert_same_results(ours, expected, **tolerance):
    assert list(ours.cv_results_) == list(expected.cv_results_)
    for name, values in expected.cv_results_.items():
        if name.startswith("param_"):
            assert ours.cv_results_[name].tolist() == values.tolist()
        elif name.startswith(("split", "mean", "std")) and not name.endswith("time"):
            assert_allclose(
                ours.cv_results_[name], values, err_msg=name, **tolerance or {"rtol": 0}
            )
        elif name.startswith("rank"):
            assert_array_equal(ours.cv_results_[name], values)
    for name in ("best_params_", "best_index_", "n_splits_", "multimetric_", "n_features_in_"):
        assert getattr(ours, name, None) == getattr(expected, name, None)


def support_share(model, X, y=None):
    last = model[-1] if hasattr(model, "steps") else model
    return {"vectors": len(last.support_), "sum": model.decision_function(X).sum()}


def named(X):
    return pd.DataFrame(X, columns=list("abcd"))


@pytest.mark.parametrize(
    ("estimator", "grid", "options", "convert"),
    [
        (SVC(**EXACT), GRID, {"return_train_score": True}, np.asarray),
        (SVC(**EXACT), GRID, {"scoring": ["f1_macro", "accuracy"], "refit": "accuracy"}, named),
        (SVC(**EXACT), GRID, {"cv": LeaveOneOut(), "refit": lambda results: 2}, np.asarray),
        (
            SVC(**EXACT),
            {"C": [1, 4], "class_weight": [None, {0: 5}]},
            {"cv": theirs.TimeSeriesSplit(2)},
            list,
        ),
        (SVC(**EXACT, probability=True), {"C": [1, 4]}, {"scoring": "neg_log_loss"}, np.asarray),
        (
            SVC(**EXACT),
            [{"kernel": [RBF() + Linear()], "kernel__k1__gamma": [1, 2]}, GRID],
            {},
            named,
        ),
        (SVC(**EXACT, kernel="precomputed"), {"C": [1, 4]}, {}, RBF(0.1)),
        (
            NuSVC(**EXACT),
            {"nu": [0.2, 0.5], "gamma": [0.3]},
            {"scoring": support_share, "refit": False},
            named,
        ),
        (SVR(**EXACT), GRID | {"epsilon": [0.1, 0.3]}, {"cv": KFold(3)}, np.asarray),
        (NuSVR(**EXACT), {"C": [1, 4], "nu": [0.3, 0.6]}, {}, np.asarray),
        (
            OneClassSVM(**EXACT),
            {"nu": [0.2, 0.5]},
            {"scoring": support_share, "refit": "sum"},
            named,
        ),
        (
            KernelRidge(kernel="rbf"),
            {"alpha": [1, 0.1]},
            {"cv": LeaveOneOut(), "scoring": "neg_mean_squared_error"},
            named,
        ),
        (
            svm.SVC(**EXACT),
            {"C": [0.1, 1]},
            {"scoring": {"a": "accuracy"}, "refit": "a"},
            named,
        ),
        (
            Pipeline(
                [
                    ("first", make_column_transformer((StandardScaler(), ["a", "c"]))),
                    ("svc", SVC(**EXACT)),
                ]
            ),
            {"first__remainder": ["drop", "passthrough"], "svc__C": [1, 4]},
            {"scoring": support_share, "refit": "sum"},
            named,
        ),
        (
            Pipeline([("first", StandardScaler()), ("last", SVC(**EXACT))]),
            {
                "first": ["passthrough", FunctionTransformer(np.tanh)],
                "last": [SVC(**EXACT), svm.SVC(**EXACT)],
                "last__C": [1, 4],
            },
            {},
            np.asarray,
        ),
    ],
)
def test_the_results_are_scikit_learns(estimator, grid, options, convert):
    X, y = blobs(24 if isinstance(options.get("cv"), LeaveOneOut) else 60, classes=3)
    ours, expected = (make(estimator, grid, **options).fit(convert(X), y) for make in SEARCHES)
    assert_same_results(ours, expected, atol=2e-5)
    if ours.refit:
        assert_allclose(ours.predict(convert(X)), expected.predict(convert(X)), atol=1e-9)


def test_parameters_are_scikit_learns():
    ours = inspect.signature(GridSearchCV).parameters
    for name, parameter in inspect.signature(theirs.GridSearchCV).parameters.items():
        assert ours[name].kind == parameter.kind
        assert name == "param_grid" or repr(ours[name].default) == repr(parameter.default)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([GridSearchCV(SVR(), {"C": [0.1, 1.0]}, cv=2, error_score="raise")])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_fits_and_scorers_and_groups_reach_an_integer_cv(routing):
    (X, y), metadata = blobs(90), {"sample_weight": np.arange(90) % 4, "groups": np.arange(90) % 7}
    with config_context(enable_metadata_routing=routing):
        model, scorer = SVC(**EXACT), make_scorer(accuracy_score)
        if routing:
            model.set_fit_request(sample_weight=True), scorer.set_score_request(sample_weight=True)
        ours = GridSearchCV(model, GRID, cv=3, scoring=scorer).fit(X, y, **metadata)
        folds = KFold(3, shuffle=False, stratify=True)
        expected = theirs.GridSearchCV(model, GRID, cv=folds, scoring=scorer).fit(X, y, **metadata)
    assert_same_results(ours, expected)


def test_a_scorer_that_takes_no_weights_gets_a_warning():
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        GridSearchCV(SVC(), {}, scoring=lambda model, X, y: 1).fit(
            *blobs(), sample_weight=np.ones(120)
        )


def test_every_fit_is_certified_on_its_own_training_rows():
    def audit(model, X, y):
        if len(y) != 400:  # the held-out rows
            return 0
        assert_certified(model, X, y)
        return 1

    grid = {"C": [0.01, 1, 100, 1e4], "gamma": [1e-3, 0.05]}
    options = {"scoring": audit, "return_train_score": True, "error_score": "raise", "cv": KFold(3)}
    search = GridSearchCV(SVC(), grid, **options).fit(*blobs(600, 40, classes=3))
    assert_array_equal(search.cv_results_["mean_train_score"], np.ones(8))


def test_kernel_values_serve_every_c_and_fold_and_earlier_steps_every_candidate():
    class Counted(StandardScaler):
        def fit(self, X, y=None):
            fits.append(len(X))
            return super().fit(X)

    (X, y), fits = blobs(1000), []
    GridSearchCV(SVC(kernel=(spy := Spy())), {"C": [0.1, 1, 10, 100]}, refit=False, n_jobs=1).fit(
        X, y
    )
    assert sum(spy.sizes) < 2 * 1000**2
    grid = {f"svc__{name}": values for name, values in GRID.items()}
    GridSearchCV(make_pipeline(Counted(), SVC()), grid).fit(X, y)
    assert fits == [800] * 5 + [1000]


def test_each_c_starts_from_the_last():
    def steps(model, X, y):
        return model.certificate_.n_iter

    grid, data = {"C": [1, 1.0001]}, blobs(400)
    cold, warm = GridSearchCV(SVC(), grid, scoring=steps).fit(*data).cv_results_["mean_test_score"]
    assert warm < cold / 5


def decisions(model, X, y):
    return model.decision_function(X).sum()


@pytest.mark.parametrize("scoring", ["roc_auc", decisions])
def test_results_depend_on_neither_cores_nor_memory_nor_backend(scoring):
    def search(cache_size=None, **options):
        model = SVC(cache_size=cache_size, tol=0.1)
        return GridSearchCV(
            model, {"C": [1, 9], "gamma": [0.01, 0.02]}, scoring=scoring, **options
        ).fit(*blobs(500, 40))

    expected = search(n_jobs=1)
    assert_same_results(search(0.05, n_jobs=5), expected)
    for backend in ("loky", "threading", "multiprocessing", "sequential"):
        with joblib.parallel_config(backend=backend):
            assert_same_results(search(n_jobs=2), expected)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_results_also_when_a_worker_dies(tmp_path):
    (tmp_path / "alive").touch()
    script = f"""
        import os, joblib
        from distributed import Client, LocalCluster
        from fastsvm.model_selection import GridSearchCV

        def search(deadly=False):
            def score(model, X, y):
                open(f"{tmp_path}/{{os.getpid()}}.pid", "w").close()
                if deadly and model.gamma == 1 and os.path.exists("{tmp_path}/alive"):
                    try:
                        os.remove("{tmp_path}/alive")
                    finally:
                        os._exit(1)
                return model.decision_function(X).sum()

            grid = {{"C": [0.1, 1, 10], "gamma": [0.01, 0.1, 1, 3]}}
            found = GridSearchCV(SVC(), grid, scoring=score).fit(*blobs(600))
            return found.cv_results_["mean_test_score"].tolist()

        options = {{"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}}
        with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
            with joblib.parallel_config(backend="dask"):
                results = search(), search(deadly=True)
        assert not os.path.exists("{tmp_path}/{{}}.pid".format(os.getpid()))
        assert results == (search(),) * 2
    """
    run_python(script)
    assert len(list(tmp_path.glob("*.pid"))) >= 3


@pytest.mark.slow
def test_each_worker_gets_the_data_once_and_it_outlives_all_that_held_it(tmp_path):
    (tmp_path / "deadly.py").write_text(
        f"""if True:
        import os, pathlib
        LOG = pathlib.Path({str(tmp_path)!r})

        class Score:
            "It travels with the rows."
            def __init__(self, kills):
                self.kills = kills
            def __setstate__(self, state):
                vars(self).update(state)
                with open(LOG / f"{{os.getpid()}}.received", "a") as file:
                    file.write("x")
            def __call__(self, model, X, y):
                if self.kills and model.gamma == 1 and not (LOG / "killed").exists():
                    (LOG / "killed").touch()
                    for pid in sorted(self.kills, key=lambda pid: pid == os.getpid()):
                        os.kill(pid, 9)
                return model.score(X, y)
        """
    )
    script = f"""
        import os, sys, time, dask, joblib
        sys.path.append({str(tmp_path)!r})
        from deadly import LOG, Score
        from distributed import Client, LocalCluster
        from fastsvm.model_selection import GridSearchCV

        def search(kills=()):
            grid = {{"C": [0.01, 0.1, 1, 10], "gamma": [0.01, 0.03, 0.1, 0.3, 1, 3]}}
            found = GridSearchCV(SVC(), grid, scoring=Score(kills), prune=True)
            found.fit(*blobs(600))
            return str(found.cv_results_["mean_test_score"].tolist())

        # As in a long search, Dask looks for spare copies to drop between the stages of pruning.
        dask.config.set({{"distributed.scheduler.active-memory-manager.interval": "5ms"}})
        options = {{"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}}
        with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
            with joblib.parallel_config(backend="dask"):
                first = search()
                logs = [path for path in LOG.glob("*.received") if int(path.stem) != os.getpid()]
                assert [path.read_text() for path in logs] == ["x", "x"], logs
                assert search(kills=[int(path.stem) for path in logs]) == first
            deadline = time.monotonic() + 60
            while left := list(cluster.scheduler.tasks):
                assert time.monotonic() < deadline, left
                time.sleep(0.05)
        assert first == search()
        assert (LOG / "killed").exists()
    """
    run_python(script)
    assert not (tmp_path / "alive").exists()


def test_failed_fits_and_scores_follow_error_score():
    data, grid = blobs(), {"C": [1, -1, 2]}
    with pytest.warns(FitFailedWarning, match=r"(?s)5 fits failed out of a total of 15.*'C'"):
        results = GridSearchCV(SVC(), grid, error_score=-7).fit(*data).cv_results_
    assert (results["mean_test_score"][1], results["rank_test_score"][1]) == (-7, 3)
    with pytest.raises(ValueError, match="'C' parameter"):
        GridSearchCV(SVC(), grid, error_score="raise").fit(*data)
    with pytest.raises(ValueError, match=r"(?s)All the 5 fits failed.*NaN"):
        GridSearchCV(SVC(), {}).fit(data[0] * np.nan, data[1])
    with pytest.warns(UserWarning, match="Scoring failed"):
        assert (
            GridSearchCV(SVC(), {}, scoring="neg_log_loss", error_score=0).fit(*data).best_score_
            == 0
        )
    with pytest.raises(ValueError, match="Invalid parameter 'c'"):
        GridSearchCV(SVC(), {"c": [1]}).fit(*data)
    with pytest.raises(ValueError, match="refit must be set"):
        GridSearchCV(SVC(), {}, scoring=["accuracy", "f1"]).fit(*data)


def test_fits_that_stop_short_start_cold_and_warn_once():
    model, data = SVC(max_iter=20), blobs()
    with pytest.warns(ConvergenceWarning, match="30 of 30 fits.*max_iter") as caught:
        ours = GridSearchCV(model, GRID, refit=False).fit(*data)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert_same_results(
            ours, theirs.GridSearchCV(model, GRID, refit=False).fit(*data), atol=0.02
        )
    assert len(caught) == 1


def test_progress_and_pickling(capsys):
    X, y = blobs()
    search = GridSearchCV(SVC(), GRID, cv=KFold(3), verbose=1).fit(X, y)
    assert "18/18" in capsys.readouterr().err
    stored = pickle.dumps(search)
    assert b"fastsvm.model_selection._" not in stored
    assert_array_equal(pickle.loads(stored).decision_function(X), search.decision_function(X))


def test_a_step_that_works_in_place_does_not_reach_a_scorer_twice():
    X, y = blobs(80)
    model, grid = make_pipeline(StandardScaler(copy=False), SVC(**EXACT)), {"svc__C": [1, 4]}
    options = {"scoring": support_share, "refit": False}
    both = (make(model, grid, **options).fit(5 * X + 9, y) for make in SEARCHES)
    assert_same_results(*both, atol=1e-5)


class Forgetful(FunctionTransformer):
    """Like a target encoder, it gives its training rows other values while it fits."""

    def fit_transform(self, X, y):
        return self.fit(X).transform(X) + y[:, None]


def test_training_scores_are_of_transformed_rows():
    X, y = blobs(80, spread=5)
    model, grid = Pipeline([("code", Forgetful()), ("svc", SVC(**EXACT))]), {"svc__C": [1, 4]}
    both = (make(model, grid, return_train_score=True).fit(X, y) for make in SEARCHES)
    assert_same_results(*both)


@pytest.mark.parametrize("cv", [3, LeaveOneOut()])
def test_fits_do_not_share_a_generator(cv):
    X, y = blobs(30)
    model = SVC(**EXACT, probability=True, random_state=np.random.RandomState(0))
    options = {"cv": cv, "scoring": lambda model, X, y: model.predict_proba(X)[:, 0].mean()}
    both = (make(model, {"C": [1, 4]}, **options).fit(X, y) for make in SEARCHES)
    assert_same_results(*both, atol=1e-4)


def test_weights_reach_the_scorers_that_take_them_and_a_nested_last_step():
    (X, y), weights = blobs(80, spread=5), np.arange(80) % 4 + 0.5
    scoring = {"own": lambda model, X, y: model.score(X, y), "accuracy": "accuracy"}
    nested = Pipeline([("outer", Pipeline([("inner", SVC(**EXACT))]))])
    search = GridSearchCV(
        nested, {"outer__inner__C": [4]}, scoring=scoring, refit=False, cv=KFold()
    )
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        results = search.fit(X, y, sample_weight=weights).cv_results_
    train, test = next(KFold().split(X))
    model = SVC(**EXACT, C=4).fit(X[train], y[train], weights[train])
    assert results["split0_test_own"] == model.score(X[test], y[test])
    assert results["split0_test_accuracy"] == model.score(X[test], y[test], weights[test])


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (SVC(gamma=1), {"C": [1, np.ones(2), 1j]}),
        (SVC(gamma=1), {"kernel": ["rbf", lambda A, B: 1 / 0]}),
        (KernelRidge(), {"alpha": [1, [[1], 2]]}),
    ],
)
def test_leave_one_out_gives_failures_the_error_score(model, grid):
    search = GridSearchCV(model, grid, cv=LeaveOneOut(), scoring="neg_mean_squared_error", n_jobs=1)
    with pytest.warns(FitFailedWarning):
        means = search.fit(*blobs(12)).cv_results_["mean_test_score"]
    assert np.isfinite(means[0])
    assert np.isnan(means[1:]).all()


@pytest.mark.parametrize("cv", [3, LeaveOneOut()])
def test_accuracy_is_no_score_for_a_regressor(cv):
    search = GridSearchCV(KernelRidge() if cv != 3 else SVR(), {}, scoring="accuracy", cv=cv)
    with pytest.raises(ValueError, match="continuous"):
        search.set_params(error_score="raise").fit(*blobs(12))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_linear_model_whose_terms_cancel_is_scored_as_it_predicts():
    X, y = blobs(200, 4)
    X[:, -1] += 2e7
    mean_value = make_scorer(lambda _, values: values.mean(), response_method="decision_function")
    ours, expected = (
        search(OneClassSVM(kernel="linear"), {"nu": [0.3]}, scoring=mean_value, cv=3).fit(X, y)
        for search in SEARCHES
    )
    assert_same_results(ours, expected, rtol=0, atol=1e-3)
