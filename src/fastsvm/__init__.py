"""Exact support vector machines, many times faster, with a certificate on every fit."""

from importlib.metadata import version as _version

from fastsvm._config import show_config
from fastsvm._svm.svc import SVC

__version__ = _version("fastsvm")
__all__ = ["SVC", "show_config"]
