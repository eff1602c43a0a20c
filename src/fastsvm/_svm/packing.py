"""A fitted model's support vectors, packed for the core once, or again if they are replaced."""

from typing import Any

import numpy as np

from fastsvm._native import Gram, KernelSpec, Matrix
from fastsvm._validation import check_matrix


def freeze(vectors: Any) -> None:
    """An edit in place would not reach the packed copy, so make it an error."""
    parts = [getattr(vectors, name, None) for name in ("data", "indices", "indptr")]
    for array in (vectors, *parts):
        if isinstance(array, np.ndarray):
            array.flags.writeable = False


class PackedVectors:
    """Packs on first use, so that a fit does not pay for it and a prediction changes no state."""

    def __init__(self) -> None:
        self._packed: tuple[Any, Any, Gram] | None = None

    def gram(self, model: Any, kernel: KernelSpec) -> Gram:
        vectors, counts = model.support_vectors_, np.asarray(model.n_support_)
        support = np.asarray(model.support_)
        precomputed = kernel.name == "precomputed"
        if counts.shape != np.shape(model.classes_) or support.shape != (counts.sum(),):
            raise ValueError(_altered(model, "n_support_ does not match classes_ and support_"))
        if not precomputed and np.shape(vectors) != (len(support), model.n_features_in_):
            raise ValueError(_altered(model, "support_vectors_ does not match support_"))

        key = kernel, counts.tolist(), support.tobytes() if precomputed else None
        packed = self._packed
        if packed is None or packed[0] is not vectors or packed[1] != key:
            X: Matrix
            if precomputed:
                X, rows = np.empty((0, model.n_features_in_)), support.astype(np.int32)
            else:
                X = check_matrix(vectors, "support_vectors_", ensure_min_samples=0)
                X = X if isinstance(X, np.ndarray) else X.copy()  # indices must stay valid
                rows = np.arange(len(support), dtype=np.int32)
            freeze(vectors)
            starts = np.cumulative_sum(counts, include_initial=True, dtype=np.int32)
            packed = self._packed = vectors, key, Gram(kernel, X, rows, starts)
        return packed[2]


def _altered(model: Any, what: str) -> str:
    return f"The internal representation of {type(model).__name__} was altered: {what}."
