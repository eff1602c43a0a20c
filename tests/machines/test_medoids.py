import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from fastsvm import KernelKMedoids
from fastsvm.kernels import RBF, Polynomial
from tests.kernels import trees
from tests.kernels.test_functions import Spy
from tests.machines.oracles import best_swap, squared_distances
from tests.samples import blobs

pytestmark = pytest.mark.numerical


@pytest.mark.parametrize("offset", [0, 1.7e9])
@pytest.mark.parametrize("count", [1, 2, 7, 110])
def test_the_linear_kernel_gives_euclidean_medoids_that_no_swap_improves(count, offset):
    X, weights = blobs(330, classes=5)[0] + offset, np.arange(330) % 4 * 1.5
    model, D = KernelKMedoids(count).fit(X, sample_weight=weights), cdist(X, X)
    medoids = model.medoid_indices_
    loss, least = best_swap(D, medoids, weights)
    assert_allclose([model.inertia_, least, -model.score(X, sample_weight=weights)], loss, 1e-11)
    assert weights[medoids].all()
    assert_array_equal(model.cluster_centers_, X[medoids])
    assert_array_equal(model.labels_, D[:, medoids].argmin(axis=1))
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(model.transform(X), D[:, medoids], rtol=1e-14)


@given(trees.samples, st.integers(1, 5), st.integers(0, 99))
def test_no_swap_improves_any_kernels_medoids(sample, count, seed):
    model = KernelKMedoids(count, kernel=sample.kernel, random_state=seed).fit(sample.X)
    D = np.sqrt(squared_distances(sample.kernel, sample.X, sample.X).clip(0))
    noise = 1e-6 * max(1e-3, np.abs(sample.gram).max() ** 0.5)
    loss, least = best_swap(D, model.medoid_indices_, np.ones(len(D)))
    assert_allclose([model.inertia_, least], loss, atol=noise * len(D))
    squares = squared_distances(sample.kernel, sample.others, sample.X)[:, model.medoid_indices_]
    assert_allclose(model.transform(sample.others), np.sqrt(squares.clip(0)), 1e-9, noise)
    assert_array_equal(np.unique(model.labels_), np.arange(count))


def test_the_swaps_are_those_of_trying_one_row_at_a_time():
    X = blobs(260, classes=6)[0]
    order = np.argsort(np.random.RandomState(3).standard_exponential(260))
    D, medoids, changed = cdist(X, X), order[:6].tolist(), True
    while changed:
        changed = False
        for row in order:
            swaps = [[*medoids[:place], row, *medoids[place + 1 :]] for place in range(6)]
            best = min([medoids, *swaps], key=lambda some: D[some].min(axis=0).sum())
            changed, medoids = changed or best is not medoids, best
    assert KernelKMedoids(6, random_state=3).fit(X).medoid_indices_.tolist() == sorted(medoids)


def test_memory_threads_and_sparseness_change_nothing_and_the_seed_does():
    X = blobs(2500, 6)[0].round(1)

    def outcome(rows=X, **params):
        model = KernelKMedoids(20, kernel=RBF(0.2), **params).fit(rows)
        return model.medoid_indices_.tolist(), model.inertia_, model.n_iter_

    expected = outcome(n_jobs=1)
    assert outcome(n_jobs=3, cache_size=0.001) == outcome(cache_size=20) == expected
    assert outcome(sparse.csr_array(X)) == expected != outcome(random_state=1)


def test_distances_are_held_if_they_fit_and_else_computed_again():
    X, calls = blobs(900)[0], {}
    for size in (7, 0.1):
        model = KernelKMedoids(kernel=(spy := Spy()), cache_size=size).fit(X)
        calls[size] = sum(spy.sizes) / 900**2
    assert calls[7] < 1.3 < model.n_iter_ - 0.7 < calls[0.1]


@pytest.mark.parametrize("kernel", [RBF(0.1), Polynomial(2)], ids=repr)
def test_a_precomputed_kernel(kernel):
    X, others = np.split(blobs(260)[0], [230])
    model, given = KernelKMedoids(kernel="precomputed"), KernelKMedoids(kernel=kernel)
    assert_allclose(model.fit_transform(kernel(X)), given.fit_transform(X), atol=1e-12)
    assert model.inertia_ == pytest.approx(given.inertia_)
    assert_array_equal(model.predict(kernel(others, X)), given.predict(others))


def test_distances_in_place_of_a_kernel_are_refused_and_the_remedy_works():
    D = cdist(X := blobs()[0], X)
    with pytest.raises(ValueError, match="seems to hold distances"):
        KernelKMedoids(kernel="precomputed").fit(D)
    labels = KernelKMedoids(kernel="precomputed").fit_predict(-(D**2) / 2)
    assert_array_equal(labels, KernelKMedoids().fit_predict(X))
    with pytest.raises(ValueError, match="overflow"):
        KernelKMedoids(2, kernel="precomputed").fit(np.where(np.eye(9), 1, -1e308))
