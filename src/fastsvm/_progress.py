"""Progress bars."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from tqdm import TqdmWarning


@cache
def _bar_class() -> Any:
    with warnings.catch_warnings(action="ignore", category=TqdmWarning):
        from tqdm.auto import tqdm  # in a notebook without ipywidgets, this import warns
    return tqdm


def progress_bar(**options: Any) -> Any:
    """A tqdm bar: a widget in a notebook that has ipywidgets, and text anywhere else."""
    return _bar_class()(**options)


@contextmanager
def percentage_bar(owner: object, shown: int) -> Iterator[Callable[[float], None] | None]:
    """Gives a function that takes the share of the work that is done, or None without a bar."""
    if not shown:
        yield None
        return
    options = {"total": 100, "miniters": 0, "bar_format": "{l_bar}{bar}| {elapsed}"}
    with progress_bar(desc=type(owner).__name__, **options) as bar:
        yield lambda done: bar.update(min(round(100 * done), 100) - bar.n)
