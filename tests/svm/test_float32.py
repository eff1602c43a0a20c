"""Kernel matrices and functions that were computed in float32."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as theirs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import linear_kernel, polynomial_kernel, rbf_kernel

from fastsvm import SVC, SVR, KernelRidge, KernelRidgeCV, NotSeparableError, NuSVC, NuSVR
from fastsvm.kernels import Function
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut, cv_error
from tests.oracles import assert_certified, audit, outputs

EPSILON = np.finfo(np.float32).eps
MACHINES = [SVC, NuSVC, SVR, NuSVR]


def table(make, rows=700, size=5000):
    random = np.random.default_rng(0)
    Z = random.normal(size=(rows, 4))
    y = Z[:, 0] + Z[:, 1] + 0.3 * random.normal(size=rows)
    X = np.c_[Z, random.uniform(0, size, rows), random.normal(size / 2, size / 20, rows)]
    return np.float32(X), y > 0 if make in (SVC, NuSVC) else y


def rounded(A, B):
    return np.float32(np.float64(A) @ np.float64(B).T)


def in_single(A, B):
    return np.float32(A) @ np.float32(B).T


@pytest.mark.parametrize("widened", [False, True])
@pytest.mark.parametrize("make", MACHINES)
def test_a_matrix_of_raw_columns_is_certified_with_its_diagonal_shift(make, widened):
    X, y = table(make)
    K = in_single(X, X[:400])
    K = np.float64(K) if widened else K
    given, model = K.copy(), make(kernel="precomputed").fit(K[:400], y[:400])
    shift, own = model.certificate_.diagonal_shift, np.float64(K[:400])
    assert -np.linalg.eigvalsh(own)[0] < shift <= EPSILON * own.trace()
    assert_certified(model, own + shift * np.eye(400), y[:400])
    assert model.certificate_.duality_gap < 0.05  # and not NaN, as the matrix is now definite
    assert_array_equal(K, given)
    right = make(kernel="linear").fit(X[:400], y[:400]).score(X[400:], y[400:])
    assert model.score(K[400:], y[400:]) > right - 0.07


@pytest.mark.parametrize("kernel", [rounded, in_single, Function(rounded), 2 * Function(rounded)])
@pytest.mark.parametrize("make", [SVC, NuSVC, SVR])
def test_a_function_gets_a_shift_too(make, kernel):
    X, y = table(make)
    model = make(kernel=kernel).fit(X[:400], y[:400])
    assert model.certificate_.converged
    assert model.certificate_.diagonal_shift > 0
    assert model.score(X[400:], y[400:]) > 0.86


def test_a_sample_of_the_rows_finds_a_shift_for_all():
    X, y = table(SVC, 1800)
    K = in_single(X, X)
    shift = SVC(kernel="precomputed").fit(K, y).certificate_.diagonal_shift
    assert 1 < shift / -np.linalg.eigvalsh(np.float64(K))[0] < 3


def test_rows_without_weight_have_no_say_in_the_shift():
    X, y = table(SVC, 300)
    X[200:] *= 50
    K, model = rounded(X, X), SVC(kernel="precomputed")
    alone = model.fit(K[:200, :200], y[:200]).certificate_
    assert model.fit(K, y, np.arange(300) < 200).certificate_ == alone


@pytest.mark.parametrize("cv", [KFold(3), LeaveOneOut()], ids=["folds", "one out"])
@pytest.mark.parametrize("make", [SVC, KernelRidge])
def test_each_fold_finds_its_own_shift(make, cv):
    X, y = table(make, 45, 20_000)
    K, model = rounded(X, X), make(kernel="precomputed")
    expected = theirs.cross_val_predict(model, K, y, cv=cv)
    assert_allclose(cv_error(model, K, y, cv=cv).predictions, expected, atol=1e-9)


def test_a_search_shifts_only_the_fits_that_need_it():
    X, y = table(SVR, 200)
    K, grid = rounded(X, X), {"C": [1e-6, 1e-2, 1]}
    model, makers = SVR(kernel="precomputed"), (GridSearchCV, theirs.GridSearchCV)
    scores = (make(model, grid, cv=3).fit(K, y).cv_results_["mean_test_score"] for make in makers)
    assert_allclose(*scores, atol=1e-3)


@pytest.mark.parametrize("make", MACHINES)
def test_a_well_scaled_matrix_is_left_as_it_is(make):
    X, y = table(make, 300)
    for K in in_single(X[:, :4], X[:, :4]), rbf_kernel(X[:, :4]):
        model = make(kernel="precomputed", tol=1e-5).set_params(
            **{"C": 10} if make is not NuSVC else {}
        )
        assert model.fit(K, y).certificate_.diagonal_shift == 0
        assert_certified(model, np.float64(K), y)


@pytest.mark.parametrize(("kernel", "C"), [(linear_kernel, 1e3), (polynomial_kernel, 1e4)])
def test_standardised_rows_at_a_large_c_are_left_as_they_are(kernel, C):
    X, y = table(SVC, 300)
    assert SVC(kernel="precomputed", C=C).fit(kernel(X[:, :4]), y).certificate_.diagonal_shift == 0


def test_a_tube_that_the_shift_closes_is_that_of_epsilon_zero():
    X, y = table(SVC, 300, 20_000)
    K = in_single(X, X)
    model = NuSVR(kernel="precomputed").fit(K, y)
    assert model.n_iter_ < 10**6
    assert_allclose(
        model.predict(K), SVR(kernel="precomputed", epsilon=0).fit(K, y).predict(K), atol=5e-3
    )


def test_a_truly_indefinite_matrix_is_never_repaired():
    X, y = table(SVC, 300)
    dent = np.random.default_rng(1).normal(size=(300, 1)) * 30
    K = np.float32(np.float64(X) @ X.T - dent @ dent.T)
    model = SVC(kernel="precomputed").fit(K, y)
    assert model.certificate_.diagonal_shift == 0
    assert np.isnan(model.certificate_.duality_gap)
    assert audit(model, np.float64(K), y)[0].kkt_gap <= model.tol


def test_a_float64_matrix_and_exact_counts_get_no_shift():
    X, y = table(SVC, 300, 500)
    for rows in np.float64(X), np.round(np.float64(X)):
        assert SVC(kernel="precomputed").fit(rows @ rows.T, y).certificate_.diagonal_shift == 0


def test_a_diagonal_shift_is_no_margin():
    X, _ = table(SVC, 200)
    K, y = rounded(X, X), np.arange(200) % 2
    with pytest.raises(NotSeparableError):
        SVC(kernel="precomputed", C=np.inf).fit(K, y)
    with pytest.warns(ConvergenceWarning, match="the margin vanishes"):
        NuSVC(kernel="precomputed", nu=0.2).fit(K, y)


@pytest.mark.parametrize("make", [KernelRidge, KernelRidgeCV])
def test_ridge_regression_gets_a_shift_too(make):
    X, y = table(make)
    K = in_single(X, X[:400])
    model = make(kernel="precomputed").fit(K[:400], y[:400])
    ridge = model.diagonal_shift_ + getattr(model, "alpha_", 1)
    expected = K @ np.linalg.solve(np.float64(K[:400]) + ridge * np.eye(400), y[:400])
    assert_allclose(outputs(model, K), expected, atol=1e-4)
    assert model.score(K[400:], y[400:]) > 0.9
    small = in_single(X[:400, :4], X[:400, :4])
    assert make(kernel="precomputed").fit(small, y[:400]).diagonal_shift_ == 0
