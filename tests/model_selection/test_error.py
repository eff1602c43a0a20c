import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, svm
from sklearn import model_selection as theirs
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import SVC, SVDD, SVR, KernelRidge, NuSVC, NuSVR
from fastsvm.kernels import RBF, Spectrum, TfidfCosine, normalize
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut, RepeatedSubsampling, cv_error
from tests.kernels.test_strings import dna
from tests.samples import blobs
from tests.solves import record_solves


def by_hand(model, X, y, cv, method="predict", weights=None):
    if isinstance(model, SVDD):
        y = None  # or scikit-learn would look for its classes
    params = {} if weights is None else {"sample_weight": weights}
    return theirs.cross_val_predict(model, X, y, cv=cv, method=method, params=params)


def test_the_estimate_is_pooled_over_unequal_folds():
    X, y = blobs(23)[0], np.sin(np.arange(23))
    found, predictions = (
        cv_error(LinearRegression(), X, y, cv=4),
        by_hand(LinearRegression(), X, y, 4),
    )
    losses = (y - predictions) ** 2
    assert_allclose(found.predictions, predictions)
    assert_allclose([found.error, found.std_error], [losses.mean(), losses.std(ddof=1) / 23**0.5])
    assert_allclose(found.fold_errors, [part.mean() for part in np.array_split(losses, 4)])
    assert pickle.loads(pickle.dumps(found)).error == found.error != found.fold_errors.mean()


def test_rows_that_are_held_out_several_times_count_once_in_the_standard_error():
    (X, y), cv, weights = blobs(40), RepeatedSubsampling(4), np.arange(40) % 3
    table = np.full((4, 40), np.nan)
    for row, (train, test) in zip(table, cv.split(X), strict=True):
        row[test] = SVC().fit(X[train], y[train]).predict(X[test]) != y[test]
    found, seen = cv_error(SVC(), X, y, cv=cv), ~np.isnan(table).all(axis=0)
    assert found.predictions is None
    assert found.error == pytest.approx(np.nanmean(table))
    assert found.std_error == pytest.approx(
        np.nanmean(table[:, seen], 0).std(ddof=1) / seen.sum() ** 0.5
    )
    wrong = by_hand(SVC(), X, y, 5, weights=weights) != y
    weighted = cv_error(make_pipeline(SVC()), X, y, cv=5, sample_weight=weights)
    assert weighted.error == pytest.approx(np.average(wrong, weights=weights))


def test_probabilities_keep_their_columns_where_a_fold_lacks_a_class():
    X, y = blobs(40)
    y = np.where(np.arange(40), y + 1, 0)
    options = {"cv": KFold(4), "loss": lambda y, P: 1 - P[np.arange(len(y)), y]}
    found = cv_error(LogisticRegression(), X, y, method="predict_proba", **options)
    assert found.predictions[0, 0] == 0 < found.predictions[:, 0].max()
    with pytest.raises(ValueError, match="2 of the 3 classes"):
        cv_error(SVC(), X, y, method="decision_function", **options)


@pytest.mark.parametrize("cv", [4, LeaveOneOut()], ids=["folds", "one out"])
@pytest.mark.parametrize(
    ("model", "convert"),
    [
        (SVC(C=3, gamma=0.3), np.asarray),
        (SVC(class_weight="balanced", break_ties=True), sparse.csr_array),
        (SVC(C=np.inf, gamma=2), pd.DataFrame),
        (SVC(kernel="sigmoid", gamma=1), np.asarray),
        (SVC(kernel="precomputed"), RBF(0.2)),
        (SVC(kernel=lambda A, B: A @ B.T), np.asarray),
        (SVC(kernel=normalize(Spectrum(2)) + TfidfCosine()), lambda X: dna(len(X), 12)),
        (NuSVC(nu=0.3, gamma=0.3), np.asarray),
        (SVR(gamma=0.3), np.asarray),
        (NuSVR(kernel="linear"), np.asarray),
        (SVDD(kernel="poly", gamma=0.3), np.asarray),
        (make_pipeline(StandardScaler(), SelectKBest(k=2), SVC()), np.asarray),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.sweep
def test_shared_fits_give_the_values_of_separate_ones(model, convert, cv):
    X, y = blobs(36, classes=3)
    model = clone(model).set_params(**{"svc__tol" if hasattr(model, "steps") else "tol": 1e-8})
    method, X = (
        "decision_function" if hasattr(model, "decision_function") else "predict",
        convert(X),
    )
    found = cv_error(model, X, y, cv=cv, method=method, loss=lambda y, _: y)
    assert_allclose(found.predictions, by_hand(model, X, y, cv, method), atol=1e-5)


@pytest.mark.numerical
@given(
    st.integers(0, 2**31),
    st.integers(2, 4),
    st.sampled_from([0.003, 0.3, 5, 300]),
    st.sampled_from(["rbf", "linear", "poly"]),
    st.sampled_from([1e-3, 1e-9]),
    st.booleans(),
)
def test_exact_leave_one_out_equals_brute_force(seed, classes, C, kernel, tol, awkward):
    (X, y), rng = blobs(30, 2, classes, seed), np.random.default_rng(seed)
    weights = rng.uniform(0.2, 3, 30) * (np.arange(30) % 9 > 0) if awkward else np.ones(30)
    if awkward:
        X[3:6], y[-1] = X[6:9], 7  # copies, and a class of one row
    params = {"C": C, "kernel": kernel, "gamma": 0.5, "class_weight": {0: 1 + awkward}}
    found = cv_error(SVC(**params, tol=tol), X, y, cv=LeaveOneOut(), sample_weight=weights)
    for row in range(30):
        exact = SVC(**params, tol=1e-9, decision_function_shape="ovo")
        exact.fit(*(np.delete(part, row, 0) for part in (X, y, weights)))
        close = np.abs(exact.decision_function(X[[row]])).min() < 20 * tol
        assert close or found.predictions[row] == exact.predict(X[[row]])


def test_leave_one_out_where_no_variable_is_free_is_libsvms():
    X, y = blobs(40, spread=0.3)
    params = {"C": 0.01, "gamma": 0.5}
    assert_allclose(np.abs(SVC(**params).fit(X, y).dual_coef_), 0.01)
    found = cv_error(SVC(**params), X, y, cv=LeaveOneOut())
    assert_array_equal(found.predictions, by_hand(svm.SVC(**params), X, y, LeaveOneOut()))
    assert found.error > 0.5


def test_leave_one_out_skips_most_rows(monkeypatch):
    (X, y), model = blobs(300, 6, spread=0.6), SVC(C=3, gamma=0.2, tol=1e-5)
    expected, solves = by_hand(model, X, y, LeaveOneOut()), record_solves(monkeypatch)
    assert_array_equal(cv_error(model, X, y, cv=LeaveOneOut()).predictions, expected)
    assert 30 < sum(map(len, solves)) < 150


@pytest.mark.parametrize("weights", [None, np.arange(25) % 4 / 2])
@pytest.mark.parametrize("targets", [0, slice(None)])
def test_ridge_takes_its_closed_form(targets, weights, monkeypatch):
    X, model, fit, fits = blobs(25)[0], KernelRidge(0.3, kernel="rbf"), KernelRidge.fit, []
    y = np.sin(X)[:, targets]
    expected = by_hand(model, X, y, LeaveOneOut(), weights=weights)
    monkeypatch.setattr(
        KernelRidge, "fit", lambda *data, **more: fits.append(1) or fit(*data, **more)
    )
    found = cv_error(model, X, y, cv=LeaveOneOut(), sample_weight=weights)
    assert_allclose(found.predictions, expected, atol=1e-10)
    assert len(fits) == (0 if weights is None else 7)


@pytest.mark.parametrize(
    "model",
    [
        SVC(C=30, gamma=0.1, tol=0.3),
        SVC(class_weight="balanced", tol=0.3, probability=True),
        make_pipeline(SelectKBest(k=9), StandardScaler(), SVC(tol=0.3)),
        GridSearchCV(make_pipeline(SelectKBest(k=9), SVC(tol=0.3)), cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_held_out_labels_never_change_what_is_predicted_for_them(model):
    X, y = blobs(150, 70)
    folds = list(KFold(3).split(X))
    options = {"cv": folds, "method": "decision_function", "loss": lambda y, _: y}
    before = cv_error(model, X, y, **options).predictions
    for _, test in folds[:2]:
        changed = np.where(np.isin(np.arange(150), test), 1, y)
        after = cv_error(model, X, changed, **options).predictions
        assert_array_equal(after[test], before[test])
        assert not np.allclose(after, before)


def test_a_search_is_nested_and_gets_the_groups():
    X, y = blobs(40, spread=5)
    X, y, groups = X.repeat(4, 0), y.repeat(4), np.arange(160) // 4
    search, outer = GridSearchCV(SVC(), {"gamma": [0.01, 1e3]}, cv=3), KFold(4)
    found = cv_error(search, X, y, cv=outer, groups=groups)
    for train, test in outer.split(X, y, groups):
        model = clone(search).fit(X[train], y[train], groups=groups[train])
        assert_array_equal(found.predictions[test], model.predict(X[test]))
    order = np.random.default_rng(0).permutation(160)
    data = SVC(gamma=1e3), X[order], y[order]
    assert cv_error(*data).error < 0.05 < 0.3 < cv_error(*data, groups=groups[order]).error


class Wary(SVC):
    """The first column is a row's group. It refuses to be scored on one that it has seen."""

    def fit(self, X, y):
        self.seen_ = X[:, 0]
        return super().fit(X, y)

    def score(self, X, y):
        assert not np.isin(X[:, 0], self.seen_).any()
        return super().score(X, y)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "wrap", [lambda search: search, lambda search: make_pipeline(make_pipeline(search))]
)
@pytest.mark.parametrize("make", [GridSearchCV, theirs.GridSearchCV, theirs.HalvingGridSearchCV])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_no_inner_fold_divides_a_group(make, wrap, routing):
    (X, y), groups = blobs(120), np.arange(120) % 12
    X[:, 0], search = groups, make(Wary(), {"C": [1, 2]}, cv=3, error_score="raise", n_jobs=1)
    search.set_params(return_train_score=False)
    options = {"cv": 2, "groups": groups, "n_jobs": 1}
    with config_context(enable_metadata_routing=routing):
        assert cv_error(wrap(search), X, y, **options).error < 1
        assert search.cv == 3
        with pytest.raises(ValueError, match="one group on both sides"):
            cv_error(wrap(search.set_params(cv=theirs.KFold(3))), X, y, **options)


def test_targets_may_be_numbers_held_as_objects():
    X, y = blobs(30)[0], np.sin(np.arange(30))
    assert cv_error(SVR(), X, y.astype(object)).error == cv_error(SVR(), X, y).error


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "decision_function"}, "needs a loss"),
        ({"method": "predict_proba"}, "no method 'predict_proba'"),
        ({"loss": accuracy_score}, "one number a row"),
        ({"loss": "squared"}, "callable"),
        ({"cv": KFold}, "not its class"),
        ({"cv": iter([])}, "no splits"),
        ({"cv": [([0, 1], [])]}, "no test rows"),
        ({"cv": theirs.ShuffleSplit(), "groups": np.arange(120) % 9}, "one group on both sides"),
        ({"sample_weight": -np.ones(120)}, "Negative"),
        ({"estimator": SVC(C=-1), "cv": LeaveOneOut()}, "'C'"),
        ({"estimator": SVC}, "an estimator"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_refusals(options, cause):
    X, y = blobs()
    with pytest.raises(ValueError, match=cause):
        cv_error(**{"estimator": SVC(), "X": X, "y": y} | options)
