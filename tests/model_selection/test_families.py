"""A fold's values of C, solved, proven and scored together, against fits of their own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics
from sklearn import model_selection as theirs
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM
from fastsvm._core.matrix import KernelMatrix
from fastsvm.kernels import RBF, Polynomial
from fastsvm.model_selection import GridSearchCV, Holdout, KFold, LeaveOneOut, cv_error
from tests.oracles import assert_certified, assert_identical, outputs
from tests.samples import blobs

CS, NUS = {"C": [0.1, 1, 10, 300]}, {"nu": [0.15, 0.3, 0.4, 0.5]}
GRIDS = {SVC: CS, SVR: CS, NuSVR: CS, NuSVC: NUS, OneClassSVM: NUS, SVDD: NUS}
BY_BLOCK, BY_PRODUCT = 150, 1300  # rows
# Narrow rows are computed afresh, wider ones are streamed from the cache, and the widest cached.
WIDTHS = 4, 30, 140


def problem(make, rows, width=4, classes=2, seed=0):
    X, y = blobs(rows, width, classes, seed)
    return X, y + np.sin(X[:, 0]) if is_regressor(make()) else y


def fitted_in_search(model, grid, X, y, train, weights=None, **options):
    """The search's own models, which a scorer of ours is given."""
    models = []

    def keep(found, X, y, sample_weight=None):
        models.append(found)
        return 0

    cv, params = [(train, np.setdiff1d(range(len(y)), train))], {"sample_weight": weights}
    GridSearchCV(model, grid, scoring=keep, cv=cv, refit=False, **options).fit(X, y, **params)
    return models


def mean_value(model, X, y=None, sample_weight=None):
    return np.average(np.reshape(outputs(model, X), (X.shape[0], -1))[:, 0], weights=sample_weight)


@given(st.data())
def test_scores_equal_those_of_separate_fits(data):
    def one_of(*values):
        return data.draw(st.sampled_from(values))

    make, seed = one_of(*GRIDS), data.draw(st.integers(0, 999))
    rows, width = one_of(BY_BLOCK, BY_BLOCK, BY_PRODUCT), one_of(*WIDTHS)
    X, y = problem(make, rows, width, one_of(2, 2, 3), seed)
    weights = one_of(None, np.random.default_rng(seed).choice([0, 0.5, 1, 1, 2], rows))
    composed = RBF(1 / width) + 0.1 * Polynomial(2, gamma=1 / width)
    model = make(tol=1e-6, **one_of({}, {"gamma": 1 / width}, {"kernel": composed}))
    model.set_params(**{"class_weight": one_of(None, "balanced")} if make is SVC else {})
    if is_classifier(model):
        scoring = one_of("accuracy", "f1_macro", *["roc_auc"] * int(y.max() == 1))
    else:
        scoring = one_of("r2", "neg_mean_absolute_error") if is_regressor(model) else mean_value
    grid, params = GRIDS[make], {"sample_weight": weights}
    if one_of(False, True):
        model, grid = make_pipeline(StandardScaler(), model), {}
        grid = {f"{model.steps[1][0]}__{name}": values for name, values in GRIDS[make].items()}
    cv = one_of(KFold(3, random_state=seed), Holdout(random_state=seed), theirs.TimeSeriesSplit(2))
    search = GridSearchCV(model, grid, scoring=scoring, cv=cv, return_train_score=True, refit=False)
    results = search.fit(X, y, **params).cv_results_

    scorer = metrics.check_scoring(model, scoring)
    prefix = next(iter(grid)).removesuffix("C").removesuffix("nu")
    for fold, (train, test) in enumerate(cv.split(X, y)):
        own = [None if weights is None else weights[side] for side in (train, test)]
        for number, candidate in enumerate(results["params"]):
            alone = clone(model).set_params(**candidate)
            alone.fit(X[train], y[train], **{prefix + "sample_weight": own[0]})
            for side, some, shares in zip(("train", "test"), (train, test), own, strict=True):
                expected = scorer(alone, X[some], y[some], sample_weight=shares)
                found = results[f"split{fold}_{side}_score"][number]
                assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.numerical
@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("rows", [BY_BLOCK, BY_PRODUCT])
@pytest.mark.parametrize("make", [SVC, NuSVC, SVR, OneClassSVM])
def test_every_member_is_certified_and_the_same_on_any_threads_and_cache(make, rows, width):
    X, y = problem(make, rows, width)
    train, weights = np.arange(rows // 10, rows), 1 + np.arange(rows) % 3 / 2
    grid = GRIDS[make] | {"tol": [1e-3, 1e-5]}
    models = fitted_in_search(make(gamma=1 / width), grid, X, y, train, weights, n_jobs=1)
    for model in models:
        assert_certified(model, X[train], y[train], weights[train])
    again = fitted_in_search(
        make(gamma=1 / width, cache_size=1), grid, X, y, train, weights, n_jobs=3
    )
    for model, twin in zip(models, again, strict=True):
        assert_identical(model, twin)


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(
            lambda X: X * np.where(np.arange(len(X)) % 200, 1, 300)[:, None], id="outliers"
        ),
        pytest.param(lambda X: X[np.arange(len(X)) % 700], id="copies"),
        pytest.param(lambda X: sparse.csr_array(X * (X > 0.5)), id="sparse"),
        pytest.param(lambda X: np.float32(X + 1000), id="far float32"),
    ],
)
@pytest.mark.parametrize("make", [SVC, SVR])
def test_members_that_float32_misleads_are_mended(make, spoil):
    X, y = problem(make, 2400, 6)
    X, train = spoil(X), np.arange(100, 2400)
    for model in fitted_in_search(make(gamma=0.02), {"C": [1, 30, 1000, 30_000]}, X, y, train):
        assert_certified(model, X[train], y[train])


def test_one_call_of_the_core_serves_a_fold_for_fewer_values_than_separate_fits(monkeypatch):
    X, y = problem(SVC, 2000, 30)
    grid, train, calls, solve = (
        {"C": 2.0 ** np.arange(-3, 5)},
        np.arange(1600),
        [],
        KernelMatrix.solve,
    )
    monkeypatch.setattr(KernelMatrix, "solve", lambda *it: calls.append(1) or solve(*it))
    models = fitted_in_search(SVC(), grid, X, y, train)
    assert len(calls) == 1
    apart = [clone(model).fit(X[train], y[train]) for model in models]
    together, separately = (
        sum(model.certificate_.kernel_evaluations for model in some) for some in (models, apart)
    )
    assert together < 0.4 * separately


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("rows", [BY_BLOCK, BY_PRODUCT])
def test_held_out_rows_never_inform_their_folds_models(rows, scaled):
    """Their labels change no bit. Their features can only move the rounding."""
    (X, y), train = problem(SVC, rows, 30, classes=2), np.arange(rows // 5, rows)
    model, grid = SVC(class_weight="balanced", tol=1e-7), CS
    if scaled:
        model, grid = make_pipeline(StandardScaler(), model), {"svc__C": CS["C"]}
    flipped, moved = np.where(np.arange(rows) < train[0], 1, y), X.copy()
    moved[: train[0]] = 3 * moved[: train[0]] + 2
    runs = (
        fitted_in_search(model, grid, *data, train) for data in [(X, y), (X, flipped), (moved, y)]
    )
    for usual, by_labels, by_features in zip(*runs, strict=True):
        assert_array_equal(by_labels.decision_function(X), usual.decision_function(X))
        assert_allclose(by_features.decision_function(X), usual.decision_function(X), atol=1e-5)


def test_a_member_that_fails_takes_no_other_with_it():
    X, y = problem(NuSVC, BY_BLOCK)
    y = y * (np.arange(BY_BLOCK) % 2)
    grid = {"nu": [0.2, 0.3, 0.9, 0.35, 0.25, 0.15]}
    with pytest.warns(FitFailedWarning, match="3 fits failed"), pytest.warns(match="non-finite"):
        scores = GridSearchCV(NuSVC(), grid, cv=3).fit(X, y).cv_results_["mean_test_score"]
    assert_array_equal(np.isnan(scores), np.array(grid["nu"]) == 0.9)


def test_an_indefinite_kernels_members_start_from_nothing():
    (X, y), train = problem(SVC, 300), np.arange(240)
    for model in fitted_in_search(SVC(kernel="sigmoid", gamma=0.7), CS, X, y, train):
        assert_allclose(
            outputs(model, X), outputs(clone(model).fit(X[train], y[train]), X), atol=1e-9
        )


@pytest.mark.parametrize("seed", range(10, 16))
def test_with_every_row_on_its_bound_the_intercept_is_the_middle_of_its_range(seed):
    (X, y), train = problem(SVC, 700, 140, seed=seed), np.arange(650)
    weights = np.random.default_rng(seed).choice([0.3, 1, 2], 700)
    model = SVC(class_weight="balanced", tol=1e-6)
    for found in fitted_in_search(model, {"C": [0.01, 0.03, 0.05]}, X, y, train, weights):
        assert len(found.support_) == len(train)
        room = 2 * y[train] - 1 - (found.decision_function(X[train]) - found.intercept_)
        middle = (room[y[train] == 0].max() + room[y[train] == 1].min()) / 2
        assert found.intercept_ == pytest.approx(middle, abs=1e-6)


def test_members_with_no_support_vectors():
    X, y = problem(SVR, BY_BLOCK)
    found, expected = (
        module(SVR(epsilon=99), CS, cv=2).fit(X, y).cv_results_["mean_test_score"]
        for module in (GridSearchCV, theirs.GridSearchCV)
    )
    assert_allclose(found, expected)


def test_leave_one_out_proves_signs_by_one_product_for_many_rows(monkeypatch):
    (X, y), model, records = blobs(900, 6, spread=0.6), SVC(C=3, gamma=0.2), []
    solve = KernelMatrix.solve
    monkeypatch.setattr(
        KernelMatrix, "solve", lambda *it: records.append((found := solve(*it)).records) or found
    )
    predictions = cv_error(model, X, y, cv=LeaveOneOut()).predictions
    monkeypatch.undo()
    records = np.concatenate(records)
    assert 30 < np.count_nonzero(records["status"] == 5) < len(records) < 300
    assert not np.isnan(records["proven_gap"]).any()
    for row in clone(model).fit(X, y).support_:
        (value,) = model.fit(np.delete(X, row, 0), np.delete(y, row)).decision_function(X[[row]])
        assert predictions[row] == (value > 0) or abs(value) < model.tol
