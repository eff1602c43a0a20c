"""A package's names, each imported on first use, as scikit-learn takes a second."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazily(
    package: dict[str, Any], homes: dict[str, list[str]]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a package's globals. A home of no names is one itself."""
    home_of = {name: home for home, names in homes.items() for name in names or [home]}

    def load(name: str) -> object:
        if name not in home_of:
            raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")
        module = import_module(f"{package['__name__']}.{home_of[name]}")
        return package.setdefault(name, getattr(module, name) if homes[home_of[name]] else module)

    return load, lambda: sorted({*package, *home_of})
