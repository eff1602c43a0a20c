"""From flags to estimators and folds."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastsvm._cli.flags import shows_progress
from fastsvm._native import Floats
from fastsvm.io._header import KERNELS, MACHINES, MOST_INTEGER
from fastsvm.model_selection import KFold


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
            message = f"{options.training_file} has only one class"
            if options.command == "search":
                raise ValueError(f"{message}, so there is nothing to search for.")
            warnings.warn(f"{message}, which every row will get. -s 2 finds outliers", stacklevel=1)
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
