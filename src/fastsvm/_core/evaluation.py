"""A model's outputs for some rows: decision values, votes, labels and probabilities."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.model import Model, moved_pairs
from fastsvm._core.pairs import all_pairs, class_starts, rows_at_once
from fastsvm._core.programs.linear_part import Origin
from fastsvm._core.programs.program import Program
from fastsvm._core.solving import GramRows
from fastsvm._core.weights import packed_weights
from fastsvm._native import Floats, Gram, Indices, OwnRows, Weights, couple, to_scores

_ROUNDING_SHARE = 0.01  # of tol: how far a sum over the support vectors may round
# How many times the support vectors' multiply-adds w may take, as it needs no tiles; and their
# memory, since sums of sparse rows are much denser than those.
_MORE_WORK, _MORE_MEMORY = 2, 16
_MOST_SUMS = 1 << 22  # of several models' classes, at once: 32 MB


class Packed(NamedTuple):
    """A model's support vectors as the core reads them, or for a linear program each pair's w."""

    program: Program
    terms: Gram | Weights
    rest: "Packed | None" = None  # beside refined weights: the kernel's other terms
    norm: float = 0.0  # as from `Gram.norm`, which sets the precision
    origin: Origin | None = None  # if the program does nothing to rows but move them there

    def takes_any_floats(self, X: Any) -> bool:
        """Whether X may be of either type and any layout. It is then refused if not finite."""
        moves = self.origin is not None and isinstance(X, np.ndarray)
        return isinstance(self.terms, Weights) and (self.program.reads_in_place or moves)


def pack(model: Model, program: Program) -> Packed:
    """`program` is the kernel's, on the support vectors. A precomputed one has only a width."""
    rows = model.support if program.is_precomputed else np.arange(len(model.support))
    origin = model.linear.origin if program.is_linear and program.reads_in_place else None
    (program, rest), starts = model.linear.programs(program), class_starts(model.counts)
    if not (program.is_linear and (model.linear.pairs is not None or _w_pays(model, program))):
        gram = program.gram(np.array(rows), starts)
        if not (program.is_linear and len(rows) and would_cancel(gram, model)):
            return Packed(program, gram, norm=gram.norm(model.coefficients))
    weights = model.weights(program.inputs[0])
    if not np.isfinite(weights if isinstance(weights, np.ndarray) else weights.data).all():
        raise ValueError("coef_ overflows float64. Scale the features.")
    others = Packed(rest, rest.gram(rows, starts)) if rest else None
    return Packed(program, packed_weights(weights), others, origin=origin)


def _w_pays(model: Model, program: Program) -> bool:
    """For a row like the support vectors. With very many classes, the pairs far outnumber those."""
    (vectors,), classes, count = program.inputs, len(model.counts), len(model.support)
    if classes <= 2 or not count:
        return True
    if isinstance(vectors, np.ndarray):
        users = np.count_nonzero(vectors, axis=0).astype(float)
    else:
        users = np.unique(vectors.indices[vectors.data != 0], return_counts=True)[1].astype(float)
    sharers = np.minimum(users, classes)
    pairs = sharers * (2 * classes - sharers - 1) / 2  # the most that have a weight in each column
    return bool(
        users @ pairs / count <= _MORE_WORK * (users @ users / count + model.coefficients.size)
        and pairs.sum() <= _MORE_MEMORY * (users.sum() + model.coefficients.size)
    )


def would_cancel(gram: Gram, model: Model) -> bool:
    """Whether a sum over the support vectors would round by too much of tol."""
    with np.errstate(over="ignore"):
        terms = np.abs(model.coefficients).sum(axis=1).max() * gram.diagonal().max()
    return bool(terms * np.finfo(float).eps > _ROUNDING_SHARE * model.tol)


class NewRows(NamedTuple):
    """Rows to evaluate against a model's packed support vectors."""

    X: Any
    packed: Packed
    threads: int

    def evaluate(self, model: Model, by_class: bool = False) -> Any:
        """As `Gram.predict`: the pairs' values, or each class's votes and sum of margins."""
        intercepts = model.own_intercepts
        if not (rest := self.packed.rest):
            return self._against(self.packed, model, intercepts, by_class)
        values = self._against(self.packed, model, intercepts, False)
        values += self._against(rest, model, 0 * intercepts, False)
        return _tally(values, len(model.counts)) if by_class else values

    def _products(
        self, packed: Packed, intercepts: Floats, squares: Any = None, **options: Any
    ) -> Iterator[Any]:
        """Yields what `Weights.evaluate` gives for each batch, and fills any `squares`."""
        assert isinstance(packed.terms, Weights)
        batches: Iterable[list[Any]] = packed.program.in_batches(self.X, self.threads)
        if packed.origin and packed.takes_any_floats(self.X):
            batches, options["origin"] = [[self.X]], np.zeros(self.X.shape[1])
            options["origin"][packed.origin.columns] = packed.origin.values
        for (X,) in batches:
            if squares is not None:
                options["squares"], squares = squares[: X.shape[0]], squares[X.shape[0] :]
            yield packed.terms.evaluate(X, intercepts, threads=self.threads, **options)

    def _against(self, packed: Packed, model: Model, intercepts: Floats, by_class: bool) -> Any:
        if isinstance(terms := packed.terms, Weights):
            first, *rest = self._products(packed, intercepts, by_class=by_class)
        else:
            options: Any = {"tol": model.tol, "norm": packed.norm, "by_class": by_class}
            batches = packed.program.in_batches(self.X, self.threads)
            first, *rest = (
                terms.predict(some, model.coefficients, intercepts, threads=self.threads, **options)
                for some in batches
            )
        if rest and by_class:
            return tuple(map(np.concatenate, zip(first, *rest, strict=True)))
        return np.concatenate([first, *rest]) if rest else first

    def with_diagonal(self, model: Model) -> tuple[Floats, Floats]:
        """The values, and k(x, x). No sparse row may name a column twice."""
        if self.packed.rest or not isinstance(self.packed.terms, Weights):
            return self.evaluate(model), self.packed.program.diagonal(self.X, self.threads)
        squares = np.empty(self.X.shape[0])
        first, *rest = self._products(self.packed, model.own_intercepts, squares)
        return np.concatenate([first, *rest]) if rest else first, squares


class SharedRows(NamedTuple):
    """Rows to evaluate, by their places in the Gram matrix that holds a model's training rows.

    They serve only a model that predicts by the plain sum over its support vectors.
    """

    X: Indices
    training: GramRows
    threads: int

    def evaluate(self, model: Model, by_class: bool = False) -> Any:
        gram, places = self.training
        options: Any = {"tol": model.tol, "by_class": by_class, "threads": self.threads}
        own = OwnRows(self.X, places[model.support], class_starts(model.counts))
        return gram.predict(own, model.coefficients, model.own_intercepts, **options)

    def with_diagonal(self, model: Model) -> tuple[Floats, Floats]:
        return self.evaluate(model), self.training.gram.diagonal()[self.X]


class KnownValues(NamedTuple):
    """Rows that stand for themselves by their pairs' values under one model, which has no ball."""

    X: Floats
    threads: int

    def evaluate(self, model: Model, by_class: bool = False) -> Any:
        return _tally(self.X, len(model.counts)) if by_class else self.X.copy()


Queries: TypeAlias = NewRows | SharedRows | KnownValues


def product_tol(models: Sequence[Model], gram: Gram) -> float:
    """Of the kernel's values in a product, which must round no more than any model allows."""
    sizes = np.array([np.abs(model.coefficients).sum(axis=1).max() / model.tol for model in models])
    with np.errstate(over="ignore", divide="ignore"):
        return float(_ROUNDING_SHARE / (sizes.max() * np.abs(gram.diagonal()).max()))


def values_of_each(models: Sequence[Model], rows: SharedRows) -> list[KnownValues] | None:
    """For models of one training set, from one pass over the kernel. None if that would not pay."""
    (gram, places), classes = rows.training, len(models[0].counts)
    layers, height = max(classes - 1, 1), len(rows.X)
    if len(models) < 2 or len(models) * classes * layers * height > _MOST_SUMS:
        return None
    labels = np.full(len(places), classes, np.int16)
    for model in models:
        labels[model.support] = np.arange(classes).repeat(model.counts)
    support = labels.argsort(kind="stable")[: np.count_nonzero(labels < classes)]
    columns, vectors = np.zeros(len(places), np.intp), np.zeros((len(models), layers, len(support)))
    columns[support] = np.arange(len(support))
    for own, model in zip(vectors, models, strict=True):
        own[:, columns[model.support]] = model.coefficients
    tol = product_tol(models, gram)
    by_layer, sums = vectors.reshape(len(models) * layers, len(support)), []
    for first, last in pairwise(labels[support].searchsorted(range(classes + 1))):
        terms, some = places[support[first:last]], by_layer[:, first:last].copy()
        sums.append(gram.multiply_part(rows.X, terms, some, tol=tol, threads=rows.threads))
    by_class, (one, other) = np.reshape(sums, (classes, -1, layers, height)), all_pairs(classes).T
    values = (
        by_class[one, :, other - 1] + by_class[other, :, one] if classes > 1 else by_class[:, :, 0]
    )
    return [
        KnownValues(values[:, number].T + model.own_intercepts, rows.threads)
        for number, model in enumerate(models)
    ]


def pair_values(model: Model, rows: Queries) -> Floats:
    """A column for each class pair, or one for a model without classes."""
    return np.asarray(rows.evaluate(model))


def values_in_batches(model: Model, rows: Queries) -> Iterator[Floats]:
    """The pairs' values for some rows at a time, as if the classes stood in the model's order."""
    moved = None if model.order is None else moved_pairs(model.order)
    X: Any = rows.X
    height, step = X.shape[0], rows_at_once(len(model.intercepts))
    for first in range(0, height, step):
        some = rows._replace(X=X[first : first + step]) if height > step else rows
        values = pair_values(model, some)
        yield moved[1] * values.take(moved[0], axis=1) if moved else values


def ball_values(model: Model, rows: NewRows | SharedRows, square: float | None) -> Floats:
    """R^2 - d^2, with d the distance from the centre. `square` is k(x, x), if that is constant."""
    values, squares = (
        rows.with_diagonal(model) if square is None else (rows.evaluate(model), square)
    )
    values = values.ravel()
    values *= 2
    values -= model.own_intercepts
    values -= squares
    if not np.isfinite(values).all():
        raise ValueError("The kernel's values overflow float64. Scale the features.")
    return np.asarray(values)


def votes_of(values: Floats, classes: int, counted: Any = Ellipsis) -> NDArray[np.intp]:
    """Each class's votes, from the pairs' values. `counted` may be a mask of those."""
    winners = np.where(values > 0, *all_pairs(classes).T)
    cells = (winners + classes * np.arange(len(values))[:, None])[counted]
    return np.bincount(cells.ravel(), minlength=len(values) * classes).reshape(-1, classes)


def _tally(values: Floats, classes: int) -> tuple[Indices, Floats]:
    """What `Gram.predict` gives by class, from the pairs' values."""
    margins, votes = np.zeros((classes, len(values))), np.zeros((classes, len(values)), np.int32)
    ends, by_pair = np.arange(classes - 1, 0, -1).cumsum(), values.T
    for own, (first, last) in enumerate(pairwise([0, *ends.tolist()])):
        some = by_pair[first:last]
        wins = some > 0
        margins[own] += some.sum(axis=0)
        margins[own + 1 :] -= some
        votes[own] += wins.sum(axis=0, dtype=np.int32)
        votes[own + 1 :] += ~wins
    return votes.T.copy(), margins.T.copy()


def class_scores(model: Model, rows: Queries) -> Floats:
    """Votes, plus margins squeezed into (-1/3, 1/3) so that they only ever break ties."""
    votes, margins = rows.evaluate(model, by_class=True)
    return to_scores(votes, margins)


def winners(model: Model, rows: Queries) -> NDArray[np.intp]:
    """The class with the most votes. The model's order decides ties, and values of exactly 0."""
    if (order := model.order) is None:
        if len(model.counts) == 2:
            return (pair_values(model, rows).ravel() <= 0).astype(np.intp)
        return np.asarray(rows.evaluate(model, by_class=True)[0].argmax(axis=1))
    votes = [votes_of(values, len(order)) for values in values_in_batches(model, rows)]
    return np.asarray(order[np.vstack(votes).argmax(axis=1)])


def probabilities(model: Model, rows: Queries) -> Floats:
    """From Platt's sigmoids, by Wu, Lin and Weng's coupling; 0 for a class that is not present."""
    if len(model.counts) == 1:
        return np.ones((rows.X.shape[0], 1))
    order, slopes, offsets, present = model.order, model.slopes, model.offsets, model.present
    if order is not None:
        (pairs, signs), present = moved_pairs(order), present[order]
        slopes, offsets = slopes[pairs], signs * offsets[pairs]
    used, parts = None if present.all() else present[all_pairs(len(present))].all(axis=1), []
    for values in values_in_batches(model, rows):
        with np.errstate(over="ignore"):
            odds = values * slopes + offsets
            wins = 1 / (1 + np.exp(odds, out=odds))  # in place, NumPy always takes the same loop
        wins = wins if used is None else wins.compress(used, axis=1)
        parts.append(couple(wins, rows.threads))
    if order is None and used is None:
        return np.concatenate(parts)
    found = np.zeros((rows.X.shape[0], len(present)))
    found[:, model.class_order[present]] = np.concatenate(parts)
    return found
