"""A kernel that the core calls back for blocks of values, and its rows as the core's input."""

from collections.abc import Callable
from typing import Any, Self, cast

import numpy as np
from scipy import sparse

from fastsvm import _parameters as rules
from fastsvm._containers import Container, as_given
from fastsvm._core.programs.float32 import is_rounded_to_float32
from fastsvm._core.programs.graph import Node
from fastsvm._native import Floats, Indices, Operation
from fastsvm._parameters import parameter, with_parameters
from fastsvm._sparse import dense, sample_of
from fastsvm._validation import Form, Rows, check_form, narrowed
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._parameters import literal
from fastsvm.kernels._scope import Scope

_SAMPLE_ROWS = 24  # on which a function is tried before a fit
# Relative to the largest value. Both are above the error of a function that computes in float32.
_ASYMMETRY, _NEGATIVITY = 1e-3, 1e-5


def _differ(first: Floats, second: Floats, largest: float) -> bool:
    return bool(np.abs(first / 2 - second / 2).max() > _ASYMMETRY * largest / 2)


def _has_a_term(diagonal: Floats, plain: Floats, largest: float) -> bool:
    """Whether a term was added: it moves all values or some a lot, and rounding a few a little."""
    moved = np.abs(diagonal - plain) > _NEGATIVITY * np.abs(plain)
    return bool(moved.all()) or _differ(diagonal, plain, largest)


def _as_numbers(rows: Rows) -> Any:
    if not isinstance(rows, np.ndarray):
        return sparse.csr_array(rows, dtype=np.float64)
    if rows.dtype.kind in "biuf" and rows.size:
        numbers = np.ascontiguousarray(rows, np.float64).reshape(len(rows), -1)
        if rows.dtype.kind == "f" or np.abs(numbers).max() < 2**53:
            return numbers
    places: dict[Any, int] = {}
    keys = (row if isinstance(row, str) else place for place, row in enumerate(rows))
    return np.array([[places.setdefault(key, len(places))] for key in keys], np.float64)


def _kind_of(rows: Rows) -> str:
    """One of "floats", other "numbers", "objects" in a table, "items" of a list, or "given"."""
    if isinstance(rows, Container):
        return "given"
    kind = "f" if sparse.issparse(rows) else narrowed(rows).dtype.kind
    if kind != "O":
        return "floats" if kind == "f" else "numbers"
    return "objects" if rows.ndim > 1 else "items"


@with_parameters
class Callback(Kernel):
    f: Callable[[Any, Any], Any] = parameter(rules.CALLABLE, kw_only=False)
    is_mercer: bool | None = parameter(rules.NONE.otherwise(rules.BOOLEAN), default=None)
    _held = cast(str | None, None)  # the kind of the training rows
    _by_pairs = False  # whether `f` takes two single rows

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
        one_item = rows.dtype == object or self._by_pairs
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


class Objects:
    """Some rows as the core's input, with the kernel that compares them."""

    def __init__(self, kernel: Callback, rows: Rows, reference: bool = False) -> None:
        self.kernel, self.rows, self.reference = kernel, rows, reference
        self.shape = rows.shape[0], 1
        self.excess, self.indefinite, self.is_float32 = 0.0, False, False  # see `inspect`

    def __getitem__(self, rows: Indices) -> Self:
        return type(self)(self.kernel, self.rows[rows], self.reference)

    def compare(self, others: Self) -> Floats:
        """`f` gets new rows first, as in scikit-learn."""
        if self.reference and not others.reference:
            return self.kernel._block(others.rows, self.rows).T
        return self.kernel._block(self.rows, others.rows)

    def diagonal(self) -> Floats:
        return self.kernel._diagonal(self.rows)

    def numbers(self) -> Any:
        """Numbers to hash, equal only for equal rows: the rows themselves, or else their places."""
        if not isinstance(self.rows, Container):
            return _as_numbers(self.rows)
        given = as_given(self.rows)
        table = check_form(given, "X", "array")
        if sparse.issparse(table):
            return _as_numbers(table)
        numbers = _as_numbers(narrowed(table))
        if isinstance(given, np.ndarray) or not self._tells_apart(numbers):
            return numbers
        return np.arange(float(len(numbers)))[:, None]

    def _tells_apart(self, numbers: Floats) -> bool:
        """Whether `f` reads more than these numbers, such as a DataFrame's index."""
        _, firsts, kinds = np.unique(numbers, return_index=True, return_inverse=True, axis=0)
        originals = firsts[kinds.ravel()]
        copies = np.flatnonzero(originals != np.arange(len(numbers)))[:_SAMPLE_ROWS]
        if not len(copies):
            return False
        both = np.concatenate([copies, originals[copies]]).astype(np.int32)
        K = self[both].compare(self[both])
        return _differ(K[: len(copies)], K[len(copies) :], np.abs(K).max())

    def inspect(self, rows: Indices) -> None:
        """Tries the function on a sample. `excess` is how far it breaks Cauchy-Schwarz."""
        sample = sample_of(rows, _SAMPLE_ROWS)
        K = self[sample].compare(self[sample])
        largest, roots = np.abs(K).max(), np.sqrt(np.abs(K.diagonal()))
        name, cut = f"The kernel function {literal(self.kernel.f)}", max(len(K) // 3, 1)
        if _differ(K, K.T, largest):
            raise ValueError(
                f"{name} is not symmetric: f(a, b) must equal f(b, a). Their mean would be."
            )
        if len(K) > 2 and _differ(
            self[sample[cut:]].compare(self[sample[: cut + 1]]), K[cut:, : cut + 1], largest
        ):
            raise ValueError(
                f"{name} gives two rows a value that depends on the rows beside them. It is called "
                "on blocks, so it must learn nothing from its arguments, such as a mean or a width."
            )
        theirs = self.kernel._diagonal_in_scikit_learn(self.rows[sample])
        if theirs is not None and _has_a_term(theirs, K.diagonal(), largest):
            raise ValueError(
                f"{name} gives another diagonal when its two arguments are one object, as with "
                "`A is B`. A fit asks for parts of the matrix, and would lose that term. Leave it "
                "out, or pass the matrix with kernel='precomputed'."
            )
        self.is_float32 = is_rounded_to_float32(K)
        least = np.linalg.eigvalsh(K / (largest or 1))[0]
        self.excess = max(float((np.abs(K) - np.outer(roots, roots)).max()), 0)
        self.indefinite = bool(least < -_NEGATIVITY * len(K))
