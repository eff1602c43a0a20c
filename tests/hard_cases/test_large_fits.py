"""Each kind of hard case again, with enough rows for a fit to start from samples of them."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVDD, SVR, NuSVC, NuSVR
from tests.hard_cases.estimators import (
    DETECTORS,
    SVMS,
    assert_close,
    assert_right_or_told,
    build,
    each,
    results,
)
from tests.oracles import assert_certified, assert_identical, audit, kernel_matrix

pytestmark = pytest.mark.numerical

VARIABLES = 6400  # a start from samples needs 6,000


@dataclass
class Case:
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None = None
    params: dict = field(default_factory=dict)

    def but(self, X=None, y=None, weights=None, **params):
        return Case(self.X if X is None else X, self.y if y is None else y, weights, params)

    def build(self, make):
        return build(make, **{"nu": 0.3} | self.params)

    def fit(self, make):
        return self.build(make).fit(self.X, self.y, self.weights)


def plain(make, times=1, classes=2):
    """Overlapping classes, or noisy targets, with `times` as many variables as are needed."""
    rng, regresses = np.random.default_rng(0), is_regressor(make())
    X = rng.normal(size=(int(times * VARIABLES / (1 + regresses)), 3))
    signal = np.sin(X[:, 0]) + 0.1 * rng.normal(size=len(X))
    edges = np.quantile(signal, np.arange(1, classes) / classes)
    return Case(X, signal if regresses else np.searchsorted(edges, signal))


def fit_from_samples(make, case):
    """A fit that took the path of large ones, which is not taken without shrinking."""
    if case.params.get("kernel") == "linear" and make in (SVC, SVR, NuSVR):
        model = case.fit(make)
        assert model.certificate_.n_iter < 100  # by the linear engine
        return model
    tried, untried = (cut_short(make, case, max_iter=2, shrinking=on) for on in (True, False))
    assert tried.certificate_.kernel_evaluations > untried.certificate_.kernel_evaluations
    return case.fit(make)


def cut_short(make, case, **params):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return case.build(make).set_params(**params).fit(case.X, case.y, case.weights)


def fit_right_from_samples(make, case):
    assert_certified(model := fit_from_samples(make, case), case.X, case.y, case.weights)
    return model


def changed(array, where, value):
    array = np.array(array, float)
    array[where] = value
    return array


def every(case, period):
    return np.arange(len(case.y)) % period == 0


def by_target(case):
    order = np.argsort(case.y, kind="stable")
    return case.but(case.X[order], case.y[order])


def in_turn(case):
    """Low and high targets alternate, so a sample at an even stride would hold only one sort."""
    order = np.argsort(case.y, kind="stable").reshape(2, -1).T.ravel()
    return case.but(case.X[order], case.y[order])


def with_repeats_of_other_targets(case):
    rows = np.random.default_rng(0).integers(len(case.y), size=len(case.y) // 10)
    copied = changed(case.X, rows, case.X[rows[::-1]])
    return case.but(copied, nu=0.5)


SAMPLED = {
    "timestamps": lambda c: c.but(c.X + 1.7e9),
    "float32 near 5,000": lambda c: c.but(np.float32(c.X + 5000)),
    "tiny units": lambda c: c.but(c.X * 1e-21),
    "huge units": lambda c: c.but(c.X * 1e21),
    "columns in different units": lambda c: c.but(c.X * [1e8, 1, 1e-8]),
    "a constant and an empty column": lambda c: c.but(np.c_[c.X, 0 * c.y + 7, 0 * c.y]),
    "copies with other targets": with_repeats_of_other_targets,
    "rows in a few tight clumps": lambda c: c.but(c.X.round() + 1e-12 * c.X, nu=0.5),
    "one feature": lambda c: c.but(c.X[:, :1]),
    "small integers in Fortran order": lambda c: c.but(np.asfortranarray(20 * c.X, np.int8)),
    "rows sorted by target": by_target,
    "targets in turn": in_turn,
    "a linear kernel": lambda c: c.but(c.X + 3, kernel="linear"),
    "a polynomial kernel": lambda c: c.but(kernel="poly", coef0=1, gamma=0.1),
    "an indefinite kernel": lambda c: c.but(kernel="sigmoid", gamma=0.3, coef0=-1, nu=0.8),
    "a tiny gamma": lambda c: c.but(gamma=1e-3),
    "a tight tol": lambda c: c.but(tol=1e-9),
}


def mostly_empty(case):
    return case.but(sparse.csr_array(case.X * (abs(case.X) > 0.7)), nu=0.8)


# For these, most machines take float64 steps from 0, as samples would need float32's.
HARSH = {
    "a code for a missing value": lambda c: c.but(changed(c.X, (5, 1), -9999), gamma=0.3),
    "a quartic of hundreds": lambda c: c.but(500 + 100 * c.X, kernel="poly", degree=4),
    "linear in the ten thousands": lambda c: c.but(c.X * 1e4, kernel="linear"),
    "clusters far apart": lambda c: c.but(c.X + 1e9 * every(c, 3)[:, None], gamma=0.5),
    "weights far apart": lambda c: c.but(weights=np.geomspace(1e-9, 1e3, len(c.y))),
}


@pytest.mark.sweep
@pytest.mark.parametrize("kind", SAMPLED)
@each(SVMS)
def test_awkward_rows_are_solved_from_samples(make, kind):
    fit_right_from_samples(make, SAMPLED[kind](plain(make)))


@pytest.mark.sweep(most=2)
@each(SVMS)
def test_mostly_empty_sparse_rows_are_solved_from_samples(make):
    """With more rows, as the empty ones are merged."""
    fit_right_from_samples(make, mostly_empty(plain(make, times=1.6)))


@pytest.mark.sweep(most=2)
@each(SVMS)
def test_few_distinct_rows_are_certified(make):
    """Most machines merge them into too few variables for samples."""
    case = plain(make)
    case = case.but(case.X.round(), nu=0.5)
    assert_certified(case.fit(make), case.X, case.y)


@pytest.mark.sweep
@pytest.mark.parametrize("kind", HARSH)
@each(SVMS)
def test_rows_beyond_float32_are_solved(make, kind):
    case = HARSH[kind](plain(make))
    assert_certified(case.fit(make), case.X, case.y, case.weights)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("where", "value", "kernel"), [((..., 1), 70_000, "poly"), ((5, 1), 2**31 - 1, "linear")]
)
@each([SVC, NuSVC, SVR, NuSVR, SVDD])
def test_rows_at_the_edge_of_float64_end_with_the_truth(make, where, value, kernel):
    case = plain(make)
    X = changed(case.X, where, value)
    assert_right_or_told(make, X, case.y, kernel=kernel, degree=2, gamma=1, nu=0.3)


@pytest.mark.sweep
@pytest.mark.parametrize(("C", "kernel"), [(1e-6, "rbf"), (100, "rbf"), (1e8, "linear")])
@each([SVC, SVR, NuSVR])
def test_extreme_c(make, C, kernel):
    case = plain(make).but(C=C, kernel=kernel)
    assert_certified(case.fit(make), case.X, case.y)


@each(SVMS)
def test_a_tol_beyond_float64_stops_with_a_warning(make):
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve"):
        model = fit_from_samples(make, plain(make).but(tol=1e-300))
    assert model.certificate_.status == "precision_limit"
    assert model.certificate_.kkt_gap < 1e-7


@each(SVMS)
def test_limits_that_are_not_reached_change_no_bit_and_add_no_work(make):
    case = plain(make)
    expected = case.fit(make)
    model = case.but(max_iter=int(np.sum(expected.n_iter_)) + 1, max_time=1e6).fit(make)
    assert_identical(model, expected)
    assert model.certificate_.kernel_evaluations == expected.certificate_.kernel_evaluations


@pytest.mark.parametrize("share", [0.01, 0.3, 0.6, 0.9])
@each([SVC, NuSVC, SVR])
def test_max_iter_during_or_after_the_samples_gives_a_useful_model_and_a_true_gap(make, share):
    case = plain(make)
    steps = int(share * np.sum(case.fit(make).n_iter_))
    model, from_zero = (cut_short(make, case, max_iter=steps, shrinking=on) for on in (True, False))
    assert (model.certificate_.status, np.sum(model.n_iter_)) == ("max_iter", steps)
    assert model.certificate_.kkt_gap == pytest.approx(audit(model, case.X, case.y)[0].kkt_gap)
    rows = case.X[:999], case.y[:999]
    assert model.score(*rows) >= from_zero.score(*rows) - 0.02


def test_a_one_class_fit_that_is_nearly_done_at_max_iter_keeps_its_sampled_start():
    case = plain(SVDD)
    whole = case.fit(SVDD)
    model = cut_short(SVDD, case, max_iter=int(0.95 * whole.n_iter_))
    assert model.certificate_.kernel_evaluations < 1.2 * whole.certificate_.kernel_evaluations


def test_samples_that_are_dropped_take_none_of_max_iter():
    """Under a narrow kernel, most support vectors are free, and the samples predict nothing."""
    X = np.random.default_rng(0).normal(size=(6400, 10))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] > 0
    for steps in range(200, 3000, 200):
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            model = SVC(C=10, gamma=0.5, max_iter=steps).fit(X, y)
        assert len(model.support_) > steps / 2


def test_only_one_small_sample_is_fitted_when_there_is_no_time():
    case = plain(SVC)
    model, whole = cut_short(SVC, case, max_time=1e-9), case.fit(SVC)
    assert (model.certificate_.status, model.n_iter_[0] > 0) == ("max_time", True)
    assert model.certificate_.kernel_evaluations < whole.certificate_.kernel_evaluations / 4
    assert model.score(case.X, case.y) >= whole.score(case.X, case.y) - 0.03


@each(SVMS)
def test_overflow_is_an_error_that_suggests_scaling(make):
    case = plain(make)
    with pytest.raises(ValueError, match=r"overflow.*Scale the features"):
        case.but(case.X * 1e4, kernel="poly", degree=60, gamma=1).fit(make)


@each(SVMS, NuSVC)
def test_identical_rows(make):
    case = plain(make)
    case = case.but(np.full_like(case.X, 0.1), nu=0.05)
    assert_certified(case.fit(make), case.X, case.y)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_margin_that_vanishes_warns(kernel):
    case = plain(NuSVC)
    labels = np.random.default_rng(1).permutation(case.y)
    with pytest.warns(ConvergenceWarning, match="the margin vanishes"):
        model = case.but(case.X.round(), labels, kernel=kernel).fit(NuSVC)
    assert np.isfinite(model.decision_function(case.X[:99])).all()


@each([NuSVC, NuSVR, *DETECTORS])
def test_nu_of_one_puts_every_row_on_its_bound(make):
    case = plain(make).but(nu=1, kernel="linear")
    assert_certified(model := case.fit(make), case.X, case.y)
    assert np.isfinite(results(model, case.X[:99])).all()


@each(DETECTORS)
def test_a_tiny_nu_flags_no_training_row(make):
    case = plain(make).but(nu=1e-5)
    assert_array_equal(fit_right_from_samples(make, case).predict(case.X), 1)


def test_an_epsilon_that_swallows_every_target_gives_a_constant():
    case = plain(SVR).but(epsilon=5)
    assert_certified(model := case.fit(SVR), case.X, case.y)
    assert not len(model.support_)
    assert_allclose(model.predict(case.X), (case.y.min() + case.y.max()) / 2)


@each([SVR, NuSVR])
def test_it_does_not_matter_how_far_outside_the_tube_a_target_is(make):
    case = plain(make)
    near, far = (case.but(y=changed(case.y, 3, value), tol=1e-6) for value in (100, 2**31 - 1))
    assert_close(fit_from_samples(make, far).predict(case.X), near.fit(make).predict(case.X), 1e-4)


@each(SVMS)
def test_whole_weights_and_zeros_give_the_model_of_repeated_rows(make):
    case = plain(make, times=2)
    weights = np.random.default_rng(1).integers(4, size=len(case.y))
    weighted = fit_from_samples(make, case.but(weights=weights, tol=1e-7))
    repeats = case.but(case.X.repeat(weights, axis=0), case.y.repeat(weights), tol=1e-7)
    assert weights[weighted.support_].all()
    assert_close(results(weighted, case.X[:99]), results(repeats.fit(make), case.X[:99]), 1e-5)


@each([SVC, NuSVC])
def test_weights_of_classes_of_which_one_is_zero(make):
    case = plain(make, times=1.6, classes=3).but(class_weight={0: 1.5, 1: 0})
    assert set(fit_right_from_samples(make, case).predict(case.X[:99])) == {0, 2}


@pytest.mark.parametrize("rows", [1, 5])
def test_a_class_of_so_few_rows_that_the_samples_lack_it_is_found(rows):
    case = plain(SVC)
    rare = np.isin(np.arange(VARIABLES), 17 * np.arange(1, rows + 1))
    case = case.but(changed(case.X, (rare, 0), 6), rare, C=4)
    assert_certified(model := case.fit(SVC), case.X, rare)
    assert_array_equal(model.predict(case.X), rare)


def test_a_precomputed_kernel_gives_the_model_of_its_rows():
    case = plain(SVR).but(gamma=0.3, tol=1e-6)
    K = kernel_matrix("rbf", case.X, case.X, 0.3)
    given = case.but(K, kernel="precomputed", tol=1e-6).fit(SVR)
    assert_close(given.predict(K[:99]), fit_from_samples(SVR, case).predict(case.X[:99]), 1e-4)


@each([SVC, NuSVC])
def test_probabilities_change_nothing_else_and_follow_the_decision_values(make):
    case = plain(make, times=1.3)  # so that each fold is large too
    model = fit_from_samples(make, case.but(probability=True))
    assert_identical(model, case.fit(make))
    order = np.argsort(model.decision_function(case.X[:500]))
    chances = model.predict_proba(case.X[order])[:, 1]
    assert np.all(np.diff(chances) >= 0)
    assert np.mean((chances > 0.5) == case.y[order]) > 0.9


@each(SVMS)
def test_neither_threads_nor_the_cache_change_a_bit(make):
    case = plain(make)
    expected = fit_from_samples(make, case.but(n_jobs=1))
    variants = [case.but(n_jobs=3, cache_size=size) for size in (0.001, None, 1e6)]
    with ThreadPoolExecutor(len(variants)) as pool:
        for model in pool.map(lambda variant: variant.fit(make), variants):
            assert_identical(model, expected)
