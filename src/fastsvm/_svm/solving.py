"""Runs a fit's problems through the core, under one time limit and one progress bar."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tqdm.auto import tqdm

from fastsvm._native import Floats, Gram, Problems, Records


@dataclass
class Run:
    """The settings of one fit, and how far it has come."""

    tol: float
    shrinking: bool
    max_steps: int
    started: float
    max_time: float
    threads: int
    bar: "tqdm[Any] | None"
    done: float = 0.0

    def solve(self, gram: Gram, problems: Problems, share: float) -> tuple[Floats, Records]:
        """Solve problems that make up `share` of the fit."""
        result = gram.solve(
            problems,
            tol=self.tol,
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
def start_run(estimator: Any, threads: int) -> Iterator[Run]:
    """Start the clock, and under `verbose` the bar, from an estimator's parameters."""
    started, max_time = time.monotonic(), float(estimator.max_time or math.inf)
    bar = None
    if estimator.verbose:
        layout = "{l_bar}{bar}| {elapsed}"
        bar = tqdm(desc=type(estimator).__name__, total=100, miniters=0, bar_format=layout)
    max_steps = min(estimator.max_iter, sys.maxsize)
    try:
        yield Run(estimator.tol, estimator.shrinking, max_steps, started, max_time, threads, bar)
    finally:
        if bar is not None:
            bar.close()
