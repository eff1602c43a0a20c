import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import kernel_ridge, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import PAIRWISE_KERNEL_FUNCTIONS

from fastsvm import KernelRidge, KernelRidgeCV
from fastsvm.kernels import RBF, Spectrum
from tests.kernels import trees
from tests.oracles import kernel_matrix
from tests.samples import blobs, documents

pytestmark = pytest.mark.numerical
each_solver = pytest.mark.parametrize("solver", ["cholesky", "cg"])


def waves(rows, features=4, targets=3):
    X = blobs(rows, features)[0]
    return X, np.sin(X[:, :1] * np.arange(1, targets + 1)) + 0.1 * X[:, -1:]


@each_solver
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_linear_kernel_gives_ordinary_ridge_regression(container, solver):
    (X, Y), weights, alphas = waves(1100, 9), np.arange(1100) % 4 / 2, np.array([0.1, 5, 0.1])
    ours = KernelRidge(alphas, solver=solver).fit(container(X), Y, weights)
    theirs = linear_model.Ridge(alphas, fit_intercept=False).fit(X, Y, weights)
    assert_allclose(ours.predict(container(X + 1)), theirs.predict(X + 1), atol=1e-7)


@given(trees.samples, st.sampled_from(["cholesky", "cg"]), st.integers(1, 4), st.booleans())
def test_any_kernel_solves_its_system(sample, solver, targets, weighted):
    rng, count = np.random.default_rng(0), len(sample.gram)
    Y, alpha = rng.normal(size=(count, targets)), 0.03 * np.abs(sample.gram).max() + 1e-3
    weights = rng.uniform(0.03, 1, count) ** weighted  # above 1, they would change an idf
    matrix = sample.gram + np.diag(alpha / weights)
    assume(np.linalg.cond(matrix) < 1e5)
    model = KernelRidge(alpha, kernel=sample.kernel, solver=solver).fit(sample.X, Y, weights)
    roots = np.sqrt(weights)[:, None]
    lengths = [np.linalg.norm(roots * M, axis=0) for M in (matrix @ model.dual_coef_ - Y, Y)]
    assert model.residual_ == pytest.approx(np.max(lengths[0] / lengths[1]), abs=1e-9)
    assert model.residual_ <= 1e-8
    assert_allclose(model.predict(sample.others), sample.cross @ model.dual_coef_, atol=1e-8)


@each_solver
@pytest.mark.filterwarnings("ignore:Singular matrix in solving dual")  # scikit-learn's
@pytest.mark.parametrize(
    "params",
    [
        *({"kernel": name, "gamma": 0.3, "coef0": 0.2} for name in PAIRWISE_KERNEL_FUNCTIONS),
        {"kernel": "rbf"},
        {"kernel": "poly", "degree": 2.5},
        {"kernel": lambda a, b, power: (a * b).sum() ** power, "kernel_params": {"power": 2}},
    ],
    ids=lambda params: getattr(params["kernel"], "__name__", params["kernel"]),
)
def test_scikit_learns_kernels_give_its_model(params, solver):
    X, Y = waves(60)
    X, y = np.abs(X).tolist(), Y[:, 0]
    ours = KernelRidge(**params, solver=solver, tol=1e-11).fit(X, y)
    theirs = kernel_ridge.KernelRidge(**params).fit(X, y)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-8)
    assert_allclose(ours.predict(X[:5]), theirs.predict(X[:5]), atol=1e-7)
    assert_array_equal(ours.X_fit_, theirs.X_fit_)


@pytest.mark.parametrize(
    ("rows", "params", "solver"),
    [
        (300, {}, "cholesky"),
        (300, {"cache_size": 0.1}, "cg"),
        (4000, {}, "cg"),
        (2000, {"gamma": 2, "alpha": 1e-7}, "cholesky"),
    ],
)
def test_the_cheaper_solver_is_taken(rows, params, solver):
    X, Y = waves(rows)
    model = KernelRidge(kernel="rbf", **params).fit(X, Y[:, 0])
    assert model.solver_ == solver
    assert model.n_iter_ < 30
    fitted = kernel_matrix("rbf", X, X, model.gamma_) @ model.dual_coef_
    residual = fitted + model.alpha * model.dual_coef_ - Y[:, 0]
    assert np.linalg.norm(residual) <= 1e-8 * np.linalg.norm(Y[:, 0])


@each_solver
def test_targets_of_any_size_and_timestamps(solver):
    X, Y = waves(200)
    X, sizes = (X + 1.7e9) - 1.7e9, np.array([1e140, 0, 1e-200])
    plain = KernelRidge(kernel="rbf").fit(X, Y).predict(X)
    model = KernelRidge(kernel="rbf", solver=solver).fit(X + 1.7e9, Y * sizes)
    assert np.all(np.abs(model.predict(X + 1.7e9) - plain * sizes) <= 1e-7 * sizes)


@each_solver
def test_costly_precomputed_and_very_wide_kernels(solver):
    X, Y = waves(300, 200)
    K = kernel_matrix("rbf", X, X, 1 / 200)
    for kernel, rows in (("rbf", X), ("precomputed", K)):
        for y in (Y, Y[:, 0]):
            model = KernelRidge(kernel=kernel, solver=solver).fit(rows, y)
            assert_allclose(
                model.predict(rows[:9]), K[:9] @ np.linalg.solve(K + np.eye(300), y), 0, 1e-7
            )
    X = documents(300, 10**12, 20)
    model = KernelRidge(solver=solver).fit(X, Y)
    assert_allclose(model.predict(X) + model.dual_coef_, Y, atol=1e-7)


def test_a_singular_system_gets_least_squares_or_a_warning():
    X, Y = waves(50)
    with pytest.warns(ConvergenceWarning, match="singular"):
        model = KernelRidge(0).fit(X, Y)
    assert_allclose(model.predict(X), X @ np.linalg.lstsq(X, Y)[0], atol=1e-9)
    with pytest.warns(ConvergenceWarning, match="Conjugate gradients stopped"):
        assert 1e-8 < model.set_params(solver="cg").fit(X, Y).residual_ <= 1


def test_too_few_steps_give_a_warning_and_the_true_residual():
    X, Y = waves(900, 12)
    with pytest.warns(ConvergenceWarning, match="max_iter was reached"):
        model = KernelRidge(kernel="rbf", solver="cg", max_iter=2, cache_size=1).fit(X, Y[:, 0])
    residual = model.predict(X) + model.dual_coef_ - Y[:, 0]
    assert model.residual_ == pytest.approx(np.linalg.norm(residual) / np.linalg.norm(Y[:, 0]))


@pytest.mark.parametrize("kernel", ["linear", "rbf", "sigmoid"])
@pytest.mark.parametrize("targets", [0, slice(1), slice(None)])
@pytest.mark.sweep
def test_leave_one_out_equals_refitting(kernel, targets):
    (X, Y), alphas = waves(30), [3, 1e-3, 0.1, 100]
    y = Y[:, targets]

    def error(alpha, row):
        model = KernelRidge(alpha, kernel=kernel).fit(np.delete(X, row, 0), np.delete(y, row, 0))
        return np.mean((model.predict(X[[row]]) - y[row]) ** 2)

    errors = [np.mean([error(alpha, row) for row in range(30)]) for alpha in alphas]
    model = KernelRidgeCV(alphas, kernel=kernel).fit(X, y)
    assert_allclose(model.loo_errors_, errors, rtol=1e-8)
    assert model.alpha_ == alphas[np.argmin(errors)]
    assert_allclose(model.predict(X), KernelRidge(model.alpha_, kernel=kernel).fit(X, y).predict(X))


def test_an_alpha_that_rounding_swallows_is_never_chosen():
    X, Y = waves(40)
    model = KernelRidgeCV([1e-30, 1], kernel="poly", degree=2).fit(X, Y)
    assert (model.loo_errors_[0], model.alpha_) == (np.inf, 1)
    with pytest.raises(ValueError, match="singular"):
        KernelRidgeCV([1e-30], kernel="poly", degree=2).fit(X, Y)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (KernelRidge([1, 2]), "2 alphas, but 3 targets"),
        (KernelRidge([1, -2, 1]), "'alpha'"),
        (KernelRidgeCV([]), "'alphas'"),
        (KernelRidgeCV([0, 1]), "'alphas'"),
        (KernelRidge(kernel=RBF(), gamma=2), "no effect"),
        (KernelRidge(kernel=Spectrum(), kernel_params={"k": 2}), "no effect"),
        (KernelRidge(kernel=lambda a, b: a[0]), "not symmetric"),
        (KernelRidge(kernel="precomputed"), "square"),
    ],
)
def test_refusals(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(*waves(20))


@pytest.mark.parametrize(("alpha", "steps", "score"), [(1e-8, 300, 0.9), (1e-6, 40, 0.4)])
def test_steps_that_are_cut_short_leave_a_usable_model(alpha, steps, score):
    X, noise = np.split(np.random.default_rng(0).normal(size=(700, 6)), [5], axis=1)
    y = np.sin(X[:, 0]) + 0.1 * noise[:, 0]
    model = KernelRidge(alpha, kernel="rbf", gamma=0.3, cache_size=0.1, max_iter=steps)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert model.fit(X, y).score(X, y) > score
