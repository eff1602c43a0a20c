"""Rows that only a user's function can compare, as an input of the core."""

from typing import Any, Protocol, Self

import numpy as np
from scipy import sparse

from fastsvm._containers import Container, as_given
from fastsvm._core.programs.float32 import is_rounded_to_float32
from fastsvm._native import Floats, Indices
from fastsvm._sparse import sample_of
from fastsvm._validation import Rows, check_form, narrowed
from fastsvm.kernels._parameters import literal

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


class Comparer(Protocol):
    f: Any

    def _block(self, X: Rows, Y: Rows) -> Floats: ...
    def _diagonal(self, X: Rows) -> Floats: ...
    def _diagonal_in_scikit_learn(self, X: Rows) -> Floats | None: ...


class Objects:
    """Some rows as the core's input, with the kernel that compares them."""

    def __init__(self, kernel: Comparer, rows: Rows, reference: bool = False) -> None:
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
        name, cut = f"The kernel function {literal(self.kernel.f)}", len(K) // 3
        if _differ(K, K.T, largest):
            raise ValueError(
                f"{name} is not symmetric: f(a, b) must equal f(b, a). Their mean would be."
            )
        if cut > 1 and _differ(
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
