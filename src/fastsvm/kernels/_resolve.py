"""From an estimator's `kernel` parameter to a fitted kernel object.

scikit-learn has two conventions: its SVMs', and for ridge and PCA that of `pairwise_kernels`.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.utils import Tags

from fastsvm import _parameters as rules
from fastsvm._core.programs.graph import Node
from fastsvm._core.programs.program import Program
from fastsvm._native import Card, Floats, Operation, variance
from fastsvm._validation import Form, Rows, width_of
from fastsvm.kernels import _bare, _vectors
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._callbacks import Callback
from fastsvm.kernels._functions import Function
from fastsvm.kernels._scope import Scope
from fastsvm.kernels._vectors import RBF, ChiSquared, Cosine, Laplacian, Linear

RULE = rules.one_of("linear", "poly", "rbf", "sigmoid", "precomputed").otherwise(
    rules.Rule(
        "a kernel object, such as RBF(), or a callable",
        lambda value: callable(value) and not isinstance(value, type),
    )
)
_TINY = 1e-130  # smaller values can vary, and yet have squares that underflow
DEFAULTS: dict[str, Any] = {"gamma": "scale", "coef0": 0.0, "degree": 3}

_MORE_NAMES = rules.one_of("polynomial", "cosine", "laplacian", "chi2", "additive_chi2")
PAIRWISE_RULE = _MORE_NAMES.otherwise(RULE)
_PAIRWISE_DEFAULTS = {"gamma": None, "degree": 3, "coef0": 1, "kernel_params": None}

_OF_GAMMA: dict[str, Callable[[float], Kernel]] = {
    "rbf": RBF,
    "laplacian": Laplacian,
    "chi2": ChiSquared,
}
_FIXED = {"linear": Linear, "cosine": Cosine, "additive_chi2": _vectors._AdditiveChiSquared}


class Precomputed(Kernel):
    _takes = "precomputed"

    def _compile(self, scope: Scope) -> Node:
        return Node(Operation.PRECOMPUTED, input=scope.vectors())


def is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def as_object(fitted: Kernel | str) -> Kernel:
    """A fitted estimator's `kernel_` as a kernel object, even if it is a name."""
    return Precomputed() if isinstance(fitted, str) else fitted


def training_program(
    kernel: Kernel | str, rows: Rows, threads: int, device: Card | None = None
) -> Program:
    program = as_object(kernel)._program(rows, threads, training=True, device=device)
    program.inspect()
    return program


def snapshot(fitted: Kernel | str) -> list[Any]:
    """Lists a kernel's attributes. Any change to the kernel replaces one of those objects."""
    parts = [] if isinstance(fitted, str) else fitted._parts()
    return [fitted, *(value for part in parts for value in vars(part).values())]


def parts_of(kernel: Any) -> list[Kernel]:
    """The kernel objects in a `kernel` parameter. A name has none."""
    if isinstance(kernel, Kernel):
        return list(kernel._parts())
    return [Function(kernel)] if callable(kernel) else []


def refuse_on_gpu(kernel: Any, device: str) -> None:
    """Raises for a kernel that is not made of kernels on vectors."""
    for part in parts_of(kernel):
        if part._on_strings or isinstance(part, Callback):
            what = "compares strings" if part._on_strings else "calls a Python function"
            raise ValueError(
                f"device={device!r} cannot compute {part!r:.200}, which {what}: a GPU runs only "
                "kernels on vectors. Use device='cpu', or kernel='precomputed' with the matrix."
            )


def form_of(kernel: Any, bare: Form = "container") -> Form:
    if isinstance(kernel, str):
        return "precomputed" if kernel == "precomputed" else "vectors"
    return kernel._form if isinstance(kernel, Kernel) else bare


def set_tags(tags: Tags, kernel: Any) -> Tags:
    parts = parts_of(kernel)
    inputs = tags.input_tags
    inputs.pairwise = is_precomputed(kernel)
    inputs.string = any(part._on_strings for part in parts)
    inputs.sparse = not (inputs.pairwise or inputs.string)
    inputs.positive_only = any(part._non_negative for part in parts)
    return tags


def named(name: str, gamma: float, coef0: float, degree: float) -> Kernel | str:
    if name in ("poly", "polynomial"):
        if degree % 1:
            from sklearn.metrics.pairwise import polynomial_kernel  # which takes half a second

            return Function(partial(polynomial_kernel, degree=degree, gamma=gamma, coef0=coef0))
        return _vectors.Polynomial(int(degree), gamma=gamma, coef0=float(coef0))
    if name == "sigmoid":
        return _vectors.Sigmoid(gamma, coef0=float(coef0))
    if name in _OF_GAMMA:
        return _OF_GAMMA[name](gamma)
    return _FIXED[name]() if name in _FIXED else "precomputed"


def _has_tiny_spread(X: Rows, weights: Floats, threads: int) -> bool:
    is_tiny = 0 < float(abs(X).max()) < _TINY
    return bool(is_tiny and variance(X / _TINY / _TINY, weights, threads))


def _gamma(name: str, gamma: float | str, X: Rows, weights: Floats, threads: int) -> float:
    if name == "precomputed":
        return 0.0
    if not isinstance(gamma, str):
        return float(gamma)
    if gamma == "auto":
        return 1 / int(X.shape[1])
    weights = weights / weights.max()
    spread = X.shape[1] * variance(X, weights, threads)
    value = 1 / spread if spread else 1.0
    if not spread and _has_tiny_spread(X, weights, threads):
        value = math.inf
    if not 0 < value < math.inf and name != "linear":
        raise ValueError(
            "gamma='scale' cannot be computed: the variance of X overflows or underflows float64. "
            "Scale the features."
        )
    return float(value)


def _refuse_options(kernel: Kernel, options: dict[str, Any], defaults: dict[str, Any]) -> None:
    for name, default in defaults.items():
        if options[name] != default:
            nested = [key for key in kernel.get_params() if key.split("__")[-1] == name]
            raise ValueError(
                f"{name}={options[name]!r} would have no effect beside the kernel object "
                f"{kernel!r}. Set it on the kernel; in a search, with a name such as "
                f"kernel__{[*nested, name][0]}."
            )


def resolve(
    kernel: Any,
    rows: Rows,
    names: tuple[Any, ...] | None,
    weights: Floats,
    threads: int,
    options: dict[str, Any] = DEFAULTS,
) -> tuple[Kernel | str, float]:
    """The `kernel_` and `gamma_` of a fit, by the SVMs' convention. `options` go with a name."""
    if isinstance(kernel, str):
        gamma = _gamma(kernel, options["gamma"], rows, weights, threads)
        return named(kernel, gamma, options["coef0"], options["degree"]), gamma
    if not isinstance(kernel, Kernel):
        return _bare.of_blocks(kernel)._fit(rows, names, weights), 0.0
    _refuse_options(kernel, options, DEFAULTS)
    fitted: Kernel = clone(kernel)._fit(rows, names, weights)
    gamma = fitted._gamma() if isinstance(fitted, RBF) else getattr(fitted, "gamma", 0)
    return fitted, float(gamma)


def resolve_pairwise(
    estimator: Any, rows: Rows, names: tuple[Any, ...] | None, weights: Floats, threads: int
) -> tuple[Kernel | str, float]:
    """The `kernel_` and `gamma_` of a fit, by the convention of ridge and PCA."""
    kernel, gamma = estimator.kernel, estimator.gamma
    if isinstance(kernel, Kernel):
        _refuse_options(kernel, estimator.get_params(deep=False), _PAIRWISE_DEFAULTS)
        return resolve(kernel, rows, names, weights, threads)
    if not isinstance(kernel, str):
        return _bare.of_rows(kernel, estimator.kernel_params)._fit(rows, names, weights), 0.0
    if gamma is None:
        gamma = 1 if kernel == "chi2" else 1 / (width_of(rows) or 1)
    kernel = named(kernel, float(gamma), estimator.coef0, estimator.degree)
    return kernel if isinstance(kernel, str) else kernel._fit(rows, names, weights), float(gamma)
