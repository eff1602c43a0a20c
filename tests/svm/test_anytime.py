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
from fastsvm._svm import base
from fastsvm.kernels import RBF, Linear
from fastsvm.model_selection import GridSearchCV
from tests.oracles import (
    against_support,
    assert_identical,
    audit,
    kernel_diagonal,
    kernel_matrix,
    pair_models,
)
from tests.samples import MACHINES, blobs, machine

ROWS = 2400


class Clock:
    """A second passes for each variable and support vector of a solve, and for each value of a
    prediction. The core's own clock is then never near a limit.
    """

    def __init__(self, monkeypatch):
        self.now, self.sizes, self.slowness = 0.0, [], 1.0
        solve, pair_values = solving.GramRows.solve, samples.pair_values

        def counted_solve(gram, problems, settings, *rest, **options):
            solutions = solve(gram, problems, settings._replace(progress=None), *rest, **options)
            sizes = np.diff(problems.starts)
            vectors = np.add.reduceat(solutions.alpha > 0, problems.starts[:-1], dtype=int)
            self.sizes.append(len(np.unique(problems.rows)))
            for _ in range(100):
                self.now += (self.slowness if self.sizes[-1] == ROWS else 1) * sizes @ vectors / 100
                if settings.progress:
                    settings.progress(0)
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


def primals(model, X, y, weights):
    """Of a model whose coefficients need not meet the whole problem's bounds."""
    K = against_support(model, X)
    if is_classifier(model):
        for i, j, beta, b in pair_models(model):
            signs = 1.0 * (y == i) - (y == j)
            own, total = weights * np.abs(signs) * model.class_weight_[y], np.abs(beta).sum()
            loss = own @ np.maximum(0, 1 - signs * (K @ beta + b)) * total / (model.nu * own.sum())
            yield beta @ K[model.support_] @ beta / 2 - total + loss
        return
    (alpha,), total, rho = model.dual_coef_, model.nu * weights.sum(), model.offset_[0]
    square = alpha @ K[model.support_] @ alpha
    if isinstance(model, SVDD):
        distances = kernel_diagonal(model, X) - 2 * K @ alpha + square
        yield -rho + weights @ np.maximum(0, distances + rho) / total
    else:
        assert alpha.sum() == pytest.approx(total)
        yield square / 2 - total * rho + weights @ np.maximum(0, rho - K @ alpha)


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
    for part, primal, optimum in zip(parts, primals(model, X, y, weights), optima, strict=True):
        assert 0 <= (primal - optimum) / max(1, abs(primal)) <= part.duality_gap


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


def test_rows_near_the_boundary_are_added_where_only_those_are_in_doubt(clock, monkeypatch):
    monkeypatch.setattr(anytime, "_HELD_OUT", (5000, 5000))
    X, y = blobs(30_000, features=2)
    with pytest.warns(ConvergenceWarning):
        model = clock.fit(SVC(max_time=3e7), X, y)
    plain = SVC().fit(X[: clock.sizes[-1]], y[: clock.sizes[-1]])
    near = [np.sum(abs(it.decision_function(it.support_vectors_)) < 1) for it in (model, plain)]
    assert near[0] > 1.25 * near[1]  # an even sample of as many rows would have as many
    assert clock.now <= model.max_time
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
