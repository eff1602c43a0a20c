"""The linear kernel's problems, and those of low rank, which the linear engine solves."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM
from tests.oracles import assert_certified, assert_identical
from tests.processes import needs_posix, run_python

pytestmark = pytest.mark.numerical

FEW_STEPS = 300  # SMO takes more than one for each support vector


def with_targets(model, X, noise=0.7):
    rng = np.random.default_rng(1)
    signal = X @ rng.normal(size=X.shape[1])
    signal = (signal - signal.mean()) / signal.std() + noise * rng.normal(size=X.shape[0])
    return X, signal if is_regressor(model) else signal > 0.2


def table(model, rows=3000):
    return with_targets(model, np.random.default_rng(0).normal(size=(rows, 9)) + 1)


def documents(model):
    rng = np.random.default_rng(0)
    X = sparse.random_array((900, 5000), density=0.004, format="csr", random_state=rng)
    return with_targets(model, X / 2.5)


def weights_for(y):
    return np.random.default_rng(2).uniform(0.1, 3, len(y)) * (np.arange(len(y)) % 7 > 0)


def linear(*models):
    models = [model.set_params(kernel="linear") for model in models]
    return pytest.mark.parametrize("model", models, ids=repr)


@linear(SVC(C=1e-4), SVC(), SVC(C=1e5), SVC(tol=1e-9), SVR(), SVR(epsilon=0, C=100), NuSVR())
def test_a_tall_table_takes_few_steps(model):
    X, y = table(model)
    model = clone(model).fit(X, y, weights_for(y))
    assert_certified(model, X, y, weights_for(y))
    assert model.certificate_.n_iter < FEW_STEPS


@linear(SVC(), SVC(C=100), SVC(C=np.inf), NuSVC(), SVR(), NuSVR(), OneClassSVM(), SVDD())
def test_sparse_documents_take_few_steps_and_few_kernel_values(model):
    X, y = documents(model)
    model = clone(model).fit(X, y)
    assert_certified(model, X, y)
    assert model.certificate_.n_iter < FEW_STEPS
    assert model.certificate_.kernel_evaluations < len(y)


@linear(NuSVC(nu=0.6), OneClassSVM(), SVDD())
def test_totals_on_columns_of_unlike_sizes_take_few_steps_for_each_row(model):
    X, y = table(model)
    X *= np.logspace(-1, 2, X.shape[1])
    assert_certified(model := clone(model).fit(X, y), X, y)
    assert model.certificate_.n_iter < 10 * len(y)


@pytest.mark.parametrize("data", [table, documents])
@linear(SVC(), SVR(), NuSVR())
def test_no_bit_depends_on_the_threads_or_on_a_limit_that_is_not_reached(model, data):
    X, y = data(model)
    first = clone(model).set_params(n_jobs=1).fit(X, y)
    second = clone(model).set_params(n_jobs=3, max_time=1e4, max_iter=10**6).fit(X, y)
    assert_identical(first, second)


@pytest.mark.parametrize("max_iter", [1, 4, 9])
@linear(SVC(tol=1e-8), SVR(tol=1e-8), NuSVR(tol=1e-8))
def test_a_fit_that_is_cut_short_has_coefficients_that_hold_a_good_model(model, max_iter):
    X, y = table(model, 20_000)
    with pytest.warns(ConvergenceWarning, match="max_iter was reached"):
        short = clone(model).set_params(max_iter=max_iter).fit(X, y)
    assert short.certificate_.n_iter == max_iter
    assert abs(short.dual_coef_.sum()) < 1e-9 * np.abs(short.dual_coef_).sum()
    assert short.score(X, y) > clone(model).fit(X, y).score(X, y) - 0.02


def test_a_fit_that_is_out_of_time_at_once_still_gets_a_round_of_steps():
    X, y = table(SVC())
    with pytest.warns(ConvergenceWarning, match="max_time was reached"):
        assert SVC(kernel="linear", max_time=1e-9).fit(X, y).certificate_.dual_objective > 0


@pytest.mark.parametrize("make", [SVC, SVR, NuSVR])
def test_a_polynomial_of_low_rank_takes_few_steps_for_each_row(make):
    X, y = table(make())
    model = make(kernel="poly", degree=2, coef0=1, C=1e3).fit(X[:, :4], y)
    assert_certified(model, X[:, :4], y)
    assert model.certificate_.n_iter < 10 * len(y)


@linear(SVC(), SVR(), OneClassSVM())
def test_large_dense_rows_are_read_in_place_with_the_bits_of_their_copy(model):
    X, y = with_targets(model, np.random.default_rng(0).normal(size=(60_000, 43)) + 1)
    weights = weights_for(y)
    first = clone(model).fit(X, y, weights)
    assert first.certificate_.converged
    assert_identical(first, clone(model).fit(sparse.csr_array(X), y, weights))


@needs_posix("getrusage")
def test_a_tall_table_takes_less_memory_than_a_copy_of_it():
    run_python("""
        import numpy as np
        from bench.worker import peak_megabytes
        from fastsvm import SVC
        rng = np.random.default_rng(0)
        X = rng.normal(size=(150_000, 80))
        y = X[:, 0] + 0.3 * rng.normal(size=len(X)) > 0
        before = peak_megabytes()
        assert SVC(kernel="linear", n_jobs=1).fit(X, y).certificate_.converged
        assert peak_megabytes() < before + X.nbytes / 2**20
    """)
