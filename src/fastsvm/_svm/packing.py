"""An estimator's support vectors, packed for the core once, or again if they are replaced."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from fastsvm._core.evaluation import NewRows, Packed, pack
from fastsvm._core.model import Model
from fastsvm._core.programs.program import Program
from fastsvm._native import Card
from fastsvm._sparse import Rows, freeze, with_parts
from fastsvm._svm.attributes import MOST_INDEX, check_vectors_shape, checked_model, checked_vectors
from fastsvm.kernels._resolve import as_object, form_of, snapshot


def _takes_any_width(svm: Any) -> bool:
    """As a model that does not state its own width does."""
    return not hasattr(svm, "n_features_in_") and form_of(svm.kernel_) in ("vectors", "precomputed")


def _widened(rows: Any) -> Any:
    """As sparse rows of the greatest width, whose empty columns cost nothing."""
    if rows.shape[1] > MOST_INDEX:
        raise ValueError(f"X has {rows.shape[1]:,} features, and the limit is {MOST_INDEX:,}.")
    rows = sparse.csr_array(rows)
    return sparse.csr_array((rows.data, rows.indices, rows.indptr), (rows.shape[0], MOST_INDEX))


def _as_wide_as(X: Any, program: Program) -> Any:
    if not program.is_precomputed:
        return _widened(X)
    if X.shape[1] < (width := program.count):
        raise ValueError(f"X has {X.shape[1]} kernel values a row, and the model needs {width}.")
    if X.shape[1] > width and len(X) > 2 and (X[:, 0] == np.arange(1, len(X) + 1)).all():
        warnings.warn(
            "X's first column is 1, 2, 3 ..., and is taken for kernel values. If those are the row "
            "numbers of a LIBSVM file, pass X[:, 1:].",
            stacklevel=6,
        )
    return np.ascontiguousarray(X[:, :width])


def _pack(svm: Any, device: Card | None) -> Packed:
    model, vectors, kernel = checked_model(svm), checked_vectors(svm), as_object(svm.kernel_)
    if kernel._form == "precomputed":
        width = getattr(svm, "n_features_in_", int(model.support.max(initial=0)) + 1)
        vectors = np.empty((0, width))
    elif kernel._form == "vectors" or sparse.issparse(vectors):
        vectors = vectors if isinstance(vectors, np.ndarray) else vectors.copy()  # valid indices
        vectors = _widened(vectors) if _takes_any_width(svm) else vectors
    return pack(model, kernel._program(vectors, threads=1, device=device))


class PackedVectors:
    """Packs on first use, so that a fit does not pay for it and a prediction changes no state."""

    _last: tuple[list[Any], Any, Packed] | None = None

    def of(self, svm: Any, model: Model, device: Card | None = None) -> Packed:
        def key(packed: Packed) -> tuple[list[int], memoryview]:
            source = model.support if packed.program.is_precomputed else model.counts
            source = model.coefficients if packed.holds_weights else source
            return model.counts.tolist(), np.ascontiguousarray(source).data

        check_vectors_shape(svm)
        sources = [device, *with_parts(svm.support_vectors_), *snapshot(svm.kernel_)]
        if self._last:
            last_sources, last_key, packed = self._last
            if [*map(id, sources)] == [*map(id, last_sources)] and last_key == key(packed):
                return packed
        packed = _pack(svm, device)
        freeze(svm.support_vectors_)
        counts, values = key(packed)  # a bytearray compares with any buffer, and copies nothing
        self._last = sources, (counts, bytearray(values)), packed
        return packed

    def queries(self, svm: Any, model: Model, X: Rows) -> NewRows:
        packed, threads = self.of(svm, model, svm._device()), svm._threads(X)
        X = _as_wide_as(X, packed.program) if _takes_any_width(svm) else X
        return NewRows(X, packed, threads)
