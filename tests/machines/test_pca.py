import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import decomposition
from sklearn.exceptions import NotFittedError

from fastsvm import KernelPCA
from fastsvm._core.algebra import components, costs
from fastsvm.kernels import RBF, Gaussian, Spectrum
from tests.kernels import trees
from tests.machines.oracles import centred
from tests.oracles import kernel_matrix
from tests.samples import blobs

pytestmark = pytest.mark.numerical
each_solver = pytest.mark.parametrize("solver", ["dense", "arpack"])


@each_solver
@pytest.mark.parametrize("offset", [0, 1.7e9])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_linear_kernel_gives_ordinary_components(container, offset, solver):
    X = blobs(200, 5)[0] * [5, 4, 3, 2, 1] + offset
    ours = KernelPCA(3, eigen_solver=solver).fit(container(X[:150]))
    theirs = decomposition.PCA(3).fit(X[:150] - offset)
    assert_allclose(ours.eigenvalues_ / 149, theirs.explained_variance_)
    found, expected = ours.transform(container(X)), theirs.transform(X - offset)
    assert_allclose(found * np.sign(found[0] * expected[0]), expected, atol=1e-10)


@given(trees.samples, st.sampled_from(["dense", "arpack"]), st.integers(1, 4))
def test_any_kernel_gives_the_leading_eigenpairs(sample, solver, count):
    model = KernelPCA(count, kernel=sample.kernel, eigen_solver=solver)
    K, found = centred(sample.gram, sample.gram), model.fit_transform(sample.X)
    values, vectors = model.eigenvalues_, model.eigenvectors_
    noise = 1e-10 * len(K) * max(1e-6, np.abs(sample.gram).max())
    assert_allclose(values, np.linalg.eigvalsh(K)[::-1][:count].clip(0), atol=noise)
    assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-9)
    assert_allclose(K @ found, found * values, atol=noise * values[0] ** 0.5)
    expected = centred(sample.cross, sample.gram) @ vectors * (values > 0)
    assert_allclose(model.transform(sample.others) * values**0.5, expected, atol=100 * noise)


@pytest.mark.parametrize("solver", ["auto", "dense", "arpack", "randomized"])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "cosine"])
def test_it_is_scikit_learns_with_its_signs_and_inverse(kernel, solver):
    X, others = np.split(blobs(150, 5)[0], [120])
    params = {"n_components": 4, "kernel": kernel, "fit_inverse_transform": True, "alpha": 0.3}
    ours, theirs = KernelPCA(**params, eigen_solver=solver), decomposition.KernelPCA(**params)
    assert_allclose(ours.fit_transform(X), theirs.fit_transform(X), atol=1e-9)
    assert_allclose(found := ours.transform(others), theirs.transform(others), atol=1e-9)
    assert_allclose(ours.inverse_transform(found), theirs.inverse_transform(found), atol=1e-8)
    for name in ("eigenvalues_", "eigenvectors_", "dual_coef_", "X_transformed_fit_", "gamma_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8)


def clusters():
    """Copies of one cloud, too far apart to meet, so that eigenvalues repeat."""
    return np.vstack([blobs(700, 2)[0] + 100 * place for place in range(6)])


@pytest.mark.parametrize("X", [blobs(4200, 3)[0], clusters()], ids=["cloud", "copies"])
def test_many_rows_take_a_few_passes_from_a_low_rank_start(X, monkeypatch):
    monkeypatch.setattr(components, "_by_lanczos", None)
    monkeypatch.setattr(costs, "WORTH_LOBPCG", 0)
    monkeypatch.setattr(components, "_SHARE", 1)
    model, K = KernelPCA(7, kernel="rbf", gamma=0.2).fit(X), kernel_matrix("rbf", X, X, 0.2)
    K, values, vectors = centred(K, K), model.eigenvalues_, model.eigenvectors_
    assert_allclose(K @ vectors, vectors * values, atol=1e-9)
    rest = K - vectors * values @ vectors.T
    assert sparse.linalg.eigsh(rest, 1, tol=1e-9)[0] <= values[-1] * (1 + 1e-8)


@pytest.mark.parametrize("count", [3, 15, 19])
def test_lanczos_finds_every_copy_of_a_repeated_eigenvalue(count):
    grid = np.indices([9] * 3).reshape(3, -1).T
    models = (KernelPCA(count, kernel=RBF(0.4), eigen_solver=name) for name in ("arpack", "dense"))
    assert_allclose(*(model.fit(grid).eigenvalues_ for model in models), rtol=1e-10)


def test_a_flat_spectrum_is_left_to_lanczos(monkeypatch):
    monkeypatch.setattr(costs, "WORTH_LOBPCG", 0)
    X = blobs(900, 20)[0]
    models = [KernelPCA(2, kernel=RBF(0.3), eigen_solver=name) for name in ("randomized", "dense")]
    assert_allclose(*(model.fit_transform(X) for model in models), atol=1e-8)


def test_signs_do_not_depend_on_the_solver_even_for_symmetric_data():
    X = np.linspace(-1, 1, 51)[:, None]
    first, *rest = (
        KernelPCA(3, kernel="rbf", eigen_solver=solver, random_state=seed).fit_transform(X)
        for solver, seed in (("dense", 0), ("arpack", 0), ("arpack", 1))
    )
    assert_allclose(rest, [first, first], atol=1e-10)


def test_the_inverse_needs_vectors_and_a_fit_of_its_own():
    X = blobs()[0]
    for kernel, rows in [
        ("precomputed", X @ X.T),
        (Spectrum(1), ["a", "b"]),
        (RBF().on([0]), X),
        (Gaussian(np.eye(4)), X),
    ]:
        with pytest.raises(ValueError, match="fit_inverse_transform"):
            KernelPCA(2, kernel=kernel, fit_inverse_transform=True).fit(rows)
    model = KernelPCA(2, kernel=RBF(0.1), fit_inverse_transform=True).fit(sparse.csr_array(X))
    assert model.inverse_transform(np.eye(2)).shape == (2, 4)
    with pytest.raises(ValueError, match="3 components, but the fit has 2"):
        model.inverse_transform(np.eye(3))
    with pytest.raises(NotFittedError):
        model.set_params(fit_inverse_transform=False).fit(X).inverse_transform(np.eye(2))


@each_solver
@pytest.mark.parametrize("rows", [64, 178, 200])
def test_a_kernel_that_is_the_identity(rows, solver):
    model = KernelPCA(5, kernel="rbf", gamma=1e9, eigen_solver=solver).fit(blobs(rows)[0])
    assert_allclose(model.eigenvalues_, np.ones(5))


@pytest.mark.parametrize("gamma", [1e-6, 1e-9, 1e-13])
def test_a_kernel_that_is_nearly_constant(gamma):
    X = blobs(600, 8)[0]
    expected = KernelPCA(30, kernel=RBF(gamma), eigen_solver="dense").fit(X).eigenvalues_
    model = KernelPCA(30, kernel=RBF(gamma), eigen_solver="arpack").fit(X)
    assert_allclose(model.eigenvalues_, expected, atol=2e-12)


def test_the_rounding_of_a_float32_matrix_gives_no_components():
    X = blobs(300, 5)[0] * [300, 30, 1, 1, 1]
    single = X.astype(np.float32)
    found = KernelPCA(kernel="precomputed").fit(single @ single.T).eigenvalues_
    assert_allclose(found, np.linalg.svd(X - X.mean(axis=0))[1] ** 2, rtol=1e-3)
