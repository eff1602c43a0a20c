"""Fits that skip the values beyond a narrow kernel's reach, audited against all of them."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor

from bench.inside import observed
from fastsvm import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM
from fastsvm.kernels import RBF, ChiSquared, Laplacian, Linear, Matern
from tests.oracles import assert_identical, audit

pytestmark = pytest.mark.numerical
ROWS = 6000


def spread(rng):
    return rng.uniform(0, 40, (ROWS, 2))


def clustered(rng):
    return rng.uniform(0, 60, (30, 5))[rng.integers(30, size=ROWS)] + rng.normal(0, 0.7, (ROWS, 5))


def duplicated(rng):
    return spread(rng)[
        np.where(rng.random(ROWS) < 0.4, rng.zipf(1.5, ROWS) % ROWS, np.arange(ROWS))
    ]


def in_order(rng):
    return np.sort(spread(rng), axis=0) * [20, 1]


def heavy_tailed(rng):
    return 8 * rng.standard_cauchy((ROWS, 2))


def far_from_the_origin(rng):
    return spread(rng) + np.array([1e6, -1e5])


def two_far_halves(rng):
    """One half's points keep few digits in float32."""
    return spread(rng) / 1.5 + 2e7 * rng.integers(2, size=(ROWS, 1))


def one_hot(rng):
    """More columns than a box has axes."""
    return np.hstack([spread(rng) / 8, 5 * np.eye(90)[rng.integers(90, size=ROWS)]])


def mixed(rng):
    """Enough dense columns to be packed apart from the sparse ones."""
    dense = np.hstack([spread(rng) / 4, rng.normal(0, 0.1, (ROWS, 6))])
    return np.hstack([dense, 2 * np.eye(30)[rng.integers(30, size=ROWS)]])


def targets_of(model, X, rng):
    waves = np.sin(X[:, 0]) + np.cos(X[:, 1] / 2) + 0.3 * rng.normal(size=len(X))
    return waves if is_regressor(model) else waves > 0 if is_classifier(model) else None


def assert_right(model, X, y, weights=None):
    certificate = model.fit(X, y, sample_weight=weights).certificate_
    assert certificate.converged
    parts = audit(model, X, y, weights)
    gap = max(part.kkt_gap for part in parts)
    assert gap <= model.tol
    assert gap == pytest.approx(certificate.kkt_gap, abs=1e-3 * model.tol + 1e-12)
    objective = sum(part.dual_objective for part in parts)
    assert objective == pytest.approx(certificate.dual_objective, rel=1e-7)


def in_products(work):
    """The values of all but the working sets' blocks, which skip nothing."""
    return sum(work["stage_values"].values()) - work["stage_values"]["block"]


def assert_skips(model, X, y):
    """A constant in the kernel leaves the optimum where it is, and no value negligible."""
    with observed() as narrow:
        assert_right(model, X, y)
    kernel = RBF(model.gamma) if model.kernel == "rbf" else model.kernel
    control = OneClassSVM(nu=model.nu) if isinstance(model, SVDD) else clone(model)  # its twin
    with observed() as raised:
        control.set_params(kernel=kernel + 1e-5, gamma="scale").fit(X, y)
    assert in_products(narrow) < 0.8 * in_products(raised)


@pytest.mark.sweep(most=8)
@pytest.mark.parametrize(
    "model",
    [SVC(), NuSVC(nu=0.3), SVR(), NuSVR(), OneClassSVM(nu=0.2), SVDD(nu=0.2)],
    ids=repr,
)
@pytest.mark.parametrize(
    "rows",
    [
        spread,
        clustered,
        duplicated,
        in_order,
        heavy_tailed,
        far_from_the_origin,
        two_far_halves,
        one_hot,
        mixed,
    ],
)
def test_every_formulation_is_right_on_awkward_rows(model, rows):
    rng = np.random.default_rng(0)
    X, model = rows(rng), clone(model).set_params(gamma=2.0)
    assert_skips(model, X, targets_of(model, X, rng))


@pytest.mark.parametrize(
    "kernel",
    [
        Laplacian(3.0),
        Matern(length_scale=0.3),
        ChiSquared(60.0),
        50 * RBF(2.0) + RBF(20.0),
        RBF(1.0) * Laplacian(0.1),
        RBF(1.0) ** 2,
    ],
    ids=repr,
)
def test_any_kernel_that_falls_with_a_distance_skips(kernel):
    rng = np.random.default_rng(1)
    X = spread(rng)[:4000]
    assert_skips(SVC(kernel=kernel), X, targets_of(SVC(), X, rng))


@pytest.mark.parametrize("other", [RBF(0.001), 0.001 * Linear(), RBF(2.0).on([0])], ids=repr)
def test_a_narrow_kernel_beside_a_wide_one_keeps_the_wide_ones_values(other):
    rng = np.random.default_rng(2)
    X = spread(rng)[:3000]
    assert_right(SVC(kernel=RBF(4.0) + other), X, targets_of(SVC(), X, rng))


@pytest.mark.parametrize(
    "parameters", [{"tol": 1e-9}, {"tol": 0.1}, {"C": 1e4}, {"C": 1e-6}], ids=str
)
def test_what_is_skipped_follows_tol_and_the_coefficients(parameters):
    rng = np.random.default_rng(3)
    X = clustered(rng)
    weights = rng.lognormal(0, 2, ROWS) * (np.arange(ROWS) % 7 > 0)
    assert_right(SVC(gamma=2.0, **parameters), X, targets_of(SVC(), X, rng), weights)


@pytest.mark.parametrize("rows", [one_hot, mixed])
def test_the_fit_is_the_same_for_any_threads_cache_and_form_of_the_rows(rows):
    rng = np.random.default_rng(4)
    X = rows(rng).astype(np.float32)
    y, model = rng.integers(3, size=ROWS), SVC(gamma=2.0, n_jobs=1)
    assert_right(model, X.astype(float), y)
    assert_identical(model, clone(model).set_params(n_jobs=5, cache_size=1).fit(X, y))
    assert_identical(model, clone(model).fit(sparse.csr_array(X), y))
