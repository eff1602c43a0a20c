import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

from fastsvm import KernelNeighborsClassifier
from fastsvm.kernels import (
    RBF,
    ChiSquared,
    Gaussian,
    Laplacian,
    Linear,
    Matern,
    Pairwise,
    Polynomial,
    exp,
    normalize,
)
from tests.kernels import trees
from tests.kernels.formulas import dense
from tests.machines.oracles import squared_distances
from tests.samples import blobs, documents

pytestmark = pytest.mark.numerical


def search(X, queries, count, **params):
    return (
        KernelNeighborsClassifier(count, **params)
        .fit(X, np.zeros(np.shape(X)[0]))
        .kneighbors(queries)
    )


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("features", [2, 17, 300])
def test_the_linear_kernel_gives_euclidean_neighbours(features, weights):
    X, y = blobs(900, features, classes=4)
    labels = np.array(list("dcba"))[y[:700]]
    ours = KernelNeighborsClassifier(6, weights=weights).fit(X[:700], labels)
    theirs = KNeighborsClassifier(6, weights=weights, algorithm="ball_tree").fit(X[:700], labels)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-13)
    for queries in (X, None):
        assert_allclose(ours.kneighbors(queries), theirs.kneighbors(queries), atol=1e-12)


@given(trees.samples, st.integers(1, 6))
def test_any_kernel_gives_the_least_distances(sample, count):
    squares = squared_distances(sample.kernel, sample.others, sample.X).clip(0)
    model = KernelNeighborsClassifier(count, kernel=sample.kernel)
    distances, found = model.fit(sample.X, np.zeros(len(sample.gram))).kneighbors(sample.others)
    close = {"atol": 1e-10 * max(1e-6, squares.max(), np.abs(sample.gram).max())}
    assert_allclose(distances**2, np.sort(squares)[:, :count], **close)
    assert_allclose(distances**2, np.take_along_axis(squares, found, 1), **close)
    assert all(len(set(row)) == count for row in found)


@pytest.mark.parametrize("count", [1, 5, 150, 2000])
@pytest.mark.parametrize("kernel", ["linear", RBF(0.1), Polynomial(2), Laplacian()], ids=str)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_of_equally_near_rows_the_earlier_come_first(container, kernel, count):
    X = np.random.default_rng(0).integers(3, size=(2000, 3)).astype(float)
    D = squared_distances(Linear() if kernel == "linear" else kernel, X[:70], X)
    found = search(container(X), container(X[:70]), count, kernel=kernel, n_jobs=3)[1]
    assert_array_equal(found, np.argsort(D.round(9), kind="stable")[:, :count])


@pytest.mark.parametrize(
    ("kernel", "distance"),
    [
        (RBF(1e6), "euclidean"),
        (RBF(1e-30), "euclidean"),
        (Gaussian([1e-9] * 4), "euclidean"),
        (Matern(2.5, length_scale=1e-6), "euclidean"),
        (normalize(exp(2 * RBF(1e6) ** 2 + RBF(1e7) + 1)), "euclidean"),
        (3 * RBF(1e6).on([0, 1]) * RBF(1e6).on([2, 3]), "euclidean"),
        (Laplacian(1e6), "cityblock"),
        (ChiSquared(1e7), lambda x, z: np.sum((x - z) ** 2 / (x + z))),
        (RBF(1e6) * Laplacian(2e6), lambda x, z: np.sum((x - z) ** 2 + 2 * abs(x - z))),
    ],
)
def test_values_that_round_to_0_or_1_still_rank(kernel, distance):
    X, queries = np.split(np.abs(blobs(330)[0]), [300])
    assert np.ptp(kernel(queries, X)) == 0
    distances, found = search(X, queries, 4, kernel=kernel)
    assert_array_equal(found, np.argsort(cdist(queries, X, distance))[:, :4])
    assert_allclose(distances, kernel.distance(queries, X)[:, :4])


def far_clusters(X):
    X[::2] += 1e7
    return X


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + 1.7e9,
        lambda X: X * 1e-30,
        lambda X: X * 1e-21,
        lambda X: X * 1e100,
        lambda X: X * np.where(np.arange(len(X)) < 100, 1e25, 1)[:, None],
        lambda X: X[np.argsort(-np.abs(X).sum(axis=1))],
        far_clusters,
        lambda X: far_clusters(X / 1e3),
    ],
)
@pytest.mark.parametrize("kernel", [Linear(), 4 * Linear() + 9], ids=repr)
def test_neighbours_are_exact_where_products_lose_their_digits(kernel, change):
    queries, X = np.split(change(blobs(3200, 5)[0]), [200])
    D = cdist(queries, X)
    distances, found = search(X, queries, 3, kernel=kernel)
    assert_allclose(np.take_along_axis(D, found, 1), np.sort(D)[:, :3], rtol=1e-14)
    assert_allclose(distances, np.sort(D)[:, :3] * (1 + (kernel != Linear())), rtol=1e-14)


def test_wide_sparse_rows_with_unseen_columns():
    X = documents(400, 10**9, 30)
    used = np.unique(X.indices, return_inverse=True)[1]
    small = dense(sparse.csr_array((X.data, used, X.indptr)))
    distances = search(X[:60], X[60:], 3)[0]
    assert_allclose(distances, np.sort(cdist(small[60:], small[:60]))[:, :3], rtol=1e-13)


def test_a_rows_copies_take_all_of_its_votes_and_never_make_it_its_own_neighbour():
    X, y = np.array([[0.1]] * 4 + [[0.1 + 1e-12]] * 3), [0, 0, 0, 1, 2, 2, 2]
    model = KernelNeighborsClassifier(7, weights="distance").fit(X, y)
    assert_array_equal(model.predict_proba(X[:1]), [[0.75, 0.25, 0]])
    assert model.kneighbors(None, 2, False)[:4].tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]


def test_a_precomputed_kernel_ranks_always_and_measures_if_it_can():
    X, y = blobs(150, classes=3)
    for kernel in (RBF(0.2), Polynomial(2)):
        given = KernelNeighborsClassifier(kernel=kernel).fit(X[:99], y[:99])
        model = KernelNeighborsClassifier(kernel="precomputed").fit(kernel(X[:99]), y[:99])
        assert_array_equal(model.predict_proba(kernel(X, X[:99])), given.predict_proba(X))
        assert_allclose(model.kneighbors(), given.kneighbors(), atol=1e-12)
    with pytest.raises(ValueError, match="constant diagonal"):
        model.kneighbors(kernel(X, X[:99]))
    model.fit(RBF()(X), y)
    assert_allclose(model.kneighbors(RBF()(X[:9], X)), search(X, X[:9], 5, kernel=RBF()))


def test_objects():
    model = KernelNeighborsClassifier(1, kernel=Pairwise(lambda a, b: len(a & b)))
    distances, found = model.fit([{1, 2}, {3}, {3, 4, 5}], [0, 1, 2]).kneighbors([{4, 5, 6}, {3}])
    assert (found.tolist(), distances.tolist()) == ([[2], [1]], [[2**0.5], [0]])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.kneighbors(np.eye(4), 10), "only 9 training rows"),
        (lambda model: model.kneighbors(None, 9), "only 8 other training rows"),
        (lambda model: model.kneighbors(None, 0), "from 1 up"),
        (lambda model: model.predict(np.eye(4) * 1e200), "overflow"),
        (lambda model: model.set_params(kernel=ChiSquared()).fit(*blobs()), "Negative"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(KernelNeighborsClassifier().fit(*blobs(9)))
