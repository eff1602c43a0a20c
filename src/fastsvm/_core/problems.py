"""Batches of quadratic programmes and their solutions: stating, joining and taking apart."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastsvm._native import (
    RULES,
    STATUSES,
    Floats,
    Indices,
    Problems,
    Records,
    Solutions,
    StartRule,
    StopRule,
)

MAX_ITER, MAX_TIME = STATUSES.index("max_iter"), STATUSES.index("max_time")
PRECISION_LIMIT = STATUSES.index("precision_limit")
_EACH_VARIABLE = "rows", "y", "p", "upper", "alpha"
_EACH_PROBLEM = "splits", "totals", "tols", "rules"


def repeated(value: float, count: int) -> Floats:
    """A read-only array that takes no memory. It is `np.broadcast_to`, in a tenth of the time."""
    return np.ndarray((count,), np.float64, np.float64(value).tobytes(), strides=(0,))


def end_to_end(
    starts: ArrayLike,
    rows: Indices,
    y: NDArray[np.int8],
    p: Floats | float,
    upper: Floats,
    alpha: Floats,
    tol: float,
    total: float = 0.0,
) -> Problems:
    """Problems whose variables begin at `starts`, each under the constraint y'alpha = total."""
    starts = np.asarray(starts, np.int64)
    count = len(starts) - 1
    splits, totals = np.zeros(count, np.int32), np.zeros((count, 2))
    totals[:, 0] = total
    p = np.array(p, np.float64) if isinstance(p, np.ndarray) else repeated(p, len(rows))
    tols = np.full(count, tol, np.float64)
    return Problems(starts, splits, rows, y, p, upper, alpha, totals, tols, np.zeros(count, RULES))


def check_bounds(upper: Floats) -> Floats:
    with np.errstate(over="ignore"):
        if not np.isfinite(4 * upper.sum()):
            raise ValueError("The sum of the rows' weights, times any C, overflows float64.")
    return upper


def concatenated(batches: Sequence[Problems]) -> Problems:
    """One batch of all these problems, which must be on the same kernel matrix."""
    sizes = np.concatenate([some.starts[1:] - some.starts[:-1] for some in batches])
    fields: dict[str, Any] = {
        name: np.concatenate([getattr(some, name) for some in batches])
        for name in _EACH_VARIABLE + _EACH_PROBLEM
    }
    starts = np.cumulative_sum(sizes, include_initial=True)
    if all(some.gradient is None for some in batches):
        return Problems(starts, **fields)
    gradients = [0 * some.p if some.gradient is None else some.gradient for some in batches]
    return Problems(starts, gradient=np.concatenate(gradients), **fields)


def subset(problems: Problems, chosen: Any, variables: Any, starts: ArrayLike) -> Problems:
    """The chosen problems with just these variables, among which they begin at `starts`."""
    return Problems(
        np.asarray(starts, np.int64),
        gradient=None if problems.gradient is None else problems.gradient[variables],
        **{name: getattr(problems, name)[variables] for name in _EACH_VARIABLE},
        **{name: getattr(problems, name)[chosen] for name in _EACH_PROBLEM},
    )


def apart(batches: Sequence[Problems], solutions: Solutions) -> Iterator[Solutions]:
    """Each batch's part of the solutions of all, as `concatenated` joined them."""
    (alpha, gradient, records, _), first, at = solutions, 0, 0
    for some in batches:
        own, last = slice(at, at + len(some.y)), first + len(some.tols)
        yield Solutions(alpha[own], gradient[own], records[first:last])
        first, at = last, own.stop


def one_of(problems: Problems, solutions: Solutions, index: int) -> tuple[Problems, Solutions]:
    """One problem, set to go on from its solution until it is certified; and that solution."""
    own, stop = slice(*problems.starts[index : index + 2]), problems.rules["stop"][index]
    problems = problems._replace(alpha=solutions.alpha)
    problem = subset(problems, [index], own, [0, own.stop - own.start]).with_rules(
        start=StartRule.ALPHA, stop=StopRule.GAP if stop == StopRule.ESTIMATED_GAP else stop
    )
    return problem, Solutions(problem.alpha, solutions.gradient[own], solutions.records[[index]])


def replace_one(problems: Problems, solutions: Solutions, index: int, new: Solutions) -> Solutions:
    """Writes one problem's new solution into the batch's arrays."""
    own = slice(*problems.starts[index : index + 2])
    solutions.alpha[own], solutions.gradient[own] = new.alpha, new.gradient
    solutions.records[index] = new.records[0]
    refined = {at: w for at, w in solutions.refined.items() if at != index}
    return solutions._replace(refined=refined | {index + at: w for at, w in new.refined.items()})


def with_work_of(kept: Solutions, other: Solutions) -> Solutions:
    """Counts the work of another attempt at the same problem in the one that is kept."""
    for name in "n_iter", "kernel_evaluations":
        kept.records[name] += other.records[name]
    return kept


def better(first: Solutions, second: Solutions) -> Solutions:
    """Of two attempts at one problem: the second if it converged or has the smaller duality gap.

    The result counts the work of both, and has the status with which the second ended.
    """
    status = second.records["status"][0]
    if not status or second.records["duality_gap"][0] < first.records["duality_gap"][0]:
        return with_work_of(second, first)
    first.records["status"] = status
    return with_work_of(first, second)


def allow_for_errors(problems: Problems, solutions: Solutions, errors: Any) -> Solutions:
    """Withdraws each certificate whose gap, with an error unknown to the core, is above tol."""
    records, is_relative = solutions.records, problems.has_relative_gap
    tols = problems.tols * (np.diff(records["multipliers"])[:, 0] / 2) ** is_relative
    gaps = np.fmax(records["proven_gap"], records["kkt_gap"])  # an estimate has only the second
    unproven = (records["status"] == 0) & (gaps + errors > tols)
    has_parts = (problems.splits > 0) & (problems.splits < np.diff(problems.starts))
    records["status"][unproven & (has_parts | ~is_relative)] = PRECISION_LIMIT
    return solutions


def rescale(records: Records, coefficients: Floats | float, gradient: Floats | float) -> None:
    """Restates records, in place, for coefficients and a gradient multiplied by these factors."""
    for name in "multipliers", "max_up", "min_low":
        records[name] *= np.reshape(gradient, (-1, 1))
    for name in "gradient_error", "kkt_gap", "proven_gap", "dual_objective", "duality_gap":
        records[name] *= gradient
    for name in "dual_objective", "duality_gap":
        records[name] *= coefficients
