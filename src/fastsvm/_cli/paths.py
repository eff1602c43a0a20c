"""The commands' files: their names, and a precomputed kernel's columns."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from fastsvm._memory import check_memory
from fastsvm._native import Floats


def default_name(options: Namespace, suffix: str) -> str:
    return Path(options.training_file).name + suffix


def refuse_overwriting(outputs: list[Any], inputs: list[Any]) -> None:
    seen = {os.path.realpath(name) for name in inputs if name}
    for name in filter(None, outputs):
        if os.path.realpath(name) in seen and (os.path.isfile(name) or not os.path.exists(name)):
            raise ValueError(f"{name} is named twice, and would be overwritten.")
        seen.add(os.path.realpath(name))


def kernel_values(X: Any, path: str, count: int) -> Floats:
    """A precomputed kernel's file as a matrix, against its first `count` training rows."""
    if count >= X.shape[1]:
        raise ValueError(
            f"{path}: its rows have {X.shape[1] - 1} kernel values, but training row {count} is "
            "needed."
        )
    check_memory(X.shape[0] * count, f"The matrix of {path}", "Is it a precomputed kernel's?")
    return np.asarray(X[:, 1 : count + 1].toarray())
