"""The bound on a certificate's rounding, against 60-digit arithmetic."""

import decimal
import math
from decimal import Decimal

import numpy as np
import pytest
from scipy import sparse

from fastsvm import kernels as k
from fastsvm._core.problems import end_to_end
from fastsvm._core.programs.program import Program
from fastsvm._sparse import combinations
from tests.linear_oracle import exact

pytestmark = pytest.mark.numerical

wide = np.vectorize(Decimal, otypes=[object])
exp, root = (np.vectorize(f, otypes=[object]) for f in (Decimal.exp, Decimal.sqrt))


@pytest.fixture(autouse=True)
def _sixty_digits():
    with decimal.localcontext(prec=60):
        yield


def squares(X, x):
    return ((X - x) ** 2).sum(axis=1)


def matern(r, order):
    return (1 + r * (order > 0) + r * r / 3 * (order > 1)) * exp(-r)


def cosine(X, x):
    return X @ x / root((X * X).sum(axis=1) * (x @ x))


def tanh(z):
    return 1 - 2 / (exp(2 * z) + 1)


# Each kernel, and its values for some rows against one.
FORMULAS = {
    "linear": (k.Linear(), lambda X, x: X @ x),
    "rbf": (k.RBF(0.125), lambda X, x: exp(-squares(X, x) / 8)),
    "gaussian": (k.Gaussian(3.0), lambda X, x: exp(-squares(X, x) / 6)),
    "laplacian": (k.Laplacian(0.125), lambda X, x: exp(-np.abs(X - x).sum(axis=1) / 8)),
    "matern 1/2": (k.Matern(0.5), lambda X, x: matern(root(squares(X, x)), 0)),
    "matern 5/2": (k.Matern(2.5), lambda X, x: matern(root(5 * squares(X, x)), 2)),
    "chi squared": (
        k.ChiSquared(0.125),
        lambda X, x: exp(-((X - x) ** 2 / (X + x + Decimal("1e-99"))).sum(axis=1) / 8),
    ),
    "intersection": (k.Intersection(), lambda X, x: np.minimum(X, x).sum(axis=1)),
    "polynomial": (k.Polynomial(5, gamma=0.125), lambda X, x: (X @ x / 8 + 1) ** 5),
    "sigmoid": (k.Sigmoid(0.125, coef0=-1), lambda X, x: tanh(X @ x / 8 - 1)),
    "cosine": (k.Cosine(), cosine),
    "tanimoto": (k.Tanimoto(), lambda X, x: X @ x / (squares(X, x) + X @ x)),
    "normalised": (k.normalize(k.Polynomial(3, coef0=0)), lambda X, x: cosine(X, x) ** 3),
    "exponential": (k.exp(0.125 * k.Linear()), lambda X, x: exp(X @ x / 8)),
    "compound": (
        k.RBF(0.125) * k.Linear() + 0.125 * k.Polynomial(2),
        lambda X, x: exp(-squares(X, x) / 8) * (X @ x) + (X @ x + 1) ** 2 / 8,
    ),
}
# These send a certificate along each of its ways, from the cheapest to the most careful.
TOLS = [1e3, 1e-6, 1e-9, 1e-30]


def certified(program, copies, beta, tol):
    """The core's gradient of these coefficients on copies of the rows, and its bound."""
    rows = np.arange(len(beta), dtype=np.int32)
    signs = np.where(beta > 0, 1, -1).astype(np.int8)
    total = math.fsum(beta)
    problem = end_to_end([0, len(rows)], rows, signs, 0, np.abs(beta), np.abs(beta), tol, total)
    gram = program.gram(copies)
    alpha, gradient, (record,), _ = gram.solve(problem, max_steps=0)
    assert np.array_equal(alpha, np.abs(beta))
    return gradient, record["gradient_error"]


def assert_bounded(program, values, terms, most):
    """Sorted signs make partial sums large, and copies of a row repeat its rounding."""
    distinct = len(values)
    copies = np.sort(np.arange(terms) % distinct)
    beta = np.where(np.arange(terms) <= terms // 2, 0.1, -0.1)
    truth = -(
        values
        @ (np.bincount(copies, np.sign(beta)).astype(int).astype(object) * Decimal.from_float(0.1))
    )
    size = float(np.abs(values).max()) * np.abs(beta).sum() * np.finfo(float).eps
    for tol in TOLS:
        gradient, bound = certified(program, copies, beta, tol)
        for extreme in np.minimum, np.maximum:
            found = extreme.reduceat(gradient, np.searchsorted(copies, range(distinct)))
            assert np.abs(wide(found) - truth).max() <= bound
    assert bound <= most * size


def rows_of(width, layout):
    random = np.random.default_rng(width)
    X = (random.random((8, width)) + 0.1) * (4 / width) ** 0.5
    if layout == "sparse":
        X *= random.random(X.shape) < 0.1
        X[:, 0] = random.random(8) + 0.1
    return X + 3 * (layout == "offset") / width**0.5


@pytest.mark.parametrize(
    ("width", "layout"), [(3, "dense"), (5, "offset"), (300, "dense"), (300, "sparse")]
)
@pytest.mark.parametrize("name", FORMULAS)
def test_every_vector_kernel_is_within_its_bound(name, width, layout):
    (kernel, formula), X = FORMULAS[name], rows_of(width, layout)
    values = np.array([formula(wide(X), x) for x in wide(X)])
    assert_bounded(kernel._program(X, 1, training=True), values, 400, 30 * (width + 10))


@pytest.mark.parametrize(
    ("name", "terms"), [("linear", 300_000), ("rbf", 6000), ("polynomial", 6000)]
)
def test_the_bound_does_not_grow_with_the_terms(name, terms):
    (kernel, formula), X = FORMULAS[name], rows_of(3, "dense")
    values = np.array([formula(wide(X), x) for x in wide(X)])
    assert_bounded(kernel._program(X, 1, training=True), values, terms, 16)


def test_the_callers_own_values_count_as_they_are():
    X = rows_of(5, "offset")
    K = X @ X.T
    places = np.arange(8.0)[:, None]
    function = k.Function(lambda A, B: K[np.ix_(A[:, 0].astype(int), B[:, 0].astype(int))])
    assert_bounded(function._program(places, 1, training=True), wide(K), 1000, 4)
    K = K * (1 + 1e-7 * np.triu(np.ones((8, 8)), 1))
    assert_bounded(Program.precomputed(K, 1), wide(K), 1000, 4)


def test_a_string_kernel_is_within_its_bound():
    random = np.random.default_rng(0)
    strings = np.array(["".join(random.choice(["a", "c"], 14)) for _ in range(8)], object)
    decay = Decimal.from_float(0.9)

    def features(string):
        found = dict.fromkeys(["aa", "ac", "ca", "cc"], Decimal(0))
        for first, last in zip(*np.triu_indices(len(string), 1), strict=True):
            found[string[first] + string[last]] += decay ** int(last - first + 1)
        return list(found.values())

    F = np.array([features(string) for string in strings])
    program = k.Subsequence(2, decay=0.9)._program(strings, 1, training=True)
    assert_bounded(program, F @ F.T, 400, 2000)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_weights_that_cancel_keep_their_last_digit(form):
    random = np.random.default_rng(0)
    X = np.c_[1.7e9 + random.random(2000), random.random(2000) * (random.random(2000) < 0.1)]
    coefficients = np.sort(random.normal(size=(2, 2000)))
    coefficients -= coefficients.mean(axis=1, keepdims=True)
    found = sparse.csr_array(combinations(coefficients, form(X))).toarray()
    np.testing.assert_allclose(found, (exact(coefficients) @ exact(X)).astype(float), rtol=1e-13)
