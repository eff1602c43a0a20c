"""Random kernels, each with a formula for its matrix that keeps the precision of the rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastsvm import kernels

NAMES = ["rbf"] * 6 + ["linear"] * 4 + ["poly"] * 3 + ["sigmoid", "precomputed"] * 2
NAMES += ["laplacian", "matern", "sum", "product", "function"]


class Kernel(NamedTuple):
    name: str
    params: dict
    formula: Callable
    is_convex: bool = True


def distances(X, power=2):
    return np.array([(np.abs(X - x) ** power).sum(axis=1) for x in X])


def draw_kernel(rng, X):
    """Its parameters lie some decades either side of what suits the rows."""
    name, degree = str(rng.choice(NAMES)), int(rng.choice([1, 2, 2, 3, 3, 4, 5]))
    coef0 = float(rng.choice([0, 0, 1, 1, 0.1, 10, -1]))
    width = float(10 ** rng.normal(0, 1.2) / (X.var(axis=0).sum() or 1))
    slope = float(10 ** rng.normal(-0.3, 0.7) / ((X**2).sum(axis=1).mean() or 1))

    def rbf(X):
        return np.exp(-width * distances(X))

    def affine(X, constant=coef0):
        return slope * (X @ X.T) + constant

    def matern(X):
        r = np.sqrt(3 * distances(X)) / width**-0.5
        return (1 + r) * np.exp(-r)

    def product(X):
        K = affine(X, 1) ** 2
        return rbf(X) * K / np.sqrt(np.outer(K.diagonal(), K.diagonal()))

    named = {"kernel": name, "gamma": slope, "coef0": coef0}
    if name == "rbf":
        return Kernel(name, {"kernel": name, "gamma": width}, rbf)
    if name == "poly":
        return Kernel(name, named | {"degree": degree}, lambda X: affine(X) ** degree, coef0 >= 0)
    if name == "sigmoid":
        return Kernel(name, named, lambda X: np.tanh(affine(X)), False)
    size, quadratic = 10 ** rng.normal(0, 2), kernels.Polynomial(degree=2, gamma=slope)
    kernel, formula = {
        "linear": (name, lambda X: X @ X.T),
        "precomputed": (name, lambda X: size * rbf(X)),
        "laplacian": (
            kernels.Laplacian(width**0.5),
            lambda X: np.exp(-(width**0.5) * distances(X, 1)),
        ),
        "matern": (kernels.Matern(length_scale=width**-0.5), matern),
        "sum": (kernels.RBF(width) + slope * kernels.Linear(), lambda X: rbf(X) + affine(X, 0)),
        "product": (kernels.RBF(width) * kernels.normalize(quadratic), product),
        "function": (lambda A, B: (slope * (A @ B.T) + 1) ** 2, lambda X: affine(X, 1) ** 2),
    }[name]
    return Kernel(name, {"kernel": kernel}, formula)
