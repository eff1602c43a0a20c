"""Users' own kernels, which the core calls back for blocks of values."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from fastsvm import _parameters as rules
from fastsvm._native import Floats, Operation
from fastsvm._sparse import dense
from fastsvm._validation import Form, Rows, narrowed
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._graph import Node
from fastsvm.kernels._objects import Objects
from fastsvm.kernels._parameters import literal
from fastsvm.kernels._scope import Scope

_DIAGONAL_ROWS = 32  # a block costs its square, and a call about as much as this one


def _kind_of(rows: Rows) -> str:
    """One of "floats", other "numbers", "objects" in a table, or "items" of a list."""
    kind = "f" if sparse.issparse(rows) else narrowed(rows).dtype.kind
    if kind != "O":
        return "floats" if kind == "f" else "numbers"
    return "objects" if rows.ndim > 1 else "items"


class Callback(Kernel):
    _rules: ClassVar[dict[str, rules.Rule]] = {
        "f": rules.CALLABLE,
        "is_mercer": rules.NONE.otherwise(rules.BOOLEAN),
    }
    is_mercer: bool | None = None
    _held: str | None = None  # the kind of the training rows

    def __init__(self, f: Callable[[Any, Any], Any], *, is_mercer: bool | None = None) -> None:
        self.f, self.is_mercer = f, is_mercer
        self._check()

    @property
    def _form(self) -> Form:
        """Lists that were ragged in training stay whole, even where a few are equally long."""
        return "objects" if self._held == "items" else self._takes

    def _learn(self, scope: Scope, weights: Floats) -> None:
        self._held = _kind_of(scope.rows)

    def _prepare(self, rows: Rows, kind: str, selected: bool) -> Rows:
        """As `f` takes them, which must not depend on the rows beside them.

        Floats are widened, or the last bits of f's values would vary with a block's shape.
        """
        if sparse.issparse(rows):
            return rows
        rows = narrowed(rows) if kind in ("floats", "numbers") else rows.astype(object, copy=False)
        if rows.dtype.kind == "f" or (kind == "floats" and rows.dtype.kind in "biu"):
            rows = rows.astype(np.float64, copy=False)
        one_item = rows.dtype == object or isinstance(self, Pairwise)
        return rows[:, 0] if selected and one_item and rows.shape[1] == 1 else rows

    def _block(self, X: Rows, Y: Rows) -> Floats:
        raise NotImplementedError

    def _diagonal(self, X: Rows) -> Floats:
        raise NotImplementedError

    def _checked(self, values: Any, shape: tuple[int, ...], wanted: str) -> Floats:
        name = f"The kernel function {literal(self.f)}"
        try:
            values = np.asarray(dense(values))
        except ValueError:
            raise ValueError(f"{name} must return {wanted}, but gave ragged values.") from None
        values = narrowed(values)
        if values.shape != shape or values.dtype.kind not in "biuf":
            raise ValueError(
                f"{name} must return {wanted}. For shape {shape}, it gave {values.dtype} of shape "
                f"{values.shape}."
            )
        if not np.isfinite(values).all():
            raise ValueError(f"{name} returned NaN or infinity.")
        return np.asarray(values, np.float64)

    def _compile(self, scope: Scope) -> Node:
        kind, selected = self._held or _kind_of(scope.rows), scope.columns is not None
        input = scope.input(
            (type(self).__name__, id(self.f)),
            lambda rows, _: Objects(self, self._prepare(rows, kind, selected)),
        )
        return Node(Operation.FUNCTION, input=input)


class Function(Callback):
    """A kernel of your own, computed for many rows at once.

    Parameters
    ----------
    f : callable
        `f(X, Y)` returns the matrix of k(x, y), with a row for each of X. It is asked for about
        260,000 values at most, on the calling thread. It gets arrays of float64 or of the data's
        integers, CSR arrays, or for strings and other objects one-dimensional arrays.
    is_mercer : bool, default=None
        What you know of it. None is unknown.
    """

    __module__ = "fastsvm.kernels"
    _takes: ClassVar[Form] = "table"

    def _block(self, X: Rows, Y: Rows) -> Floats:
        wanted = "a matrix of real numbers (Pairwise takes a function of two rows)"
        return self._checked(self.f(X, Y), (X.shape[0], Y.shape[0]), wanted)

    def _diagonal(self, X: Rows) -> Floats:
        blocks = (
            X[first : first + _DIAGONAL_ROWS] for first in range(0, X.shape[0], _DIAGONAL_ROWS)
        )
        return np.concatenate([self._block(some, some.copy()).diagonal().copy() for some in blocks])


class Pairwise(Callback):
    """A kernel of your own on any Python objects, computed one pair at a time.

    Parameters
    ----------
    f : callable
        `f(a, b)` returns a number. It gets a list's items as they are, or an array's rows.
    is_mercer : bool, default=None
        What you know of it. None is unknown.
    """

    __module__ = "fastsvm.kernels"
    _takes: ClassVar[Form] = "objects"

    def _block(self, X: Rows, Y: Rows) -> Floats:
        f, others = self.f, list(Y)
        values = [[f(a, b) for b in others] for a in X]
        return self._checked(values, (len(values), len(others)), "one real number a pair")

    def _diagonal(self, X: Rows) -> Floats:
        return self._checked([self.f(a, a) for a in X], X.shape[:1], "one real number a pair")
