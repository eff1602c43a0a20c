"""The lines that report on predictions, as LIBSVM's programs print them."""

import numpy as np

from fastsvm._native import Floats


def squared_error(y: Floats, predictions: Floats) -> tuple[float, float]:
    """Its mean, and the squared correlation."""
    with np.errstate(all="ignore"):
        a, b = y - y.mean(), predictions - predictions.mean()
        return float(np.mean((y - predictions) ** 2)), float((a @ b) ** 2 / (a @ a) / (b @ b))


def noise_model(scales: Floats) -> str:
    return (
        "Prob. model for test data: target value = predicted value + z,\n"
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={scales[0]:g}"
    )


def cross_validation(regresses: bool, y: Floats, predictions: Floats) -> str:
    if not regresses:
        return f"Cross Validation Accuracy = {100 * np.count_nonzero(y == predictions) / len(y):g}%"
    error, correlation = squared_error(y, predictions)
    return (
        f"Cross Validation Mean squared error = {error:g}\n"
        f"Cross Validation Squared correlation coefficient = {correlation:g}"
    )


def verdict(regresses: bool, y: Floats, predictions: Floats) -> str:
    """Of the rows whose y is not NaN."""
    y, predictions = y[~np.isnan(y)], predictions[~np.isnan(y)]
    if regresses:
        error, correlation = squared_error(y, predictions)
        return (
            f"Mean squared error = {error:g} (regression)\n"
            f"Squared correlation coefficient = {correlation:g} (regression)"
        )
    right = np.count_nonzero(y == predictions)
    return f"Accuracy = {right / len(y) * 100:g}% ({right}/{len(y)}) (classification)"
