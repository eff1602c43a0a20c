"""Solves (K + alpha / weights) a = y, directly or by conjugate gradients, whichever costs less."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from fastsvm._core.algebra import cholesky
from fastsvm._core.algebra.nystrom import Nystrom
from fastsvm._core.algebra.operator import FLOP, Operator
from fastsvm._memory import check_memory
from fastsvm._native import Floats

_FEWEST_PASSES, _SET_UP_CYCLES = 6, 2e7  # that conjugate gradients take, however easy the system
# A factorisation has met a nearly singular matrix; and has done no better than least squares would.
DIRECT_RESIDUAL, _HOPELESS_RESIDUAL = 1e-4, 1
# The bound on passes is cautious by about this factor; this share of it goes to preconditioning.
_CAUTION, _SHARE = 3, 0.25
_RUNAWAY = 1e150  # over the matrix's size: such a solution's residual would overflow
_WAY_OUT = 'Use solver="cg", whose memory grows only linearly.'


class RidgeSolution(NamedTuple):
    coefficients: Floats  # a row for each target
    solver: str
    passes: int
    residual: float
    warning: str


def in_units(right: Floats) -> tuple[Floats, Floats]:
    """Each row over its largest entry, so that no square overflows; and those entries."""
    units = np.abs(right).max(axis=1)[:, None]
    return np.ascontiguousarray(right / np.where(units, units, 1)), units


def coefficients_of(b: Floats, scales: Floats, units: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        coefficients = b * scales * units
    if b.any() and np.abs(coefficients).max() < np.finfo(float).tiny:
        raise ValueError("The model's coefficients underflow float64. Lower alpha, or scale y.")
    return coefficients


def singular(residual: float) -> str:
    return (
        "The kernel matrix plus alpha is singular in float64, or nearly, and leaves a relative "
        f"residual of {residual:.3g}. Raise alpha, or scale the features."
    )


class RidgeSystem:
    """With S the roots of the weights: (S K S + alpha) b = S y, and a = S b."""

    def __init__(
        self, operator: Operator, targets: Floats, alphas: Floats, weights: Floats
    ) -> None:
        """A row of `targets`, and an alpha, for each system."""
        self._operator, self._alphas, self._scales = operator, alphas, np.sqrt(weights)
        self._right, self._units = in_units(targets * self._scales)
        self._norms = np.maximum(np.linalg.norm(self._right, axis=1), 1)

    def _times(self, b: Floats, alphas: Floats) -> Floats:
        return self._operator.times(b * self._scales) * self._scales + alphas[:, None] * b

    def _residuals(self, b: Floats) -> tuple[Floats, Floats]:
        residuals = self._right - self._times(b, self._alphas)
        return residuals, np.linalg.norm(residuals, axis=1) / self._norms

    def _solution(
        self, b: Floats, solver: str, passes: int, shares: Floats, warning: str
    ) -> RidgeSolution:
        coefficients = coefficients_of(b, self._scales, self._units)
        return RidgeSolution(coefficients, solver, passes, float(shares.max()), warning)

    def _rows(self, alpha: float, first: int, last: int) -> Floats:
        some = np.arange(first, last)
        rows = self._operator.rows(some)
        if (self._scales != 1).any():
            rows *= self._scales
            rows *= self._scales[some, None]
        rows[some - first, some] += alpha
        return rows

    def _whole(self, alpha: float, what: str) -> Floats:
        """In Fortran's order, which LAPACK can overwrite."""
        count = self._operator.count
        check_memory(count**2, f"{what} for {count:,} rows", _WAY_OUT)
        return self._rows(alpha, 0, count).T

    def _factor_and_solve(self, alpha: float, right: Floats) -> Floats:
        count = self._operator.count
        if not self._operator.program.steps.indefinite:
            doubles = count * (count // 2 + 2 * cholesky.WIDTH)
            check_memory(doubles, f"A Cholesky factorisation for {count:,} rows", _WAY_OUT)
            if (b := cholesky.solve(partial(self._rows, alpha), right)) is not None:
                return b
        matrix = self._whole(alpha, "Factorising a matrix that is not positive definite")
        *_, columns, failed = linalg.lapack.dsysv(
            matrix, right.T, lwork=64 * count, overwrite_a=True
        )
        return np.asarray(columns.T * (math.nan if failed else 1))

    def _directly(self) -> RidgeSolution:
        b = np.empty_like(self._right)
        groups = [(alpha, self._alphas == alpha) for alpha in np.unique(self._alphas).tolist()]
        for alpha, some in groups:
            b[some] = self._factor_and_solve(alpha, self._right[some])
        size = max(np.abs(self._operator.diagonal * self._scales**2).max(), self._alphas.max())
        b[~(np.abs(b) < _RUNAWAY / np.clip(size, 1 / _RUNAWAY, 1))] = 0
        shares = self._residuals(b)[1]
        if shares.max() <= DIRECT_RESIDUAL:
            return self._solution(b, "cholesky", 1, shares, "")
        for alpha, some in groups:
            if shares[some].max() > (_HOPELESS_RESIDUAL if alpha else DIRECT_RESIDUAL):
                matrix = self._whole(alpha, "Least squares")
                cutoff = len(matrix) * np.finfo(float).eps
                b[some] = linalg.lstsq(matrix, self._right[some].T, cutoff, overwrite_a=True)[0].T
        shares = self._residuals(b)[1]
        return self._solution(b, "cholesky", 1, shares, singular(shares.max()))

    def _descend(
        self,
        b: Floats,
        residuals: Floats,
        precondition: Callable[[Floats, Floats], Floats],
        goal: float,
        most: int,
    ) -> int:
        """Conjugate gradients, for all targets in one pass over the matrix. Returns the passes."""
        own, directions = np.arange(len(b)), np.zeros_like(b)
        last = np.ones(len(b))
        for passes in range(most):
            going = (np.linalg.norm(residuals, axis=1) > goal * self._norms[own]) & (last != 0)
            own, residuals, directions, last = (
                a[going] for a in (own, residuals, directions, last)
            )
            if not len(own):
                return passes
            guesses = precondition(residuals, self._alphas[own])
            products = np.einsum("ij,ij->i", residuals, guesses)
            directions = guesses + (products / last)[:, None] * directions
            images = self._times(directions, self._alphas[own])
            curvatures = np.einsum("ij,ij->i", directions, images)
            last = np.where(curvatures != 0, products, 0)
            steps = (last / np.where(curvatures != 0, curvatures, 1))[:, None]
            b[own] += steps * directions
            residuals = residuals - steps * images
        return most

    def _iteratively(self, nystrom: Nystrom, tol: float, most: int) -> RidgeSolution:
        """Restarts from the true residual, which the recurrence drifts from, while that helps."""
        precondition, passes = nystrom.inverse(), 0
        best, residuals = np.zeros_like(self._right), self._right
        least = np.linalg.norm(residuals, axis=1) / self._norms
        while least.max() > tol and passes < most:
            b = best.copy()
            with self._operator.iterating():
                passes += self._descend(b, residuals, precondition, tol / 2, most - passes)
            left, shares = self._residuals(b)
            better, halved = shares < least, ((shares < least / 2) & (least > tol)).any()
            # Cut short, the steps have lowered the objective, even if not the residual.
            better |= (passes == most) & (self._alphas > 0) & (least > tol) & np.isfinite(shares)
            best[better], least[better] = b[better], shares[better]
            residuals = np.where(better[:, None], left, residuals)
            if not halved:
                break
        cause = (
            "max_iter was reached. Raise it"
            if passes == most
            else "float64 cannot do better. Raise tol"
        )
        warning = (
            f"Conjugate gradients stopped at a relative residual of {least.max():.3g}, above "
            f"tol={tol:g}: {cause} or alpha, or scale the features."
        )
        return self._solution(best, "cg", passes, least, warning * bool(least.max() > tol))

    def solve(self, solver: str, tol: float, most_passes: int) -> RidgeSolution:
        operator, count = self._operator, self._operator.count
        each, direct = operator.pass_cycles(len(self._right)), math.inf
        if solver == "auto" and operator.fits:
            direct = len(set(self._alphas)) * count * (operator.row_cycles + FLOP * count**2 / 3)
        if solver == "cholesky" or direct < _FEWEST_PASSES * each + _SET_UP_CYCLES:
            return self._directly()

        nystrom, alpha = Nystrom(operator, self._scales), float(self._alphas.min())

        def expected() -> float:
            condition = 1 + nystrom.remainder / max(alpha, 1e-300)
            return each * min(math.sqrt(condition) * math.log(2 / tol) / 2, 1e6)

        mercer = not operator.program.steps.indefinite
        while mercer and nystrom.cycles < min(_SHARE * expected(), direct / 4) and nystrom.grow():
            pass
        if expected() > _CAUTION * direct:
            del nystrom
            return self._directly()
        solution = self._iteratively(nystrom, tol, int(min(most_passes, 1 + direct / each)))
        return self._directly() if solution.warning and direct < math.inf else solution
