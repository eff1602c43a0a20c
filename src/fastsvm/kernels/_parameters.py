"""A kernel's parameters: how they are checked, nested, cloned, compared and printed."""

import inspect
import sys
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from fastsvm import _parameters as rules
from fastsvm._estimator import Stored


def has_parameters(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def is_gaussian_process_kernel(value: Any) -> bool:
    from sklearn.gaussian_process.kernels import Kernel  # only users of callables pay for this

    return isinstance(value, Kernel)


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, Parameterised) or callable(first):
        return bool(first == second)
    return first is second or np.array_equal(first, second)


def literal(value: Any) -> str:
    if inspect.isroutine(value):
        return str(value.__name__)
    if hasattr(value, "tolist") and np.size(value) <= 100:
        value = value.tolist()
    with np.printoptions(linewidth=sys.maxsize, threshold=100, legacy="1.25"):
        return repr(value)


@cache
def _defaults_of(constructor: Any) -> dict[str, Any]:
    _, *parameters = inspect.signature(constructor).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters}


class Parameterised(Stored):
    """Follows scikit-learn's conventions. A BaseEstimator would not print as an expression."""

    _rules: ClassVar[dict[str, rules.Rule]] = {}
    _given: list[str]  # the parameters that the user wrote, which print even at their defaults

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self._given = [*list(self._defaults)[: len(args)], *kwargs]
        return self

    def __init__(self) -> None:
        pass

    def __post_init__(self) -> None:
        self._check()

    @property
    def _defaults(self) -> dict[str, Any]:
        return _defaults_of(type(self).__init__)

    def _check(self) -> None:
        """Runs on construction, and again on use, as `set_params` may pass through a bad state."""
        rules.check_parameters(self, self._rules)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; if `deep`, also those of the parts, with names such as `k1__gamma`."""
        params = {name: getattr(self, name) for name in self._defaults}
        for name, value in list(params.items()) if deep else ():
            if has_parameters(value):
                params |= {f"{name}__{key}": item for key, item in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, nested ones too, and return the kernel."""
        nested: dict[str, dict[str, Any]] = {}
        for key in params:
            if key.partition("__")[0] not in self._defaults:
                raise ValueError(
                    f"Invalid parameter {key!r} for the kernel {self!r}. Valid parameters are: "
                    f"{sorted(self.get_params())}."
                )
        for key, value in params.items():
            name, _, rest = key.partition("__")
            if rest:
                nested.setdefault(name, {})[rest] = value
            else:
                setattr(self, name, value)
        for name, own in nested.items():
            if not has_parameters(part := getattr(self, name)):
                raise ValueError(f"The {name!r} of {self!r} has no parameters, such as {[*own]}.")
            part.set_params(**own)
        return self

    def __sklearn_clone__(self) -> Self:
        """Users' functions are shared: they may hold a large table, or count their calls."""
        twin = type(self).__new__(type(self))
        for name, value in self.get_params(deep=False).items():
            shared = callable(value) and not has_parameters(value)
            setattr(twin, name, value if shared else clone(value, safe=False))
        twin._given = list(self._given)
        return twin

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            _same(getattr(self, name), getattr(other, name)) for name in self._defaults
        )

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        arguments = [
            f"{name}={literal(getattr(self, name))}"
            for name, default in self._defaults.items()
            if name in self._given or not _same(getattr(self, name), default)
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"
