"""Kernels that are built from others. Each keeps Mercer's condition."""

from functools import cached_property
from typing import Any, ClassVar, Self

from fastsvm import _parameters as rules
from fastsvm._core.programs.graph import Node, added, polynomial
from fastsvm._native import Floats, Operation
from fastsvm._parameters import parameter, with_parameters
from fastsvm._validation import Form
from fastsvm.kernels._base import Kernel, as_part
from fastsvm.kernels._parameters import literal
from fastsvm.kernels._scope import Scope

_KERNEL = rules.Rule(
    "a kernel object (Function wraps a callable)", lambda value: isinstance(value, Kernel)
)
_WEIGHT = rules.FINITE_NON_NEGATIVE._replace(
    words="a finite number from 0 up, as a negative one breaks Mercer's condition"
)
_ADDS, _MULTIPLIES, _RAISES, ATOM = range(4)  # how tightly an expression binds
MOST_DEPTH, MOST_PARTS = 80, 50_000  # pickle and clone recurse, several frames a level
_AS_WRITTEN = 32  # levels that are not regrouped, so that parameters' names follow from the text


def bracketed(kernel: Any, least: int) -> str:
    return f"({kernel!r})" if getattr(kernel, "_binding", ATOM) < least else repr(kernel)


class Composite(Kernel):
    _binding: ClassVar[int] = ATOM
    _unstored = ("_extent",)

    @cached_property
    def _extent(self) -> tuple[int, int]:
        extents = (part._extent for part in self._children().values())
        depths, counts = zip((0, 0), *extents, strict=True)
        return 1 + max(depths), 1 + sum(counts)

    def __post_init__(self) -> None:
        self._check()
        self._check_extent()

    def _check_extent(self) -> None:
        depth, parts = self._extent
        if depth > MOST_DEPTH:
            raise ValueError(f"This kernel is nested more than {MOST_DEPTH} deep, the limit.")
        if parts > MOST_PARTS:
            raise ValueError(f"This kernel has {parts:,} parts, and the limit is {MOST_PARTS:,}.")

    def set_params(self, **params: Any) -> Self:
        """Change parameters, nested ones too, and return the kernel."""
        for value in params.values():
            if isinstance(value, Kernel) and any(part is self for part in value._parts()):
                raise ValueError("A kernel cannot be a part of itself. Pass a clone of it.")
        before = {name: value for name, value in self.get_params().items() if name in params}
        try:
            self.__dict__.pop("_extent", None)
            super().set_params(**params)
            self._check_extent()
        except ValueError:
            self.__dict__.pop("_extent", None)
            super().set_params(**before)
            raise
        return self

    def _children(self) -> dict[str, Kernel]:
        return {name: part for name, part in vars(self).items() if isinstance(part, Kernel)}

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


@with_parameters
class Binary(Composite):
    k1: Kernel = parameter(_KERNEL, kw_only=False)
    k2: Kernel = parameter(_KERNEL, kw_only=False)

    @classmethod
    def _balanced(cls, *parts: Any) -> Kernel:
        """Joins two parts. A long run of terms is regrouped, so that its depth is logarithmic."""
        shallow, deep = sorted(parts, key=lambda part: part._extent)
        return cls._inserted(deep, shallow) if deep._extent[0] >= _AS_WRITTEN else cls(*parts)

    @classmethod
    def _inserted(cls, tree: Kernel, term: Kernel) -> Kernel:
        if isinstance(tree, cls):
            shallow, deep = sorted((tree.k1, tree.k2), key=lambda part: part._extent)
            if max(shallow._extent[0], term._extent[0]) < deep._extent[0]:
                return cls(deep, cls._inserted(shallow, term))
        return cls(tree, term)

    def __repr__(self) -> str:
        sign = "+" if self._binding == _ADDS else "*"
        return f"{bracketed(self.k1, self._binding)} {sign} {bracketed(self.k2, self._binding + 1)}"


class _Sum(Binary, builds="k + k"):
    _binding = _ADDS

    def _compile(self, scope: Scope) -> Node:
        return added(self.k1._compile(scope), self.k2._compile(scope))


class _Product(Binary, builds="k * k"):
    _binding = _MULTIPLIES

    def _compile(self, scope: Scope) -> Node:
        return Node(Operation.TIMES, self.k1._compile(scope), self.k2._compile(scope))


@with_parameters
class Unary(Composite):
    kernel: Kernel = parameter(_KERNEL, kw_only=False)


@with_parameters
class _Scaled(Unary, builds="k * n"):
    factor: float = parameter(_WEIGHT, kw_only=False)
    _binding = _MULTIPLIES

    def _compile(self, scope: Scope) -> Node:
        return polynomial(self.kernel._compile(scope), a=self.factor)

    @property
    def is_mercer(self) -> bool | None:
        return self.factor == 0 or (self.factor > 0 and self.kernel.is_mercer)

    def __repr__(self) -> str:
        return f"{literal(self.factor)} * {bracketed(self.kernel, _RAISES)}"


@with_parameters
class _Shifted(Unary, builds="k + n"):
    offset: float = parameter(_WEIGHT, kw_only=False)
    _binding = _ADDS

    def _compile(self, scope: Scope) -> Node:
        return polynomial(self.kernel._compile(scope), b=self.offset)

    def __repr__(self) -> str:
        return f"{self.kernel!r} + {literal(self.offset)}"


@with_parameters
class _Power(Unary, builds="k ** n"):
    exponent: int = parameter(rules.DEGREE, kw_only=False)
    _binding = _RAISES

    def _compile(self, scope: Scope) -> Node:
        return polynomial(self.kernel._compile(scope), degree=self.exponent)

    def __repr__(self) -> str:
        return f"{bracketed(self.kernel, ATOM)} ** {literal(self.exponent)}"


class _Exp(Unary):
    def _compile(self, scope: Scope) -> Node:
        return Node(Operation.EXP, self.kernel._compile(scope))

    def __repr__(self) -> str:
        return f"exp({self.kernel!r})"


class _Normalized(Unary):
    def _compile(self, scope: Scope) -> Node:
        return Node(Operation.NORMALIZE, self.kernel._compile(scope))

    @property
    def is_mercer(self) -> bool | None:
        return self.kernel.is_mercer

    def __repr__(self) -> str:
        return f"normalize({self.kernel!r})"


def exp(kernel: Kernel) -> Kernel:
    """The kernel exp(k(x, z)). Its parameter for searches is `kernel`."""
    return _Exp(as_part(kernel))


def normalize(kernel: Kernel) -> Kernel:
    """The cosine in feature space, k(x, z) / sqrt(k(x, x) k(z, z)), or 0 where that is 0 / 0.

    Its parameter for searches is `kernel`.
    """
    return _Normalized(as_part(kernel))
