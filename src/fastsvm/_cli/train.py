"""`fastsvm train`."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np

from fastsvm import _devices
from fastsvm._cli import paths, verdicts
from fastsvm._cli.calibration import fit_for_file
from fastsvm._cli.data import first_index, kernel_values, read_training
from fastsvm._cli.flags import shows_progress
from fastsvm._cli.summary import summary
from fastsvm._cli.training import recipe_of
from fastsvm._csr import Csr
from fastsvm._files import writing
from fastsvm.io._model_writer import model_lines
from fastsvm.io._plain import CLASSIFIERS, KINDS, REGRESSORS


def _row_numbers(X: Csr, path: str) -> Any:
    numbers = X.with_width(1).toarray().ravel()
    if (wrong := numbers != numbers.round().clip(1, X.shape[1] - 1)).any():
        raise ValueError(
            f"{path}: row {wrong.argmax() + 1} must start with 0:its_number, from 1 to "
            f"{X.shape[1] - 1}, as the kernel is precomputed."
        )
    return numbers.astype(np.int32)


def run(options: Namespace) -> None:
    _devices.require(options.device)  # before a large file is read
    path, kind = options.training_file, KINDS[options.svm_type]
    data = read_training(options, kind, precomputed := options.kernel_type == 4)
    if precomputed:
        numbers = _row_numbers(data.X, path)
        K = kernel_values(data.X, path, int(numbers.max()))
        data = data._replace(X=K.take(numbers - 1, axis=1))
    encoder = data.encoder(data.X) if data.columns else None
    X, y = encoder.transform(data.X) if encoder else data.X, data.y
    start = 1 if encoder else first_index(options)
    gamma = options.gamma or 1 / max(X.shape[1] - 1 + start, 1)
    recipe = recipe_of(options, data, gamma, options.C, options.epsilon)
    if kind in CLASSIFIERS and not np.ptp(y):
        message = f"{path} has only one class, which every row will get. -s 2 finds outliers"
        warnings.warn(message, stacklevel=1)
    if options.folds:
        from fastsvm._cli.folds import cross_predict  # whose threads are slow to import

        predictions = cross_predict(recipe, data, options.folds, shows_progress(options))
        print(verdicts.cross_validation(kind in REGRESSORS, y, predictions))
        return
    output = options.model_file or paths.default_name(options, ".model")
    paths.refuse_overwriting([output], [path])
    with writing(output) as file:  # first, so that a bad name costs no fit
        svm = (trained := fit_for_file(recipe, X, y, shows_progress(options))).svm
        lines = [] if options.quiet else [*summary(trained, recipe, X, y)]
        if precomputed:
            svm = svm._replace(model=svm.model._replace(support=numbers[svm.model.support] - 1))
        if encoder:
            file.write(data.layout(options.target, encoder).line())
        file.writelines(model_lines(svm, start))
    if lines and kind in REGRESSORS and svm.model.calibration is not None:
        lines.append(verdicts.noise_model(svm.model.calibration))
    print(*lines, sep="\n", end="\n" * bool(lines))
