"""The `kernel` parameter of ridge and PCA, which in scikit-learn differs from an SVM's."""

from functools import partial
from typing import Any, ClassVar

from sklearn.metrics.pairwise import polynomial_kernel

from fastsvm import _parameters as rules
from fastsvm._core.programs.graph import Node, polynomial
from fastsvm._native import Floats, Operation
from fastsvm._validation import Form, Rows, width_of
from fastsvm.kernels import _bare, _resolve
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._functions import Function, Pairwise
from fastsvm.kernels._scope import Scope
from fastsvm.kernels._vectors import ChiSquared, Cosine, Laplacian, histograms

_NAMES = "polynomial", "cosine", "laplacian", "chi2", "additive_chi2"
RULES = {
    "kernel": rules.one_of(*_NAMES).otherwise(_resolve.RULE),
    "gamma": rules.NONE.otherwise(rules.FINITE_NON_NEGATIVE),
    "degree": rules.FINITE_NON_NEGATIVE,
    "coef0": rules.FINITE,
    "kernel_params": rules.NONE.otherwise(rules.MAPPING),
}
_DEFAULTS = {"gamma": None, "degree": 3, "coef0": 1, "kernel_params": None}


class _AdditiveChiSquared(Kernel):
    __module__ = "fastsvm.kernels"
    _non_negative = True

    def _compile(self, scope: Scope) -> Node:
        return polynomial(Node(Operation.CHI_SQUARED, input=histograms(self, scope)), 2)

    @property
    def is_mercer(self) -> bool | None:
        return False


class _Rowwise(Pairwise):
    """What format 5 made of a bare callable. It gets the rows of a list of lists as arrays."""

    __module__ = "fastsvm.kernels"
    _takes: ClassVar[Form] = "table"


def _named(name: str, gamma: float, coef0: float, degree: float) -> Kernel | str:
    if name in ("poly", "polynomial"):
        if degree % 1:
            return Function(partial(polynomial_kernel, degree=degree, gamma=gamma, coef0=coef0))
        name = "poly"
    others: dict[str, Any] = {
        "cosine": Cosine,
        "laplacian": partial(Laplacian, gamma),
        "chi2": partial(ChiSquared, gamma),
        "additive_chi2": _AdditiveChiSquared,
    }
    return others[name]() if name in others else _resolve.named(name, gamma, coef0, int(degree))


def resolve(
    estimator: Any, rows: Rows, names: tuple[Any, ...] | None, weights: Floats, threads: int
) -> tuple[Kernel | str, float]:
    """The `kernel_` and the `gamma_` of a fit."""
    kernel, gamma = estimator.kernel, estimator.gamma
    if isinstance(kernel, str):
        if gamma is None:
            gamma = 1 if kernel == "chi2" else 1 / (width_of(rows) or 1)
        kernel = _named(kernel, float(gamma), estimator.coef0, estimator.degree)
        fitted = kernel if isinstance(kernel, str) else kernel._fit(rows, names, weights)
        return fitted, float(gamma)
    if isinstance(kernel, Kernel):
        _resolve.refuse_options(kernel, estimator.get_params(deep=False), _DEFAULTS)
        return _resolve.resolve(kernel, rows, names, weights, threads)
    return _bare.of_rows(kernel, estimator.kernel_params)._fit(rows, names, weights), 0.0
