"""A fitted SVM as a value."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.pairs import Pairs, all_pairs
from fastsvm._core.programs.linear_part import LinearPart, Origin
from fastsvm._core.programs.program import Program
from fastsvm._csr import Csr
from fastsvm._native import Floats
from fastsvm._scipy import sparse
from fastsvm._sparse import combinations

Order = NDArray[np.intp]  # for each new place, the class's old one


def moved_pairs(order: Order) -> tuple[NDArray[np.intp], Floats]:
    """For each new pair, its old place, and -1 if its classes have changed sides or else 1."""
    first, second = order[all_pairs(len(order))].T
    low, high = np.minimum(first, second), np.maximum(first, second)
    return low * (2 * len(order) - low - 1) // 2 + high - low - 1, np.sign(second - first) * 1.0


class LinearTerms(NamedTuple):
    """What a model keeps where its coefficients and intercepts alone would lose digits.

    Most have none of these. Estimators store the fields by name.
    """

    # The origin of the kernel's linear part, the intercepts from there, and those from 0.
    columns: NDArray[np.int64] | None = None
    values: Floats | None = None
    intercepts: Floats | None = None
    published: Floats | None = None
    # The pairs that predict from a refined w, and a CSR row of it for each.
    pairs: NDArray[np.intp] | None = None
    weights: Any = None

    @classmethod
    def of_refined(cls, refined: Mapping[int, Any]) -> Self:
        if not (held := {pair: w for pair, w in refined.items() if w is not None}):
            return cls()
        return cls(pairs=np.array([*held]), weights=sparse.vstack([*held.values()], "csr"))

    @property
    def origin(self) -> Origin | None:
        if self.columns is None or self.values is None:
            return None
        return Origin(self.columns, self.values)

    @property
    def is_empty(self) -> bool:
        return self.columns is None and self.pairs is None

    def programs(self, program: Program) -> tuple[Program, Program | None]:
        """The kernel's program as predictions use it. Beside a refined w, its other terms apart."""
        if origin := self.origin:
            program = LinearPart(program).moved(origin)
        if self.pairs is None:
            return program, None
        part = LinearPart(program)
        return part.alone(), part.rest


class Model(NamedTuple):
    """All but the kernel and the support vectors' features, laid out as `pairs.py` describes.

    A pair's positive value is a vote for its first class.
    """

    support: NDArray[Any]  # the support vectors' rows
    counts: NDArray[Any]  # of those in each class, or in the one group
    coefficients: Floats
    intercepts: Floats
    tol: float  # of the fit, which sets the precision of decision values
    linear: LinearTerms = LinearTerms()
    order: Order | None = None  # in which classes win ties, if that is not their own
    calibration: Floats | None = None  # without classes: what turns values into probabilities
    slopes: Floats = np.empty(0)  # of the pairs' sigmoids, if any
    offsets: Floats = np.empty(0)
    present: NDArray[np.bool_] = np.ones(0, bool)  # the classes that had any weight
    ball: tuple[float, float] | None = None  # its squared radius, and the largest k(x, x)

    @property
    def class_order(self) -> Order:
        return np.arange(len(self.counts)) if self.order is None else self.order

    @property
    def own_intercepts(self) -> Floats:
        """Those from the linear part's origin, with any change that a user made to `intercepts`."""
        own, published = self.linear.intercepts, self.linear.published
        if own is None or published is None or published.shape != self.intercepts.shape:
            return self.intercepts
        return np.asarray(own + (self.intercepts - published))

    def by_row(self, height: int) -> Floats:
        """The coefficients of the first `height` rows, with 0 for those that are not vectors."""
        coefficients, kept = np.zeros((len(self.coefficients), height)), self.support < height
        coefficients[:, self.support[kept]] = self.coefficients[:, kept]
        return coefficients

    def coefficient_sums(self) -> Floats:
        """Of the sizes of each pair's coefficients."""
        pairs = Pairs(self.counts, self.support)
        return pairs.sums(np.abs(pairs.read(self.coefficients)))

    def weights(self, features: Any) -> Any:
        """Each pair's w, from the support vectors' features, and as sparse as those are."""
        pairs, refined = Pairs(self.counts, self.support), self.linear.pairs
        terms = pairs.read(self.coefficients), pairs.columns, pairs.starts
        shape = len(pairs.classes), len(self.support)
        sums = combinations(Csr.of(*terms, shape), features)
        if refined is None:
            return sums
        places = np.arange(shape[0])
        places[refined] = shape[0] + np.arange(len(refined))
        if isinstance(sums, np.ndarray):
            return np.vstack([sums, self.linear.weights.toarray()])[places]
        return sparse.vstack([sums, self.linear.weights], "csr")[places]

    def linear_weights(self, vectors: Any) -> Any:
        """As predictions use them. From far away, the coefficients' sum of 0 would not cancel."""
        if self.linear.origin:
            (vectors,) = self.linear.programs(Program.linear(vectors))[0].inputs
        return self.weights(vectors)

    def reordered(self, order: Order) -> Self:
        """The same decision values and sigmoids, for the classes in another order."""
        pairs, signs = moved_pairs(order)
        groups = np.split(np.arange(len(self.support)), np.cumsum(self.counts)[:-1])
        layers, coefficients = np.arange(len(order) - 1), []
        for new, old in enumerate(order):
            others = order[layers + (layers >= new)]
            turned = np.where((others > old) == (layers >= new), 1.0, -1.0)[:, None]
            coefficients.append(
                turned * self.coefficients[np.ix_(others - (others > old), groups[old])]
            )
        moved = self._replace(
            support=self.support[np.concatenate([groups[old] for old in order])],
            counts=self.counts[order],
            coefficients=np.hstack(coefficients) + 0.0,  # not -0.0
            intercepts=signs * self.intercepts[pairs] + 0.0,
        )
        if not len(self.slopes):
            return moved
        return moved._replace(slopes=self.slopes[pairs], offsets=signs * self.offsets[pairs])
