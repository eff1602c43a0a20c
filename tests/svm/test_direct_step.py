"""Problems on which SMO alone would take millions of steps, or billions."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures

from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from tests.oracles import assert_certified, assert_identical, audit, kernel_matrix
from tests.samples import blobs

pytestmark = pytest.mark.numerical

FEW = 1_000_000  # as max_iter, so that a crawl fails with a warning


def test_a_solution_with_thousands_of_rows_on_the_margin():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 8)) * 100, rng.random(4000) < 0.15
    model = SVC(kernel="linear", max_iter=FEW).fit(X, y)
    assert_certified(model, X, y)
    assert np.abs(model.coef_).max() < 1e-5


def test_real_features_of_very_different_sizes():
    X, y = load_breast_cancer(return_X_y=True)
    for params in {"kernel": "linear", "C": 1000}, {"kernel": "poly", "gamma": "auto", "degree": 2}:
        assert_certified(SVC(**params, max_iter=FEW).fit(X, y), X, y)


def test_a_kernel_that_is_definite_but_for_a_constant():
    X, y = blobs(300)
    model = SVC(kernel="poly", degree=1, coef0=-1, C=1e7, max_iter=FEW).fit(X, y)
    assert_certified(model, X, y)


def test_a_c_beyond_float64_stops_and_names_the_cause():
    X, y = blobs(500)
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve"):
        model = SVC(kernel="poly", degree=2, coef0=1, C=1e18, max_iter=FEW).fit(X, y)
    assert model.score(X, y) > 0.95 * SVC(kernel="linear").fit(X, y).score(X, y)


def wave(rows, features, noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] ** 2 / 2 + noise * rng.normal(size=rows)


def least_loss(X, signs, targets):
    """The least mean of (target - sign * f(x))+ over cubic forms and a constant, by an LP."""
    F = signs[:, None] * PolynomialFeatures((3, 3)).fit_transform(X / X.std())
    bounds = [(None, None)] * F.shape[1] + [(0, None)] * len(F)
    costs = np.r_[np.zeros(F.shape[1]), np.ones(len(F))]
    return linprog(costs, -np.c_[F, np.eye(len(F))], -targets, bounds=bounds).fun / len(F)


@pytest.mark.parametrize(("features", "offset"), [(3, 0), (5, 1), (8, 1)])
def test_a_classifier_beyond_float64_has_nearly_the_least_loss(features, offset):
    X, f = wave(400, features, 1)
    X, y = 1e3 * (X + offset), np.where(f > 0.5, 1, -1)
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve"):
        model = SVC(kernel="poly", gamma=1.0).fit(X, y)
    audit(model, X, y)
    loss = np.maximum(1 - y * model.decision_function(X), 0).mean()
    assert loss < least_loss(X, y, np.ones(len(y))) + 0.01


@pytest.mark.parametrize("model", [SVR(epsilon=0), NuSVR(nu=0.5), NuSVR(nu=0.9)], ids=repr)
def test_a_regressor_beyond_float64_has_nearly_the_least_loss(model):
    X, y = wave(300, 3, 0.3)
    X = 1e3 * (X + 1)
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve"):
        model.set_params(kernel="poly", gamma=1.0).fit(X, y)
    least = 2 * least_loss(np.r_[X, X], np.repeat([1, -1], len(y)), np.r_[y, -y])
    assert np.abs(model.predict(X) - y).mean() < 1.05 * least


def assert_tube_is_kept_beyond_float64(X, y, reachable_c, **params):
    nu, losses = 0.05, []
    for C in reachable_c, 1e17:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            errors = np.abs(NuSVR(nu=nu, C=C, kernel="poly", **params).fit(X, y).predict(X) - y)
        losses.append(min(nu * tube + np.maximum(errors - tube, 0).mean() for tube in errors))
    assert losses[1] < 1.05 * losses[0] + 0.002


@pytest.mark.parametrize("features", [2, 3])
def test_a_nu_regressor_beyond_float64_keeps_its_tube(features):
    X, y = wave(200, features, 1)
    assert_tube_is_kept_beyond_float64(X + 1, y, 1e3, gamma=1.0)


def test_shrinking_does_not_end_a_solve_whose_gains_rounding_hides():
    X, y = wave(200, 8, 0.5)
    assert_tube_is_kept_beyond_float64(np.round(X), y, 1e7, gamma=0.0125, coef0=1)


@pytest.mark.parametrize("seed", [29, 33, 37])
def test_a_gap_that_is_small_by_luck_does_not_keep_a_model_of_noise(seed):
    rng = np.random.default_rng(seed)
    X = np.round(rng.normal(size=(120, 1)))
    y = np.where(X[:, 0] ** 2 + rng.normal(size=120) > 2, 1, -1)
    model, losses = SVC(kernel="poly", degree=4, gamma=5 / X.var(), warm_start=True), []
    for C in 1e5, 1e14:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            values = model.set_params(C=C).fit(X, y).decision_function(X)
        losses.append(np.maximum(1 - y * values, 0).mean())
    assert losses[1] < losses[0] + 0.02


@pytest.mark.parametrize("model", [SVC(C=1e4), SVR(C=1e4), NuSVR(C=1e4), NuSVC(nu=0.5)], ids=repr)
def test_duplicate_rows_leave_one_of_a_kind_on_the_margin(model):
    X, f = wave(1000, 3, 0.2)
    X, y = np.round(X), f > 0.5
    weights = np.random.default_rng(0).uniform(0, 2, len(y))
    assert_certified(model.fit(X, y, weights), X, y, weights)
    if isinstance(model, SVC):
        free = model.support_[np.abs(model.dual_coef_[0]) < model.C * weights[model.support_]]
        assert len(free) == len(np.unique(X[free], axis=0))


def test_the_noise_of_many_steps_does_not_hide_the_violators():
    X, f = wave(1500, 5, 0.5)
    X, y = X[np.arange(1500) % 750], f / 3
    model = SVR(C=1e6, gamma=0.006, tol=1e-5).fit(X, y)
    assert_certified(model, X, y)
    assert model.certificate_.kernel_evaluations < 12 * len(y) ** 2


def test_small_residuals_beside_the_range_of_the_targets_take_few_kernel_values():
    X, y = wave(3000, 1, 0.2)
    model = SVR(C=1e4, gamma=10).fit(X, y)
    assert_certified(model, X, y)
    assert model.certificate_.kernel_evaluations < 8 * len(y) ** 2


def test_such_a_c_under_the_linear_kernel_is_certified_by_its_weights():
    X, y = blobs(500)
    model = SVC(kernel="linear", C=1e18, max_iter=FEW).fit(X, y)
    assert model.certificate_.refined
    assert_certified(model, X, y)


@pytest.mark.parametrize(
    "model",
    [SVC(C=1e4), SVC(C=1e7), SVC(C=np.inf), NuSVC(nu=0.05), SVR(C=1e4), NuSVR(C=1e4)],
    ids=repr,
)
def test_a_noisy_problem_of_high_rank_takes_few_steps_for_each_row(model):
    X, y = blobs(1200, 6, spread=2)
    assert_certified(model.fit(X, y), X, y)
    assert model.certificate_.n_iter < 150 * len(X)


def test_a_low_rank_with_most_variables_on_a_bound_takes_few_kernel_values():
    X, y = blobs(4000, 3, spread=3)
    model = SVC(kernel="poly", degree=2, coef0=1, C=1e4, max_iter=FEW).fit(X, y)
    assert_certified(model, X, y)
    assert model.certificate_.kernel_evaluations < 8 * len(X) ** 2


@pytest.mark.parametrize("max_iter", [3_000, 10_000, 30_000])
def test_max_iter_holds_while_the_solver_starts_again_from_a_smaller_c(max_iter):
    X, y = blobs(1200, 6, spread=2)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = SVC(C=1e5, max_iter=max_iter).fit(X, y)
    assert model.certificate_.n_iter <= max_iter
    assert len(caught) == (not model.certificate_.converged)
    assert model.certificate_.dual_objective > 0


@pytest.mark.parametrize("make", [SVR, NuSVR])
def test_a_fit_that_is_cut_short_gives_the_model_at_the_smaller_c(make):
    """Rounding decides whether NuSVR starts again from there. SMO's own models score below 0.8."""
    X, _ = blobs(1200, 6, spread=2)

    def is_good(seed):
        y = np.sin(X[:, 0]) + X[:, 1] / 2 + 0.3 * np.random.default_rng(seed).normal(size=len(X))
        model = make(C=1e5, gamma=0.02).fit(X, y)
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            model.set_params(max_iter=int(0.9 * model.n_iter_)).fit(X, y)
        assert abs(model.dual_coef_.sum()) < 1e-9 * np.abs(model.dual_coef_).sum()
        return model.score(X, y) > 0.85

    assert all(map(is_good, range(3))) if make is SVR else any(map(is_good, range(12)))


def test_smo_does_not_crawl_on_where_float32_rounding_stops_the_direct_steps():
    X, y = blobs(400, 5, spread=2)
    K = kernel_matrix("rbf", X, X, 0.05 / X.var()).astype(np.float32)
    certificate = NuSVC(nu=0.05, kernel="precomputed", max_iter=3 * FEW).fit(K, y).certificate_
    assert certificate.converged
    assert certificate.diagonal_shift > 0


@pytest.mark.parametrize("make", [SVR, NuSVR])
def test_a_float32_matrix_of_low_rank_takes_direct_steps_without_a_raised_diagonal(make):
    X, y = wave(300, 10, 1.5)
    K = np.float32(X @ X.T)
    model = make(kernel="precomputed", C=1000, max_iter=FEW // 10).fit(K, y)
    assert not model.certificate_.diagonal_shift
    assert_certified(model, K.astype(float), y)


def test_a_detector_takes_direct_steps_on_a_float32_matrix():
    X = wave(300, 20, 0)[0] * np.logspace(-2, 2, 20)
    K = np.float32(X @ X.T)
    model = OneClassSVM(kernel="precomputed", nu=0.1, tol=1e-5, max_iter=FEW // 10).fit(K)
    assert_certified(model, K.astype(float))


def test_a_function_that_rounds_otherwise_in_each_block_takes_direct_steps():
    X, y = wave(400, 6, 0.3)
    X[:, 4] = 2500 + 1500 * X[:, 4]
    model = SVR(kernel=lambda A, B: np.float32(A) @ np.float32(B).T, max_iter=FEW)
    assert model.fit(X, y).certificate_.converged


def test_a_tight_tol_takes_few_more_steps():
    X, y = blobs(2000)
    loose, tight = (SVC(C=100, tol=tol).fit(X, y) for tol in (1e-3, 1e-9))
    assert_certified(tight, X, y)
    assert tight.n_iter_ < 1.5 * loose.n_iter_


@pytest.mark.parametrize(("kernel", "features"), [("rbf", 4), ("rbf", 70), ("linear", 70)])
def test_direct_steps_do_not_depend_on_threads_or_cache(kernel, features):
    X, y = blobs(1500, 4, spread=2)
    X = X @ np.random.default_rng(0).normal(size=(4, features)) + blobs(1500, features)[0] / 20
    first, second = (
        SVC(kernel=kernel, C=1e5, max_iter=FEW, **settings).fit(X, y)
        for settings in ({"n_jobs": 1}, {"n_jobs": 3, "cache_size": 2})
    )
    assert_certified(first, X, y)
    assert_identical(first, second)


@given(
    make=st.sampled_from([SVC, SVR, NuSVR]),
    kernel=st.sampled_from(["rbf", "linear", "poly"]),
    rows=st.integers(5, 300),
    features=st.integers(1, 12),
    seed=st.integers(0, 2**31),
    power=st.floats(2, 5),
)
def test_any_badly_scaled_problem_converges(make, kernel, rows, features, seed, power):
    rng = np.random.default_rng(seed)
    X, y = blobs(rows, features, seed=seed)
    X = X[rng.integers(rows, size=rows)] * 10 ** rng.uniform(-2, 0, features)
    weights = 10 ** rng.uniform(-1, 1, rows)
    model = make(kernel=kernel, degree=2, coef0=1, C=10**power, max_iter=FEW).fit(X, y, weights)
    assert_certified(model, X, y, weights)
    assert audit(model, X, y, weights)[0].duality_gap > -1e-6
