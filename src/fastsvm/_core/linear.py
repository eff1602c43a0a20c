"""LIBLINEAR's problems, in which the intercept is one more weight, and their solutions."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsvm._certificate import to_columns
from fastsvm._core.fitting import from_start
from fastsvm._core.problems import MAX_ITER, MAX_TIME
from fastsvm._core.solving import Settings
from fastsvm._core.weights import packed_weights
from fastsvm._memory import check_memory
from fastsvm._native import Floats, LinearTask, solve_linear
from fastsvm._sparse import without_empty_columns

_COPIES = 3  # of the weights: the solution, its gradient, and the model's own


class Hyperplanes(NamedTuple):
    weights: Any  # float64, dense or sparse, with a row for each
    intercepts: Floats

    def values(self, X: Any, threads: int) -> Floats:
        """A column for each. It raises ValueError if a value or a row is not finite."""
        weights = self.weights
        if 0 < getattr(X, "nnz", 0) < getattr(weights, "nnz", 0):  # most would be packed in vain
            X, used = without_empty_columns(X)
            weights = weights.tocsr()[:, used]
        return np.asarray(packed_weights(weights).evaluate(X, self.intercepts, threads=threads))


class LinearStart(NamedTuple):
    weights: Floats  # a row for each hyperplane, which ends in the weight of the constant column
    steps: int = 0  # that it took from nothing, in its slowest hyperplane


class LinearFit(NamedTuple):
    start: LinearStart  # the solution, as a later fit may take it
    certificates: dict[str, Any]  # as from `to_columns`
    is_unique: bool  # whether any start would give it: it is certified, and strictly convex


def one_against_rest(
    has_rows: NDArray[np.bool_], class_weights: Floats, C: float
) -> tuple[NDArray[np.int32], Floats]:
    """Each hyperplane's class, and the costs of that class's rows and of the others'.

    As in LIBLINEAR, two classes share one hyperplane. With more, a class's weight counts only in
    its own.
    """
    present = np.flatnonzero(has_rows & (class_weights > 0)).astype(np.int32)
    if len(present) < 2:
        raise ValueError(
            "At least two classes need rows with positive weight, but class_weight and "
            f"sample_weight leave {len(present)} class(es)."
        )
    if np.count_nonzero(has_rows) == 2:
        positives, factors = present[1:], class_weights[None, present[::-1]]
    else:
        positives, factors = present, np.c_[class_weights[present], np.ones(len(present))]
    with np.errstate(over="ignore"):  # which `solve` refuses
        return positives, C * factors


def _check_sizes(task: LinearTask) -> None:
    (height, width), count = task.X.shape, len(task.positives)
    with np.errstate(over="ignore"):
        total = height if task.sample_weights is None else task.sample_weights.sum()
        if not np.isfinite(task.costs.max() * total):
            raise ValueError("C times the sum of the weights overflows float64. Lower them.")
    what = f"A model of {count:,} by {width:,} weights"
    check_memory(_COPIES * count * width, what, "Drop the columns that are empty.")


def solve(task: LinearTask, settings: Settings, start: LinearStart | None = None) -> LinearFit:
    """A start of another shape is ignored."""
    _check_sizes(task)
    shape = len(task.positives), task.X.shape[1] + 1
    if start and start.weights.shape == shape:
        weights, steps = start.weights.copy(), start.steps
    else:
        weights, steps = np.zeros(shape), 0
    records = solve_linear(
        task,
        weights,
        max_steps=settings.max_steps,
        seconds=settings.seconds_left(1),
        threads=settings.threads,
        progress=settings.progress,
    )
    if settings.progress:
        settings.progress(1)
    found = LinearStart(weights, steps + int(records["n_iter"].max()))
    is_unique = not (task.l1 or records["status"].any())
    return LinearFit(found, to_columns(records, least_objective=0), is_unique)


def solve_as_from_nothing(
    task: LinearTask, settings: Settings, start: LinearStart | None
) -> LinearFit:
    """Uses the start only to save work, as the point where a limit stops a fit depends on it."""
    if start and (limited := from_start(settings, start.steps)):
        found = solve(task, limited, start)
        if not {MAX_ITER, MAX_TIME} & {*found.certificates["status"]}:
            return found
    return solve(task, settings.restarted())
