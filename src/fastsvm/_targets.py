"""Checks what comes with the rows: labels, targets and weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import type_of_target

from fastsvm._core.formulations.regression import check_target_sizes
from fastsvm._core.pairs import MAX_CLASSES
from fastsvm._dlpack import on_host
from fastsvm._frames import with_nulls_kept
from fastsvm._native import Floats
from fastsvm._validation import is_clean, plain

MAX_LABELS = 20_000  # where there are no pairs: more than these are measurements or row numbers
_DISCRETE = np.typecodes["AllInteger"] + "?U"
LABEL_CHUNK = 50_000  # NumPy ignores Ctrl-C while it sorts, and strings sort slowly


def _check_column(y: Any, n_rows: int, dtype: type | None, several: bool = False) -> NDArray[Any]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if not is_clean(y, 1, "d" if dtype else "d" + _DISCRETE):
        y = with_nulls_kept(on_host(y, "y"))
        y = y if several else column_or_1d(y, warn=True)
        y = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
    if len(y) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, but y has {len(y)}."
        )
    return np.asarray(y)


def check_targets(y: Any, n_rows: int, several: bool = False) -> Floats:
    return check_target_sizes(_check_column(y, n_rows, np.float64, several))


def check_known_labels(y: Any, n_rows: int, classes: NDArray[Any]) -> NDArray[np.intp]:
    """Each row's place among the classes of a fit."""
    places = {name: place for place, name in enumerate(classes.tolist())}
    try:
        return np.array([places[name] for name in _check_column(y, n_rows, None).tolist()])
    except KeyError as error:
        raise ValueError(f"y has the label {error}, which is not in classes_.") from None


def _numbered(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted distinct labels, and each row's place among them."""
    if y.dtype.kind == "i" and (low := int(y.min())) + len(y) > int(y.max()):  # counting is faster
        offsets = np.subtract(y, low, dtype=np.intp)
        present = np.bincount(offsets) > 0
        return (present.nonzero()[0] + low).astype(y.dtype), (present.cumsum() - 1).take(offsets)
    chunks = [y[first : first + LABEL_CHUNK] for first in range(0, len(y), LABEL_CHUNK)]
    try:
        classes = np.unique(np.concatenate([np.unique(chunk) for chunk in chunks]))
        return classes, np.concatenate([np.searchsorted(classes, chunk) for chunk in chunks])
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels of mixed types: {error}.") from error


def check_labels(
    y: Any, n_rows: int, fewest: int = 2, most: int = MAX_CLASSES
) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes, and each row's place among them."""
    classes, labels = _numbered(_check_column(y, n_rows, None))
    whole = is_clean(classes, 1) and (classes == np.clip(classes, -1e15, 1e15).round()).all()
    # Every class twice, or scikit-learn would warn that the labels are nearly all distinct.
    if not (whole or is_clean(classes, 1, _DISCRETE)) and (
        kind := type_of_target(np.repeat(classes, 2), input_name="y")
    ) not in ("binary", "multiclass"):
        raise ValueError(
            f"Unknown label type: {kind}. A classifier needs discrete classes, as integers or "
            "strings; continuous targets need a regressor."
        )
    if len(classes) < fewest:
        raise ValueError("The number of classes has to be greater than one; got 1 class.")
    if len(classes) > most:
        raise ValueError(
            f"y has {len(classes):,} distinct labels, and the limit is {most:,} classes. "
            "If these are measurements, use a regressor."
        )
    return classes, labels


def _check_weights(weights: Any, name: str) -> Floats:
    weights = with_nulls_kept(on_host(weights, name))
    checked = check_array(weights, ensure_2d=False, dtype=np.float64, input_name=name)
    if checked.min() < 0:
        raise ValueError(f"Negative values in {name} are not allowed; got {checked.min()}.")
    return plain(checked)


def check_sample_weight(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = _check_weights(sample_weight, "sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero; at least one weight must be non-zero.")
    return weights


def check_class_weight(
    class_weight: Any, classes: NDArray[Any], labels: NDArray[Any], sample_weight: Floats | None
) -> Floats:
    """Each class's multiplier. "balanced" counts rows by weight, over the classes that have any."""
    if isinstance(class_weight, Mapping):
        names = classes.tolist()
        unknown = [key for key in class_weight if key not in names]
        # A fold can lack a class that has a weight, so a stray key alone is no mistake.
        if unknown and (missing := [name for name in names if name not in class_weight]):
            raise ValueError(
                f"The classes, {missing}, are not in class_weight, which instead has {unknown}."
            )
        return _check_weights([class_weight.get(name, 1.0) for name in names], "class_weight")
    weights = np.ones(len(classes))
    if class_weight == "balanced":
        totals = np.bincount(labels, sample_weight, len(classes))
        present = totals > 0
        weights[present] = totals.sum() / (present.sum() * totals[present])
    return weights
