"""Prepares the docstrings and the constructors for the reference."""

import inspect
import re
from importlib import import_module
from typing import Any

import griffe

_CHOICES = re.compile(r"(?<= : )\{(.*?)\}")


def _add_constructor(cls: griffe.Class) -> None:
    """The one that `with_parameters` writes on import."""
    real = getattr(import_module(cls.module.path), cls.name)
    if not hasattr(real, "_declared"):
        return
    parameters = [griffe.Parameter("self")]
    for name, given in inspect.signature(real).parameters.items():
        declared: Any = cls.all_members[name]
        keywords = {it.name: it.value for it in declared.value.arguments[1:]}
        kind, default = griffe.ParameterKind[given.kind.name.lower()], keywords.get("default")
        parameters.append(
            griffe.Parameter(name, annotation=declared.annotation, kind=kind, default=default)
        )
    cls.set_member(
        "__init__", griffe.Function("__init__", parameters=griffe.Parameters(*parameters))
    )


class Docstrings(griffe.Extension):
    def on_class(self, *, cls: griffe.Class, **_: Any) -> None:
        if cls.parent is cls.module:
            _add_constructor(cls)

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if not obj.docstring:
            return
        text = obj.docstring.value
        if obj.is_class and obj.parent is obj.module:  # some are completed on import
            text = inspect.cleandoc(getattr(import_module(obj.module.path), obj.name).__doc__)
        text = text.replace("array-like", "array\N{NON-BREAKING HYPHEN}like")  # not a subtraction
        # From a type such as `{"scale", "auto"} or float`, griffe would drop the last part.
        obj.docstring.value = _CHOICES.sub(lambda choices: choices[1].replace(", ", " or "), text)
