"""Many fits on one Gram matrix, for the folds of a search."""

from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastsvm._core.programs.program import Program
from fastsvm._frames import names_of
from fastsvm._native import Floats, Gram, Indices, Problems, Solutions, StartRule
from fastsvm._svm.base import SupportMachine
from fastsvm._svm.packing import KnownRows
from fastsvm._svm.solving import Run, settings_of
from fastsvm._targets import check_sample_weight
from fastsvm._validation import Rows, check_rows
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._resolve import form_of, training_program

# The parameters that leave the kernel's values as they are.
FREE = {"C", "nu", "epsilon", "class_weight", "tol", "shrinking", "probability", "random_state"}
FREE |= {"max_iter", "max_time", "break_ties", "decision_function_shape", "verbose", "warm_start"}


def shared_gram(kernel: Kernel | str, table: Rows, cache_bytes: int, threads: int) -> Gram:
    """Its rows are in the table's order, so that no label has a say in its rounding."""
    program = training_program(kernel, table, threads)
    return program.gram(cache_bytes=cache_bytes)


def _sums(problems: Problems, values: Floats) -> Floats:
    return np.diff(np.cumulative_sum(values, include_initial=True)[problems.starts])


def _continued(problems: Problems, last: Problems, solved: Solutions) -> Problems:
    """From the best multiple of the last solution, whose gradient follows without a product."""
    products = -last.y * last.p - solved.gradient
    if problems.totals.any():
        totals = [np.abs(some.totals).sum(axis=1) for some in (problems, last)]
        factors = totals[0] / np.where(totals[1] > 0, totals[1], np.inf)
    else:
        gains = -_sums(problems, problems.p * solved.alpha)
        squares = _sums(problems, last.y * solved.alpha * products)
        most = problems.upper.max() / last.upper.max()
        with np.errstate(all="ignore"):
            factors = np.clip(np.nan_to_num(gains / squares), min(most, 1), most)
    factors = np.repeat(factors, np.diff(problems.starts))
    gradient = -problems.y * problems.p - factors * products
    return problems._replace(alpha=factors * solved.alpha, gradient=gradient).with_rules(
        start=np.where(problems.has_relative_gap, StartRule.ALPHA, StartRule.GRADIENT)
    )


def _own_copy(model: SupportMachine, estimator: SupportMachine) -> SupportMachine:
    """With a generator of its own, so that no fit moves another's."""
    own = copy(model)
    if hasattr(estimator, "random_state"):
        own.__dict__["random_state"] = deepcopy(estimator.random_state)
    return own


def fit_for_starts(
    estimator: SupportMachine, X: Any, y: Any, weights: Any, run: Run
) -> SupportMachine | None:
    """A fitted copy, if refits from it will end where they would from nothing."""
    model = _own_copy(estimator, estimator)
    try:
        model._check_parameters()
        run = replace(run, **settings_of(model), names=names_of(X))
        warning = run.is_limited or model._fit_checked(
            run, model._check_training_rows(X), y, weights
        )
    except ValueError:
        return None
    return None if warning or np.isnan(model.certificate_.duality_gap) else model


def without_row(whole: SupportMachine | None, row: int) -> SupportMachine | None:
    """A copy that starts from the other rows' coefficients, which all move up past this one."""
    if whole is None:
        return None
    model, support = copy(whole), whole.support_
    model.support_ = np.where(support == row, whole.shape_fit_[0], support - (support > row))
    model.warm_start = True
    return model


class Fold:
    """One training set and one kernel, and what their fits hand on to each other."""

    gram: Gram
    places: Indices  # of the training rows in it
    labels: Any = None  # once checked

    def __init__(self, estimator: SupportMachine, X: Any, weights: Any, run: Run) -> None:
        self.run, self._probe = replace(run, names=names_of(X)), copy(estimator)
        self._probe._check_parameters()
        self.rows = self._probe._check_training_rows(X)
        self._shape = {
            name: value for name, value in vars(self._probe).items() if name.endswith("_in_")
        }
        self._weights = check_sample_weight(weights, self.rows.shape[0])
        self.program = self._probe._fit_kernel(self.run, self.rows, self._weights)
        self.kernel, self.gamma = self._probe.kernel_, self._probe.gamma_
        self.solved: dict[int, tuple[Problems, Solutions]] = {}

    def check(self, X: Any) -> Rows:
        return check_rows(self._probe, X, reset=False, form=form_of(self.kernel))

    def join(self, gram: Gram, places: Any) -> None:
        self.gram, self.places = gram, np.asarray(places, np.int32)

    def fit(
        self, estimator: SupportMachine, y: Any, start: SupportMachine | None = None
    ) -> tuple[SupportMachine, str]:
        """A fitted copy, and any warning."""
        model = _own_copy(start or estimator, estimator)
        model._check_parameters()
        model.__dict__.update(self._shape)
        run = FoldRun(**settings_of(model), threads=self.run.threads, poll=self.run.poll, fold=self)
        warning = model._fit_checked(run, self.rows, y, self._weights)
        model.warm_start = estimator.warm_start
        # Where the answer depends on the start, the next fit must not depend on this one.
        if warning or np.isnan(model.certificate_.duality_gap):
            self.solved.clear()
        return model, warning

    def introduce(self, model: SupportMachine, X: Any, rows: Rows, places: Any) -> None:
        """Let the model evaluate X, which is `rows` once checked, as those rows of the matrix."""
        if model._digits:  # it predicts from more than that matrix holds
            return
        vectors, places = self.places[model.support_], np.asarray(places, np.int32)
        model._packed.known.append(KnownRows(X, rows, places, self.gram, vectors, self.run.threads))


@dataclass(kw_only=True)
class FoldRun(Run):
    fold: Fold
    places: Indices = field(init=False)
    solves: int = 0

    def check_labels(self, y: Any, count: int) -> Any:
        self.fold.labels = self.fold.labels or super().check_labels(y, count)
        return self.fold.labels

    def fit_kernel(self, *_: Any) -> tuple[Kernel | str, float, Program]:
        first = self.fold.run
        self.linear, self.origin, self.rounding = first.linear, first.origin, first.rounding
        return self.fold.kernel, self.fold.gamma, self.fold.program

    def _gram_of(self, program: Program, rows: Indices, starts: Indices) -> Gram:
        """A new origin or a raised diagonal belongs to this fold, and so does its matrix."""
        self.fold.run.rounding = self.rounding
        if self.origin or self.diagonal_shift:
            self.places = np.arange(len(rows), dtype=np.int32)
            self.cache_size = self.fold.run.cache_size  # the chain's share
            return super()._gram_of(program, rows, starts)
        self.places = self.fold.places[rows]
        return self.fold.gram

    def diagonal(self) -> Floats:
        return np.asarray(self.gram.diagonal()[self.places])

    def solve_aside(
        self, gram: Gram | None, problems: Problems, spent: int, most: int | None = None
    ) -> Solutions:
        rows = problems.rows if gram else self.places[problems.rows]
        return super().solve_aside(gram, problems._replace(rows=rows), spent, most)

    def solve_plainly(
        self, problems: Problems, share: float, doubt: float, most: int | None = None
    ) -> Solutions:
        """The first fit's n-th solve is the start of the next one's, unless that has its own."""
        problems, self.solves = problems._replace(rows=self.places[problems.rows]), self.solves + 1
        if problems.alpha.any() or self.is_limited or self.diagonal_shift:
            return super().solve_plainly(problems, share, doubt, most)
        last = self.fold.solved.get(self.solves)
        if (
            last
            and np.array_equal(last[0].rows, problems.rows)
            and np.array_equal(last[0].y, problems.y)
        ):
            problems = _continued(problems, *last)
        solutions = super().solve_plainly(problems, share, doubt, most)
        self.fold.solved[self.solves] = (
            problems,
            solutions._replace(alpha=solutions.alpha.copy(), gradient=solutions.gradient.copy()),
        )
        return solutions
