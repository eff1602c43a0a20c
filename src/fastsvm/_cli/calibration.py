"""What a LIBSVM model holds beyond a fit: its classes' order, or else what -b 1 adds."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from fastsvm._cli.models import folds_for
from fastsvm._native import Floats
from fastsvm._svm.attributes import amend, model_of
from fastsvm.io._header import DENSITY_MARKS
from fastsvm.model_selection import cv_error

_FOLDS, _OUTLYING = 5, 5 * 2**0.5  # five deviations of a Laplace distribution, in its scales
_LEAST_PROBABILITY = 0.001


def _laplace_scale(model: Any, X: Any, y: Floats) -> Floats:
    folds = folds_for(model, min(_FOLDS, len(y)), y)
    predictions: Any = cv_error(model, X, y, cv=folds, n_jobs=model.n_jobs).predictions
    errors = np.abs(y - predictions)
    return np.array([errors[errors <= _OUTLYING * errors.mean()].mean()])


def _density_marks(values: Floats) -> Floats | None:
    """LIBSVM's marks: the midpoints between the outliers' quintiles, 0 and the inliers'."""
    values, half = np.sort(values), DENSITY_MARKS // 2
    outside, fifths = np.count_nonzero(values < 0), np.arange(half)
    inside = len(values) - outside
    if min(outside, inside) < half:
        warnings.warn(
            f"probabilities need {half} rows on each side, so there are none", stacklevel=1
        )
        return None
    places = fifths * outside // half, outside - 1 + (fifths + 1) * inside // half
    edges = np.concatenate([values[places[0]], [0], values[places[1]]])
    return np.asarray((edges[:-1] + edges[1:]) / 2)


def complete(model: Any, X: Any, y: Floats, probability: bool) -> None:
    """Orders classes as first seen, as LIBSVM does. Other models get any probability model."""
    if is_classifier(model):
        order = np.argsort(np.unique(y, return_index=True)[1])
        amend(model, order=np.array([1, 0]) if model.classes_.tolist() == [-1, 1] else order)
    elif probability and is_regressor(model):
        amend(model, calibration=_laplace_scale(model, X, y))
    elif probability:
        amend(model, calibration=_density_marks(model.decision_function(X)))


def inlier_probabilities(model: Any, X: Any) -> Floats:
    marks: Any = model_of(model).calibration
    shares = np.searchsorted(marks, model.decision_function(X), "right") / DENSITY_MARKS
    return np.asarray(shares.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def noise_model(model: Any) -> str:
    scales: Any = model_of(model).calibration
    return (
        "Prob. model for test data: target value = predicted value + z,\n"
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={scales[0]:g}"
    )
