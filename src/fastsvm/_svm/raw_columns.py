"""Solves under a kernel with a linear part, whose columns may be raw: dates, prices, timestamps."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastsvm._core.programs.linear_part import LinearPart, Origin
from fastsvm._native import STATUSES, Floats, Gram, Indices, Problems, Solutions, StopRule
from fastsvm._sparse import combinations, spread_columns, without_empty_columns
from fastsvm._svm.primal import UNIT, LinearProblem, Rest
from fastsvm._svm.problems import alone, beyond_doubt
from fastsvm._svm.refinement import column_sizes, refine

# A bound times a row's squared length, beside the targets. Above it the core may crawl.
_HARD = 1e9
_TRIAL, _STEP = 5, 500  # of SMO's steps a variable: for the core's trial, and for a refining step
_FINER = 1e-3  # of tol, for a ball's KKT gap beside the spread of its gradients
_SAMPLE_ROWS = 64
_PRECISION_LIMIT = STATUSES.index("precision_limit")


class Solver(Protocol):
    tol: float
    threads: int
    max_steps: int

    def diagonal(self) -> Floats: ...
    def solve_plainly(
        self, problems: Problems, share: float, doubt: float, most: int | None = None
    ) -> Solutions: ...
    def solve_aside(
        self, gram: Gram | None, problems: Problems, spent: int, most: int | None = None
    ) -> Solutions: ...


def _patience(problems: Problems, steps: int) -> int:
    """So many steps for each variable, and for some more than there are."""
    return steps * (int(np.diff(problems.starts).max()) + 2000)


class RawColumns:
    """The linear part of a Gram matrix's rows, which may have been moved to an origin."""

    def __init__(self, part: LinearPart, origin: Origin | None, rows: Indices) -> None:
        self._part, self._origin, self._rows = part, origin, rows

    @cached_property
    def _features(self) -> Any:
        return self._part.alone().inputs[0]

    def _narrow(self, rows: Any) -> tuple[Any, NDArray[Any]]:
        """Some rows as CSR, the same whether they came dense or sparse, and the columns used."""
        X = sparse.csr_array(self._features[self._rows[rows]])
        X.eliminate_zeros()
        return without_empty_columns(X)

    @cached_property
    def _leverage(self) -> float:
        """What a sum of coefficients that is off by 1 adds to a gap, from the caller's origin."""
        assert self._origin is not None
        centre = self._part.features_of(self._origin)
        X, used = self._narrow(slice(None))
        _, theirs, ours = np.intersect1d(centre.indices, used, return_indices=True)
        return 2 * float((abs(X[:, ours]) @ np.abs(centre.data[theirs])).max(initial=0))

    def _doubts(self, problems: Problems, solutions: Solutions) -> Floats | float:
        """The move leaves a problem as it is only if the coefficients have exactly their sum."""
        if self._origin is None:
            return 0.0
        terms = solutions.alpha * problems.y, np.arange(len(problems.y)), problems.starts
        by_problem = sparse.csr_array(terms, shape=(len(problems.tols), len(problems.y)))
        totals = problems.totals.sum(axis=1)
        missing = np.abs(combinations(by_problem, np.ones((len(problems.y), 1)))[:, 0] - totals)
        if problems.has_relative_gap.any() or totals.any():  # the model holds multiples of them
            missing += 2 * UNIT * abs(by_problem).sum(axis=1)
        return np.asarray(missing * self._leverage)

    def _may_crawl(self, run: Solver, problems: Problems) -> bool:
        """It will not if the classes lie apart, but only a trial shows that."""
        if problems.totals.sum(axis=1).any():
            return False
        squares = run.diagonal()
        with np.errstate(over="ignore", under="ignore"):
            if not problems.has_relative_gap.any():
                unit = min(problems.tols.max() / run.tol, 1)
                return bool(problems.upper.mean() * squares.mean() > _HARD * unit)
            X, used = self._narrow(slice(None, None, -(-len(squares) // _SAMPLE_ROWS)))
            small = np.percentile(column_sizes(X), 25, method="lower") if len(used) else np.inf
            return bool(squares.mean() > _HARD * small**2)

    def solve(self, run: Solver, problems: Problems, share: float, doubt: float) -> Solutions:
        """The core goes first, and what it cannot finish is refined."""

        def checked(some: Problems, solutions: Solutions) -> Solutions:
            return beyond_doubt(some, solutions, doubt + self._doubts(some, solutions))

        # The sizes of other terms' values must be known, for a bound on their rounding.
        is_mercer = not (self._part.program.steps.indefinite or self._part.program.calls_functions)
        rules = problems.rules
        if not is_mercer or StopRule.SIGN in rules["stop"] or rules["least_squared_distance"].any():
            return checked(problems, run.solve_plainly(problems, share, doubt))
        most = _patience(problems, _TRIAL) if self._may_crawl(run, problems) else None
        if most and run.max_steps > 0:
            most = min(most, run.max_steps // 2)
        solutions = checked(problems, run.solve_plainly(problems, share, doubt, most))
        records, refined = solutions.records, dict[int, Any]()
        for index in np.flatnonzero(records["status"] == _PRECISION_LIMIT).tolist():
            own, problem = slice(*problems.starts[index : index + 2]), alone(problems, index)
            plain = Solutions(solutions.alpha[own], solutions.gradient[own], records[[index]])
            was_cut_short = most is not None and records["n_iter"][index] >= most
            answer = _better(plain, self._refined(run, problem, checked, plain))
            if was_cut_short and answer.records["status"][0] == _PRECISION_LIMIT:
                spent = int(answer.records["n_iter"][0])
                rest = run.solve_aside(None, problem._replace(alpha=plain.alpha), spent)
                answer = _better(answer, checked(problem, rest))
            solutions.alpha[own], solutions.gradient[own] = answer.alpha, answer.gradient
            records[index] = answer.records[0]
            refined |= {index: answer.refined[0]} if answer.refined else {}
        return solutions._replace(refined=refined)

    def _refined(
        self, run: Solver, problem: Problems, checked: Any, plain: Solutions
    ) -> Solutions | None:
        rows, places = np.unique(problem.rows, return_inverse=True)
        X, used = self._narrow(rows)
        if not len(used):
            return None
        own = problem._replace(rows=places.astype(np.int32), alpha=plain.alpha)
        others, chosen = self._part.rest, self._rows[rows]
        others = others and others.derived(
            others.root, lambda inputs: [one[chosen] for one in inputs], range(len(others.inputs))
        )
        linear = LinearProblem(
            own, X, 0 if self._part.is_exact else 2, Rest(others, self._part.constant)
        )
        if problem.totals.sum():
            # A ball's centre is a mean of rows, so its coefficients hold it.
            answer = _by_duality_gap(linear, plain, run.tol)
            return answer and answer._replace(refined={0: None})
        spent = int(plain.records["n_iter"][0])
        answer = refine(
            linear,
            lambda gram, step, count: run.solve_aside(
                gram, step, spent + count, _patience(step, _STEP)
            ),
            lambda alpha: checked(
                problem, run.solve_aside(None, problem._replace(alpha=alpha), 0, 0)
            ),
            run.tol,
            run.threads,
        )
        if answer is None or answer.records["status"][0]:
            answer = _by_duality_gap(linear, plain, run.tol) or answer
        width = self._features.shape[1]
        return answer and answer._replace(
            refined={at: spread_columns(w, used, width) for at, w in answer.refined.items()}
        )


def _by_duality_gap(linear: LinearProblem, plain: Solutions, tol: float) -> Solutions | None:
    """The w that the core's variables add up to, if that can be certified by itself."""
    beta = linear.problem.y * plain.alpha
    with np.errstate(over="ignore", invalid="ignore"):
        audit = linear.audit(beta, 0 * beta, linear.weights(beta), plain.records["multipliers"][0])
    (record,), holds = audit.solutions.records, audit.is_balanced and audit.share <= tol
    if linear.totals.sum():
        # A ball's gradients are squared distances, so their gap counts beside how they vary.
        spread = np.subtract(*np.percentile(audit.solutions.gradient, [75, 25]))
        holds = (
            max(record["proven_gap"], record["gradient_error"]) < _FINER * tol * spread
            and audit.share <= tol
        )
    if not holds:
        return None
    record["status"] = 0
    return audit.solutions


def _better(first: Solutions, second: Solutions | None) -> Solutions:
    """The second's work came after the first's, and counts either way."""
    if second is None:
        return first
    one, other = first.records[0], second.records[0]
    for name in "n_iter", "kernel_evaluations":
        one[name] = other[name] = one[name] + other[name]
    better = second if not other["status"] or other["duality_gap"] < one["duality_gap"] else first
    better.records["status"] = other["status"]
    return better
