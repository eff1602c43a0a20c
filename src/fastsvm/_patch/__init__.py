"""Makes scikit-learn's classes build our estimators, for code that cannot be edited.

This imports nothing heavy, so a script can still set its environment before NumPy loads.
"""

from fastsvm._patch import classes, workers
from fastsvm._patch.changes import Changes

_CHANGES = Changes()


def patch_sklearn() -> None:
    """From now on, calling one of scikit-learn's classes gives fastsvm's estimator of that name.

    Those are `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `LinearSVC`, `LinearSVR`, `KernelRidge`
    and `KernelPCA`, whenever they were imported. The patch holds in all threads, in joblib's
    workers, and in the processes that `multiprocessing` starts. Subclasses, existing objects and
    pickles stay scikit-learn's. A second call does nothing.
    """
    switch_on()


def unpatch_sklearn() -> None:
    """Undo `patch_sklearn`, in joblib's workers too. Estimators that exist stay what they are."""
    _CHANGES.undo()


def load_ipython_extension(shell: object) -> None:
    """`%load_ext fastsvm` is `patch_sklearn()`."""
    patch_sklearn()


def unload_ipython_extension(shell: object) -> None:
    """`%unload_ext fastsvm` is `unpatch_sklearn()`."""
    unpatch_sklearn()


def switch_on() -> Changes | None:
    """Returns what to undo, or None if the patch was on already. Workers call it by this name."""
    if _CHANGES:
        return None
    try:
        classes.patch(_CHANGES)
        workers.patch(_CHANGES)
    except BaseException:
        _CHANGES.undo()
        raise
    return _CHANGES
