"""What a LIBSVM model holds beyond a fit: its classes' order, or else what -b 1 adds."""

import warnings
from typing import Any

import numpy as np

from fastsvm._cli.data import Data
from fastsvm._cli.training import Recipe, Trained, Trainer
from fastsvm._core.evaluation import NewRows, pair_values
from fastsvm._native import Floats
from fastsvm._progress import percentage_bar
from fastsvm.io._plain import DENSITY_MARKS, REGRESSORS, PlainSVM

_FOLDS, _OUTLYING = 5, 5 * 2**0.5  # five deviations of a Laplace distribution, in its scales


def _laplace_scale(recipe: Recipe, X: Any, y: Floats) -> Floats:
    from fastsvm._cli.folds import cross_predict  # whose threads are slow to import

    errors = np.abs(y - cross_predict(recipe, Data(X, y), min(_FOLDS, len(y))))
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


def _completed(svm: PlainSVM, recipe: Recipe, X: Any, y: Floats) -> PlainSVM:
    model = svm.model
    if svm.classes is not None:
        order = np.argsort(np.unique(y, return_index=True)[1])
        model = model._replace(order=np.array([1, 0]) if [*svm.classes] == [-1, 1] else order)
    elif recipe.probability and svm.kind in REGRESSORS:
        model = model._replace(calibration=_laplace_scale(recipe, X, y))
    elif recipe.probability:
        rows = NewRows(X, svm.packed(X.shape[1], recipe.device), recipe.settings.threads)
        model = model._replace(calibration=_density_marks(pair_values(model, rows).ravel()))
    return svm._replace(model=model)


def fit_for_file(recipe: Recipe, X: Any, y: Floats, shown: bool = False) -> Trained:
    """Orders classes as first seen, as LIBSVM does. Other models get any probability model."""
    with percentage_bar(recipe.kind, shown) as bar:
        settings = recipe.settings._replace(progress=bar, show_gap=bar and bar.show_gap)
        trained = Trainer(recipe, X, y).fit(recipe._replace(settings=settings))
        if bar:
            bar(1)
    if trained.warning:
        warnings.warn(trained.warning, stacklevel=1)
    return trained._replace(svm=_completed(trained.svm, recipe, X, y))
