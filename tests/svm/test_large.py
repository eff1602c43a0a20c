"""Fits that are large enough for a sampled start, and for a certificate that skips rows."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from fastsvm import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM
from fastsvm.kernels import RBF, Polynomial, normalize
from tests.oracles import assert_certified, assert_identical, audit, kkt_gap
from tests.samples import blobs

pytestmark = pytest.mark.numerical
ROWS = 8000


def rings(noise=0.3, share=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, 3))
    radii = np.linalg.norm(X, axis=1) + noise * rng.normal(size=ROWS)
    return X, radii, radii < np.quantile(radii, share)


def assert_right(model, X, y, weights=None):
    """The gap is the one reported, and the optimum is that of a fit from 0."""
    assert_certified(model.fit(X, y, sample_weight=weights), X, y, weights)
    (found,) = audit(model, X, y, weights)
    assert found.kkt_gap == pytest.approx(model.certificate_.kkt_gap, abs=1e-8)
    plain = clone(model).set_params(shrinking=False).fit(X, y, sample_weight=weights)
    expected = plain.certificate_.dual_objective
    assert model.certificate_.dual_objective == pytest.approx(expected, rel=model.tol)
    return plain


@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        SVC(kernel="linear"),
        SVC(kernel="poly", degree=2),
        NuSVC(nu=0.4),
        OneClassSVM(nu=0.2),
        SVDD(nu=0.2),
        SVR(epsilon=0.3),
        NuSVR(nu=0.3),
    ],
    ids=repr,
)
@pytest.mark.sweep(most=4)
def test_every_formulation_is_certified_from_a_sampled_start(model):
    X, radii, y = rings()
    y = radii if isinstance(model, SVR | NuSVR) else y
    assert_right(model, X, y)
    assert_identical(model, clone(model).set_params(n_jobs=1).fit(X, y))


def test_a_sampled_start_saves_kernel_values_where_most_vectors_are_bounded():
    X, _, y = rings()
    plain = assert_right(model := SVC(), X, y)
    assert model.certificate_.kernel_evaluations < 0.7 * plain.certificate_.kernel_evaluations


@pytest.mark.parametrize(
    ("model", "most_passes"),
    [(SVC(), 1.8), (NuSVC(), 1.3), (OneClassSVM(nu=0.2), 1.25), (SVR(epsilon=0.3), 2.5)],
    ids=repr,
)
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.sweep(most=4)
def test_a_noisy_fit_takes_little_more_than_the_certificates_pass(model, most_passes, seed):
    """Flipped labels keep many rows near the margin, so a narrow band would mislead each sample."""
    X, y = make_classification(
        30_000, 12, n_informative=6, n_redundant=6, flip_y=0.1, class_sep=0.7, random_state=seed
    )
    certificate = model.fit(scale(X), y).certificate_
    assert certificate.converged
    assert certificate.kernel_evaluations < most_passes * len(X) * len(model.support_)


@pytest.mark.parametrize("share", [0.0003, 0.003, 0.03])
def test_a_rare_class_does_not_mislead_the_samples(share):
    X, _, y = rings(0.1, share)
    plain = assert_right(model := SVC(C=10), X, y)
    assert model.certificate_.kernel_evaluations < 2 * plain.certificate_.kernel_evaluations


@pytest.mark.parametrize("seed", range(3))
def test_lopsided_weights_and_repeated_rows(seed):
    X, _, y = rings(seed=seed)
    weights = np.random.default_rng(seed).lognormal(0, seed, ROWS) * (np.arange(ROWS) % 9 > 0)
    assert_right(SVC(), X.round(seed), y, weights)


def test_over_relaxed_rounds_still_end_at_the_optimum():
    X, _, y = rings(1)
    model = SVC(C=3, gamma=60)
    assert_right(model, X[:4000], y[:4000])
    assert np.count_nonzero(np.abs(model.dual_coef_) < 3) > 2048


@pytest.mark.parametrize("steps", [300, 1500, 2500])
def test_a_fit_that_is_cut_short_reports_its_whole_gap(steps):
    X, _, y = rings()
    with pytest.warns(ConvergenceWarning):
        model = SVC(C=30, max_iter=steps).fit(X, y)
    (found,), certificate = audit(model, X, y), model.certificate_
    assert found[:2] == pytest.approx((certificate.kkt_gap, certificate.duality_gap))


@pytest.mark.parametrize("kernel", [RBF(0.2), normalize(Polynomial(degree=2)) + RBF(0.2)], ids=repr)
def test_few_vectors_among_many_rows(kernel):
    X, y = blobs(30_000, spread=0.25)
    model = SVC(kernel=kernel).fit(X, y)
    values = kernel(X, model.support_vectors_) @ model.dual_coef_[0]
    beta, signs = np.zeros(len(y)), 2 * y - 1
    beta[model.support_] = model.dual_coef_[0]
    gap = kkt_gap(signs - values, beta, np.minimum(signs, 0), np.maximum(signs, 0))
    assert len(model.support_) < 500
    assert gap == pytest.approx(model.certificate_.kkt_gap, abs=1e-10)
    assert gap <= model.tol


def test_copies_of_rows_do_not_prolong_a_fit_whose_margin_vanishes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 17))[rng.integers(900, size=9000)]
    z = X[:, 0] + 0.5 * rng.normal(size=len(X))
    with pytest.warns(ConvergenceWarning, match="margin vanishes"):
        assert NuSVC(nu=0.009).fit(X, z > np.quantile(z, 0.02)).n_iter_ < 2 * len(X)


@pytest.mark.parametrize(
    ("model", "rows"), [(OneClassSVM(nu=0.015), 12_000), (NuSVR(nu=0.15, gamma=4, tol=0.1), 3100)]
)
@pytest.mark.parametrize("seed", [1, 2])
def test_a_sampled_start_does_little_harm_on_a_line(model, rows, seed):
    """The kernel matrix has a low rank there, and the tube of an exact target has no width."""
    X = np.random.default_rng(seed).normal(size=(rows, 1))
    from_zero = clone(model).set_params(shrinking=False)  # which takes no samples
    ours, plain = (one.fit(X, X[:, 0]).certificate_ for one in (model, from_zero))
    assert ours.converged
    assert ours.kernel_evaluations < 2 * plain.kernel_evaluations
