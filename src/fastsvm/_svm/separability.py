"""Whether two classes can be separated, with a proof either way."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg

from fastsvm import _openmp, _targets, _validation
from fastsvm import _parameters as rules
from fastsvm._core.formulations.hard_margin import HULLS_TOUCH, HardMargin, are_touching
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.pairs import Pairs, Training
from fastsvm._core.solving import Settings
from fastsvm._frames import names_of
from fastsvm._memory import check_memory
from fastsvm._native import Floats
from fastsvm._resources import cache_bytes, thread_count
from fastsvm._sparse import dense
from fastsvm.kernels import Linear, _resolve

_UNPROVEN = 1e4  # times the squared distance of touching: weights this far out prove nothing
_TOL = 1e-6  # how near the margin is to the widest


@dataclass(frozen=True, eq=False)
class Separability:
    """The answer, which is also its truth value, and its proof. What does not apply is None.

    Attributes
    ----------
    separable : bool
    margin : float
        If separable: the distance, in feature space, from the best hyperplane to the nearest row.
    coef : ndarray of shape (n_features,)
    intercept : float
        If linearly separable: `X @ coef + intercept` is at least 1 for the later class in sorted
        order, and at most -1 for the earlier, up to rounding.
    weights : ndarray of shape (n_samples,)
        If not separable: weights from 0 up that add up to 1 in each class.
    distance : float
        If not separable: how far apart the classes' weighted means are, which is about 0.
    """

    separable: bool
    margin: float | None = None
    coef: Floats | None = None
    intercept: float | None = None
    weights: Floats | None = None
    distance: float | None = None

    def __bool__(self) -> bool:
        return self.separable


@_openmp.unbound()
def separability(X: Any, y: ArrayLike, *, kernel: Any = "linear") -> Separability:
    """Find a hyperplane between two classes, or a point that lies in both their convex hulls.

    Hulls closer than a millionth of the larger class's radius count as touching. For the linear
    kernel they must also do so with every feature scaled to the same size. Where only that shows a
    gap, the hyperplane and its margin are true, but a wider one may exist.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or for a precomputed kernel their square Gram matrix.
    y : array-like of shape (n_samples,)
        Two classes.
    kernel : {"linear", "poly", "rbf", "precomputed"}, kernel or callable, default="linear"
        A name stands for the kernel with `SVC`'s defaults. It must be a Mercer kernel.

    Returns
    -------
    Separability
        `separable`; then `margin` (if linear, `coef` and `intercept` too), or `weights` and
        `distance`.
    """
    rules.check(kernel, _resolve.RULE, "kernel")
    data = _validation.check_form(X, "X", _resolve.form_of(kernel))
    if _resolve.is_precomputed(kernel):
        _validation.check_precomputed(data, square=True)
    classes, labels = _targets.check_labels(y, data.shape[0])
    if len(classes) != 2:
        raise ValueError(f"separability compares two classes, but y has {len(classes)}.")
    fitted, _ = _resolve.resolve(
        kernel, data, names_of(X), np.ones(len(labels)), thread_count(None)
    )
    kernel = _resolve.as_object(fitted)
    if kernel._not_mercer:
        raise ValueError(
            f"separability needs a Mercer kernel, for its feature space. Got {kernel}."
        )
    if not isinstance(kernel, Linear):
        return _decide(data, labels, kernel)[0]
    check_memory(4 * data.shape[1], f"A hyperplane in {data.shape[1]:,} features", "Use fewer.")
    # An offset would cost digits, and a feature in large units can hide a margin in the others.
    centre = np.median(data, axis=0) if isinstance(data, np.ndarray) else np.zeros(data.shape[1])
    data = data - centre if centre.any() else data
    units = np.ones(data.shape[1])
    answer, w, b = _decide(data, labels, kernel)
    if not answer:
        units = dense(abs(data).max(axis=0)).ravel()
        units[units == 0] = 1
        answer, w, b = _decide(_validation.check_matrix(data / units, "X"), labels, kernel)
    if answer.weights is not None:
        between = data.T @ (answer.weights * (2 * labels - 1))
        return replace(answer, distance=float(linalg.norm(between)))
    coef = w / units
    return Separability(True, float(1 / linalg.norm(coef)), coef, float(b - centre @ coef))


def _decide(X: Any, labels: NDArray[np.intp], kernel: Any) -> tuple[Separability, Any, float]:
    """The answer, and if it is a linear yes, w and b."""
    settings = Settings(_TOL, thread_count(None))
    training = Training.of_classes(np.ones(len(labels)), labels, np.ones(2))
    program = kernel._program(X, settings.threads, training=True)
    hulls, pair = HardMargin(training, program, np.arange(2)), Pairs(training.counts, training.rows)
    problem = hulls.problems(pair, np.zeros(len(labels)), 2 * _TOL)  # each class gets half
    matrix = KernelMatrix(program, training, cache_bytes(None))
    alpha, _, records, _ = matrix.solve(problem, settings)
    if np.isnan(records["duality_gap"][0]):
        raise ValueError("The kernel is, or may be, indefinite, and so has no feature space.")

    weights = np.empty(len(labels))
    weights[pair.rows] = alpha
    distance = math.sqrt(max(0, -2 * records["dual_objective"][0]))
    if are_touching(records)[0]:
        farthest = distance**2 + 2 * records["gradient_error"][0]
        unproven = farthest > _UNPROVEN * hulls.least_squared_distances.max()
        if unproven and not len(hulls.equal_rows) and records["status"][0] != HULLS_TOUCH:
            raise ValueError(
                "float64 cannot tell whether these classes are separable. "
                "Centre and scale the features."
            )
        return Separability(False, weights=weights, distance=distance), None, 0
    # Along the line from the earlier class's weighted mean to the later one's, times its length:
    below, above = records["max_up"][0, 0], records["min_low"][0, 1]
    half = float(above - below) / 2
    w = X.T @ (weights * (2 * labels - 1)) / half if isinstance(kernel, Linear) else None
    return Separability(True, half / distance), w, -(below + half) / half
