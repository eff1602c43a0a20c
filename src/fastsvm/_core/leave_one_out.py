"""Each row's label from a soft margin fitted without it, for little more than one fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.evaluation import SharedRows, values_in_batches, votes_of
from fastsvm._core.fitting import MOST_FAMILY_ROWS, MOST_MEMBERS, fit, from_start
from fastsvm._core.formulations.base import Formulation, Solved
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.pairs import BATCH_VARIABLES, all_pairs
from fastsvm._core.problems import subset
from fastsvm._core.solving import Settings
from fastsvm._native import STATUSES, Floats, Indices, Problems, StartRule, StopRule

# The whole problem is solved this far, so that its own gap does not stand in the way of proofs.
_TIGHT_TOL = 1e-6
_ENDED = [STATUSES.index("converged"), STATUSES.index("sign_proven")]


def _without_each(solved: Solved, left_out: Any, places: Indices, tol: float) -> Problems:
    """For each of some variables, its problem with a bound of 0 on it. See `GramRows.places`."""
    _, whole, (alpha, gradient, _, _) = solved
    owners = np.searchsorted(whole.starts, left_out, side="right") - 1
    sizes = np.diff(whole.starts)[owners]
    starts = np.cumulative_sum(sizes, include_initial=True)
    shifts = whole.starts[owners] - starts[:-1]
    whole = whole._replace(alpha=alpha, gradient=gradient, tols=np.full_like(whole.tols, tol))
    problems = subset(whole, owners, np.arange(starts[-1]) + np.repeat(shifts, sizes), starts)
    problems.upper[left_out - shifts] = 0
    return problems.with_rules(
        start=StartRule.GRADIENT, stop=StopRule.SIGN, held_out_row=places[whole.rows[left_out]]
    )


def _held_out_values(matrix: KernelMatrix, solved: Solved, settings: Settings) -> Floats:
    """For each variable, a number with the sign of its held-out value, or NaN if none was found."""
    pairs, whole, (alpha, gradient, records, _) = solved
    values = pairs.y - gradient + pairs.by_pair(records["multipliers"][:, 0])
    # A row at 0 changes nothing while a free one fixes b. One that is wrong only gets more so.
    idle = (alpha == 0) & pairs.by_pair(pairs.sums((alpha > 0) & (alpha < whole.upper)) > 0)
    values[idle] = pairs.y[idle]
    pending = np.flatnonzero(~idle & (pairs.y * values > -settings.tol))
    sizes = pairs.by_pair(np.diff(pairs.starts))[pending]
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // BATCH_VARIABLES)) + 1
    for some in np.split(pending, cuts) if len(pending) else ():
        # Each of these problems stands for a fit, which would have the whole time limit.
        own = settings._replace(max_time=settings.max_time * len(some)).restarted()
        if sizes.max() <= MOST_FAMILY_ROWS:
            own = own._replace(families=-(-len(some) // MOST_MEMBERS), uses=len(some))
        problems = _without_each(solved, some, matrix.gram_rows.places, settings.tol)
        ends = matrix.solve(problems, own).records
        values[some] = np.where(np.isin(ends["status"], _ENDED), ends["held_out_value"], np.nan)
    return np.asarray(values)


def held_out_labels(
    formulation: Formulation, matrix: KernelMatrix, settings: Settings
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The classes' numbers, and which of them are known. The rest need a fit of their own.

    Nothing but the solution may depend on the rows: not the kernel, nor the classes' weights.
    """
    training = formulation.training
    settings = settings._replace(seed=None, keeps_batches=True)
    rows, labels, classes = training.rows, training.y, len(training.counts)
    known, votes = np.zeros(len(labels), bool), np.zeros((len(labels), classes), np.int32)
    plain = fit(formulation, matrix, settings).start  # only its steps count towards max_iter
    whole = fit(formulation, matrix, settings._replace(tol=min(settings.tol, _TIGHT_TOL)), plain)
    batches, limited = whole.start.solved, from_start(settings, plain.steps)
    if (
        not limited
        or "refined" in whole.certificates  # the core cannot go on from there
        or "diagonal_shift" in whole.certificates  # which the held-out row had a say in
        or np.isnan(whole.certificates["duality_gap"]).any()
        or not all((some.solutions.records["proven_gap"] <= settings.tol).all() for some in batches)
    ):
        return labels, known
    known[rows] = (training.counts > 1)[labels[rows]]  # or its class would go with it
    for solved in batches:
        pairs, values = solved.pairs, _held_out_values(matrix, solved, limited)
        known[pairs.rows[np.isnan(values)]] = False
        first, second = (pairs.by_pair(side) for side in pairs.classes.T)
        np.add.at(votes, (pairs.rows, np.where(values > 0, first, second)), 1)
    if classes > 2:  # the pairs without a row's class never saw the row
        queries = SharedRows(matrix.gram_rows.places[rows], matrix.gram_rows, settings.threads)
        for values in values_in_batches(whole.model, queries):
            some, rows = np.split(rows, [len(values)])
            others = (all_pairs(classes) != labels[some, None, None]).all(axis=2)
            votes[some] += votes_of(values, classes, others)
    return votes.argmax(axis=1), known
