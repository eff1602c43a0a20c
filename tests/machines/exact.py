"""Ridge regression and PCA in 120-digit arithmetic, which no scaling of the columns can disturb."""

from decimal import Decimal, localcontext
from functools import wraps

import numpy as np

decimals = np.vectorize(lambda value: Decimal(float(value)), [object])


def precisely(function):
    @wraps(function)
    def wrapped(*arguments):
        with localcontext(prec=120):
            return function(*arguments)

    return wrapped


@precisely
def gram(X, factors=1.0, rest=0.0):
    """Of dot products with a factor for each column, plus a matrix."""
    X = decimals(X)
    return X * decimals(factors) @ X.T + decimals(rest)


@precisely
def distances(K):
    return np.sqrt((K.diagonal()[:, None] + K.diagonal() - 2 * K).astype(float).clip(0))


def inverse(matrix):
    work = np.hstack([matrix, decimals(np.eye(len(matrix)))])
    for place in range(len(work)):
        row = work[place] / work[place, place]
        work -= np.outer(work[:, place], row)
        work[place] = row
    return work[:, len(work) :]


@precisely
def ridge(K, Y, alpha, weights):
    """From the first rows: all rows' predictions, the coefficients, and the held-out residuals."""
    count = len(Y)
    G = inverse(K[:count, :count] + np.diag(Decimal(float(alpha)) / decimals(weights)))
    a = G @ decimals(Y)
    return [M.astype(float) for M in (K[:, :count] @ a, a, (a.T / G.diagonal()).T)]


def linear_ridge(X, y, alpha, weights):
    """The rows' predictions and held-out residuals, from the normal equations. For any sizes."""
    with localcontext(prec=1300):
        X, y, weights = decimals(X), decimals(y), decimals(weights)
        turned = X @ inverse(X.T * weights @ X + decimals(alpha * np.eye(X.shape[1])))
        fitted, leverages = turned @ (X.T @ (weights * y)), (turned * X).sum(axis=1) * weights
        return fitted.astype(float), ((y - fitted) / (1 - leverages)).astype(float)


def eigenpairs(A):
    """By Jacobi's rotations, from the largest down."""
    A, V = A.copy(), decimals(np.eye(len(A)))
    small = np.abs(A).max() * Decimal("1e-80")
    while np.abs(np.triu(A, 1)).max() > small:
        for p, q in zip(*np.triu_indices(len(A), 1), strict=True):
            if abs(A[p, q]) > small:
                ratio = (A[q, q] - A[p, p]) / (2 * A[p, q])
                tangent = (1 / (abs(ratio) + (ratio**2 + 1).sqrt())).copy_sign(ratio)
                turn = np.array([[1, tangent], [-tangent, 1]]) / (tangent**2 + 1).sqrt()
                A[:, [p, q]], V[:, [p, q]] = A[:, [p, q]] @ turn, V[:, [p, q]] @ turn
                A[[p, q]] = turn.T @ A[[p, q]]
    order = np.argsort(-A.diagonal())
    return A.diagonal()[order], V[:, order]


@precisely
def components(K, count, wanted, centred=True):
    """From the first rows: the leading eigenvalues, and all rows' components up to sign."""
    K = K[:, :count]
    if centred:
        K = K - K[:count].sum(axis=0) / count
        K = K - K.sum(axis=1)[:, None] / count
    values, vectors = eigenpairs(K[:count])
    values, vectors = values[:wanted], vectors[:, :wanted]
    return values.astype(float), (K @ vectors / np.sqrt(values)).astype(float)
