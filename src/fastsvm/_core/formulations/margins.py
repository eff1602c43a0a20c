"""Classification with a soft margin, by C and by nu."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.formulations.base import Formulation, PrimalTerms, Solved
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.model import Model
from fastsvm._core.pairs import Pairs, Training
from fastsvm._core.problems import PRECISION_LIMIT, check_bounds, end_to_end, rescale
from fastsvm._core.samples import decisions
from fastsvm._native import Floats, Problems, Records, Solutions, StopRule

_OWN_SHARE = 0.1  # of what a raised diagonal adds to |w|^2: less than this may be all rounding
_LOOSE_TOL = 0.25  # of the margin, or of the deviation of values that vary less


def _bounds(training: Training, factor: float) -> Floats:
    """A factor, times each training row's class and sample weights."""
    with np.errstate(over="ignore", invalid="ignore"):
        each_class = (factor * training.class_weights).repeat(training.counts)
        return check_bounds(each_class * training.weights[training.rows])


def soft_margins(pairs: Pairs, upper: Floats, alpha: Floats, tol: float) -> Problems:
    """A class with no rows needs no special case.

    No variable of its pairs can move, and their intercepts come out as the other class's y.
    """
    return end_to_end(pairs.starts, pairs.rows, pairs.y, -1, upper, alpha, tol)


class Margin(Formulation):
    """What the classifiers share."""

    def loose_tol(self, tol: float, share: float, places: Any, values: Floats) -> float:
        return _LOOSE_TOL * min(float(np.median(values.std(axis=0))), 1)

    def errors(self, places: Any, values: Floats) -> Floats:
        winners, _ = decisions(values, len(self.training.counts))
        return np.asarray(winners != self.training.y[self.training.rows[places]], float)

    def excesses(self, records: Records, places: Any, values: Floats, squares: Floats) -> Floats:
        return 1 - values

    def primal_terms(
        self, model: Model, records: Records, squares: Floats, costs: Floats, outside: Floats
    ) -> PrimalTerms:
        return PrimalTerms(2 * (model.coefficient_sums() - records["dual_objective"]))


class SoftMargin(Margin):
    may_choose_rows = True

    def __init__(self, training: Training, C: float) -> None:
        self.training, self.costs = training, _bounds(training, C)
        heaviest = float(training.weights[training.rows].max())
        self.coefficient_bound = C * float(training.class_weights.max()) * heaviest

    def problems(self, pairs: Pairs, start: Floats, tol: float) -> Problems:
        alpha = np.abs(start) if start.strides[0] else start  # zeros that take no memory
        return soft_margins(pairs, pairs.by_column(self.costs), alpha, tol)


def nearest_points(
    pairs: Pairs, upper: Floats, start: Floats, totals: Floats, tol: float
) -> Problems:
    """Of each pair's convex hulls, which the bounds reduce. Each class adds up to the total."""
    totals, alpha = totals * pairs.whole, np.abs(start)
    if alpha.any():
        sums = pairs.class_sums(alpha)
        alpha *= pairs.by_class(totals[:, None] / np.where(sums > 0, sums, np.inf))
    problems = end_to_end(pairs.starts, pairs.rows, pairs.y, 0, upper, alpha, tol)
    splits, totals = pairs.counts[:, 0].astype(np.int32), totals[:, None] * (1.0, -1.0)
    return problems._replace(splits=splits, totals=totals).with_rules(stop=StopRule.RELATIVE_GAP)


def divided_by_margins(solved: Solved, upper: Floats, tol: float) -> Solved:
    """From nearest points to soft margins, whose free rows have the values +1 and -1."""
    pairs, _, (alpha, gradient, records, refined) = solved
    low, high = records["multipliers"].T
    margins = (high - low) / 2
    # A solve that was cut short may have no margin yet.
    margins = np.where(records["status"], np.maximum(margins, records["kkt_gap"]), margins)
    with np.errstate(over="ignore", invalid="ignore"):
        scales = 1 / np.where(margins > 0, margins, 1)
        rescale(records, scales, scales)
        records["multipliers"][:, 0] = np.where(
            pairs.whole,
            records["multipliers"].mean(axis=1),
            np.sign(pairs.counts[:, 0] - pairs.counts[:, 1]),
        )
        each, refined = pairs.by_pair(scales), {at: w * scales[at] for at, w in refined.items()}
        solutions = Solutions(alpha * each, pairs.y + gradient * each, records, refined)
        problems = soft_margins(pairs, upper * each, solutions.alpha, tol)
    if not np.isfinite(problems.upper).all():
        raise ValueError("The margin is too small for float64. Scale the features, or raise nu.")
    return Solved(pairs, problems, solutions)


def largest_nu(class_totals: Floats) -> float:
    lightest, heaviest = class_totals[class_totals > 0].min(), class_totals.max()
    return float(2 * lightest / (lightest + heaviest))


class NuMargin(Margin):
    coefficient_bound = None

    def __init__(self, training: Training, nu: float) -> None:
        upper = _bounds(training, 1.0)
        upper /= upper.max()
        largest = largest_nu(training.class_sums(upper))
        if nu > largest * (1 + 1e-12):
            step = 10.0 ** (math.floor(math.log10(largest)) - 5)  # six digits, rounded down
            raise ValueError(
                f"The specified nu is infeasible: with these class sizes and weights, the largest "
                f"feasible nu is {math.floor(largest / step + 1e-7) * step:.6g}. Got {nu}."
            )
        self.training, self.costs, self._nu = training, upper, min(float(nu), largest)

    def problems(self, pairs: Pairs, start: Floats, tol: float) -> Problems:
        upper = pairs.by_column(self.costs)
        return nearest_points(pairs, upper, start, self._nu / 2 * pairs.sums(upper), tol)

    def restate(self, matrix: KernelMatrix, solved: Solved) -> Solved:
        """A raised diagonal gives any classes a margin, which by itself earns no certificate."""
        solved = divided_by_margins(solved, solved.problems.upper, solved.problems.tols[0])
        if matrix.diagonal_shift:
            alpha, _, records, _ = solved.solutions
            added = matrix.diagonal_shift * solved.pairs.sums(alpha**2)
            only_added = -2 * records["dual_objective"] < (1 + _OWN_SHARE) * added
            records["status"][only_added & (records["status"] == 0)] = PRECISION_LIMIT
        return solved

    def of_sample(self, places: NDArray[np.intp]) -> Self:
        sample = super().of_sample(places)
        sample._nu = min(self._nu, largest_nu(sample.training.class_sums(sample.costs)))
        return sample

    def primal_terms(
        self, model: Model, records: Records, squares: Floats, costs: Floats, outside: Floats
    ) -> PrimalTerms:
        """The coefficients' sum fixes the bounds. No feasible w is longer than its terms are."""
        sums = model.coefficient_sums()
        factors = sums / (self._nu * np.where(costs > 0, costs, 1))
        least = -(sums**2) * np.abs(squares).max() / 2
        return PrimalTerms(-2 * records["dual_objective"], factors, least=least)
