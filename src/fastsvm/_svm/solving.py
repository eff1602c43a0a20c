"""Runs a fit's problems through the core, under one time limit and one progress bar."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tqdm.auto import tqdm

from fastsvm._native import Gram, Indices, Problems, Solutions
from fastsvm._resources import cache_bytes, thread_count
from fastsvm.kernels._program import Program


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
    bar: "tqdm[Any] | None" = None
    done: float = 0.0
    names: tuple[Any, ...] | None = None  # of X's columns
    warning: str = ""  # for the user, once the fit has ended
    gram: Gram = field(init=False)

    @contextmanager
    def reading(self, program: Program, rows: Indices, starts: Indices) -> Iterator[None]:
        """Hold the rows' Gram matrix, and its cache, for the solves within and no longer."""
        program.inspect(rows)
        self.gram = Gram(
            program.steps,
            program.inputs,
            rows,
            starts,
            cache_bytes=cache_bytes(self.cache_size),
            threads=self.threads,
        )
        try:
            yield
        finally:
            del self.gram

    def solve(self, problems: Problems, share: float = 1.0) -> Solutions:
        """Solve problems that make up `share` of the fit."""
        result = self.gram.solve(
            problems,
            shrinking=self.shrinking,
            max_steps=self.max_steps,
            seconds=(self._time_left(self.done), self._time_left(self.done + share)),
            threads=self.threads,
            progress=None if self.bar is None else lambda x: self._show(self.done + share * x),
        )
        self.done += share
        self._show(self.done)
        return result

    def _time_left(self, done: float) -> float:
        """Until this share of the fit must be done. Nothing is cut short in the first half of the
        time, and the second half is shared out, so that late class pairs get their turn."""
        return self.started + self.max_time * (1 + done) / 2 - time.monotonic()

    def _show(self, done: float) -> None:
        if self.bar is not None:
            self.bar.update(min(round(100 * done), 100) - self.bar.n)


@contextmanager
def start_run(estimator: Any) -> Iterator[Run]:
    """Start the clock, and under `verbose` the bar, from an estimator's parameters."""
    started, max_time = time.monotonic(), float(estimator.max_time or math.inf)
    bar = None
    if estimator.verbose:
        layout = "{l_bar}{bar}| {elapsed}"
        bar = tqdm(desc=type(estimator).__name__, total=100, miniters=0, bar_format=layout)
    try:
        yield Run(
            tol=float(estimator.tol),
            threads=thread_count(estimator.n_jobs),
            shrinking=estimator.shrinking,
            cache_size=estimator.cache_size,
            max_steps=min(estimator.max_iter, sys.maxsize),
            started=started,
            max_time=max_time,
            bar=bar,
        )
    finally:
        if bar is not None:
            bar.close()
