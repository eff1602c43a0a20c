"""What must hold for every machine, on any data, weights and kernel."""

import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM
from tests.oracles import against_support, assert_identical, audit, kernel_matrix, kkt_gap, outputs
from tests.samples import MACHINES, blobs, machine, tasks
from tests.solves import record_solves

pytestmark = pytest.mark.numerical

OTHERS = [NuSVC, SVR, NuSVR, OneClassSVM, SVDD]
shares = st.sampled_from([1.0, 0.5]) | st.floats(0.02, 1)


def fit(make, task, share, **changes):
    """Also gives the targets and weights. `share` is of the largest feasible nu."""
    weights = np.ones(len(task.y)) if task.weights is None else task.weights
    model = machine(make, **task.params | {"class_weight": None, "nu": share} | changes)
    y = np.sin(3 * task.X[:, 0]) + task.y / 3 if is_regressor(model) else task.y
    if is_classifier(model):
        totals = np.bincount(y, weights)
        model.nu *= 2 * totals.min() / (totals.min() + totals.max())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*the margin vanishes", ConvergenceWarning)
        model.fit(task.X, y, task.weights)
    whole = model.certificate_
    if not whole.converged and model.kernel != "sigmoid":  # then w must really have vanished
        least = min(abs(part.dual_objective) for part in whole.parts or [whole])
        assert least <= 1e-10 * np.abs(model.dual_coef_).sum() ** 2
    assume(whole.converged)
    return model, y, weights


@pytest.mark.parametrize("make", OTHERS)
@given(task=tasks(), share=shares, tol=st.sampled_from([1e-1, 1e-3, 1e-6]))
def test_the_certificate_is_what_numpy_recomputes(make, task, share, tol):
    model, y, weights = fit(make, task, share, tol=tol)
    whole = model.certificate_
    if is_regressor(model):
        tol *= min(1, np.sqrt(np.cov(y, aweights=weights, ddof=0)))
    elif make is OneClassSVM:
        tol *= min(1, model.nu * weights.sum())
    for part, expected in zip(
        whole.parts or [whole], audit(model, task.X, y, weights), strict=True
    ):
        assert max(expected.kkt_gap, part.kkt_gap) <= tol
        noise = 1e-7 + 1e-14 * np.abs(model.dual_coef_).sum()  # a tiny margin makes them huge
        assert part.dual_objective == pytest.approx(expected.dual_objective, rel=noise, abs=noise)
        if model.kernel == "sigmoid":
            assert np.isnan(part.duality_gap)
        elif make is NuSVR:  # the oracle picks the best epsilon
            assert -1e-8 <= expected.duality_gap <= part.duality_gap + 1e-8
        else:
            assert part.duality_gap == pytest.approx(expected.duality_gap, abs=noise)


@pytest.mark.parametrize("make", [NuSVC, NuSVR, OneClassSVM, SVDD])
@given(task=tasks(), share=shares)
def test_nu_lies_between_the_shares_of_margin_errors_and_of_support_vectors(make, task, share):
    task.y = task.y % 2
    model, y, weights = fit(make, task, share, tol=1e-6)
    if make is NuSVC:
        errors = model.slack(task.X, y) > 1e-5
    elif make is NuSVR:
        residuals, inside = np.abs(y - model.predict(task.X)), weights > 0
        inside[model.support_] = np.abs(model.dual_coef_[0]) < model.C * weights[model.support_]
        errors = residuals > residuals[inside].max(initial=0) + 1e-5
        errors &= inside.any()
    else:
        errors = model.predict(task.X) < 0
    budget = model.nu * weights.sum()
    assert weights[errors].sum() <= budget * (1 + 1e-9)
    closed_tube = make is NuSVR and residuals[model.support_].min(initial=0) < 1e-5
    assert closed_tube or weights[model.support_].sum() >= budget * (1 - 1e-9)


@pytest.mark.parametrize("make", OTHERS)
@given(task=tasks(("rbf", "linear", "poly")), share=shares, n_jobs=st.integers(2, 5))
def test_threads_cache_and_container_change_nothing(make, task, share, n_jobs):
    first, y, _ = fit(make, task, share, n_jobs=1)
    X = sparse.csr_array(task.X)
    second = make(**first.get_params() | {"n_jobs": n_jobs, "cache_size": 0.01})
    assert_identical(first, second.fit(X, y, task.weights))
    assert_array_equal(outputs(first, task.X)[:3], outputs(second, X[:3]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("make", MACHINES)
def test_a_linear_model_predicts_through_coef(make, form):
    X, y = blobs()
    X += 1
    model = machine(make, kernel="linear", nu=0.8).fit(form(X), y)
    products = (form(X) @ model.coef_.T).toarray() if form is not np.asarray else X @ model.coef_.T
    expected = 2 * products[:, 0] - (X**2).sum(axis=1) if make is SVDD else products[:, 0]
    assert_allclose(outputs(model, X), expected + model.intercept_, atol=1e-9)
    assert_allclose(products, against_support(model, X) @ model.dual_coef_.T, atol=1e-9)
    before = outputs(model, X)
    model.dual_coef_ = model.dual_coef_ * 0
    assert not np.allclose(outputs(model, X), before)


def test_a_linear_fit_needs_far_less_than_one_pass_of_kernel_values():
    X, y = blobs(20_000, 10)
    model = machine(MACHINES[0], kernel="linear").fit(X, y)
    assert model.certificate_.converged
    assert model.certificate_.kernel_evaluations < len(X) * len(model.support_) / 5


@pytest.mark.parametrize("make", [SVR, NuSVR])
@pytest.mark.parametrize(("unit", "level"), [(1e-6, 0), (1, 1e9), (1e-3, -40)])
def test_regression_follows_its_targets_units_and_level(make, unit, level):
    X, _ = blobs(200)
    y = np.sin(X.sum(axis=1))
    moved = machine(make, C=unit, epsilon=unit / 10).fit(X, y * unit + level)
    assert_allclose(
        (moved.predict(X) - level) / unit, make(tol=1e-8).fit(X, y).predict(X), atol=3e-3
    )


@pytest.mark.parametrize("make", [SVR, NuSVR])
def test_constant_targets_and_bad_ones(make):
    X, _ = blobs(30)
    assert_allclose(make().fit(X, np.full(30, 0.1)).predict(X), 0.1)
    for y, cause in [(np.nan, "NaN"), (1e200, "Scale it"), ("a", "could not convert")]:
        with pytest.raises(ValueError, match=cause):
            make().fit(X, [y] * 30)


@pytest.mark.parametrize("nu", [1e-5, 0.013, 0.2, 0.77])
def test_with_rbf_the_ball_is_the_one_class_svm(nu):
    X, _ = blobs(700)
    ball, plane = (make(nu=nu).fit(X[:400]) for make in (SVDD, OneClassSVM))
    assert_array_equal(ball.predict(X), plane.predict(X))
    atol = 1e-12 if nu * 400 >= 2 else 2e-3
    assert_allclose(
        ball.decision_function(X), plane.decision_function(X) * 2 / (nu * 400), atol=atol
    )


@pytest.mark.parametrize("unit", [1e-5, 1, 1e3])
def test_the_smallest_ball_in_closed_form(unit):
    X = unit * (np.array([[1.0, 0], [-1, 0], [0, 1], [0.2, 0.1], [-0.5, -0.5]]) + np.array([3, 4]))
    model = SVDD(kernel="linear", nu=0.01, tol=1e-7).fit(X)
    assert model.radius_ == pytest.approx(unit, rel=1e-4)
    assert_allclose(model.coef_, unit * np.array([[3, 4]]), rtol=1e-3)
    assert_allclose(model.offset_, [-(model.radius_**2)])
    assert_allclose(model.score_samples(X), -((X - model.coef_) ** 2).sum(axis=1), rtol=1e-9)
    assert_array_equal(model.predict(np.vstack([X, unit * np.array([4, 5])])), [1] * 5 + [-1])


def test_a_small_ball_far_from_the_origin():
    X, _ = blobs(500)
    near, far = (SVDD(kernel="linear", nu=0.2).fit(rows) for rows in (X, X * 1e-3 + 1))
    assert far.radius_ == pytest.approx(near.radius_ * 1e-3, rel=1e-3)


def test_heavy_weights_do_not_change_a_ball():
    X, _ = blobs()
    assert SVDD().fit(X, sample_weight=1e11).radius_ == pytest.approx(SVDD().fit(X).radius_, 1e-3)


def test_a_margin_that_underflows_is_never_certified():
    X, y = blobs()
    with pytest.warns(ConvergenceWarning, match="the margin vanishes"):
        NuSVC(nu=1e-300).fit(X, y)
    with pytest.raises(ValueError, match="margin is too small"):
        NuSVC(nu=1e-320, probability=True).fit(X, y)


def test_a_precomputed_ball_needs_a_constant_diagonal():
    X, _ = blobs()
    K = kernel_matrix("rbf", X, X, 0.3)
    model = SVDD(kernel="precomputed", tol=1e-8).fit(2 * K)
    expected = 2 * SVDD(gamma=0.3, tol=1e-8).fit(X).decision_function(X)
    assert_allclose(model.decision_function(2 * K), expected, atol=1e-7)
    with pytest.raises(ValueError, match="constant diagonal"):
        SVDD(kernel="precomputed").fit(X @ X.T)


def test_a_textbook_problem_has_its_exact_answer():
    model = SVC(kernel="linear").fit([[-2, -1], [-1, -1], [1, 1], [2, 1]], [0, 0, 1, 1])
    assert model.dual_coef_.tolist() == [[-0.25, 0.25]]


@pytest.mark.parametrize("unit", [1, 1e6, 1e7])
@pytest.mark.parametrize("C", [1, 100, 1e6])
def test_a_closed_tube_gives_the_shortest_interpolant_or_warns(C, unit):
    """Each row's two variables are huge beside their difference, which is the model."""
    certified = 0
    for seed in range(125, 145):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(4, 8)) * unit, random.normal(size=4)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = NuSVR(kernel="linear", C=C * 100, nu=0.1).fit(X, y)
        if model.certificate_.converged:
            w = np.linalg.pinv(X - X.mean(axis=0), 1e-9) @ (y - y.mean())
            assert_allclose(model.coef_[0] * unit, w * unit, atol=2e-3)
            assert abs(model.dual_coef_.sum()) <= 1e-11 * abs(model.dual_coef_).sum()
            certified += 1
    assert certified >= 15


def test_a_tube_beyond_float64_mostly_still_follows_the_targets():
    """Few of these fits can be certified, but the noise of 0.3 is all that a good one misses."""
    errors = []
    for seed in range(160):
        random = np.random.default_rng(seed)
        x, noise = random.normal(size=(2, 80))
        X, y = 1e5 * np.outer(x, [1, -2]), x + 0.3 * noise
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = NuSVR(kernel="linear", C=1000, nu=0.7).fit(X, y)
        errors.append(np.abs(model.predict(X) - y).mean())
    assert np.percentile(errors, 75) < 0.4


@pytest.mark.parametrize("max_iter", [150, 200, 300])
def test_a_closed_tube_is_finished_within_max_iter(max_iter, monkeypatch):
    solves = record_solves(monkeypatch)
    for seed in range(40):
        solves.clear()
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(10, 8)) * 1e5, random.normal(size=10)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = NuSVR(kernel="linear", C=1000, nu=1, max_iter=max_iter).fit(X, y)
        assert model.n_iter_ == np.concatenate(solves)["n_iter"].sum() <= max_iter


@pytest.mark.parametrize("offset", [1e4, 2e4, 4e4])
def test_svdd_counts_the_rounding_of_its_diagonal(offset):
    """Far from the origin, tol times the squared radius is a few units of k(x, x)."""
    for seed in range(40):
        X = np.random.default_rng(seed).normal(size=(60, 40)) + offset
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = SVDD(kernel="linear", nu=0.07, tol=1e-6).fit(X * 2**-12)
        centred, alpha = (X - offset) * 2**-12, np.zeros(60)
        alpha[model.support_] = model.dual_coef_[0]
        distances = ((centred - alpha @ centred) ** 2).sum(axis=1)
        gap = kkt_gap(distances, alpha, 0, (1 - 1e-9) / (0.07 * 60))
        limit = 1e-6 * ((centred - centred.mean(axis=0)) ** 2).sum(axis=1).max()
        assert gap <= 1.01 * limit or not model.certificate_.converged


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs a wider float to audit")
def test_a_certificate_counts_the_rounding_of_long_rows():
    """With tol a few times the rounding of one kernel value."""
    certified = 0
    for seed in range(400, 700):
        random = np.random.default_rng(seed)
        width, height = random.choice([3, 40, 400, 3000]), random.choice([6, 30])
        offset = 10 ** random.uniform(1, 3)
        X = random.normal(size=(height, width)) + offset
        K = (X.astype(np.longdouble) @ X.T * (1 / width)) ** 2
        tol = 1e-16 * float(K.max()) * height / 2 * 10 ** random.uniform(0.3, 1.5)
        model = OneClassSVM(kernel="poly", degree=2, gamma=1 / width, tol=tol)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(X)
        alpha = np.zeros(height)
        alpha[model.support_] = model.dual_coef_[0]
        certified += model.certificate_.converged
        assert kkt_gap(-K @ alpha, alpha, 0, 1) <= tol or not model.certificate_.converged
    assert certified > 100
