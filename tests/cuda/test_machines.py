"""Every machine, and what is built on them, against NumPy, scikit-learn and the CPU."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition, kernel_ridge, model_selection, neighbors, svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import (
    SVC,
    SVDD,
    SVR,
    KernelNeighborsClassifier,
    KernelPCA,
    KernelRidge,
    KernelRidgeCV,
    NuSVC,
)
from fastsvm.kernels import RBF
from fastsvm.model_selection import GridSearchCV, LeaveOneOut, cv_error
from tests.cuda.fits import fit_checked, on_cpu, on_gpu, sized, some, thorough_only
from tests.hard_cases.estimators import SVMS, assert_close, each
from tests.oracles import assert_certified, outputs
from tests.samples import blobs, machine

X, y = blobs(sized(150, 900), classes=3)
NEW = blobs(sized(70, 5000), seed=1)[0]
WEIGHTS = np.arange(len(y)) % 4 / 2


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@each(SVMS)
def test_every_svm_is_certified(make, weights):
    fit_checked(make, X, y, weights, C=3, nu=0.3, class_weight={0: 2})


@each(SVMS, SVDD)
def test_new_rows_get_scikit_learns_values(make):
    params = {"C": 3, "nu": 0.3, "gamma": 0.3, "tol": 1e-5}
    theirs = machine(getattr(svm, make.__name__), decision_function_shape="ovo", **params)
    ours = on_gpu(make, **params)
    assert_close(outputs(ours.fit(X, y), NEW), outputs(theirs.fit(X, y), NEW), 1e-3)
    if make in (SVC, NuSVC):
        assert np.mean(ours.predict(NEW) == theirs.predict(NEW)) > 0.998


def test_the_hard_margin():
    fit_checked(SVC, *blobs(80, 6, spread=0.3), C=np.inf)


@each(some(SVC, more=[NuSVC]))
def test_probabilities_are_the_cpus(make):
    model = on_gpu(make, probability=True, random_state=0, tol=1e-4).fit(X, y, WEIGHTS)
    assert_certified(model, X, y, WEIGHTS)
    expected = on_cpu(model).fit(X, y, WEIGHTS).predict_proba(NEW)
    assert_allclose(model.predict_proba(NEW), expected, atol=5e-3)


@each(some(SVC, more=SVMS[1:]))
def test_a_warm_start_goes_on_from_either_devices_solution(make):
    model = on_cpu(on_gpu(make, warm_start=True, nu=0.3)).fit(X, y)
    assert model.set_params(device="cuda").fit(X, y).certificate_.n_iter == 0
    model.set_params(gamma=0.3)
    assert_certified(model.fit(X, y), X, y)
    assert model.fit(X, y).certificate_.n_iter == 0


@pytest.mark.parametrize("scaled", some(False, more=[True]))
@pytest.mark.parametrize("name", some("SVC", more=["SVR"]))
def test_a_search_gets_scikit_learns_scores(name, scaled):
    prefix, results = f"{name.lower()}__" * scaled, []
    grid = {f"{prefix}C": [0.3, 3], f"{prefix}gamma": [0.1, 0.5]}
    for search, model in [
        (GridSearchCV, {"SVC": SVC, "SVR": SVR}[name](device="cuda", tol=1e-5)),
        (model_selection.GridSearchCV, getattr(svm, name)(tol=1e-5)),
    ]:
        model = make_pipeline(StandardScaler(), model) if scaled else model
        results.append(search(model, grid, cv=3).fit(X, y).cv_results_["mean_test_score"])
    assert_allclose(*results, atol=1.5 / len(y))


@thorough_only
def test_a_search_picks_its_own_grid():
    search = GridSearchCV(SVC(device="cuda"), cv=3).fit(X[:100], y[:100])
    assert_certified(search.best_estimator_, X[:100], y[:100])
    expected = GridSearchCV(SVC(), cv=3).fit(X[:100], y[:100]).best_score_
    assert search.best_score_ == pytest.approx(expected, abs=0.03)


def test_leave_one_out_gets_scikit_learns_labels():
    rows, params = slice(sized(45, 200)), {"C": 3, "gamma": 0.3, "tol": 1e-5}
    found = cv_error(SVC(device="cuda", **params), X[rows], y[rows], cv=LeaveOneOut()).predictions
    folds = model_selection.LeaveOneOut()
    expected = model_selection.cross_val_predict(svm.SVC(**params), X[rows], y[rows], cv=folds)
    assert_array_equal(found, expected)


@pytest.mark.parametrize("solver", ["auto", "cg"])
def test_ridge_is_scikit_learns(solver):
    targets, params = (
        np.column_stack([y, X[:, 0] ** 2]),
        {"alpha": 0.5, "kernel": "rbf", "gamma": 0.3},
    )
    model = KernelRidge(device="cuda", solver=solver, **params).fit(X, targets, WEIGHTS)
    expected = kernel_ridge.KernelRidge(**params).fit(X, targets, WEIGHTS).predict(NEW)
    assert_close(model.predict(NEW), expected, 1e-6)


def test_ridge_chooses_its_penalty():
    fit_checked(KernelRidgeCV, X, y)


@pytest.mark.parametrize("solver", some("dense", "arpack", more=["auto", "randomized"]))
def test_components_are_scikit_learns(solver):
    params = {"n_components": 3, "kernel": "rbf", "gamma": 0.1, "random_state": 0}
    model = KernelPCA(device="cuda", eigen_solver=solver, **params).fit(X)
    expected = decomposition.KernelPCA(eigen_solver="dense", **params).fit(X)
    assert_close(model.transform(NEW), expected.transform(NEW), 1e-5)


@pytest.mark.parametrize("count", [1, 7, len(y)])
def test_neighbours_are_scikit_learns(count):
    model = KernelNeighborsClassifier(count, kernel=RBF(0.01), device="cuda").fit(X, y)
    distances, rows = neighbors.NearestNeighbors(n_neighbors=count).fit(X).kneighbors(NEW)
    found, found_rows = model.kneighbors(NEW)
    assert_array_equal(found_rows, rows)
    assert_allclose(found, np.sqrt(-2 * np.expm1(-0.01 * distances**2)), rtol=1e-8)


@pytest.mark.parametrize(
    "make",
    [
        *SVMS,
        KernelRidge,
        KernelRidgeCV,
        KernelPCA,
        KernelNeighborsClassifier,
        partial(SVC, probability=True),
    ],
)
def test_fits_and_predictions_use_the_device(emulation, make):
    model = on_gpu(make).fit(X[:40], y[:40])
    assert emulation["launches"] or make is KernelNeighborsClassifier
    emulation["launches"] = 0
    (model.transform if make is KernelPCA else model.predict)(NEW)
    assert emulation["launches"]


@pytest.mark.parametrize("cv", [3, LeaveOneOut()], ids=["folds", "leave-one-out"])
def test_validation_uses_the_device(emulation, cv):
    cv_error(SVC(device="cuda"), X[:30], y[:30], cv=cv)
    assert emulation["launches"]
    emulation["launches"] = 0
    GridSearchCV(SVC(device="cuda"), {"C": [1, 2]}, cv=cv, refit=False).fit(X[:30], y[:30])
    assert emulation["launches"]
