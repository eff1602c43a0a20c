"""A one-against-one model with its classes in another order, as LIBSVM's files have them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsvm._native import Floats
from fastsvm._svm.pairs import all_pairs

Order = NDArray[np.intp]  # for each new place, the class's old one


def moved_pairs(order: Order) -> tuple[NDArray[np.intp], Floats]:
    """For each new pair, its old place, and -1 if its classes have changed sides or else 1."""
    first, second = order[all_pairs(len(order))].T
    low, high = np.minimum(first, second), np.maximum(first, second)
    return low * (2 * len(order) - low - 1) // 2 + high - low - 1, np.sign(second - first) * 1.0


def votes_of(values: Floats, classes: int, counted: Any = Ellipsis) -> NDArray[np.intp]:
    """A positive value votes for its pair's first class. `counted` may be a mask of the values."""
    winners = np.where(values > 0, *all_pairs(classes).T)
    cells = (winners + classes * np.arange(len(values))[:, None])[counted]
    return np.bincount(cells.ravel(), minlength=len(values) * classes).reshape(-1, classes)


def tally(values: Floats, classes: int) -> tuple[NDArray[np.intp], Floats]:
    """What `Gram.votes` gives, from the pairs' values."""
    margins, (first, second) = np.zeros((classes, len(values))), all_pairs(classes).T
    np.add.at(margins, first, values.T)
    np.subtract.at(margins, second, values.T)
    return votes_of(values, classes), margins.T


class Expansion(NamedTuple):
    """All of an SVM but its kernel, in the core's signs. Without classes, it has one group."""

    vectors: Any  # empty for a precomputed kernel
    support: NDArray[Any]
    counts: NDArray[Any]
    coefficients: Floats
    intercepts: Floats
    slopes: Floats = np.empty(0)  # of the pairs' sigmoids, if any
    offsets: Floats = np.empty(0)

    def with_weights(self, weights: Any) -> "Expansion":
        """A linear model whose only vectors are the pairs' own w, each in its first class."""
        first, second = all_pairs(max(len(self.counts), 2)).T
        coefficients = np.zeros((len(self.coefficients), len(first)))
        coefficients[second - 1, np.arange(len(first))] = 1
        counts = np.bincount(first, minlength=len(self.counts))
        support = np.arange(len(first))
        return self._replace(
            vectors=weights, support=support, counts=counts, coefficients=coefficients
        )

    def reordered(self, order: Order) -> "Expansion":
        pairs, signs = moved_pairs(order)
        groups = np.split(np.arange(len(self.support)), np.cumsum(self.counts)[:-1])
        rows, layers = np.concatenate([groups[old] for old in order]), np.arange(len(order) - 1)
        coefficients = []
        for new, old in enumerate(order):
            others = order[layers + (layers >= new)]
            turned = np.where((others > old) == (layers >= new), 1.0, -1.0)[:, None]
            coefficients.append(
                turned * self.coefficients[np.ix_(others - (others > old), groups[old])]
            )
        return Expansion(
            self.vectors[rows] if self.vectors.shape[0] else self.vectors,
            self.support[rows],
            self.counts[order],
            np.hstack(coefficients) + 0.0,
            signs * self.intercepts[pairs] + 0.0,
            *((self.slopes[pairs], signs * self.offsets[pairs]) if len(self.slopes) else ()),
        )
