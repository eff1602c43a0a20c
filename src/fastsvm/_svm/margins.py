"""The problems of soft margins, by C and by nu."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastsvm._native import STATUSES, Floats, Problems, Records, Solutions, StopRule
from fastsvm._svm.pairs import Pairs
from fastsvm._svm.problems import rescale

_OWN_SHARE = 0.1  # of what a raised diagonal adds to |w|^2: less than this may be all rounding

Solve = Callable[[Problems], Solutions]


class Fitted(NamedTuple):
    """Some pairs' solutions, as those of soft margins with these bounds."""

    alpha: Floats
    upper: Floats
    gradient: Floats
    records: Records
    refined: Mapping[int, Any]


def soft_margin(solve: Solve, pairs: Pairs, start: Floats, bounds: Floats, tol: float) -> Fitted:
    upper = bounds[pairs.rows]
    alpha, gradient, records, refined = solve(pairs.problems(upper, start, tol))
    return Fitted(alpha, upper, gradient, records, refined)


def hull_problems(
    pairs: Pairs, upper: Floats, start: Floats, totals: Floats, tol: float
) -> Problems:
    """The nearest points of two hulls, which the bounds reduce. Each class sums to its total."""
    totals = totals * pairs.whole
    if start.any():
        sums = pairs.class_sums(start)
        start = start * pairs.by_class(totals[:, None] / np.where(sums > 0, sums, np.inf))
    return (
        pairs.problems(upper, start, tol)
        ._replace(
            splits=pairs.counts[:, 0].astype(np.int32),
            p=np.zeros(len(start)),
            totals=np.outer(totals, [1.0, -1.0]),
        )
        .with_rules(stop=StopRule.RELATIVE_GAP)
    )


def in_margins(pairs: Pairs, upper: Floats, solutions: Solutions) -> Fitted:
    """Divide the hulls' solutions by their margins, which puts free rows at +1 and -1."""
    alpha, gradient, records, refined = solutions
    low, high = records["multipliers"].T
    margins = (high - low) / 2
    # A solve that was cut short may have no margin yet.
    margins = np.where(records["status"], np.maximum(margins, records["kkt_gap"]), margins)
    with np.errstate(over="ignore", invalid="ignore"):
        scales = 1 / np.where(margins > 0, margins, 1)
        rescale(records, scales, scales)
        records["multipliers"][:, 0] = np.where(
            pairs.whole,
            records["multipliers"].mean(axis=1),
            np.sign(pairs.counts[:, 0] - pairs.counts[:, 1]),
        )
        each = pairs.by_pair(scales)
        refined = {pair: w * scales[pair] for pair, w in refined.items()}
        fitted = Fitted(alpha * each, upper * each, pairs.y + gradient * each, records, refined)
    if not np.isfinite(fitted.upper).all():
        raise ValueError("The margin is too small for float64. Scale the features, or raise nu.")
    return fitted


def doubt_raised_margins(pairs: Pairs, fitted: Fitted, shift: float) -> None:
    """A raised diagonal gives any classes a margin. Withdraws certificates that have no other."""
    if shift:
        records, added = fitted.records, shift * pairs.class_sums(fitted.alpha**2).sum(axis=1)
        hollow = -2 * records["dual_objective"] < (1 + _OWN_SHARE) * added
        records["status"][hollow & (records["status"] == 0)] = STATUSES.index("precision_limit")


def largest_nu(class_totals: Floats) -> float:
    lightest, heaviest = class_totals[class_totals > 0].min(), class_totals.max()
    return float(2 * lightest / (lightest + heaviest))


def nu_margin(
    solve: Solve, pairs: Pairs, start: Floats, bounds: Floats, tol: float, nu: float
) -> Fitted:
    weights = bounds[pairs.rows]
    totals = nu / 2 * pairs.class_sums(weights).sum(axis=1)
    return in_margins(pairs, weights, solve(hull_problems(pairs, weights, start, totals, tol)))
