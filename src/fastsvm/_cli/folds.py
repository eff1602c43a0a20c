"""Each row's prediction by a model that was fitted without it."""

import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastsvm._cli.data import Data
from fastsvm._cli.training import Recipe, Trainer
from fastsvm._core.evaluation import NewRows
from fastsvm._core.fitting import NOTHING, Start
from fastsvm._core.leave_one_out import held_out_labels
from fastsvm._native import Floats
from fastsvm._progress import counter
from fastsvm.io._plain import CLASSIFIERS


def plan(kind: str, count: int, y: Floats) -> tuple[int, bool]:
    """How many folds there can be, and whether to stratify them."""
    if count > len(y):
        warnings.warn("there are more folds than rows, so each row is a fold", stacklevel=1)
    if len(y) < 2:
        raise ValueError("Cross-validation needs at least 2 rows.")
    sizes = np.unique(y, return_counts=True)[1]
    if (stratify := kind in CLASSIFIERS and sizes.max() >= count) and sizes.min() < count:
        message = (
            f"a class has only {sizes.min()} row(s), so some of the {count} folds hold none out"
        )
        warnings.warn(message, stacklevel=1)
    return min(count, len(y)), bool(stratify)


def held_out_rows(y: Floats, count: int, stratify: bool) -> list[Any]:
    """The same as those of `KFold(count, stratify=stratify)`, which a search uses."""
    random = np.random.RandomState(0)
    if not stratify:
        return [*map(np.sort, np.array_split(random.permutation(len(y)), count))]
    _, firsts, labels = np.unique(y, return_index=True, return_inverse=True)
    folds, dealt = np.empty(len(y), int), 0
    for label in firsts.argsort():
        rows = np.flatnonzero(labels == label)
        folds[rows] = random.permutation(np.sort(np.arange(dealt, dealt + len(rows)) % count))
        dealt += len(rows)
    return [np.flatnonzero(folds == fold) for fold in range(count)]


@contextmanager
def blaming_folds() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in a fold, which lacks some of the rows: {error}") from error


def _leave_one_out(trainer: Trainer, predictions: Floats) -> tuple[list[Any], Start]:
    """Fills in what the solution on all rows proves. Gives the other rows, and a start for them."""
    recipe, y = trainer.recipe, trainer.y
    rest, sizes = np.arange(len(y)), np.unique(y, return_counts=True)[1]
    if recipe.kind in CLASSIFIERS and len(sizes) == 1:
        return [*rest[:, None]], NOTHING
    if recipe.kind == "c_svc" and not recipe.probability:
        formulation, matrix, classes = trainer.state(recipe, np.ones(len(y)))
        labels, known = held_out_labels(formulation, matrix, recipe.settings.restarted())
        predictions[known], rest = classes[labels[known]], rest[~known]
    if not len(rest) or (recipe.kind in CLASSIFIERS and sizes.min() == 1):
        return [*rest[:, None]], NOTHING  # a fold that lacks a class has other pairs
    whole = trainer.fit(recipe._replace(probability=False))
    return [*rest[:, None]], Start(whole.svm.model.by_row(len(y))) if whole.is_unique else NOTHING


class _StoppedError(Exception):
    """Another fold has failed, or the user has interrupted."""


def cross_predict(recipe: Recipe, data: Data, count: int, shown: bool = False) -> Floats:
    """A table is encoded anew in each fold. With probabilities, the likeliest class wins."""
    (count, stratify), y = plan(recipe.kind, count, data.y), data.y
    shared = None if data.columns else Trainer(recipe, data.X, y, shares=True)
    predictions, stopped = np.empty(len(y)), threading.Event()
    if shared and count == len(y):
        with blaming_folds():
            folds, start = _leave_one_out(shared, predictions)
    else:
        folds, start = held_out_rows(y, count, stratify), NOTHING

    def poll(_: float) -> None:
        if stopped.is_set():
            raise _StoppedError

    workers = max(min(recipe.settings.threads, len(folds)), 1)
    own = recipe.shared_by(workers)
    uses = len(folds) if shared else 1
    own = own._replace(settings=own.settings._replace(progress=poll, uses=uses))

    def run(rows: Any) -> str:
        trainer = shared or Trainer(
            own, data.encoder(np.delete(data.X, rows, axis=0)).transform(data.X), y
        )
        svm = (trained := trainer.fit(own, rows, start)).svm
        packed = svm.packed(trainer.X.shape[1], own.device)
        new = NewRows(trainer.X[rows], packed, own.settings.threads)
        found = svm.likeliest(new)[0] if svm.has_probabilities else svm.predict(new, on_edge=1)
        predictions[rows] = found
        return trained.warning

    pool, failures = ThreadPoolExecutor(workers), []
    try:
        with counter(len(folds), "fit", shown) as done, blaming_folds():
            for warning in pool.map(run, folds):
                failures += [warning] * bool(warning)
                done(1)
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
    if failures:
        warnings.warn(f"in {len(failures)} of {count} folds: {failures[0]}", stacklevel=1)
    return predictions
