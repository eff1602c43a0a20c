"""What a fitted SVM keeps where its dual coefficients and intercepts alone would lose digits."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastsvm._core.programs.linear_part import LinearPart, Origin
from fastsvm._core.programs.program import Program
from fastsvm._native import Floats
from fastsvm._sparse import combinations
from fastsvm._svm.pairs import Pairs, all_pairs, class_starts


class Digits(NamedTuple):
    """All in the core's signs. It is stored as a plain dictionary."""

    # The origin of the kernel's linear part, the intercepts from there, and those from 0.
    columns: NDArray[np.int64] | None = None
    values: Floats | None = None
    intercepts: Floats | None = None
    published: Floats | None = None
    # The pairs that predict from a refined w, and a CSR row of it for each.
    pairs: NDArray[np.intp] | None = None
    weights: Any = None

    @property
    def origin(self) -> Origin | None:
        if self.columns is None or self.values is None:
            return None
        return Origin(self.columns, self.values)

    def programs(self, program: Program) -> tuple[Program, Program | None]:
        """The one that predicts, from the kernel's own; and beside a refined w, the other terms."""
        if origin := self.origin:
            program = LinearPart(program).moved(origin)
        if self.pairs is None:
            return program, None
        part = LinearPart(program)
        return part.alone(), part.rest

    def own_intercepts(self, intercepts: Floats) -> Floats:
        """From the model's attribute, which the user may have changed."""
        if self.published is None or self.published.shape != intercepts.shape:
            return intercepts
        assert self.intercepts is not None
        return np.asarray(self.intercepts + (intercepts - self.published))

    def weight_vectors(self, counts: NDArray[Any], coefficients: Floats, vectors: Any) -> Any:
        """Each pair's w, as sparse as the vectors are."""
        starts = class_starts(counts)
        pairs = Pairs(starts, all_pairs(len(starts) - 1))
        terms = coefficients[pairs.layers, pairs.rows], pairs.rows, pairs.starts
        shape = len(pairs.classes), coefficients.shape[1]
        sums = combinations(sparse.csr_array(terms, shape=shape), vectors)
        if self.pairs is None:
            return sums
        places = np.arange(shape[0])
        places[self.pairs] = shape[0] + np.arange(len(self.pairs))
        if isinstance(sums, np.ndarray):
            return np.vstack([sums, self.weights.toarray()])[places]
        return sparse.vstack([sums, self.weights], "csr")[places]


def with_weights(refined: Mapping[int, Any]) -> Digits:
    held = {pair: w for pair, w in refined.items() if w is not None}
    if not held:
        return Digits()
    return Digits(pairs=np.array([*held]), weights=sparse.vstack([*held.values()], "csr"))


def products_with_origin(
    digits: Digits, part: LinearPart, rows: Any, counts: NDArray[Any], coefficients: Floats
) -> tuple[Floats, float]:
    """With c the origin: each pair's c . w, where w is measured from there; and c . c."""
    assert digits.origin is not None
    centre = part.features_of(digits.origin)
    weights = digits.weight_vectors(counts, coefficients, part.alone().inputs[0][rows])
    products = sparse.csr_array(weights).multiply(centre[np.zeros(weights.shape[0], int)])
    return products.sum(axis=1), float((centre.data**2).sum())
