"""Runs a fit's problems through the core, under one time limit and one progress bar."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.programs.float32 import Rounding, with_raised_diagonal
from fastsvm._core.programs.linear_part import LinearPart, Origin
from fastsvm._core.programs.program import Program
from fastsvm._native import STATUSES, Floats, Gram, Indices, Problems, Solutions
from fastsvm._progress import progress_bar
from fastsvm._resources import cache_bytes, thread_count
from fastsvm._svm.problems import beyond_doubt
from fastsvm._svm.raw_columns import RawColumns
from fastsvm._targets import check_labels
from fastsvm._validation import Rows
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._resolve import as_object, resolve


@dataclass
class Run:
    """The settings of one fit, and how far it has come."""

    tol: float
    threads: int
    shrinking: bool = True
    cache_size: float | None = None
    max_steps: int = -1
    started: float = 0.0
    max_time: float = math.inf
    bar: Any = None
    poll: Callable[[float], None] | None = None  # without a bar; it may raise to interrupt
    profile: NDArray[np.int64] | None = None  # for benchmarks: an `fsvm_effort` for each stage
    done: float = 0.0
    names: tuple[Any, ...] | None = None  # of X's columns
    warning: str = ""  # for the user, once the fit has ended
    gram: Gram = field(init=False, repr=False, compare=False)
    # Where the model does not depend on the origin: the kernel's linear part, if it has one, and
    # the origin that it was moved to, if any.
    linear: LinearPart | None = None
    origin: Origin | None = None
    rounding: Rounding | None = None  # of the caller's kernel values
    diagonal_shift: float = 0.0
    found_reach: float = 0.0  # of a first attempt, for a machine that has no C
    _columns: RawColumns | None = None

    @property
    def is_limited(self) -> bool:
        """Whether it may stop short, at a point that depends on its start."""
        return self.max_steps >= 0 or math.isfinite(self.max_time)

    def check_labels(self, y: Any, count: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
        return check_labels(y, count)

    def fit_kernel(
        self, kernel: Any, X: Rows, weights: Floats, options: dict[str, Any], may_move: bool
    ) -> tuple[Kernel | str, float, Program]:
        fitted, gamma = resolve(kernel, X, self.names, weights, self.threads, options)
        program = as_object(fitted)._program(X, self.threads, training=True)
        if may_move and (part := LinearPart(program)).factors:
            self.origin = part.far_origin(np.flatnonzero(weights).astype(np.int32))
            self.linear = LinearPart(part.moved(self.origin)) if self.origin else part
            program = self.linear.program
        return fitted, gamma, program

    @contextmanager
    def reading(
        self, program: Program, rows: Indices, starts: Indices, reach: float = 0.0
    ) -> Iterator[None]:
        """Hold the rows' Gram matrix, and its cache, for the solves within and no longer.

        `reach` is how large a coefficient can be beside the margin, where that is known.
        """
        if program.is_precomputed or program.calls_functions:
            program.inspect(rows)
            if self.rounding is None or not np.array_equal(self.rounding.rows, np.sort(rows)):
                self.rounding = Rounding(program, rows)
            self.diagonal_shift = self.rounding.shift(reach)
        if self.diagonal_shift:
            program = with_raised_diagonal(program, self.diagonal_shift)
            program.inspect(rows)
        self._columns = RawColumns(self.linear, self.origin, rows) if self.linear else None
        self.gram = self._gram_of(program, rows, starts)
        try:
            yield
        finally:
            del self.gram

    def _gram_of(self, program: Program, rows: Indices, starts: Indices) -> Gram:
        return program.gram(
            rows, starts, cache_bytes=cache_bytes(self.cache_size), threads=self.threads
        )

    def diagonal(self) -> Floats:
        return self.gram.diagonal()

    def _progress(self, share: float) -> Callable[[float], None] | None:
        return self.poll if self.bar is None else lambda x: self._show(self.done + share * x)

    def solve(self, problems: Problems, share: float = 1.0, doubt: float = 0.0) -> Solutions:
        """Solve problems that make up `share` of the fit. Their gaps may be off by `doubt`."""
        if self._columns:
            return self._columns.solve(self, problems, share, doubt)
        return beyond_doubt(problems, self.solve_plainly(problems, share, doubt), doubt)

    def solve_plainly(
        self, problems: Problems, share: float, doubt: float, most: int | None = None
    ) -> Solutions:
        """By the core alone."""
        aims = np.maximum(problems.tols - doubt, problems.tols / 2)
        solutions = self._call(self.gram, problems._replace(tols=aims), share, 0, most)
        self.done += share
        self._show(self.done)
        return solutions

    def solve_aside(
        self, gram: Gram | None, problems: Problems, spent: int, most: int | None = None
    ) -> Solutions:
        """More work on a problem that has had `spent` steps, on the fit's matrix or another."""
        return self._call(gram or self.gram, problems, 0, spent, most)

    def _call(
        self, gram: Gram, problems: Problems, share: float, spent: int, most: int | None
    ) -> Solutions:
        """`most` limits the steps on our own account, so to reach it is a precision limit."""
        left = max(self.max_steps - spent, 0) if self.max_steps >= 0 else -1
        own = most if most is not None and not 0 <= left <= most else None
        solutions = gram.solve(
            problems,
            shrinking=self.shrinking,
            max_steps=left if own is None else own,
            seconds=(self._time_left(self.done), self._time_left(self.done + share)),
            threads=self.threads,
            progress=self._progress(share),
            profile=self.profile,
        )
        if own is not None:
            statuses = solutions.records["status"]
            statuses[statuses == STATUSES.index("max_iter")] = STATUSES.index("precision_limit")
        return solutions

    def _time_left(self, done: float) -> float:
        """Until this share of the fit must be done. Nothing is cut short in the first half of the
        time, and the second half is shared out, so that late class pairs get their turn."""
        return self.started + self.max_time * (1 + done) / 2 - time.monotonic()

    def _show(self, done: float) -> None:
        if self.bar is not None:
            self.bar.update(min(round(100 * done), 100) - self.bar.n)


def settings_of(estimator: Any) -> dict[str, Any]:
    """For a run that starts now, but for its threads."""
    return {
        "tol": float(estimator.tol),
        "shrinking": estimator.shrinking,
        "cache_size": estimator.cache_size,
        "max_steps": min(estimator.max_iter, sys.maxsize),
        "started": time.monotonic(),
        "max_time": float(estimator.max_time or math.inf),
    }


@contextmanager
def start_run(estimator: Any) -> Iterator[Run]:
    """Start the clock, and under `verbose` the bar, from an estimator's parameters."""
    settings, bar = settings_of(estimator), None
    if estimator.verbose:
        layout = "{l_bar}{bar}| {elapsed}"
        bar = progress_bar(desc=type(estimator).__name__, total=100, miniters=0, bar_format=layout)
    try:
        yield Run(**settings, threads=thread_count(estimator.n_jobs), bar=bar)
    finally:
        if bar is not None:
            bar.close()
