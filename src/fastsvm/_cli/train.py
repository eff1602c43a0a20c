"""`fastsvm train`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from fastsvm import _devices
from fastsvm._cli import calibration, models, paths, verdicts
from fastsvm._core.model import moved_pairs
from fastsvm._core.pairs import all_pairs
from fastsvm._files import writing
from fastsvm._native import Floats
from fastsvm._svm.attributes import model_of
from fastsvm._svm.svc import SVC, NuSVC
from fastsvm._svm.svr import SVR, NuSVR
from fastsvm.io import read_data
from fastsvm.io._model_reader import with_one_class
from fastsvm.io._model_writer import model_lines
from fastsvm.model_selection import KFold, cv_error


def _row_numbers(X: Any, path: str) -> Any:
    numbers = X[:, [0]].toarray().ravel()
    if (wrong := numbers != numbers.round().clip(1, X.shape[1] - 1)).any():
        raise ValueError(
            f"{path}: row {wrong.argmax() + 1} must start with 0:its_number, from 1 to "
            f"{X.shape[1] - 1}, as the kernel is precomputed."
        )
    return numbers.astype(np.int32)


def _misclassified(model: Any, X: Any, y: Floats, folds: KFold) -> int:
    """A fold that trains on one class predicts it, as in LIBSVM."""
    classes, by_probability = np.unique(y), is_classifier(model) and model.probability

    def is_mixed(rows: Any) -> bool:
        return not is_classifier(model) or bool(np.ptp(y[rows]))

    def loss(truth: Floats, found: Any) -> Any:
        return truth != (classes[found.argmax(axis=1)] if by_probability else found)

    unmixed = [y[test] != y[train[0]] for train, test in folds.split(X, y) if not is_mixed(train)]
    wrong, rest = sum(map(np.count_nonzero, unmixed)), len(y) - sum(map(len, unmixed))
    if rest:
        cv = [split for split in folds.split(X, y) if is_mixed(split[0])] if unmixed else folds
        method = "predict_proba" if by_probability else "predict"
        estimate = cv_error(model, X, y, cv=cv, loss=loss, method=method, n_jobs=model.n_jobs)
        wrong += round(estimate.error * rest)
    return int(wrong)


def _cross_validate(model: Any, X: Any, y: Floats, count: int) -> str:
    folds = models.folds_for(model, count, y)
    if not is_regressor(model):
        right = len(y) - _misclassified(model, X, y, folds)
        return f"Cross Validation Accuracy = {100 * right / len(y):g}%"
    predictions: Any = cv_error(model, X, y, cv=folds, n_jobs=model.n_jobs).predictions
    error, correlation = verdicts.squared_error(y, predictions)
    return (
        f"Cross Validation Mean squared error = {error:g}\n"
        f"Cross Validation Squared correlation coefficient = {correlation:g}"
    )


def _problems(model: Any, y: Floats) -> Iterator[tuple[Any, float, Floats, Floats, int]]:
    """For each problem in the file's order: certificate, rho, nonzero alpha, bounds and rows."""
    fitted, certificate = model_of(model), model.certificate_
    alpha, C = np.abs(fitted.coefficients), getattr(model, "C", 1)
    if not is_classifier(model):
        yield certificate, -fitted.intercepts[0], alpha[0], np.full(alpha.size, C), len(y)
        return
    groups = np.split(alpha, np.cumsum(fitted.counts)[:-1], axis=1)
    sizes, pairs = np.unique(y, return_counts=True)[1], all_pairs(len(groups))
    for pair, sign in zip(*moved_pairs(fitted.class_order), strict=True):
        first, second = own = pairs[pair]
        values = np.concatenate([groups[first][second - 1], groups[second][first]])
        bounds = np.repeat(C * model.class_weight_[own], fitted.counts[own])
        part, rho = (certificate.parts or [certificate])[pair], -sign * fitted.intercepts[pair]
        yield part, rho, values[values > 0], bounds[values > 0], sizes[own].sum()


def _summary(model: Any, X: Any, y: Floats) -> Iterator[str]:
    for part, rho, alpha, bounds, rows in _problems(model, y):
        yield f"optimization finished, #iter = {part.n_iter}"
        if isinstance(model, NuSVC):
            bounds = np.full(len(alpha), C := alpha.sum() / (model.nu * rows))
            yield f"C = {C:f}"
        elif isinstance(model, SVC | SVR) and len(set(bounds.tolist())) == 1:
            yield f"nu = {alpha.sum() / (bounds[0] * rows):f}"
        elif isinstance(model, NuSVR) and len(free := model.support_[alpha < bounds]):
            yield f"epsilon = {np.abs(y[free] - model.predict(X[free])).mean():f}"
        yield f"obj = {0.0 - part.dual_objective:f}, rho = {rho:f}"
        yield f"nSV = {len(alpha)}, nBSV = {np.count_nonzero(alpha >= bounds * (1 - 1e-12))}"
    if is_classifier(model):
        yield f"Total nSV = {len(model.support_)}"


def run(options: Namespace) -> None:
    _devices.require(options.device)  # before a large file is read
    path, precomputed = options.training_file, options.kernel_type == 4
    X, y = read_data(path, zero_based=options.zero_based or precomputed)
    options.gamma = options.gamma or 1 / max(X.shape[1] - options.zero_based, 1)
    if precomputed:
        numbers = _row_numbers(X, path)
        X = paths.kernel_values(X, path, int(numbers.max()))[:, numbers - 1]
    model = models.unfitted(options, y)
    if options.folds:
        with models.blaming_folds():
            print(_cross_validate(model, X, y, options.folds))
        return
    output = options.model_file or paths.default_name(options, ".model")
    paths.refuse_overwriting([output], [path])
    with writing(output) as file:  # first, so that a bad name costs no fit
        if is_classifier(model) and not np.ptp(y):
            with_one_class(model, int(y[0]), X.shape[1])
        else:
            calibration.complete(model.fit(X, y), X, y, options.probability)
        lines = [] if options.quiet else list(_summary(model, X, y))
        if precomputed:
            model.support_, model.n_features_in_ = numbers[model.support_] - 1, int(numbers.max())
        file.writelines(model_lines(model, options.zero_based))
    if lines and options.probability and is_regressor(model):
        lines.append(calibration.noise_model(model))
    print(*lines, sep="\n", end="\n" * bool(lines))
