"""Fits that `max_time` leaves too little time for, by a clock that counts kernel values."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from fastsvm import SVC, SVDD, SVR, NotSeparableError, NuSVC, NuSVR, OneClassSVM
from fastsvm._core import anytime, samples, solving
from fastsvm._core.pairs import Training
from fastsvm._core.problems import MAX_ITER, MAX_TIME
from fastsvm._native import STAGES
from fastsvm._svm import base
from fastsvm.kernels import RBF, Linear
from fastsvm.model_selection import GridSearchCV
from tests.oracles import (
    against_support,
    assert_identical,
    audit,
    kernel_diagonal,
    kernel_matrix,
    kkt_gap,
    pair_models,
)
from tests.samples import MACHINES, blobs, machine

ROWS = 2400
CERTIFYING = 0.2  # of a solve's time


class Clock:
    """A second passes for each variable and support vector of a solve, and for each value of a
    prediction. The core's own clock is then never near a limit, so where `steps_in_time` is set,
    a solve that would overrun is stopped after that share of its steps.
    """

    def __init__(self, monkeypatch):
        self.now, self.sizes, self.slowness = 0.0, [], 1.0
        self.slow_rows, self.steps_in_time = ROWS, None
        solve, pair_values = solving.GramRows.solve, samples.pair_values

        def counted_solve(gram, problems, settings, *rest, **options):
            quiet = settings._replace(progress=None, profile=None)
            solutions = solve(gram, problems, quiet, *rest, **options)
            sizes = np.diff(problems.starts)
            vectors = np.add.reduceat(solutions.alpha > 0, problems.starts[:-1], dtype=int)
            self.sizes.append(len(np.unique(problems.rows)))
            seconds = (self.slowness if self.sizes[-1] >= self.slow_rows else 1) * sizes @ vectors
            seconds = CERTIFYING * sizes @ vectors if settings.max_steps == 0 else seconds
            if settings.profile is not None:
                settings.profile[[STAGES.index("certify"), STAGES.index("steps")], 0] += 1, 4
            if self.steps_in_time and seconds > (left := settings.seconds_left(settings.span[1])):
                steps = int(self.steps_in_time * solutions.records["n_iter"].max())
                solutions = solve(gram, problems, quiet._replace(max_steps=steps), *rest, **options)
                statuses, seconds = solutions.records["status"], 0.9 * left
                statuses[statuses == MAX_ITER] = MAX_TIME
            for share in [0] * 99 + [settings.span[1]]:
                self.now += seconds / 100
                if settings.progress:
                    settings.progress(share)
            return solutions

        def counted_values(model, rows):
            self.now += len(rows.X) * (len(model.support) + 1) * self.of_values
            return pair_values(model, rows)

        self.of_values = 0.2
        monkeypatch.setattr(solving.GramRows, "solve", counted_solve)
        monkeypatch.setattr(samples, "pair_values", counted_values)
        for module in anytime, solving, base:
            monkeypatch.setattr(module, "clock", lambda: self.now)
        for name, value in ("FIRST_CYCLES", 1), ("UNNOTICED_CYCLES", 0), ("AMPLE_SECONDS", 100):
            monkeypatch.setattr(anytime, f"_{name}", value)
        monkeypatch.setattr(anytime, "_HELD_OUT", (50, 400))

    def fit(self, model, *data):
        self.now = 0.0
        self.sizes.clear()
        return model.fit(*data)

    def cut_short(self, model, share, *data):
        """With a share of the time that the whole takes."""
        self.fit(clone(model), *data)
        with pytest.warns(ConvergenceWarning, match="max_time"):
            model = self.fit(clone(model).set_params(max_time=share * self.now), *data)
        assert (model.certificate_.status, model.fit_status_) == ("max_time", 1)
        return model


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


def data_for(model, classes=2, rows=ROWS):
    X, y = blobs(rows, classes=classes, spread=0.7)
    noise = np.random.default_rng(1).normal(size=rows)
    return X, 5 + np.sin(X[:, 0]) + X[:, 1] + 0.3 * noise if is_regressor(model) else y


def primals_and_kkt_gaps(model, X, y, weights):
    """Of a model whose coefficients may exceed the whole's bounds. Those can then only fall."""
    K = against_support(model, X)
    if is_classifier(model):
        for i, j, beta, b in pair_models(model):
            signs = 1.0 * (y == i) - (y == j)
            own, total = weights * np.abs(signs) * model.class_weight_[y], np.abs(beta).sum()
            loss = own @ np.maximum(0, 1 - signs * (K @ beta + b)) * total / (model.nu * own.sum())
            alpha, upper = np.zeros(len(y)), own * total / (model.nu * own.sum())
            alpha[model.support_], gradient = np.abs(beta), -signs * (K @ beta)
            sides = ((y == side) & (own > 0) for side in (i, j))
            gap = max(kkt_gap(gradient[rows], alpha[rows], 0, upper[rows]) for rows in sides)
            yield beta @ K[model.support_] @ beta / 2 - total + loss, gap
        return
    (alpha,), total, rho = model.dual_coef_, model.nu * weights.sum(), model.offset_[0]
    square, every, rows = alpha @ K[model.support_] @ alpha, np.zeros(len(K)), weights > 0
    every[model.support_] = alpha
    if isinstance(model, SVDD):
        distances = kernel_diagonal(model, X) - 2 * K @ alpha + square
        gap = kkt_gap(distances[rows], every[rows], 0, weights[rows] / total)
        yield -rho + weights @ np.maximum(0, distances + rho) / total, gap
    else:
        assert alpha.sum() == pytest.approx(total)
        gap = kkt_gap(-(K @ alpha)[rows], every[rows], 0, weights[rows])
        yield square / 2 - total * rho + weights @ np.maximum(0, rho - K @ alpha), gap


def assert_honest(model, X, y, weights):
    parts = model.certificate_.parts or [model.certificate_]
    if isinstance(model, SVC | SVR | NuSVR):
        for part, true in zip(parts, audit(model, X, y, weights), strict=True):
            assert true.duality_gap <= part.duality_gap + 1e-9
            assert true.kkt_gap <= part.kkt_gap + 1e-9
            assert part.dual_objective == pytest.approx(true.dual_objective, rel=1e-2)
        return
    best = clone(model).set_params(max_time=None).fit(X, y, weights)
    optima = np.array([part.dual_objective for part in audit(best, X, y, weights)])
    if is_classifier(model):  # whose objective goes as the square of its coefficients' sum
        ours, theirs = ([np.abs(pair[2]).sum() for pair in pair_models(it)] for it in (model, best))
        optima *= np.divide(ours, theirs) ** 2
    found = primals_and_kkt_gaps(model, X, y, weights)
    for part, (primal, gap), optimum in zip(parts, found, optima, strict=True):
        assert 0 <= (primal - optimum) / max(1, abs(primal)) <= part.duality_gap
        assert 0 < gap <= part.kkt_gap


@pytest.mark.parametrize("of_values", [1e-6, 1], ids=["evaluated", "bounded"])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("make", MACHINES)
def test_the_gaps_are_upper_bounds(clock, make, kernel, of_values):
    model = machine(make, kernel=kernel, degree=2, coef0=1, nu=0.6, class_weight={0: 1.5})
    X, y = data_for(model, classes=3)
    weights, clock.of_values = np.random.default_rng(0).integers(4, size=ROWS) / 2, of_values
    model = clock.cut_short(model, 0.1, X, y, weights)
    assert clock.now <= model.max_time
    assert_honest(model, X, y, weights)


@pytest.mark.parametrize("make", MACHINES)
def test_the_gaps_are_upper_bounds_where_a_narrow_kernel_skips_terms(clock, make):
    model, clock.of_values = machine(make, gamma=300, C=30, nu=0.7, max_time=2.2e7), 1e-6
    X, y = data_for(model, rows=6000)
    X, weights = X[:, :2].copy(), np.ones(len(X))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        clock.fit(model, X, y)
    assert len(model.support_) > 2048
    assert_honest(model, X, y, weights)


def test_rough_gradients_do_not_raise_the_duality_gap_above_1(clock, monkeypatch):
    fit = anytime.fit

    def rough(*arguments):
        found = fit(*arguments)
        found.records["gradient_error"] = 1
        return found

    monkeypatch.setattr(anytime, "fit", rough)
    assert clock.cut_short(SVC(C=100), 0.1, *data_for(SVC())).certificate_.duality_gap == 1


def test_the_gaps_allow_for_the_rounding_of_predictions(clock, monkeypatch):
    X, y = data_for(SVC())
    clock.of_values, exact = 1e-6, samples.pair_values

    def flattering(model, rows):
        return exact(model, rows) + 0.009 * model.tol * (1 - 2 * y[rows.X, None])

    monkeypatch.setattr(samples, "pair_values", flattering)
    assert_honest(clock.cut_short(SVC(tol=0.3), 0.01, X, y), X, y, None)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("make", [SVC, SVR])
def test_the_duality_gap_is_close_where_every_row_is_evaluated(clock, make, classes):
    X, y = data_for(make(), classes)
    clock.of_values = 1e-6
    model = clock.cut_short(make(), 0.2, X, y)
    true = max(part.duality_gap for part in audit(model, X, y))
    assert model.certificate_.duality_gap == pytest.approx(true, abs=0.02)


def by_function(A, B):
    return kernel_matrix("rbf", A, B, 0.3)


@pytest.mark.parametrize("of_values", [1e-6, 1], ids=["evaluated", "bounded"])
@pytest.mark.parametrize(
    "form", ["sparse", "float32", "far", "sum", "function", "matrix", "sorted"]
)
def test_any_kernel_and_form_of_rows_serves(clock, form, of_values):
    X, y = data_for(SVC())
    kernel, X, y = {
        "sparse": lambda: ("rbf", sparse.csr_array(X * (abs(X) > 0.2)), y),
        "float32": lambda: ("rbf", X.astype(np.float32), y),
        "far": lambda: ("linear", X + 1e4, y),
        "sum": lambda: (RBF(0.3) + Linear(), X, y),
        "function": lambda: (by_function, X, y),
        "matrix": lambda: ("precomputed", by_function(X, X), y),
        "sorted": lambda: ("rbf", X[np.argsort(X[:, 0])], y[np.argsort(X[:, 0])]),
    }[form]()
    clock.of_values = of_values
    model = clock.cut_short(SVC(kernel=kernel), 0.1, X, y)
    assert model.score(X, y) >= SVC(kernel=kernel).fit(X, y).score(X, y) - 0.02
    if form == "function":
        model.kernel, X = "precomputed", by_function(X, X)
    assert_honest(model, X, y, None)


@pytest.mark.parametrize("make", [SVC, NuSVC, SVR])
def test_a_slow_function_is_not_asked_for_every_diagonal_value(clock, make):
    def slow(A, B):
        clock.now += 1e3 * (len(A) == len(B))
        return by_function(A, B)

    model, clock.of_values = machine(make, kernel=slow, class_weight={1: 0}, max_time=5e4), 1
    with pytest.warns(ConvergenceWarning, match="max_time"):
        clock.fit(model, *data_for(model, classes=3))
    assert clock.now <= model.max_time
    assert model.certificate_.kkt_gap == np.inf
    assert model.certificate_.duality_gap >= 1


def test_an_indefinite_kernel_gets_no_bound(clock):
    clock.of_values = 1
    certificate = clock.cut_short(SVC(kernel="sigmoid"), 0.1, *data_for(SVC())).certificate_
    assert np.isnan(certificate.duality_gap)
    assert certificate.kkt_gap == np.inf


@pytest.mark.parametrize("make", MACHINES)
def test_the_model_is_nearly_as_good_as_the_whole(clock, make):
    X, y = data_for(make(), rows=3 * ROWS)
    train, test = (X[:ROWS], y[:ROWS]), (X[ROWS:], y[ROWS:])
    model, whole = clock.cut_short(make(), 0.3, *train), make().fit(*train)
    assert max(clock.sizes[:-1]) > ROWS / 4
    if make in (OneClassSVM, SVDD):
        values = whole.decision_function(test[0])
        assert_allclose(model.decision_function(test[0]), values, atol=0.2 * np.ptp(values))
    else:
        assert model.score(*test) >= whole.score(*test) - 0.01


@pytest.mark.parametrize("make", MACHINES)
def test_a_fit_with_time_enough_is_the_one_without_a_limit(clock, make):
    X, y = data_for(make(), classes=3)
    expected = clock.fit(make(), X, y)
    needed = clock.now
    assert_identical(clock.fit(make(max_time=1.5 * needed), X, y), expected)
    assert needed < clock.now < 1.15 * needed


def test_a_whole_that_proves_too_slow_is_dropped_at_the_deadline(clock):
    X, y = data_for(SVC())
    clock.fit(SVC(), X, y)
    model, clock.slowness = SVC(max_time=2 * clock.now), 4
    with pytest.warns(ConvergenceWarning, match="max_time"):
        clock.fit(model, X, y)
    assert clock.sizes[-1] == ROWS
    assert clock.now < 1.05 * model.max_time
    assert_honest(model, X, y, None)


def test_a_whole_that_ends_just_past_the_deadline_for_dropping_is_kept(clock):
    X, y = data_for(SVC())
    expected, needed = clock.fit(SVC(), X, y), clock.now
    model = clock.fit(SVC(max_time=2 * needed), X, y)
    end = 1.003 * (1 - anytime._END_SHARE) * model.max_time
    clock.slowness = 1 + (end - clock.now) / needed
    assert_identical(clock.fit(model, X, y), expected)
    assert clock.now == pytest.approx(end)


@pytest.mark.parametrize(("steps", "is_kept"), [(0.01, False), (0.9, True)])
@pytest.mark.parametrize("make", [SVC, SVR, OneClassSVM])
def test_a_whole_that_stops_short_is_kept_only_if_it_is_good(clock, make, steps, is_kept):
    X, y = data_for(make())
    clock.slowness, clock.steps_in_time = 4, steps
    model = clock.cut_short(make(), 0.5, X, y)
    assert ROWS in clock.sizes
    assert clock.now <= model.max_time
    assert (model.certificate_.duality_gap < 0.01) == is_kept
    assert_honest(model, X, y, np.ones(ROWS))


@pytest.mark.parametrize(("steps", "is_kept"), [(0.02, False), (0.9, True)])
def test_a_sample_that_stops_short_is_the_last_and_is_kept_only_if_good(clock, steps, is_kept):
    X, y = data_for(SVR())
    clock.slow_rows, clock.slowness, clock.steps_in_time = 700, 4, steps
    model = clock.cut_short(SVR(), 0.08, X, y)
    *_, before, last = clock.sizes
    assert before < 700 <= last < ROWS
    assert (len(model.support_) > before) == is_kept
    assert model.score(X, y) > 0.85
    assert_honest(model, X, y, None)


@pytest.mark.parametrize("make", MACHINES)
def test_a_warm_start_lets_the_whole_finish_in_less_time(clock, make):
    X, y = data_for(make())
    model = clock.fit(make(warm_start=True), X, y)
    model.max_time, clock.slowness = 0.9 * clock.now, 0.1
    with pytest.warns(ConvergenceWarning, match="max_time"):
        clock.fit(clone(model), X, y)
    assert clock.fit(model, X, y).certificate_.converged


def test_a_start_that_needs_no_step_gets_the_time_for_one_certificate(clock):
    X, y = data_for(SVC())
    model = clock.fit(SVC(warm_start=True), X, y)
    model.max_time, clock.slowness = 0.45 * clock.now, CERTIFYING
    assert clock.fit(model, X, y).certificate_.converged


@pytest.mark.parametrize("first", [0.3, None], ids=["a sample", "the whole"])
@pytest.mark.parametrize(("make", "classes"), [(SVC, 2), (SVC, 3), (SVR, 2)])
def test_refits_do_not_go_backwards(clock, make, classes, first):
    X, y = data_for(make(), classes)
    model = clock.fit(make(warm_start=True), X, y)
    needed, clock.of_values = clock.now, 0.01
    model = model if first is None else clock.cut_short(model, first, X, y)
    clock.slowness = 100  # so that any attempt at the whole is dropped
    for share in 1, 1.5, 1:
        before = np.sum(model.certificate_.dual_objective)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            clock.fit(model.set_params(max_time=share * needed), X, y)
        assert np.sum(model.certificate_.dual_objective) >= before * (1 - 1e-6)
        assert_honest(model, X, y, None)


@pytest.mark.parametrize("change", [{"C": 100}, {"gamma": 5}, {"probability": True}])
def test_a_start_is_not_kept_for_another_problem(clock, change):
    X, y = data_for(SVC())
    model = clock.fit(SVC(warm_start=True), X, y)
    support, model.max_time = model.support_, 0.4 * clock.now
    with pytest.warns(ConvergenceWarning, match="max_time"):
        clock.fit(model.set_params(**change), X, y)
    assert len(np.intersect1d(support, model.support_)) < 0.8 * len(support)


def test_the_bar_never_shows_the_gap_of_a_sample(clock, monkeypatch):
    X, y = data_for(SVC())
    shown, solve = [], solving.GramRows.solve

    def watched(gram, problems, settings, *rest):
        shown.append(settings.show_gap)
        return solve(gram, problems, settings, *rest)

    monkeypatch.setattr(solving.GramRows, "solve", watched)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        clock.fit(SVC(max_time=2e5, verbose=True), X, y)
    assert set(shown) == {None}


def test_rows_near_the_boundary_are_added_where_only_those_are_in_doubt(clock, monkeypatch):
    monkeypatch.setattr(anytime, "_HELD_OUT", (5000, 5000))
    X, y = blobs(30_000, features=2)
    with pytest.warns(ConvergenceWarning):
        model = clock.fit(SVC(max_time=3e7), X, y)
    assert clock.now <= model.max_time
    plain = SVC().fit(X[: clock.sizes[-1]], y[: clock.sizes[-1]])
    near = [np.sum(abs(it.decision_function(it.support_vectors_)) < 1) for it in (model, plain)]
    assert near[0] > 1.25 * near[1]  # an even sample of as many rows would have as many
    assert model.score(X, y) >= plain.score(X, y) - 0.003


@pytest.mark.parametrize("make", [SVC, NuSVC])
def test_probabilities_come_with_the_sample(clock, make):
    X, y = data_for(make(), classes=3)
    model = make(probability=True)
    losses = [
        log_loss(y, it.predict_proba(X))
        for it in (clock.cut_short(model, 0.2, X, y), model.fit(X, y))
    ]
    assert losses[0] < 1.1 * losses[1]


def test_rare_and_weightless_classes_keep_their_places(clock):
    X, y = data_for(SVC(), classes=3)
    y[:3] = 3
    model = clock.cut_short(SVC(class_weight={1: 0}), 0.05, X, y)
    assert (model.n_support_ > 0).tolist() == [True, False, True, True]
    assert_honest(model, X, y, None)


def test_a_hard_margin_has_no_primal_bound_and_a_sample_can_refute_it(clock):
    X, y = blobs(ROWS, spread=0.05)
    assert clock.cut_short(SVC(C=np.inf), 0.1, X, y).certificate_.duality_gap == 1
    with pytest.raises(NotSeparableError):
        clock.fit(SVC(C=np.inf, kernel="linear", max_time=1e4), *blobs(ROWS))


def test_a_search_scores_the_models_of_samples(clock):
    X, y = data_for(SVC())
    search = GridSearchCV(SVC(max_time=2e5), {"C": [1, 2]}, cv=2, n_jobs=1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        search.fit(X, y)
    assert max(clock.sizes) < ROWS / 2
    assert search.best_score_ > SVC().fit(X, y).score(X, y) - 0.03


@pytest.mark.parametrize("count", [257, 1000, 1024, 6765])
def test_the_order_has_every_place_once(count):
    order = samples.Order(Training.of_one_group(np.ones(count)))
    assert sorted(order.between(0, count + 5)) == list(range(count))
