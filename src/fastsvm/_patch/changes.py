"""Changes to other modules, which wait for each to be imported, and can all be undone."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Loader:
    """Stands in for a module's own loader until the module has run, and then calls `after`."""

    def __init__(self, loader: Any, after: Callable[[ModuleType], None]) -> None:
        self._loader, self._after = loader, after

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._after(module)


class Changes:
    """It is true while it holds any. To hear of imports, it is a finder on `sys.meta_path`."""

    def __init__(self) -> None:
        self._by_module: dict[str, Callable[[ModuleType], None]] = {}
        self._replaced: list[tuple[Any, str, Any]] = []

    def __bool__(self) -> bool:
        return bool(self._by_module)

    def replace(self, owner: Any, name: str, value: Any) -> None:
        """Replaces an attribute that a class or a module has, and does not inherit."""
        self._replaced.append((owner, name, getattr(owner, name)))
        setattr(owner, name, value)

    def when_imported(self, name: str, change: Callable[[ModuleType], None]) -> None:
        """Calls `change` with the module: now if it has been imported, and otherwise then."""
        self._by_module[name] = change
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        if sys.modules.get(name):
            change(import_module(name))  # which waits if another thread is still importing it

    def undo(self) -> None:
        self._by_module.clear()
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        while self._replaced:
            setattr(*self._replaced.pop())

    def undone_after(self, task: Callable[[], Any]) -> Callable[[], Any]:
        def run() -> Any:
            try:
                return task()
            finally:
                self.undo()

        return run

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self._by_module:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = (
                finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            )
            if spec:
                spec.loader = spec.loader and _Loader(spec.loader, self._imported)
                return spec  # type: ignore[no-any-return]
        return None

    def _imported(self, module: ModuleType) -> None:
        if change := self._by_module.get(module.__name__):
            change(module)
