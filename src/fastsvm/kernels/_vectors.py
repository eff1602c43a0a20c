"""Kernels on vectors, dense or sparse."""

from typing import Any

import numpy as np

from fastsvm import _parameters as rules
from fastsvm._core.programs.graph import Node, as_steps, polynomial
from fastsvm._native import Floats, Matrix, Operation, Steps, diagonal
from fastsvm._parameters import parameter, with_parameters
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._scope import Scope, refuse_negatives

_PRODUCT = Steps(as_steps(Node(Operation.PRODUCT, input=0)))
LENGTH = rules.number("a number from 1e-150 to 1e150", lambda value: 1e-150 <= value <= 1e150)


def _product(scope: Scope) -> Node:
    return Node(Operation.PRODUCT, input=scope.vectors())


def euclidean(scope: Scope) -> Node:
    return Node(Operation.DISTANCE, input=scope.vectors())


def rbf(distance: Node, gamma: float) -> Node:
    return Node(Operation.RBF, distance, a=float(gamma))


def histograms(kernel: Kernel, scope: Scope) -> int:
    return scope.vectors("histograms", lambda X, _: refuse_negatives(X, kernel))


def unit_rows(X: Any, threads: int) -> Matrix:
    """Divides each row by its length. Rows of zeros stay as they are."""
    dense, X = isinstance(X, np.ndarray), X.astype(np.float64)
    values = X if dense else X.data

    def spread(each: Floats) -> Floats:
        return each[:, None] if dense else np.repeat(each, np.diff(X.indptr))

    if values.size:
        largest = abs(X).max(axis=1)
        # First by a power of two, which is exact, so that no square overflows or vanishes.
        exponents = np.frexp(largest if dense else largest.toarray().ravel())[1]
        np.ldexp(values, -spread(exponents), out=values)
        squares = diagonal(_PRODUCT, [X], threads)
        values /= spread(np.sqrt(np.where(squares > 0, squares, 1)))
    return X  # type: ignore[no-any-return]


class Linear(Kernel):
    """The linear kernel, x . z."""

    def _compile(self, scope: Scope) -> Node:
        return _product(scope)


@with_parameters
class Polynomial(Kernel):
    """The polynomial kernel, (gamma x . z + coef0) ** degree.

    Parameters
    ----------
    degree : int, default=3
        From 0 up.
    gamma : float, default=1.0
        From 0 up.
    coef0 : float, default=1.0
        If it is negative, the kernel is not Mercer.
    """

    degree: int = parameter(rules.DEGREE, default=3, kw_only=False)
    gamma: float = parameter(rules.FINITE_NON_NEGATIVE, default=1.0)
    coef0: float = parameter(rules.FINITE, default=1.0)

    def _compile(self, scope: Scope) -> Node:
        return polynomial(_product(scope), self.gamma, self.coef0, self.degree)

    @property
    def is_mercer(self) -> bool | None:
        return bool(self.coef0 >= 0 or self.degree == 0)


@with_parameters
class RBF(Kernel):
    """The radial basis function, exp(-gamma |x - z|^2).

    As with every kernel, `k(X, Y)`, `k.diag(X)` and `k.distance(X, Y)` evaluate it, and `+`, `*`,
    `**`, `exp`, `normalize` and `k.on(columns)` build others from it.

    Parameters
    ----------
    gamma : float, default=None
        How fast the value falls with the distance.
    sigma : float, default=None
        The width, for gamma = 1 / (2 sigma^2). Give one of the two, or neither for gamma = 1.
    """

    gamma: float | None = parameter(rules.GAMMA, default=None, kw_only=False)
    sigma: float | None = parameter(rules.NONE.otherwise(LENGTH), default=None)

    def _check(self) -> None:
        super()._check()
        if self.gamma is not None and self.sigma is not None:
            raise ValueError(f"RBF takes gamma or sigma, not both. Got {self!r}.")

    def _gamma(self) -> float:
        if self.sigma is not None:
            return 1 / (2 * float(self.sigma) ** 2)
        return 1.0 if self.gamma is None else float(self.gamma)

    def _compile(self, scope: Scope) -> Node:
        return rbf(euclidean(scope), self._gamma())


@with_parameters
class Sigmoid(Kernel):
    """The sigmoid kernel, tanh(gamma x . z + coef0), which is not Mercer.

    Parameters
    ----------
    gamma : float, default=1.0
        From 0 up.
    coef0 : float, default=0.0
        Of either sign.
    """

    gamma: float = parameter(rules.FINITE_NON_NEGATIVE, default=1.0, kw_only=False)
    coef0: float = parameter(rules.FINITE, default=0.0)
    is_mercer = False

    def _compile(self, scope: Scope) -> Node:
        return Node(Operation.TANH, _product(scope), a=float(self.gamma), b=float(self.coef0))


class Cosine(Kernel):
    """The cosine, x . z / (|x| |z|), or 0 if either is the zero vector."""

    def _compile(self, scope: Scope) -> Node:
        return Node(Operation.PRODUCT, a=2.0, input=scope.vectors("unit", unit_rows))


@with_parameters
class Laplacian(Kernel):
    """The Laplacian kernel, exp(-gamma * the sum of |x_j - z_j|).

    Parameters
    ----------
    gamma : float, default=1.0
        From 0 up.
    """

    gamma: float = parameter(rules.FINITE_NON_NEGATIVE, default=1.0, kw_only=False)

    def _compile(self, scope: Scope) -> Node:
        return rbf(Node(Operation.MANHATTAN, input=scope.vectors()), self.gamma)


@with_parameters
class ChiSquared(Kernel):
    """The chi-squared kernel, exp(-gamma * the sum of (x_j - z_j)^2 / (x_j + z_j)).

    Entries must be 0 or more, and 0 / 0 is 0.

    Parameters
    ----------
    gamma : float, default=1.0
        From 0 up.
    """

    gamma: float = parameter(rules.FINITE_NON_NEGATIVE, default=1.0, kw_only=False)
    _non_negative = True

    def _compile(self, scope: Scope) -> Node:
        return rbf(Node(Operation.CHI_SQUARED, input=histograms(self, scope)), self.gamma)


class Intersection(Kernel):
    """The histogram intersection: the sum of min(x_j, z_j). Entries must be >= 0."""

    _non_negative = True

    def _compile(self, scope: Scope) -> Node:
        return Node(Operation.MINIMUM, input=histograms(self, scope))


class Tanimoto(Kernel):
    """x . z / (|x|^2 + |z|^2 - x . z), with 0 / 0 = 0. On binary rows, it is Jaccard's index."""

    def _compile(self, scope: Scope) -> Node:
        return Node(Operation.TANIMOTO, _product(scope))


class _AdditiveChiSquared(Kernel):
    """scikit-learn's "additive_chi2": minus the sum of (x_j - z_j)^2 / (x_j + z_j)."""

    _non_negative, is_mercer = True, False

    def _compile(self, scope: Scope) -> Node:
        return polynomial(Node(Operation.CHI_SQUARED, input=histograms(self, scope)), 2)
