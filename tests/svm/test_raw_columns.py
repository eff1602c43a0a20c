"""Dates, prices and timestamps beside ordinary features, under a kernel with a linear part."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as theirs
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM, io
from fastsvm._core import raw_columns
from fastsvm.kernels import RBF, Cosine, Linear, Polynomial
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut, cv_error
from tests.linear_oracle import assert_linear_certificate, exact
from tests.oracles import assert_certified, assert_identical, kkt_gap, outputs

pytestmark = pytest.mark.numerical


def stamps(random, rows):
    return 1.7e9 + random.integers(0, 30_000_000, rows)


def days(random, rows):
    return 20240100.0 + random.integers(1, 29, rows)


COLUMNS = {
    "days": days,
    "days, some missing": lambda random, rows: days(random, rows) * (random.random(rows) > 0.05),
    "prices": lambda random, rows: random.lognormal(6.5, 1, rows),
    "houses": lambda random, rows: random.lognormal(13, 1, rows),
    "seconds": stamps,
    "nanoseconds": lambda random, rows: stamps(random, rows) * 1e9,
    "start and end": lambda random, rows: (
        stamps(random, rows)[:, None] + random.integers(0, 90, (rows, 2))
    ),
    "several": lambda random, rows: np.c_[
        stamps(random, rows), days(random, rows), np.full(rows, -1e6)
    ],
}
MACHINES = [SVC, NuSVC, SVR, NuSVR, SVDD]
each_machine = pytest.mark.parametrize("make", MACHINES)


def table(make, column, rows=120, classes=2):
    """Three ordinary features carry the signal."""
    random = np.random.default_rng(rows)
    Z = random.normal(size=(rows, 3))
    y = Z[:, 0] - Z[:, 1] + 0.3 * random.normal(size=rows)
    if make in (SVC, NuSVC):
        y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
    return np.c_[Z, COLUMNS[column](random, rows)], y


@pytest.mark.parametrize("column", COLUMNS)
@each_machine
def test_the_certificate_holds_in_exact_arithmetic(make, column):
    X, y = table(make, column)
    model = make(kernel="linear").fit(X, y)
    assert_linear_certificate(model, X, y)
    assert make is SVDD or model.score(X, y) > 0.85


@pytest.mark.parametrize(
    ("column", "refined"), [("days", False), ("prices", False), ("seconds", True)]
)
@pytest.mark.parametrize("make", MACHINES[:-1])
def test_a_model_is_refined_only_if_its_dual_coefficients_cannot_hold_w(make, column, refined):
    assert make(kernel="linear").fit(*table(make, column)).certificate_.refined == refined


def test_many_rows_with_a_price_column_have_the_gap_that_is_reported():
    X, y = table(SVC, "prices", 60_000)
    y = np.where(np.random.default_rng(0).random(len(y)) < 0.2, 1 - y, y) * 2 - 1
    model, beta = SVC(kernel="linear").fit(X, y), np.zeros(len(y))
    beta[model.support_] = model.dual_coef_[0]
    w = (exact(model.dual_coef_[0]) @ exact(model.support_vectors_)).astype(float)
    gap = kkt_gap(y - X @ w, beta, np.minimum(y, 0), np.maximum(y, 0))
    assert not model.certificate_.refined
    assert gap == pytest.approx(model.certificate_.kkt_gap, abs=1e-9)
    assert gap <= model.tol
    assert_allclose(model.coef_[0], w, rtol=1e-13)


KERNELS = {
    "linear": "linear",
    "a multiple": 0.3 * Linear(),
    "some columns": Linear().on([3, 0]) + 2 * Linear().on(slice(1, 3)),
    "beside a distance": Linear() + RBF(0.1),
    "beside a polynomial": Linear() + Polynomial(2, gamma=0.2).on([0, 1]),
}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
@each_machine
def test_dates_give_the_model_of_the_centred_data(make, kernel, form):
    X, y = table(make, "days", 160, classes=3)
    centred, model = X - [0, 0, 0, 20240114], make(kernel=kernel, tol=1e-5)
    model.decision_function_shape = "ovo"
    expected = outputs(model.fit(centred[:120], y[:120]), centred)
    assert_allclose(outputs(model.fit(form(X[:120]), y[:120]), form(X)), expected, atol=2e-3)


@pytest.mark.parametrize("kernel", [*KERNELS.values()][1:3], ids=[*KERNELS][1:3])
@pytest.mark.parametrize("make", MACHINES[:-1])
def test_sums_of_linear_terms_on_timestamps_are_the_linear_kernel_of_their_features(make, kernel):
    X, y = table(make, "seconds")
    scaled = X * np.sqrt(kernel.diag(np.eye(4)))
    model, plain = make(kernel=kernel, tol=1e-5), make(kernel="linear", tol=1e-5).fit(scaled, y)
    assert_allclose(outputs(model.fit(X, y), X), outputs(plain, scaled), atol=2e-3)


@pytest.mark.parametrize("make", MACHINES[:-1])
def test_a_timestamp_that_carries_the_signal_is_hardly_regularised(make):
    """A column of size 1,000 has next to no regulariser either, and the core solves that alone."""
    X, y = table(make, "prices")
    X = X[:, :3]
    near, far = X * [1e3, 1, 1], X * [1e7, 1, 1] + [1.7e9, 0, 0]
    found, expected = (outputs(make(kernel="linear", tol=1e-6).fit(Z, y), Z) for Z in (far, near))
    assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("other", [RBF(0.3).on([0, 1, 2]), Cosine().on([0, 1]) + 1], ids=repr)
@pytest.mark.parametrize("make", MACHINES[:-1])
def test_a_trend_in_time_beside_other_terms_is_hardly_regularised(make, other):
    far, y = table(make, "seconds", classes=3)
    near = (far - [0, 0, 0, 1.7e9]) / [1, 1, 1, 1e5]
    model = make(
        kernel=Linear().on([3]) + other, tol=1e-5, **({"nu": 0.7} if make is NuSVC else {})
    )
    expected, labels = outputs(model.fit(near, y), near), model.predict(near)
    model = pickle.loads(pickle.dumps(model.fit(far, y)))
    assert model.certificate_.refined
    assert_allclose(outputs(model, far), expected, atol=2e-3)
    assert_allclose(model.predict(far), labels, atol=2e-3)


@pytest.mark.parametrize("noise", [0, 1, 60])
@pytest.mark.parametrize("make", [SVR, NuSVR])
def test_a_target_that_follows_a_timestamp(make, noise):
    X, y = table(make, "seconds", 300)
    y = X[:, 3] + noise * y
    model = make(kernel="linear").fit(X, y)
    assert_linear_certificate(model, X, y)
    assert np.abs(model.predict(X) - y).mean() < 0.11 + 0.3 * noise


@pytest.mark.parametrize("model", [SVC(kernel="linear", C=1e6), NuSVC(kernel="linear", nu=0.1)])
def test_well_separated_classes_are_not_refined(model, monkeypatch):
    monkeypatch.delattr(raw_columns, "refine")
    X, y = load_digits(return_X_y=True)
    X, y = X[:300] * np.r_[1e-6, np.ones(63)][::-1] * 16, y[:300]
    assert_certified(model.fit(X, y), X, y)


@pytest.mark.parametrize("step", [0, 1])
@pytest.mark.parametrize("make", MACHINES[:-1])
def test_the_weights_and_intercept_of_a_sixteen_digit_column_are_the_model(make, step):
    X, y = table(make, "days")
    X[:, 3] = 4e15 + step * np.arange(len(X))
    model = make(kernel="linear").fit(X, y)
    found = (exact(X) @ exact(model.coef_[0])).astype(float) + model.intercept_
    assert_allclose(found, outputs(model, X), atol=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_an_exact_fit_is_certified_though_its_objective_is_all_but_zero(seed):
    X = np.random.default_rng(seed).normal(size=(60, 3)) * [1e5, 1e5, 3e8]
    y = (X[:, 0] + X[:, 1]) / 1e5
    model = NuSVR(kernel="linear").fit(X, y)
    assert model.certificate_.converged
    assert_allclose(model.predict(X), y, atol=1e-3)


def test_the_difference_of_two_timestamps_can_be_the_signal():
    X, _ = table(SVC, "start and end", 300)
    y = X[:, 4] - X[:, 3] > 10
    model = SVC(kernel="linear").fit(X[:200], y[:200])
    assert_linear_certificate(model, X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.95


@pytest.mark.parametrize("column", ["days", "seconds"])
@each_machine
def test_weights_and_several_classes(make, column):
    X, y = table(make, column, classes=3)
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y)) * (np.arange(len(y)) % 7 > 0)
    assert_linear_certificate(make(kernel="linear").fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("column", ["days", "several"])
@each_machine
def test_the_model_is_the_same_sparse_on_any_threads_and_from_a_pickle(make, column):
    X, y = table(make, column, classes=3)
    X[::2, 2] = 0
    model = make(kernel="linear", n_jobs=1).fit(X, y)
    other = pickle.loads(pickle.dumps(make(kernel="linear", n_jobs=3).fit(sparse.csr_array(X), y)))
    assert_identical(model, other)
    assert other.certificate_ == model.certificate_
    assert_array_equal(other.coef_.toarray(), model.coef_)
    assert_array_equal(outputs(other, X), outputs(model, X))


def test_a_timestamp_beside_very_many_sparse_columns():
    random = np.random.default_rng(0)
    y = np.arange(400) % 2
    words = random.integers(0, 900, (400, 12)) * 2 + y[:, None] * (random.random((400, 12)) < 0.6)
    columns = np.c_[words * 10**6, np.full(400, 2 * 10**9)].ravel()
    values = np.c_[np.full((400, 12), 0.3), stamps(random, 400)].ravel()
    X = sparse.csr_array((values, (np.arange(400).repeat(13), columns)))
    model = SVC(kernel="linear").fit(X, y)
    places = np.arange(400).repeat(13), np.unique(columns, return_inverse=True)[1]
    near = sparse.csr_array((values, places)).toarray()
    near[:, -1] = (near[:, -1] - 1.7e9) / 1e5
    assert model.certificate_.refined
    assert model.coef_.nnz <= X.nnz
    expected = SVC(kernel="linear", tol=1e-6).fit(near, y).decision_function(near)
    assert_allclose(model.decision_function(X), expected, atol=5e-3)


def test_more_pairs_than_vectors_still_predict_through_w():
    X = np.c_[np.arange(12.0) % 4, np.arange(12.0) // 4, stamps(np.random.default_rng(0), 12)]
    X, y = np.vstack([X, X + np.array([0, 0, 4e7])]), np.tile(np.arange(12), 2)
    model = SVC(kernel="linear", C=100).fit(X, y)
    assert_linear_certificate(model, X, y)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("column", ["days", "seconds"])
def test_probabilities_are_those_of_well_scaled_rows(column):
    X, y = table(SVC, column, 400, classes=3)
    model = SVC(kernel="linear", probability=True, random_state=0)
    expected = model.fit(X[:, :3], y).predict_proba(X[:, :3])
    assert np.abs(model.fit(X, y).predict_proba(X) - expected).mean() < 0.02


@pytest.mark.parametrize("cv", [KFold(3), LeaveOneOut()], ids=["folds", "one out"])
@pytest.mark.parametrize("column", ["days", "seconds"])
@pytest.mark.parametrize("make", [SVC, SVR])
def test_shared_fits_are_separate_ones(make, column, cv):
    (X, y), model = table(make, column, 18, classes=3), make(kernel="linear", tol=1e-6)
    expected = theirs.cross_val_predict(model, X, y, cv=cv)
    assert_allclose(cv_error(model, X, y, cv=cv).predictions, expected, atol=1e-3)


def test_a_search_along_c_scores_what_separate_fits_do():
    (X, y), grid = table(SVR, "several"), {"C": [0.01, 1, 100]}
    searches = (
        make(SVR(kernel="linear"), grid, cv=KFold(3))
        for make in (GridSearchCV, theirs.GridSearchCV)
    )
    assert_allclose(*(one.fit(X, y).cv_results_["mean_test_score"] for one in searches), atol=1e-3)


@pytest.mark.parametrize("column", ["days", "seconds"])
def test_a_warm_start_and_a_changed_intercept(column):
    X, y = table(SVC, column)
    model = SVC(kernel="linear", warm_start=True).fit(X[:80], y[:80]).fit(X, y)
    assert_linear_certificate(model, X, y)
    values = model.decision_function(X)
    model.intercept_ = model.intercept_ + 0.5
    assert_allclose(model.decision_function(X), values + 0.5, atol=1e-6)
    assert not model.fit(X[:, :3], y).certificate_.refined
    assert_certified(model, X[:, :3], y)


@pytest.mark.parametrize("share", [0.1, 0.2, 0.35])
def test_a_limit_on_steps_covers_all_of_the_solves(share):
    X, y = table(SVC, "seconds", 400)
    limit = int(share * SVC(kernel="linear").fit(X, y).n_iter_[0])
    with pytest.warns(ConvergenceWarning, match="max_iter was reached"):
        model = SVC(kernel="linear", max_iter=limit).fit(X, y)
    assert model.n_iter_ == [limit]
    assert model.certificate_.refined  # so the first solve was not the last
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("column", ["days", "seconds"])
@pytest.mark.parametrize("make", MACHINES[:-1])
def test_a_model_file_predicts_the_same_here_and_in_libsvm(make, column, libsvm):
    X, y = table(make, column, classes=3)
    model = make(kernel="linear").fit(X, y)
    io.write_model("model", model)
    io.write_data("rows", X, y)
    libsvm("svm-predict rows model found")
    assert_allclose(np.loadtxt("found"), model.predict(X), atol=1e-5)
    assert_allclose(io.read_model("model").predict(X), model.predict(X), atol=1e-6)


def test_the_hard_margin_on_dates():
    X, _ = table(SVC, "days")
    y, model = X[:, 0] + X[:, 3] > 20240114, SVC(kernel="linear", C=np.inf)
    assert clone(model).fit(X, y).margin_ == pytest.approx(model.fit(X - X[0], y).margin_, 1e-3)


@pytest.mark.parametrize(
    "model", [OneClassSVM(kernel="linear"), SVC(kernel="poly", degree=2, gamma=1e-3)]
)
def test_problems_that_depend_on_the_origin_keep_it(model):
    X, y = table(SVC, "days")
    X[:, 3] = 200 + X[:, 3] % 2
    assert_certified(model.fit(X, y), X, y)


def test_svdd_is_not_certified_where_an_outlier_takes_all_the_digits():
    X, _ = table(SVDD, "prices")
    X[:3, 3] = 1e38
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve"):
        SVDD(kernel="linear").fit(X)


def test_a_max_iter_that_is_not_reached_does_not_move_the_refinement():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4))
    y = X[:, 0] + X[:, 1] + rng.normal(size=1500) > 0
    X[:, 0] = 1.7e9 + 1e7 * X[:, 0]
    expected = SVC(kernel="linear").fit(X, y)
    model = SVC(kernel="linear", max_iter=expected.n_iter_[0] + 100).fit(X, y)
    assert expected.certificate_.refined
    assert model.certificate_ == expected.certificate_
