"""The kernel matrix of a training set, on which batches of problems are solved."""

from copy import copy
from typing import Self

import numpy as np

from fastsvm._core.pairs import Training
from fastsvm._core.problems import MAX_TIME, allow_for_errors, one_of, replace_one, with_work_of
from fastsvm._core.programs.float32 import Rounding, with_raised_diagonal
from fastsvm._core.programs.linear_part import LinearPart
from fastsvm._core.programs.program import Program
from fastsvm._core.raw_columns import RawColumns
from fastsvm._core.solving import GramRows, Settings
from fastsvm._native import Floats, Problems, Solutions


class KernelMatrix:
    """Problems name its rows as the program does. Values are computed and cached on demand.

    `may_move` says that the model is the same from any origin, so that the kernel's linear part may
    be moved near the rows. `shared` is a Gram matrix that already holds the program's rows.
    """

    def __init__(
        self,
        program: Program,
        training: Training,
        cache_bytes: int,
        may_move: bool = False,
        shared: GramRows | None = None,
    ) -> None:
        self.rows, self._starts, self._cache_bytes = training.rows, training.starts, cache_bytes
        self.raw_columns, self.rounding, self.diagonal_shift = None, None, 0.0
        self.origin, self._gram_rows = None, shared
        if may_move and (part := LinearPart(program)).factors:
            self.origin = part.far_origin(np.flatnonzero(training.weights).astype(np.int32))
            if self.origin:
                program, self._gram_rows = part.moved(self.origin), None
                part = LinearPart(program)
            self.raw_columns = RawColumns(part, self.origin, self.rows)
        if program.is_foreign:
            program.inspect(self.rows)
            self.rounding = Rounding(program, self.rows)
        self.program = program

    def raised_for(self, coefficient_bound: float) -> Self:
        """With a higher diagonal, if such coefficients would fit the values' float32 rounding."""
        if not (self.rounding and (shift := self.rounding.shift(coefficient_bound))):
            return self
        raised = copy(self)
        raised.diagonal_shift, raised._gram_rows = shift, None
        return raised

    def of_sample(self, training: Training) -> Self:
        """Of some of its rows, for which alone the core packs and caches."""
        sample = copy(self)
        sample.rows, sample._starts, sample._gram_rows = training.rows, training.starts, None
        return sample

    @property
    def gram_rows(self) -> GramRows:
        if self._gram_rows is None:
            program, places = self.program, np.zeros(self.program.count, np.int32)
            places[self.rows] = np.arange(len(self.rows))
            if self.diagonal_shift:
                program = with_raised_diagonal(program, self.diagonal_shift)
            gram = program.gram(self.rows, self._starts, cache_bytes=self._cache_bytes)
            self._gram_rows = GramRows(gram, places)
        return self._gram_rows

    def diagonal(self) -> Floats:
        """k(x, x) for each training row."""
        gram, places = self.gram_rows
        return np.asarray(gram.diagonal()[places[self.rows]])

    def solve(self, problems: Problems, settings: Settings, error: float = 0.0) -> Solutions:
        """Solves a batch, such as class pairs, folds or values of C. `error` adds to each gap.

        A problem that overran only its own share of the time goes on in what the others left.
        """
        solutions = self._solve(problems, settings, error)
        for index in (solutions.records["status"][:-1] == MAX_TIME).nonzero()[0].tolist():
            if settings.seconds_left(settings.span[1]) <= 0:
                break
            problem, first = one_of(problems, solutions, index)
            second = self._solve(problem, settings.after(first.records["n_iter"][0]), error)
            solutions = replace_one(problems, solutions, index, with_work_of(second, first))
        return solutions

    def _solve(self, problems: Problems, settings: Settings, error: float) -> Solutions:
        if self.raw_columns:
            return self.raw_columns.solve(self.gram_rows, problems, settings, error)
        solutions = self.gram_rows.solve(problems, settings, error)
        return allow_for_errors(problems, solutions, error) if error else solutions
