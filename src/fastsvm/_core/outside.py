"""The certificate of a sample's model, on the whole training set.

A row outside the sample has a coefficient of 0, and adds its loss to the primal objective. Where
there is no time to find its value f(x), Cauchy and Schwarz give |f(x) - b| <= |w| sqrt(k(x, x)).
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastsvm._core.fitting import Fit
from fastsvm._core.formulations.base import Formulation
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.problems import MAX_TIME
from fastsvm._core.samples import Places, Predictor, pairs_of_classes
from fastsvm._native import Floats

_PREDICTION_ROUNDING = 0.01  # of tol, by which a value may be off: FSVM_PREDICTION_ROUNDING


def squared_sizes(matrix: KernelMatrix) -> Floats:
    """k(x, x) for each training row, without a Gram matrix of them all."""
    program = matrix.program
    return matrix.diagonal() if program.is_precomputed else program.diagonal()[matrix.rows]


def _times(factors: Floats, bound: float) -> Floats:
    """A factor of 0 gives 0, even where nothing is known and the bound is infinite."""
    return factors * np.where(factors == 0, 0, bound)


class _Outside:
    """For each class and each of its opponents: its outside rows' loss, and their worst excess."""

    def __init__(self, whole: Formulation, found: Fit, model: Any, squares: Floats) -> None:
        self._whole, self._records, self._model = whole, found.records, model
        self._squares, classes = squares, len(whole.training.counts)
        self.pairs = pairs_of_classes(classes)
        self.is_first = np.arange(self.pairs.shape[1]) >= np.arange(classes)[:, None]
        self.losses, self.worst = np.zeros(self.pairs.shape), np.full(self.pairs.shape, -np.inf)

    def _excesses(self, own: int, places: Places, values: Floats) -> Floats:
        """From the values of the class's pairs."""
        values = np.where(self.is_first[own], values, -values)
        return self._whole.excesses(self._records, places, values, self._squares)

    def _by_class(self, places: Places) -> list[tuple[int, slice]]:
        ends = places.searchsorted(self._whole.training.starts).tolist()
        runs = enumerate(map(slice, ends, ends[1:]))
        return [(own, run) for own, run in runs if run.start < run.stop]

    def add(self, places: Places, values: Floats, error: float) -> None:
        """From their values, by which an excess may be off by `error`."""
        for own, run in self._by_class(places):
            excesses = self._excesses(own, places[run], values[run][:, self.pairs[own]]) + error
            self.losses[own] += (self._whole.costs[places[run], None] * excesses.clip(0)).sum(0)
            self.worst[own] = np.maximum(self.worst[own], excesses.max(axis=0))

    def add_bounds(self, places: Places, slopes: Floats, shift: float) -> None:
        """From the excesses at w = 0, and the most that they gain for each unit of a row's size."""
        for own, run in self._by_class(places):
            some, pairs = places[run], self.pairs[own]
            costs, sizes = self._whole.costs[some], np.sqrt(np.abs(self._squares[some]) + shift)
            excesses = self._excesses(own, some, self._model.intercepts[None, pairs])
            shares = costs[:, None] if len(excesses) > 1 else costs.sum()
            self.losses[own] += (shares * excesses.clip(0)).sum(axis=0)
            self.losses[own] += _times(slopes[pairs], (costs * sizes).sum())
            most = excesses.max(axis=0) + _times(slopes[pairs], sizes.max())
            self.worst[own] = np.maximum(self.worst[own], most)

    def by_pair(self, values: Floats) -> Floats:
        """The sum of its classes' values."""
        each = np.broadcast_to(values, self.pairs.shape)
        return np.bincount(self.pairs.ravel(), each.ravel())


def on_all_rows(
    whole: Formulation,
    found: Fit,
    predictor: Predictor,
    sample: Places,
    squares: Floats,
    has_time_for: Callable[[int], bool],
) -> Fit:
    """The sample's fit with upper bounds on the whole problem's gaps.

    The other rows are evaluated for as long as there is time for all that are left. `squares` has
    an upper bound on each row's k(x, x), which may be infinite.
    """
    training, model, records = whole.training, predictor.model, found.records
    is_outside = np.ones(len(training.rows), bool)
    is_outside[sample] = False
    outside, left = _Outside(whole, found, model, squares), is_outside.nonzero()[0]
    every = outside.by_pair(training.class_sums(whole.costs)[:, None])
    inside = outside.by_pair(training.class_sums(whole.costs * ~is_outside)[:, None])
    with np.errstate(invalid="ignore"):  # a pair without coefficients, beside infinite squares
        terms = whole.primal_terms(model, records, squares, every, every - inside)
    batches = predictor.in_batches(left)
    while len(left) and has_time_for(len(left)):
        places, values = next(batches)
        outside.add(places, values, terms.slope * _PREDICTION_ROUNDING * model.tol)
        left = left[len(places) :]

    dual, gap, error = (
        records[name] for name in ("dual_objective", "duality_gap", "gradient_error")
    )
    # The sample's loose tol let its products take shortcuts, which can have moved its objectives.
    doubt = 2 * error * terms.factors * (inside if terms.least is None else every)
    lengths = np.sqrt(np.maximum(terms.squared_lengths + doubt, 0))
    refined = found.certificates.get("refined", [])  # w, and the coefficients', are near the best
    lengths[refined] += np.sqrt(8 * np.abs(gap + doubt))[refined]
    shift = found.certificates.get("diagonal_shift", 0.0)
    outside.add_bounds(left, terms.slope * lengths, shift)

    primal = dual + gap + doubt + terms.constant + terms.factors * outside.by_pair(outside.losses)
    # Where coefficients of 0 are feasible, so is a dual objective of 0.
    least = np.maximum(dual - doubt, 0) if terms.least is None else np.fmin(terms.least, 0)
    # The sample's gradients are all within its own gap of the multiplier.
    own = np.maximum(records["kkt_gap"] + 2 * error, 0)
    sides = 2 if len(training.counts) == 1 else 1
    kkt_gap = sides * outside.by_pair(np.maximum(outside.worst, own[outside.pairs])) + terms.tube
    columns = {
        "status": np.full_like(records["status"], MAX_TIME),
        "kkt_gap": np.where(np.isnan(gap) & (len(left) > 0), math.inf, kkt_gap),
        "duality_gap": np.where(np.isnan(gap), math.nan, _largest_share(least, primal)),
    }
    return found._replace(certificates=found.certificates | columns)


def _largest_share(least: Floats, most: Floats) -> Floats:
    """Of (primal - least) / max(1, |primal|), for any primal objective between the two.

    That rises with the objective, except beyond 1 where `least` is negative.
    """
    with np.errstate(invalid="ignore"):
        shares = [(at - least) / np.maximum(1, np.abs(at)) for at in (most, np.minimum(most, 1))]
    return np.fmax(np.where(np.isinf(most), 1, shares[0]), shares[1])
