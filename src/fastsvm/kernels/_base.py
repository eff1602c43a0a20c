"""What every kernel can do."""

from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from fastsvm import _openmp
from fastsvm._core.programs.graph import Node
from fastsvm._core.programs.program import Program
from fastsvm._core.programs.space import Space
from fastsvm._frames import names_of
from fastsvm._native import Card, Floats
from fastsvm._resources import thread_count
from fastsvm._validation import Form, Rows, check_form, width_of
from fastsvm.kernels._parameters import Parameterised, is_gaussian_process_kernel
from fastsvm.kernels._scope import Scope


def refuse_reordering(first: Any, second: Any, owners: str) -> None:
    if first and second and first != second and set(first) == set(second):
        raise ValueError(f"{owners} must have the same columns, in the same order.")


# The kernels that operators build derive from `Kernel`, so they enter here as they are defined.
_BUILDERS: dict[str, Callable[..., "Kernel"]] = {}


def as_part(value: Any) -> Any:
    """Wraps a Gaussian process's kernel in a `Function`, so that it can join an expression."""
    is_foreign = not isinstance(value, Kernel | Real) and is_gaussian_process_kernel(value)
    return _BUILDERS["function"](value) if is_foreign else value


class Kernel(Parameterised):
    """The base of all kernels. A subclass states itself as a graph in `_compile`."""

    __array_ufunc__ = None  # so that a NumPy number times a kernel is a kernel
    _takes: ClassVar[Form] = "vectors"
    _non_negative: ClassVar[bool] = False
    _on_strings: ClassVar[bool] = False

    def __init_subclass__(cls, builds: str | None = None) -> None:
        super().__init_subclass__()
        if builds:
            _BUILDERS[builds] = getattr(cls, "_balanced", cls)

    def _compile(self, scope: Scope) -> Node:
        raise NotImplementedError

    def _learn(self, scope: Scope, weights: Floats) -> None:
        """Learns from the scope's rows, each counted as often as its weight says."""

    @property
    def is_mercer(self) -> bool | None:
        """Whether every Gram matrix is positive semidefinite, or None if that is not known."""
        return True

    @property
    def _form(self) -> Form:
        return self._takes

    @property
    def _not_mercer(self) -> bool:
        return self.is_mercer is not None and not self.is_mercer

    @property
    def _learns(self) -> bool:
        """Whether its values depend on the training rows."""
        return False

    @property
    def _has_width(self) -> bool:
        """Whether it fixes the number of columns."""
        return False

    @property
    def _extent(self) -> tuple[int, int]:
        """Its depth, and the number of its parts, each counted as often as it occurs."""
        return 0, 1

    def _children(self) -> dict[str, "Kernel"]:
        return {}

    def _parts(self) -> Iterator["Kernel"]:
        """The kernel, and then all that it is built from."""
        pending = [self]
        while pending:
            yield (part := pending.pop())
            pending += part._children().values()

    def _program(
        self,
        rows: Rows,
        threads: int,
        names: tuple[Any, ...] | None = None,
        training: bool = False,
        device: Card | None = None,
    ) -> Program:
        """Compiles the kernel, to compare any rows with these. See `Scope` for the arguments."""
        parts = list(self._parts())
        for part in parts:
            part._check()
        scope = Scope(rows, names, self._form in ("vectors", "precomputed"), training)
        root = self._compile(scope)
        return Program(
            root,
            [source for _, source in scope.inputs.values()],
            rows,
            threads,
            device,
            indefinite=any(part._not_mercer for part in parts),
            checked=scope.checked,
            on_strings=any(part._on_strings for part in parts),
        )

    def _fit(self, rows: Rows, names: tuple[Any, ...] | None, weights: Floats) -> Self:
        seen = set()
        for part in self._parts():
            part._check()
            for name, child in part._children().items():
                if id(child) in seen:  # in two places, it may have two things to learn
                    setattr(part, name, clone(child))
                seen.add(id(child))
        self._learn(Scope(rows, names), weights)
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what the kernel needs from training rows: idf, an alphabet, or columns' names."""
        rows = check_form(X, "X", self._form)
        return self._fit(rows, names_of(X), np.ones(rows.shape[0]))

    def _bind(self, X: Any, Y: Any) -> tuple[Program, Rows]:
        """Returns a program for Y, and X's rows. Without Y, returns a program for X, and None."""
        threads, rows = thread_count(None), check_form(X, "X", self._form)
        if Y is None or Y is X:
            return self._program(rows, threads, names_of(X), training=True), None
        others, names = check_form(Y, "Y", self._form), names_of(Y) or names_of(X)
        if rows.ndim == others.ndim and width_of(rows) != width_of(others):
            raise ValueError(f"X has {width_of(rows)} columns, but Y has {width_of(others)}.")
        if self._form != "vectors" and names != (names_of(X) or names):
            raise ValueError("X and Y must have the same columns, in the same order.")
        refuse_reordering(names_of(X), names, "X and Y")
        return self._program(others, threads, names), rows

    @_openmp.unbound()
    def __call__(self, X: Any, Y: Any = None) -> Floats:
        """The float64 matrix of k(x, y), of shape (len(X), len(Y)). Y defaults to X."""
        program, rows = self._bind(X, Y)
        return program.matrix(rows)

    def diag(self, X: Any) -> Floats:
        """k(x, x) for each row."""
        return self._bind(X, None)[0].diagonal()

    def distance(self, X: Any, Y: Any = None) -> Floats:
        """The matrix of distances in feature space: the root of k(x, x) + k(y, y) - 2 k(x, y).

        Where a kernel that is not Mercer makes that negative, the distance is 0.
        """
        program, rows = self._bind(X, Y)
        return Space(program).distances(rows, program.threads)

    def on(self, columns: Any) -> "Kernel":
        """The kernel on some of the columns.

        Parameters
        ----------
        columns : int, str, slice, or list of int, str or bool
            Positions, the names of a DataFrame's columns, or a mask.
        """
        return _BUILDERS["k.on"](self, columns)

    def __add__(self, other: "Kernel | float") -> "Kernel":
        return self._combine("+", other)

    def __radd__(self, other: float) -> "Kernel":
        return self if type(other) is int and not other else self + other  # `sum` starts at 0

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        return self._combine("*", other)

    def __rmul__(self, other: float) -> "Kernel":
        return self * other

    def __pow__(self, exponent: int) -> "Kernel":
        return _BUILDERS["k ** n"](self, exponent)

    def __neg__(self) -> "Kernel":
        return self * -1

    def __sub__(self, other: "Kernel | float") -> "Kernel":
        return self + -other

    def __rsub__(self, other: float) -> "Kernel":
        return -self + other

    def _combine(self, sign: str, other: Any) -> "Kernel":
        if not isinstance(other := as_part(other), Kernel | Real):
            return NotImplemented  # type: ignore[no-any-return]
        return _BUILDERS[f"k {sign} k" if isinstance(other, Kernel) else f"k {sign} n"](self, other)
