"""Linear machines on columns of very unlike sizes, such as timestamps beside ordinary features.

The dual is then too ill-conditioned to solve, and its coefficients too short to hold w. So the
largest columns are scaled down, which regularises their weights more than the problem does, and
proximal steps on those weights take that back. Each step is an ordinary problem for the core.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from fastsvm import _blas
from fastsvm._core.programs.program import Program
from fastsvm._native import STATUSES, Floats, Gram, Problems, Solutions
from fastsvm._svm.primal import UNIT, Audit, LinearProblem

# Solves a problem on a Gram matrix, with the steps that are left after so many.
Solve = Callable[[Gram, Problems, int], Solutions]

_MOST_COLUMNS = 1024  # that are scaled down; they become dense
# A bound times a squared size, beside the targets: SMO is quick up to here. Without a C, sizes go
# by the smallest column's.
_EASY, _ABOVE_SMALLEST = 100, 10
_MOST_STEPS, _MOST_FAILURES = 24, 2
_FIRST_TOL, _TOL_FALL, _LEAST_TOL = 0.25, 10, 1e-7  # of the steps, as shares of the problem's
_GOOD_FALL, _GROWTH = 10, 10  # a step that lowers the gap less is followed by a longer one
_TRIES_AT_DUAL = 4  # steps in which dual coefficients that could hold w get to show it
_LIMITS = STATUSES.index("max_iter"), STATUSES.index("max_time")


def column_sizes(X: Any) -> Floats:
    """The root mean squares of a CSR matrix's columns."""
    return np.asarray(np.sqrt(np.bincount(X.indices, X.data**2, X.shape[1]) / X.shape[0]))


def _first_size(linear: LinearProblem, sizes: Floats) -> float:
    """That columns are brought down to. It would not help to go below those that must stay."""
    falling = np.sort(sizes)[::-1]
    if linear.problem.has_relative_gap[0]:
        size = _ABOVE_SMALLEST * min(falling[:_MOST_COLUMNS][-1], linear.rest.size or np.inf)
    else:
        size = np.sqrt(_EASY * (np.ptp(linear.target) or 1) / linear.problem.upper.mean())
    return float(max(size, linalg.norm(falling[_MOST_COLUMNS:]), linear.rest.size))


class Scaled:
    """The features, with the large columns centred, made orthogonal and brought down to a size.

    With Z those columns, a step adds |Z (w - the last w)|^2 / (2 rows size^2) to the objective. If
    R'R is the Hessian of that and the regulariser, the step is an ordinary problem in Z R^-1.
    """

    def __init__(self, linear: LinearProblem, large: Any, size: float, threads: int) -> None:
        X, others = linear.X, linear.rest.program
        self.large, self.size, self._unit = large, size, size * X.shape[0] ** 0.5
        self.columns, self.small = X[:, np.flatnonzero(large)], X[:, np.flatnonzero(~large)]
        Z = self.columns.toarray()
        self.centre = np.median(Z, axis=0)
        stacked = np.vstack([(Z - self.centre) / self._unit, np.eye(Z.shape[1])])
        Q, self.R = linalg.qr(stacked, mode="economic")
        self.Z = np.ascontiguousarray(Q[: len(Z)] * self._unit)
        features = sparse.hstack([self.small, sparse.csr_array(self.Z)], "csr")
        program = others.plus_linear(features) if others else Program.linear(features)
        self.gram = program.gram(threads=threads)

    def start_of(self, w: Floats) -> Floats:
        """The scaled columns' weights where every dual variable is 0, in a step from this w."""
        return np.asarray(self.Z.T @ (self.Z @ (self.R @ w[self.large])) / self._unit**2)

    def weights(self, linear: LinearProblem, beta: Floats, start: Floats) -> Floats:
        scaled = start + linear.weights(beta, sparse.csr_array(self.Z))
        w = np.empty(len(self.large))
        w[self.large] = linalg.solve_triangular(self.R, scaled)
        w[~self.large] = linear.weights(beta, self.small)
        return w

    def matched(self, linear: LinearProblem, beta: Floats, w: Floats) -> tuple[Floats, Floats]:
        """The nearest variables that add up to the large columns' weights, and keep their sums.

        They come as float64 numbers, and what those lack.
        """
        free = np.flatnonzero(linear.is_free(beta))
        rooms = np.sqrt(np.minimum(beta - linear.lower, linear.upper - beta)[free])
        sums = [(part.start <= free) & (free < part.stop) for part in linear.parts]
        effects = np.vstack([self.Z[linear.problem.rows[free]].T / self.size, *sums]) * rooms
        low = np.zeros(len(beta))
        for _ in range(3 * bool(len(free))):  # each pass takes up the last one's rounding
            missing = linear.missing(beta)
            lacking = w[self.large] - linear.weights(beta, self.columns)
            lacking -= self.centre * missing.sum()
            wanted = np.append(linalg.solve_triangular(self.R, lacking, "T") / self.size, missing)
            change = np.zeros(len(beta))
            change[free] = rooms * linalg.lstsq(effects, wanted)[0]
            moved = beta + change
            keeps_sums = np.abs(linear.missing(moved)).max() <= 8 * UNIT * np.abs(beta).sum()
            if not (keeps_sums and linear.is_free(moved)[free].all()):
                break
            beta, low = moved, change - (moved - beta)
        return beta, low


class Step(NamedTuple):
    audit: Audit
    status: int  # of its own solve
    spent: int  # SMO's steps so far


def _steps(linear: LinearProblem, solve: Solve, threads: int) -> Iterator[Step]:
    """Until no column is left that is larger than the steps' size."""
    problem, sizes = linear.problem, column_sizes(linear.X)
    size, share, count, last = _first_size(linear, sizes), _FIRST_TOL, 0, np.inf
    w, alpha, scaled = np.zeros(len(sizes)), problem.alpha, None
    for _ in range(_MOST_STEPS):
        if not (sizes > size).any():
            return
        if scaled is None or scaled.size != size:
            scaled = Scaled(linear, sizes > size, size, threads)
        start = scaled.start_of(w)
        p = problem.p + problem.y * (scaled.Z @ start)[problem.rows]
        step = problem._replace(p=p, alpha=alpha, tols=problem.tols * share)
        solved = solve(scaled.gram, step, count)
        beta, (record,) = linear.without_cancelling(problem.y * solved.alpha), solved.records
        w, alpha = scaled.weights(linear, beta, start), np.abs(beta)
        multipliers = record["multipliers"] - scaled.centre @ w[scaled.large]
        audit = linear.audit(*scaled.matched(linear, beta, w), w, multipliers)
        count += int(record["n_iter"])
        yield Step(audit, int(record["status"]), count)
        size *= 1 if audit.share * _GOOD_FALL <= last < np.inf or share == _FIRST_TOL else _GROWTH
        share, last = max(share / _TOL_FALL, _LEAST_TOL), audit.share


def _may_hold_w(linear: LinearProblem, audit: Audit) -> bool:
    """Whether the rounding of the dual coefficients alone leaves room within tol."""
    alpha, (record,) = audit.solutions.alpha, audit.solutions.records
    rounded = linear.is_free(linear.problem.y * alpha) | linear.problem.has_relative_gap[0]
    noise = UNIT * (alpha * linear.sizes)[rounded].sum() * linear.sizes[alpha > 0].max(initial=0)
    return bool(noise < linear.tol(record["multipliers"]))


def refine(
    linear: LinearProblem,
    solve: Solve,
    certify: Callable[[Floats], Solutions],
    tol: float,
    threads: int,
) -> Solutions | None:
    """The best answer that the steps find, or None if no column is large enough for one.

    `certify` gives the core's verdict on some variables. If they pass, they are the model as usual.
    Otherwise the model is w, certified once its duality gap is a share `tol` of the objective.
    """
    best, status, count, failures = None, 0, 0, 0
    with _blas.at_most(1), np.errstate(over="ignore", invalid="ignore"):
        for number, step in enumerate(_steps(linear, solve, threads), 1):
            audit, status, count = step
            tries = number <= _TRIES_AT_DUAL or audit.share > tol
            if tries := tries and audit.is_balanced and _may_hold_w(linear, audit):
                dual = certify(audit.solutions.alpha)
                if not dual.records["status"][0]:
                    dual.records["n_iter"] = count
                    return dual
            was_certified = best is not None and _is_certified(best, tol)
            stalls = was_certified and best is not None and audit.share > best.share / 2
            if best is None or _rank(audit, tol) <= _rank(best, tol):
                best = audit
            failures += status != 0
            is_done = _is_certified(best, tol) and (best.share <= tol**2 or stalls) and not tries
            if is_done or status in _LIMITS or failures >= _MOST_FAILURES:
                break
    if best is None:
        return None
    records = best.solutions.records
    records["n_iter"] = count
    if _is_certified(best, tol) or status in _LIMITS:
        records["status"] = 0 if _is_certified(best, tol) else status
    return best.solutions


def _is_certified(audit: Audit, tol: float) -> bool:
    return audit.is_balanced and audit.share <= tol


def _rank(audit: Audit, tol: float) -> tuple[bool, float]:
    return not _is_certified(audit, tol), audit.share
