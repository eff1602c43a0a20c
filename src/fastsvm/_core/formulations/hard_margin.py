"""The hard margin, from the nearest points of two convex hulls.

Its own dual is unbounded where the classes overlap. This problem never is, and its answer is a
proof either way.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.formulations.base import PrimalTerms, Solved, squared_radius
from fastsvm._core.formulations.margins import Margin, divided_by_margins, nearest_points
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.model import Model
from fastsvm._core.pairs import Pairs, Training
from fastsvm._core.problems import PRECISION_LIMIT, repeated
from fastsvm._core.programs.program import Program
from fastsvm._native import STATUSES, Floats, Problems, Records

# Of the larger class's radius: hulls this close touch. Closer still, float64's rounding of the
# decision values would be above the default tol.
TOUCHING = 1e-6
HULLS_TOUCH = STATUSES.index("hulls_touch")


class NotSeparableError(ValueError):
    """No hyperplane in the kernel's feature space separates two classes."""

    __module__ = "fastsvm"


class HardMargin(Margin):
    """Its diagonal is never raised, as that would separate any classes."""

    def __init__(self, training: Training, program: Program, names: NDArray[Any]) -> None:
        self.training, self._names, (rows, starts) = training, names, training[:2]
        self.costs = repeated(1, len(rows))
        squares = [squared_radius(program, own) for own in np.split(rows, starts[1:-1])]
        touching = TOUCHING**2 * np.array(squares)
        self.least_squared_distances = np.maximum(touching, sys.float_info.min)
        # Equal rows in two classes are a common reason to touch, which the solver is slow to see.
        hashes = program.fingerprints[rows]
        order = np.argsort(hashes, kind="stable")
        classes = np.searchsorted(starts, order, side="right")
        clashes = np.flatnonzero((np.diff(hashes[order]) == 0) & (np.diff(classes) != 0))
        self.equal_rows = rows[order[clashes[0] : clashes[0] + 2]] if len(clashes) else rows[:0]

    def problems(self, pairs: Pairs, start: Floats, tol: float) -> Problems:
        """Each class is solved to half of tol, as their gaps may add up in the classifier's."""
        equal = np.isin(pairs.rows, self.equal_rows) * 1.0
        start = np.where(pairs.by_pair(pairs.class_sums(equal).min(axis=1) > 0), equal, start)
        upper, totals = np.full(len(start), 2.0), np.ones(len(pairs.classes))  # never binding
        return nearest_points(pairs, upper, start, totals, tol / 2).with_rules(
            least_squared_distance=self.least_squared_distances[pairs.classes].max(axis=1)
        )

    def restate(self, matrix: KernelMatrix, solved: Solved) -> Solved:
        pairs, records = solved.pairs, solved.solutions.records
        for index in np.flatnonzero(are_touching(records)):
            first, second = self._names[pairs.classes[index]].tolist()
            raise NotSeparableError(
                f"Classes {first!r} and {second!r} are not separable with this kernel: "
                f"{_cause(records[index])}. Use a finite C, or if the features are not "
                "centred and of like size, scale them."
            )
        solved = divided_by_margins(solved, np.zeros(len(pairs.y)), 2 * solved.problems.tols[0])
        sums = pairs.sums(solved.solutions.alpha)
        _restate_gaps(records, sums, pairs.whole)
        # No subset of the rows has a variable as large as the sum of these.
        return solved._replace(problems=solved.problems._replace(upper=pairs.by_pair(sums)))

    def primal_terms(
        self, model: Model, records: Records, squares: Floats, costs: Floats, outside: Floats
    ) -> PrimalTerms:
        """One row on the wrong side would make the objective infinite."""
        terms = super().primal_terms(model, records, squares, costs, outside)
        return terms._replace(factors=model.coefficient_sums(), constant=np.inf)


def are_touching(records: Records) -> NDArray[np.bool_]:
    """Within the stated distance, or so near it that float64 finds nothing between them."""
    apart = records["min_low"][:, 1] - records["max_up"][:, 0] > 2 * records["gradient_error"]
    statuses = records["status"]
    return np.asarray((statuses == HULLS_TOUCH) | ((statuses == PRECISION_LIMIT) & ~apart))


def _restate_gaps(records: Records, sums: Floats, whole: NDArray[np.bool_]) -> None:
    """From those of the rescaled hulls to those of the classifier's own dual."""
    shifts = [1, -1] - records["multipliers"][:, :1]  # to each row's y - f(x)
    max_up, min_low = records["max_up"] + shifts, records["min_low"] + shifts
    nearest = 1 - np.maximum(max_up[:, 0], -min_low[:, 1])  # the least y f(x)
    half_square = -records["dual_objective"]
    with np.errstate(divide="ignore", invalid="ignore"):
        primal = np.where(nearest > 0, half_square / nearest**2, np.inf)  # of w made feasible
    records["kkt_gap"] = np.where(whole, max_up.max(axis=1) - min_low.min(axis=1), 0)
    records["dual_objective"] = sums - half_square
    gaps = np.where(whole, primal - records["dual_objective"], 0)
    records["duality_gap"] = np.where(np.isnan(records["duality_gap"]), np.nan, gaps)


def _cause(record: np.void) -> str:
    if np.isnan(record["duality_gap"]):
        return "the kernel is indefinite, and leaves the hard margin unbounded"
    if record["status"] == HULLS_TOUCH:
        return f"their convex hulls come within {TOUCHING:g} times the larger class's radius"
    return "float64 finds no room between their convex hulls"
