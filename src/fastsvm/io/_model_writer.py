"""From a fitted estimator to a LIBSVM model file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastsvm._core.model import Model
from fastsvm._core.pairs import all_pairs
from fastsvm._files import Name, writing
from fastsvm._svm.attributes import checked_model, checked_vectors, with_sigmoids
from fastsvm._svm.classifier import Classifier
from fastsvm.io._header import KERNELS, MACHINES, MOST_INTEGER
from fastsvm.io._table import MOST_FEATURES, exact, format_rows
from fastsvm.kernels import RBF, Linear, Polynomial, Sigmoid

_NAMES = {Linear: "linear", Polynomial: "polynomial", RBF: "rbf", Sigmoid: "sigmoid"}


def _refusal(reason: str) -> ValueError:
    return ValueError(f"A LIBSVM model file cannot hold {reason}. Pickle can hold any model.")


def _kernel_lines(kernel: Any) -> dict[str, Any]:
    name = "precomputed" if isinstance(kernel, str) else _NAMES.get(type(kernel))
    if name is None:
        raise _refusal(f"the kernel {kernel!r:.200}: it has only {', '.join(KERNELS)}")
    values = {word: getattr(kernel, word) for word in KERNELS[name][1]}
    return {"kernel_type": name} | ({"gamma": kernel._gamma()} if name == "rbf" else values)


def _labels(model: Classifier) -> Any:
    labels = model.classes_
    labels = np.array(labels.tolist()) if labels.dtype == object else labels
    for label in labels.tolist():
        if labels.dtype.kind not in "iuf" or not (
            -MOST_INTEGER - 1 <= label <= MOST_INTEGER and label == int(label)
        ):
            raise _refusal(f"the label {label!r}: its labels are 32-bit integers")
    if model.break_ties and len(labels) > 2:
        raise _refusal("break_ties=True: it gives a tie to the earlier class")
    if len(model.probA_) and not model._present.all():
        raise _refusal("probabilities for a class that had no weight")
    return labels.astype(np.int64)


def _as_listed(svm: Any) -> tuple[Model, Any]:
    """The model, and the vectors that its `support` names.

    LIBSVM only adds up kernel values, and those of raw columns would cancel. So such a model's
    only vectors are the pairs' own w, each in its first class.
    """
    model, vectors = checked_model(svm), checked_vectors(svm)
    svm._packed.of(svm)  # which checks the vectors against the kernel
    if isinstance(svm.kernel_, str):
        return model._replace(support=np.arange(len(model.support))), model.support[:, None] + 1.0
    if model.linear.is_empty or not isinstance(svm.kernel_, Linear):
        return model._replace(support=np.arange(len(model.support))), vectors
    first, second = all_pairs(max(len(model.counts), 2)).T
    support, counts = np.arange(len(first)), np.bincount(first, minlength=len(model.counts))
    coefficients = np.zeros((len(model.coefficients), len(first)))
    coefficients[second - 1, support] = 1
    listed = model._replace(support=support, counts=counts, coefficients=coefficients)
    return listed, svm._weights(model)


def model_lines(svm: Any, zero_based: bool = False) -> Iterator[str]:
    kind = next((name for name, make in MACHINES.items() if isinstance(svm, make)), None)
    if kind is None:
        raise _refusal(
            f"a {type(svm).__name__} of {type(svm).__module__.partition('.')[0]}: only "
            "fastsvm's SVC, NuSVC, OneClassSVM, SVR and NuSVR (from_sklearn makes those), "
            "with no steps before them"
        )
    check_is_fitted(svm)
    header = {"svm_type": kind} | _kernel_lines(svm.kernel_)
    (model, vectors), more = _as_listed(svm), {}
    if isinstance(svm, Classifier):
        order = model.class_order
        model = with_sigmoids(svm, model).reordered(order)
        more = {"label": _labels(svm)[order]}
        if len(model.slopes) or (len(order) == 1 and svm.probability):
            more |= {"probA": model.slopes, "probB": model.offsets}
        more |= {"nr_sv": model.counts}
    elif model.calibration is not None:
        more = {"prob_density_marks" if kind == "one_class" else "probA": model.calibration}
    header |= {"nr_class": len(more["label"]) if "label" in more else 2}
    header |= {"total_sv": len(model.support), "rho": 0.0 - model.intercepts} | more
    vectors, precomputed = vectors[model.support], isinstance(svm.kernel_, str)
    if vectors.shape[1] > MOST_FEATURES:
        raise _refusal(f"more than {MOST_FEATURES:,} features")
    for word, value in header.items():
        yield f"{word} {value}\n" if isinstance(value, str) else f"{word}{exact(value)}\n"
    yield "SV\n"
    yield from format_rows(model.coefficients.T, vectors, int(not (precomputed or zero_based)))


def write_model(path: Name, model: Any) -> None:
    """Write a fitted SVM as a LIBSVM model file, with every number exact.

    The file is written whole or not at all, and compressed if its name ends in .gz, .bz2 or .xz.

    Raises
    ------
    ValueError
        With the reason, if the format cannot hold the model: `LinearSVC`, `LinearSVR`, `SVDD`, a
        kernel beyond LIBSVM's five, labels that are not 32-bit integers, or `break_ties`.
    """
    with writing(path) as file:
        file.writelines(model_lines(model))
