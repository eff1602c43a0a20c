"""The mathematics in plain NumPy float64, sharing no code with the product."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)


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
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    if name == "linear":
        return A @ B.T
    argument = gamma * (A @ B.T) + coef0
    return np.tanh(argument) if name == "sigmoid" else argument**degree


def against_support(model, X):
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


def kkt_gap(v, beta, lower, upper):
    return v[beta < upper].max(initial=-np.inf) - v[beta > lower].min(initial=np.inf)


class Audit(NamedTuple):
    kkt_gap: float
    duality_gap: float
    dual_objective: float


def audit(model, X, y, sample_weight=None):
    """Asserts that each pair is feasible, and recomputes its certificate from the model alone."""
    labels = np.searchsorted(model.classes_, y)
    weights = 1.0 if sample_weight is None else np.asarray(sample_weight, float)
    bounds = model.C * model.class_weight_[labels] * weights
    K = against_support(model, X)
    assert np.array_equal(labels[model.support_], np.sort(labels[model.support_]))
    audits = []
    for i, j, coefficients, b in pair_models(model):
        rows = ((labels == i) | (labels == j)) & (bounds > 0)
        everywhere = np.zeros(len(labels))
        everywhere[model.support_] = coefficients
        assert not everywhere[~rows].any()
        beta, C, signs = everywhere[rows], bounds[rows], np.where(labels[rows] == i, 1.0, -1.0)
        assert np.all((signs * beta >= 0) & (signs * beta <= C))
        assert abs(beta.sum()) <= 1e-10 * np.abs(beta).sum()

        f = K[rows] @ coefficients
        gap = kkt_gap(signs - f, beta, np.minimum(signs * C, 0), np.maximum(signs * C, 0))
        dual = signs @ beta - beta @ f / 2
        primal = beta @ f / 2 + C @ np.maximum(0, 1 - signs * (f + b))
        audits.append(Audit(gap, (primal - dual) / max(1, abs(primal)), dual))
    return audits


def assert_certified(model, X, y, sample_weight=None):
    assert model.certificate_.converged
    assert max(part.kkt_gap for part in audit(model, X, y, sample_weight)) <= model.tol


def assert_identical(first, second):
    for name in ("support_", "n_support_", "intercept_", "n_iter_"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), err_msg=name)
    np.testing.assert_array_equal(dense(first.dual_coef_), dense(second.dual_coef_))
