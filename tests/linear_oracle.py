"""Audits linear machines in exact arithmetic, sharing no code with the product."""

from fractions import Fraction
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.testing import assert_allclose
from sklearn.base import is_classifier, is_regressor

from tests.kernels.formulas import dense

exact = np.vectorize(Fraction, otypes=[object])
EPSILON = Fraction(np.finfo(float).eps)


class Problem(NamedTuple):
    """Maximise target'beta - |X'beta|^2 / 2 within bounds. Each part keeps its sum."""

    X: np.ndarray
    target: np.ndarray
    beta: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    parts: list
    tol: float
    w: np.ndarray


def _bounded(beta, bounds):
    """Bounds that the coefficients give only up to rounding become theirs."""
    assert (beta * bounds >= 0).all()
    assert (np.abs(beta) <= np.abs(bounds) * (1 + 1e-10)).all()
    bounds = np.where(np.abs(beta) >= np.abs(bounds) * (1 - 1e-12), beta, bounds)
    return exact(beta), exact(np.minimum(bounds, 0)), exact(np.maximum(bounds, 0))


def _pairs(model, X, y, weights):
    labels, count = np.searchsorted(model.classes_, y), len(model.classes_)
    sign, weights = -1 if count == 2 else 1, weights * model.class_weight_[labels]
    coefficients = np.zeros((count - 1, len(X)))
    coefficients[:, model.support_] = sign * dense(model.dual_coef_)
    for (i, j), w in zip(combinations(range(count), 2), sign * dense(model.coef_), strict=True):
        rows = np.isin(labels, [i, j]) & (weights > 0)
        beta = np.where(labels == i, coefficients[j - 1], coefficients[i])[rows]
        signs, own = np.where(labels[rows] == i, 1.0, -1.0), weights[rows]
        target, parts, C = signs, [signs != 0], getattr(model, "C", None)
        if C is None:
            target, parts = 0 * signs, [signs > 0, signs < 0]
            C = np.abs(beta).sum() / (model.nu * own.sum())
        assert abs(beta.sum()) <= 1e-10 * np.abs(beta).sum()
        variables = _bounded(beta, signs * C * own)
        yield Problem(X[rows], exact(target), *variables, parts, model.tol, w)


def problems_of(model, X, y, weights):
    X = exact(dense(X))
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, float)
    if is_classifier(model):
        return list(_pairs(model, X, y, weights))
    beta, rows, (w,) = np.zeros(len(X)), weights > 0, dense(model.coef_)
    beta[model.support_] = dense(model.dual_coef_)[0]
    X, beta, weights = X[rows], beta[rows], weights[rows]
    if not is_regressor(model):  # half of the ball's problem
        variables = _bounded(beta, weights / (model.nu * weights.sum()))
        return [Problem(X, (X * X).sum(axis=1) / 2, *variables, [weights > 0], model.tol / 2, w)]
    y, signs = np.asarray(y, float)[rows], np.repeat([1, -1], len(X))
    tol = model.tol * min(1, np.sqrt(np.cov(y, aweights=weights, bias=True)) or 1)
    target = np.tile(exact(y) - Fraction(np.median(y)), 2)
    target -= signs.astype(object) * Fraction(getattr(model, "epsilon", 0))
    assert abs(beta.sum()) <= 1e-10 * np.abs(beta).sum()
    beta = np.append(np.maximum(beta, 0), np.minimum(beta, 0))
    variables = _bounded(beta, signs * model.C * np.tile(weights, 2))
    parts = [signs > 0, signs < 0] if hasattr(model, "nu") else [signs != 0]
    return [Problem(np.vstack([X, X]), target, *variables, parts, tol, w)]


def kkt_gap(problem, w):
    gradient = problem.target - problem.X @ w
    grows, shrinks = problem.beta < problem.upper, problem.beta > problem.lower
    return max(
        max(gradient[part & grows], default=-np.inf) - min(gradient[part & shrinks], default=np.inf)
        for part in problem.parts
    )


def _gap_and_size(problem):
    """The duality gap of w, the part of it that comes from w, and the objective's size.

    The gap takes the best multipliers, and excuses the rounding of the dual coefficients.
    """
    X, target, beta, lower, upper, parts, _, w = problem
    w, own = exact(w), beta @ X
    apart = np.maximum(np.abs(w - own) - 4 * EPSILON * (np.abs(beta) @ np.abs(X)), 0)
    gradient, gap = target - X @ w, apart @ apart / 2
    for part in parts:
        order = np.flatnonzero(part)[np.argsort(gradient[part])[::-1]]
        filled = lower[order].sum() + np.cumsum(upper[order] - lower[order])
        last = min(np.searchsorted(filled, beta[part].sum()), len(order) - 1)
        multiplier = gradient[order[last]]
        excess = gradient[part] - multiplier
        gap += (excess * (np.where(excess > 0, upper[part], lower[part]) - beta[part])).sum()
    return gap, apart @ apart / 2, abs(target @ beta - w @ w / 2 + gap)


def assert_linear_certificate(model, X, y=None, sample_weight=None, limit=np.inf):
    """What the certificate claims holds, and the model's outputs are those of its `coef_`."""
    certificate, problems = model.certificate_, problems_of(model, X, y, sample_weight)
    is_ball = hasattr(model, "radius_")
    assert certificate.converged
    for part, problem in zip(certificate.parts or [certificate], problems, strict=True):
        if not part.refined:
            assert kkt_gap(problem, problem.beta @ problem.X) <= min(
                problem.tol, limit / (1 + is_ball)
            )
            continue
        gap, of_w, size = _gap_and_size(problem)
        assert gap <= model.tol * (max(1, size) if hasattr(model, "C") else size)
        assert of_w <= model.tol * size
        assert is_ball or kkt_gap(problem, exact(problem.w)) <= problem.tol
    X, W = exact(dense(X)), exact(dense(model.coef_))
    if is_ball:
        expected = model.radius_**2 - ((X - W) ** 2).sum(axis=1).astype(float)
        reach = np.abs(X - W).astype(float) @ np.abs(dense(model.coef_)[0])
        allowed = model.tol + 1e-9 * (np.abs(expected) + model.radius_**2) + 1e-15 * reach
        assert (np.abs(model.decision_function(X.astype(float)) - expected) <= allowed).all()
        return
    expected = (X @ W.T + exact(model.intercept_)).astype(float)
    if is_regressor(model):
        found = model.predict(X.astype(float))
    else:
        shape, model.decision_function_shape = model.decision_function_shape, "ovo"
        found, model.decision_function_shape = model.decision_function(X.astype(float)), shape
    atol = model.tol + 1e-15 * np.abs(model.intercept_).max()
    assert_allclose(found.reshape(expected.shape), expected, rtol=1e-9, atol=atol)
