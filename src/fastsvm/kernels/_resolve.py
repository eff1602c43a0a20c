"""From an estimator's `kernel` parameter to a fitted kernel object."""

import math
from typing import Any, ClassVar

from sklearn.base import clone
from sklearn.utils import Tags

from fastsvm import _parameters as rules
from fastsvm._core.programs.graph import Node
from fastsvm._core.programs.program import Program
from fastsvm._native import Floats, Operation, variance
from fastsvm._validation import Form, Rows
from fastsvm.kernels import _bare
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._functions import Function
from fastsvm.kernels._scope import Scope
from fastsvm.kernels._vectors import RBF, Linear, Polynomial, Sigmoid

RULE = rules.one_of("linear", "poly", "rbf", "sigmoid", "precomputed").otherwise(
    rules.Rule(
        "a kernel object, such as RBF(), or a callable",
        lambda value: callable(value) and not isinstance(value, type),
    )
)
_TINY = 1e-130  # smaller values can vary, and yet have squares that underflow
DEFAULTS: dict[str, Any] = {"gamma": "scale", "coef0": 0.0, "degree": 3}


class Precomputed(Kernel):
    _takes: ClassVar[Form] = "precomputed"

    def _compile(self, scope: Scope) -> Node:
        return Node(Operation.PRECOMPUTED, input=scope.vectors())


def is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def as_object(fitted: Kernel | str) -> Kernel:
    """Of a fitted estimator's `kernel_`."""
    return Precomputed() if isinstance(fitted, str) else fitted


def training_program(kernel: Kernel | str, rows: Rows, threads: int) -> Program:
    program = as_object(kernel)._program(rows, threads, training=True)
    program.inspect()
    return program


def snapshot(fitted: Kernel | str) -> list[Any]:
    """Objects of which one is replaced by any change to a kernel."""
    parts = [] if isinstance(fitted, str) else fitted._parts()
    return [fitted, *(value for part in parts for value in vars(part).values())]


def parts_of(kernel: Any) -> list[Kernel]:
    """Of a `kernel` parameter. A name has none."""
    if isinstance(kernel, Kernel):
        return list(kernel._parts())
    return [Function(kernel)] if callable(kernel) else []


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


def named(name: str, gamma: float, coef0: float, degree: int) -> Kernel | str:
    if name == "poly":
        return Polynomial(int(degree), gamma=gamma, coef0=float(coef0))
    if name == "sigmoid":
        return Sigmoid(gamma, coef0=float(coef0))
    return RBF(gamma) if name == "rbf" else Linear() if name == "linear" else "precomputed"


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
    if not spread and abs(X).max() < _TINY and variance(X / _TINY / _TINY, weights, threads):
        value = math.inf
    if not 0 < value < math.inf and name != "linear":
        raise ValueError(
            "gamma='scale' cannot be computed: the variance of X overflows or underflows float64. "
            "Scale the features."
        )
    return float(value)


def refuse_options(kernel: Kernel, options: dict[str, Any], defaults: dict[str, Any]) -> None:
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
    """The `kernel_` and the `gamma_` of a fit. The options are those of a named kernel."""
    if isinstance(kernel, str):
        gamma = _gamma(kernel, options["gamma"], rows, weights, threads)
        return named(kernel, gamma, options["coef0"], options["degree"]), gamma
    if isinstance(kernel, Kernel):
        refuse_options(kernel, options, DEFAULTS)
    fitted: Kernel = clone(kernel) if isinstance(kernel, Kernel) else _bare.of_blocks(kernel)
    fitted._fit(rows, names, weights)
    gamma = fitted._gamma() if isinstance(fitted, RBF) else getattr(fitted, "gamma", 0)
    return fitted, float(gamma)
