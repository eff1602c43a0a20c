"""The settings of a solve, and the one call of the core's solver."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.problems import MAX_ITER, PRECISION_LIMIT
from fastsvm._native import Gram, Indices, Problems, Solutions, clock


class Settings(NamedTuple):
    """How to solve, under one fit's limits and one report of its progress."""

    tol: float
    threads: int
    shrinking: bool = True
    max_steps: int = -1  # for each problem
    max_time: float = math.inf
    started: float = 0.0  # by `clock`
    progress: Callable[[float], None] | None = None  # gets the share that is done, and may raise
    show_gap: Callable[[float], None] | None = None  # gets the KKT gap, in the units of tol
    seed: np.uint64 | None = None  # of the folds for Platt's sigmoids, if those are wanted
    keeps_batches: bool = False  # whether the fit holds on to its solutions, as a later start
    span: tuple[float, float] = (0.0, 1.0)  # the share of the fit done before this work, and after
    profile: NDArray[np.int64] | None = None  # for benchmarks: an `fsvm_effort` for each stage
    families: int = 0  # these two are as in `fsvm_settings`
    uses: int = 1

    def restarted(self) -> Self:
        return self._replace(started=clock())

    def part(self, first: float, last: float) -> Self:
        """For the work between these two shares of the span."""
        if (first, last) == (0, 1):
            return self
        begin, end = self.span
        return self._replace(span=(begin + first * (end - begin), begin + last * (end - begin)))

    def after(self, steps: int) -> Self:
        """For more work on a problem that has had so many steps, once the span is done."""
        left = max(self.max_steps - int(steps), 0) if self.max_steps >= 0 else -1
        return self._replace(max_steps=left).part(1, 1)

    def seconds_left(self, done: float) -> float:
        """Until this share of the fit is due.

        Nothing is due in the first half of the time. The second half is shared out, so that late
        class pairs get their turn.
        """
        return self.started + self.max_time * (1 + done) / 2 - clock()


class GramRows(NamedTuple):
    """A Gram matrix, and the place in it of each row that problems and models may name."""

    gram: Gram
    places: Indices

    def solve(
        self, problems: Problems, settings: Settings, error: float = 0.0, trial: int | None = None
    ) -> Solutions:
        """By the core alone, with room left within each tol for a further `error`.

        `trial` is our own limit on the steps, so to reach it counts as a precision limit.
        """
        (begin, end), report = settings.span, settings.progress
        tols = np.maximum(problems.tols - error, problems.tols / 2) if error else problems.tols
        trial = None if trial is None or 0 <= settings.max_steps <= trial else trial
        gap = np.full(1, math.nan) if settings.show_gap else None

        def poll(share: float) -> None:
            if settings.show_gap and gap is not None and not math.isnan(gap[0]):
                settings.show_gap(gap[0] * settings.tol)
            if report:
                report(begin + share * (end - begin))

        solutions = self.gram.solve(
            problems._replace(tols=tols),
            places=self.places,
            shrinking=settings.shrinking,
            max_steps=settings.max_steps if trial is None else trial,
            seconds=(settings.seconds_left(begin), settings.seconds_left(end)),
            threads=settings.threads,
            progress=poll if report else None,
            gap=gap,
            profile=settings.profile,
            families=settings.families,
            uses=settings.uses,
        )
        if report:
            report(end)
        if trial is not None:
            statuses = solutions.records["status"]
            statuses[statuses == MAX_ITER] = PRECISION_LIMIT
        return solutions
