"""Linear machines on columns of very unlike sizes, such as timestamps beside ordinary features.

The dual is then too ill-conditioned to solve, and its coefficients too short to hold w. So the
largest columns are scaled down, which regularises their weights more than the problem does, and
proximal steps on those weights take that back. Each step is an ordinary problem for the core.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastsvm import _blas
from fastsvm._core.primal import UNIT, LinearProblem, Proof
from fastsvm._core.problems import MAX_ITER, MAX_TIME
from fastsvm._core.programs.program import Program
from fastsvm._core.solving import GramRows, Settings
from fastsvm._native import Card, Floats, Problems, Solutions
from fastsvm._scipy import linalg, sparse

_MOST_COLUMNS = 1024  # that are scaled down; they become dense
# A bound times a squared size, beside the targets: SMO is quick up to here. Without a C, sizes go
# by the smallest column's.
_EASY, _ABOVE_SMALLEST = 100, 10
_MOST_STEPS, _MOST_FAILURES = 24, 2
_FIRST_TOL, _TOL_FALL, _LEAST_TOL = 0.25, 10, 1e-7  # of the steps, as shares of the problem's
_GOOD_FALL, _GROWTH = 10, 10  # a step that lowers the gap less is followed by a longer one
_TRIES_AT_DUAL = 4  # steps after which the core tries to certify the dual coefficients
_SMO_STEPS = 500  # a variable: the most that one step's problem gets


def step_limit(problems: Problems, steps: int) -> int:
    """So many of SMO's steps for each variable. Small problems count as larger than they are."""
    return steps * (int(np.diff(problems.starts).max()) + 2000)


def column_sizes(X: Any) -> Floats:
    """The root mean squares of a CSR matrix's columns."""
    return np.asarray(np.sqrt(np.bincount(X.indices, X.data**2, X.shape[1]) / X.shape[0]))


def _first_size(linear: LinearProblem, sizes: Floats) -> float:
    """The size to scale columns down to. It would not help to go below those that must stay."""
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

    def __init__(
        self, linear: LinearProblem, large: Any, size: float, threads: int, device: Card | None
    ) -> None:
        X, others = linear.X, linear.rest.program
        self.large, self.size, self._unit = large, size, size * X.shape[0] ** 0.5
        self.columns, self.small = X[:, np.flatnonzero(large)], X[:, np.flatnonzero(~large)]
        Z = self.columns.toarray()
        self.centre = np.median(Z, axis=0)
        stacked = np.vstack([(Z - self.centre) / self._unit, np.eye(Z.shape[1])])
        Q, self.R = linalg.qr(stacked, mode="economic")
        self.Z = np.ascontiguousarray(Q[: len(Z)] * self._unit)
        features = sparse.hstack([self.small, sparse.csr_array(self.Z)], "csr")
        program = (
            others.plus_linear(features) if others else Program.linear(features, threads, device)
        )
        self.core = GramRows(program.gram(threads=threads), np.arange(len(Z), dtype=np.int32))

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


def _steps(
    linear: LinearProblem, settings: Settings, device: Card | None
) -> Iterator[tuple[Proof, int, int]]:
    """Each step's proof, its solve's status, and SMO's steps so far, while any column is large."""
    problem, sizes = linear.problem, column_sizes(linear.X)
    size, share, count, last = _first_size(linear, sizes), _FIRST_TOL, 0, np.inf
    w, alpha, scaled = np.zeros(len(sizes)), problem.alpha, None
    for _ in range(_MOST_STEPS):
        if not (sizes > size).any():
            return
        if scaled is None or scaled.size != size:
            scaled = Scaled(linear, sizes > size, size, settings.threads, device)
        start = scaled.start_of(w)
        p = problem.p + problem.y * (scaled.Z @ start)[problem.rows]
        step = problem._replace(p=p, alpha=alpha, tols=problem.tols * share)
        solved = scaled.core.solve(step, settings.after(count), trial=step_limit(step, _SMO_STEPS))
        beta, (record,) = linear.without_cancelling(problem.y * solved.alpha), solved.records
        w, alpha = scaled.weights(linear, beta, start), np.abs(beta)
        multipliers = record["multipliers"] - scaled.centre @ w[scaled.large]
        proof = linear.prove(*scaled.matched(linear, beta, w), w, multipliers)
        count += int(record["n_iter"])
        yield proof, int(record["status"]), count
        fell_well = proof.relative_gap * _GOOD_FALL <= last < np.inf
        size *= 1 if fell_well or share == _FIRST_TOL else _GROWTH
        share, last = max(share / _TOL_FALL, _LEAST_TOL), proof.relative_gap


def _may_hold_w(linear: LinearProblem, proof: Proof) -> bool:
    """Whether the rounding of the dual coefficients alone leaves room within tol."""
    alpha, (record,) = proof.solutions.alpha, proof.solutions.records
    rounded = linear.is_free(linear.problem.y * alpha) | linear.problem.has_relative_gap[0]
    noise = UNIT * (alpha * linear.sizes)[rounded].sum() * linear.sizes[alpha > 0].max(initial=0)
    return bool(noise < linear.tol(record["multipliers"]))


def refine(
    linear: LinearProblem,
    certify: Callable[[Floats], Solutions],
    settings: Settings,
    device: Card | None,
) -> Solutions | None:
    """The best answer that the steps find, or None if no column is large enough for one.

    `certify` gives the core's verdict on some variables. If they pass, they are the model as usual.
    Otherwise the model is w, certified once its duality gap is a share `tol` of the objective.
    """
    best, status, count, failures, tol = None, 0, 0, 0, settings.tol
    with _blas.at_most(1), np.errstate(over="ignore", invalid="ignore"):
        for number, (proof, status, count) in enumerate(_steps(linear, settings, device), 1):
            tries = number <= _TRIES_AT_DUAL or proof.relative_gap > tol
            if tries := tries and proof.meets_kkt and _may_hold_w(linear, proof):
                dual = certify(proof.solutions.alpha)
                if not dual.records["status"][0]:
                    dual.records["n_iter"] = count
                    return dual
            least = best.relative_gap if best is not None and best.is_within(tol) else np.inf
            stalls = proof.relative_gap > least / 2
            if best is None or _rank(proof, tol) <= _rank(best, tol):
                best = proof
            failures += status != 0
            is_done = best.is_within(tol) and (best.relative_gap <= tol**2 or stalls) and not tries
            if is_done or status in (MAX_ITER, MAX_TIME) or failures >= _MOST_FAILURES:
                break
    if best is None:
        return None
    records = best.solutions.records
    records["n_iter"] = count
    if best.is_within(tol) or status in (MAX_ITER, MAX_TIME):
        records["status"] = 0 if best.is_within(tol) else status
    return best.solutions


def _rank(proof: Proof, tol: float) -> tuple[bool, float]:
    return not proof.is_within(tol), proof.relative_gap
