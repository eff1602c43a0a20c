"""From a LIBSVM model file to a fitted estimator."""

import warnings
from typing import IO, Any

import numpy as np
from scipy.sparse import csr_array

from fastsvm._core.model import Model
from fastsvm._files import Name, reading
from fastsvm._svm.classifier import Classifier
from fastsvm._svm.novelty import OneClassSVM
from fastsvm._targets import MAX_CLASSES
from fastsvm.io._data import check_base, check_width
from fastsvm.io._header import DENSITY_MARKS, KERNELS, MACHINES, MOST_INTEGER, Header
from fastsvm.io._table import read_rows
from fastsvm.kernels._resolve import named

_ENOUGH_TO_COMPARE = 10  # vectors: among fewer, the last is often the shortest by chance


def _unfitted(header: Header) -> Any:
    kernel, words = header.choice("kernel_type", KERNELS)
    model = header.choice("svm_type", MACHINES)(kernel=kernel)
    for word in words:
        read = header.integers if word == "degree" else header.numbers
        setattr(model, word, read(word, **{} if word == "coef0" else {"least": 0}).item())
    return model


def _row_numbers(header: Header, pairs: Any, width: int | None) -> Any:
    """A precomputed kernel's vector is its number among the training rows, from 1."""
    numbers, most = pairs.data, width or MOST_INTEGER
    if pairs.indices.any() or (np.diff(pairs.indptr) != 1).any():
        raise header.error("each vector of a precomputed kernel must be just 0:its_row_number")
    if (wrong := numbers != numbers.round().clip(1, most)).any():
        raise header.error(f"the row number {numbers[wrong][0]:g} is not one from 1 to {most:,}")
    return numbers.astype(np.int32) - 1


def _ends_early(vectors: Any) -> bool:
    """Whether the last vector stops before all others do, which suggests that the file was cut."""
    last_columns = np.append(-1, vectors.indices)[vectors.indptr[1:]]
    last_columns[np.diff(vectors.indptr) == 0] = -1
    return len(last_columns) > _ENOUGH_TO_COMPARE and last_columns[-1] < last_columns[:-1].min()


def _model_and_vectors(
    file: IO[str], header: Header, svm: Any, width: int | None, first_index: int
) -> tuple[Model, Any]:
    classes, total = header.integers("nr_class").item(), header.integers("total_sv").item()
    classifies, precomputed = isinstance(svm, Classifier), svm.kernel == "precomputed"
    least, most = (1, MAX_CLASSES) if classifies else (2, 2)
    if not least <= classes <= most:
        wanted = f"from {least} to {most:,}" if classifies else "2"
        raise header.error(f"nr_class is {classes}, and must be {wanted}", "nr_class")
    if classes == 1 and total:
        raise header.error(f"total_sv is {total}, but one class has no vectors", "total_sv")
    counts = header.integers("nr_sv", classes) if classifies else np.array([total])
    if counts.sum() != total:
        raise header.error(f"nr_sv adds up to {counts.sum()}, but total_sv is {total}", "nr_sv")
    pairs = classes * (classes - 1) // 2
    intercepts = 0.0 - header.numbers("rho", pairs)
    has_sigmoids = classifies and ("probA" in header or "probB" in header)
    words = {"slopes": "probA", "offsets": "probB"} if has_sigmoids else {}
    sigmoids = {name: header.numbers(word, pairs) for name, word in words.items()}

    coefficients, vectors, ended = read_rows(
        file,
        header.path,
        leading=max(classes - 1, 1),
        first_index=0 if precomputed else first_index,
        width=None if precomputed else width,
        lines_before=header.lines,
        zero_advice="If its training file's did, use zero_based=True (in a command, --zero-based)",
    )
    if len(coefficients) != total:
        cause = f"total_sv is {total}, but {len(coefficients)} vectors follow"
        raise header.error(
            cause + ": the file is truncated" * (len(coefficients) < total), "total_sv"
        )
    if not ended and _ends_early(vectors):
        warnings.warn(
            f"{header.path} may be truncated: no newline ends it, and its last vector stops at an "
            "earlier feature than any other does. If it is whole, add the newline.",
            stacklevel=3,
        )
    support = _row_numbers(header, vectors, width) if precomputed else np.arange(total)
    vectors.eliminate_zeros()
    vectors = np.empty((0, 0)) if precomputed else vectors
    return Model(support, counts, coefficients.T.copy(), intercepts, svm.tol, **sigmoids), vectors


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


def _adopt(svm: Any, model: Model, vectors: Any, width: int | None) -> Any:
    gamma = 0.0 if isinstance(svm.gamma, str) else svm.gamma
    return adopt(svm, named(svm.kernel, gamma, svm.coef0, svm.degree), gamma, model, vectors, width)


def with_one_class(svm: Any, label: int, width: int | None = None) -> Any:
    """Makes a classifier what LIBSVM trains on rows of one class, which `fit` refuses.

    It has no vectors, and one positive intercept, which votes for that class against nothing.
    """
    model = Model(np.empty(0, int), np.zeros(1, int), np.empty((1, 0)), np.ones(1), svm.tol)
    vectors = np.empty((0, 0)) if svm.kernel == "precomputed" else csr_array((0, width or 1))
    svm.classes_ = np.array([label], np.int64)
    return _adopt(svm, model, vectors, width)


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

    Raises
    ------
    ValueError
        With the file, the line and the cause, if it is truncated or inconsistent.
    """
    width, first_index = check_width(n_features), check_base(zero_based)
    with reading(path) as file:
        svm = _unfitted(header := Header(file, path))
        model, vectors = _model_and_vectors(file, header, svm, width, first_index)
    if isinstance(svm, Classifier):
        labels = header.integers("label", len(model.counts), -MOST_INTEGER - 1)
        svm.probability = "probA" in header
        if len(labels) == 1:
            return with_one_class(svm, labels[0], width)
        svm.classes_, order, places = np.unique(labels, return_index=True, return_inverse=True)
        if len(order) < len(labels):
            raise header.error("a label stands twice", "label")
        model = model.reordered(order)._replace(order=places)
        vectors = vectors if svm.kernel == "precomputed" else vectors[model.support]
    elif isinstance(svm, OneClassSVM) and "prob_density_marks" in header:
        model = model._replace(calibration=header.numbers("prob_density_marks", DENSITY_MARKS))
    elif not isinstance(svm, OneClassSVM) and "probA" in header:
        model = model._replace(calibration=header.numbers("probA"))
    return _adopt(svm, model, vectors, width)
