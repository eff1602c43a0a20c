"""Users' own kernels: functions of two blocks of rows, or of two rows."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from fastsvm._containers import as_given
from fastsvm._native import Floats
from fastsvm._sparse import dense
from fastsvm._validation import Form, Rows, check_form, narrowed
from fastsvm.kernels._callbacks import Callback
from fastsvm.kernels._parameters import literal

_DIAGONAL_ROWS = 32  # in a block whose diagonal is wanted; its values cost about one more call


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
    _by_pairs = True

    def _items(self, X: Rows) -> list[Any]:
        return list(X)

    def _block(self, X: Rows, Y: Rows) -> Floats:
        f, others = self.f, self._items(Y)
        values = [[f(a, b) for b in others] for a in self._items(X)]
        return self._checked(values, (len(values), len(others)), "one real number a pair")

    def _diagonal(self, X: Rows) -> Floats:
        values = [self.f(a, a) for a in self._items(X)]
        return self._checked(values, X.shape[:1], "one real number a pair")
