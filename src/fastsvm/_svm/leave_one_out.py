"""Each row's label from an SVC that was fitted without it, by solving little more than once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from fastsvm._frames import names_of
from fastsvm._native import STATUSES, Floats, Gram, Problems, Solutions, StartRule, StopRule
from fastsvm._svm.ordering import votes_of
from fastsvm._svm.pairs import BATCH_VARIABLES, Pairs, all_pairs, arrange, in_batches
from fastsvm._svm.probability import rows_at_once
from fastsvm._svm.problems import end_to_end
from fastsvm._svm.solving import Run, settings_of
from fastsvm._svm.svc import SVC
from fastsvm._targets import check_class_weight, check_labels, check_sample_weight
from fastsvm._validation import Rows

# The whole problem is solved this far, so that its own gap does not stand in the way of proofs.
_TIGHT_TOL = 1e-6
_ENDED = [STATUSES.index("converged"), STATUSES.index("sign_proven")]


def _without_each(
    whole: Problems, solved: Solutions, left_out: NDArray[np.intp], tol: float
) -> Problems:
    """For each of some variables, its problem with a bound of 0 on it."""
    owners = np.searchsorted(whole.starts, left_out, side="right") - 1
    firsts, sizes = whole.starts[owners], np.diff(whole.starts)[owners]
    shifts = firsts - (np.cumsum(sizes) - sizes)
    at = np.arange(sizes.sum()) + np.repeat(shifts, sizes)
    upper = whole.upper[at]
    upper[left_out - shifts] = 0
    problems = end_to_end(sizes, whole.rows[at], whole.y[at], -1, upper, solved.alpha[at], tol)
    return problems._replace(gradient=solved.gradient[at]).with_rules(
        start=StartRule.GRADIENT, stop=StopRule.SIGN, held_out_row=whole.rows[left_out]
    )


def _held_out_values(run: Run, pairs: Pairs, whole: Problems, solved: Solutions) -> Floats:
    """For each variable, a number with the sign of its held-out value, or NaN if none was found."""
    y, alpha = whole.y, solved.alpha
    values = y - solved.gradient + pairs.by_pair(solved.records["multipliers"][:, 0])
    # A row at 0 changes nothing while a free one fixes b. One that is wrong only gets more so.
    is_fixed = pairs.by_pair(pairs.class_sums((alpha > 0) & (alpha < whole.upper)).sum(axis=1) > 0)
    idle = (alpha == 0) & is_fixed
    values[idle] = y[idle]
    pending = np.flatnonzero(~idle & (y * values > -run.tol))
    sizes = pairs.by_pair(np.diff(pairs.starts))[pending]
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // BATCH_VARIABLES)) + 1
    for some in np.split(pending, cuts) if len(pending) else ():
        records = run.solve(_without_each(whole, solved, some, run.tol), 0).records
        values[some] = np.where(
            np.isin(records["status"], _ENDED), records["held_out_value"], np.nan
        )
    return np.asarray(values)


def held_out_labels(
    model: SVC, X: Any, y: Any, sample_weight: Any, threads: int
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The labels, and which of them are known. The rest need a fit of their own.

    Nothing but the solution may depend on the rows: not the kernel, nor the classes' weights.
    """
    model._check_parameters()
    run = Run(**settings_of(model), threads=threads, names=names_of(X))
    X = model._check_training_rows(X)
    weights = check_sample_weight(sample_weight, X.shape[0])
    classes, labels = check_labels(y, X.shape[0])
    model.classes_ = classes
    model.class_weight_ = check_class_weight(model.class_weight, classes, labels, weights)
    rows, starts = arrange(labels, (model.class_weight_ > 0)[labels] * weights, len(classes))
    upper = model._row_weights(float(model.C), starts, weights[rows])
    known, votes = np.zeros(len(labels), bool), np.zeros((len(labels), len(classes)), np.int32)
    known[rows] = (np.diff(starts) > 1)[labels[rows]]  # or its class would go with it
    coefficients, records = np.zeros((len(classes) - 1, len(rows))), []
    with run.reading(
        model._fit_kernel(run, X, weights), rows, starts, model._reach(run, weights[rows])
    ):
        for pairs, _ in in_batches(starts, 1):
            whole = pairs.problems(
                upper[pairs.rows], np.zeros(len(pairs.rows)), min(run.tol, _TIGHT_TOL)
            )
            solved = run.solve(whole, 0)
            if (
                not (solved.records["proven_gap"] <= run.tol).all()
                or solved.refined  # the core cannot go on from there
                or run.diagonal_shift  # which the held-out row had a say in
                or np.isnan(solved.records["duality_gap"]).any()
            ):
                return classes[labels], np.zeros(len(labels), bool)
            coefficients[pairs.layers, pairs.rows] = solved.alpha * pairs.y
            records.append(solved.records)
            values, own = _held_out_values(run, pairs, whole, solved), rows[pairs.rows]
            known[own[np.isnan(values)]] = False
            first, second = (pairs.by_pair(side) for side in pairs.classes.T)
            np.add.at(votes, (own, np.where(values > 0, first, second)), 1)
    if len(classes) > 2:
        model._keep(run, X, rows, starts, coefficients, np.concatenate(records), {})
        votes += _votes_of_other_pairs(model, X, labels)
    return classes[votes.argmax(axis=1)], known


def _votes_of_other_pairs(model: SVC, X: Rows, labels: NDArray[np.intp]) -> NDArray[np.intp]:
    """Those without a row's class never saw the row."""
    count, (first, second) = len(model.classes_), all_pairs(len(model.classes_)).T
    votes = []
    for batch in gen_batches(len(labels), rows_at_once(len(first))):
        own, values = labels[batch, None], model._evaluate(Gram.values, X[batch])
        votes.append(votes_of(values, count, (first != own) & (second != own)))
    return np.vstack(votes)
