"""SciPy's modules, imported on first use. That takes longer than a command on a small file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["linalg", "sparse"]


class _Deferred:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(import_module(self._module), name))


if TYPE_CHECKING:
    from scipy import linalg, sparse
else:
    linalg, sparse = _Deferred("scipy.linalg"), _Deferred("scipy.sparse")
