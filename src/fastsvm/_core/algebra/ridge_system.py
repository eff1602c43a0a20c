"""Solves (K + alpha / weights) a = y, directly or by conjugate gradients, whichever costs less."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from fastsvm._core.algebra import cholesky, costs
from fastsvm._core.algebra.nystrom import Nystrom
from fastsvm._core.algebra.operator import Operator
from fastsvm._memory import check_memory
from fastsvm._native import Floats

NEARLY_SINGULAR = 1e-4  # the relative residual of a factorisation at which it counts as inexact
_FEWEST_PASSES = 6  # that conjugate gradients take, however easy the system
_CAUTION = 3  # the bound on their passes is too high by about this factor
_SHARE = 0.25  # of that bound's cost, that the preconditioner may take
_SLACK = 0.01  # of tol times alpha: how far shortcuts may move the matrix under conjugate gradients
_LARGEST = 1e150  # over the matrix's size; a larger solution's residual would overflow
_REMEDY = 'Use solver="cg", whose memory grows only linearly.'


class Settings(NamedTuple):
    solver: str
    tol: float
    passes: int
    budget: int  # in bytes, for the matrix or the preconditioner


class RidgeSolution(NamedTuple):
    coefficients: Floats  # a row for each target
    solver: str
    passes: int
    residual: float
    warning: str


def in_units(right: Floats) -> tuple[Floats, Floats]:
    """Divides each row by its largest entry, so that no square overflows. Returns those too."""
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
    """Solves (S K S + alpha) b = S y, where S holds the roots of the weights. Then a = S b."""

    def __init__(
        self, operator: Operator, targets: Floats, alphas: Floats, weights: Floats
    ) -> None:
        """Takes a row of `targets`, and an alpha, for each system."""
        self._operator, self._alphas, self._scales = operator, alphas, np.sqrt(weights)
        self._right, self._units = in_units(targets * self._scales)
        self._norms = np.maximum(np.linalg.norm(self._right, axis=1), 1)

    def _slack(self, tol: float) -> float:
        """As alpha times a solution is no longer than its right side, this costs little of tol."""
        if self._operator.program.steps.indefinite:
            return 0
        return _SLACK * min(tol, 1) * float(self._alphas.min()) / float(self._scales.max()) ** 2

    def _times(self, b: Floats, alphas: Floats, slack: float) -> tuple[Floats, float]:
        """Also bounds the length by which shortcuts moved any of the products."""
        products, moved = self._operator.times_within(b * self._scales, slack)
        return products * self._scales + alphas[:, None] * b, moved * self._scales.max()

    def _residuals(self, b: Floats, slack: float = 0) -> tuple[Floats, Floats]:
        products, moved = self._times(b, self._alphas, slack)
        residuals = self._right - products
        return residuals, (np.linalg.norm(residuals, axis=1) + moved) / self._norms

    def _solution(
        self, b: Floats, solver: str, passes: int, errors: Floats, warning: str
    ) -> RidgeSolution:
        coefficients = coefficients_of(b, self._scales, self._units)
        return RidgeSolution(coefficients, solver, passes, float(errors.max()), warning)

    def _rows(self, alpha: float, first: int, last: int) -> Floats:
        some = np.arange(first, last)
        rows = self._operator.rows(some)
        if (self._scales != 1).any():
            rows *= self._scales
            rows *= self._scales[some, None]
        rows[some - first, some] += alpha
        return rows

    def _whole(self, alpha: float, what: str) -> Floats:
        """The system's matrix, in Fortran's order, so that LAPACK can overwrite it."""
        count = self._operator.count
        check_memory(count**2, f"{what} for {count:,} rows", _REMEDY)
        return self._rows(alpha, 0, count).T

    def _factor_and_solve(self, alpha: float, right: Floats) -> Floats:
        count = self._operator.count
        if not self._operator.program.steps.indefinite:
            doubles = count * (count // 2 + 2 * cholesky.WIDTH)
            check_memory(doubles, f"A Cholesky factorisation for {count:,} rows", _REMEDY)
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
        b[~(np.abs(b) < _LARGEST / np.clip(size, 1 / _LARGEST, 1))] = 0
        errors = self._residuals(b)[1]
        if errors.max() <= NEARLY_SINGULAR:
            return self._solution(b, "cholesky", 1, errors, "")
        for alpha, some in groups:
            # With a ridge, least squares helps only where the solution is worse than 0.
            if errors[some].max() > (1 if alpha else NEARLY_SINGULAR):
                matrix = self._whole(alpha, "Least squares")
                cutoff = len(matrix) * np.finfo(float).eps
                b[some] = linalg.lstsq(matrix, self._right[some].T, cutoff, overwrite_a=True)[0].T
        errors = self._residuals(b)[1]
        return self._solution(b, "cholesky", 1, errors, singular(errors.max()))

    def _iterate(
        self,
        b: Floats,
        residuals: Floats,
        precondition: Callable[[Floats, Floats], Floats],
        goal: float,
        most: int,
        slack: float,
    ) -> int:
        """Conjugate gradients, for all targets in one pass over the matrix. Returns the passes."""
        active, directions = np.arange(len(b)), np.zeros_like(b)
        last = np.ones(len(b))
        for passes in range(most):
            going = (np.linalg.norm(residuals, axis=1) > goal * self._norms[active]) & (last != 0)
            active, last = active[going], last[going]
            residuals, directions = residuals[going], directions[going]
            if not len(active):
                return passes
            preconditioned = precondition(residuals, self._alphas[active])
            products = np.einsum("ij,ij->i", residuals, preconditioned)
            directions = preconditioned + (products / last)[:, None] * directions
            images, _ = self._times(directions, self._alphas[active], slack)
            curvatures = np.einsum("ij,ij->i", directions, images)
            last = np.where(curvatures != 0, products, 0)
            steps = (last / np.where(curvatures != 0, curvatures, 1))[:, None]
            b[active] += steps * directions
            residuals = residuals - steps * images
        return most

    def _iteratively(self, nystrom: Nystrom, tol: float, most: int) -> RidgeSolution:
        """Restarts from the true residual while that helps, as the recurrence drifts from it."""
        precondition, passes, slack = nystrom.inverse(), 0, self._slack(tol)
        best, residuals = np.zeros_like(self._right), self._right
        least = np.linalg.norm(residuals, axis=1) / self._norms
        while least.max() > tol and passes < most:
            b = best.copy()
            with self._operator.iterating():
                passes += self._iterate(b, residuals, precondition, tol / 2, most - passes, slack)
            left, errors = self._residuals(b, slack)
            better, halved = errors < least, ((errors < least / 2) & (least > tol)).any()
            # Cut short, the steps have lowered the objective, even if not the residual.
            better |= (passes == most) & (self._alphas > 0) & (least > tol) & np.isfinite(errors)
            best[better], least[better] = b[better], errors[better]
            residuals = np.where(better[:, None], left, residuals)
            if not halved:
                break
        cause = "float64 cannot do better. Raise tol"
        if passes == most:
            cause = "max_iter was reached. Raise it"
        warning = (
            f"Conjugate gradients stopped at a relative residual of {least.max():.3g}, above "
            f"tol={tol:g}: {cause} or alpha, or scale the features."
        )
        return self._solution(best, "cg", passes, least, warning * bool(least.max() > tol))

    def solve(self, settings: Settings) -> RidgeSolution:
        solver, tol, most_passes, _ = settings
        operator, count = self._operator, self._operator.count
        each, direct = operator.pass_cycles(len(self._right), self._slack(tol)), math.inf
        if solver == "auto" and operator.fits:
            per_row = operator.row_cycles + costs.FLOP * count**2 / 3
            direct = len(set(self._alphas)) * count * per_row
        if solver == "cholesky" or direct < _FEWEST_PASSES * each + costs.CG_SET_UP:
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
