"""An estimator's support vectors, packed for the core once, or again if they are replaced."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from fastsvm._core.evaluation import NewRows, Packed, pack
from fastsvm._core.model import Model
from fastsvm._core.programs.program import Program
from fastsvm._native import Card, Floats
from fastsvm._sparse import Rows, dense, freeze, with_parts
from fastsvm._svm.attributes import (
    MOST_INDEX,
    check_vectors_shape,
    checked_model,
    checked_vectors,
    model_of,
)
from fastsvm._validation import check_finite_floats
from fastsvm.kernels import Linear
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


def _pack(svm: Any, model: Model, device: Card | None) -> Packed:
    vectors, kernel = checked_vectors(svm), as_object(svm.kernel_)
    if kernel._form == "precomputed":
        width = getattr(svm, "n_features_in_", int(model.support.max(initial=0)) + 1)
        vectors = np.empty((0, width))
    elif kernel._form == "vectors" or sparse.issparse(vectors):
        vectors = vectors if isinstance(vectors, np.ndarray) else vectors.copy()  # valid indices
        vectors = _widened(vectors) if _takes_any_width(svm) else vectors
    return pack(model, kernel._program(vectors, threads=1, device=device))


def _sources(svm: Any, packed: Packed, device: Card | None) -> list[Any]:
    coefficients = with_parts(svm.dual_coef_) if packed.program.is_linear else []
    return [device, *with_parts(svm.support_vectors_), *coefficients, *snapshot(svm.kernel_)]


def _editable(svm: Any, packed: Packed) -> list[memoryview]:
    """What a packing depends on, and a user may edit in place."""
    arrays = [svm.n_support_, *[svm.support_] * packed.program.is_precomputed]
    if packed.program.is_linear:
        is_csr = getattr(given := svm.dual_coef_, "format", None) == "csr"
        arrays += (
            with_parts(given)[1:] if is_csr else [np.asarray(dense(given, "dual_coef_"), float)]
        )
    return [np.ascontiguousarray(array).data for array in arrays]


class PackedVectors:
    """Packs on first use, so that a fit does not pay for it and a prediction changes no state."""

    _last: tuple[list[Any], list[Any], Floats | None, Packed] | None = None

    def of(self, svm: Any, device: Card | None = None) -> tuple[Model, Packed]:
        if self._last:
            sources, copies, coefficients, packed = self._last
            check_vectors_shape(svm)
            are_same = [*map(id, sources)] == [*map(id, _sources(svm, packed, device))]
            if are_same and copies == _editable(svm, packed):
                return model_of(svm, coefficients), packed
        packed = _pack(svm, model := checked_model(svm), device)
        freeze(svm.support_vectors_)
        coefficients = model.coefficients if packed.program.is_linear else None
        copies = [*map(bytearray, _editable(svm, packed))]  # which compare with any buffer in place
        self._last = _sources(svm, packed, device), copies, coefficients, packed
        return model, packed

    def queries(self, svm: Any, X: Rows) -> tuple[Model, NewRows]:
        """Under a linear kernel, the rows may be any floats."""
        model, packed = self.of(svm, svm._device())
        X = _as_wide_as(X, packed.program) if _takes_any_width(svm) else X
        if isinstance(svm.kernel_, Linear) and not packed.takes_any_floats(X):
            X = check_finite_floats(X, "X", estimator=svm)
        return model, NewRows(X, packed, svm._threads(X))
