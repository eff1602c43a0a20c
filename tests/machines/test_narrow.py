"""Predictions, ridge, PCA and neighbours that leave out what boxes prove to be too far."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import cdist

from fastsvm import SVC, SVR, KernelNeighborsClassifier, KernelPCA, KernelRidge, OneClassSVM
from fastsvm._core.algebra.operator import Operator
from fastsvm._native import OwnRows
from fastsvm.kernels import RBF, ChiSquared, Laplacian, Linear, Matern
from tests.kernels.formulas import dense, evaluate

pytestmark = pytest.mark.numerical

COUNT = 4000
KERNELS = {
    "rbf": RBF(gamma=3),
    "matern": Matern(length_scale=0.15, nu=1.5),
    "laplacian": Laplacian(gamma=8),
    "chi-squared": ChiSquared(gamma=1000),
    "sum": RBF(gamma=3) + 0.5 * RBF(gamma=20),
    "product": 1e-3 * RBF(gamma=3) * Laplacian(gamma=0.1),
}
KINDS = "clustered", "duplicated", "sorted", "heavy-tailed", "sparse"
CASES = [("rbf", kind) for kind in KINDS] + [(name, "clustered") for name in list(KERNELS)[1:]]


def rows_of(kind, count=COUNT, seed=0):
    """They have few bits, so that no distance is rounded, and errors come from what is left out."""
    X = np.round(drawn(kind, count, np.random.default_rng(seed)) * 64) / 64
    return sparse.csr_array(X) if kind == "sparse" else X


def drawn(kind, count, random):
    X = random.uniform(0, 60, (count, 2))
    if kind == "clustered":
        centres = np.random.default_rng(9).uniform(10, 110, (40, 3))
        return centres[random.integers(40, size=count)] + random.normal(0, 0.5, (count, 3))
    if kind == "duplicated":
        return np.round(X * 2 / 3)
    if kind == "heavy-tailed":
        return 15 * random.standard_cauchy((count, 2))
    if kind == "sparse":
        groups = 5 * np.eye(90)[random.integers(20, size=count) * 4]
        return np.hstack([groups, X / 20])
    return X[np.argsort(X[:, 0])]


def queries_of(kind):
    """Rows like the training rows, and others ever further from them."""
    near = dense(rows_of(kind, 200, seed=1))
    far = near[:60].copy()
    far[:, -1] += np.geomspace(1, 1e6, 60).round()
    queries = np.vstack([near, far])
    return sparse.csr_array(queries) if kind == "sparse" else queries


def gram_of(kernel, X, starts=None):
    program = kernel._program(X, 1)
    return program, program.gram(None, starts if starts is None else np.array(starts, np.int32))


def pair_values(K, coefficients, starts):
    classes = [slice(*ends) for ends in pairwise(starts)]
    return np.column_stack(
        [
            K[:, first] @ coefficients[j - 1, first] + K[:, second] @ coefficients[i, second]
            for i, first in enumerate(classes)
            for j, second in enumerate(classes)
            if i < j
        ]
    )


@pytest.mark.parametrize("scale", [1e-8, 100])
@pytest.mark.parametrize(("name", "kind"), CASES)
def test_decision_values_lose_a_billionth_of_their_scale_at_most(name, kind, scale):
    kernel, X, queries = KERNELS[name], rows_of(kind), queries_of(kind)
    starts = [0, 2500, 2500, 2503, COUNT]
    program, gram = gram_of(kernel, X, starts)
    coefficients = scale * np.random.default_rng(0).uniform(-1, 1, (3, COUNT))
    (inputs,) = program.in_batches(queries, 1)
    values = gram.predict(inputs, coefficients, np.zeros(6), tol=1e-3)
    K = evaluate(kernel, queries, X)
    exact = pair_values(K, coefficients, starts)
    assert_allclose(values, exact, rtol=0, atol=1e-9 * min(1, scale * K.max()))
    assert ((values == 0) & (np.abs(exact) > 1e-200)).any()


def test_a_tight_tolerance_leaves_out_less():
    X, queries = rows_of("sorted"), queries_of("sorted")
    program, gram = gram_of(RBF(gamma=3), X, [0, 2000, COUNT])
    (inputs,) = program.in_batches(queries, 1)
    values = gram.predict(inputs, np.ones((1, COUNT)), np.zeros(1), tol=1e-18).ravel()
    assert_allclose(values, evaluate(RBF(gamma=3), queries, X).sum(axis=1), 1e-12, atol=1e-20)


def test_a_gram_matrix_scores_its_own_rows_from_near_terms():
    X, random = rows_of("clustered"), np.random.default_rng(0)
    X[:20] += 7
    terms, rows = np.split(np.arange(COUNT, dtype=np.int32)[::-1].copy(), [3000])
    coefficients, starts = random.normal(size=(1, 3000)), np.array([0, 1000, 3000], np.int32)
    values = gram_of(RBF(gamma=3), X)[1].predict(
        OwnRows(rows, terms, starts), coefficients, np.zeros(1), tol=1e-3
    )
    exact = evaluate(RBF(gamma=3), X[rows], X[terms]) @ coefficients.T
    assert_allclose(values, exact, rtol=0, atol=1e-9)
    assert ((values == 0) & (np.abs(exact) > 1e-200)).any()


@pytest.mark.parametrize(
    "model",
    [SVC(gamma=3), SVR(gamma=3, epsilon=0), OneClassSVM(gamma=3), KernelRidge(kernel=RBF(gamma=3))],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("kind", ["sorted", "sparse"])
def test_a_row_has_the_same_bits_beside_any_others(model, kind):
    X, queries = rows_of(kind), queries_of(kind)
    model.set_params(n_jobs=1).fit(X, np.random.default_rng(0).integers(3, size=COUNT))
    method = "decision_function" if hasattr(model, "decision_function") else "predict"
    copy = pickle.loads(pickle.dumps(model)).set_params(n_jobs=3)
    alone = [getattr(copy, method)(queries[[row]]) for row in range(0, 260, 7)]
    together = getattr(model, method)(queries)
    assert_array_equal(np.concatenate(alone), together[::7])
    assert_array_equal(getattr(copy, method)(dense(queries)[::-1]), together[::-1])


@pytest.mark.parametrize("make", [SVC, KernelRidge])
def test_thousands_of_rows_in_one_place_keep_their_own_bits(make):
    """So many are near some panels that those are visited more than once."""
    X, random = rows_of("sorted"), np.random.default_rng(0)
    model = make(kernel="rbf", gamma=1, n_jobs=1).fit(X, random.integers(2, size=COUNT))
    method = getattr(model, "decision_function", model.predict)
    queries = X[COUNT // 2] + 2 * random.normal(size=(5000, 2))
    in_parts = np.concatenate([method(part) for part in np.split(queries, 20)])
    assert_array_equal(method(queries), in_parts)


def test_a_row_beyond_float32_gets_the_intercept():
    X = rows_of("sorted")
    model = SVC(gamma=3).fit(X, np.arange(COUNT) % 2)
    values = model.decision_function([[1e30, 0], [-1e150, 1e150], [1e300, 1]])
    assert_array_equal(values, model.intercept_.repeat(3))


@pytest.mark.parametrize("weight", [1, 1e-9])
def test_novelty_detection_still_ranks_rows_that_are_far_out(weight):
    X, queries = rows_of("sorted"), np.column_stack([np.linspace(60, 64, 50), np.full(50, 30)])
    model = OneClassSVM(gamma=3, nu=0.9, tol=1e-3 * weight)
    model.fit(X, sample_weight=np.full(COUNT, weight))
    exact = evaluate(RBF(gamma=3), queries, model.support_vectors_) @ model.dual_coef_[0]
    assert_allclose(model.score_samples(queries), exact, 1e-9, atol=1e-15 * model.offset_[0])


def test_regression_on_tiny_targets_keeps_its_digits():
    X, queries = rows_of("duplicated"), queries_of("sorted")
    y = 1e-9 * np.random.default_rng(0).normal(1, size=COUNT)
    model = SVR(gamma=3, C=1e-7, epsilon=0).fit(X, y)
    exact = evaluate(RBF(gamma=3), queries, model.support_vectors_) @ model.dual_coef_[0]
    assert_allclose(model.predict(queries), exact + model.intercept_, rtol=0, atol=1e-18)


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_sums_without_an_intercept_are_their_own_scale(name, kind):
    kernel, X, queries = KERNELS[name], rows_of(kind), queries_of(kind)
    program, gram = gram_of(kernel, X)
    vectors = np.random.default_rng(0).uniform(size=(3, COUNT)) * [[1], [-1e-30], [0]]
    vectors[1, dense(X)[:, 0] > np.median(dense(X)[:, 0])] = 0
    (inputs,) = program.in_batches(queries, 1)
    exact = vectors @ evaluate(kernel, X, queries)
    for share in (1e-9, 0.1):
        sums, _ = gram.multiply_within(inputs, vectors, tol=1e-13, slack=share)
        assert_allclose(sums, exact, rtol=share, atol=1e-280)  # the core flushes smaller ones
    assert gram.near_cost(1e-16) < 0.5


def test_ridge_keeps_the_sign_of_a_tiny_value():
    X, queries = rows_of("sorted"), np.column_stack([np.linspace(60, 72, 50), np.arange(50)])
    model = KernelRidge(kernel=RBF(gamma=3)).fit(X, np.sin(X[:, 1]))
    exact = evaluate(RBF(gamma=3), queries, X) @ model.dual_coef_
    assert 0 < np.abs(exact).min() < 1e-100
    assert_allclose(model.predict(queries), exact, rtol=2e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_products_move_by_no_more_than_they_report(kind):
    X, vectors = rows_of(kind), np.random.default_rng(0).uniform(size=(2, COUNT)) * [[1], [0.1]]
    products, moved = Operator(RBF(gamma=3)._program(X, 1), 0).times_within(vectors, 0.1)
    errors = np.linalg.norm(products - vectors @ evaluate(RBF(gamma=3), X), axis=1)
    assert errors.max() <= moved <= 0.1 * np.linalg.norm(vectors, axis=1).min()
    assert moved > 0


@pytest.mark.parametrize("tol", [1e-2, 1e-10])
@pytest.mark.parametrize("kind", ["sorted", "heavy-tailed"])
def test_ridge_reports_no_less_than_its_true_residual(kind, tol):
    X, random = rows_of(kind), np.random.default_rng(0)
    y, weights = random.normal(size=COUNT), random.uniform(0.1, 10, COUNT)
    model = KernelRidge(0.5, kernel=RBF(gamma=3), solver="cg", tol=tol, cache_size=1)
    a = model.fit(X, y, weights).dual_coef_
    residuals = (y - evaluate(RBF(gamma=3), X) @ a - 0.5 * a / weights) * weights**0.5
    residual = np.linalg.norm(residuals) / np.linalg.norm(y * weights**0.5)
    assert residual <= model.residual_ <= tol


def test_components_are_those_of_the_whole_matrix():
    X = rows_of("clustered")
    model = KernelPCA(3, kernel=RBF(gamma=3), eigen_solver="arpack", cache_size=1).fit(X)
    K = evaluate(RBF(gamma=3), X)
    K -= K.mean(axis=0)
    K -= K.mean(axis=1)[:, None]
    assert_allclose(model.eigenvalues_, eigsh(K, 3, v0=X[:, 0])[0][::-1], rtol=1e-12)
    assert_allclose(K @ model.eigenvectors_, model.eigenvectors_ * model.eigenvalues_, atol=1e-11)
    assert_allclose(model.transform(X), model.eigenvectors_ * model.eigenvalues_**0.5, atol=1e-10)


@pytest.mark.parametrize("count", [1, 70])
@pytest.mark.parametrize("metric", ["sqeuclidean", "cityblock"])
@pytest.mark.parametrize("kind", [*KINDS, "distant", "tiny", "huge", "repeated"])
def test_neighbours_through_boxes_are_those_of_tiles(kind, metric, count):
    """A new model's first few queries go by tiles, and many go through boxes."""
    X = dense(rows_of(kind))[:, -40:]
    queries = np.vstack([dense(queries_of(kind))[::5, -40:], X[:12]])
    if kind == "distant":  # float32 cannot tell these apart
        X[::2, 0] += 1e9
        queries[::2, 0] += 1e9
    queries[::9] += 1e5  # to which many rows are about as near, so that boxes give up
    if kind == "repeated":
        X[-400:] = X[0]
    scale = {"tiny": 1e-100, "huge": 1e100}.get(kind, 1)
    X, queries = X * scale, queries * scale
    kernel = Linear() if metric == "sqeuclidean" else Laplacian(gamma=1e-3 / scale)
    form = sparse.csr_array if kind == "sparse" else np.asarray
    model = KernelNeighborsClassifier(count, kernel=kernel, n_jobs=2).fit(form(X), np.zeros(COUNT))
    by_tiles = model.kneighbors(form(queries))
    model.kneighbors(form(X))
    distances, rows = model.kneighbors(form(queries))
    assert_array_equal(distances, by_tiles[0])
    assert_array_equal(rows, by_tiles[1])
    exact = cdist(queries, X, metric)
    assert_allclose(np.take_along_axis(exact, rows, 1), np.sort(exact)[:, :count], rtol=1e-14)


def test_a_neighbour_whose_distance_overflows_is_refused():
    X = rows_of("sorted")
    model = KernelNeighborsClassifier().fit(X, np.zeros(COUNT))
    model.kneighbors(X)
    with pytest.raises(ValueError, match="overflow"):
        model.kneighbors([[1e300, 0]])
