"""Users' own kernels, which the core calls back for blocks of values."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from fastsvm import _parameters as rules
from fastsvm._containers import Container, as_given
from fastsvm._core.programs.graph import Node
from fastsvm._native import Floats, Operation
from fastsvm._sparse import dense
from fastsvm._validation import Form, Rows, check_form, narrowed
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._objects import Objects
from fastsvm.kernels._parameters import literal
from fastsvm.kernels._scope import Scope

_DIAGONAL_ROWS = 32  # in a block whose diagonal is wanted; its values cost about one more call


def _kind_of(rows: Rows) -> str:
    """One of "floats", other "numbers", "objects" in a table, "items" of a list, or "given"."""
    if isinstance(rows, Container):
        return "given"
    kind = "f" if sparse.issparse(rows) else narrowed(rows).dtype.kind
    if kind != "O":
        return "floats" if kind == "f" else "numbers"
    return "objects" if rows.ndim > 1 else "items"


def _shape_returned(
    f: Callable[[Any, Any], Any], first: Any, second: Any
) -> tuple[int, ...] | None:
    """The shape of the numbers that a trial call gives, or None if it fails."""
    try:
        with np.errstate(all="ignore"):
            values = narrowed(np.asarray(dense(f(first, second))))
    except Exception:
        return None
    return values.shape if values.dtype.kind in "biuf" else None


def _single_rows(block: Any) -> Iterator[tuple[Any, str]]:
    """Yields a row in each form that a function may expect, with advice for `Pairwise`."""
    yield next(iter(check_form(block, "X", "objects"))), "."
    if sparse.issparse(block):
        kind = type(block).__name__
        rows = f"a, b = {kind}(a.reshape(1, -1)), {kind}(b.reshape(1, -1))"
        yield block, f". Those have one dimension, so begin the function with `{rows}`."
        return
    yield check_form(block, "X", "table")[0], ", and pass X as an array."
    if hasattr(block, "iloc"):
        yield block.iloc[0], ". Those have no names, so read their columns by position."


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
        """Converts rows for `f`, in a way that does not depend on the rows beside them.

        Floats are widened, or the last bits of f's values would vary with a block's shape. But
        a bare callable gets them as it would from scikit-learn.
        """
        if sparse.issparse(rows) or isinstance(rows, Container):
            return rows
        rows = narrowed(rows) if kind in ("floats", "numbers") else rows.astype(object, copy=False)
        floats = rows.dtype.kind == "f" or (kind == "floats" and rows.dtype.kind in "biu")
        if floats and self._takes != "array":
            rows = rows.astype(np.float64, copy=False)
        one_item = rows.dtype == object or isinstance(self, Pairwise)
        return rows[:, 0] if selected and one_item and rows.shape[1] == 1 else rows

    def _block(self, X: Rows, Y: Rows) -> Floats:
        raise NotImplementedError

    def _diagonal(self, X: Rows) -> Floats:
        raise NotImplementedError

    def _diagonal_in_scikit_learn(self, X: Rows) -> Floats | None:
        """The diagonal of f(X, X), as scikit-learn calls it. None unless `f` was written for it."""
        return None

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


class Function(Callback, builds="function"):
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

    _takes: ClassVar[Form] = "table"

    def _call(self, X: Rows, Y: Rows) -> Any:
        return self.f(X, Y)

    def _block(self, X: Rows, Y: Rows) -> Floats:
        # With as many rows as columns, a function of two rows can give the right shape by chance.
        if Y.shape[1:] == Y.shape[:1] != (1,):
            self._explain(Y, None)
        wanted = "a matrix of real numbers (Pairwise takes a function of two rows)"
        try:
            return self._checked(self._call(X, Y), (X.shape[0], Y.shape[0]), wanted)
        except Exception as error:
            self._explain(Y, error)
            raise

    def _takes_blocks(self, X: Rows) -> bool:
        """Tries copies of the first row, in two shapes that cannot both match by chance."""
        return all(
            _shape_returned(self._call, *(X[np.zeros(count, int)] for count in shape)) == shape
            for shape in ((1, 1), (2, 3))
        )

    def _explain(self, X: Rows, error: Exception | None) -> None:
        """Raises if `f` is a function of two single rows."""
        if self._takes_blocks(X):
            return
        for row, advice in _single_rows(as_given(X[:1])):
            if _shape_returned(self.f, row, row) in ((), (1,), (1, 1)):
                raise ValueError(
                    f"The kernel function {literal(self.f)} takes two single rows, but here it "
                    "gets blocks of rows, and must return their matrix. Have it return one number, "
                    "and wrap it in fastsvm.kernels.Pairwise, which passes a list's items or an "
                    f"array's rows{advice}"
                ) from error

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

    _takes: ClassVar[Form] = "objects"

    def _items(self, X: Rows) -> list[Any]:
        return list(X)

    def _block(self, X: Rows, Y: Rows) -> Floats:
        f, others = self.f, self._items(Y)
        values = [[f(a, b) for b in others] for a in self._items(X)]
        return self._checked(values, (len(values), len(others)), "one real number a pair")

    def _diagonal(self, X: Rows) -> Floats:
        values = [self.f(a, a) for a in self._items(X)]
        return self._checked(values, X.shape[:1], "one real number a pair")
