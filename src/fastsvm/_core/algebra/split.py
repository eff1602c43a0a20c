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
from fastsvm._core.algebra.svd import EIGEN_RANGE
from fastsvm._core.programs.graph import terms_of
from fastsvm._core.programs.linear_part import program_of
from fastsvm._core.programs.program import Program
from fastsvm._native import Floats
from fastsvm._sparse import dense, some_columns, without_empty_columns

Mask = NDArray[np.bool_]  # over the columns that `Columns` lists

_LARGEST = 1e300  # a larger kernel value may overflow
_GROWTH, _FEW_VALUES = 8, 1 << 22  # F may be this many times the rows' entries, or else this large
_SMALL_TABLE = 1 << 18  # values; a sparse table that is no larger counts as dense
_STANDS_OUT = 1e3  # the ratio of squared lengths at which a column is worth setting apart
_NARROW = 256  # columns, whose decomposition costs less than any solve without it


def _without(X: Any, columns: NDArray[np.int64]) -> Any:
    """A copy with those columns set to 0, or None if that leaves nothing."""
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
        """The values in those columns, not yet times `roots`."""
        out = rest = np.ones((len(range(inputs[0].shape[0])[rows]), len(self.roots)))
        for at, places in self._places.items():
            X = inputs[at] if len(out) == inputs[at].shape[0] else inputs[at][rows]
            X = X if len(places) == X.shape[1] else some_columns(X, places)
            rest[:, : len(places)] = dense(X)
            rest = rest[:, len(places) :]
        return out

    def features(self) -> Floats:
        """F, for the program's own rows."""
        return self.values(self.program.inputs) * self.roots

    @cached_property
    def rest(self) -> Program | None:
        """The kernel less F F', or None if that is 0."""
        inputs = self.program.inputs
        terms = self._terms._replace(constant=min(self._terms.constant, 0))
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


def _moments(X: Any, weights: Floats) -> tuple[NDArray[np.int64], Floats, Floats]:
    """The columns that may be in use, their weighted sums, and those of their squares."""
    if isinstance(X, np.ndarray):
        sums, squares = np.einsum("i,ij->j", weights, X), np.einsum("i,ij,ij->j", weights, X, X)
        return np.arange(X.shape[1]), sums, squares
    X, used = without_empty_columns(X) if X.shape[1] > X.nnz else (X, np.arange(X.shape[1]))
    squared = sparse.csr_array((np.square(X.data), X.indices, X.indptr), X.shape)
    return used, weights @ X, weights @ squared


class Columns:
    """The columns of a program's linear terms, from which to choose those to set apart.

    `sizes` is what each adds to the weighted matrix's trace, and `centred_sizes` the same once its
    mean is subtracted. `are_all_terms` says that the kernel has no other terms but a constant.
    """

    def __init__(self, program: Program, weights: Floats) -> None:
        self._program, self._weights, self._terms = program, weights, terms_of(program.root)
        self._used, sizes, of_means, self._entries = [], [np.zeros(0)], [np.zeros(0)], 0
        total = weights.sum()
        with np.errstate(all="ignore"):
            for at, factor in self._terms.linear.items():
                used, sums, squares = _moments(program.inputs[at], weights)
                some = factor * squares != 0
                self._used.append(used[some].astype(np.int64))
                sizes.append(factor * squares[some])
                of_means.append(factor * (sums[some] / total) * sums[some])
                self._entries += program.inputs[at].size
            self.sizes, self._of_means = np.concatenate(sizes), np.concatenate(of_means)
            self._constant = max(self._terms.constant, 0) * total
            self.centred_sizes = np.maximum(self.sizes - self._of_means, 0)
            self._finite = bool(np.isfinite(4 * (self.sizes.sum() + self._constant)))
            if not self.sizes.sum() + self._constant < _LARGEST * weights.min():
                program.diagonal()  # which refuses values that overflow
        self.are_all_terms = not self._terms.others and self._terms.constant >= 0
        self.none: Mask = np.zeros(len(self.sizes), bool)

    @property
    def are_dense(self) -> bool:
        return len(self._weights) * len(self.sizes) <= max(_GROWTH * self._entries, _SMALL_TABLE)

    @cached_property
    def other_trace(self) -> float:
        """The trace of the terms that are not linear."""
        others = program_of(self._program, self._terms._replace(constant=0), {})
        return 0.0 if others is None else float(np.abs(others.diagonal()) @ self._weights)

    def norm(self, without: Mask) -> float:
        """Estimates the largest eigenvalue that the other columns give, or 0 if it overflows."""
        if not (self._finite and len(self.sizes)):
            return 0.0
        constant = 0 if without.any() else self._constant
        largest = self.centred_sizes[~without].max(initial=0)
        return float(largest + self._of_means[~without].sum() + constant)

    def above(self, size: float) -> Mask:
        """The columns above a size, while memory stays linear; or all, if they are that few."""
        most = max(_GROWTH * self._entries, _FEW_VALUES) // len(self._weights)
        if len(self.sizes) > most:
            return self.sizes > max(size, _STANDS_OUT * np.sort(self.sizes)[-most - 1])
        chosen = self.sizes > min(size, self.sizes.max() / 2)
        few = len(chosen) <= max(_NARROW, 4 * int(chosen.sum()))
        return np.asarray(chosen | (self.are_all_terms and few))

    def needed_for(self, eigenvalue: float, chosen: Mask) -> Mask:
        """The `chosen` columns, and any others whose rounding would hide this eigenvalue."""
        if not self.norm(chosen) / EIGEN_RANGE > eigenvalue:
            return chosen
        # Among sparse columns, an eigenvalue of 0 is usual, and no reason to make them dense.
        typical = 0 if self.are_dense else float(np.median(self.sizes))
        floor = max(eigenvalue, typical, self.other_trace / len(self._weights))
        lost = self.norm(chosen) / EIGEN_RANGE > floor
        return chosen | self.above(_STANDS_OUT * floor) if lost else chosen

    def rank(self, most: int) -> int:
        """A bound on the matrix's rank."""
        return max(1, min(most, len(self.sizes)) if self.are_all_terms else most)

    def split(self, chosen: Mask) -> Split:
        marks = np.split(chosen, np.cumsum([len(used) for used in self._used])[:-1])
        columns = [used[some] for used, some in zip(self._used, marks, strict=True)]
        return Split(self._program, columns)
