"""A search that is given no grid, as a property over estimators, kernels, units and wrappers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, datasets, svm
from sklearn import model_selection as theirs
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingClassifier, StackingRegressor, VotingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import kernels as processes
from sklearn.linear_model import LinearRegression
from sklearn.metrics import make_scorer, r2_score
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from fastsvm import SVC, SVR, KernelNeighborsClassifier, KernelRidge, KernelRidgeCV, NuSVC, NuSVR
from fastsvm import kernels as k
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut, cv_error
from tests.samples import blobs

FOLDS = KFold(3)


def searched(model, X, y, cv=FOLDS):
    return GridSearchCV(model, cv=cv, n_jobs=1, error_score="raise").fit(X, y)


def first_grid(model, X, y):
    """With equal scores, a search goes no further."""
    options = {"cv": FOLDS, "n_jobs": 1, "error_score": "raise", "refit": False}
    return GridSearchCV(model, scoring=lambda *_: 0.0, **options).fit(X, y)


def curved(model, rows=90, seed=0):
    """Positive features, and targets or labels that no line fits."""
    X = np.random.default_rng(seed).uniform(0.1, 2, (rows, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 3
    return X, y > np.median(y) if is_classifier(model) else y


def followed(search):
    """The best score but for that of the estimator as given."""
    return search.cv_results_["mean_test_score"][1:].max()


CURVED = [
    *(make(kernel="rbf") for make in (SVC, NuSVC, SVR, NuSVR, KernelRidge, KernelRidgeCV)),
    *(KernelRidge(kernel=name) for name in ("laplacian", "chi2", "poly")),
    SVC(kernel="poly", coef0=1),
    SVC(kernel=k.RBF(sigma=1)),
    SVC(kernel=k.Gaussian([[2, 1], [1, 2]])),
    NuSVC(kernel=k.Laplacian()),
    NuSVR(kernel=k.Matern(length_scale=[1, 2])),
    SVR(kernel=k.RBF().on(0) + 3 * k.Linear().on(1)),
    SVR(kernel=k.Matern().on(0) * k.ChiSquared().on(1)),
    KernelRidge(kernel=(k.Linear() + 1) ** 4),
    KernelRidge(kernel=k.RBF() + 0.5 * k.Intersection()),
    SVR(kernel=2 * processes.RationalQuadratic()),
    SVC(kernel=k.Function(processes.Matern()).on([0]) * k.RBF().on(1)),
    KernelNeighborsClassifier(),
    KernelNeighborsClassifier(kernel=k.RBF().on(0) + k.RBF().on(1)),
]


@pytest.mark.parametrize(("seed", "model"), list(enumerate(CURVED)), ids=repr)
@pytest.mark.sweep(most=8)
def test_it_fits_a_curve_as_well_in_any_units(seed, model):
    (X, y), rng = curved(model, seed=seed), np.random.default_rng(seed)
    sizes = 10 ** (rng.uniform(2, 5, 2) * [(-1) ** seed, -1])
    scaled = searched(model, X * sizes[0], y if is_classifier(model) else y * sizes[1])
    plain = searched(model, X, y)
    assert min(plain.best_score_, scaled.best_score_) > 0.85
    assert followed(scaled) == pytest.approx(followed(plain), abs=0.025)


@pytest.mark.parametrize(
    ("name", "power", "distance"),
    [
        ("rbf", 2, lambda a, b: (a - b) ** 2),
        ("laplacian", 1, lambda a, b: abs(a - b)),
        ("chi2", 1, lambda a, b: (a - b) ** 2 / (a + b)),
    ],
)
def test_widths_centre_on_the_median_of_the_kernels_own_distance(name, power, distance):
    X, y = curved(SVR(), 30)
    X[0] = 1e9  # which a mean would follow
    for unit in 1, 1e3:
        search = first_grid(KernelRidge(kernel=name), X * unit, y)
        gammas = sorted({params["gamma"] for params in search.cv_results_["params"][1:49]})
        median = np.median(distance(X[:, None], X).sum(axis=2)[np.triu_indices(30, 1)])
        assert_allclose(gammas, 2.0 ** np.arange(-5, 6, 2) / median / unit**power, rtol=1e-5)


def test_each_part_of_a_kernel_follows_its_own_columns():
    X, y = curved(SVR())
    frame = pd.DataFrame(X * [1e-4, 1e5], columns=["rate", "price"])
    search = searched(SVR(kernel=k.RBF().on("rate") * k.RBF().on("price")), frame, y)
    first, second = (search.best_params_[f"kernel__{part}__kernel__gamma"] for part in ("k1", "k2"))
    assert first / second == pytest.approx(1e18, rel=0.3)
    assert search.best_score_ > 0.95


@pytest.mark.sweep
@pytest.mark.parametrize("unit", [1e-6, 1, 1e3])
@pytest.mark.parametrize(
    ("model", "convert"),
    [
        (SVC(kernel="linear"), np.asarray),
        (SVC(kernel=k.Linear()), sparse.csr_array),
        (SVC(kernel="precomputed"), k.Linear()),
        (SVC(kernel=lambda A, B: A @ B.T), np.asarray),
        (NuSVC(kernel="linear"), np.asarray),
        (NuSVR(kernel="linear"), np.asarray),
        (KernelRidge(), np.asarray),
        (KernelRidgeCV(), np.asarray),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_large_column_of_noise_hides_no_signal_from_a_linear_kernel(model, convert, unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 3)) * [1, 1, 3e3]
    y = X[:, 0] + X[:, 1]
    search = GridSearchCV(model, cv=FOLDS, n_jobs=1, refit=False)
    assert search.fit(convert(X * unit), y > 0 if is_classifier(model) else y).best_score_ > 0.93


@pytest.mark.parametrize("make", [SVC, NuSVC, SVR, KernelRidge])
def test_a_precomputed_matrix_in_any_units(make):
    X, y = curved(model := make(kernel="precomputed"))
    plain, *scaled = (searched(model, size * k.RBF()(X), y).best_score_ for size in (1, 1e-9, 1e9))
    assert scaled == pytest.approx([plain, plain], abs=0.02)


@pytest.mark.parametrize(
    ("load", "model", "least"),
    [
        (datasets.load_wine, SVC(), 0.9),
        (datasets.load_wine, NuSVC(), 0.9),
        (datasets.load_wine, SVC(kernel="poly"), 0.9),
        (datasets.load_wine, SVC(C=np.inf, kernel=k.RBF(1e-5) + k.Linear()), 0.9),
        (datasets.load_wine, KernelNeighborsClassifier(4), 0.7),
        (datasets.load_breast_cancer, SVC(kernel="linear"), 0.95),
        (datasets.load_breast_cancer, NuSVC(kernel="linear"), 0.95),
        (datasets.load_diabetes, SVR(), 0.45),
        (datasets.load_diabetes, NuSVR(kernel="linear"), 0.45),
    ],
    ids=lambda value: getattr(value, "__name__", repr(value)),
)
@pytest.mark.sweep(most=4)
def test_on_raw_tables_it_starts_with_the_estimator_as_given(load, model, least):
    X, y = load(return_X_y=True)
    search = searched(model, X, y)
    first = search.cv_results_["params"][0]
    assert first == {name: model.get_params()[name] for name in search.best_params_}
    given = theirs.cross_val_score(model, X, y, cv=FOLDS).mean()
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(given, abs=0.006)
    assert search.best_score_ > least


@pytest.mark.parametrize(
    ("model", "name", "frequency"),
    [(SVC(), "gamma", 40), (KernelRidge(kernel="rbf"), "gamma", 25), (SVR(), "epsilon", 1)],
)
def test_it_goes_on_past_an_edge(model, name, frequency):
    X = np.random.default_rng(0).uniform(0, 3, (240, 1))
    y = np.sin(frequency * X[:, 0])
    search = searched(model, X, y > 0 if is_classifier(model) else y)
    values = [params[name] for params in search.cv_results_["params"][1:]]
    assert search.best_params_[name] not in values[:36]
    assert search.best_params_[name] < max(values)
    assert search.best_score_ > (0.8 if frequency > 1 else 0.999)


def test_it_goes_on_from_the_estimator_as_given_where_that_wins():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, 4, 200) * 1e4 + rng.uniform(0, 1, 200)]  # four far clusters
    search = searched(KernelRidge(kernel="rbf", gamma=0.1), X, np.sin(6 * (X[:, 0] % 1e4)))
    assert search.cv_results_["mean_test_score"][0] < 0.6 < 0.95 < search.best_score_


@pytest.mark.parametrize("make", [KernelRidge, KernelRidgeCV, SVC])
def test_it_jumps_the_plateau_that_a_large_column_of_noise_makes(make):
    X = np.random.default_rng(0).normal(size=(90, 3)) * [1, 1, 300]
    y = X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(size=90) / 4
    assert searched(make(kernel="rbf"), X, y > 0 if make is SVC else y).best_score_ > 0.85


@pytest.mark.parametrize("kernel", ["poly", "sigmoid", k.Linear() + k.RBF()], ids=str)
def test_one_wild_cell_hardly_moves_the_grid(kernel):
    def start(X):
        return first_grid(model, X, y).cv_results_["param_C"].max()

    (X, y), model = blobs(60), SVC(kernel=kernel)
    before, X[0, 0] = start(X), 300
    assert 0.5 < start(X) / before < 2


def test_the_grid_follows_the_class_weights():
    X, y = curved(SVC())
    plain, light = (searched(SVC(class_weight=dict.fromkeys([0, 1], w)), X, y) for w in (1, 2**-20))
    assert_allclose(
        *(one.cv_results_["mean_test_score"][1:43] for one in (plain, light)), atol=0.012
    )


@pytest.mark.parametrize(
    "model",
    [KernelRidge(kernel="rbf", solver="cg", max_iter=1), OneVsRestClassifier(NuSVC(max_iter=1))],
    ids=repr,
)
def test_only_the_winner_warns(model):
    with pytest.warns(ConvergenceWarning, match=r"^2 of \d+ fits") as caught:
        GridSearchCV(model, cv=2, n_jobs=1, refit=False).fit(*curved(model, 30))
    assert len(caught) == 1


def test_it_stops_short_of_a_perfect_fit_of_exact_targets():
    search = searched(SVR(), *curved(SVR()))
    assert search.best_score_ > 0.999
    assert len(search.cv_results_["params"]) < 80


def test_nu_on_a_raw_table_of_overlapping_classes(data_folder):
    """A nu without a margin would take far more steps."""
    table = np.load(data_folder / "magic04.npz")
    X, y = table["X"][::32], table["y"][::32]
    scoring = {"accuracy": "accuracy", "steps": lambda model, X, y: model.certificate_.n_iter}
    search = GridSearchCV(NuSVC(), cv=FOLDS, scoring=scoring, refit="accuracy").fit(X, y)
    assert search.cv_results_["mean_test_steps"].max() < 500 * len(y)
    assert search.best_score_ > search.cv_results_["mean_test_accuracy"][0]


def test_neighbours_go_as_far_as_the_folds_allow():
    X, y = blobs(900, spread=4, features=30)
    counts = searched(KernelNeighborsClassifier(), X, y).cv_results_["param_n_neighbors"]
    assert 45 < counts.max() <= 600
    assert searched(KernelNeighborsClassifier(), X[:6], y[:6]).param_grid_ == [
        {"n_neighbors": [1, 3]}
    ]


def test_the_grid_that_it_keeps_repeats_the_search():
    X, y = curved(SVR())
    search = searched(SVR(tol=1e-7), X, y)
    again = GridSearchCV(SVR(tol=1e-7), search.param_grid_, cv=FOLDS).fit(X, y)
    assert search.param_grid is None
    assert again.cv_results_["params"] == search.cv_results_["params"]
    whole = ~search.cv_results_["pruned"]
    assert_allclose(
        *(one.cv_results_["mean_test_score"][whole] for one in (search, again)), atol=1e-4
    )
    assert pickle.loads(pickle.dumps(search)).param_grid_ == search.param_grid_


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("classes", [2, 3])
def test_every_nu_leaves_a_margin_in_every_fold(kernel, classes):
    """A margin that vanishes is a C-SVC of enormous C, which is the largest coefficient."""
    X, y = blobs(240, 2, classes, spread=1.5)
    search = GridSearchCV(
        NuSVC(nu=0.85, kernel=kernel),
        cv=FOLDS,
        scoring={"accuracy": "accuracy", "C": lambda model, X, y: abs(model.dual_coef_).max()},
        refit="accuracy",
    )
    results = search.fit(X, y).cv_results_
    assert len(results["params"]) > 2
    assert max(results[f"split{fold}_test_C"].max() for fold in range(3)) < 1e6
    assert search.best_score_ > searched(SVC(kernel=kernel), X, y).best_score_ - 0.03


@pytest.mark.parametrize("wrap", [lambda model: model, OneVsRestClassifier, OneVsOneClassifier])
def test_a_nu_that_is_infeasible_as_given_is_left_out(wrap):
    X, y = blobs(150, classes=3, spread=0.3)
    kept = (y < 2) | (np.arange(150) < 30)
    search = searched(wrap(NuSVC()), X[kept], y[kept], KFold(2))
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.best_score_ > 0.9


class Halving(BaseEstimator):
    """A sampler, which changes the rows only in a fit."""

    def fit_resample(self, X, y):
        return X[::2], y[::2]

    def fit(self, X, y):
        return self


class Resampling(Pipeline):
    """As in imbalanced-learn, the first step is a sampler."""

    def fit(self, X, y):
        Pipeline(self.steps[1:]).fit(*self.steps[0][1].fit_resample(X, y))
        return self

    def score(self, X, y):
        return Pipeline(self.steps[1:]).score(X, y)


def magnified():
    return FunctionTransformer(lambda X: 1e4 * X)


FIXED = {"gamma": 1.0}  # which is useless for magnified rows
WRAPPERS = [
    make_pipeline(make_pipeline(magnified()), make_pipeline(SVC(**FIXED))),
    TransformedTargetRegressor(
        make_pipeline(magnified(), SVR(**FIXED)),
        func=lambda y: y / 1e5,
        inverse_func=lambda y: y * 1e5,
    ),
    make_pipeline(magnified(), OneVsRestClassifier(NuSVC(**FIXED))),
    CalibratedClassifierCV(make_pipeline(magnified(), SVC(**FIXED)), cv=2),
    make_pipeline(magnified(), BaggingClassifier(SVC(**FIXED), 2, random_state=0)),
    make_pipeline(magnified(), MultiOutputRegressor(NuSVR(**FIXED))),
    StackingRegressor(
        [("ridge", make_pipeline(magnified(), KernelRidge(kernel="rbf", **FIXED)))],
        LinearRegression(),
        cv=2,
    ),
    make_pipeline(magnified(), VotingClassifier([("a", SVC(**FIXED)), ("b", NuSVC(**FIXED))])),
    Resampling([("sample", Halving()), ("magnify", magnified()), ("svc", SVC(**FIXED))]),
]


@pytest.mark.parametrize("model", WRAPPERS, ids=range(len(WRAPPERS)))
@pytest.mark.sweep(most=4)
def test_it_tunes_the_machine_in_any_wrapper_to_what_that_gives_it(model):
    X, y = curved(model)
    y = np.c_[y, -y] if "MultiOutput" in repr(model) else y
    before = repr(model.get_params())
    search = searched(model, X, y, KFold(2))
    assert search.cv_results_["mean_test_score"][0] < 0.7 < 0.82 < search.best_score_
    assert repr(model.get_params()) == before


def test_a_machine_in_a_cached_step_is_tuned_only_if_the_last_step_has_none(tmp_path):
    X, y = blobs(40)
    for last, name in (svm.SVC(), "select__estimator__C"), (SVC(kernel="linear"), "last__C"):
        steps = [("select", SelectFromModel(SVC(kernel="linear"))), ("last", last)]
        assert list(searched(Pipeline(steps, memory=str(tmp_path)), X, y, 2).best_params_) == [name]


def test_imbalanced_learns_pipeline():
    pipelines = pytest.importorskip("imblearn.pipeline")
    sampler = pytest.importorskip("imblearn.under_sampling").RandomUnderSampler(random_state=0)
    X, y = blobs(150, spread=0.4)
    kept = (y == 0) | (np.arange(150) < 40)
    model = pipelines.make_pipeline(magnified(), sampler, NuSVC(**FIXED))
    search = searched(model, X[kept], y[kept], 2)
    assert search.best_score_ > 0.85
    assert search.cv_results_["param_nusvc__nu"].max() > 0.8  # feasible only once resampled


def test_what_cannot_be_tuned_is_refused():
    X, y = blobs(30)
    frozen = FrozenEstimator(fitted := SVC().fit(X, y))
    for model in DecisionTreeClassifier(), CalibratedClassifierCV(frozen):
        with pytest.raises(ValueError, match=f"Give a grid for {type(model).__name__}"):
            GridSearchCV(model).fit(X, y)
    assert frozen.estimator is fitted
    with pytest.raises(ValueError, match="requires y"):
        GridSearchCV(SVR()).fit(X)
    with pytest.raises(ValueError, match="NaN"):
        GridSearchCV(SVC()).fit(X * np.nan, y)
    with pytest.raises(ValueError, match="got 1 class"):
        searched(SVC(), X, 0 * y)
    with pytest.raises(ValueError, match=r"All the \d+ fits failed"):
        GridSearchCV(NuSVC(), cv=2).fit(X, 0 * y)


@pytest.mark.parametrize("routing", [False, True])
def test_the_grid_follows_the_weights_and_ignores_rows_without_any(routing):
    X, y = curved(SVR())
    weights = (np.arange(90) % 3 > 0) * 1e-6
    with config_context(enable_metadata_routing=routing):
        model, scorer = SVR(), make_scorer(r2_score)
        if routing:
            model.set_fit_request(sample_weight=True), scorer.set_score_request(sample_weight=True)
        search = GridSearchCV(make_pipeline(model), cv=KFold(2), scoring=scorer)
        search.fit(X, y, sample_weight=weights)
        X[::3], y[::3] = 1e3 * X[::3], 1e3
        spoilt = clone(search).fit(X, y, sample_weight=weights)
    assert search.best_score_ > 0.99
    assert spoilt.param_grid_ == search.param_grid_


def test_leave_one_out_and_a_progress_bar(capsys):
    X, y = curved(SVR(), 30)
    options = {"cv": LeaveOneOut(), "scoring": "neg_mean_squared_error", "verbose": 1}
    search = GridSearchCV(KernelRidge(kernel="rbf"), **options).fit(X, y)
    fits = 30 * len(search.cv_results_["params"])
    assert f"{fits}/{fits}" in capsys.readouterr().err
    assert search.best_score_ > -1e-3


@pytest.mark.parametrize("model", [SVR(), make_pipeline(SelectKBest(k=1), NuSVC())], ids=repr)
def test_held_out_rows_never_inform_a_nested_search(model):
    X, y = curved(model, 60)
    ((train, test), *_) = FOLDS.split(X)
    search = GridSearchCV(model, cv=2, n_jobs=1)
    expected = clone(search).fit(X[train], y[train]).predict(X[test[:5]])
    X[test[5:]] *= 100
    y[test] = y[test][::-1] if is_classifier(model) else 1e6
    found = cv_error(search, X, y, cv=[(train, test), (test, train)], n_jobs=1)
    assert_array_equal(found.predictions[test[:5]], expected)


def test_the_grid_does_not_depend_on_the_layout():
    X, y = blobs(40)
    X += [0, 100, 0, 0]
    first, second = (searched(SVC(), rows, y) for rows in (X, sparse.csr_array(X)))
    assert first.param_grid_ == second.param_grid_
    assert_array_equal(*(one.cv_results_["mean_test_score"] for one in (first, second)))
