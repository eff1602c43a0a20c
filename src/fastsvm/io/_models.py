"""Between fitted estimators and LIBSVM's model files."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastsvm._core.model import Model
from fastsvm._csr import in_scipy
from fastsvm._files import Name, writing
from fastsvm._svm.attributes import checked_model, checked_vectors, with_sigmoids
from fastsvm._svm.classifier import Classifier
from fastsvm._svm.novelty import OneClassSVM
from fastsvm._svm.svc import SVC, NuSVC
from fastsvm._svm.svr import SVR, NuSVR
from fastsvm.io._data import check_base, check_width
from fastsvm.io._model_reader import read_model_file
from fastsvm.io._model_writer import model_lines, refusal
from fastsvm.io._plain import KERNELS, KINDS, MOST_INTEGER, PlainKernel, PlainSVM
from fastsvm.kernels import RBF, Linear, Polynomial, Sigmoid
from fastsvm.kernels._resolve import named

MACHINES: dict[str, Any] = dict(zip(KINDS, (SVC, NuSVC, OneClassSVM, SVR, NuSVR), strict=True))
_NAMES = {Linear: "linear", Polynomial: "polynomial", RBF: "rbf", Sigmoid: "sigmoid"}


def adopt(
    svm: Any, kernel: Any, gamma: float, model: Model, vectors: Any, width: int | None
) -> Any:
    """Makes an estimator hold a model that was fitted elsewhere, and so has no certificate."""
    svm.kernel_, svm.gamma_, svm.shape_fit_ = kernel, gamma, vectors.shape
    if width is not None:
        svm.n_features_in_ = width
    if isinstance(svm, Classifier):
        svm.class_weight_ = np.ones(len(model.counts))
    svm._keep(model._replace(present=np.ones(len(model.counts), bool)), vectors, {})
    return svm


def _estimator_of(plain: PlainSVM, width: int | None) -> Any:
    name, gamma, coef0, degree = plain.kernel
    svm = MACHINES[plain.kind](kernel=KERNELS[name][0], **plain.kernel.parameters)
    if plain.classes is not None:
        svm.classes_, svm.probability = plain.classes, plain.has_probabilities
    vectors = np.empty((0, 0)) if plain.vectors is None else in_scipy(plain.vectors)
    return adopt(svm, named(svm.kernel, gamma, coef0, degree), gamma, plain.model, vectors, width)


def read_model(path: Name, *, n_features: int | None = None, zero_based: bool = False) -> Any:
    """Read a LIBSVM model file, as an estimator that predicts what LIBSVM does from it.

    The file holds no C, nu or training rows, so those parameters have their defaults, and
    `certificate_` is None. `classes_` is sorted, but ties go by the file's order. A model of one
    class gives that class to every row.

    Parameters
    ----------
    path : str or path
        A name that ends in .gz, .bz2 or .xz is decompressed.
    n_features : int, default=None
        The width that the model will insist on; for a precomputed kernel, the training rows. With
        None it takes any, as LIBSVM does: what a row lacks is 0, and what it adds counts.
    zero_based : bool, default=False
        Whether indices start at 0, as they do if its training file's did.

    Returns
    -------
    SVC, NuSVC, OneClassSVM, SVR or NuSVR
        Or for a model that a command fitted to a table, a Pipeline that takes data frames and ends
        in one of those. The two options do not apply to it.

    Raises
    ------
    ValueError
        With the file, the line and the cause, if it is truncated or inconsistent.
    """
    width = check_width(n_features)
    plain, layout, _ = read_model_file(path, width, check_base(zero_based))
    if layout is None:
        return _estimator_of(plain, width)
    from sklearn.pipeline import Pipeline  # which is slow to import

    from fastsvm.io._tables.labelled import typed
    from fastsvm.io._tables.step import TableEncoder

    if plain.classes is not None:
        plain = plain._replace(classes=typed(layout.labels)[plain.classes])
    svm = _estimator_of(plain, layout.encoding.width)
    return Pipeline([("table", TableEncoder(layout.to_json())), ("svm", svm)])


def _plain_kernel(kernel: Any) -> PlainKernel:
    name = "precomputed" if isinstance(kernel, str) else _NAMES.get(type(kernel))
    if name is None:
        raise refusal(f"the kernel {kernel!r:.200}: it has only {', '.join(KERNELS)}")
    if name == "rbf":
        return PlainKernel(name, kernel._gamma())
    return PlainKernel(name, **{word: getattr(kernel, word) for word in KERNELS[name][1]})


def _labels(model: Classifier) -> Any:
    labels = model.classes_
    labels = np.array(labels.tolist()) if labels.dtype == object else labels
    for label in labels.tolist():
        if labels.dtype.kind not in "iuf" or not (
            -MOST_INTEGER - 1 <= label <= MOST_INTEGER and label == int(label)
        ):
            raise refusal(f"the label {label!r}: its labels are 32-bit integers")
    if model.break_ties and len(labels) > 2:
        raise refusal("break_ties=True: it gives a tie to the earlier class")
    if len(model.probA_) and not model._present.all():
        raise refusal("probabilities for a class that had no weight")
    return labels.astype(np.int64)


def _plain_of(svm: Any) -> PlainSVM:
    kind = next((name for name, make in MACHINES.items() if isinstance(svm, make)), None)
    if kind is None:
        raise refusal(
            f"a {type(svm).__name__} of {type(svm).__module__.partition('.')[0]}: only "
            "fastsvm's SVC, NuSVC, OneClassSVM, SVR and NuSVR (from_sklearn makes those), "
            "with no steps before them"
        )
    check_is_fitted(svm)
    kernel, model, vectors = _plain_kernel(svm.kernel_), checked_model(svm), checked_vectors(svm)
    svm._packed.of(svm)  # which checks the vectors against the kernel
    plain = PlainSVM(kind, kernel, model, None if kernel.is_precomputed else vectors)
    if not isinstance(svm, Classifier):
        return plain
    model, classes = with_sigmoids(svm, model), _labels(svm)
    has_sigmoids = bool(len(model.slopes) or (len(classes) == 1 and svm.probability))
    return plain._replace(model=model, classes=classes, has_probabilities=has_sigmoids)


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
        file.writelines(model_lines(_plain_of(model)))
