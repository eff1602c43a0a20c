"""Exact support vector machines, many times faster, with a certificate on every fit."""

from importlib.metadata import version as _version

from fastsvm import kernels
from fastsvm._config import show_config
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
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "kernels",
    "separability",
    "show_config",
    "solve_qp",
]
