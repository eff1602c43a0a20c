"""The values of an SVM's class pairs, as `_core/evaluation.py` computes them."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from fastsvm._core.model import LinearTerms, Model
from fastsvm._core.pairs import Pairs, all_pairs
from fastsvm._core.programs.graph import terms_of
from fastsvm._core.programs.linear_part import LinearPart
from fastsvm._core.programs.program import ACCURACY
from fastsvm._sparse import less, some_columns
from fastsvm._svm.attributes import checked_vectors
from fastsvm.io._onnx.graph import Value, side_by_side
from fastsvm.io._onnx.kernels import KernelValues
from fastsvm.io._onnx.products import as_csr, dense_product, product
from fastsvm.io._onnx.table import Table

_ROUNDING_SHARE = 1e-4  # of tol: how far a faster way may move a sum over the vectors
# Exp stops just above 0 in some runtimes, which would give a sign to a value of exactly 0.
_LEAST_VALUE = 1e-300


def _by_pair(K: Value, model: Model) -> Value:
    """From the kernel's values. Each class's vectors meet only their own layers of coefficients."""
    if (classes := len(model.counts)) <= 2:
        return dense_product(K, model.coefficients)
    K.graph.widen(classes * (classes - 1))
    spans = pairwise([0, *model.counts.cumsum()])
    sums = side_by_side(
        [dense_product(K.between(*span), model.coefficients[:, slice(*span)]) for span in spans]
    )
    one, other = all_pairs(classes).T
    return sums.take(one * (classes - 1) + other - 1) + sums.take(other * (classes - 1) + one)


def precomputed_values(model: Model, rows: Table) -> Value:
    if rows.width < (needed := int(model.support.max(initial=-1)) + 1):
        raise ValueError(f"X has {rows.width} kernel values a row, and the model needs {needed}.")
    return (_by_pair(rows.read().take(model.support), model) + model.own_intercepts).finite()


class PairValues:
    """A kernel's dot products go through each pair's w, and its other terms through the vectors."""

    def __init__(self, svm: Any, model: Model, rows: Table) -> None:
        vectors = checked_vectors(svm)
        if not hasattr(svm, "n_features_in_"):  # as in LIBSVM, what either one lacks is 0
            vectors, rows = as_csr(vectors), rows.padded(vectors.shape[1])
            vectors.resize(vectors.shape[0], rows.width)
        program = svm.kernel_._program(vectors, threads=1)
        self._model, self._rows, self._terms = model, rows, terms_of(program.root)
        size = max(float(np.abs(model.coefficients).sum(axis=1).max()), 1)
        accuracy = min(ACCURACY, _ROUNDING_SHARE * model.tol / size)
        self._kernel = KernelValues(svm.kernel_, program, vectors, rows, accuracy)
        self._plain = LinearPart(program).factors
        self._encoded = {at: a for at, a in self._terms.linear.items() if at not in self._plain}

    def _features(self, factors: dict[int, float]) -> tuple[Value, Any]:
        """The joined features of some dot products, of the new rows and of the vectors."""
        origin, new, known = self._model.linear.origin, [], []
        for at, factor in factors.items():
            x, vectors = self._kernel.input(at), self._kernel.vectors(at)
            if origin and at in self._plain:
                point = np.zeros((1, self._rows.width))
                point[0, origin.columns] = origin.values
                centre = some_columns(point, self._kernel.program.sources[at].columns)
                x, vectors = x - centre, less(vectors, sparse.csr_array(centre))
            new.append(x * factor**0.5)
            known.append(vectors * factor**0.5)
        return side_by_side(new), sparse.hstack(known, "csr")

    def values(self) -> Value:
        model, intercepts = self._model, self._model.own_intercepts
        if not len(model.support):
            return self._rows.values.filled(0, len(intercepts)) + intercepts
        parts = [_by_pair(K, model) for K in self._kernel.weighted(self._terms.others)]
        floor = _LEAST_VALUE * np.abs(model.coefficients).sum()
        parts = [(abs(sums) < floor).where(0, sums) for sums in parts]
        unrefined = model._replace(linear=LinearTerms())
        for factors, owner in (self._plain, model), (self._encoded, unrefined):
            if factors:
                x, vectors = self._features(factors)
                parts.append(product(x, owner.weights(vectors)))
        if self._terms.constant and model.linear.pairs is None:
            pairs = Pairs(model.counts, model.support)
            totals = pairs.sums(pairs.read(model.coefficients))
            intercepts = intercepts + self._terms.constant * totals
        return (sum(parts[1:], parts[0]) + intercepts).finite()

    def diagonal(self) -> Value:
        """k(x, x), from the same origin."""
        parts = self._kernel.weighted(self._terms.others, own=True)
        if self._terms.linear:
            x, _ = self._features(self._terms.linear)
            parts.append((x * x).sum())
        return sum(parts[1:], parts[0]) + self._terms.constant
