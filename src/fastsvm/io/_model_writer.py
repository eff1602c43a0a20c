"""From a fitted estimator to a LIBSVM model file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from fastsvm._files import Name, writing
from fastsvm._svm.classifier import Classifier
from fastsvm._svm.ordering import Order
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


def file_order(model: Classifier) -> Order:
    """The places in `classes_` of the labels that a file lists."""
    return np.arange(len(model.classes_)) if model._class_order is None else model._class_order


def model_lines(model: Any, zero_based: bool = False) -> Iterator[str]:
    kind = next((name for name, make in MACHINES.items() if isinstance(model, make)), None)
    if kind is None:
        raise _refusal(
            f"a {type(model).__name__} of {type(model).__module__.partition('.')[0]}: only "
            "fastsvm's SVC, NuSVC, OneClassSVM, SVR and NuSVR (from_sklearn makes those), "
            "with no steps before them"
        )
    check_is_fitted(model)
    header = {"svm_type": kind} | _kernel_lines(model.kernel_)
    model._pack()  # which checks that its attributes still agree
    expansion, more = model._portable_expansion(), {}
    if isinstance(model, Classifier):
        order = file_order(model)
        expansion = expansion.reordered(order)
        more = {"label": _labels(model)[order]}
        if len(expansion.slopes) or (len(order) == 1 and model.probability):
            more |= {"probA": expansion.slopes, "probB": expansion.offsets}
        more |= {"nr_sv": expansion.counts}
    elif model._calibration is not None:
        more = {"prob_density_marks" if kind == "one_class" else "probA": model._calibration}
    total, vectors = len(expansion.support), expansion.vectors
    header |= {"nr_class": np.size(more["label"]) if "label" in more else 2, "total_sv": total}
    header |= {"rho": 0.0 - expansion.intercepts} | more
    if precomputed := isinstance(model.kernel_, str):
        vectors = sparse.csr_array(expansion.support[:, None] + 1.0)
    if vectors.shape[1] > MOST_FEATURES:
        raise _refusal(f"more than {MOST_FEATURES:,} features")
    for word, value in header.items():
        yield f"{word} {value}\n" if isinstance(value, str) else f"{word}{exact(value)}\n"
    yield "SV\n"
    yield from format_rows(expansion.coefficients.T, vectors, int(not (precomputed or zero_based)))


def write_model(path: Name, model: Any) -> None:
    """Write a fitted SVM as a LIBSVM model file, with every number exact.

    The file is written whole or not at all, and compressed if its name ends in .gz, .bz2 or .xz.

    Raises
    ------
    ValueError
        With the reason, if the format cannot hold the model: `SVDD`, a kernel beyond LIBSVM's five,
        labels that are not 32-bit integers, or `break_ties`.
    """
    with writing(path) as file:
        file.writelines(model_lines(model))
