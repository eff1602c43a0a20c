"""The shared solver's paths on the device, what stays there, and results that repeat to the bit."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris

from bench.inside import observed
from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from fastsvm.model_selection import GridSearchCV
from tests.cuda.fits import (
    fit_checked,
    on_cpu,
    on_gpu,
    sized,
    some,
    thorough_only,
    wide_blobs,
    with_few_vectors,
)
from tests.hard_cases.estimators import each
from tests.oracles import assert_certified, assert_identical, outputs
from tests.samples import blobs


@pytest.mark.parametrize("shrinking", some(True, more=[False]))
@each(some(SVC, more=[NuSVC, SVR, OneClassSVM]))
def test_thousands_of_rows(make, shrinking):
    X, y = with_few_vectors(sized(6500, 12_000))
    fit_checked(make, X, y, C=10, nu=0.3, epsilon=0.4, shrinking=shrinking)


@each([SVC, SVR])
def test_a_working_set_so_large_that_its_steps_read_pinned_memory(make):
    """Nearly every row is free, so the set is the largest that so many rows get."""
    X, y = blobs(2200 if make is SVC else 1200, 4, spread=3)
    fit_checked(make, X, y, C=10, gamma=30)


def test_hundreds_of_thousands_of_rows(card):
    X, y = with_few_vectors(300_000)
    model = SVC(device="cuda").fit(X, y)
    assert model.certificate_.converged
    expected = on_cpu(model).fit(X, y)
    objective = pytest.approx(expected.certificate_.dual_objective, rel=1e-4)
    assert model.certificate_.dual_objective == objective
    assert np.abs(model.decision_function(X) - expected.decision_function(X)).max() < 0.05


@pytest.mark.parametrize("kernel", some("rbf", more=["linear", "poly"]))
def test_a_large_c_takes_direct_steps(kernel):
    X, y = blobs(sized(200, 1000), 2)
    with observed() as facts:
        model = SVC(kernel=kernel, C=1e6, gamma=0.2, max_iter=1_000_000, device="cuda").fit(X, y)
    assert_certified(model, X, y)
    assert facts["stage_seconds"]["direct"] > 0


@thorough_only
@pytest.mark.parametrize("offset", [0, 1e4])
def test_a_tight_tol_takes_the_most_exact_precisions(offset):
    X, y = blobs(200)
    X[:100] += offset
    assert_certified(SVC(C=100, gamma=0.5, tol=1e-10, device="cuda").fit(X, y), X, y)


@pytest.mark.parametrize("classes", some(3, more=[2]))
def test_the_bits_depend_on_no_repeat_threads_cache_or_pools(classes, monkeypatch):
    X, y = wide_blobs(sized(150, 4000), classes=classes)
    first = SVC(C=10, device="cuda", n_jobs=1).fit(X, y)
    values = first.decision_function(X)
    for pools, params in [
        ("0", {}),
        ("0", {"n_jobs": 3, "cache_size": 1e-3}),
        ("1", {"n_jobs": 2, "cache_size": sized(0.03, 10)}),
        ("1", {"n_jobs": -1}),
    ]:
        monkeypatch.setenv("FASTSVM_CUDA_POOLS", pools)
        monkeypatch.setattr("fastsvm._devices._cards", {})
        model = clone(first).set_params(**params).fit(X, y)
        assert_identical(model, first)
        assert_array_equal(model.decision_function(X), values)


def test_a_rows_value_does_not_depend_on_the_rows_beside_it():
    X, y = blobs(sized(150, 3000), classes=3)
    model = SVC(device="cuda").fit(X, y)
    values = model.decision_function(X)
    for rows in slice(1), slice(7, 140, 3), slice(None, None, -1):
        assert_array_equal(model.decision_function(X[rows]), values[rows])


def test_python_threads_share_a_card_and_a_model(monkeypatch):
    monkeypatch.setenv("FASTSVM_CUDA_POOLS", "1")
    X, y = blobs(sized(90, 2000), classes=3)
    shared = on_gpu(SVC).fit(X, y)

    def work(make):
        return np.column_stack([outputs(on_gpu(make).fit(X, y), X), outputs(shared, X)])

    makes = [SVC, SVR, OneClassSVM, NuSVC]
    with ThreadPoolExecutor(len(makes)) as pool:
        for found, make in zip(list(pool.map(work, makes)), makes, strict=True):
            assert_array_equal(found, work(make))


def test_the_cache_saves_kernel_values():
    X, y = wide_blobs(sized(400, 4000), 200, classes=3)
    with observed() as facts:
        cached = SVC(C=10, device="cuda").fit(X, y)
    bare = clone(cached).set_params(cache_size=1e-3).fit(X, y)
    assert_identical(cached, bare)
    assert facts["cache_mb"] > 0
    assert cached.certificate_.kernel_evaluations < bare.certificate_.kernel_evaluations


def test_many_classes():
    fit_checked(SVC, *blobs(sized(120, 2000), classes=sized(12, 40)), n_jobs=2)


def test_class_pairs_share_launches(emulation):
    X, y = blobs(120, classes=10)
    SVC(device="cuda", n_jobs=1).fit(X, y)
    assert emulation["launches"] < 45  # the number of pairs, each of which has several tasks
    assert emulation["tasks"] > 5 * emulation["launches"]


def test_folds_share_launches(emulation):
    emulation["delay"] = 3000  # so that other threads' requests arrive meanwhile
    GridSearchCV(SVC(device="cuda"), {"C": [1, 3, 10]}, n_jobs=5, refit=False).fit(*blobs())
    assert emulation["most_tasks"] > 1


def test_a_round_moves_less_than_the_gradient(emulation):
    """A lower tol adds only rounds, each of five launches."""
    X, y = with_few_vectors(20_000)
    names, counts = ("launches", "bytes_up", "bytes_down"), []
    for tol in 0.1, 1e-3:
        before = np.array([emulation[name] for name in names])
        model = SVC(C=10, tol=tol, shrinking=False, device="cuda").fit(X, y)
        counts.append([emulation[name] for name in names] - before)
    assert_certified(model, X, y)
    launches, up, down = counts[1] - counts[0]
    assert launches >= 10
    assert (up + down) / (launches / 5) < 8 * len(y)


def test_steps_that_go_in_circles_on_an_asymmetric_matrix_come_to_an_end():
    X, y = load_iris(return_X_y=True)
    K = X @ X.T
    noisy = K + np.random.default_rng(11).random(K.shape) * K.max() * 9e-4
    model = SVC(kernel="precomputed", C=10, max_iter=100_000_000, device="cuda")
    with warnings.catch_warnings(action="ignore"):
        assert model.fit(noisy, y == 1).certificate_.status in ("converged", "precision_limit")


@pytest.mark.parametrize("make", some(SVC, NuSVR, more=[SVR, OneClassSVM]))
def test_copies_of_rows_are_merged(make):
    X, y = blobs(200)
    rows = np.random.default_rng(0).integers(200, size=2100)
    model = fit_checked(make, X[rows], y[rows])
    assert model.certificate_.kernel_evaluations < 1_000_000
