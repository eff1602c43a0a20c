"""Novelty detection: a hyperplane away from the origin, or the smallest ball around the rows.

Both are solved in LIBSVM's units, where a row's bound is its weight and the variables add up to nu
times the total weight. Where k(x, x) is constant they are then one and the same problem.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.formulations.base import Formulation, PrimalTerms, Solved, squared_radius
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.model import Model
from fastsvm._core.pairs import Pairs, Training
from fastsvm._core.primal import UNIT
from fastsvm._core.problems import check_bounds, end_to_end, rescale
from fastsvm._core.programs.space import is_constant
from fastsvm._core.solving import Settings
from fastsvm._native import BiasRule, Floats, Problems, Records, Solutions

_FINEST = 1e-6  # of tol: heavy weights do not change a ball, and need not sharpen its gap further
_LEAST_SPREAD = 1e-14  # of k(x, x): a squared radius below this is only rounding


class OneClass(Formulation):
    def __init__(self, training: Training, matrix: KernelMatrix, nu: float) -> None:
        self.training, self.costs = training, check_bounds(training.weights[training.rows])
        self._total, self._squares = nu * self.costs.sum(), matrix.diagonal()
        # Gaps are in units of the kernel's values, so small ones call for a smaller tol.
        self._scale = float(np.abs(self._squares).max() or 1)
        self._unit = min(1, self._total) * min(1, self._scale)
        self._p: Floats | float = 0.0

    def problems(self, pairs: Pairs, start: Floats, tol: float) -> Problems:
        rows, total, tol = pairs.rows, self._total, tol * self._unit
        alpha = start / (start.sum() or 1) * total if start.strides[0] else start
        problem = end_to_end(pairs.starts, rows, pairs.y, self._p, self.costs, alpha, tol, total)
        return problem.with_rules(bias=BiasRule.UPPER.value)

    def of_sample(self, places: NDArray[np.intp]) -> Self:
        """Its rows take the weight of all, so that they can reach the same total."""
        sample = super().of_sample(places)
        sample.costs *= self.costs.sum() / sample.costs.sum()
        sample._squares = self._squares[places]
        sample._p = self._p[places] if isinstance(self._p, np.ndarray) else self._p
        return sample

    def loose_tol(self, tol: float, share: float, places: Any, values: Floats) -> float:
        """As for a fit of the sample alone, whose sums are so much smaller."""
        return tol / share

    def excesses(self, records: Records, places: Any, values: Floats, squares: Floats) -> Floats:
        return -values

    def primal_terms(
        self, model: Model, records: Records, squares: Floats, costs: Floats, outside: Floats
    ) -> PrimalTerms:
        """No feasible w is longer than its terms are."""
        least = np.array([-(self._total**2) * self._scale / 2])
        return PrimalTerms(-2 * records["dual_objective"], least=least)


class Ball(OneClass):
    """Support vector data description. The RBF kernel's diagonal is known to be exactly 1."""

    def __init__(self, training: Training, matrix: KernelMatrix, nu: float, is_rbf: bool) -> None:
        super().__init__(training, matrix, nu)
        program, squares, total, scale = matrix.program, self._squares, self._total, self._scale
        self._largest, self._error = float(squares.max()), 0.0
        if program.is_precomputed and not is_constant(squares):
            raise ValueError(
                "SVDD needs k(x, x) for new rows, so a precomputed kernel must have a constant "
                f"diagonal. This one runs from {squares.min():g} to {self._largest:g}."
            )
        self._p = total / 2 * (self._largest - squares)
        if program.is_precomputed or is_rbf:  # stop where the one-class SVM would
            self._unit = min(total / 2 * min(1, scale), scale * max(1, _FINEST * total))
            return
        spread = squared_radius(program, training.rows)
        self._unit = total / 2 * min(1, spread if spread > _LEAST_SPREAD * scale else scale)
        # The core knows nothing of the diagonal's rounding, nor through w of the coefficients'.
        diagonal_error = matrix.gram_rows.gram.diagonal_error
        self._error = total * (diagonal_error + 2 * UNIT * scale * program.is_linear)

    def solve(self, matrix: KernelMatrix, problems: Problems, settings: Settings) -> Solutions:
        return matrix.solve(problems, settings, self._error)

    def restate(self, matrix: KernelMatrix, solved: Solved) -> Solved:
        """The coefficients add up to 1, and the gradients are squared distances."""
        alpha, _, records, _ = solutions = solved.solutions
        rescale(records, 1 / self._total, 2 / self._total)
        records["multipliers"] += self._largest
        records["dual_objective"] += self._largest
        return solved._replace(solutions=solutions._replace(alpha=alpha / self._total))

    def model(self, matrix: KernelMatrix, beta: Floats, records: Records, *rest: Any) -> Model:
        centre = (beta[0] * self._squares).sum() - records["dual_objective"][0]  # squared length
        ball = records["multipliers"][0, 0] + centre, self._largest
        return super().model(matrix, beta, records, *rest)._replace(ball=ball)

    def _from_zero(self, intercepts: Floats, products: Floats, square: float) -> Floats:
        return intercepts - 2 * products - square

    def loose_tol(self, tol: float, share: float, places: Any, values: Floats) -> float:
        """Its tol is a squared distance, which does not grow with the rows."""
        return tol

    def excesses(self, records: Records, places: Any, values: Floats, squares: Floats) -> Floats:
        return np.asarray(squares[places, None] + records["multipliers"][0, 0] - 2 * values)

    def primal_terms(
        self, model: Model, records: Records, squares: Floats, costs: Floats, outside: Floats
    ) -> PrimalTerms:
        """The optimum is a mean of squared distances, and so at least 0."""
        assert model.ball
        centre = model.ball[0] - records["multipliers"][:, 0]
        return PrimalTerms(centre, 1 / self._total, least=np.zeros(1), slope=2)
