"""Exact support vector machines, many times faster, with a certificate on every fit."""

from importlib import import_module as _import_module
from importlib.metadata import version as _version
from types import ModuleType as _ModuleType

from fastsvm import kernels
from fastsvm._config import show_config
from fastsvm._machines.medoids import KernelKMedoids
from fastsvm._machines.neighbours import KernelNeighborsClassifier
from fastsvm._machines.pca import KernelPCA
from fastsvm._machines.ridge import KernelRidge, KernelRidgeCV
from fastsvm._svm.hard_margin import NotSeparableError
from fastsvm._svm.novelty import SVDD, OneClassSVM
from fastsvm._svm.qp import solve_qp
from fastsvm._svm.separability import separability
from fastsvm._svm.svc import SVC, NuSVC
from fastsvm._svm.svr import SVR, NuSVR

__version__ = _version("fastsvm")
__all__ = [
    "SVC",
    "SVDD",
    "SVR",
    "KernelKMedoids",
    "KernelNeighborsClassifier",
    "KernelPCA",
    "KernelRidge",
    "KernelRidgeCV",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "kernels",
    "model_selection",
    "separability",
    "show_config",
    "solve_qp",
]


def __getattr__(name: str) -> _ModuleType:
    if name != "model_selection":
        raise AttributeError(f"module 'fastsvm' has no attribute {name!r}")
    return _import_module(f"fastsvm.{name}")
