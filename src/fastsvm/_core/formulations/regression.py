"""Regression, by epsilon and by nu. A row's coefficient is the difference of its two variables."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.formulations.base import Formulation, PrimalTerms, Solved
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.model import Model
from fastsvm._core.pairs import Pairs, Training
from fastsvm._core.problems import (
    PRECISION_LIMIT,
    better,
    check_bounds,
    end_to_end,
    repeated,
    with_work_of,
)
from fastsvm._core.solving import Settings
from fastsvm._native import Floats, Problems, Records, Solutions, StartRule

_MARGIN = 0.2  # of the targets' deviation: what stands for a margin, beside float32's rounding
_LEFT = 0.01  # of the variables, once they have cancelled: less has lost two digits or more
_LOOSE_TOL = 0.3  # of the median error
_MAX_TARGET = 1e150


def check_target_sizes(targets: Floats) -> Floats:
    if np.abs(targets).max() > _MAX_TARGET:
        raise ValueError(f"y has values beyond {_MAX_TARGET:g}, whose squares overflow. Scale it.")
    return targets


def _deviation(values: Floats, weights: Floats) -> float:
    unit, shares = np.abs(values).max() or 1, weights / weights.max()
    deviations = values / unit - (values / unit * shares).sum() / shares.sum()
    return float(unit * np.sqrt((deviations**2 * shares).sum() / shares.sum()))


def _variables(coefficients: Floats) -> Floats:
    return np.asarray(np.maximum(np.concatenate([coefficients, -coefficients]), 0))


def _coefficients(solutions: Solutions) -> Floats:
    return np.asarray(np.subtract(*solutions.alpha.reshape(2, -1)))


class EpsilonRegression(Formulation):
    def __init__(self, training: Training, C: float, epsilon: float) -> None:
        targets, weights = training.y[training.rows], training.weights[training.rows]
        with np.errstate(over="ignore"):
            self.costs = check_bounds(C * weights)
        # Only the intercept depends on the targets' median, so taking it out saves digits.
        self._level = np.sort(targets)[(len(targets) - 1) // 2 : len(targets) // 2 + 1].mean()
        self.training, self._targets, self._epsilon = training, targets - self._level, epsilon
        self._deviation = _deviation(self._targets, weights) or 1
        self.coefficient_bound = float(self.costs.max()) / (_MARGIN * self._deviation)

    def problems(self, pairs: Pairs, start: Floats, tol: float) -> Problems:
        rows, upper = np.concatenate([pairs.rows] * 2), np.concatenate([self.costs] * 2)
        y, p = np.concatenate([pairs.y, -pairs.y]), np.concatenate([-self._targets, self._targets])
        tol *= min(1, self._deviation)
        alpha = _variables(start) if start.strides[0] else repeated(0, len(y))
        return end_to_end([0, len(y)], rows, y, p + self._epsilon, upper, alpha, tol)

    def restate(self, matrix: KernelMatrix, solved: Solved) -> Solved:
        """The multipliers become the intercept, and the tube's half width."""
        multipliers = solved.solutions.records["multipliers"][0]
        tube = self._epsilon + max(multipliers[0] - multipliers[1], 0) / 2
        multipliers[:] = multipliers.mean() + self._level, tube
        coefficients = _coefficients(solved.solutions)
        return solved._replace(solutions=solved.solutions._replace(alpha=coefficients))

    def of_sample(self, places: NDArray[np.intp]) -> Self:
        sample = super().of_sample(places)
        sample._targets = self._targets[places]
        return sample

    def loose_tol(self, tol: float, share: float, places: Any, values: Floats) -> float:
        return _LOOSE_TOL * float(np.median(self.errors(places, values))) / min(1, self._deviation)

    def errors(self, places: Any, values: Floats) -> Floats:
        return np.asarray(np.abs(self._targets[places] - (values[:, 0] - self._level)))

    def excesses(self, records: Records, places: Any, values: Floats, squares: Floats) -> Floats:
        return np.asarray(self.errors(places, values)[:, None] - records["multipliers"][0, 1])

    def primal_terms(
        self, model: Model, records: Records, squares: Floats, costs: Floats, outside: Floats
    ) -> PrimalTerms:
        (beta,), targets = model.coefficients, self.training.y[model.support] - self._level
        gain = (beta * targets).sum() - self._epsilon * np.abs(beta).sum()
        return PrimalTerms(2 * (gain - records["dual_objective"]))


class NuRegression(EpsilonRegression):
    """The problem of epsilon = 0, with a fixed sum on each side of the tube."""

    def __init__(self, training: Training, C: float, nu: float) -> None:
        super().__init__(training, C, 0.0)
        self._nu = nu

    def problems(self, pairs: Pairs, start: Floats, tol: float) -> Problems:
        # A row's two variables can both be positive once the tube has closed. The model holds only
        # their difference, and its gap is then that of both parts together: up to twice as large.
        problem = super().problems(pairs, start, tol / 2)
        total, splits = self._nu * problem.upper.sum() / 4, np.array([len(start)], np.int32)
        return problem._replace(splits=splits, totals=np.array([[total, -total]]))

    def solve(self, matrix: KernelMatrix, problems: Problems, settings: Settings) -> Solutions:
        """Where the tube has closed, variables that all but cancel lose the model's digits.

        The problem without the two sums has no such variables, and has the same answer if its
        coefficients add up to no more than those sums.
        """
        closed = problems._replace(splits=0 * problems.splits, totals=np.zeros((1, 2)))
        most = 2 * problems.totals[0, 0]
        if matrix.diagonal_shift:  # which often closes the tube, so try that first
            solutions = matrix.solve(closed, settings.part(0, 0.5))
            if np.abs(_coefficients(solutions)).sum() <= most:
                return solutions
            steps_left = settings.after(solutions.records["n_iter"][0]).max_steps
            settings = settings.part(0.5, 1)._replace(max_steps=steps_left)
        first = matrix.solve(problems, settings)
        if not first.alpha.reshape(2, -1).all(axis=0).any():
            return first
        (record,), coefficients = first.records, _coefficients(first)
        record["kkt_gap"] = record["max_up"].max() - record["min_low"].min()
        has_cancelled = not record["status"] and np.abs(coefficients).sum() <= _LEFT * most
        if not (has_cancelled or record["status"] == PRECISION_LIMIT):
            return first
        closed = closed._replace(alpha=_variables(coefficients)).with_rules(start=StartRule.ALPHA)
        second = matrix.solve(closed, settings.after(record["n_iter"]))
        if np.abs(_coefficients(second)).sum() > most:
            return with_work_of(first, second)
        return with_work_of(second, first) if has_cancelled else better(first, second)

    def primal_terms(
        self, model: Model, records: Records, squares: Floats, costs: Floats, outside: Floats
    ) -> PrimalTerms:
        """Every row pays for the tube, which at the optimum is closed if any sum is unspent."""
        terms = super().primal_terms(model, records, squares, costs, outside)
        tube = records["multipliers"][:, 1]
        return terms._replace(constant=self._nu * outside * tube, tube=2 * tube)
