"""Work that is too large for one request."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from fastsvm import SVC, KernelNeighborsClassifier, _devices
from fastsvm.kernels import RBF
from tests.oracles import assert_certified
from tests.samples import blobs

random = np.random.default_rng(0)
X, QUERIES = random.normal(size=(8500, 3)), random.normal(size=(4200, 3))


def gram_of(rows):
    return RBF(gamma=0.5)._program(rows, 2, device=_devices.require("cuda")).gram()


def formula(rows, others):
    return np.exp(-0.5 * cdist(rows, others, "sqeuclidean"))


def test_a_product_of_many_terms_and_vectors():
    gram, vectors, rows = gram_of(X), random.normal(size=(130, len(X))), QUERIES[:9]
    products = gram.multiply([rows], vectors, tol=1e-10)
    assert_allclose(products, vectors @ formula(X, rows), rtol=0, atol=1e-10)
    assert_array_equal(gram.multiply([rows[-1:]], vectors[-1:], tol=1e-10), products[-1:, -1:])


def test_a_block_of_many_rows_and_columns():
    values = np.empty((1030, len(QUERIES)))
    gram_of(QUERIES).evaluate([X[:1030]], values, tol=1e-10)
    assert_allclose(values, formula(X[:1030], QUERIES), rtol=0, atol=1e-13)


def test_neighbours_among_many_rows():
    model = KernelNeighborsClassifier(n_neighbors=4, device="cuda").fit(X, np.arange(len(X)) % 2)
    nearest = cdist(QUERIES[:20], X).argsort(axis=1)[:, :4]
    assert_array_equal(model.kneighbors(QUERIES[:20], return_distance=False), nearest)


def test_a_kept_gradient_in_many_slices(emulation):
    emulation["float64_ratio"] = 10**6  # so that a request holds the fewest rows
    X, y = blobs(1400, 3)
    X[::2] += 1e3  # no centre is near both clusters, so the steps need float64
    assert_certified(SVC(gamma=1, device="cuda").fit(X, y), X, y)
    assert "scan_gradient" in emulation.kernels()
