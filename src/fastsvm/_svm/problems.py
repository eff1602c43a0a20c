"""Helpers for stating problems and restating their solutions."""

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


def one_group(weights: Floats) -> tuple[Indices, Indices]:
    """The rows that have any weight, and the start and end of the one group that they form."""
    rows = np.flatnonzero(weights).astype(np.int32)
    return rows, np.array([0, len(rows)], np.int32)


def end_to_end(
    sizes: ArrayLike,
    rows: Indices,
    y: NDArray[np.int8],
    p: Floats | float,
    upper: Floats,
    alpha: Floats,
    tols: Floats | float,
) -> Problems:
    """Problems of these sizes, each with one sum of 0."""
    starts = np.cumulative_sum(np.asarray(sizes, np.int64), include_initial=True)
    count = len(starts) - 1
    splits, totals = np.zeros(count, np.int32), np.zeros((count, 2))
    p, tols = np.full(len(rows), p, np.float64), np.full(count, tols, np.float64)
    return Problems(starts, splits, rows, y, p, upper, alpha, totals, tols, np.zeros(count, RULES))


def one_problem(
    *,
    rows: Indices,
    y: NDArray[np.int8],
    p: Floats,
    upper: Floats,
    alpha: Floats,
    tol: float,
    total: float = 0.0,
) -> Problems:
    return end_to_end([len(rows)], rows, y, p, upper, alpha, tol)._replace(
        totals=np.array([[total, 0.0]])
    )


def alone(problems: Problems, index: int) -> Problems:
    """One of them, to be solved from its alpha alone, and certified."""
    own, one = slice(*problems.starts[index : index + 2]), slice(index, index + 1)
    stop = problems.rules["stop"][index]
    return problems._replace(
        starts=np.array([0, own.stop - own.start], np.int64),
        gradient=None,
        **{name: getattr(problems, name)[own] for name in ("rows", "y", "p", "upper", "alpha")},
        **{name: getattr(problems, name)[one] for name in ("splits", "totals", "tols", "rules")},
    ).with_rules(
        start=StartRule.ALPHA, stop=StopRule.GAP if stop == StopRule.ESTIMATED_GAP else stop
    )


def beyond_doubt(problems: Problems, solutions: Solutions, doubts: Floats | float) -> Solutions:
    """Withdraws the certificates that errors unknown to the core could undo."""
    if not np.any(doubts):
        return solutions
    records = solutions.records
    tols = problems.tols * (np.diff(records["multipliers"])[:, 0] / 2) ** problems.has_relative_gap
    unproven = (records["status"] == 0) & (records["proven_gap"] + doubts > tols)
    has_parts = (problems.splits > 0) & (problems.splits < np.diff(problems.starts))
    unproven &= has_parts | ~problems.has_relative_gap
    records["status"][unproven] = STATUSES.index("precision_limit")
    return solutions


def rescale(records: Records, coefficients: Floats | float, gradient: Floats | float) -> None:
    """Restate records, in place, for coefficients and a gradient multiplied by these factors."""
    for name in "multipliers", "max_up", "min_low":
        records[name] *= np.reshape(gradient, (-1, 1))
    for name in "gradient_error", "kkt_gap", "proven_gap", "dual_objective", "duality_gap":
        records[name] *= gradient
    for name in "dual_objective", "duality_gap":
        records[name] *= coefficients
