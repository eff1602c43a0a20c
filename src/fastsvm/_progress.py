"""Progress bars."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from time import monotonic
from typing import Any


@cache
def _bar_class() -> Any:
    from tqdm import TqdmWarning  # which is slow to import

    with warnings.catch_warnings(action="ignore", category=TqdmWarning):
        from tqdm.auto import tqdm  # in a notebook without ipywidgets, this import warns
    return tqdm


def progress_bar(**options: Any) -> Any:
    """A tqdm bar: a widget in a notebook that has ipywidgets, and text anywhere else."""
    return _bar_class()(**options)


@contextmanager
def counter(total: int, unit: str, shown: bool) -> Iterator[Callable[[int], object]]:
    """Gives a function that takes how many more are done."""
    if not shown:
        yield lambda _: None
        return
    with progress_bar(total=total, unit=unit) as bar:
        yield bar.update


class FitBar:
    """Takes the share of a fit's time that seems to have passed, and counts down the rest."""

    def __init__(self, bar: Any, max_time: float | None) -> None:
        self._bar, self._limit, self._started = bar, max_time or math.inf, monotonic()
        self._share, self._whole, self.gap = 0.0, math.inf, math.nan

    def __call__(self, share: float) -> None:
        elapsed = monotonic() - self._started
        if share != self._share:  # it stands still during a long product
            self._share, self._whole = share, elapsed / share if share > 0 else math.inf
        whole = max(min(self._whole, self._limit), elapsed, 1e-9)
        left = self._bar.format_interval(math.ceil(whole - elapsed)) if whole < math.inf else "?"
        gap = "" if math.isnan(self.gap) else f", KKT gap {self.gap:.3g}"
        self._bar.set_postfix_str(f"{left} left{gap}", refresh=False)
        percent = 100 if share >= 1 else min(int(100 * elapsed / whole), 99)
        self._bar.update(max(percent - self._bar.n, 0))

    def show_gap(self, gap: float) -> None:
        self.gap = gap


@contextmanager
def percentage_bar(name: str, shown: int, max_time: float | None = None) -> Iterator[FitBar | None]:
    """For a fit; or None without a bar."""
    if not shown:
        yield None
        return
    options = {"total": 100, "miniters": 0, "bar_format": "{l_bar}{bar}| {elapsed}{postfix}"}
    with progress_bar(desc=name, **options) as bar:
        yield FitBar(bar, max_time)
