"""Solves under a kernel with a linear part, whose columns may be raw: dates, prices, timestamps."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.primal import UNIT, LinearProblem, Rest
from fastsvm._core.problems import PRECISION_LIMIT, allow_for_errors, better, one_of, replace_one
from fastsvm._core.programs.linear_part import LinearPart, Origin
from fastsvm._core.refinement import column_sizes, refine, step_limit
from fastsvm._core.solving import GramRows, Settings
from fastsvm._csr import Csr, in_scipy
from fastsvm._native import Floats, Indices, Problems, Solutions, StopRule
from fastsvm._scipy import sparse
from fastsvm._sparse import (
    combinations,
    sample_of,
    some_columns,
    spread_columns,
    widened,
    without_empty_columns,
)

# A bound times a row's squared length, beside the targets. Above it SMO may be very slow.
_ILL_CONDITIONED = 1e9
_TRIAL_STEPS = 5  # a variable: how long the core may then try by itself
_FINER = 1e-3  # of tol, for a ball's KKT gap beside the spread of its gradients
_SAMPLE_ROWS = 64
_ENTRIES_AT_ONCE = 1 << 18


class RawColumns:
    """The linear part of a kernel on its training rows, which may have been moved to an origin."""

    def __init__(self, part: LinearPart, origin: Origin | None, rows: Indices) -> None:
        self._part, self._rows = part, rows
        self.centre: Any = origin and part.features_of(origin)  # as a CSR row

    @cached_property
    def features(self) -> Any:
        return in_scipy(self._part.alone().inputs[0])

    def _narrow(self, rows: Indices) -> tuple[Any, NDArray[Any]]:
        """Some rows as CSR, the same whether they came dense or sparse, and the columns used."""
        X = sparse.csr_array(widened(self.features[rows]))
        X.eliminate_zeros()
        return without_empty_columns(X)

    @cached_property
    def _leverage(self) -> float:
        """What a sum of coefficients that is off by 1 adds to a gap, from the caller's origin."""
        centre, largest = self.centre.sorted_indices(), 0.0
        columns, sizes = tuple(centre.indices.tolist()), np.abs(centre.data)
        for rows in np.array_split(self._rows, 1 + self.features.size // _ENTRIES_AT_ONCE):
            X = sparse.csr_array(some_columns(self.features[rows], columns)).sorted_indices()
            largest = max(largest, float((abs(X) @ sizes).max(initial=0)))
        return 2 * largest

    def _checked(self, problems: Problems, solutions: Solutions, error: float) -> Solutions:
        """The move leaves a problem as it is only if the coefficients have exactly their sum."""
        if self.centre is None:
            return allow_for_errors(problems, solutions, error) if error else solutions
        terms = solutions.alpha * problems.y, np.arange(len(problems.y)), problems.starts
        by_problem = sparse.csr_array(terms, shape=(len(problems.tols), len(problems.y)))
        totals = problems.totals.sum(axis=1)
        missing = np.abs(combinations(by_problem, np.ones((len(problems.y), 1)))[:, 0] - totals)
        is_rescaled = problems.has_relative_gap | (totals != 0)  # in the model, with a rounding
        missing += 2 * UNIT * abs(by_problem).sum(axis=1) * is_rescaled
        return allow_for_errors(problems, solutions, error + missing * self._leverage)

    def _may_be_slow(self, core: GramRows, problems: Problems, tol: float) -> bool:
        """The core will be quick if the classes lie apart, but only a trial shows that."""
        if problems.totals.sum(axis=1).any():
            return False
        squares = core.gram.diagonal()[core.places[self._rows]]
        with np.errstate(over="ignore", under="ignore"):
            square = squares.sum() / len(squares)  # in a third of the time of `mean`
            if not problems.has_relative_gap.any():
                unit = min(problems.tols.max() / tol, 1)
                bound = problems.upper.sum() / len(problems.upper)
                return bool(bound * square > _ILL_CONDITIONED * unit)
            # Not by `_narrow`, for which every such command would import SciPy.
            X = Csr.of_rows(self._part.alone().inputs[0][sample_of(self._rows, _SAMPLE_ROWS)])
            X, used = without_empty_columns(X.only(X.data != 0))
            small = np.sort(column_sizes(X))[(len(used) - 1) // 4] if len(used) else np.inf
            return bool(square > _ILL_CONDITIONED * small**2)

    def solve(
        self, core: GramRows, problems: Problems, settings: Settings, error: float
    ) -> Solutions:
        """The core goes first, and what it cannot finish is refined."""
        program, rules, trial = self._part.program, problems.rules, None
        # The sizes of other terms' values must be known, for a bound on their rounding.
        may_refine = (rules["stop"] != StopRule.SIGN.value) & (rules["least_squared_distance"] == 0)
        may_refine &= not (program.steps.indefinite or program.calls_functions)
        if may_refine.all() and self._may_be_slow(core, problems, settings.tol):
            trial = step_limit(problems, _TRIAL_STEPS)
            trial = settings.max_steps // 2 if 0 < settings.max_steps <= trial else trial
        solutions = self._checked(problems, core.solve(problems, settings, error, trial), error)
        is_stuck = may_refine & (solutions.records["status"] == PRECISION_LIMIT)
        for index in is_stuck.nonzero()[0].tolist():
            problem, first = one_of(problems, solutions, index)
            steps = first.records["n_iter"][0]
            second = self._refined(core, problem, first, settings.after(steps), error)
            best = better(first, second) if second else first
            (record,) = best.records
            if trial is not None and steps >= trial and record["status"] == PRECISION_LIMIT:
                rest = core.solve(problem, settings.after(record["n_iter"]))
                best = better(best, self._checked(problem, rest, error))
            solutions = replace_one(problems, solutions, index, best)
        return solutions

    def _refined(
        self, core: GramRows, problem: Problems, first: Solutions, settings: Settings, error: float
    ) -> Solutions | None:
        def certify(alpha: Floats) -> Solutions:
            unmoved = core.solve(problem._replace(alpha=alpha), settings, trial=0)
            return self._checked(problem, unmoved, error)

        distinct = np.unique(core.places[problem.rows], return_index=True, return_inverse=True)
        rows, places = problem.rows[distinct[1]], distinct[2].astype(np.int32)
        X, used = self._narrow(rows)
        if not len(used):
            return None
        others = self._part.rest
        others = others and others.derived(
            others.root, lambda inputs: [one[rows] for one in inputs], range(len(others.inputs))
        )
        rest, roundings = Rest(others, self._part.constant), 0 if self._part.is_exact else 2
        linear = LinearProblem(problem._replace(rows=places), X, roundings, rest)
        if problem.totals.sum():
            # A ball's centre is a mean of rows, so its coefficients hold it.
            answer = _by_duality_gap(linear, first, settings.tol)
            return answer and answer._replace(refined={0: None})
        answer = refine(linear, certify, settings, core.gram.device)
        if answer is None or answer.records["status"][0]:
            answer = _by_duality_gap(linear, first, settings.tol) or answer
        width = self.features.shape[1]
        return answer and answer._replace(
            refined={at: spread_columns(w, used, width) for at, w in answer.refined.items()}
        )


def _by_duality_gap(linear: LinearProblem, plain: Solutions, tol: float) -> Solutions | None:
    """The w that the core's variables add up to, if that can be certified by itself."""
    beta = linear.problem.y * plain.alpha
    with np.errstate(over="ignore", invalid="ignore"):
        proof = linear.prove(beta, 0 * beta, linear.weights(beta), plain.records["multipliers"][0])
    (record,), meets_kkt = proof.solutions.records, proof.meets_kkt
    if linear.totals.sum():
        # A ball's gradients are squared distances, so their gap counts beside how they vary.
        spread = np.subtract(*np.percentile(proof.solutions.gradient, [75, 25]))
        meets_kkt = max(record["proven_gap"], record["gradient_error"]) < _FINER * tol * spread
    if not (meets_kkt and proof.relative_gap <= tol):
        return None
    record["status"] = 0
    return proof.solutions
