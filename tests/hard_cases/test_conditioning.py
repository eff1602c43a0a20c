"""Awkward numbers: the right answer, or a message that names the cause."""

import warnings
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as theirs
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning

from fastsvm import (
    SVC,
    SVDD,
    SVR,
    KernelKMedoids,
    KernelRidge,
    KernelRidgeCV,
    NotSeparableError,
    NuSVC,
    NuSVR,
    OneClassSVM,
    separability,
    solve_qp,
)
from fastsvm.kernels import MercerFeatures, Polynomial
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut, cv_error
from tests.hard_cases.estimators import (
    ALL,
    CLASSIFIERS,
    DETECTORS,
    OTHERS,
    REGRESSORS,
    SCALING,
    SVMS,
    assert_right_or_told,
    assert_solves,
    build,
    dual_of,
    each,
    fit,
    fit_right,
    results,
)
from tests.oracles import assert_certified, audit, kernel_matrix, outputs, pair_values
from tests.samples import blobs, documents
from tests.solves import record_solves

pytestmark = pytest.mark.numerical

OVERFLOW = r"overflow.*Scale the features"
each_cv = pytest.mark.parametrize("cv", [KFold(3), LeaveOneOut()], ids=["folds", "one out"])
CONSTANT_FEATURE = np.array([[70_000.0, 1.0], [70_000.0, 2.0]])


@each(ALL)
def test_a_constant_feature_near_70_000_under_a_polynomial(make):
    X, y = CONSTANT_FEATURE, [0, 1]
    params = {"kernel": "poly", "degree": 2, "gamma": 1, "n_clusters": 2, "n_neighbors": 2}
    if make in (NuSVR, *DETECTORS):  # their coefficients cannot be small, and K is near 1e19
        return assert_right_or_told(make, X, y, **params)
    model = fit_right(make, X, y, **params)
    if make in CLASSIFIERS or make is KernelKMedoids:
        assert_array_equal(model.predict(X), y)
    elif make in REGRESSORS:
        assert_allclose(model.predict(X), y, atol=0.101)
    else:
        assert np.ptp(model.transform(X), axis=0).max() == pytest.approx(70_000 * 2**0.5, 1e-4)


def test_a_constant_feature_near_70_000_hides_no_margin():
    kernel = Polynomial(2, coef0=0)
    margin = separability(CONSTANT_FEATURE, [0, 1], kernel=kernel).margin
    assert margin == pytest.approx(70_000 / 2**0.5, 1e-4)
    problem = *dual_of((CONSTANT_FEATURE @ CONSTANT_FEATURE.T) ** 2, [0, 1]), 1
    assert_solves(solve_qp(*problem), *problem)


def unscaled(features):
    return np.random.default_rng(0).uniform(100, 900, (30, features)), np.arange(30) % 2


@pytest.mark.parametrize("features", [1, 2, 3, 5])
@pytest.mark.parametrize(
    ("make", "gamma"), [*product(SVMS, ["scale", "auto"]), *product(OTHERS, [0.5])]
)
def test_thirty_unscaled_rows_under_a_quartic_are_solved_or_warn(make, gamma, features):
    params = {"kernel": "poly", "degree": 4, "gamma": gamma}
    assert_right_or_told(make, *unscaled(features), **params)


@pytest.mark.parametrize("features", [1, 2, 5])
def test_thirty_unscaled_rows_under_a_quartic_are_separable_with_enough_features(features):
    answer = separability(*unscaled(features), kernel=Polynomial(4))
    assert answer.separable == (features == 5)  # which give 126 monomials


@each_cv
def test_thirty_unscaled_rows_under_a_quartic_warn_once_in_validation(cv):
    model = SVC(kernel="poly", degree=4, gamma=0.5)
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve") as caught:
        cv_error(model, *unscaled(2), cv=cv)
    assert len(caught) == 1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@each(ALL)
def test_a_linear_kernel_on_features_in_the_ten_thousands(make, form):
    X, y = blobs(1000 if make in SVMS else 200, 6)
    check = assert_right_or_told if make in (KernelRidge, KernelRidgeCV) else fit_right
    check(make, form(X * 1e4), y, kernel="linear", nu=0.8)


def test_ridge_regression_on_features_in_the_ten_thousands_is_least_squares():
    X, y = blobs(200, 6)
    for make in KernelRidge, KernelRidgeCV:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = make().fit(X * 1e4, y)
        assert_allclose(model.predict(X * 1e4), X @ np.linalg.lstsq(X, y)[0], atol=1e-3)


@pytest.mark.parametrize(("unit", "C"), [(1e4, 1), (1, 1e8)])
def test_solve_qp_on_large_features_or_a_large_c(unit, C):
    X, y = blobs(200, 2, spread=2)
    problem = *dual_of(X @ X.T * (unit / 4) ** 2, y), C
    assert_solves(solve_qp(*problem), *problem)
    assert not separability(X * unit, y)


@each_cv
@pytest.mark.parametrize(("unit", "C"), [(1e4, 1), (1, 1e8)])
def test_shared_fits_on_large_features_or_a_large_c_are_separate_ones(unit, C, cv):
    X, y = blobs(40, 2, spread=2)
    X, model = X * unit / 4, SVC(kernel="linear", C=C)
    expected = theirs.cross_val_predict(model, X, y, cv=cv)
    assert_array_equal(cv_error(model, X, y, cv=cv).predictions, expected)
    search = GridSearchCV(model, {"C": [C / 1e4, C]}, cv=cv).fit(X, y)
    score = theirs.cross_val_score(model, X, y, cv=cv).mean()
    assert search.cv_results_["mean_test_score"][1] == pytest.approx(score)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "precomputed"])
@pytest.mark.parametrize("make", [SVC, SVR, NuSVR])
def test_c_of_1e8_on_overlapping_classes(make, kernel):
    X, y = blobs(300, 2, spread=2)
    X = X @ X.T / 16 if kernel == "precomputed" else X / 4
    model = make(C=1e8 if make is SVC else 1e6, kernel=kernel).fit(X, y)
    assert_certified(model, X, y)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@each([KernelRidge, KernelRidgeCV])
def test_an_alpha_of_1e_minus_8_on_noisy_targets(make, kernel):
    X, y = blobs(100, 2, spread=2)
    assert_right_or_told(make, X / 4, y, kernel=kernel, alpha=1e-8, alphas=[1e-8])


@each(ALL)
def test_overflow_is_an_error_that_suggests_scaling(make):
    X, y = blobs()
    use = (lambda model, X: None) if make in SVMS else results  # an SVM's fit must find it
    with pytest.raises(ValueError, match=OVERFLOW):
        use(fit(make, X * 1e4, y, kernel="poly", degree=60, gamma=1), X * 1e4)
    model = fit(make, X, y, kernel="poly", nu=0.8)
    with pytest.raises(ValueError, match=OVERFLOW):
        results(model, X * 1e120)
    if hasattr(model, "predict"):
        with pytest.raises(ValueError, match=OVERFLOW):
            model.predict(X * 1e120)


@each_cv
@each([SVC, NuSVR, KernelRidge])
def test_overflow_comes_through_validation(make, cv):
    (X, y), model = blobs(12), build(make, kernel="poly", degree=60, gamma=1)
    with pytest.raises(ValueError, match=OVERFLOW):
        cv_error(model, X * 1e4, y, cv=cv)
    with pytest.raises(ValueError, match=OVERFLOW):
        GridSearchCV(model, {}, cv=cv, scoring="neg_mean_squared_error").fit(X * 1e4, y)


def test_overflow_in_separability_and_in_solve_qp():
    X, y = blobs()
    with pytest.raises(ValueError, match=OVERFLOW):
        separability(X * 1e4, y, kernel=Polynomial(60))
    with pytest.raises(ValueError, match="overflow"):
        solve_qp(1e307 * np.eye(2), 0, 1, np.inf, total=1e3)


def offset_and_centred(offset, rows):
    X, y = blobs(rows)
    moved = X.astype(type(offset)) + offset
    return moved, (moved - offset).astype(float), y


each_offset = pytest.mark.parametrize("offset", [1.7e9, np.float32(5000)])


@each_offset
@each(ALL)
def test_rbf_on_offset_data_is_the_model_of_the_centred_data(make, offset):
    moved, centred, y = offset_and_centred(offset, 300)
    first, second = (fit(make, X[:250], y[:250], tol=1e-6) for X in (moved, centred))
    assert_allclose(results(first, moved), results(second, centred), atol=1e-4)


@each_offset
def test_offset_data_is_validated_searched_and_separated_like_the_centred_data(offset):
    def numbers(X):
        errors = [cv_error(SVC(gamma=0.3), X, y, cv=cv).error for cv in (3, LeaveOneOut())]
        scores = GridSearchCV(SVC(tol=1e-6), cv=2).fit(X, y).cv_results_["mean_test_score"]
        return [*errors, *scores, separability(X, y, kernel="rbf").margin]

    moved, centred, y = offset_and_centred(offset, 60)
    assert_allclose(numbers(moved), numbers(centred), rtol=1e-4)


def tenths(noisy):
    X = np.full((42, 3), 0.1)
    X[::3] = np.nextafter(0.1, 1) if noisy else 0.1
    return X, np.arange(42) % 2


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.filterwarnings("ignore:.*the margin vanishes")
@each(SCALING)
def test_a_variance_that_is_rounding_noise_is_zero(make, form, noisy):
    X, y = tenths(noisy)
    model = fit(make, form(X), y)
    assert model.kernel_.gamma == getattr(model, "gamma_", 1) == 1


@pytest.mark.parametrize("noisy", [False, True])
def test_rounding_noise_does_not_centre_a_default_grid(noisy):
    X, y = tenths(noisy)
    grids = [GridSearchCV(SVC(), cv=2).fit(rows, y).param_grid_ for rows in (X, 0 * X)]
    assert grids[0] == grids[1]


def test_rounding_noise_is_no_margin():
    y = np.arange(42) % 3 == 0
    assert not separability(tenths(False)[0], y, kernel="rbf")
    with pytest.raises(ValueError, match="float64 cannot tell"):
        separability(tenths(True)[0], y, kernel="rbf")


def copies(distinct):
    return np.resize(blobs(distinct)[0], (30, 4)), np.arange(30) % 2


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("distinct", [1, 15])
@pytest.mark.parametrize(
    ("make", "C"),
    [*product([SVC, SVR, NuSVR], [1e-3, 1, 1e8]), *product(DETECTORS + OTHERS[:-1], [1])],
)
def test_identical_rows_with_opposite_labels(make, C, distinct, kernel):
    fit_right(make, *copies(distinct), kernel=kernel, C=C)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("distinct", [1, 15])
def test_identical_rows_with_opposite_labels_leave_no_margin(distinct, kernel):
    X, y = copies(distinct)
    with pytest.warns(ConvergenceWarning, match="the margin vanishes"):
        assert np.isfinite(fit(NuSVC, X, y, kernel=kernel).decision_function(X)).all()
    with pytest.raises(NotSeparableError):
        fit(SVC, X, y, kernel=kernel, C=np.inf)
    assert separability(X, y, kernel=kernel).distance < 1e-6
    assert len(fit_right(MercerFeatures, X, y, kernel=kernel).eigenvalues_) == min(distinct, 3)
    problem = *dual_of(kernel_matrix(kernel, X, X), y), 1
    assert_solves(solve_qp(*problem), *problem)
    # A row that is held out leaves its opposite in the majority.
    assert cv_error(SVC(kernel=kernel, gamma=1), X, y, cv=LeaveOneOut()).error > 0.5


def indefinite_problems(rows):
    X, y = blobs(rows)
    noise = np.random.default_rng(0).normal(size=(rows, rows))
    return y, [
        ({"kernel": "sigmoid", "gamma": 2, "coef0": 1}, X),
        ({"kernel": "poly", "gamma": "scale", "coef0": -1, "degree": 2}, X),
        ({"kernel": "precomputed"}, noise + noise.T),
        ({"kernel": "precomputed"}, -X @ X.T),
    ]


@pytest.mark.parametrize(
    ("make", "C"), [(SVC, 1e4), *product([SVC, SVR, NuSVR, OneClassSVM, SVDD], [1])]
)
def test_indefinite_kernels_end_at_a_kkt_point_with_no_duality_gap(make, C):
    y, problems = indefinite_problems(400 if make is SVC else 100)
    for params, data in problems[:2] if make is SVDD else problems:  # it needs k(x, x)
        model = fit_right(make, data, y, C=C, **params)
        assert np.isnan(model.certificate_.duality_gap)


@pytest.mark.parametrize("which", range(4))
def test_an_indefinite_kernel_that_leaves_no_margin_is_named(which):
    y, problems = indefinite_problems(100)
    params, data = problems[which]
    model, signs = NuSVC(nu=0.1, **params), np.where(y == y.max(), 1, -1)
    with pytest.warns(ConvergenceWarning, match="the kernel is indefinite"):
        model.fit(data, y)
    with pytest.warns(ConvergenceWarning, match="the kernel is indefinite"):
        cv_error(model, data, y, cv=KFold(3))
    peer = svm.NuSVC(nu=0.1, **params).fit(data, y)
    assert (model.dual_coef_[0] * signs[model.support_] > 0).all()
    assert (peer.dual_coef_[0] * signs[peer.support_] < 0).all()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kernel", ["precomputed", lambda A, B: np.float32(A @ B.T)])
def test_a_fit_to_the_rounding_of_a_float32_kernel_ends_and_names_it(kernel, seed, monkeypatch):
    """The classes' hulls overlap, so that nothing else can part them."""
    solves = record_solves(monkeypatch)
    X, y = np.random.default_rng(seed).normal(size=(100, 2)), np.arange(100) % 2
    model = NuSVC(kernel=kernel, probability=True)
    with pytest.warns(ConvergenceWarning, match="if only by rounding"):
        model.fit(X if callable(kernel) else np.float32(X @ X.T), y)
    assert model.certificate_.status == "precision_limit"
    assert np.concatenate(solves)["n_iter"].max() < 2 * 10**7  # the folds' too


def test_a_float32_kernel_of_unscaled_features_is_solved_however_long_it_takes():
    X, y = load_breast_cancer(return_X_y=True)
    K = np.float32(X @ X.T)
    model = SVC(kernel="precomputed", C=100).fit(K, y)
    assert model.certificate_.converged
    assert model.score(K, y) > 0.9


@each([NuSVC, *OTHERS], MercerFeatures)
def test_a_sigmoid_kernel_in_the_other_machines(make):
    fit_right(make, *blobs(), kernel="sigmoid", gamma=0.3, coef0=1, nu=0.9)


def test_an_indefinite_matrix_in_solve_qp():
    y, problems = indefinite_problems(100)
    for _, K in problems[2:]:
        problem = *dual_of(K, y), 10
        assert_solves(solution := solve_qp(*problem), *problem)
        assert np.isnan(solution.certificate.duality_gap)


@pytest.mark.parametrize(
    ("X", "kernel"),
    [(blobs(400)[0], "linear"), (blobs(400, 1)[0], "rbf"), (np.ones((400, 3)), "rbf")],
)
def test_a_nu_so_small_that_the_margin_vanishes_warns(X, kernel):
    with pytest.warns(ConvergenceWarning, match="the margin vanishes") as caught:
        model = NuSVC(nu=0.01, kernel=kernel).fit(X, np.arange(400) % 2)
    assert "indefinite" not in str(caught[0].message)
    assert not model.certificate_.converged
    assert np.isfinite(model.decision_function(X)).all()


@each_cv
def test_a_vanishing_margin_is_reported_by_validation(cv):
    X, y, model = blobs(60, 2)[0], np.arange(60) % 2, NuSVC(nu=0.05, kernel="linear")
    with pytest.warns(ConvergenceWarning, match="the margin vanishes"):
        cv_error(model, X, y, cv=cv)
    with pytest.warns(ConvergenceWarning, match="the margin vanishes"):
        GridSearchCV(model, {}, cv=cv, refit=False).fit(X, y)


@pytest.mark.parametrize("nu", [1e-5, 1e-12])
def test_a_tiny_nu_in_regression_gives_the_middle_of_the_widest_tube(nu):
    X = blobs()[0]
    y = np.sin(X[:, 0]) ** 3 + X[:, 1] ** 2
    assert_allclose(fit_right(NuSVR, X, y, nu=nu).predict(X), (y.min() + y.max()) / 2, atol=5e-3)


def test_an_infeasible_nu_names_the_largest_feasible_one():
    X, y = blobs(60)[0], np.repeat([0, 1, 2], [10, 20, 30])
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.5\. Got 0\.51"):
        NuSVC(nu=0.51).fit(X, y)
    assert_certified(NuSVC(nu=0.5).fit(X, y), X, y)
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.285714\."):
        NuSVC(nu=0.5, class_weight={2: 2}).fit(X, y)


def test_a_nu_that_is_infeasible_only_in_a_fold_names_the_folds_largest():
    X, y = blobs(40, spread=0.3)[0], np.repeat([0, 1], [10, 30])
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.46153"):  # 18 / 39
        cv_error(NuSVC(nu=0.5), X, y, cv=LeaveOneOut())
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.5\."):
        GridSearchCV(NuSVC(), {"nu": [0.4, 0.6]}, error_score="raise").fit(X, y)


@pytest.mark.parametrize("make", [NuSVC, NuSVR, OneClassSVM, SVDD])
def test_nu_of_one_gives_a_finite_model(make):
    X, y = blobs()
    model = make(nu=1).fit(X, y)
    assert_certified(model, X, y)
    assert np.isfinite(outputs(model, X)).all()


@pytest.mark.parametrize("make", [OneClassSVM, SVDD])
def test_a_tiny_nu_flags_no_training_row_and_does_flag_far_ones(make):
    X, _ = blobs(1000)
    model = make(nu=1e-5).fit(X)
    assert_certified(model, X)
    assert_array_equal(model.predict(X), 1)
    assert_array_equal(model.predict(X + 9), -1)


@pytest.mark.parametrize("kernel", ["linear", "poly", "precomputed"])
@each(DETECTORS)
def test_a_tiny_nu_flags_no_training_row_under_other_kernels(make, kernel):
    X = blobs(300)[0] + 5
    X = kernel_matrix("rbf", X, X, 0.2) if kernel == "precomputed" else X
    assert_array_equal(fit_right(make, X, None, kernel=kernel, nu=1e-5).predict(X), 1)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_epsilon_that_swallows_every_target_gives_a_constant(form, kernel):
    X, y = blobs()
    X = X @ X.T if kernel == "precomputed" else form(X)
    model = SVR(kernel=kernel, epsilon=5).fit(X, 3 + y)
    assert model.certificate_.converged
    assert (model.support_.shape, model.dual_coef_.shape) == ((0,), (1, 0))
    assert_array_equal(model.predict(X), 3.5)


@each_cv
def test_models_without_support_vectors_are_validated_and_searched(cv):
    X, y = blobs(30)
    assert_array_equal(cv_error(SVR(epsilon=5), X, y, cv=cv).predictions, 0.5)
    grid = {"epsilon": [5, 9], "C": [1, 10]}
    search = GridSearchCV(SVR(), grid, cv=cv, scoring="neg_mean_squared_error").fit(X, y)
    assert_array_equal(search.cv_results_["mean_test_score"], -0.25)


@pytest.mark.parametrize("distance", [1e2, 1e5, 1e9, 1e14, 1e200])
@pytest.mark.parametrize("wide", [False, True])
def test_clusters_too_far_apart_for_one_centre(wide, distance):
    X, y = blobs(240)
    X[::3, 0] += distance
    if wide:
        X = sparse.hstack([sparse.csr_array(X), documents(240, 10**6, 5)], format="csr")
    model = SVC(C=10, gamma=0.5).fit(X[:200], y[:200])
    assert_certified(model, X[:200], y[:200])
    assert_allclose(model.decision_function(X), -pair_values(model, X)[:, 0], atol=model.tol / 10)


@pytest.mark.parametrize("distance", [1e5, 1e9, 1e14])
@each(ALL, SVC)
def test_clusters_too_far_apart_for_one_centre_in_the_other_machines(make, distance):
    X, y = blobs(90)
    X[::3, 0] += distance
    fit_right(make, X, y, C=10, gamma=0.5)


@pytest.mark.parametrize("gamma", [0, 1e-300, 1e-9, 1e9, 1e300])
@each(ALL)
def test_extreme_gamma(make, gamma):
    check = assert_right_or_told if make is NuSVC and gamma < 1 else fit_right
    check(make, *blobs(), gamma=gamma)


@pytest.mark.parametrize("C", [1e-300, 1e-20, 1e8, 1e300])
@each([SVC, SVR, NuSVR, KernelRidge, KernelRidgeCV])
def test_extreme_c(make, C):
    check = assert_right_or_told if make is NuSVR and C > 1 else fit_right  # it must spend nu C n
    check(make, *blobs(60), C=C, alpha=1 / C, alphas=[1 / C], gamma=2)


@pytest.mark.parametrize("tol", [1e-20, 1e-300])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@each(SVMS)
def test_a_tol_beyond_float64_stops_with_a_warning_and_a_good_model(make, kernel, tol):
    X, y = blobs(300)
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve"):
        model = fit(make, X, y, kernel=kernel, tol=tol, nu=0.8 if make is NuSVC else 0.105)
    assert (model.certificate_.converged, model.certificate_.status) == (False, "precision_limit")
    assert audit(model, X, y)[0].kkt_gap < 1e-11


@each(ALL)
def test_a_precomputed_matrix_must_be_symmetric_up_to_rounding(make):
    X, y = blobs()
    K = kernel_matrix("rbf", X, X, 0.5)
    noise = np.random.default_rng(0).random(K.shape) * (1 - np.eye(120) * (make is not SVC))
    if make in SVMS:
        fit_right(make, K + 1e-4 * noise, y, kernel="precomputed", C=50)
    with pytest.raises(ValueError, match="not symmetric"):
        fit(make, K + 0.1 * noise, y, kernel="precomputed")


def test_a_slight_asymmetry_that_prevents_convergence_is_named():
    """Whether it does depends on the path taken. A fit that converges must be right."""
    X, y = load_iris(return_X_y=True)
    K, stopped = X @ X.T, 0
    for seed in range(20):
        noisy = K + np.random.default_rng(seed).random(K.shape) * K.max() * 9e-4
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = SVC(kernel="precomputed", C=10).fit(noisy, y == 1)
        if model.certificate_.converged:
            assert_certified(model, noisy, y == 1)
        else:
            assert "not quite symmetric" in str(caught[0].message)
            stopped += 1
    assert stopped


def test_one_far_row_does_not_spoil_a_precomputed_matrix():
    X, y = blobs()
    X[0] = 1e8 * (X[y == y[0]].mean(axis=0) - X[y != y[0]].mean(axis=0))
    assert_certified(SVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T, y)


def test_rounding_inside_a_kernel_is_not_mistaken_for_convergence():
    X, y = blobs()
    X[:, 0] = 1e7
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve"):
        SVC(kernel="sigmoid", gamma=0.1, coef0=-1e13).fit(X, y)
