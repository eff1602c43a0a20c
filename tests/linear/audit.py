"""Audits LinearSVC and LinearSVR with an interior-point method, sharing no code with them."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.base import is_classifier

from fastsvm import LinearSVC, LinearSVR
from tests.kernels.formulas import dense

FORMULATIONS = {
    "squared hinge": LinearSVC,
    "hinge": partial(LinearSVC, loss="hinge"),
    "l1": partial(LinearSVC, penalty="l1"),
    "absolute": LinearSVR,
    "squared": partial(LinearSVR, loss="squared_epsilon_insensitive"),
}
each_formulation = pytest.mark.parametrize("make", FORMULATIONS.values(), ids=FORMULATIONS)
ROUNDING = 1e-12  # of an objective


class Problem(NamedTuple):
    """Minimise the penalty of w, plus the costs times max(0, b - A w) or its square."""

    A: np.ndarray
    b: np.ndarray
    costs: np.ndarray
    squared: bool
    l1: bool

    def primal(self, w):
        w = np.longdouble(w)
        slack = np.maximum(0, self.b - self.A @ w)
        return (np.abs(w).sum() if self.l1 else w @ w / 2) + self.costs @ slack ** (
            1 + self.squared
        )

    def noise(self, w):
        """How far float64's rounding of the rows' values may move the objective."""
        errors = 1e-15 * (np.abs(self.A) @ np.abs(w) + np.abs(self.b))
        slack = np.maximum(0, self.b - self.A @ w + errors)
        return self.costs @ (errors * (2 * slack if self.squared else slack > 0))

    def dual(self, alpha):
        """A lower bound on the optimum, from any multipliers: they are first made feasible."""
        alpha = np.longdouble(alpha).clip(0, np.inf if self.squared else self.costs)
        w = alpha @ self.A
        alpha = alpha / max(1, np.abs(w).max()) if self.l1 else alpha
        loss = self.squared * (alpha**2 / self.costs).sum() / 4
        return self.b @ alpha - loss - (0 if self.l1 else w @ w / 2)

    def solve(self):
        """w and the multipliers. The variables are w, the slacks, and under l1 bounds on |w|."""
        (n, d), eye, zeros = self.A.shape, np.eye, np.zeros
        if d > n and not self.l1:  # w lies in the span of the rows
            Q, R = np.linalg.qr(self.A.T)
            w, alpha = self._replace(A=R.T).solve()
            return Q @ w, alpha
        units = np.abs(self.A).max(axis=0).clip(1)
        u = d * self.l1
        G = [[self.A / units, eye(n), zeros((n, u))]]
        G += [[zeros((n, d)), eye(n), zeros((n, u))]] * (not self.squared)
        G += [[sign * eye(d), zeros((d, n)), eye(d)] for sign in (1, -1)] * self.l1
        G = np.block(G)
        H = np.r_[(not self.l1) * units**-2.0, 2 * self.squared * self.costs, zeros(u)]
        q = np.r_[zeros(d), (not self.squared) * self.costs, 1 / units[:u]]
        steps = [*_interior_points(H, q, G, np.r_[self.b, zeros(len(G) - n)])]
        best = min((z[:d] / units for z, _ in steps), key=self.primal)
        return best, max((multipliers[:n] for _, multipliers in steps), key=self.dual)


def _interior_points(H, q, G, h):
    """The iterates of a primal-dual method for z'Hz / 2 + q'z over G z >= h, with H diagonal."""
    z, s = np.zeros(len(H)), np.full(len(h), max(1, np.abs(h).max()))
    m = np.full(len(h), max(1, q.max(), H.max()))
    yield z, m
    for _ in range(60):
        if s @ m < 1e-14 * abs(z @ (H * z) / 2 + q @ z):
            return
        with np.errstate(all="ignore"):
            aim = s @ m / len(h) / 10 / s - m / s * (G @ z - s - h)
            try:
                dz = np.linalg.solve(np.diag(H) + G.T * (m / s) @ G, G.T @ aim - H * z - q)
            except np.linalg.LinAlgError:
                return
            ds, dm = G @ (z + dz) - s - h, aim - m - m / s * (G @ dz)
            step = 1 / max(1, np.max(-ds / s) / 0.99, np.max(-dm / m) / 0.99)
            z, s, m = z + step * dz, s + step * ds, m + step * dm
        if not np.isfinite(np.r_[z, s, m]).all():
            return
        yield z, m


def _class_weights(model, y, weights):
    totals = np.array([weights[y == name].sum() for name in model.classes_])
    if model.class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals, totals, np.inf)
    return np.array([(model.class_weight or {}).get(name, 1) for name in model.classes_.tolist()])


def problems_of(model, X, y, weights=None):
    """Each hyperplane's problem as scikit-learn documents it, with the model's own w."""
    X, y, W = np.float64(dense(X)), np.asarray(y), np.atleast_2d(dense(model.coef_))
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    if model.fit_intercept:
        X = np.c_[X, np.full(len(X), model.intercept_scaling)]
        W = np.c_[W, model.intercept_ / model.intercept_scaling]
    kind = model.loss.startswith("squared"), getattr(model, "penalty", "") == "l1"
    X, y, weights = (array[weights > 0] for array in (X, y, weights))
    if not is_classifier(model):
        b, costs = np.r_[1.0 * y, -1.0 * y] - model.epsilon, model.C * np.tile(weights, 2)
        return [(Problem(np.r_[X, -X], b, costs, *kind), W[0])]
    factors, found = _class_weights(model, y, weights), []
    for place, w in enumerate(W, start=len(W) == 1):
        signs = np.where(y == model.classes_[place], 1, -1)
        costs = model.C * weights * np.where(signs > 0, factors[place], len(W) > 1 or factors[0])
        found.append((Problem(signs[:, None] * X, np.ones(len(y)), costs, *kind), w))
    return found


def assert_true_certificate(model, X, y, weights=None, by_dual=False):
    """Its objectives are the model's and a lower bound, whether it converged or not.

    `by_dual` proves the gap from an independent dual point, which needs well-scaled data.
    """
    parts = model.certificate_.parts or [model.certificate_]
    for part, (problem, w) in zip(parts, problems_of(model, X, y, weights), strict=True):
        primal, (best, alpha) = problem.primal(w), problem.solve()
        assert part.dual_objective <= min(primal, problem.primal(best)) * (1 + ROUNDING)
        gap, noise = primal - part.dual_objective, problem.noise(w)
        assert abs(gap - part.duality_gap * primal) <= ROUNDING * primal + noise
        assert (
            max(gap - model.tol * primal, part.duality_gap - model.tol) <= 0 or not part.converged
        )
        if by_dual and part.converged:
            assert primal - max(problem.dual(alpha), 0) <= model.tol * primal


def assert_certified(model, X, y, weights=None, by_dual=False):
    assert model.certificate_.converged
    assert_true_certificate(model, X, y, weights, by_dual)


def assert_values(model, X):
    """Its outputs are those of its attributes, to float64's rounding."""
    X, W = np.longdouble(dense(X)), np.atleast_2d(dense(model.coef_)).T
    found = getattr(model, "decision_function", model.predict)(X.astype(float))
    errors = np.abs(found.reshape(len(X), -1) - (X @ W + model.intercept_))
    assert np.all(errors <= 1e-14 * (np.abs(X) @ np.abs(W) + np.abs(model.intercept_)) + 1e-300)
