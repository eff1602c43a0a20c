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

from fastsvm._native import Floats, Gram, Indices, Problems, Solutions
from fastsvm._progress import progress_bar
from fastsvm._resources import cache_bytes, thread_count
from fastsvm._targets import check_labels
from fastsvm._validation import Rows
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._program import Program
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

    @property
    def is_limited(self) -> bool:
        """Whether it may stop short, at a point that depends on its start."""
        return self.max_steps >= 0 or math.isfinite(self.max_time)

    def check_labels(self, y: Any, count: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
        return check_labels(y, count)

    def fit_kernel(
        self, kernel: Any, X: Rows, weights: Floats, options: dict[str, Any]
    ) -> tuple[Kernel | str, float, Program]:
        fitted, gamma = resolve(kernel, X, self.names, weights, self.threads, options)
        return fitted, gamma, Program(as_object(fitted), X, self.threads, training=True)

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

    def diagonal(self) -> Floats:
        return self.gram.diagonal()

    def _progress(self, share: float) -> Callable[[float], None] | None:
        return self.poll if self.bar is None else lambda x: self._show(self.done + share * x)

    def solve(self, problems: Problems, share: float = 1.0) -> Solutions:
        """Solve problems that make up `share` of the fit."""
        result = self.gram.solve(
            problems,
            shrinking=self.shrinking,
            max_steps=self.max_steps,
            seconds=(self._time_left(self.done), self._time_left(self.done + share)),
            threads=self.threads,
            progress=self._progress(share),
            profile=self.profile,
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
