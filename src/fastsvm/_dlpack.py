"""Arrays of CuPy, PyTorch and other libraries that export DLPack, as NumPy's."""

import re
from typing import Any

import numpy as np

from fastsvm._frames import is_column

_HOST = 1  # DLPack's kDLCPU
_UNKNOWN_TO_NUMPY = "bfloat16|float[468]_"  # float32 holds each of these exactly
_REFUSALS = BufferError, RuntimeError, TypeError, ValueError


def is_foreign(X: Any) -> bool:
    """pyarrow exports DLPack too, but only for some of its columns."""
    if isinstance(X, np.ndarray):
        return False
    return (hasattr(type(X), "__dlpack__") and not is_column(X)) or _is_cupys_sparse(X)


def _is_cupys_sparse(X: Any) -> bool:
    return type(X).__module__.startswith("cupyx.scipy.sparse")


def _exported(X: Any) -> Any:
    if _is_cupys_sparse(X):
        return X.get()
    is_narrow = re.search(_UNKNOWN_TO_NUMPY, str(getattr(X, "dtype", "")))
    # PyTorch's export refuses gradients and all GPUs but the current one, and drops a lazy sign.
    if hasattr(X, "resolve_neg"):
        return (X.cpu().float() if is_narrow else X).numpy(force=True)
    X = X.astype("float32") if is_narrow else X
    try:
        return np.from_dlpack(X, device="cpu")
    except _REFUSALS:  # before DLPack 1.0, no array could be asked for a copy on the host
        if hasattr(X, "get"):  # CuPy's
            return X.get()
        return np.asarray(X) if hasattr(X, "__array__") else np.from_dlpack(X)


def on_host(X: Any, name: str) -> Any:
    """A foreign array as NumPy's or SciPy's, copied only if it must be. All else as it is."""
    if not is_foreign(X):
        return X
    try:
        return _exported(X)
    except _REFUSALS as error:
        raise ValueError(
            f"{name} is a {type(X).__name__} that cannot be read as a NumPy array. Pass one of "
            f"those, or a SciPy sparse matrix. Its library says: {error}"
        ) from error


def is_on_host(X: Any) -> bool:
    return not is_foreign(X) or (not _is_cupys_sparse(X) and X.__dlpack_device__()[0] == _HOST)
