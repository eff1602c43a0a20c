"""Splits a kernel matrix into F F' and a rest, where F holds the large columns of linear terms.

A date or a price makes dot products so large that their rounding hides every other column. Set
apart as features, such columns keep their digits, and what they leave is well scaled.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastsvm._core.algebra.operator import Operator
from fastsvm._core.programs.graph import terms_of
from fastsvm._core.programs.linear_part import program_of
from fastsvm._core.programs.program import Program
from fastsvm._native import Floats
from fastsvm._sparse import Rows, dense, some_columns, without_empty_columns

Chosen = NDArray[np.bool_]  # a mark for each column that `Columns` lists

_LARGEST = 1e300  # of a kernel's value
_GROWTH, _FEW_VALUES = 8, 1 << 22  # F may be this many times the rows' entries, or else this large
_STANDS_OUT = 1e3  # in squared length, for a column to be worth setting apart
_RANGE = 1e7  # an eigenvalue further below the largest would keep fewer than nine digits
_NARROW = 256  # columns, whose decomposition costs less than any solve beside it


def _without(X: Any, columns: NDArray[np.int64]) -> Any:
    """With those columns at 0, or None if that leaves nothing."""
    if isinstance(X, np.ndarray):
        if len(columns) == X.shape[1]:
            return None
        X = X.copy()
        X[:, columns] = 0
        return X if X.any() else None
    X = X.copy()
    X.data[np.isin(X.indices, columns)] = 0
    X.eliminate_zeros()
    return X if X.nnz else None


class Split:
    """F is some `columns` of each linear term, and ones for a positive constant, times `roots`."""

    def __init__(self, program: Program, columns: list[NDArray[np.int64]]) -> None:
        self.program, self.columns, self._terms = program, columns, terms_of(program.root)
        factors = [*self._terms.linear.values(), self._terms.constant]
        self.roots = np.sqrt(np.repeat(factors, [*map(len, columns), self._terms.constant > 0]))
        self._places = {
            at: tuple(some.tolist())
            for at, some in zip(self._terms.linear, columns, strict=True)
            if len(some)
        }

    def values(self, inputs: list[Any], rows: slice = slice(None)) -> Floats:
        """Of those columns, as they are."""
        out = rest = np.ones((len(range(inputs[0].shape[0])[rows]), len(self.roots)))
        for at, places in self._places.items():
            X = inputs[at] if len(out) == inputs[at].shape[0] else inputs[at][rows]
            rest[:, : len(places)] = dense(
                X if len(places) == X.shape[1] else some_columns(X, places)
            )
            rest = rest[:, len(places) :]
        return out

    @cached_property
    def rest(self) -> Program | None:
        """The kernel less F F', or None if that is 0."""
        terms, inputs = (
            self._terms._replace(constant=min(self._terms.constant, 0)),
            self.program.inputs,
        )
        masked = {
            at: X
            for at, some in zip(terms.linear, self.columns, strict=True)
            if (X := _without(inputs[at], some)) is not None
        }
        if terms.constant and not masked:  # it needs a term to be added to
            masked = {at: sparse.csr_array(inputs[at].shape) for at in list(terms.linear)[:1]}
        return program_of(self.program, terms, masked)

    def operator(self, budget: int) -> Operator | None:
        """The matrix of `rest`."""
        return Operator(self.rest, budget) if self.rest else None


class Products:
    """Of rows' values in a split, less `centre`, with each row of `weights`."""

    def __init__(self, split: Split, weights: Floats, centre: Floats | float = 0) -> None:
        self._split, self._centre, (self._count, width) = split, centre, weights.shape
        self._step = 1 + _FEW_VALUES // width
        if self._count:
            # The tile engine's product, unlike BLAS's, gives a row the same bits beside any others.
            self._gram = Program.linear(np.ascontiguousarray(weights)).gram()

    def of(self, rows: Rows, threads: int) -> Floats:
        out = rest = np.empty((rows.shape[0], self._count))
        for inputs in self._split.program.in_batches(rows, threads) if self._count else ():
            for first in range(0, inputs[0].shape[0], self._step):
                values = self._split.values(inputs, slice(first, first + self._step))
                values -= self._centre
                some, rest = rest[: len(values)], rest[len(values) :]
                self._gram.evaluate([values], some, tol=1, threads=threads)
        return out


def _moments(X: Any, weights: Floats) -> tuple[NDArray[np.int64], Floats, Floats]:
    """Some columns, outside which all is 0; and their weighted sums, and those of their squares."""
    if isinstance(X, np.ndarray):
        sums, squares = np.einsum("i,ij->j", weights, X), np.einsum("i,ij,ij->j", weights, X, X)
        return np.arange(X.shape[1]), sums, squares
    X, used = without_empty_columns(X) if X.shape[1] > X.nnz else (X, np.arange(X.shape[1]))
    squared = sparse.csr_array((np.square(X.data), X.indices, X.indptr), X.shape)
    return used, weights @ X, weights @ squared


class Columns:
    """The columns of a program's linear terms, by what each adds to the weighted matrix's trace."""

    def __init__(self, program: Program, weights: Floats) -> None:
        self._program, self._weights, self._terms = program, weights, terms_of(program.root)
        self._used, sizes, shifts, self._entries = [], [np.zeros(0)], [np.zeros(0)], 0
        total = weights.sum()
        with np.errstate(all="ignore"):
            for at, factor in self._terms.linear.items():
                used, sums, squares = _moments(program.inputs[at], weights)
                some = factor * squares != 0
                self._used.append(used[some].astype(np.int64))
                sizes.append(factor * squares[some])
                shifts.append(factor * (sums[some] / total) * sums[some])
                self._entries += program.inputs[at].size
            self.sizes, self._shifts = np.concatenate(sizes), np.concatenate(shifts)
            self._constant = max(self._terms.constant, 0) * total
            self.spreads = np.maximum(self.sizes - self._shifts, 0)
            self._finite = bool(np.isfinite(4 * (self.sizes.sum() + self._constant)))
            if not self.sizes.sum() + self._constant < _LARGEST * weights.min():
                program.diagonal()  # which refuses values that overflow
        self.is_whole = not self._terms.others and self._terms.constant >= 0
        self.none: Chosen = np.zeros(len(self.sizes), bool)

    @property
    def are_dense(self) -> bool:
        return len(self._weights) * len(self.sizes) <= max(_GROWTH * self._entries, 1 << 18)

    @cached_property
    def other_trace(self) -> float:
        """Of the terms that are not linear."""
        others = program_of(self._program, self._terms._replace(constant=0), {})
        return 0.0 if others is None else float(np.abs(others.diagonal()) @ self._weights)

    def norm(self, beside: Chosen) -> float:
        """About the largest eigenvalue that they give, without some; or 0 if it overflows."""
        if not (self._finite and len(self.sizes)):
            return 0.0
        constant = 0 if beside.any() else self._constant
        return float(self.spreads[~beside].max(initial=0) + self._shifts[~beside].sum() + constant)

    def above(self, size: float) -> Chosen:
        """Those, as far as memory stays linear; or all, if they are most of the kernel or few."""
        most = max(_GROWTH * self._entries, _FEW_VALUES) // len(self._weights)
        if len(self.sizes) > most:
            return self.sizes > max(size, _STANDS_OUT * np.sort(self.sizes)[-most - 1])
        chosen = self.sizes > min(size, self.sizes.max() / 2)
        few = len(chosen) <= max(_NARROW, 4 * int(chosen.sum()))
        return np.asarray(chosen | (self.is_whole and few))

    def drowning(self, eigenvalue: float, chosen: Chosen) -> Chosen:
        """Those already chosen; and more, if the others' rounding would cost that its digits."""
        if not self.norm(chosen) / _RANGE > eigenvalue:
            return chosen
        # Among sparse columns, an eigenvalue of 0 is usual, and no reason to make them dense.
        typical = 0 if self.are_dense else float(np.median(self.sizes))
        floor = max(eigenvalue, typical, self.other_trace / len(self._weights))
        lost = self.norm(chosen) / _RANGE > floor
        return chosen | self.above(_STANDS_OUT * floor) if lost else chosen

    def rank(self, most: int) -> int:
        """Of the matrix, at most."""
        return max(1, min(most, len(self.sizes)) if self.is_whole else most)

    def split(self, chosen: Chosen) -> Split:
        marks = np.split(chosen, np.cumsum([len(used) for used in self._used])[:-1])
        return Split(
            self._program, [used[some] for used, some in zip(self._used, marks, strict=True)]
        )
