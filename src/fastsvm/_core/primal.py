"""Certifies a linear model by its own w, and not by the dual coefficients that would add up to it.

The variables are the core's: beta = y alpha maximises target'beta - |X'beta|^2 / 2 within bounds,
with a fixed sum in each part. For any w and multipliers b, with the gradient g = target - X w,
the primal less that dual objective has three terms: |w - X'beta|^2 / 2; each |g - b| times its
variable's distance from the bound that g - b points to; and b times what the sums miss.

Any other terms of the kernel, with their matrix K, stay with beta: g loses K beta too, and the dual
objective beta'K beta / 2.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.problems import PRECISION_LIMIT
from fastsvm._core.programs.program import Program
from fastsvm._native import RECORD, Floats, Problems, Solutions
from fastsvm._scipy import linalg, sparse
from fastsvm._sparse import combinations

UNIT = np.finfo(float).eps / 2  # of rounding
_SAFETY = 1.01  # covers the rounding of a bound itself


class Proof(NamedTuple):
    """What is proven of one w."""

    solutions: Solutions
    relative_gap: float  # a bound on the duality gap, over the size of the objective
    meets_kkt: bool  # w is proven to meet the KKT conditions

    def is_within(self, tol: float) -> bool:
        return self.meets_kkt and self.relative_gap <= tol


class Rest:
    """A kernel's other terms on a problem's distinct rows: a Mercer program, and a constant."""

    def __init__(self, program: Program | None, constant: float) -> None:
        self.program, self._constant = program, constant
        self._gram = program and program.gram()
        self._diagonal = self._gram.diagonal() if self._gram else np.zeros(1)
        self.size = float(self._diagonal.mean() ** 0.5)

    def times(self, beta: Floats, total: float) -> tuple[Floats, float]:
        """K beta, where beta should add up to `total`; and a bound on its error."""
        values, error = np.full(len(beta), self._constant * total), UNIT * self._constant * total
        if self._gram and self.program:
            values += self._gram.multiply(None, beta[None], tol=0, threads=self.program.threads)[0]
            # Twice a value's error also covers that of encoding the rows.
            each = 2 * self._gram.diagonal_error + UNIT * (len(beta) + 64) * self._diagonal.max()
            error += each * np.abs(beta).sum()
        return values, _SAFETY * abs(error)


class LinearProblem:
    """One problem, with a CSR row of features for each of its distinct rows.

    `roundings` counts those by which the features differ from the caller's.
    """

    def __init__(self, problem: Problems, X: Any, roundings: int, rest: Rest) -> None:
        self.problem, self.X, self._roundings, self.rest = problem, X, roundings, rest
        size, split = len(problem.rows), int(problem.splits[0])
        self.parts = [slice(0, split), slice(split, size)] if 0 < split < size else [slice(0, size)]
        self.totals = problem.totals[0, : len(self.parts)]
        self.target, bounds = -problem.y * problem.p, problem.y * problem.upper
        self.lower, self.upper = np.minimum(bounds, 0), np.maximum(bounds, 0)
        self.sizes = np.sqrt(X.power(2).sum(axis=1))[problem.rows]

    def _merged(self, beta: Floats) -> Floats:
        """Adds up each row's variables, as the model holds one coefficient a row."""
        return np.bincount(self.problem.rows, beta, self.X.shape[0]).astype(float, copy=False)

    def weights(self, beta: Floats, X: Any = None) -> Floats:
        """X'beta, good to its last digit."""
        return np.asarray(
            combinations(self._merged(beta)[None], self.X if X is None else X).toarray()[0]
        )

    def missing(self, beta: Floats) -> Floats:
        """What each part's sum lacks of its total."""
        sums = zip(self.totals, self.parts, strict=True)
        return np.array([math.fsum([total, *(-beta[part]).tolist()]) for total, part in sums])

    def without_cancelling(self, beta: Floats) -> Floats:
        """Within one sum, a row needs only one of its two variables."""
        if len(self.parts) > 1:
            return beta
        return np.clip(self._merged(beta)[self.problem.rows], self.lower, self.upper)

    def is_free(self, beta: Floats) -> NDArray[np.bool_]:
        return (self.lower < beta) & (beta < self.upper)

    def tol(self, multipliers: Floats) -> float:
        is_relative = self.problem.has_relative_gap[0] and len(self.parts) == 2
        return float(self.problem.tols[0] * ((multipliers[1] - multipliers[0]) / 2) ** is_relative)

    def _extremes(self, beta: Floats, high: Floats, low: Floats) -> tuple[Floats, Floats]:
        highs = np.where(beta < self.upper, high, -np.inf)
        lows = np.where(beta > self.lower, low, np.inf)
        max_up, min_low = np.full(2, -np.inf), np.full(2, np.inf)
        for index, part in enumerate(self.parts):
            max_up[index], min_low[index] = highs[part].max(), lows[part].min()
        return max_up, min_low

    def _gradient(self, w: Floats) -> tuple[Floats, Floats]:
        """The gradient at w, and a bound on its error."""
        X, rows = self.X, self.problem.rows
        terms = np.diff(X.indptr)[rows] + 6 + self._roundings
        errors = _SAFETY * UNIT * terms * ((abs(X) @ np.abs(w))[rows] + np.abs(self.target))
        return self.target - (X @ w)[rows], errors

    def _duality_gap(self, beta: Floats, multipliers: Floats, g: Floats, errors: Any) -> float:
        """The gap's second term; see the top of this file."""
        residuals = g.copy()
        for part, multiplier in zip(self.parts, multipliers, strict=False):
            residuals[part] -= multiplier
        up, down = self.upper - beta, self.lower - beta
        return float(np.maximum((residuals + errors) * up, (residuals - errors) * down).sum())

    def prove(self, beta: Floats, low: Floats, w: Floats, multipliers: Floats) -> Proof:
        """Measures w against the dual point beta + low, where `low` is below beta's last digits."""
        (g, errors), high = self._gradient(w), self.weights(beta)
        rest, rest_error = self.rest.times(self._merged(beta), float(self.totals.sum()))
        g, errors = g - rest[self.problem.rows], errors + rest_error
        own = high + self.weights(low)
        max_up, min_low = self._extremes(beta, g, g)
        kkt_gap = (max_up - min_low).max()
        proven_gap = np.subtract(*self._extremes(beta, g + errors, g - errors)).max()

        apart, mass = linalg.norm(w - own), (np.abs(beta) * self.sizes).sum()
        w_error = (self._roundings * UNIT + (np.count_nonzero(beta) * UNIT) ** 2) * mass
        w_error = _SAFETY * (w_error + 4 * UNIT * (linalg.norm(high) + linalg.norm(w)))
        gains, square = self.target * beta, (own**2).sum() + (self._merged(beta) * rest).sum()
        objective = math.fsum(gains.tolist()) - square / 2
        gap = self._duality_gap(beta, multipliers, g, 0) + apart**2 / 2
        of_w = (apart + w_error) ** 2 / 2
        bound = self._duality_gap(beta, multipliers, g, errors) + of_w
        bound += np.abs(multipliers[: len(self.parts)] * self.missing(beta)).sum()
        bound += np.abs(low).sum() * (np.abs(g).max() + 2 * np.abs(multipliers).max())
        # A ball's objective is measured from an arbitrary level, so its terms give its size.
        size = np.abs(gains).sum() + square / 2 if self.totals.sum() else abs(objective + gap)

        records = np.zeros(1, RECORD)
        records["multipliers"], records["max_up"], records["min_low"] = multipliers, max_up, min_low
        records["gradient_error"] = errors[beta != 0].max(initial=0)
        records["kkt_gap"], records["proven_gap"] = np.nan_to_num([kkt_gap, proven_gap], neginf=0)
        records["dual_objective"], records["duality_gap"] = objective, gap
        records["status"] = PRECISION_LIMIT
        meets_kkt = proven_gap <= self.tol(multipliers) > 0
        share = _SAFETY * bound / size if size > 0 and np.isfinite(bound) else np.inf
        if not (self.problem.has_relative_gap[0] or self.totals.sum()) and objective > 0:
            # An exact fit has an objective near 0, beside which any slack within tol is large.
            share = min(share, max(_SAFETY * bound / max(size, 1), _SAFETY * of_w / objective))
        solutions = Solutions(np.abs(beta), g, records, {0: sparse.csr_array(w[None])})
        return Proof(solutions, float(share), bool(meets_kkt))
