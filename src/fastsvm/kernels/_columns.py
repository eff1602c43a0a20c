"""A kernel on some of a table's columns."""

from numbers import Integral
from typing import Any, cast

import numpy as np

from fastsvm import _parameters as rules
from fastsvm._core.programs.graph import Node
from fastsvm._native import Floats
from fastsvm._parameters import parameter, with_parameters
from fastsvm._sparse import Places
from fastsvm._validation import Form, width_of
from fastsvm.kernels._algebra import ATOM, Unary, bracketed
from fastsvm.kernels._callbacks import Callback
from fastsvm.kernels._parameters import literal
from fastsvm.kernels._scope import Scope

_COLUMNS = "a position or a name, a list of them, a slice of positions or a mask"


def _listed(columns: Any) -> list[Any]:
    return list(np.atleast_1d(np.array(columns, object)))


def _are_columns(columns: Any) -> bool:
    if isinstance(columns, slice):
        ends = columns.start, columns.stop, columns.step
        return columns.step != 0 and all(end is None or isinstance(end, Integral) for end in ends)
    items = _listed(columns)
    return bool(items) and all(isinstance(item, Integral | str | np.bool_) for item in items)


@with_parameters
class _Columns(Unary, builds="k.on"):
    columns: Any = parameter(rules.Rule(_COLUMNS, _are_columns), kw_only=False)
    _names = cast(list[Any] | None, None)  # of the training table's columns
    _has_width = True

    def _places(self, width: int, names: tuple[Any, ...] | None) -> Places:
        if isinstance(self.columns, slice):
            return range(width)[self.columns]
        items = _listed(self.columns)
        if all(isinstance(item, bool | np.bool_) for item in items):
            if len(items) != width:
                raise ValueError(f"The mask of {self!r} is not as long as X's {width} columns.")
            return tuple(place for place, item in enumerate(items) if item)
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
        return tuple((names or ()).index(it) if isinstance(it, str) else it % width for it in items)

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
    def _form(self) -> Form:
        return "cells" if any(isinstance(part, Callback) for part in self._parts()) else "table"

    def __repr__(self) -> str:
        return f"{bracketed(self.kernel, ATOM)}.on({literal(self.columns)})"
