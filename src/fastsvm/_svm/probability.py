"""Probabilities: Platt's sigmoid for each class pair, and their coupling."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fastsvm._core.programs.program import Program
from fastsvm._native import (
    STATUSES,
    Floats,
    Indices,
    StartRule,
    StopRule,
    couple,
    fingerprints,
    fit_sigmoids,
)
from fastsvm._parameters import random_source
from fastsvm._svm.margins import Fitted, Solve
from fastsvm._svm.pairs import Pairs, all_pairs
from fastsvm._svm.problems import end_to_end
from fastsvm._svm.solving import Run

FOLDS = 5
FEW_DISTINCT = 50  # rows: holding out a fifth of so few would say little about the rest
# The folds' tol, beside the model's. A sigmoid's two numbers average out errors of this size: on
# real data, the test log loss is that of exact folds to 0.3%, or to several percent at a tiny C.
LOOSENING, LOOSEST_TOL = 300, 0.3
# A fold trains on the rows of each class that are nearest to the margin; likewise.
CANDIDATES_PER_VECTOR, FEWEST_CANDIDATES, LEAST_CANDIDATE_SHARE = 4, 150, 0.05
LEAST_ROUGH_TOL = 1e-4  # of the model; below it, the folds are solved as exactly as it is
LEAST_PROBABILITY = 1e-7  # in a pair, as in LIBSVM
_VALUES_AT_ONCE = 1 << 21  # 16 MB an array


def deal_folds(
    keys: NDArray[np.uint64], starts: Indices, weights: Floats, seed: Any
) -> NDArray[np.intp]:
    """Each row's fold, dealt class by class in an order that only its key and the seed decide.

    Copies of a row share a key, and are dealt as one, like that row with a weight. Rows get -1, and
    are never held out, if they are alone in their class, or if new data will hold them again: they
    weigh as much as a copy a fold, and stand in two classes or among very few distinct rows.
    """
    odd = random_source(seed).randint(2**63, dtype=np.uint64) * 2 + 1
    _, kinds = np.unique(keys * odd, return_inverse=True)
    totals = np.bincount(kinds, weights)
    classes = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    units, turns = np.unique(classes * len(totals) + kinds, return_inverse=True)
    owners, own_kinds = np.divmod(units, len(totals))
    recurs = (totals >= FOLDS) & ((np.bincount(own_kinds) > 1) | (len(totals) <= FEW_DISTINCT))
    dealt = ~recurs[own_kinds] & (np.bincount(owners) > 1)[owners]
    return np.where(dealt, np.cumsum(dealt) % FOLDS, -1)[turns]


def row_keys(program: Program, rows: Indices) -> NDArray[np.uint64]:
    """A precomputed row depends on which other rows there are, so it goes by its place."""
    if program.is_precomputed:
        return fingerprints(np.arange(float(len(rows)))[:, None], program.threads)
    return program.fingerprints[rows]


def _candidates(pairs: Pairs, fitted: Fitted) -> NDArray[np.bool_]:
    """The rows that are near enough to the margin to become support vectors in a fold."""
    candidates = np.ones(len(pairs.rows), bool)
    fewest = np.maximum(FEWEST_CANDIDATES, LEAST_CANDIDATE_SHARE * pairs.counts)
    wanted = (
        np.maximum(CANDIDATES_PER_VECTOR * pairs.class_sums(fitted.alpha > 0), fewest)
        .astype(int)
        .ravel()
    )
    counts, pulls = pairs.counts.ravel(), pairs.y * fitted.gradient
    ends = np.cumsum(counts)
    for index in np.flatnonzero(counts > wanted):
        own = slice(ends[index] - counts[index], ends[index])
        candidates[own] = pulls[own] >= np.partition(pulls[own], -wanted[index])[-wanted[index]]
    return candidates | (fitted.alpha > 0)


def _rough_tols(pairs: Pairs, fitted: Fitted, tol: float) -> Floats:
    """Where the decision values hardly vary, the signal is as small as they are."""
    values, sizes = pairs.y - fitted.gradient, np.maximum(np.diff(pairs.starts), 1)
    values -= pairs.by_pair(pairs.class_sums(values).sum(axis=1) / sizes)
    variances = pairs.class_sums(values**2).sum(axis=1) / sizes
    return np.asarray(
        np.clip(tol * LOOSENING * np.minimum(variances, 1), tol, max(tol, LOOSEST_TOL))
    )


def _held_out_values(
    run: Run, solve: Solve, pairs: Pairs, fitted: Fitted, folds: NDArray[np.intp]
) -> Floats:
    """Each row's decision value in the fold that holds it out.

    It stays in that fold's problem with a bound of 0, and its gradient gives its value. Rough
    folds start from the fit's gradients, which far from the margin are only estimates.
    """
    rough, count = run.tol >= LEAST_ROUGH_TOL, len(pairs.classes)
    candidates = _candidates(pairs, fitted) if rough else np.ones(len(folds), bool)
    members = [np.flatnonzero(candidates | (folds == fold)) for fold in range(FOLDS)]
    sizes = np.concatenate([np.diff(np.searchsorted(some, pairs.starts)) for some in members])
    held_out = np.concatenate([folds[some] == fold for fold, some in enumerate(members)])
    at = np.concatenate(members)
    tols = np.tile(_rough_tols(pairs, fitted, run.tol), FOLDS) if rough else run.tol
    upper = fitted.upper[at] * ~held_out
    problems = end_to_end(sizes, pairs.rows[at], pairs.y[at], -1, upper, fitted.alpha[at], tols)
    if rough:
        problems = problems._replace(gradient=fitted.gradient[at]).with_rules(
            start=StartRule.GRADIENT, stop=StopRule.ESTIMATED_GAP
        )
    _, gradients, records, _ = solve(problems)
    for limit in {"max_iter", "max_time"}.intersection(
        np.take(STATUSES, records["status"]).tolist()
    ):
        run.warning = (
            f"{limit} was reached in the folds of probability=True, so the probabilities may be "
            "too confident. Raise it."
        )
    values = pairs.y - fitted.gradient + pairs.by_pair(fitted.records["multipliers"][:, 0])
    at, intercepts = at[held_out], records["multipliers"][:, 0].reshape(FOLDS, count)
    owners = pairs.by_pair(np.arange(count))[at]
    values[at] = pairs.y[at] - gradients[held_out] + intercepts[folds[at], owners]
    return np.asarray(values)


def cross_validate(
    run: Run, solve: Solve, pairs: Pairs, fitted: Fitted, folds: NDArray[np.intp], weights: Floats
) -> Floats:
    """Each pair's A and B."""
    values = _held_out_values(run, solve, pairs, fitted, folds)
    return fit_sigmoids(pairs.starts, values, pairs.y, weights, run.threads)


def class_probabilities(
    values: Floats, A: Floats, B: Floats, present: NDArray[np.bool_], threads: int
) -> Floats:
    """From the pairs' decision values; 0 for classes that are not present."""
    used = present[all_pairs(len(present))].all(axis=1)
    with np.errstate(over="ignore"):
        wins = expit(-(values * A + B)).compress(used, axis=1)
    wins = wins.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    probabilities = np.zeros((len(values), len(present)))
    probabilities[:, present] = (
        couple(wins, threads) if used.sum() > 1 else np.hstack([wins, 1 - wins])
    )
    return probabilities


def rows_at_once(pairs: int) -> int:
    return max(1, _VALUES_AT_ONCE // pairs)
