"""From flags and files to estimators and folds, and the lines that report on predictions."""

import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastsvm._native import Floats
from fastsvm._resources import check_memory
from fastsvm.io._header import KERNELS, MACHINES, MOST_INTEGER
from fastsvm.model_selection import KFold


def shows_progress(options: Namespace) -> bool:
    return sys.stderr.isatty() and not options.quiet


def beside_user(options: Namespace, suffix: str) -> str:
    return Path(options.training_file).name + suffix


def refuse_overwriting(outputs: list[Any], inputs: list[Any]) -> None:
    seen = {os.path.realpath(name) for name in inputs if name}
    for name in filter(None, outputs):
        if os.path.realpath(name) in seen and (os.path.isfile(name) or not os.path.exists(name)):
            raise ValueError(f"{name} is named twice, and would be overwritten.")
        seen.add(os.path.realpath(name))


def unfitted(options: Namespace, y: Floats) -> Any:
    model = list(MACHINES.values())[options.svm_type]()
    given = vars(options) | {
        "kernel": list(KERNELS.values())[options.kernel_type][0],
        "shrinking": bool(options.shrinking),
        "probability": bool(options.probability),
        "n_jobs": options.threads,
        "verbose": shows_progress(options),
    }
    model.set_params(**{name: given[name] for name in given.keys() & model.get_params()})
    if is_classifier(model):
        if (wrong := y != y.round().clip(-MOST_INTEGER - 1, MOST_INTEGER)).any():
            raise ValueError(
                f"{options.training_file}: the label {y[wrong][0]:.15g} is no 32-bit integer, as a "
                "class must be. For regression, use -s 3."
            )
        if (y == y[0]).all():
            raise ValueError(f"{options.training_file}: it has only one class. For that, use -s 2.")
    if options.weights and options.svm_type == 0:
        model.class_weight = dict.fromkeys(np.unique(y).tolist(), 1.0)
        for label, weight in options.weights:
            if label in model.class_weight:
                model.class_weight[label] *= weight
            else:
                warnings.warn(
                    f"class label {label:g} specified in weight is not found", stacklevel=1
                )
    return model


def order_as_seen(model: Any, y: Floats) -> None:
    """LIBSVM's order, on which its files' signs and columns depend."""
    if is_classifier(model):
        order = np.argsort(np.unique(y, return_index=True)[1])
        model._class_order = np.array([1, 0]) if model.classes_.tolist() == [-1, 1] else order


def folds_for(model: Any, count: int, y: Floats) -> KFold:
    if count > len(y):
        warnings.warn("there are more folds than rows, so each row is a fold", stacklevel=1)
    stratify = is_classifier(model) and np.unique(y, return_counts=True)[1].max() >= count
    return KFold(min(count, len(y)), stratify=bool(stratify))


@contextmanager
def blaming_folds() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in a fold, which lacks some of the rows: {error}") from error


def kernel_values(X: Any, path: str, needed: Any) -> Floats:
    """The columns of a precomputed kernel's file for some training rows, numbered from 1."""
    if len(needed) and needed.max() >= X.shape[1]:
        raise ValueError(
            f"{path}: its rows have {X.shape[1] - 1} kernel values, but training row "
            f"{needed.max()} is needed."
        )
    check_memory(X.shape[0] * X.shape[1], f"The matrix of {path}", "Is it a precomputed kernel's?")
    return np.asarray(X.toarray()[:, needed])


def squared_error(y: Floats, predictions: Floats) -> tuple[float, float]:
    """Its mean, and the squared correlation."""
    a, b = y - y.mean(), predictions - predictions.mean()
    with np.errstate(all="ignore"):
        return float(np.mean((y - predictions) ** 2)), float((a @ b) ** 2 / (a @ a) / (b @ b))


def verdict(regresses: bool, y: Floats, predictions: Floats) -> str:
    if regresses:
        error, correlation = squared_error(y, predictions)
        return (
            f"Mean squared error = {error:g} (regression)\n"
            f"Squared correlation coefficient = {correlation:g} (regression)"
        )
    right = np.count_nonzero(y == predictions)
    return f"Accuracy = {right / len(y) * 100:g}% ({right}/{len(y)}) (classification)"
