"""Progress bars."""

import warnings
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
