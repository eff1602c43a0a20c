"""A fitted model's support vectors, packed for the core once, or again if they are replaced."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastsvm._native import Floats, Gram, KernelSpec, Matrix
from fastsvm._svm.pairs import Pairs, all_pairs
from fastsvm._validation import check_matrix


def freeze(vectors: Any) -> None:
    """An edit in place would not reach the packed copy, so make it an error."""
    parts = [getattr(vectors, name, None) for name in ("data", "indices", "indptr")]
    for array in (vectors, *parts):
        if isinstance(array, np.ndarray):
            array.flags.writeable = False


def _class_starts(counts: NDArray[Any]) -> NDArray[np.int32]:
    """A model of one group is that of a pair whose second class is empty."""
    counts = np.append(counts, 0) if len(counts) == 1 else counts
    return np.cumulative_sum(counts, include_initial=True, dtype=np.int32)


def weight_vectors(counts: NDArray[Any], coefficients: Floats, vectors: Any) -> Any:
    """Each pair's sum of coefficients times vectors, as sparse as the vectors are."""
    starts = _class_starts(counts)
    pairs = Pairs(starts, all_pairs(len(starts) - 1))
    shape = (len(pairs.classes), coefficients.shape[1])
    by_pair = sparse.csr_array(
        (coefficients[pairs.layers, pairs.rows], pairs.rows, pairs.starts), shape=shape
    )
    if isinstance(vectors, np.ndarray):
        return by_pair @ vectors
    # SciPy's product takes memory for every column, so leave out the empty ones.
    used, columns = np.unique(vectors.indices, return_inverse=True)
    product = by_pair @ sparse.csr_array(
        (vectors.data, columns, vectors.indptr), (shape[1], len(used))
    )
    parts = product.data, used[product.indices], product.indptr
    return sparse.csr_array(parts, shape=(shape[0], vectors.shape[1])).sorted_indices()


class PackedVectors:
    """Packs on first use, so that a fit does not pay for it and a prediction changes no state."""

    def __init__(self) -> None:
        self._packed: tuple[Any, Any, Gram] | None = None

    def pack(
        self, model: Any, kernel: KernelSpec, groups: int, coefficients: Floats
    ) -> tuple[Gram, Floats | None]:
        """The vectors and their coefficients, or for a linear kernel just each pair's w."""
        vectors, counts = model.support_vectors_, np.asarray(model.n_support_)
        support, starts = np.asarray(model.support_), _class_starts(np.ravel(counts))
        precomputed = kernel.name == "precomputed"
        if counts.shape != (groups,) or support.shape != (counts.sum(),):
            raise ValueError(_altered(model, "n_support_ does not match classes_ and support_"))
        if not precomputed and np.shape(vectors) != (len(support), model.n_features_in_):
            raise ValueError(_altered(model, "support_vectors_ does not match support_"))
        if coefficients.shape != (len(starts) - 2, len(support)):
            raise ValueError(_altered(model, "dual_coef_ does not match support_"))

        # With very many classes, the pairs can outnumber the vectors.
        through_w = kernel.name == "linear" and groups * (groups - 1) // 2 <= len(support)
        source = coefficients if through_w else support if precomputed else counts
        key = kernel, counts.tolist(), source.tobytes()
        packed = self._packed
        if packed is None or packed[0] is not vectors or packed[1] != key:
            X: Matrix
            if precomputed:
                X, rows = np.empty((0, model.n_features_in_)), support.astype(np.int32)
            else:
                X = check_matrix(vectors, "support_vectors_", ensure_min_samples=0)
                X = X if isinstance(X, np.ndarray) else X.copy()  # indices must stay valid
                if through_w:
                    X = check_matrix(weight_vectors(counts, coefficients, X), "coef_")
                    starts = np.array([0, X.shape[0]], np.int32)
                rows = np.arange(X.shape[0], dtype=np.int32)
            freeze(vectors)
            packed = self._packed = vectors, key, Gram(kernel, X, rows, starts)
        return packed[2], None if through_w else coefficients


def _altered(model: Any, what: str) -> str:
    return f"The internal representation of {type(model).__name__} was altered: {what}."
