"""Class probabilities from the pairs' values, step for step as `csrc/model/coupling.c` finds them.

That iteration stops early, so the exact solution would not give the same probabilities.
"""

import numpy as np

from fastsvm._core.pairs import all_pairs
from fastsvm._native import Floats
from fastsvm.io._onnx.graph import Value, side_by_side
from fastsvm.io._onnx.loops import repeat

_TOLERANCE, _LEAST_PROBABILITY, _LEAST_SWEEPS = 0.005, 1e-7, 100


def pair_probabilities(values: Value, slopes: Floats, offsets: Floats) -> Value:
    """Spelled out, as onnxruntime's Sigmoid loses the digits of small results."""
    wins = ((values * slopes + offsets).apply("Exp") + 1).apply("Reciprocal")
    return wins.apply("Min", 1 - _LEAST_PROBABILITY).apply("Max", _LEAST_PROBABILITY)


def _matrix(wins: Value, classes: int) -> tuple[Value, Value]:
    """Each row's Q, and its diagonal."""
    first, second = all_pairs(classes).T
    places = np.full((classes, classes), 2 * len(first))
    places[first, second], places[second, first] = np.arange(2 * len(first)).reshape(2, -1)
    won = side_by_side([wins, 1 - wins, wins.filled(0)]).take(places)
    lost = won.apply("Transpose", perm=[0, 2, 1])
    diagonal = (lost * lost).sum(2, keep=False)
    return diagonal.with_axis(2) * np.eye(classes) - won * lost, diagonal


def couple(wins: Value, classes: int) -> Value:
    if classes == 2:
        return side_by_side([wins, 1 - wins])
    wins.graph.widen(classes**2)
    Q, diagonal = _matrix(wins, classes)

    def move(own: Value, p: Value, gradient: Value, objective: Value) -> list[Value]:
        slope, curvature = (one.take(own.with_axis(0)) for one in (gradient, diagonal))
        step = (objective - slope) / curvature
        shrink = (step + 1).apply("Reciprocal")
        return [
            own.apply("Less", classes),
            (p + step * own.apply("Equal", np.arange(classes)).cast(np.float64)) * shrink,
            (gradient + step * Q.take(own)) * shrink,
            (objective + step * (step * curvature + slope * 2)) * (shrink * shrink),
        ]

    def sweep(_: Value, p: Value) -> list[Value]:
        """A row that has converged keeps its p, and so stays converged."""
        gradient = (Q * p.with_axis(2)).sum(keep=False)
        objective = (p * gradient).sum()
        is_open = abs(gradient - objective).largest().apply("GreaterOrEqual", _TOLERANCE / classes)
        moved, *_rest = repeat(classes, [p, gradient, objective], move)
        return [is_open.cast(np.float64).total() > 0, is_open.where(moved, p)]

    return repeat(max(_LEAST_SWEEPS, classes), [wins.filled(1 / classes, classes)], sweep)[0]
