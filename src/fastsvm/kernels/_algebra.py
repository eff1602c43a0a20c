"""Kernels that are built from others. Each keeps Mercer's condition."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from fastsvm import _parameters as rules
from fastsvm._native import Floats, Operation
from fastsvm._validation import Form, width_of
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._functions import Callback
from fastsvm.kernels._graph import Node, added, polynomial
from fastsvm.kernels._parameters import literal
from fastsvm.kernels._scope import Scope

_KERNEL = rules.Rule(
    "a kernel object (Function wraps a callable)", lambda value: isinstance(value, Kernel)
)
_WEIGHT = rules.FINITE_NON_NEGATIVE._replace(
    words="a finite number from 0 up, as a negative one breaks Mercer's condition"
)
_ADDS, _MULTIPLIES, _RAISES, _ATOM = range(4)  # how tightly an expression binds


def _bracketed(kernel: Any, least: int) -> str:
    return f"({kernel!r})" if getattr(kernel, "_binding", _ATOM) < least else repr(kernel)


class Composite(Kernel):
    _binding: ClassVar[int] = _ATOM

    def _children(self) -> dict[str, Kernel]:
        parts = self.get_params(deep=False).items()
        return {name: part for name, part in parts if isinstance(part, Kernel)}

    def _learn(self, scope: Scope, weights: Floats) -> None:
        for child in self._children().values():
            child._learn(scope, weights)

    @property
    def is_mercer(self) -> bool | None:
        """True if all the parts are. Otherwise the closure rules say nothing."""
        return all(child.is_mercer for child in self._children().values()) or None

    @property
    def _form(self) -> Form:
        forms = {child._form for child in self._children().values()}
        return forms.pop() if len(forms) == 1 else "cells" if "cells" in forms else "table"


class Binary(Composite):
    _rules: ClassVar[dict[str, rules.Rule]] = {"k1": _KERNEL, "k2": _KERNEL}

    def __init__(self, k1: Kernel, k2: Kernel) -> None:
        self.k1, self.k2 = k1, k2
        self._check()

    def __repr__(self) -> str:
        sign = "+" if self._binding == _ADDS else "*"
        return (
            f"{_bracketed(self.k1, self._binding)} {sign} {_bracketed(self.k2, self._binding + 1)}"
        )


class _Sum(Binary):
    __module__ = "fastsvm.kernels"
    _binding = _ADDS

    def _compile(self, scope: Scope) -> Node:
        return added(self.k1._compile(scope), self.k2._compile(scope))


class _Product(Binary):
    __module__ = "fastsvm.kernels"
    _binding = _MULTIPLIES

    def _compile(self, scope: Scope) -> Node:
        return Node(Operation.TIMES, self.k1._compile(scope), self.k2._compile(scope))


class Unary(Composite):
    _rules: ClassVar[dict[str, rules.Rule]] = {"kernel": _KERNEL}

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self._check()


class _Scaled(Unary):
    __module__ = "fastsvm.kernels"
    _rules: ClassVar[dict[str, rules.Rule]] = Unary._rules | {"factor": _WEIGHT}
    _binding = _MULTIPLIES

    def __init__(self, kernel: Kernel, factor: float) -> None:
        self.factor = factor
        super().__init__(kernel)

    def _compile(self, scope: Scope) -> Node:
        return polynomial(self.kernel._compile(scope), a=self.factor)

    @property
    def is_mercer(self) -> bool | None:
        return self.factor == 0 or (self.factor > 0 and self.kernel.is_mercer)

    def __repr__(self) -> str:
        return f"{literal(self.factor)} * {_bracketed(self.kernel, _RAISES)}"


class _Shifted(Unary):
    __module__ = "fastsvm.kernels"
    _rules: ClassVar[dict[str, rules.Rule]] = Unary._rules | {"offset": _WEIGHT}
    _binding = _ADDS

    def __init__(self, kernel: Kernel, offset: float) -> None:
        self.offset = offset
        super().__init__(kernel)

    def _compile(self, scope: Scope) -> Node:
        return polynomial(self.kernel._compile(scope), b=self.offset)

    def __repr__(self) -> str:
        return f"{self.kernel!r} + {literal(self.offset)}"


class _Power(Unary):
    __module__ = "fastsvm.kernels"
    _rules: ClassVar[dict[str, rules.Rule]] = Unary._rules | {"exponent": rules.DEGREE}
    _binding = _RAISES

    def __init__(self, kernel: Kernel, exponent: int) -> None:
        self.exponent = exponent
        super().__init__(kernel)

    def _compile(self, scope: Scope) -> Node:
        return polynomial(self.kernel._compile(scope), degree=self.exponent)

    def __repr__(self) -> str:
        return f"{_bracketed(self.kernel, _ATOM)} ** {literal(self.exponent)}"


class _Exp(Unary):
    __module__ = "fastsvm.kernels"

    def _compile(self, scope: Scope) -> Node:
        return Node(Operation.EXP, self.kernel._compile(scope))

    def __repr__(self) -> str:
        return f"exp({self.kernel!r})"


class _Normalized(Unary):
    __module__ = "fastsvm.kernels"

    def _compile(self, scope: Scope) -> Node:
        return Node(Operation.NORMALIZE, self.kernel._compile(scope))

    @property
    def is_mercer(self) -> bool | None:
        return self.kernel.is_mercer

    def __repr__(self) -> str:
        return f"normalize({self.kernel!r})"


def _listed(columns: Any) -> list[Any]:
    return list(np.atleast_1d(np.array(columns, object)))


def _are_columns(columns: Any) -> bool:
    if isinstance(columns, slice):
        ends = columns.start, columns.stop, columns.step
        return columns.step != 0 and all(end is None or isinstance(end, Integral) for end in ends)
    items = _listed(columns)
    return bool(items) and all(isinstance(item, Integral | str | np.bool_) for item in items)


class _Columns(Unary):
    __module__ = "fastsvm.kernels"
    _rules: ClassVar[dict[str, rules.Rule]] = Unary._rules | {
        "columns": rules.Rule(
            "a position or a name, a list of them, a slice of positions or a mask", _are_columns
        )
    }
    _names: list[Any] | None = None  # of the training table's columns

    def __init__(self, kernel: Kernel, columns: Any) -> None:
        self.columns = columns
        super().__init__(kernel)

    def _places(self, width: int, names: tuple[Any, ...] | None) -> list[int]:
        if isinstance(self.columns, slice):
            return list(range(width)[self.columns])
        items = _listed(self.columns)
        if all(isinstance(item, bool | np.bool_) for item in items):
            if len(items) != width:
                raise ValueError(f"The mask of {self!r} is not as long as X's {width} columns.")
            return [place for place, item in enumerate(items) if item]
        for item in items:
            if not isinstance(item, str):
                if not -width <= item < width:
                    raise ValueError(f"{self!r} asks for column {item}, but there are {width}.")
            elif names is None or len(names) != width:
                raise ValueError(f"{self!r} names its columns, so X must be a DataFrame.")
            elif names.count(item) != 1:
                raise ValueError(
                    f"{self!r} asks for the column {item!r}, but there are "
                    f"{names.count(item)} of that name among {list(names)}."
                )
        return [(names or ()).index(it) if isinstance(it, str) else it % width for it in items]

    def _inner(self, scope: Scope) -> Scope:
        width, names = width_of(scope.rows), scope.names or (tuple(self._names or ()) or None)
        if width is None:
            raise ValueError(f"{self!r} needs a table with columns, but X is {scope.rows.ndim}-D.")
        if not (places := self._places(width, names)):
            raise ValueError(f"{self!r} selects none of X's {width} columns.")
        return scope.on(places, names if names and len(names) == width else None)

    def _learn(self, scope: Scope, weights: Floats) -> None:
        self._names = None if scope.names is None else list(scope.names)
        self.kernel._learn(self._inner(scope), weights)

    def _compile(self, scope: Scope) -> Node:
        return self.kernel._compile(self._inner(scope))

    @property
    def is_mercer(self) -> bool | None:
        return self.kernel.is_mercer

    @property
    def _has_width(self) -> bool:
        return True

    @property
    def _form(self) -> Form:
        return "cells" if any(isinstance(part, Callback) for part in self._parts()) else "table"

    def __repr__(self) -> str:
        return f"{_bracketed(self.kernel, _ATOM)}.on({literal(self.columns)})"


def exp(kernel: Kernel) -> Kernel:
    """The kernel exp(k(x, z)). Its parameter for searches is `kernel`."""
    return _Exp(kernel)


def normalize(kernel: Kernel) -> Kernel:
    """The cosine in feature space, k(x, z) / sqrt(k(x, x) k(z, z)), or 0 where that is 0 / 0.

    Its parameter for searches is `kernel`.
    """
    return _Normalized(kernel)
