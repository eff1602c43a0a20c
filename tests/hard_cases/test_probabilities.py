"""Probabilities and votes: their columns, their direction, and ties."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV

from fastsvm import SVC, KernelNeighborsClassifier, NuSVC
from fastsvm.model_selection import GridSearchCV, LeaveOneOut, cv_error
from tests.hard_cases.estimators import CLASSIFIERS, build, each, fit
from tests.oracles import assert_identical, pair_values
from tests.samples import blobs

pytestmark = pytest.mark.numerical

NAMES = np.array(["pear", "apple", "fig", "date"])


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("model", [SVC(), NuSVC(), SVC(C=np.inf), SVC(kernel="linear")])
def test_probabilities_change_nothing_else_and_follow_classes(model, classes):
    X, y = blobs(300, 8, classes, spread=0.5)
    y = NAMES[y]
    plain, model = (type(model)(**model.get_params() | {"probability": p}) for p in (False, True))
    assert_identical(plain.fit(X[:200], y[:200]), model.fit(X[:200], y[:200]))
    assert plain.certificate_ == model.certificate_
    probabilities = model.predict_proba(X)
    assert model.probA_.shape == model.probB_.shape == model.intercept_.shape
    assert_allclose(probabilities.sum(axis=1), 1)
    assert np.mean(model.classes_[probabilities.argmax(axis=1)] == model.predict(X)) > 0.95
    assert_allclose(model.predict_log_proba(X), np.log(probabilities))
    assert_array_equal(model.predict_proba(X[7:8]), probabilities[7:8])


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_the_neighbours_shares_follow_classes_and_give_the_prediction(weights):
    X, y = blobs(300, 8, 4, spread=0.1)
    model = KernelNeighborsClassifier(weights=weights).fit(X[:200], NAMES[y[:200]])
    assert_array_equal(model.classes_, sorted(NAMES))
    assert_array_equal(model.predict_proba(X), NAMES[y, None] == model.classes_)
    assert_array_equal(model.predict(X), NAMES[y])


@each(CLASSIFIERS)
def test_columns_follow_the_classes_in_validation_and_searches(make):
    X, y = blobs(80, 8, 4, spread=0.1)
    model, classes = build(make, probability=True), np.sort(NAMES)
    options = {"method": "predict_proba", "loss": lambda y, P: classes[P.argmax(axis=1)] != y}
    assert cv_error(model, X, NAMES[y], cv=3, **options).error == 0
    search = GridSearchCV(model, {}, cv=3, scoring="neg_log_loss").fit(X, NAMES[y])
    assert_array_equal(search.classes_[search.predict_proba(X).argmax(axis=1)], NAMES[y])
    assert search.best_score_ > np.log(0.7)


@each([SVC, NuSVC])
def test_votes_can_differ_from_the_most_probable_class_but_not_once_calibrated(make):
    X, y = blobs(150, 2, 3, spread=2)
    queries = blobs(2000, 2, seed=1, spread=2)[0]
    model = build(make, nu=0.9)
    calibrated = CalibratedClassifierCV(model, ensemble=False).fit(X, y)
    assert_array_equal(
        calibrated.predict(queries), calibrated.predict_proba(queries).argmax(axis=1)
    )
    model.set_params(probability=True).fit(X, y)
    assert (model.predict(queries) != model.predict_proba(queries).argmax(axis=1)).any()
    assert "CalibratedClassifierCV" in f"{make.__doc__} {model.predict_proba.__doc__}"


@given(
    counts=st.tuples(st.integers(3, 7), st.integers(3, 7)),
    seed=st.integers(0, 2**31),
    model=st.sampled_from([SVC, NuSVC]),
    kernel=st.sampled_from(["rbf", "linear"]),
)
def test_on_a_few_separated_rows_they_agree_with_the_decision_values(counts, seed, model, kernel):
    y = np.repeat([0, 1], counts)
    X = np.random.default_rng(seed).normal(size=(len(y), 2)) + 9 * y[:, None]
    fitted = model(kernel=kernel, probability=True, random_state=seed).fit(X, y)
    assert fitted.probA_ < 0
    assert_array_equal(fitted.predict_proba(X)[:, 1] > 0.5, fitted.decision_function(X) > 0)


@pytest.mark.parametrize("rows", [2, 3, 5, 6])
@pytest.mark.parametrize("classes", [3, 6])
@each(CLASSIFIERS)
def test_on_a_few_separated_rows_of_several_classes_the_right_one_is_most_probable(
    make, classes, rows
):
    y = np.repeat(np.arange(classes), rows)
    for seed in range(5):
        X = np.random.default_rng(seed).normal(size=(len(y), classes)) + 12 * np.eye(classes)[y]
        model = fit(make, X, y, probability=True, random_state=seed, n_neighbors=rows)
        assert_array_equal(model.predict(X + 0.1), y)
        assert_array_equal(model.predict_proba(X + 0.1).argmax(axis=1), y)


@each(CLASSIFIERS)
def test_one_row_a_class_points_the_right_way(make):
    model = fit(make, np.eye(3), [0, 1, 2], probability=True, n_neighbors=3)
    assert_array_equal(model.predict_proba(np.eye(3)).argmax(axis=1), [0, 1, 2])


@pytest.mark.parametrize("classes", [2, 3])
@each([SVC, NuSVC])
def test_huge_decision_values_give_probabilities_with_finite_logarithms(make, classes):
    X, y = blobs(60, classes=classes, spread=0.3)
    model = fit(make, X, y, kernel="linear", probability=True)
    chances = model.predict_proba(X * 1e100)
    assert_allclose(chances.sum(axis=1), 1)
    assert np.isfinite(model.predict_log_proba(X * 1e100)).all()
    assert np.mean(chances.argmax(axis=1) == model.predict(X * 1e100)) > 0.9


@each([SVC, NuSVC])
def test_ties_in_votes_go_to_the_earlier_class_unless_broken(make):
    X, y = blobs(60, 2, classes=4, spread=3)
    grid = np.random.default_rng(0).normal(size=(3000, 2)) * 4
    model = fit(make, X, y, kernel="linear", nu=1)
    first, second = np.triu_indices(4, 1)
    winners = np.where(pair_values(model, grid) > 0, first, second)
    votes = (winners[:, :, None] == np.arange(4)).sum(axis=1)
    assert_array_equal(model.predict(grid), votes.argmax(axis=1))
    broken = model.set_params(break_ties=True).predict(grid)
    assert_array_equal(broken, model.decision_function(grid).argmax(axis=1))
    assert (broken != votes.argmax(axis=1)).any()
    with pytest.raises(ValueError, match="break_ties must be False"):
        model.set_params(decision_function_shape="ovo").predict(grid)


@each([SVC, NuSVC])
def test_a_value_of_exactly_zero_votes_for_the_second_class(make):
    for labels in ["a", "b"], ["b", "a"]:
        model = make(kernel="linear").fit([[-1], [1]], labels)
        assert (model.decision_function([[0]]), model.predict([[0]])) == (0, "b")


@pytest.mark.parametrize(("weights", "query"), [("uniform", 1), ("distance", 1.5)])
def test_a_tie_among_neighbours_goes_to_the_earlier_class(weights, query):
    model = KernelNeighborsClassifier(2, weights=weights).fit([[0], [3]], ["b", "a"])
    assert model.predict([[query]]) == "a"


def test_exact_leave_one_out_breaks_ties_in_votes_as_refits_do():
    (X, y), model = blobs(60, 2, classes=6, spread=3), SVC(kernel="linear", tol=1e-9)
    expected, ties, (first, second) = [], 0, np.triu_indices(6, 1)
    for row in range(60):
        values = pair_values(model.fit(np.delete(X, row, 0), np.delete(y, row)), X[[row]])[0]
        votes = np.bincount(np.where(values > 0, first, second))
        expected.append(votes.argmax())
        ties += np.sum(votes == votes.max()) > 1
    assert ties
    assert_array_equal(cv_error(model, X, y, cv=LeaveOneOut()).predictions, expected)
