"""`OneVsRestClassifier` and `MultiOutputRegressor`, against scikit-learn's around separate fits."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, multiclass, multioutput, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import SVC, SVR, LinearSVC, MultiOutputRegressor, NuSVC, NuSVR, OneVsRestClassifier
from fastsvm.kernels import RBF, Linear, Spectrum, TfidfCosine
from fastsvm.model_selection import GridSearchCV
from tests.oracles import assert_certified, assert_identical
from tests.samples import blobs

X, Y = blobs(200, 30, classes=4)
LABELS, TARGETS = (X[:, :5] + X[:, 5:10] > 0.5).astype(int), np.sin(X[:, :3]) + Y[:, None]
NAMES, WEIGHTS = np.array(["ant", "bee", "cat", "dog"])[Y], np.arange(200) % 4 / 2
WORDS = ["".join(row) for row in np.array([*"ACGT"])[np.digitize(X, [-0.7, 0, 0.7])]]
TEXTS = [" ".join(word[at : at + 2] + str(at) for at in range(9)) for word in WORDS]
EXACT = {"tol": 1e-8}


def inner(A, B):
    return (1 + A @ B.T / 30) ** 2


def shares(model):
    return model._joint._last is not None and model._joint._last[2] is not None


KERNELS = [
    ("rbf", X),
    ("rbf", sparse.csr_array(X * (X > 0))),
    ("rbf", np.float32(X)),
    ("linear", X),
    (Linear() + RBF(), X + 1e4),
    ("precomputed", inner(X, X)),
    (inner, X),
    (Spectrum(2), WORDS),
    (TfidfCosine(), TEXTS),
]


@pytest.mark.parametrize(("kernel", "rows"), KERNELS, ids=range(len(KERNELS)))
@pytest.mark.parametrize("y", [NAMES, Y > 1, LABELS, sparse.csr_array(LABELS)], ids=range(4))
def test_labels_get_the_models_of_separate_fits(y, kernel, rows):
    found = OneVsRestClassifier(SVC(C=0.1, kernel=kernel, tol=1e-6)).fit(rows, y)
    expected = multiclass.OneVsRestClassifier(found.estimator).fit(rows, y)
    for model in found, pickle.loads(pickle.dumps(found)):
        assert_array_equal(model.classes_, expected.classes_)
        assert model.multilabel_ == expected.multilabel_
        assert_allclose(model.decision_function(rows), expected.decision_function(rows), atol=1e-4)
        predictions = [one.predict(rows) for one in (model, expected)]
        assert type(predictions[0]) is type(predictions[1])
        assert (predictions[0] != predictions[1]).sum() == 0


@pytest.mark.parametrize(("kernel", "rows"), KERNELS, ids=range(len(KERNELS)))
@pytest.mark.parametrize("make", [SVR, NuSVR])
def test_targets_get_the_models_of_separate_fits(make, kernel, rows):
    model = make(C=0.1, kernel=kernel, tol=1e-6)
    found = MultiOutputRegressor(model).fit(rows, TARGETS, WEIGHTS)
    expected = [clone(model).fit(rows, column, WEIGHTS).predict(rows) for column in TARGETS.T]
    assert_allclose(found.predict(rows), np.transpose(expected), atol=1e-4)


def test_they_agree_with_libsvm():
    found = OneVsRestClassifier(NuSVC(nu=0.2, **EXACT)).fit(X, Y)
    expected = multiclass.OneVsRestClassifier(svm.NuSVC(nu=0.2, **EXACT)).fit(X, Y)
    assert_allclose(found.decision_function(X), expected.decision_function(X), atol=1e-5)
    found = MultiOutputRegressor(SVR(**EXACT)).fit(X, TARGETS)
    expected = multioutput.MultiOutputRegressor(svm.SVR(**EXACT)).fit(X, TARGETS)
    assert_allclose(found.predict(X), expected.predict(X), atol=1e-5)


def test_each_label_is_certified_for_a_share_of_the_kernel_values_on_any_threads():
    X, y = blobs(1500, 200, classes=6)
    model = OneVsRestClassifier(SVC(C=3), n_jobs=1).fit(X, y)
    twin = OneVsRestClassifier(SVC(C=3, cache_size=1), n_jobs=3).fit(X, y)
    for label, (own, other) in enumerate(zip(model.estimators_, twin.estimators_, strict=True)):
        assert_certified(own, X, 1 * (y == label))
        assert_identical(own, other)
    together, apart = (
        sum(one.certificate_.kernel_evaluations for one in some.estimators_)
        for some in (model, multiclass.OneVsRestClassifier(SVC(C=3)).fit(X, y))
    )
    assert together < 0.6 * apart


def test_predictions_share_the_vectors_and_a_rows_do_not_depend_on_the_others():
    model = OneVsRestClassifier(SVC(probability=True)).fit(X, LABELS)
    values = model.decision_function(X)
    assert shares(model)
    assert_array_equal(model.decision_function(X[7:8]), values[7:8])
    for method, column in ("decision_function", ...), ("predict_proba", (..., 1)):
        each = [getattr(one, method)(X)[column] for one in model.estimators_]
        assert_allclose(getattr(model, method)(X), np.transpose(each), atol=1e-9)


@pytest.mark.parametrize(
    "edit",
    [
        lambda one: setattr(one, "support_vectors_", one.support_vectors_ + 1),
        lambda one: setattr(one, "support_", one.support_[::-1]),
        lambda one: setattr(one, "kernel_", RBF(1)),
        lambda one: one.dual_coef_.__imul__(2),
        lambda one: one.intercept_.__iadd__(1),
        lambda one: one.fit(X[::-1] * 2, LABELS[:, 0]),
    ],
)
def test_an_edit_to_one_model_shows_in_the_next_prediction(edit):
    model = OneVsRestClassifier(SVC()).fit(X, LABELS)
    model.predict(X)
    edit(model.estimators_[1])
    each = [one.decision_function(X) for one in model.estimators_]
    assert_allclose(model.decision_function(X), np.transpose(each), atol=1e-9)


def test_labels_that_never_vary():
    labels = np.c_[np.zeros(200, int), LABELS, np.ones(200, int)]
    models = []
    for module in OneVsRestClassifier, multiclass.OneVsRestClassifier:
        with pytest.warns(UserWarning, match="is present in all") as caught:
            models.append(module(SVC(probability=True, **EXACT)).fit(X, labels))
        assert [str(one.message)[:11] for one in caught] == ["Label not 0", "Label 6 is "]
    for method in "predict", "decision_function", "predict_proba":
        assert_allclose(*(getattr(model, method)(X) for model in models), atol=1e-5)


@pytest.mark.parametrize("codes", [(-1, 1), (0, 2), (1, 2), (0, 255), (False, True)])
def test_any_two_codes_serve_for_labels(codes):
    labels = np.take(codes, LABELS)
    found, expected = (
        module(SVC(**EXACT)).fit(X, labels).decision_function(X)
        for module in (OneVsRestClassifier, multiclass.OneVsRestClassifier)
    )
    assert_allclose(found, expected, atol=1e-6)


def test_weights_are_routed():
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        OneVsRestClassifier(SVC()).fit(X, Y, sample_weight=WEIGHTS)
    with config_context(enable_metadata_routing=True):
        inside = SVC(**EXACT).set_fit_request(sample_weight="importance")
        found, expected = (
            module(inside).fit(X, Y, importance=WEIGHTS).decision_function(X)
            for module in (OneVsRestClassifier, multiclass.OneVsRestClassifier)
        )
    assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("limit", [{"max_iter": 3}, {"max_time": 1e-9}])
def test_each_fit_warns_of_its_own_limit(limit):
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))) as caught:
        OneVsRestClassifier(SVC(**limit)).fit(*blobs(900, classes=4))
    assert [one.filename for one in caught] == [__file__] * 4


def test_bad_input_is_named_and_leaves_the_last_fit():
    model = MultiOutputRegressor(SVR())
    with pytest.raises(NotFittedError):
        model.predict(X)
    expected = model.fit(X, TARGETS).predict(X)
    for rows, y, message in [
        (X, TARGETS[:, 0], "at least two dimensions"),
        (X, TARGETS[1:], "199"),
        (X * np.nan, TARGETS, "NaN"),
        (X, TARGETS + np.array([0, 0, np.inf]), "infinity"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(rows, y)
    with pytest.raises(ValueError, match="features"):
        model.predict(X[:, 1:])
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("inside", [LinearSVC(), LogisticRegression(), svm.SVC()])
def test_any_other_estimator_is_fitted_as_scikit_learn_does(inside):
    found, expected = (
        module(inside).fit(X, LABELS).decision_function(X)
        for module in (OneVsRestClassifier, multiclass.OneVsRestClassifier)
    )
    assert_array_equal(found, expected)
    stream = OneVsRestClassifier(SGDClassifier(random_state=0)).partial_fit(X, Y, classes=range(4))
    assert stream.score(X, Y) > 0.3


def test_a_search_tunes_what_is_inside():
    search = GridSearchCV(OneVsRestClassifier(SVC()), cv=2).fit(X[:80], Y[:80])
    assert search.best_params_.keys() == {"estimator__C", "estimator__gamma"}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        OneVsRestClassifier(SVC(tol=1e-10)),
        MultiOutputRegressor(SVR(tol=1e-10)),
        MultiOutputRegressor(Ridge()),
    ]
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)
