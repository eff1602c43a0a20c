"""Features, targets and kernel values in units from 1e-150 to 1e150."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastsvm import (
    SVC,
    SVDD,
    SVR,
    KernelKMedoids,
    KernelPCA,
    KernelRidge,
    KernelRidgeCV,
    LinearSVR,
    NuSVR,
    OneClassSVM,
    separability,
    solve_qp,
)
from fastsvm.kernels import MercerFeatures
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut, cv_error
from tests.hard_cases.estimators import (
    ALL,
    LINEAR,
    REGRESSORS,
    SCALING,
    assert_close,
    assert_right_or_told,
    assert_solves,
    build,
    dual_of,
    each,
    fit,
    fit_right,
    results,
)
from tests.oracles import kernel_matrix
from tests.samples import blobs

pytestmark = pytest.mark.numerical

# Beyond float32's range, beyond it only when squared, and near the ends of float64's when squared.
UNITS = [1e-150, 1e-42, 1e-21, 1e21, 1e42, 1e150]
# For what squares them into a kernel's values, whose sums must stay below 1e300.
SQUARED_UNITS = [1e-140, *UNITS[1:-1], 1e140]
# How a model's outputs grow with its kernel's values, once C and alpha make up for them.
POWERS = {OneClassSVM: 1, SVDD: 1, KernelKMedoids: 0.5, KernelPCA: 0.5, MercerFeatures: 0.5}


def small_rows():
    """No longer than 1, so that their products in units of 1e150 are within the limit."""
    X, y = blobs(80)
    return X / 5, y


def waves():
    X = blobs(60)[0]
    return X, np.sin(X.sum(axis=1))


@pytest.mark.parametrize("unit", [1e-150, 1e-120, 1e-25, 1e25, 1e120, 1e150])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
@each(SCALING)
def test_gamma_scale_makes_units_irrelevant(make, kernel, unit):
    X, y = blobs()
    X /= 8
    if (make, kernel) == (MercerFeatures, "sigmoid"):
        with pytest.raises(ValueError, match="Only a Mercer kernel"):
            fit(make, X * unit, y, kernel=kernel)
    else:
        model = fit_right(make, X * unit, y, kernel=kernel, nu=0.8)
        assert model.kernel_.gamma * unit**2 == pytest.approx(1 / (4 * X.var()))


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(("kernel", "form"), [("rbf", sparse.csr_array), ("poly", np.asarray)])
@each(ALL)
def test_a_gamma_that_makes_up_for_the_units_gives_the_same_model(make, kernel, form, unit):
    (X, y), params = small_rows(), {"kernel": kernel, "coef0": 1, "tol": 1e-8, "nu": 0.8}
    model = fit(make, form(X * unit), y, gamma=4 / unit**2, **params)
    expected = results(fit(make, X, y, gamma=4, **params), X + 0.01)
    assert_close(results(model, form((X + 0.01) * unit)), expected, 1e-5)


@pytest.mark.parametrize("unit", SQUARED_UNITS)
@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
@each(ALL)
def test_a_model_follows_the_units_of_its_kernel(make, kernel, unit):
    def outputs(unit):
        (X, y), size = small_rows(), unit**2
        X = (X + 0.3) * unit / 2 if kernel == "linear" else kernel_matrix("rbf", X, X, 4) * size / 2
        params = {"C": 1 / size, "alpha": size, "alphas": [size / 10, size], "nu": 0.9}
        tol = 1e-8 * max(1, size) if POWERS.get(make) == 1 else 1e-8
        model = fit(make, X, y, kernel=kernel, tol=tol, **params)
        return results(model, X) / size ** POWERS.get(make, 0)

    assert_close(outputs(unit), outputs(1), 1e-5)


@pytest.mark.parametrize("unit", SQUARED_UNITS)
@each(ALL + LINEAR)
def test_a_linear_kernel_with_default_parameters_in_any_units(make, unit):
    X, y = small_rows()
    assert_right_or_told(make, X * unit, y, kernel="linear", nu=0.8)


@each(ALL + LINEAR)
def test_a_linear_kernel_whose_values_leave_float64_is_refused(make):
    X, y = blobs(80)
    with pytest.raises(ValueError, match=r"overflow.*Scale the features"):
        results(fit(make, X * 1e155, y, kernel="linear"), X * 1e155)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("widest", [1e3, 1e8, 1e100])
@each(ALL + LINEAR)
def test_columns_in_very_different_units(make, widest, kernel):
    X, y = blobs(80)
    X *= [widest, 1, 1e-3, 1 / widest]
    is_bounded = kernel == "rbf" and make not in LINEAR
    (fit_right if is_bounded else assert_right_or_told)(make, X, y, kernel=kernel)


@pytest.mark.parametrize("unit", [1e-320, 1e-200, 1e200, 1e307])
@each(SCALING)
def test_units_whose_squares_leave_float64_are_refused(make, unit):
    X, y = small_rows()
    with pytest.raises(ValueError, match=r"overflow.*Scale the features"):
        fit(make, X * unit, y)


@pytest.mark.parametrize("unit", UNITS)
@each(REGRESSORS)
def test_regression_follows_its_targets_units(make, unit):
    X, y = waves()
    model = fit(make, X, y * unit, C=unit, epsilon=unit / 10, tol=1e-8 * max(1, unit))
    assert_close(model.predict(X + 0.1) / unit, fit(make, X, y, tol=1e-8).predict(X + 0.1), 1e-6)


@pytest.mark.parametrize("unit", SQUARED_UNITS)
@pytest.mark.parametrize("squared", [False, True])
def test_linear_regression_follows_its_targets_units(squared, unit):
    def outputs(unit):
        (X, y), loss = waves(), "squared_" * squared + "epsilon_insensitive"
        model = fit(LinearSVR, X, y * unit, loss=loss, C=1 if squared else unit, epsilon=unit / 10)
        return model.predict(X + 0.1) / unit

    assert_close(outputs(unit), outputs(1), 1e-6)


@pytest.mark.parametrize("unit", UNITS)
@each([SVR, NuSVR, LinearSVR])
def test_regression_with_default_parameters_in_any_units(make, unit):
    X, y = waves()
    assert_right_or_told(make, X, y * unit)


@pytest.mark.parametrize("unit", [1e-200, *UNITS])
def test_the_best_alpha_does_not_depend_on_the_targets_units(unit):
    (X, y), alphas = waves(), [100, 1e-9, 0.01, 1]
    plain, scaled = (fit(KernelRidgeCV, X, y * size, alphas=alphas) for size in (1, unit))
    assert scaled.alpha_ == plain.alpha_ != alphas[0]
    assert_allclose(scaled.loo_errors_, plain.loo_errors_ * unit**2, rtol=1e-5)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("cv", [4, LeaveOneOut()], ids=["folds", "one out"])
def test_an_error_estimate_follows_the_targets_units(cv, unit):
    X, y = waves()
    plain, scaled = (cv_error(build(KernelRidge), X, y * size, cv=cv) for size in (1, unit))
    found = np.array([scaled.error, scaled.std_error, *scaled.fold_errors]) / unit**2
    assert_allclose(found, [plain.error, plain.std_error, *plain.fold_errors], rtol=1e-7)


@pytest.mark.parametrize("unit", [2.0**-498, 2.0**70, 2.0**498], ids="{:.0e}".format)
@each([SVC, SVR, KernelRidge])
@pytest.mark.sweep
def test_the_default_grid_scores_the_same_in_any_units(make, unit):
    X, y = blobs(40, spread=0.5)
    X /= 4
    plain, scaled = (
        GridSearchCV(build(make, tol=1e-7), cv=KFold(2), n_jobs=1).fit(X * size, y).cv_results_
        for size in (1, unit)
    )
    grid = slice(make is KernelRidge, None)  # as given, its gamma follows no units
    assert_allclose(scaled["mean_test_score"][grid], plain["mean_test_score"][grid], atol=1e-4)


@pytest.mark.parametrize("unit", SQUARED_UNITS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("spread", [0.1, 2])
def test_separability_follows_the_units(spread, form, unit):
    X, y = blobs(80, spread=spread)
    plain, scaled = separability(X / 10, y), separability(form(X / 10 * unit), y)
    assert scaled.separable == plain.separable == (spread < 1)
    if plain:
        assert_allclose(
            [scaled.margin / unit, *scaled.coef * unit], [plain.margin, *plain.coef], 1e-3
        )
    else:
        assert_array_equal(np.bincount(y, scaled.weights).round(9), 1)
        assert np.linalg.norm((2 * y - 1) * scaled.weights @ X) < 1e-4


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    ("what", "upper"), [("objective", 1), ("objective", np.inf), ("variables", 1)]
)
def test_a_quadratic_programme_in_any_units(what, upper, unit):
    X, labels = blobs(60)
    Q, p, y = dual_of(kernel_matrix("rbf", X, X), labels)
    if what == "objective":
        Q, p, tol = Q * unit, p * unit, 1e-6 * unit
    else:
        Q, upper, tol = Q / unit, upper * unit, 1e-6
    assert_solves(solve_qp(Q, p, y, upper, tol=tol), Q, p, y, upper, tol=tol)


@pytest.mark.parametrize(("unit", "target"), [(1e100, 1e-200), (1e-150, 1e140)])
def test_ridge_coefficients_that_leave_float64_are_refused(unit, target):
    X, y = blobs()
    with pytest.raises(ValueError, match=r"coefficients (ov|und)erflow"):
        KernelRidge(unit**2).fit(X * unit, y * target)
