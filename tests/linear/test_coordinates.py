"""Wide data, on which the linear engine takes coordinate descent."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from tests.linear.audit import FORMULATIONS, assert_true_certificate, problems_of

L2 = {name: make for name, make in FORMULATIONS.items() if name != "l1"}
each_loss = pytest.mark.parametrize("make", L2.values(), ids=L2)


def texts(rows=60, words=403, classes=2, length=30):
    """Unit rows of words that follow Zipf's law and lean to their class, sorted by class."""
    rng = np.random.default_rng(0)
    y = np.sort(rng.integers(classes, size=rows))
    text = np.repeat(np.arange(rows), length)
    ranks = (words ** rng.random(len(text))).astype(int) - 1
    ranks = np.where(rng.random(len(text)) < 0.3, (ranks + 50 * y[text]) % words, ranks)
    return normalize(sparse.csr_matrix((np.log(2.0 + ranks), (text, ranks)), (rows, words))), y


def with_long_indices(X):
    X = X.copy()
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


FORMS = {
    "csr": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "long indices": with_long_indices,
    "float32 and long indices": lambda X: with_long_indices(X.astype(np.float32)),
    "dense": lambda X: X.toarray(),
    "dense float32": lambda X: X.toarray().astype(np.float32),
}


def assert_optimal(model, X, y, weights=None):
    assert model.certificate_.converged
    assert model.certificate_.duality_gap < 1e-7
    assert_true_certificate(model, X, y, weights, by_dual=True)


def objective(model, X, y):
    return sum(problem.primal(w) for problem, w in problems_of(model, X, y))


@each_loss
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_it_reads_each_form_of_rows(make, form):
    X, y = texts()
    assert_optimal(make().fit(form(X), y), form(X), y)


@each_loss
@pytest.mark.parametrize("bias", [0, 1e-3, 1, 100])
def test_empty_rows_and_rows_without_weight(make, bias):
    X, y = texts()
    X = sparse.diags(1.0 * (np.arange(len(y)) % 7 > 0)) @ X
    weights = np.random.default_rng(0).choice([0, 0.01, 1, 30], len(y))
    model = make(fit_intercept=bias > 0, intercept_scaling=bias or 1).fit(X, y, weights)
    assert_optimal(model, X, y, weights)


@pytest.mark.parametrize("name", ["absolute", "squared"])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("epsilon", [0.3, 100])
def test_a_tube_in_any_unit(name, unit, epsilon):
    X, y = texts(classes=4)
    model = L2[name](epsilon=epsilon).fit(X, y - 1.0)
    C = unit if name == "absolute" else 1
    scaled = L2[name](epsilon=epsilon * unit, C=C).fit(X, (y - 1.0) * unit)
    assert_optimal(model, X, y - 1.0)
    assert_allclose(scaled.coef_ / unit, model.coef_, atol=1e-4)


@each_loss
def test_twins_of_opposite_classes_take_few_epochs(make):
    X, y = texts(rows=1500, words=20_000)
    X, y = sparse.vstack([X, X[:3]]).tocsr(), np.r_[y, 1 - y[:3]]
    model = make(C=1000).fit(X, y)
    assert model.certificate_.converged
    assert model.n_iter_ < 100


@each_loss
@pytest.mark.parametrize("size", [1e3, 1e9])
def test_it_hands_an_unscaled_column_to_newton(make, size):
    X, y = texts()
    X = sparse.hstack([X, size * np.random.default_rng(0).uniform(1, 2, (len(y), 1))]).tocsr()
    model = make().fit(X, y)
    assert model.certificate_.converged
    assert model.n_iter_ < 400
    assert_true_certificate(model, X, y)


@each_loss
def test_a_tolerance_near_rounding(make):
    X, y = texts()
    model = make(tol=1e-12).fit(X, y)
    assert_optimal(model, X, y)


@each_loss
@pytest.mark.parametrize("classes", [2, 5])
def test_threads_change_no_bit(make, classes):
    X, y = texts(rows=6000, words=8000, classes=classes)
    one, *others = (make(n_jobs=threads).fit(X, y) for threads in (1, 2, 7))
    for other in others:
        assert_array_equal(other.coef_, one.coef_)
        assert_array_equal(other.intercept_, one.intercept_)
        assert other.certificate_.duality_gap == one.certificate_.duality_gap


@each_loss
@pytest.mark.parametrize("C", [0.1, 10])
def test_a_warm_start_from_another_c(make, C):
    X, y = texts()
    model = make(warm_start=True).fit(X, y)
    assert_optimal(model.set_params(C=C).fit(X, y), X, y)


@each_loss
@pytest.mark.parametrize("steps", [1, 3])
def test_a_limit_on_steps_leaves_a_true_certificate(make, steps):
    X, y = texts()
    with pytest.warns(ConvergenceWarning):
        model = make(max_iter=steps, C=100, tol=1e-10).fit(X, y)
    assert model.n_iter_ == steps
    assert_true_certificate(model, X, y)


@each_loss
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_short_fit_never_spoils_its_start(make):
    X, y = texts()
    model = make(warm_start=True).fit(X, y)
    before = objective(model, X, y)
    after = objective(model.set_params(max_iter=1).fit(X, y), X, y)
    assert after <= before * (1 + 1e-7)
