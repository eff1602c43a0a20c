"""`fastsvm predict`."""

from argparse import Namespace
from typing import IO, Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import gen_batches

from fastsvm import _devices
from fastsvm._cli import calibration, flags, paths, verdicts
from fastsvm._files import writing
from fastsvm._native import Floats
from fastsvm._progress import progress_bar
from fastsvm._svm.attributes import model_of
from fastsvm.io import read_data, read_model
from fastsvm.io._table import exact

_ROWS_AT_ONCE = 4096


def _predict(model: Any, X: Any, columns: bool) -> tuple[Floats, Floats]:
    """The labels, and any probabilities."""
    if columns and is_classifier(model):
        order = model_of(model).class_order
        probabilities = model.predict_proba(X)[:, order]
        return model.classes_[order][probabilities.argmax(axis=1)], probabilities
    if columns:
        inside = calibration.inlier_probabilities(model, X)
        return model.predict(X), np.column_stack([inside, 1 - inside])
    return model.predict(X), np.empty((X.shape[0], 0))


def _write(file: IO[str], model: Any, X: Any, options: Namespace) -> Floats:
    columns, predictions = options.probability and not is_regressor(model), []
    if columns and is_classifier(model):
        file.write(f"labels{exact(model.classes_[model_of(model).class_order])}\n")
    elif columns:
        file.write("label normal outlier\n")
    with progress_bar(
        total=X.shape[0], unit="row", disable=not flags.shows_progress(options)
    ) as bar:
        for batch in gen_batches(X.shape[0], _ROWS_AT_ONCE):
            labels, probabilities = _predict(model, X[batch], columns)
            layout = "%.17g" + " %g" * probabilities.shape[1]
            np.savetxt(file, np.column_stack([labels, probabilities]), layout)
            predictions.append(labels)
            bar.update(len(labels))
    return np.concatenate(predictions)


def run(options: Namespace) -> None:
    _devices.require(options.device)
    paths.refuse_overwriting([options.output_file], [options.test_file, options.model_file])
    model = read_model(options.model_file, zero_based=options.zero_based)
    model.n_jobs, model.device = options.threads, options.device
    calibrated = getattr(model, "probability", False) or model_of(model).calibration is not None
    if options.probability and not calibrated:
        raise ValueError(f"{options.model_file} has no probabilities. Train it with -b 1.")
    precomputed = model.kernel == "precomputed"
    X, y = read_data(options.test_file, zero_based=options.zero_based or precomputed)
    if precomputed:
        X = paths.kernel_values(X, options.test_file, int(model.support_.max(initial=0)) + 1)
    with writing(options.output_file) as file:
        predictions = _write(file, model, X, options)
    if options.quiet:
        return
    if calibrated and not options.probability:
        print("Model supports probability estimates, but disabled in prediction.")
    elif calibrated and is_regressor(model):
        print(calibration.noise_model(model))
    print(verdicts.verdict(is_regressor(model), y, predictions))
