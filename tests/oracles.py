"""The mathematics in plain NumPy float64, sharing no code with the product."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier, is_regressor

from tests.kernels.formulas import dense, evaluate
from tests.linear_oracle import assert_linear_certificate


def _squared_distances(A, B, gamma):
    """Of many wide rows from their products, if a kernel value then loses only a few bits."""
    if A.shape[1] >= 100 and A.size * len(B) > 1e7:
        first, second = (np.einsum("ij,ij->i", M, M, dtype=float) for M in (A, B))
        if gamma * max(first.max(), second.max()) < 4:
            squares = -2 * np.asarray(A, float) @ np.asarray(B, float).T
            squares += first[:, None]
            squares += second
            return squares
    return cdist(A, B, "sqeuclidean")


def kernel_matrix(name, A, B, gamma=1.0, coef0=0.0, degree=3):
    if sparse.issparse(A) and sparse.issparse(B):
        used = np.union1d(A.indices, B.indices)
        A, B = (
            sparse.csr_array(
                (M.data, np.searchsorted(used, M.indices), M.indptr), (M.shape[0], len(used))
            )
            for M in (A, B)
        )
    A, B = dense(A), dense(B)
    if name == "rbf":
        exponents = _squared_distances(A, B, gamma)
        return np.exp(np.multiply(exponents, -gamma, out=exponents), out=exponents)
    if name == "linear":
        return A @ B.T
    argument = gamma * (A @ B.T) + coef0
    return np.tanh(argument) if name == "sigmoid" else argument**degree


def against_support(model, X):
    """A kernel object learns from X, which must then be the training rows."""
    if callable(model.kernel):
        return evaluate(model.kernel_, X)[:, model.support_]
    if model.kernel == "precomputed":
        return dense(X)[:, model.support_]
    parameters = model.gamma_, model.coef0, model.degree
    return kernel_matrix(model.kernel, X, model.support_vectors_, *parameters)


def pair_models(model):
    """Each pair's classes, coefficients on all support vectors and constant, positive for i."""
    classes = len(model.classes_)
    sign = -1 if classes == 2 else 1
    coefficients = sign * dense(model.dual_coef_)
    owner = np.repeat(np.arange(classes), model.n_support_)
    for (i, j), b in zip(combinations(range(classes), 2), sign * model.intercept_, strict=True):
        yield i, j, coefficients[j - 1] * (owner == i) + coefficients[i] * (owner == j), b


def pair_values(model, X):
    K = against_support(model, X)
    return np.column_stack([K @ beta + b for _, _, beta, b in pair_models(model)])


def kkt_gap(gradient, beta, lower, upper):
    """The violation of the maximal violating pair. The gradient is the dual objective's in beta."""
    return gradient[beta < upper].max(initial=-np.inf) - gradient[beta > lower].min(initial=np.inf)


class Audit(NamedTuple):
    kkt_gap: float
    duality_gap: float
    dual_objective: float


def _audit(gap, primal, dual):
    return Audit(gap, 1.0 if np.isinf(primal) else (primal - dual) / max(1, abs(primal)), dual)


def _snapped(alpha, upper, rounding=1e-10):
    """For bounds that a model's coefficients give only up to rounding."""
    assert np.all((alpha >= 0) & (alpha <= upper * (1 + rounding)))
    return np.where(alpha >= upper * (1 - rounding), upper, alpha)


def _audit_pair(model, beta, signs, weights, f, b):
    alpha, square, slack = signs * beta, beta @ f, np.maximum(0, 1 - signs * (f + b))
    assert abs(beta.sum()) <= 1e-10 * alpha.sum()
    if hasattr(model, "nu"):
        C = weights * alpha.sum() / (model.nu * weights.sum())
        alpha, gradient = _snapped(alpha, C), -signs * f
        gap = max(kkt_gap(gradient[own], alpha[own], 0, C[own]) for own in (signs > 0, signs < 0))
        return _audit(gap, square / 2 - alpha.sum() + C @ slack, -square / 2)
    C = model.C * weights
    alpha = _snapped(alpha, C, 1e-15)
    gap = kkt_gap(signs - f, signs * alpha, np.minimum(signs * C, 0), np.maximum(signs * C, 0))
    if np.isinf(model.C):
        nearest = np.min(signs * (f + b))
        primal = square / 2 / nearest**2 if nearest > 0 else np.inf
    else:
        primal = square / 2 + C @ slack
    return _audit(gap, primal, alpha.sum() - square / 2)


def _audit_classifier(model, K, y, weights, values):
    labels = np.searchsorted(model.classes_, y)
    weights = model.class_weight_[labels] * weights
    assert np.array_equal(labels[model.support_], np.sort(labels[model.support_]))
    for pair, (i, j, coefficients, b) in enumerate(pair_models(model)):
        rows = ((labels == i) | (labels == j)) & (weights > 0)
        beta = np.zeros(len(labels))
        beta[model.support_] = coefficients
        assert not beta[~rows].any()
        signs = np.where(labels[rows] == i, 1.0, -1.0)
        if abs(signs.sum()) == len(signs):
            assert not beta.any()
            yield Audit(0, 0, 0)
        else:
            f = (K @ coefficients)[rows] if values is None else values[rows, pair] - b
            yield _audit_pair(model, beta[rows], signs, weights[rows], f, b)


def _audit_regressor(model, beta, f, y, weights):
    C, errors = model.C * weights, np.abs(y - f - model.intercept_)
    assert np.all(np.abs(beta) <= C)
    # Only an uncertified nu-regression may have lost its sum among variables that cancel.
    certified = getattr(getattr(model, "certificate_", None), "converged", False)
    cancelled = C.sum() * (hasattr(model, "nu") and not certified)
    assert abs(beta.sum()) <= 1e-10 * (np.abs(beta).sum() + cancelled)
    up, down = np.maximum(beta, 0), np.minimum(beta, 0)
    dual = (y - np.median(y)) @ beta - beta @ f / 2
    if hasattr(model, "nu"):
        budget = model.nu * C.sum()
        assert np.abs(beta).sum() <= budget * (1 + 1e-10)
        gap = max(kkt_gap(y - f, up, 0, C), kkt_gap(y - f, down, -C, 0))
        if np.abs(beta).sum() < budget * (1 - 1e-6):  # only a closed tube may leave some unspent
            gap = max(gap, kkt_gap(y - f, beta, -C, C))
        # The loss is convex in epsilon, and turns where the rows outside the tube weigh the budget.
        order = np.argsort(-errors)
        turn = np.searchsorted(np.cumsum(C[order]), budget)
        tubes = np.append(errors[order[max(turn - 1, 0) : turn + 2]], 0)
        loss = min(budget * tube + C @ np.maximum(0, errors - tube) for tube in tubes)
        return _audit(gap, beta @ f / 2 + loss, dual)
    gradient = np.concatenate([y - f - model.epsilon, y - f + model.epsilon])
    gap = kkt_gap(gradient, np.append(up, down), np.append(0 * C, -C), np.append(C, 0 * C))
    primal = beta @ f / 2 + C @ np.maximum(0, errors - model.epsilon)
    return _audit(gap, primal, dual - model.epsilon * np.abs(beta).sum())


def _audit_detector(model, alpha, f, squares, weights):
    total = model.nu * weights.sum()
    if hasattr(model, "radius_"):
        assert abs(alpha.sum() - 1) < 1e-10
        upper, distances = weights / total, squares - 2 * f + alpha @ f
        primal = -model.offset_[0] + upper @ np.maximum(0, distances + model.offset_[0])
        gap = kkt_gap(squares - 2 * f, _snapped(alpha, upper), 0, upper)
        return _audit(gap, primal, alpha @ (squares - f))
    assert abs(alpha.sum() / total - 1) < 1e-10
    assert np.all((alpha >= 0) & (alpha <= weights))
    rho = model.offset_[0]
    primal = alpha @ f / 2 - total * rho + weights @ np.maximum(0, rho - f)
    return _audit(kkt_gap(-f, alpha, 0, weights), primal, -alpha @ f / 2)


def kernel_diagonal(model, X):
    if callable(model.kernel):
        return evaluate(model.kernel_, X).diagonal()
    if model.kernel == "precomputed":
        return np.diag(X)
    parameters = model.gamma_, model.coef0, model.degree
    X = dense(X)
    parts = (X[first : first + 32] for first in range(0, len(X), 32))
    return np.hstack([kernel_matrix(model.kernel, x, x, *parameters).diagonal() for x in parts])


def audit(model, X, y=None, sample_weight=None):
    """Asserts that the model is feasible, and recomputes each of its certificates."""
    diagonal = None if is_classifier(model) or is_regressor(model) else kernel_diagonal(model, X)
    return audit_values(model, against_support(model, X), diagonal, y, sample_weight)


def audit_values(model, K, diagonal, y=None, sample_weight=None, values=None):
    """`audit`, from the kernel's values against the support vectors, in their own precision.

    `values` are a classifier's or regressor's own outputs, a column a pair, to use for the sums.
    """
    weights = np.ones(len(K)) if sample_weight is None else np.asarray(sample_weight, float)
    if is_classifier(model):
        return list(_audit_classifier(model, K, y, weights, values))
    beta, rows = np.zeros(len(K)), weights > 0
    beta[model.support_] = dense(model.dual_coef_)[0]
    assert not beta[~rows].any()
    beta, f = beta[rows], (K @ beta[model.support_])[rows]
    if is_regressor(model):
        f = f if values is None else values[rows, 0] - model.intercept_
        return [_audit_regressor(model, beta, f, np.asarray(y, float)[rows], weights[rows])]
    return [_audit_detector(model, beta, f, diagonal[rows], weights[rows])]


def assert_certified(model, X, y=None, sample_weight=None):
    assert model.certificate_.converged
    if not model.certificate_.refined:
        gap = max(part.kkt_gap for part in audit(model, X, y, sample_weight))
        if gap <= model.tol:
            return
        # A linear certificate can be right where this audit's own sums round by more than tol.
        assert model.kernel == "linear", gap
    assert_linear_certificate(model, X, y, sample_weight)


def outputs(model, X):
    """All the real numbers that a model gives for some rows."""
    values = getattr(model, "decision_function", model.predict)(X)
    return (
        np.column_stack([values, model.predict_proba(X)])
        if hasattr(model, "predict_proba")
        else values
    )


def assert_identical(first, second):
    for name in ("support_", "n_support_", "intercept_", "n_iter_"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), err_msg=name)
    np.testing.assert_array_equal(dense(first.dual_coef_), dense(second.dual_coef_))
