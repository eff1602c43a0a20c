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
from fastsvm._core.pairs import Coefficients, Pairs, in_batches
from fastsvm._core.problems import MAX_ITER, MAX_TIME, apart, concatenated, repeated
from fastsvm._core.solving import Settings
from fastsvm._native import Floats, Problems, Records, StartRule

_FOLDS_SHARE = 0.6  # of a fit with probabilities, for its progress and its time limit
# Of a problem. With more, its own certificate's screens and shortcuts save more than sharing does.
MOST_FAMILY_ROWS = 16_384
MOST_MEMBERS = 24  # with more, the columns cost far more than the values that they share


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


class _Gathering:
    """A fit under way, which takes its batches' solutions as they come."""

    def __init__(self, formulation: Formulation, matrix: KernelMatrix, settings: Settings) -> None:
        self._formulation, self._matrix, self._settings = formulation, matrix, settings
        training, seed = formulation.training, settings.seed
        self._folds = (
            None if seed is None else probability.deal_folds(training, matrix.program, seed)
        )
        self.copies = 1 if seed is None else probability.FOLDS  # of a batch, at once
        self.share = 1.0 if seed is None else 1 - _FOLDS_SHARE  # of a batch's time, to solve it
        self._coefficients, self._kept = Coefficients(training), list[Solved]()
        self._records, self._sigmoids = list[Any](), list[Floats]()
        self._refined, self._limits = dict[int, Any](), set[int]()

    def add(self, solved: Solved, span: Sequence[float]) -> None:
        if self._settings.keeps_batches and not self._matrix.diagonal_shift:
            self._kept.append(solved)
        solved = self._formulation.restate(self._matrix, solved)
        alpha, _, records, refined = solved.solutions
        self._coefficients.write(solved.pairs, alpha)
        self._refined |= {sum(map(len, self._records)) + at: w for at, w in refined.items()}
        self._records.append(records)
        if self._folds is not None:
            own, weights = self._settings.part(*span), self._formulation.training.weights
            found, statuses = probability.sigmoids(
                self._matrix, solved, weights, self._folds, own.part(self.share, 1)
            )
            self._sigmoids.append(found)
            self._limits |= statuses & {MAX_ITER, MAX_TIME}

    def fit(self, earlier_steps: int) -> Fit:
        matrix, refined, tol = self._matrix, self._refined, self._settings.tol
        records = self._records[0] if len(self._records) == 1 else np.concatenate(self._records)
        beta, columns = self._coefficients.gathered()
        model = self._formulation.model(matrix, beta, records, refined, tol, columns)
        if self._sigmoids:
            slopes, offsets = np.concatenate(self._sigmoids).T
            model = model._replace(slopes=slopes, offsets=offsets)
        start = Start(None, self._kept, earlier_steps + int(records["n_iter"].max()))
        certificates = to_columns(records, [*refined], matrix.diagonal_shift)
        return Fit(model, certificates, self._limits, start, records)


def _fit(formulation: Formulation, matrix: KernelMatrix, settings: Settings, start: Start) -> Fit:
    training, gathering = formulation.training, _Gathering(formulation, matrix, settings)
    earlier = iter(() if matrix.diagonal_shift else start.solved)  # which had no shift
    first = None if start.coefficients is None else start.coefficients.take(training.rows, axis=1)
    for pairs, *span in in_batches(training, gathering.copies):
        own = settings.part(*span).part(0, gathering.share)
        given = repeated(0, len(pairs.y)) if first is None else pairs.read(first)
        problems = _continued(formulation.problems(pairs, given, own.tol), next(earlier, None))
        del given  # as large as the problems' other arrays
        gathering.add(Solved(pairs, problems, formulation.solve(matrix, problems, own)), span)
        del problems  # before the next batch's arrays are made
    return gathering.fit(start.steps)


def can_fit_together(formulation: Formulation, matrix: KernelMatrix) -> bool:
    """Whether the core solves its problems with no help, and they are small enough to gain."""
    counts = np.sort(formulation.training.counts)
    return (
        type(formulation).solve is Formulation.solve
        and not (matrix.raw_columns or matrix.rounding)
        and int(counts[-2:].sum()) <= MOST_FAMILY_ROWS
    )


def fit_together(
    members: Sequence[tuple[Formulation, Settings]], matrix: KernelMatrix, start: Start = NOTHING
) -> list[Fit]:
    """Each starts from the one before, and one product proves them all.

    They are of one type, have the same rows in the same classes, and agree on shrinking. The limit
    on steps is for each, and that on time for all.
    """
    (first, settings), earlier = members[0], iter(start.solved)
    gatherings = [_Gathering(formulation, matrix, own) for formulation, own in members]
    copies = max(len(members), *(gathering.copies for gathering in gatherings))
    for pairs, *span in in_batches(first.training, copies):
        zeros = repeated(0, len(pairs.y))
        batches = [formulation.problems(pairs, zeros, own.tol) for formulation, own in members]
        problems = concatenated([_continued(batches[0], next(earlier, None)), *batches[1:]])
        problems.rules["start"][len(pairs.classes) :] = StartRule.PREVIOUS
        solutions = matrix.solve(
            problems, settings.part(*span)._replace(families=len(pairs.classes))
        )
        for gathering, some, own in zip(
            gatherings, batches, apart(batches, solutions), strict=True
        ):
            gathering.add(Solved(pairs, some, own), span)
    fits = []
    for gathering in gatherings:
        fits.append(gathering.fit(start.steps))
        start = fits[-1].start
    return fits


def fit_side_by_side(members: Sequence[tuple[Formulation, KernelMatrix, Settings]]) -> list[Fit]:
    """Of one pair each, on matrices that share one Gram matrix, and under the same settings."""
    everyones = [Pairs(one.training.counts, one.training.rows) for one, _, _ in members]
    batches = [
        formulation.problems(pairs, repeated(0, len(pairs.y)), settings.tol)
        for (formulation, _, settings), pairs in zip(members, everyones, strict=True)
    ]
    _, matrix, settings = members[0]
    solutions, fits = apart(batches, matrix.solve(concatenated(batches), settings)), []
    for member, solved in zip(members, map(Solved, everyones, batches, solutions), strict=True):
        gathering = _Gathering(*member)
        gathering.add(solved, (0, 1))
        fits.append(gathering.fit(0))
    return fits


def _continued(problems: Problems, earlier: Solved | None) -> Problems:
    """From the best multiple of an earlier solution, whose gradient follows without a product."""
    if not earlier:
        return problems
    _, last, (alpha, gradient, _, _) = earlier
    if not (np.array_equal(last.rows, problems.rows) and np.array_equal(last.y, problems.y)):
        return problems
    gradient = gradient + last.y * (last.p - problems.p)
    return problems._replace(alpha=alpha, gradient=gradient).with_rules(start=StartRule.MULTIPLE)


def from_start(settings: Settings, steps: int) -> Settings | None:
    """For a solve that stands in for one from nothing, from a start that took `steps`.

    It must not converge where that one would reach `max_steps`. So it and its start share them,
    and None says that none are left.
    """
    if settings.max_steps < 0:
        return settings
    left = settings.max_steps - steps
    return settings._replace(max_steps=left) if left > 0 else None
