"""The hard margin, from the nearest points of two convex hulls.

Its own dual is unbounded where the classes overlap. This problem never is, and its answer is a
proof either way.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.programs.program import Program
from fastsvm._native import (
    STATUSES,
    Floats,
    Indices,
    Records,
    Solutions,
)
from fastsvm._svm.margins import Fitted, Solve, hull_problems, in_margins
from fastsvm._svm.pairs import Pairs
from fastsvm._svm.radius import squared_radius

# Of the larger class's radius: hulls this close touch. Closer still, float64's rounding of the
# decision values would be above the default tol.
TOUCHING = 1e-6


class NotSeparableError(ValueError):
    """No hyperplane in the kernel's feature space separates two classes."""

    __module__ = "fastsvm"


class Hulls:
    """Those of some rows, sorted by class."""

    def __init__(self, program: Program, rows: Indices, starts: Indices) -> None:
        squares = [squared_radius(program, own) for own in np.split(rows, starts[1:-1])]
        self.touching = np.maximum(TOUCHING**2 * np.array(squares), sys.float_info.min)
        # One row in two classes is a common reason to touch, which the solver is slow to see.
        hashes = program.fingerprints[rows]
        order = np.argsort(hashes, kind="stable")
        classes = np.searchsorted(starts, order, side="right")
        clashes = np.flatnonzero((np.diff(hashes[order]) == 0) & (np.diff(classes) != 0))
        self.twins = order[clashes[0] : clashes[0] + 2] if len(clashes) else order[:0]

    def nearest_points(self, solve: Solve, pairs: Pairs, start: Floats, tol: float) -> Solutions:
        twins = np.isin(pairs.rows, self.twins) * 1.0
        start = np.where(pairs.by_pair(pairs.class_sums(twins).min(axis=1) > 0), twins, start)
        upper, totals = np.full(len(start), 2.0), np.ones(len(pairs.classes))  # never binding
        return solve(
            hull_problems(pairs, upper, start, totals, tol).with_rules(
                least_squared_distance=self.touching[pairs.classes].max(axis=1)
            )
        )

    def hard_margin(
        self, solve: Solve, pairs: Pairs, start: Floats, tol: float, names: NDArray[Any]
    ) -> Fitted:
        # The classes' gaps may add up in the gap of the two together.
        solutions = self.nearest_points(solve, pairs, start, tol / 2)
        for index in np.flatnonzero(are_touching(solutions.records)):
            first, second = names[pairs.classes[index]].tolist()
            raise NotSeparableError(
                f"Classes {first!r} and {second!r} are not separable with this kernel: "
                f"{_cause(solutions.records[index])}. Use a finite C, or if the features are not "
                "centred and of like size, scale them."
            )
        alpha, _, gradient, records, refined = in_margins(pairs, np.zeros(len(start)), solutions)
        sums = pairs.class_sums(alpha).sum(axis=1)
        _restate(records, sums, pairs.whole)
        # No subset of the rows has a variable as large as the sum of these.
        return Fitted(alpha, pairs.by_pair(sums), gradient, records, refined)


def are_touching(records: Records) -> NDArray[np.bool_]:
    """Within the stated distance, or so near it that float64 finds nothing between them."""
    apart = records["min_low"][:, 1] - records["max_up"][:, 0] > 2 * records["gradient_error"]
    statuses = np.take(STATUSES, records["status"])
    return np.asarray((statuses == "hulls_touch") | ((statuses == "precision_limit") & ~apart))


def _restate(records: Records, sums: Floats, whole: NDArray[np.bool_]) -> None:
    """Restate rescaled hulls' records for the classifier's own dual."""
    shifts = [1, -1] - records["multipliers"][:, :1]  # to each row's y - f(x)
    tops, bottoms = records["max_up"] + shifts, records["min_low"] + shifts
    nearest = 1 - np.maximum(tops[:, 0], -bottoms[:, 1])  # the least y f(x)
    half_square = -records["dual_objective"]
    with np.errstate(divide="ignore", invalid="ignore"):
        primal = np.where(nearest > 0, half_square / nearest**2, np.inf)  # of w made feasible
    records["kkt_gap"] = np.where(whole, tops.max(axis=1) - bottoms.min(axis=1), 0)
    records["dual_objective"] = sums - half_square
    gaps = np.where(whole, primal - records["dual_objective"], 0)
    records["duality_gap"] = np.where(np.isnan(records["duality_gap"]), np.nan, gaps)


def _cause(record: np.void) -> str:
    if np.isnan(record["duality_gap"]):
        return "the kernel is indefinite, and leaves the hard margin unbounded"
    if STATUSES[record["status"]] == "hulls_touch":
        return f"their convex hulls come within {TOUCHING:g} times the larger class's radius"
    return "float64 finds no room between their convex hulls"
