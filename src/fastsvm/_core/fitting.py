"""The road of every fit: formulate, solve, and read off the model."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsvm._certificate import from_columns, to_columns
from fastsvm._core import probability
from fastsvm._core.formulations.base import Formulation, Solved
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.model import Model
from fastsvm._core.pairs import Coefficients, in_batches
from fastsvm._core.problems import MAX_ITER, MAX_TIME, repeated
from fastsvm._core.solving import Settings
from fastsvm._native import Floats, Problems, Records, StartRule

_FOLDS_SHARE = 0.6  # of a fit with probabilities, for its progress and its time limit


class Start(NamedTuple):
    """An earlier solution."""

    coefficients: Floats | None = None  # as from `Model.by_row`, for any kernel
    solved: Sequence[Solved] = ()  # or the batches of a fit on the same kernel matrix
    steps: int = 0  # that it took from nothing, in its slowest pair


NOTHING = Start()


class Fit(NamedTuple):
    model: Model
    certificates: dict[str, Any]  # as from `to_columns`
    limits_in_folds: set[int]  # the statuses of any limits that the folds for probabilities reached
    start: Start  # for a later fit, with the batches if they were to be kept
    records: Records  # of the core, in the model's units

    @property
    def reached_limit(self) -> bool:
        return bool(self.limits_in_folds or {MAX_ITER, MAX_TIME} & {*self.certificates["status"]})

    @property
    def is_unique(self) -> bool:
        """Whether any start would give this model: it is certified, and the problem is convex."""
        is_convex = not np.isnan(self.certificates["duality_gap"]).any()
        return is_convex and not (self.limits_in_folds or self.certificates["status"].any())


def fit(
    formulation: Formulation, matrix: KernelMatrix, settings: Settings, start: Start = NOTHING
) -> Fit:
    """Where only a fit shows how large the coefficients get, a second may raise the diagonal."""
    bound = formulation.coefficient_bound
    found = _fit(formulation, matrix.raised_for(bound or 0.0), settings, start)
    if bound is None and matrix.rounding:
        largest = float(np.abs(found.model.coefficients).max(initial=0))
        bounds = {"converged": largest, "precision_limit": math.inf}
        raised = matrix.raised_for(bounds.get(from_columns(found.certificates).status, 0.0))
        return _fit(formulation, raised, settings, start) if raised.diagonal_shift else found
    return found


def _fit(formulation: Formulation, matrix: KernelMatrix, settings: Settings, start: Start) -> Fit:
    training, shift, seed = formulation.training, matrix.diagonal_shift, settings.seed
    folds = None if seed is None else probability.deal_folds(training, matrix.program, seed)
    copies, share = (1, 1.0) if folds is None else (probability.FOLDS, 1 - _FOLDS_SHARE)
    earlier = iter(() if shift else start.solved)  # those are of the matrix without a shift
    coefficients = Coefficients(training)
    first = None if start.coefficients is None else start.coefficients.take(training.rows, axis=1)
    kept, records, sigmoids, refined, limits = [], list[Any](), [], dict[int, Any](), set[int]()
    for pairs, *span in in_batches(training, copies):
        own = settings.part(*span)
        given = repeated(0, len(pairs.y)) if first is None else pairs.read(first)
        problems = _continued(formulation.problems(pairs, given, own.tol), next(earlier, None))
        del given  # as large as the problems' other arrays
        solved = Solved(pairs, problems, formulation.solve(matrix, problems, own.part(0, share)))
        if settings.keeps_batches and not shift:
            kept.append(solved)

        solved = formulation.restate(matrix, solved)
        alpha, _, own_records, own_refined = solved.solutions
        coefficients.write(pairs, alpha)
        refined |= {sum(map(len, records)) + at: w for at, w in own_refined.items()}
        records.append(own_records)
        if folds is not None:
            own = own.part(share, 1)
            found, statuses = probability.sigmoids(matrix, solved, training.weights, folds, own)
            sigmoids.append(found)
            limits |= statuses & {MAX_ITER, MAX_TIME}
        del problems, solved, alpha, _  # before the next batch's arrays are made

    joined = records[0] if len(records) == 1 else np.concatenate(records)
    beta, columns = coefficients.gathered()
    model = formulation.model(matrix, beta, joined, refined, settings.tol, columns)
    if sigmoids:
        slopes, offsets = np.concatenate(sigmoids).T
        model = model._replace(slopes=slopes, offsets=offsets)
    steps = start.steps + int(joined["n_iter"].max())
    return Fit(
        model, to_columns(joined, [*refined], shift), limits, Start(None, kept, steps), joined
    )


def _continued(problems: Problems, earlier: Solved | None) -> Problems:
    """From the best multiple of an earlier solution, whose gradient follows without a product."""
    if not earlier:
        return problems
    _, last, (alpha, gradient, _, _) = earlier
    if not (np.array_equal(last.rows, problems.rows) and np.array_equal(last.y, problems.y)):
        return problems
    products = -last.y * last.p - gradient
    if problems.totals.any():
        totals = [np.abs(some.totals).sum(axis=1) for some in (problems, last)]
        factors = totals[0] / np.where(totals[1] > 0, totals[1], np.inf)
    else:
        gains, squares = (
            np.diff(np.cumulative_sum(terms, include_initial=True)[problems.starts])
            for terms in (-problems.p * alpha, last.y * alpha * products)
        )
        most = problems.upper.max() / last.upper.max()
        with np.errstate(all="ignore"):
            factors = np.clip(np.nan_to_num(gains / squares), min(most, 1), most)
    factors = np.repeat(factors, np.diff(problems.starts))
    gradient = -problems.y * problems.p - factors * products
    return problems._replace(alpha=factors * alpha, gradient=gradient).with_rules(
        start=np.where(problems.has_relative_gap, StartRule.ALPHA, StartRule.GRADIENT)
    )


def from_start(settings: Settings, steps: int) -> Settings | None:
    """For a solve that stands in for one from nothing, from a start that took `steps`.

    It must not converge where that one would reach `max_steps`. So it and its start share them,
    and None says that none are left.
    """
    if settings.max_steps < 0:
        return settings
    left = settings.max_steps - steps
    return settings._replace(max_steps=left) if left > 0 else None
