"""Progress bars."""

import warnings
from typing import Any

from tqdm import TqdmWarning


def progress_bar(**options: Any) -> Any:
    """A tqdm bar: a widget in a notebook that has ipywidgets, and text anywhere else."""
    with warnings.catch_warnings(action="ignore", category=TqdmWarning):
        from tqdm.auto import tqdm  # in a notebook without ipywidgets, this import warns
    return tqdm(**options)
