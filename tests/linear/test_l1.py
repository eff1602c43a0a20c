"""The L1 penalty's solver: its proof, its zeros, and the data that it must converge on."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastsvm._native import STATUSES, LinearTask, solve_linear

pytestmark = pytest.mark.numerical
each_form = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "csr"])
exact = np.vectorize(Fraction, otypes=[object])

COLUMNS = {
    "plain": lambda X, rng: X,
    "large": lambda X, rng: 1e4 * X,
    "unscaled": lambda X, rng: X * 10 ** rng.uniform(-3, 5, X.shape[1]),
    "offset": lambda X, rng: X + 5000,
    "low rank": lambda X, rng: X[:, :5] @ rng.normal(size=(5, X.shape[1])) + 1e-3 * X,
    "repeated": lambda X, rng: np.c_[X, X[:, :5], -X[:, :3], X[:, 0] + X[:, 1]],
    "one-hot": lambda X, rng: np.c_[X, np.eye(5)[np.digitize(X[:, 0], [-1, 0, 1, 2])]],
    "timestamp": lambda X, rng: np.c_[X, 1.7e9 + rng.uniform(0, 3e7, len(X))],
    "seconds": lambda X, rng: np.c_[X, 1.7e9 + 1e3 * X[:, 0] + 1e3 * rng.normal(size=len(X))],
    "sentinels": lambda X, rng: np.where(rng.random(X.shape) < 5 / X.size, 99999999, X),
    "indicators": lambda X, rng: 1.0 * (X > 1.3),
}


def sample(rows, columns, noise=1.0, kind="plain", seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    y = X[:, :5].sum(axis=1) + noise * rng.normal(size=rows) > 0.3
    return np.ascontiguousarray(COLUMNS[kind](X, rng)), y


def solve(X, y, C=1.0, tol=1e-4, start=0.0, bias=1.0, max_steps=1000, **options):
    task = LinearTask(
        X, np.int32(y), None, None, np.int32([1]), np.full((1, 2), C), True, 0.0, True, bias, tol
    )
    w = np.zeros((1, X.shape[1] + 1)) + start
    record = solve_linear(task, w, max_steps=max_steps, **options)[0]
    return w[0], record, STATUSES[record["status"]]


def signed(X, y):
    return np.where(y, 1.0, -1.0)[:, None] * np.c_[X, np.ones(len(X))]


def objective(A, C, w):
    return np.abs(w).sum() + C * (np.maximum(1 - A @ w, 0) ** 2).sum()


def exact_optimum(A, C, near):
    """In fractions, if it has the signs and the rows inside the margin that `near` has."""
    held, inside = near != 0, 1 - A @ near > 0
    B, signs = A[inside][:, held], np.sign(near[held])
    system = np.c_[B.T @ B, B.sum(axis=0) - signs / (2 * C)]
    for k in range(len(system)):
        row = system[k] / system[k, k]
        system = system - np.outer(system[:, k], row)
        system[k] = row
    w = 0 * near
    w[held] = system[:, -1]
    sums = 2 * C * np.maximum(1 - A @ w, 0) @ A
    assert np.all(np.abs(sums) <= 1)
    assert np.all(sums * w == np.abs(w))
    return w


@given(
    st.sampled_from(["plain", "large", "unscaled", "offset", "timestamp", "seconds"]),
    st.sampled_from([np.asarray, sparse.csr_array]),
    st.integers(-4, 6),
    st.integers(0, 6),
    st.integers(0, 2**31),
)
def test_the_proven_gap_and_the_zeros_hold_in_exact_arithmetic(kind, form, power, steps, seed):
    X, y = sample(40, 6, 3.0, kind, seed)
    C, A = 10.0**power, exact(signed(X, y))
    w, record, status = solve(form(X), y, C, tol=1e-7)
    assert status == "converged"
    least = objective(A, Fraction(C), exact_optimum(A, Fraction(C), exact(w)))
    for found, proof, _ in (w, record, status), solve(form(X), y, C, max_steps=steps):
        primal = objective(A, Fraction(C), exact(found))
        assert proof["dual_objective"] <= least + 1e-9 * primal
        assert primal - least <= Fraction(proof["proven_gap"]) * primal


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("C", [1e-4, 1.0, 1e6])
@pytest.mark.parametrize(
    ("rows", "columns", "noise"), [(2000, 20, 1), (500, 20, 0), (300, 100, 1.5), (40, 300, 1)]
)
def test_it_converges_in_few_steps(kind, C, rows, columns, noise):
    X, y = sample(rows, columns, noise, kind)
    w, record, status = solve(X, y, C, max_steps=200)
    assert status == "converged"
    primal = objective(np.longdouble(signed(X, y)), C, w)
    assert_allclose(record["dual_objective"], float(primal), rtol=1e-4)


@each_form
def test_the_rounding_of_the_weights_does_not_pass_for_progress(form):
    X, y = sample(300, 100, 1.5, "offset", seed=3)
    assert solve(form(X), y, 1e6, max_steps=100)[2] == "converged"


@each_form
def test_a_warm_start_is_quick_and_loses_its_stray_weights(form):
    X, y = sample(300, 40)
    w, cold, _ = solve(form(X), y, 0.02)
    again, warm, status = solve(form(X), y, 0.02, start=w + 1e-13)
    assert status == "converged"
    assert warm["n_iter"] <= 2 < cold["n_iter"]
    assert 0 < np.count_nonzero(w) < 30
    assert_array_equal(again == 0, w == 0)


@each_form
@pytest.mark.parametrize("start", [1.0, -1e6])
def test_any_start_reaches_the_optimum_and_empty_columns_get_no_weight(form, start):
    X, y = sample(200, 8)
    X[:, 6] = 0
    w, _, status = solve(form(X), y, start=start, bias=0.0)
    assert status == "converged"
    assert w[6] == w[-1] == 0
    assert_allclose(w, solve(form(X), y, bias=0.0)[0], atol=1e-5)


@each_form
@pytest.mark.parametrize("shape", [(20000, 30), (300, 2000)])
def test_the_bits_do_not_depend_on_the_threads(form, shape):
    X, y = sample(*shape, kind="indicators")
    assert_array_equal(solve(form(X), y, threads=1)[0], solve(form(X), y, threads=3)[0])


def test_it_stops_at_its_limits():
    X, y = sample(100, 300)
    _, record, status = solve(X, y, 1e3, max_steps=2)
    assert (status, record["n_iter"]) == ("max_iter", 2)
    assert solve(X, y, 1e3, seconds=0.0)[2] == "max_time"
    assert solve(X, y, tol=1e-30)[2] == "precision_limit"


def test_classes_that_wait_for_memory_get_the_same_bits():
    """Each copies all of the columns, and the allowance has room for only two such copies."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((18000, 100), np.float32), np.int32(np.arange(18000) % 5)
    X = sparse.hstack([sparse.csr_array(X * (X > 0)), sparse.eye_array(18000, 3000)], "csr", "f")
    task = LinearTask(X, y, None, None, y[:5], np.full((5, 2), 0.1), True, 0.0, True, 1.0, 1e-4)
    alone, together = np.zeros((2, 5, X.shape[1] + 1))
    solve_linear(task, alone, max_steps=3), solve_linear(task, together, max_steps=3, threads=5)
    assert alone.any()
    assert_array_equal(alone, together)
