"""What a formulation does: it states problems, and reads a model from their solutions."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.model import LinearTerms, Model
from fastsvm._core.pairs import Pairs, Training
from fastsvm._core.programs.program import Program
from fastsvm._core.solving import Settings
from fastsvm._native import Floats, Indices, Problems, Records, Solutions, diagonal

_CENTRE_ROWS = 256


class Solved(NamedTuple):
    """Some pairs' problems, with their solutions."""

    pairs: Pairs
    problems: Problems
    solutions: Solutions


class Formulation:
    """`fitting.fit` calls `problems`, `solve` and `restate` for each batch, and then `model`."""

    training: Training
    # How large a coefficient can be beside the margin, which decides whether a float32 matrix
    # needs a raised diagonal. 0 never raises it, and None leaves it to a first fit to show.
    coefficient_bound: float | None = 0.0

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
        self, matrix: KernelMatrix, beta: Floats, records: Records, refined: Any, tol: float
    ) -> Model:
        """From every training row's coefficients `beta`, and every pair's record."""
        training, intercepts = self.training, records["multipliers"][:, 0].copy()
        if not (np.isfinite(beta).all() and np.isfinite(intercepts).all()):
            raise ValueError("The model's coefficients overflow float64. Scale the features.")
        used = beta.any(axis=0).nonzero()[0]
        ends, linear = used.searchsorted(training.starts), LinearTerms.of_refined(refined)
        terms = training.rows[used], ends[1:] - ends[:-1], beta.take(used, axis=1)
        model = Model(*terms, intercepts, tol, linear, present=training.counts > 0)
        if not (matrix.origin and matrix.raw_columns):
            return model
        centre = matrix.raw_columns.centre
        weights = sparse.csr_array(model.weights(matrix.raw_columns.features[model.support]))
        products = weights.multiply(centre[np.zeros(len(intercepts), int)]).sum(axis=1)
        moved = self._from_zero(intercepts, products, float((centre.data**2).sum()))
        linear = linear._replace(**matrix.origin._asdict(), intercepts=intercepts, published=moved)
        return model._replace(intercepts=moved.copy(), linear=linear)

    def _from_zero(self, intercepts: Floats, products: Floats, square: float) -> Floats:
        """The intercepts from 0, given those from an origin c, each pair's c'w, and c'c."""
        return intercepts - products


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
        own = [X[rows] for X in program.inputs]
        squares = diagonal(program.steps, own, threads)
        shares = np.full((1, len(sample)), 1 / len(sample))
        (products,) = gram.multiply(own, shares, tol=0, threads=threads)
    return float(np.max(squares - 2 * products + products[every].mean()))
