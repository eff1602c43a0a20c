"""What a formulation does: it states problems, and reads a model from their solutions."""

from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.model import LinearTerms, Model
from fastsvm._core.pairs import Pairs, Training
from fastsvm._core.programs.program import Program
from fastsvm._core.solving import Settings
from fastsvm._native import Floats, Indices, Problems, Records, Solutions, diagonal
from fastsvm._scipy import sparse

_CENTRE_ROWS, _ROWS_AT_ONCE = 256, 4096


class Solved(NamedTuple):
    """Some pairs' problems, with their solutions."""

    pairs: Pairs
    problems: Problems
    solutions: Solutions


class PrimalTerms(NamedTuple):
    """How the rows outside a sample add to its model's objective, in each pair."""

    squared_lengths: Floats  # of w, at most
    factors: Any = 1.0  # of the rows' costs
    constant: Any = 0.0  # what they add beside their losses
    least: Any = None  # a bound on the optimum, if the coefficients break the whole's constraints
    slope: float = 1.0  # of an excess, in the decision value
    tube: Any = 0.0  # what the KKT gap may have beside the excesses


class Formulation:
    """`fitting.fit` calls `problems`, `solve` and `restate` for each batch, and then `model`."""

    training: Training
    # How large a coefficient can be beside the margin, which decides whether a float32 matrix
    # needs a raised diagonal. 0 never raises it, and None leaves it to a first fit to show.
    coefficient_bound: float | None = 0.0
    costs: Floats  # each training row's bound
    may_choose_rows = False  # whether a sample serves as well with more of its rows in some places

    def problems(self, pairs: Pairs, start: Floats, tol: float) -> Problems:
        """A problem for each pair. `start` has a coefficient for each of the pairs' rows."""
        raise NotImplementedError

    def solve(self, matrix: KernelMatrix, problems: Problems, settings: Settings) -> Solutions:
        return matrix.solve(problems, settings)

    def restate(self, matrix: KernelMatrix, solved: Solved) -> Solved:
        """In the model's units, with one variable a row, whose y alpha is its coefficient.

        A classifier's problems become soft margins by C that have the same solutions.
        """
        return solved

    def model(
        self,
        matrix: KernelMatrix,
        beta: Floats,
        records: Records,
        refined: Any,
        tol: float,
        columns: Any = None,
    ) -> Model:
        """From the coefficients of every training row, or of some `columns`, and the records."""
        training, intercepts = self.training, records["multipliers"][:, 0].copy()
        if not (np.isfinite(beta).all() and np.isfinite(intercepts).all()):
            raise ValueError("The model's coefficients overflow float64. Scale the features.")
        if columns is None:
            columns = beta.any(axis=0).nonzero()[0]
            beta = beta.take(columns, axis=1)
        ends, linear = columns.searchsorted(training.starts), LinearTerms.of_refined(refined)
        terms = training.rows[columns], ends[1:] - ends[:-1], beta
        model = Model(*terms, intercepts, tol, linear, present=training.counts > 0)
        if not (matrix.origin and matrix.raw_columns):
            return model
        centre = matrix.raw_columns.centre
        weights = sparse.csr_array(model.weights(matrix.raw_columns.features[model.support]))
        products = weights.multiply(centre[np.zeros(len(intercepts), int)]).sum(axis=1)
        moved = self._from_zero(intercepts, products, float((centre.data**2).sum()))
        linear = linear._replace(**matrix.origin._asdict(), intercepts=intercepts, published=moved)
        return model._replace(intercepts=moved.copy(), linear=linear)

    def bounded_share(self, model: Model) -> float:
        """Of a model's coefficients other than 0, where those are in the units of the costs."""
        costs, sizes = np.zeros(len(self.training.weights)), np.abs(model.coefficients)
        costs[self.training.rows] = self.costs
        count = np.count_nonzero(sizes)
        return np.count_nonzero(sizes >= costs[model.support]) / count if count else 1

    def _from_zero(self, intercepts: Floats, products: Floats, square: float) -> Floats:
        """The intercepts from 0, given those from an origin c, each pair's c'w, and c'c."""
        return intercepts - products

    # The rest serves a fit that has time only for a sample. Places are in `training.rows`.

    def of_sample(self, places: NDArray[np.intp]) -> Self:
        """On these rising places. Its model must be in the units of the whole's."""
        sample, starts = copy(self), places.searchsorted(self.training.starts).astype(np.int32)
        sample.training = self.training._replace(rows=self.training.rows[places], starts=starts)
        sample.costs = self.costs[places]
        return sample

    def loose_tol(self, tol: float, share: float, places: Any, values: Floats) -> float:
        """One that costs no accuracy on this share of the rows, by an earlier model's values."""
        raise NotImplementedError

    def errors(self, places: Any, values: Floats) -> Floats | None:
        """Of the predictions that the pairs' values make, if there are targets to judge by."""
        return None

    def excesses(self, records: Records, places: Any, values: Floats, squares: Floats) -> Floats:
        """How far rows of one class are beyond their margins, where a loss begins.

        The values are signed in the class's favour, and one row of them may stand for all.
        `squares` has every training row's k(x, x).
        """
        raise NotImplementedError

    def primal_terms(
        self, model: Model, records: Records, squares: Floats, costs: Floats, outside: Floats
    ) -> PrimalTerms:
        """For a sample's model. The last two are each pair's costs: all, and outside the sample."""
        raise NotImplementedError


def squared_radius(program: Program, rows: Indices) -> float:
    """Of some rows in feature space, about the mean of a sample of them."""
    if not len(rows):
        return 0.0
    every, threads = slice(None, None, -(-len(rows) // _CENTRE_ROWS)), program.threads
    sample = rows[every].copy()
    if program.is_precomputed:
        (K,) = program.inputs
        squares, products = K[rows, rows], K[np.ix_(rows, sample)].mean(axis=1)
    else:
        gram = program.on_host().gram(sample, threads=1)
        shares = np.full((1, len(sample)), 1 / len(sample))
        squares, products = np.empty((2, len(rows)))
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            some = slice(first, first + _ROWS_AT_ONCE)
            own = [X[rows[some]] for X in program.inputs]
            squares[some] = diagonal(program.steps, own, threads)
            (products[some],) = gram.multiply(own, shares, tol=0, threads=threads)
    return float(np.max(squares - 2 * products + products[every].mean()))
