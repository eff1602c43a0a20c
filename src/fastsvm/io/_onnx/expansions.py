"""The outputs of ridge, PCA and Mercer features: sums over the training rows, as in `sums.py`."""

from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.algebra.sums import Primal
from fastsvm._core.algebra.svd import projection
from fastsvm._core.programs.graph import terms_of
from fastsvm._core.programs.program import ACCURACY
from fastsvm._native import Floats
from fastsvm._sparse import combinations, far_centre, less
from fastsvm._validation import check_kept
from fastsvm.io._onnx.graph import Output, Value, side_by_side
from fastsvm.io._onnx.kernels import KernelValues
from fastsvm.io._onnx.loops import in_batches
from fastsvm.io._onnx.products import dense_product, product
from fastsvm.io._onnx.table import Table


class Expansion(NamedTuple):
    kernel: Any
    known: Any  # the training rows
    coefficients: Floats  # a row for each output
    primal: Primal | None
    is_centred: bool = False  # as by `components_split.centred`

    def output(self, rows: Table, offsets: Any = 0.0) -> Output:
        if not np.isfinite(self.coefficients).all():
            raise ValueError("The model was altered: its coefficients hold NaN or infinity.")
        count = rows.width if isinstance(self.kernel, str) else np.shape(self.known)[0]
        if self.coefficients.shape[1] != count:
            raise ValueError("The model was altered: it has not one coefficient a training row.")
        if not (width := len(self.coefficients)):
            return Output(rows.values.filled(0, 0), (0,))
        (sums,) = in_batches(rows, lambda batch: [(self._sums(batch) - offsets).finite()])
        return Output(sums, (width,))

    def _sums(self, rows: Table) -> Value:
        if isinstance(self.kernel, str):
            return dense_product(rows.read(), self.coefficients)
        known, coefficients = check_kept(self.known, "X_fit_", self.kernel._form), self.coefficients
        if (primal := self.primal) and primal.kept is not None:
            known, coefficients = known[primal.kept], coefficients[:, primal.kept]
        program = self.kernel._program(known, threads=1)
        kernel = KernelValues(self.kernel, program, known, rows, ACCURACY)
        terms = terms_of(program.root)
        parts, apart = [dense_product(K, coefficients) for K in kernel.weighted(terms.others)], []
        for number, (at, factor) in enumerate(terms.linear.items()):
            x, vectors = kernel.input(at), kernel.vectors(at)
            if self.is_centred and program.is_linear and (origin := far_centre(vectors)).nnz:
                x, vectors = x - origin.toarray(), less(vectors, origin)
            if primal and len(columns := primal.columns[number]):
                apart.append(x.take(columns))
                vectors = vectors.copy()
                vectors.data[np.isin(vectors.indices, columns)] = 0
            parts.append(product(x, combinations(coefficients, vectors) * factor))
        constant = terms.constant
        if primal:
            if constant > 0:
                apart.append(rows.values.filled(1))
            own = dense_product(side_by_side(apart) - primal.centre, primal.weights)
            parts.append(own - primal.offsets)
            constant = min(constant, 0)
        totals: Floats = combinations(coefficients, np.ones((coefficients.shape[1], 1))).ravel()
        return sum(parts[1:], parts[0]) + constant * totals


def ridge(model: Any, rows: Table) -> dict[str, Output]:
    coefficients = np.atleast_2d(np.transpose(model.dual_coef_)).astype(np.float64)
    primal = model._primal and Primal(*model._primal)
    output = Expansion(model.kernel_, model.X_fit_, coefficients, primal).output(rows)
    return {"predict": output if np.ndim(model.dual_coef_) == 2 else Output(output.value.flat())}


def components(model: Any, rows: Table) -> dict[str, Output]:
    weights = projection(model.eigenvalues_, model.eigenvectors_).T
    weights -= weights.mean(axis=1)[:, None]
    primal = model._primal and Primal(*model._primal)
    expansion = Expansion(model.kernel_, model.X_fit_, weights, primal, is_centred=True)
    return {"transform": expansion.output(rows, np.einsum("ij,j", weights, model._means))}


def mercer_features(model: Any, rows: Table) -> dict[str, Output]:
    weights, primal = projection(model.eigenvalues_, model.eigenvectors_).T, None
    if model._primal:
        columns, own, rest = model._primal
        weights, primal = 0 * weights if rest is None else rest.T, Primal(columns, own)
    elif len(weights):  # the others lose what rounding left in them of the leading component
        leading = model.eigenvectors_[:, :1]
        weights[1:] -= combinations(weights[1:], leading) * leading.T
    return {"transform": Expansion(model.kernel_, model._rows, weights, primal).output(rows)}
