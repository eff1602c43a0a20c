import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss

from bench import cases
from fastsvm import SVC
from fastsvm._core import pairs, probability
from fastsvm._core.programs.program import Program
from tests.oracles import pair_values
from tests.samples import blobs

pytestmark = pytest.mark.numerical


def folds_of(X, y, seed=0):
    training = pairs.Training.of_classes(np.ones(len(y)), y, np.ones(y.max() + 1))
    folds = probability.deal_folds(
        training, Program.linear(X), SVC(probability=True, random_state=seed)._settings(1).seed
    )
    return folds[np.argsort(training.rows)]


@pytest.mark.parametrize(("tol", "rtol"), [(1e-9, 1e-4), (1e-3, 0.03)])
def test_the_sigmoid_is_platts_on_cold_weighted_folds(tol, rtol):
    X, y = blobs(400)
    weights, folds, values = np.linspace(1, 3, 400), folds_of(X, y), np.empty(400)
    for fold in range(5):
        out = folds == fold
        model = svm.SVC(C=3, gamma=0.5, tol=1e-9).fit(X[~out], y[~out], weights[~out])
        values[out] = -model.decision_function(X[out])
    first, second = np.bincount(y, weights)
    targets = np.where(y == 0, (first + 1) / (first + 2), 1 / (second + 2))

    def loss(sigmoid):
        z = sigmoid[0] * values + sigmoid[1]
        return weights @ (np.logaddexp(0, z) - (1 - targets) * z)

    model = SVC(C=3, gamma=0.5, tol=tol, probability=True).fit(X, y, weights)
    expected = optimize.minimize(loss, [0, 0], method="Nelder-Mead", tol=1e-10).x
    assert_allclose([*model.probA_, *model.probB_], expected, rtol=rtol, atol=rtol)
    z = -model.probA_ * model.decision_function(X) + model.probB_
    assert_allclose(model.predict_proba(X)[:, 1], special.expit(z))


def test_coupling_minimises_wu_lin_and_wengs_objective():
    X, y = blobs(200, classes=4)
    model = SVC(probability=True).fit(X, y)
    wins = special.expit(-(pair_values(model, X[:5]) * model.probA_ + model.probB_))
    i, j = np.triu_indices(4, 1)
    for r, ours in zip(wins, model.predict_proba(X[:5]), strict=True):
        terms = (1 - r)[:, None] * np.eye(4)[i] - r[:, None] * np.eye(4)[j]
        best = np.linalg.lstsq(np.vstack([terms, np.full(4, 1e5)]), np.eye(7)[6] * 1e5)[0]
        assert_allclose(ours, best, atol=3e-3)  # it stops early, as LIBSVM does


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_libsvms_sigmoids_give_libsvms_probabilities():
    X, y = blobs(200, classes=6)
    ours, theirs = (make(probability=True, tol=1e-9).fit(X, y) for make in (SVC, svm.SVC))
    ours.probA_, ours.probB_ = theirs.probA_, theirs.probB_
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@given(
    counts=st.lists(st.integers(1, 40), min_size=2, max_size=5),
    copies=st.integers(1, 7),
    seed=st.integers(0, 2**31),
)
def test_folds_are_stratified_seeded_and_blind_to_order(counts, copies, seed):
    y = np.repeat(np.arange(len(counts)), counts)
    X = np.random.default_rng(seed).normal(size=(len(y), 2)).repeat(copies, axis=0)
    y = y.repeat(copies)
    folds = folds_of(X, y, seed)
    for label, count in enumerate(counts):
        if count == 1 or (copies >= 5 and sum(counts) <= 50):
            assert_array_equal(folds[y == label], -1)
        else:
            sizes = np.bincount(folds[y == label], minlength=5)
            assert np.ptp(sizes) <= copies
    assert_array_equal(folds_of(X[::-1].copy(), y[::-1], seed)[::-1], folds)


def test_only_the_seed_changes_them(monkeypatch):
    X, y = blobs(600, 70, classes=3)
    first = SVC(probability=True, random_state=1, n_jobs=1).fit(X, y).predict_proba(X)
    monkeypatch.setattr(pairs, "BATCH_VARIABLES", 7)
    monkeypatch.setattr(pairs, "_VALUES_AT_ONCE", 100)
    model = SVC(probability=True, random_state=1, n_jobs=3, cache_size=0.1)
    assert_array_equal(model.fit(sparse.csr_array(X), y).predict_proba(X), first)
    assert not np.allclose(model.set_params(random_state=2).fit(X, y).predict_proba(X), first)


def test_a_model_that_memorises_noise_is_not_confident():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 30)), rng.random(600) < 0.3
    model = SVC(C=100, probability=True).fit(X, y, np.full(600, 10))
    assert model.score(X, y) == 1
    assert model.probA_ <= 0
    assert np.abs(model.predict_proba(rng.normal(size=(100, 30)))[:, 1] - y.mean()).max() < 0.12


def test_oversampled_noise_is_not_mistaken_for_signal():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 30)).repeat(8, axis=0), (np.arange(200) % 2).repeat(8)
    model = SVC(C=100, probability=True).fit(X, y)
    assert np.abs(model.predict_proba(rng.normal(size=(100, 30))) - 0.5).max() < 0.3


def test_a_few_rows_repeated_many_times_get_their_frequencies():
    rng = np.random.default_rng(0)
    kinds = rng.integers(4, size=2000)
    chances = np.array([0.2, 0.8, 0.8, 0.2])
    model = SVC(probability=True).fit(np.eye(4)[kinds], rng.random(2000) < chances[kinds])
    assert_allclose(model.predict_proba(np.eye(4))[:, 1], chances, atol=0.04)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", ["spambase", "magic", "letter", "usps"])
def test_the_log_loss_is_within_two_percent_of_libsvms(data_folder, name):
    X, y, X_test, y_test = cases.load(name, data_folder, rows=1500)
    params = cases.CASES[name].params | {"probability": True, "random_state": 0}
    ours, theirs = (
        log_loss(y_test[:1000], make(**params).fit(X, y).predict_proba(X_test[:1000]))
        for make in (SVC, svm.SVC)
    )
    assert ours <= 1.02 * theirs


def test_they_exist_only_when_fitted_for():
    X, y = blobs()
    model = SVC().fit(X, y)
    assert not hasattr(model, "predict_log_proba")
    assert model.probA_.shape == (0,)
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        model.set_params(probability=True).predict_proba(X)


def test_folds_that_are_cut_short_are_reported():
    X, y = blobs(300)
    model = SVC(warm_start=True).fit(X, y).set_params(probability=True, max_iter=1)
    with pytest.warns(ConvergenceWarning, match="max_iter was reached in the folds"):
        model.fit(X, y)
    assert model.certificate_.converged
