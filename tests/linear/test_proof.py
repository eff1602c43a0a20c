"""What `converged` promises under the L2 penalty, against optima in exact arithmetic."""

import warnings
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from fastsvm import LinearSVC, LinearSVR
from tests.linear.audit import FORMULATIONS

pytestmark = pytest.mark.numerical
exact = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])


def solved(matrix, sides):
    """None if a matrix that is semidefinite is singular."""
    system = np.c_[matrix, sides]
    for k in range(len(system)):
        if not system[k, k]:
            return None
        row = system[k] / system[k, k]
        system = system - np.outer(system[:, k], row)
        system[k] = row
    return system[:, -1]


def least_objective(A, b, C, squared, two_sided):
    """From the multipliers that meet the optimality conditions, among all choices of bounds."""
    Q = A @ A.T + np.eye(len(A), dtype=int) * (Fraction(squared) / (2 * C))
    lower = -C if two_sided else Fraction(0)
    bounds = [None, lower, C] if not squared else [None] if two_sided else [None, lower]
    for choice in product(bounds, repeat=len(A)):
        free = np.array([bound is None for bound in choice])
        alpha = np.array([bound or Fraction(0) for bound in choice])
        if (inside := solved(Q[free][:, free], (b - Q @ alpha)[free])) is None:
            continue
        alpha[free] = inside
        slopes = b - Q @ alpha
        is_feasible = all(inside >= (-np.inf if squared and two_sided else lower)) and (
            squared or all(inside <= C)
        )
        if is_feasible and all(np.where(alpha == lower, -slopes, slopes) >= 0):
            return b @ alpha - alpha @ Q @ alpha / 2
    raise AssertionError


@given(
    st.sampled_from(["squared hinge", "hinge", "absolute", "squared"]),
    st.sampled_from([0, 1.7e9, 1.7e12, 1.7e18]),
    st.integers(-6, 6),
    st.integers(-4, 6),
    st.sampled_from([1.0, 0.3, 1e5 / 3]),
    st.sampled_from([1e-2, 1e-4, 1e-10]),
    st.integers(0, 2**31),
)
def test_the_gap_is_within_tol_in_exact_arithmetic(name, time, unit, power, bias, tol, seed):
    rng, C = np.random.default_rng(seed), 10.0**power
    X = np.c_[rng.normal(size=(4, 1 + seed % 3)) * 10.0**unit, time * rng.uniform(1, 1.02, 4)]
    model = FORMULATIONS[name](C=C, intercept_scaling=bias, tol=tol)
    is_regression, squared = isinstance(model, LinearSVR), name.startswith("squared")
    y = rng.normal(size=4) if is_regression else np.array([-1, 1, -1, 1])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        certificate = model.fit(X, y).certificate_
    A = exact(np.c_[X, np.full(4, bias)] * (1 if is_regression else y[:, None]))
    b = exact(y if is_regression else np.ones(4))
    w = np.r_[exact(model.coef_.ravel()), exact(model.intercept_) / Fraction(bias)]
    residuals = np.abs(b - A @ w) if is_regression else np.maximum(b - A @ w, 0)
    primal = w @ w / 2 + Fraction(C) * (residuals ** (1 + squared)).sum()
    gap = primal - least_objective(A, b, Fraction(C), squared, is_regression)
    is_exact_fit = not squared and primal < 1 and residuals.max() <= 1e-10 * np.abs(b).mean()
    assert gap <= Fraction(tol) * (1 if is_exact_fit else primal) or not certificate.converged


def test_an_objective_that_underflows_proves_nothing():
    X = np.random.default_rng(0).normal(size=(20, 2))
    with pytest.warns(ConvergenceWarning):
        LinearSVR(loss="squared_epsilon_insensitive").fit(X, 1e-170 * X[:, 0])


def test_an_exact_fit_converges_though_rounding_is_most_of_its_objective():
    X = 1e9 * np.random.default_rng(0).normal(size=(200, 3))
    model = LinearSVR().fit(X, X @ [1e-9, 2e-9, 0])
    np.testing.assert_allclose(1e9 * model.coef_, [1, 2, 0], atol=1e-9)
    assert LinearSVC(loss="hinge").fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) == 1
