"""Exact support vector machines, many times faster, with a certificate on every fit."""

import typing as _typing

from fastsvm._lazy import lazily as _lazily

if _typing.TYPE_CHECKING:
    from fastsvm import io, kernels, model_selection, plot
    from fastsvm._config import show_config
    from fastsvm._core.formulations.hard_margin import NotSeparableError
    from fastsvm._linear.svc import LinearSVC
    from fastsvm._linear.svr import LinearSVR
    from fastsvm._machines.medoids import KernelKMedoids
    from fastsvm._machines.neighbours import KernelNeighborsClassifier
    from fastsvm._machines.pca import KernelPCA
    from fastsvm._machines.ridge import KernelRidge, KernelRidgeCV
    from fastsvm._multi.estimators import MultiOutputRegressor, OneVsRestClassifier
    from fastsvm._patch import patch_sklearn, unpatch_sklearn
    from fastsvm._svm.novelty import SVDD, OneClassSVM
    from fastsvm._svm.qp import solve_qp
    from fastsvm._svm.separability import separability
    from fastsvm._svm.svc import SVC, NuSVC
    from fastsvm._svm.svr import SVR, NuSVR

    __version__: str

__all__ = [
    "SVC",
    "SVDD",
    "SVR",
    "KernelKMedoids",
    "KernelNeighborsClassifier",
    "KernelPCA",
    "KernelRidge",
    "KernelRidgeCV",
    "LinearSVC",
    "LinearSVR",
    "MultiOutputRegressor",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "OneVsRestClassifier",
    "io",
    "kernels",
    "model_selection",
    "patch_sklearn",
    "plot",
    "separability",
    "show_config",
    "solve_qp",
    "unpatch_sklearn",
]

_HOMES = {
    "io": [],
    "kernels": [],
    "model_selection": [],
    "plot": [],
    "_config": ["show_config", "__version__"],
    "_linear.svc": ["LinearSVC"],
    "_linear.svr": ["LinearSVR"],
    "_machines.medoids": ["KernelKMedoids"],
    "_machines.neighbours": ["KernelNeighborsClassifier"],
    "_machines.pca": ["KernelPCA"],
    "_machines.ridge": ["KernelRidge", "KernelRidgeCV"],
    "_core.formulations.hard_margin": ["NotSeparableError"],
    "_multi.estimators": ["MultiOutputRegressor", "OneVsRestClassifier"],
    "_patch": [
        "patch_sklearn",
        "unpatch_sklearn",
        "load_ipython_extension",
        "unload_ipython_extension",
    ],
    "_svm.novelty": ["SVDD", "OneClassSVM"],
    "_svm.qp": ["solve_qp"],
    "_svm.separability": ["separability"],
    "_svm.svc": ["SVC", "NuSVC"],
    "_svm.svr": ["SVR", "NuSVR"],
}

if not _typing.TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__, __dir__ = _lazily(globals(), _HOMES)
