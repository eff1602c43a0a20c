"""Probabilities: Platt's sigmoid for each class pair, and their coupling."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.utils import check_random_state

from fastsvm._native import STATUSES, Floats, Indices, Matrix, Problems, fingerprints, fit_sigmoids
from fastsvm._svm.margins import Fitted, Solve
from fastsvm._svm.pairs import Pairs, all_pairs
from fastsvm._svm.solving import Run

FOLDS = 5
# The folds' tol, beside the model's. A sigmoid's two numbers average out errors of this size: on
# real data, the test log loss is that of exact folds to 0.3%.
LOOSENING, LOOSEST_TOL = 300, 0.3
# A fold trains on the rows of each class that are nearest to the margin; likewise.
CANDIDATES_PER_VECTOR, FEWEST_CANDIDATES = 4, 150
LEAST_ROUGH_TOL = 1e-4  # of the model; below it, the folds are solved as exactly as it is
LEAST_PROBABILITY = 1e-7  # in a pair, as in LIBSVM
_COUPLED_ENTRIES = 1 << 21  # at once, which is 16 MB an array


def deal_folds(
    X: Matrix, rows: Indices, starts: Indices, seed: Any, threads: int
) -> NDArray[np.intp]:
    """Each row's fold, dealt class by class in an order that only its values and the seed decide.

    A row with fewer copies than folds is dealt as one, like the same row with a weight. More copies
    than that are spread, as the next sample would hold them too. A class with only one row to deal
    gets -1, and is never held out.
    """
    odd = check_random_state(0 if seed is None else seed).randint(2**63, dtype=np.uint64) * 2 + 1
    keys = fingerprints(X, threads)[rows] * odd
    folds, dealt = np.empty(len(rows), np.intp), 0
    for first, last in pairwise(starts):
        order = first + np.argsort(keys[first:last], kind="stable")
        is_new = np.diff(keys[order], prepend=~keys[order[:1]]) != 0
        kinds = np.cumsum(is_new) - 1
        turns = np.cumsum(is_new | (np.bincount(kinds) >= FOLDS)[kinds])
        count = turns.max(initial=0)
        folds[order] = (dealt + turns) % FOLDS if count > 1 else -1
        dealt += count
    return folds


def _candidates(pairs: Pairs, fitted: Fitted) -> NDArray[np.bool_]:
    """The rows that are near enough to the margin to become support vectors in a fold."""
    candidates = np.ones(len(pairs.rows), bool)
    supports = pairs.class_sums(fitted.alpha > 0)
    wanted = np.maximum(CANDIDATES_PER_VECTOR * supports, FEWEST_CANDIDATES).astype(int).ravel()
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

    It stays in that fold's problem with a bound of 0, and its gradient gives its value.
    """
    rough, count = run.tol >= LEAST_ROUGH_TOL, len(pairs.classes)
    candidates = _candidates(pairs, fitted) if rough else np.ones(len(folds), bool)
    members = [np.flatnonzero(candidates | (folds == fold)) for fold in range(FOLDS)]
    sizes = np.concatenate([np.diff(np.searchsorted(some, pairs.starts)) for some in members])
    held_out = np.concatenate([folds[some] == fold for fold, some in enumerate(members)])
    at = np.concatenate(members)
    problems = Problems(
        starts=np.cumulative_sum(sizes, include_initial=True, dtype=np.int64),
        splits=np.zeros(len(sizes), np.int32),
        rows=pairs.rows[at],
        y=pairs.y[at],
        p=np.full(len(at), -1.0),
        upper=fitted.upper[at] * ~held_out,
        alpha=fitted.alpha[at],
        totals=np.zeros((len(sizes), 2)),
        tols=np.tile(
            _rough_tols(pairs, fitted, run.tol) if rough else np.full(count, run.tol), FOLDS
        ),
        gradient=fitted.gradient[at] if rough else None,
    )
    _, gradients, records = solve(problems)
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


def couple(values: Floats, A: Floats, B: Floats, present: NDArray[np.bool_]) -> Floats:
    """Class probabilities from the pairs' decision values; 0 for classes that are not present."""
    used = present[all_pairs(len(present))].all(axis=1)
    exponents = values[:, used] * A[used] + B[used]
    wins = np.clip(expit(-exponents), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    probabilities = np.zeros((len(values), len(present)))
    probabilities[:, present] = _most_consistent(wins, int(present.sum()))
    return probabilities


def rows_at_once(classes: int) -> int:
    return max(1, _COUPLED_ENTRIES // classes**2)


def _most_consistent(wins: Floats, classes: int) -> Floats:
    """The p that minimises the sum of (r_ji p_i - r_ij p_j)^2 (Wu, Lin and Weng, 2004)."""
    if classes == 2:
        return np.hstack([wins, 1 - wins])
    first, second = all_pairs(classes).T
    r = np.zeros((len(wins), classes, classes))
    r[:, first, second], r[:, second, first] = wins, 1 - wins
    # Adding 1 everywhere makes the matrix definite, and leaves the solution's direction.
    Q = 1 - r * r.transpose(0, 2, 1)
    Q[:, range(classes), range(classes)] += (r * r).sum(axis=1)
    p = np.linalg.solve(Q, np.ones((classes, 1))[None])[:, :, 0]
    p = np.maximum(p, np.finfo(float).eps)  # the solution is positive but for rounding
    return np.asarray(p / p.sum(axis=1, keepdims=True))
