"""The general quadratic programme, beyond what the estimators ask of it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastsvm._native import CAUSES, RULES, STATUSES, BiasRule, Gram, Problems, StartRule, StopRule
from fastsvm.kernels import RBF, Linear
from fastsvm.kernels._resolve import named
from tests.oracles import kernel_matrix, kkt_gap
from tests.samples import blobs

pytestmark = pytest.mark.numerical


def gram_of(X, kernel, **options):
    rows, starts = np.arange(len(X), dtype=np.int32), np.int32([0, len(X)])
    return Gram(kernel._program(X, 1).steps, [X], rows, starts, **options)


def problem_of(y, p, upper, alpha, rows=None, split=0, totals=None, tol=1e-3, **rules):
    sums = [part.sum() for part in np.split(np.multiply(y, alpha), [split or len(y)])]
    return Problems(
        np.int64([0, len(y)]),
        np.int32([split]),
        np.int32(range(len(y)) if rows is None else rows),
        np.int8(y),
        *(np.full(len(y), values, float) for values in (p, upper, alpha)),
        totals=np.array([totals or sums], float),
        tols=np.array([tol]),
        rules=np.zeros(1, RULES),
    ).with_rules(**rules)


def solve(X, kernel, *arrays, cache_bytes=0, shrinking=True, **options):
    gram = gram_of(X, kernel, cache_bytes=cache_bytes)
    solution, _, (record,), _ = gram.solve(problem_of(*arrays, **options), shrinking=shrinking)
    return solution, record


@given(
    seed=st.integers(0, 2**31),
    size=st.integers(2, 300),
    features=st.sampled_from([2, 9, 80]),
    name=st.sampled_from(["rbf", "linear", "poly", "sigmoid"]),
    two_sums=st.booleans(),
    tol=st.sampled_from([1e-2, 1e-3, 1e-8]),
)
def test_any_start_bounds_and_linear_term_reach_a_kkt_point(
    seed, size, features, name, two_sums, tol
):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size // 2 + 1, features)) / features**0.5
    rows, y = rng.integers(len(X), size=size), rng.choice([-1, 1], size)
    p, upper = rng.normal(size=size), rng.uniform(0, 3, size) * (rng.random(size) < 0.9)
    start = upper * np.clip(rng.uniform(-1, 2, size), 0, 1)
    split = size // 2 if two_sums else 0
    kernel = named(name, 0.7, 0.5, 2)
    alpha, record = solve(X, kernel, y, p, upper, start, rows, split, cache_bytes=1 << 20, tol=tol)

    K = kernel_matrix(name, X[rows], X[rows], 0.7, 0.5, 2)
    beta = y * alpha
    v = -y * p - K @ beta
    lower, higher = np.minimum(y * upper, 0), np.maximum(y * upper, 0)
    assert STATUSES[record["status"]] == "converged"
    assert np.all((alpha >= 0) & (alpha <= upper))
    for part in slice(0, split), slice(split, size):
        assert beta[part].sum() == pytest.approx((y * start)[part].sum(), abs=1e-9)
        assert kkt_gap(v[part], beta[part], lower[part], higher[part]) <= tol
    assert record["dual_objective"] == pytest.approx(-beta @ K @ beta / 2 - p @ alpha, abs=1e-8)


def test_a_start_at_the_solution_takes_no_steps_and_one_near_it_takes_fewer():
    X, labels = blobs(800)
    problem = X, RBF(0.5), 2 * labels - 1, -1
    alpha, _ = solve(*problem, 10, 0)
    again, record = solve(*problem, 10, alpha, totals=(0, 0))
    assert record["n_iter"] == 0
    assert_array_equal(again, alpha)
    cold, warm = (solve(*problem, 10, start, tol=5e-4)[1] for start in (0, alpha))
    assert warm["n_iter"] < cold["n_iter"] / 2


@given(seed=st.integers(0, 2**31), size=st.integers(2, 200), share=st.sampled_from([0, 0.3, 1]))
def test_any_start_is_made_feasible(seed, size, share):
    rng = np.random.default_rng(seed)
    y, upper, split = rng.choice([-1, 1], size), rng.uniform(0, 3, size), size // 2
    ranges = [
        (np.minimum(part, 0).sum(), np.maximum(part, 0).sum())
        for part in np.split(y * upper, [split])
    ]
    totals = [least + share * (most - least) for least, most in ranges]
    start = rng.uniform(0, 6, size) * (rng.random(size) < 0.5)
    X = rng.normal(size=(size, 3))
    alpha, _ = solve(X, RBF(), y, 0, upper, start, split=split, totals=totals)
    assert np.all((alpha >= 0) & (alpha <= upper))
    assert_allclose([part.sum() for part in np.split(y * alpha, [split])], totals, atol=1e-9)


def test_variables_that_share_a_row_share_its_kernel_values():
    X, _ = blobs(1000)
    z, rows = np.sin(X.sum(axis=1)), np.tile(np.arange(1000), 2)
    problem = RBF(0.5), np.repeat([1, -1], 1000), 0.1 - np.append(z, -z), 3, 0
    _, shared = solve(X, *problem, rows, shrinking=False)
    _, copied = solve(X[rows], *problem, shrinking=False)
    assert shared["dual_objective"] == pytest.approx(copied["dual_objective"], rel=1e-5)
    assert shared["kernel_evaluations"] < 0.7 * copied["kernel_evaluations"]


def test_two_sums_with_distant_multipliers_take_no_more_steps():
    X, _ = blobs(300)
    problem = X, RBF(0.5), np.repeat([-1, 1], 150)
    near, far = (solve(*problem, p, 1, 0.4, split=150, tol=1e-8)[1] for p in (0, 1e5))
    assert STATUSES[far["status"]] == "converged"
    assert far["n_iter"] < 2 * near["n_iter"] < 40_000


def test_problems_with_different_rules_share_a_batch_and_keep_their_bits():
    X, labels = blobs(200)
    X, y = X[np.argsort(-labels)], np.sort(2 * labels - 1)[::-1]
    gram, split = gram_of(X, RBF(0.5)), int(labels.sum())
    alpha, gradient, _, _ = gram.solve(problem_of(y, -1, 1, 0))
    row, warm = np.argmax(alpha * (alpha < 0.5)), {"start": StartRule.GRADIENT}
    problems = [
        problem_of(y, -1, 1, 0),
        problem_of(y, -1, 2, alpha, stop=StopRule.ESTIMATED_GAP, **warm),
        problem_of(
            y, -1, np.arange(200) != row, alpha, stop=StopRule.SIGN, held_out_row=row, **warm
        ),
        problem_of(y, 0, 1, 0, split=split, totals=(40, -40), stop=StopRule.RELATIVE_GAP),
        problem_of(abs(y), 0, 1, 0, totals=(20, 0), bias=BiasRule.UPPER),
    ]
    problems = [problem._replace(gradient=gradient) for problem in problems]
    batch = Problems(*map(np.concatenate, zip(*problems, strict=True)))
    together = gram.solve(batch._replace(starts=200 * np.arange(6)), threads=2)
    alone = [gram.solve(problem) for problem in problems]
    assert_array_equal(together.alpha, np.concatenate([each.alpha for each in alone]))
    assert together.records.tobytes() == b"".join(each.records.tobytes() for each in alone)
    assert np.isnan(together.records["proven_gap"]).tolist() == [False, True, False, False, False]
    assert STATUSES[together.records["status"][2]] == "sign_proven"
    assert not together.records["cause"].any()


@pytest.mark.parametrize(
    ("cause", "options"),
    [
        ("gap_at_rounding", {"p": -1, "upper": 1, "tol": 1e-30}),
        ("huge_coefficients", {"p": -1, "upper": 1e18}),
        (
            "zero_w",
            {"p": 0, "upper": 1, "split": 70, "totals": (7, -7), "stop": StopRule.RELATIVE_GAP},
        ),
    ],
)
def test_a_precision_limit_names_its_cause(cause, options):
    """Whether its rival shows first is a matter of rounding, so each gets many tries."""
    rival = {"huge_coefficients": "gap_at_rounding", "zero_w": "zero_margin"}.get(cause, cause)
    problems = np.random.default_rng(0).normal(size=(40, 140, 2))
    y = np.repeat([1, -1], 70)
    records = [solve(X, Linear(), y=y, alpha=0, **options)[1] for X in problems]
    assert all(STATUSES[one["status"]] == "precision_limit" for one in records)
    assert {cause} <= {CAUSES[one["cause"]] for one in records} <= {cause, rival}


@pytest.mark.parametrize(
    "fault",
    [
        {"alpha": np.nan},
        {"alpha": -1},
        {"upper": np.inf},
        {"rows": [0, 2]},
        {"split": 3},
        {"held_out_row": 2},
        {"start": StartRule.GRADIENT},
    ],
)
def test_the_binding_refuses_what_the_core_cannot_read(fault):
    problem = {"y": [1, -1], "p": -1, "upper": 1, "alpha": 0} | fault
    with pytest.raises(ValueError, match="Inconsistent"):
        solve(np.eye(2), Linear(), **problem)
