"""Helpers for stating problems and restating their solutions."""

import numpy as np
from numpy.typing import NDArray

from fastsvm._native import Floats, Indices, Problems, Records


def one_group(weights: Floats) -> tuple[Indices, Indices]:
    """The rows that have any weight, and the start and end of the one group that they form."""
    rows = np.flatnonzero(weights).astype(np.int32)
    return rows, np.array([0, len(rows)], np.int32)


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
    starts, splits = np.array([0, len(rows)], np.int64), np.zeros(1, np.int32)
    return Problems(
        starts, splits, rows, y, p, upper, alpha, np.array([[total, 0.0]]), np.array([float(tol)])
    )


def rescale(records: Records, coefficients: Floats | float, gradient: Floats | float) -> None:
    """Restate records, in place, for coefficients and a gradient multiplied by these factors."""
    for name in "multipliers", "tops", "bottoms":
        records[name] *= np.reshape(gradient, (-1, 1))
    for name in "noise", "kkt_gap", "dual_objective", "duality_gap":
        records[name] *= gradient
    for name in "dual_objective", "duality_gap":
        records[name] *= coefficients
