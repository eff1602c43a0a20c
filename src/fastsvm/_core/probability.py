"""Platt's sigmoid for each class pair, from the decision values of held-out rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.formulations.base import Solved
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.pairs import Pairs, Training
from fastsvm._core.problems import concatenated, subset
from fastsvm._core.programs.program import Program
from fastsvm._core.solving import Settings
from fastsvm._native import Floats, Solutions, StartRule, StopRule, fingerprints, fit_sigmoids

FOLDS = 5
FEW_DISTINCT = 50  # rows: holding out a fifth of so few would say little about the rest
# The folds' tol, beside the model's. A sigmoid's two numbers average out errors of this size: on
# real data, the test log loss is that of exact folds to 0.3%, or to several percent at a tiny C.
LOOSENING, LOOSEST_TOL = 300, 0.3
# A fold trains on the rows of each class that are nearest to the margin; likewise.
CANDIDATES_PER_VECTOR, FEWEST_CANDIDATES, LEAST_CANDIDATE_SHARE = 4, 150, 0.05
EXACT_BELOW = 1e-4  # under a smaller tol, the folds are solved as exactly as the model is


def deal_folds(training: Training, program: Program, seed: np.uint64) -> NDArray[np.intp]:
    """Each training row's fold, dealt class by class in an order set by its hash and the seed.

    Copies of a row share a hash, and are dealt as one, like that row with a weight. Rows get -1 and
    are never held out if they are alone in their class, or if new data will hold them again: they
    weigh as much as a copy a fold, and stand in two classes or among very few distinct rows.
    """
    rows = training.rows
    if program.is_precomputed:  # a row depends on which other rows there are, so go by its place
        hashes = fingerprints(np.arange(float(len(rows)))[:, None], program.threads)
    else:
        hashes = program.fingerprints[rows]
    _, kinds = np.unique(hashes * (seed * 2 + 1), return_inverse=True)
    totals = np.bincount(kinds, training.weights[rows])
    units, turns = np.unique(training.y[rows] * np.intp(len(totals)) + kinds, return_inverse=True)
    owners, own_kinds = np.divmod(units, len(totals))
    recurs = (totals >= FOLDS) & ((np.bincount(own_kinds) > 1) | (len(totals) <= FEW_DISTINCT))
    dealt = ~recurs[own_kinds] & (np.bincount(owners) > 1)[owners]
    return np.where(dealt, np.cumsum(dealt) % FOLDS, -1)[turns]


def _candidates(pairs: Pairs, solutions: Solutions) -> NDArray[np.bool_]:
    """The rows that are near enough to the margin to become support vectors in a fold.

    Copies of a row are equally near, and count as one.
    """
    candidates, is_vector = np.ones(len(pairs.rows), bool), solutions.alpha > 0
    counts, vectors = pairs.counts.ravel(), pairs.class_sums(is_vector).ravel()
    nearness, ends = pairs.y * solutions.gradient, np.cumsum(counts)
    for index in np.flatnonzero(
        counts > np.maximum(CANDIDATES_PER_VECTOR * vectors, FEWEST_CANDIDATES)
    ):
        own = slice(ends[index] - counts[index], ends[index])
        levels, of_vectors = np.unique(nearness[own]), np.unique(nearness[own][is_vector[own]])
        fewest = max(FEWEST_CANDIDATES, int(LEAST_CANDIDATE_SHARE * len(levels)))
        wanted = max(CANDIDATES_PER_VECTOR * len(of_vectors), fewest)
        candidates[own] = nearness[own] >= levels[-wanted:][0]
    return candidates | is_vector


def _loose_tols(pairs: Pairs, solutions: Solutions, tol: float) -> Floats:
    """Decision values that hardly vary need a tol as small as their variance."""
    values, sizes = pairs.y - solutions.gradient, np.maximum(np.diff(pairs.starts), 1)
    values -= pairs.by_pair(pairs.sums(values) / sizes)
    variances = np.minimum(pairs.sums(values**2) / sizes, 1)
    return np.asarray(np.clip(tol * LOOSENING * variances, tol, max(tol, LOOSEST_TOL)))


def sigmoids(
    matrix: KernelMatrix, solved: Solved, weights: Floats, folds: Any, settings: Settings
) -> tuple[Floats, set[int]]:
    """Each pair's A and B, from its soft margin; and the statuses with which the folds ended.

    A held-out row stays in its fold's problem with a bound of 0, so its gradient gives its value.
    Loose folds start from the fit's gradients, which far from the margin are only estimates.
    """
    (pairs, whole, solutions), folds = solved, solved.pairs.by_column(folds)
    whole = whole._replace(alpha=solutions.alpha, gradient=solutions.gradient)
    whole, candidates = whole.with_rules(start=StartRule.ALPHA), np.ones(len(folds), bool)
    if settings.tol >= EXACT_BELOW:
        whole = whole._replace(tols=_loose_tols(pairs, solutions, settings.tol))
        whole = whole.with_rules(start=StartRule.GRADIENT, stop=StopRule.ESTIMATED_GAP)
        candidates = _candidates(pairs, solutions)
    members = [(candidates | (folds == fold)).nonzero()[0] for fold in range(FOLDS)]
    held_out = np.concatenate([folds[some] == fold for fold, some in enumerate(members)])
    problems = concatenated(
        [subset(whole, ..., some, some.searchsorted(whole.starts)) for some in members]
    )
    problems.upper[held_out] = 0
    _, gradients, records, _ = matrix.solve(problems, settings)

    values = pairs.y - solutions.gradient + pairs.by_pair(solutions.records["multipliers"][:, 0])
    at, intercepts = np.concatenate(members)[held_out], records["multipliers"][:, 0]
    owners = folds[at] * len(pairs.classes) + pairs.by_pair(np.arange(len(pairs.classes)))[at]
    values[at] = pairs.y[at] - gradients[held_out] + intercepts[owners]
    found = fit_sigmoids(pairs.starts, values, pairs.y, weights[pairs.rows], settings.threads)
    return found, set(records["status"].tolist())
