"""The hard margin, `margin_`, `slack` and `separability`."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, NotSeparableError, NuSVC, separability
from tests.oracles import assert_certified, audit, kernel_matrix, pair_models, pair_values
from tests.samples import blobs, machine

pytestmark = pytest.mark.numerical

BARS = np.array([[0.0, 0], [0, 1], [2, 0], [2, 1]]), np.array([0, 0, 1, 1])
XOR = np.array([[0.0, 0], [1, 1], [0, 1], [1, 0]]), np.array([0, 0, 1, 1])


def test_the_margin_of_two_bars_in_closed_form():
    model = SVC(kernel="linear", C=100, tol=1e-9).fit(*BARS)
    assert_allclose(model.coef_, [[1, 0]], atol=1e-8)
    assert_allclose(model.intercept_, [-1], atol=1e-8)
    assert model.certificate_.dual_objective == pytest.approx(0.5)


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_the_hard_margin_of_two_bars_in_closed_form(unit):
    model = SVC(kernel="linear", C=np.inf, tol=1e-9).fit(BARS[0] * unit, BARS[1])
    assert_allclose(model.coef_ * unit, [[1, 0]], atol=1e-8)
    assert_allclose(model.intercept_, [-1])
    assert isinstance(model.margin_, float)
    assert model.margin_ / unit == pytest.approx(1)
    assert model.certificate_.dual_objective * unit**2 == pytest.approx(0.5)
    rows = np.array([[2.5, 0], [1.5, 7], [0, 0]]) * unit
    assert_allclose(model.slack(rows, [1, 1, 1]), [0, 0.5, 2], atol=1e-7)


@given(
    kernel=st.sampled_from(["rbf", "linear", "poly", "precomputed"]),
    rows=st.integers(6, 150),
    classes=st.integers(2, 3),
    seed=st.integers(0, 2**31),
    tol=st.sampled_from([1e-1, 1e-3, 1e-6]),
)
def test_the_hard_margins_certificate_is_what_numpy_recomputes(kernel, rows, classes, seed, tol):
    X, y = blobs(rows, rows if kernel == "linear" else 12, classes, seed)
    X = kernel_matrix("rbf", X, X, 0.1) if kernel == "precomputed" else X
    model = SVC(C=np.inf, kernel=kernel, coef0=1, tol=tol).fit(X, y)
    assert_certified(model, X, y)
    assert np.nanmax(model.slack(X, y)) <= tol
    for part, expected in zip(
        model.certificate_.parts or [model.certificate_], audit(model, X, y), strict=True
    ):
        assert_allclose([part.kkt_gap, part.duality_gap, part.dual_objective], expected, 1e-8, 1e-8)


def test_the_hard_margin_ignores_the_size_of_weights():
    X, y = blobs()
    weights = np.geomspace(1e-9, 1e9, len(y))
    first, second = (SVC(C=np.inf, gamma=1).fit(X, y, w) for w in (None, weights))
    assert_array_equal(first.dual_coef_, second.dual_coef_)


@pytest.mark.parametrize(
    ("params", "X"),
    [
        ({"kernel": "linear"}, blobs(20_000)[0]),
        ({"kernel": "linear"}, blobs(300)[0] + 1e7),
        ({"kernel": "poly"}, blobs(3000)[0]),
        ({"kernel": "sigmoid"}, blobs(300)[0]),
        ({}, blobs(600, 1)[0]),
        ({}, blobs(20_000)[0][np.r_[0, :19_999]]),
        ({}, np.ones((10, 2))),
    ],
)
def test_what_is_not_separable_is_refused_in_few_steps(params, X):
    model = SVC(C=np.inf, max_iter=1_000_000, **params)
    with pytest.raises(NotSeparableError, match="Classes 0 and 1 are not separable") as caught:
        model.fit(X, np.arange(len(X)) % 2)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), ValueError)
    assert not hasattr(model, "classes_")


def test_the_refusal_names_the_pair_that_overlaps():
    iris = load_iris()
    with pytest.raises(NotSeparableError, match="'versicolor' and 'virginica'"):
        SVC(C=np.inf, kernel="linear").fit(iris.data, iris.target_names[iris.target])


def test_hulls_touch_below_a_millionth_of_the_radius():
    X, y = np.array([[-1.0], [0], [0], [1]]), [0, 0, 1, 1]
    X[2] = 4e-6
    assert SVC(C=np.inf, kernel="linear").fit(X, y).margin_ == pytest.approx(2e-6)
    X[2] = 2e-7
    with pytest.raises(NotSeparableError, match="within 1e-06 times the larger class's radius"):
        SVC(C=np.inf, kernel="linear").fit(X, y)


def test_a_far_class_leaves_the_other_pairs_their_margins():
    model = SVC(C=np.inf, kernel="linear").fit(np.vstack([BARS[0], [1e7, 0]]), [0, 0, 1, 1, 2])
    assert model.margin_[0] == pytest.approx(1)


def test_a_hard_margin_that_is_cut_short_claims_nothing():
    X, y = blobs(300)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = SVC(C=np.inf, max_iter=3).fit(X, y)
    certificate = model.certificate_
    assert_allclose([certificate.kkt_gap, certificate.duality_gap], audit(model, X, y)[0][:2])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("make", [SVC, NuSVC])
def test_margin_and_slack_of_several_classes(make, kernel):
    X, y = blobs(classes=4, spread=0.5)
    names = np.array(list("abcd"))
    model = machine(make, kernel=kernel, gamma=0.3, nu=0.8).fit(X, names[y])
    K = kernel_matrix(kernel, model.support_vectors_, model.support_vectors_, 0.3)
    slacks, values = model.slack(X, names[y]), pair_values(model, X)
    assert (model.margin_.shape, slacks.shape) == ((6,), (120, 6))
    for pair, (i, j, beta, _) in enumerate(pair_models(model)):
        assert model.margin_[pair] == pytest.approx((beta @ K @ beta) ** -0.5)
        signs = np.select([y == i, y == j], [1, -1], np.nan)
        assert_allclose(slacks[:, pair], np.maximum(0, 1 - signs * values[:, pair]), atol=1e-10)
    with pytest.raises(ValueError, match="'e', which is not in classes_"):
        model.slack(X[:2], ["a", "e"])


def test_an_ellipse_is_a_hyperplane_under_a_quadratic_kernel():
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    circle, outside = np.c_[np.cos(angles), np.sin(angles)], np.repeat([False, True], 60)
    X = np.vstack([circle * 0.99, circle * 1.01]) / np.sqrt([8, 50]) + [1, 2]
    assert not separability(X, outside).separable
    model = SVC(kernel="poly", degree=2, gamma=1, coef0=1, C=np.inf).fit(X, outside)
    assert_array_equal(model.predict(X), outside)
    assert model.certificate_.converged


def assert_proven(answer, X, y):
    signs = np.where(y == max(y), 1, -1)
    if answer.separable:
        assert (signs * (X @ answer.coef + answer.intercept)).min() == pytest.approx(1, abs=1e-3)
        assert answer.margin == pytest.approx(1 / np.linalg.norm(answer.coef))
        assert answer.weights is answer.distance is None
    else:
        assert answer.weights.min() >= 0
        assert_allclose(np.bincount(signs > 0, answer.weights), 1)
        assert np.linalg.norm((signs * answer.weights) @ X) == pytest.approx(
            answer.distance, abs=1e-9
        )
        assert answer.distance <= 2e-6 * np.linalg.norm(X - X.mean(axis=0), axis=1).max()
        assert answer.margin is answer.coef is answer.intercept is None


def test_separability_of_the_bars_and_of_xor():
    answer = separability(*BARS)
    assert answer
    assert_allclose([*answer.coef, answer.intercept, answer.margin], [1, 0, -1, 1], atol=1e-6)
    answer = separability(*XOR)
    assert not answer
    assert_allclose(answer.weights, 0.5, atol=1e-6)
    answer = separability(*XOR, kernel="rbf")
    assert answer.margin == pytest.approx(SVC(C=np.inf, tol=1e-8).fit(*XOR).margin_, rel=1e-5)
    assert answer.coef is None
    assert separability(XOR[0] @ XOR[0].T, XOR[1], kernel="precomputed").distance < 1e-6


@given(
    rows=st.integers(2, 80),
    features=st.integers(1, 30),
    seed=st.integers(0, 2**31),
    as_csr=st.booleans(),
)
def test_separability_agrees_with_a_linear_programme_and_proves_it(rows, features, seed, as_csr):
    X, y = blobs(rows, features, seed=seed)
    constraints = (1 - 2 * y)[:, None] * np.column_stack([X, np.ones(rows)])
    programme = optimize.linprog(
        np.zeros(features + 1), constraints, -np.ones(rows), bounds=(None, None)
    )
    answer = separability(sparse.csr_array(X) if as_csr else X, y)
    assert answer.separable is programme.success
    assert_proven(answer, X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_one_row_in_both_classes_is_its_own_proof(kernel):
    answer = separability([[1.0, 2], [1, 2], [3, 3]], [0, 1, 1], kernel=kernel)
    assert (answer.separable, answer.weights.tolist()) == (False, [1, 1, 0])
    assert not separability(np.full((4, 2), 3), [0, 1, 0, 1], kernel=kernel)


def test_separability_sees_past_offsets_and_units():
    for X, y in (
        load_breast_cancer(return_X_y=True),
        (BARS[0] + 1.7e9, BARS[1]),
        (BARS[0] * 1e-150, BARS[1]),
    ):
        answer = separability(X, y)
        assert answer.separable
        assert_proven(answer, X, y)


@pytest.mark.parametrize(
    ("X", "y", "kernel", "cause"),
    [
        (np.eye(3), [0, 1, 2], "linear", "two classes, but y has 3"),
        (np.eye(2), [0, 1], "sigmoid", "Mercer"),
        (-np.eye(2), [0, 1], "precomputed", "indefinite"),
        (np.eye(2, 3), [0, 1], "precomputed", "square"),
        (BARS[0] + 1.7e9, BARS[1], "poly", "float64 cannot tell"),
    ],
)
def test_separability_names_what_it_cannot_answer(X, y, kernel, cause):
    with pytest.raises(ValueError, match=cause):
        separability(X, y, kernel=kernel)
