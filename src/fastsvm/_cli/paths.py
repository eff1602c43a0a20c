"""The commands' files' names."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any


def default_name(options: Namespace, suffix: str) -> str:
    return Path(options.training_file).name + suffix


def refuse_overwriting(outputs: list[Any], inputs: list[Any]) -> None:
    seen = {os.path.realpath(name) for name in inputs if name}
    for name in filter(None, outputs):
        if os.path.realpath(name) in seen and (os.path.isfile(name) or not os.path.exists(name)):
            raise ValueError(f"{name} is named twice, and would be overwritten.")
        seen.add(os.path.realpath(name))
