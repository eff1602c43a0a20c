"""Prepares the docstrings for the reference."""

import inspect
import re
from importlib import import_module
from typing import Any

import griffe

_CHOICES = re.compile(r"(?<= : )\{(.*?)\}")


class Docstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if not obj.docstring:
            return
        text = obj.docstring.value
        if obj.is_class and obj.parent is obj.module:  # some are completed on import
            text = inspect.cleandoc(getattr(import_module(obj.module.path), obj.name).__doc__)
        text = text.replace("array-like", "array\N{NON-BREAKING HYPHEN}like")  # not a subtraction
        # From a type such as `{"scale", "auto"} or float`, griffe would drop the last part.
        obj.docstring.value = _CHOICES.sub(lambda choices: choices[1].replace(", ", " or "), text)
