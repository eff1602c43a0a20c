"""Tables at the edge of what a table can be: one row, one feature, a class of one row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastsvm import (
    SVC,
    SVDD,
    KernelKMedoids,
    KernelNeighborsClassifier,
    KernelPCA,
    KernelRidge,
    LinearSVC,
    LinearSVR,
    NuSVC,
    OneClassSVM,
    separability,
    solve_qp,
)
from fastsvm.kernels import MercerFeatures
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut, cv_error
from tests.hard_cases.estimators import (
    ALL,
    CLASSIFIERS,
    LINEAR,
    MEASURING,
    WEIGHTED,
    assert_close,
    build,
    each,
    each_kernel_and_form,
    fit,
    fit_right,
    results,
)
from tests.oracles import kernel_matrix
from tests.samples import blobs

pytestmark = pytest.mark.numerical
each_kernel = pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])


@each_kernel_and_form
@each([*ALL, LinearSVR], SVC, NuSVC)
def test_one_row(make, kernel, form):
    X = form([[1.0, -2.0]])
    model = fit_right(make, X, [3], kernel=kernel, n_clusters=1, n_neighbors=1)
    assert np.isfinite(results(model, form([[0.0, 5.0]]))).all()


def test_one_row_in_closed_form():
    X, new = [[3.0, 4.0]], [[3.0, 5.0]]
    assert KernelRidge().fit(X, [13]).predict(new) == pytest.approx(29 * 13 / 26)
    assert KernelKMedoids(1).fit(X).transform(new) == pytest.approx(1)
    assert MercerFeatures("linear").fit(X).transform(new) == pytest.approx(29 / 5)
    assert KernelPCA(1).fit(X).transform(new) == 0
    assert SVDD(kernel="linear").fit(X).radius_ ** 2 < 1e-3
    for make in OneClassSVM, SVDD:
        assert make().fit(X).predict(X + new).tolist() == [1, -1]


@each([*WEIGHTED, LinearSVR], SVC, NuSVC)
def test_one_row_that_has_weight(make):
    X, y = blobs(30)
    weighted = fit(make, X, y + 2, np.arange(30) == 7, n_clusters=1)
    assert_close(
        results(weighted, X), results(fit(make, X[[7]], y[[7]] + 2, n_clusters=1), X), 1e-9
    )


def test_one_variable():
    solution = solve_qp([[2.0]], 1, -1, 5, total=-3)
    assert (solution.alpha.tolist(), solution.multiplier) == ([3], 7)


@each_kernel
@each(ALL + LINEAR)
def test_two_rows(make, kernel):
    fit_right(
        make, np.array([[1.0, 2], [2, -1]]), [0, 1], kernel=kernel, n_clusters=2, n_neighbors=2
    )


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (KernelNeighborsClassifier(), "only 2 training rows"),
        (KernelKMedoids(), "n_clusters=8 is more than the n_samples=2"),
    ],
)
def test_fewer_rows_than_neighbours_or_clusters(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(np.eye(2), [0, 1]).predict(np.eye(2))


def degenerate_tables():
    (X, y), rng = blobs(90), np.random.default_rng(0)
    return {
        "one feature": (X[:, :1] + 3 * y[:, None], y),
        "one binary feature": (1.0 * (X[:, :1] + 4 * y[:, None] > 2), y),
        "far more features than rows": blobs(12, 5000),
        "one-hot columns": (np.eye(30)[rng.integers(15, size=90) + 12 * y], y),
        "copies of one column": (np.tile(X[:, :1] + 3 * y[:, None], 9), y),
        "constant and empty columns": (np.c_[X, np.full(90, 7), np.zeros(90)], y),
        "mostly empty rows": (X * (np.arange(90) % 3 > 0)[:, None], y),
        "counts with a long tail": (rng.zipf(2.5, (90, 6)) + 1.0 * y[:, None], y),
        "an even grid": (np.indices((9, 10)).reshape(2, -1).T / 4, np.arange(90) // 45),
        "rows that differ in their last bit": (np.r_[X, np.nextafter(X, 9)], np.r_[y, y]),
        "thirty classes of three rows": (X, np.arange(90) % 30),
        "values that are subnormal": (np.where(X > 1, 5e-324, X), y),
    }


TABLES = degenerate_tables()


@each_kernel_and_form
@pytest.mark.parametrize("table", TABLES)
@each(ALL + LINEAR)
@pytest.mark.sweep
def test_degenerate_tables(make, table, kernel, form):
    X, y = TABLES[table]
    fit_right(make, form(X), y, kernel=kernel, nu=0.95 if make is NuSVC else 0.5)


@each(MEASURING)
def test_a_row_of_many_features_is_at_distance_zero_from_itself(make):
    X, y = blobs(60, 2000)
    model = fit(make, X, y, kernel="poly", n_clusters=60)
    distances = model.transform(X) if make is KernelKMedoids else model.kneighbors(X)[0]
    assert_array_equal(distances.min(axis=1), 0)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("lone", [-1, 9], ids=["first", "last"])
@each(CLASSIFIERS)
def test_a_class_of_one_row_is_found_if_classes_are_balanced(make, lone, classes):
    X, y = blobs(300, classes=classes - 1)
    X[17], y[17] = 4, lone
    model = fit_right(make, X, y, class_weight="balanced", probability=True)
    assert np.flatnonzero(model.predict(X) == lone).tolist() == [17]
    chances = model.predict_proba(X)
    assert_allclose(chances.sum(axis=1), 1)
    assert chances[:, model.classes_ == lone].argmax() == 17


def test_a_class_of_one_row_bounds_nu_and_can_be_separated():
    X, y = blobs(200)[0], np.arange(200) == 17
    X[17] = 4
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.01\."):
        NuSVC().fit(X, y)
    assert_array_equal(fit_right(NuSVC, X, y, nu=0.01).predict(X), y)
    assert_array_equal(fit_right(SVC, X, y, C=np.inf).predict(X), y)
    answer = separability(X, y)
    assert_array_equal(X @ answer.coef + answer.intercept > 0, y)


@pytest.mark.parametrize(
    "cv", [KFold(4), KFold(4, stratify=True), LeaveOneOut()], ids=["folds", "stratified", "one out"]
)
@pytest.mark.filterwarnings("ignore:The least populated class")
@each([*CLASSIFIERS, LinearSVC])
def test_a_class_of_one_row_is_an_error_when_it_is_held_out(make, cv):
    X, y = blobs(40, spread=0.1)
    X[17], y[17] = 4, 2
    model = build(make, gamma=0.3, nu=0.05)
    assert np.flatnonzero(cv_error(model, X, y, cv=cv).predictions != y).tolist() == [17]
    assert GridSearchCV(model, {}, cv=cv, n_jobs=1).fit(X, y).best_score_ == pytest.approx(39 / 40)


@pytest.mark.parametrize("cv", [KFold(4), LeaveOneOut()], ids=repr)
def test_holding_out_the_only_row_of_a_second_class_names_the_cause(cv):
    X, y = blobs(20)[0], np.arange(20) == 3
    with pytest.raises(ValueError, match=r"1 class|two classes"):
        cv_error(SVC(gamma=0.3), X, y, cv=cv)


@each(ALL, SVC, NuSVC, KernelNeighborsClassifier)
def test_a_precomputed_kernel_of_one_row(make):
    X = np.array([[1.0], [1.5]])
    K = kernel_matrix("rbf", X, X[:1])
    given = fit(make, K[:1], [2], kernel="precomputed", n_clusters=1)
    assert_close(results(given, K), results(fit(make, X[:1], [2], gamma=1, n_clusters=1), X), 1e-9)
