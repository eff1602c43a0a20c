"""From a model file to a plain model."""

import warnings
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastsvm._core.model import Model
from fastsvm._core.pairs import MAX_CLASSES
from fastsvm._files import Name, reading
from fastsvm.io._header import TABLE_WORD, Header
from fastsvm.io._lines import read_rows
from fastsvm.io._plain import (
    CLASSIFIERS,
    DENSITY_MARKS,
    KERNELS,
    KINDS,
    MOST_INTEGER,
    TOL,
    PlainKernel,
    PlainSVM,
    of_one_class,
)

if TYPE_CHECKING:
    from fastsvm.io._tables.layout import Layout

_ENOUGH_TO_COMPARE = 10  # vectors: among fewer, the last is often the shortest by chance


class ModelFile(NamedTuple):
    svm: PlainSVM
    layout: "Layout | None"  # of the table that it was fitted to
    ranges: list[str]  # the lines of those by which a search scaled its rows


def _kernel(header: Header) -> PlainKernel:
    name, values = header.choice("kernel_type", KERNELS), {}
    for word in KERNELS[name][1]:
        read = header.integers if word == "degree" else header.numbers
        values[word] = read(word, **{} if word == "coef0" else {"least": 0}).item()
    return PlainKernel(name, **values)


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
    last_columns = np.append([-1], vectors.indices)[vectors.indptr[1:]]
    last_columns[np.diff(vectors.indptr) == 0] = -1
    return len(last_columns) > _ENOUGH_TO_COMPARE and last_columns[-1] < last_columns[:-1].min()


def _as_listed(
    file: IO[str], header: Header, width: int | None, first_index: int, notes: list[str]
) -> PlainSVM:
    kernel, kind = _kernel(header), header.choice("svm_type", KINDS)
    classes, total = header.integers("nr_class").item(), header.integers("total_sv").item()
    classifies, precomputed = kind in CLASSIFIERS, kernel.is_precomputed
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
        notes=notes,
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
            stacklevel=4,
        )
    support = _row_numbers(header, vectors, width) if precomputed else np.arange(total)
    model = Model(support, counts, coefficients.T.copy(), intercepts, TOL, **sigmoids)
    model = model._replace(present=np.ones(len(counts), bool))
    return PlainSVM(kind, kernel, model, None if precomputed else vectors.only(vectors.data != 0))


def _with_classes(svm: PlainSVM, header: Header) -> PlainSVM:
    """Sorted, with the file's order kept for ties."""
    labels = header.integers("label", len(svm.model.counts), -MOST_INTEGER - 1)
    if len(labels) == 1:
        return of_one_class(svm.kind, svm.kernel, labels[0], svm.vectors)
    classes, order, places = np.unique(labels, return_index=True, return_inverse=True)
    if len(order) < len(labels):
        raise header.error("a label stands twice", "label")
    model = svm.model.reordered(order)._replace(order=places)
    vectors = None if svm.vectors is None else svm.vectors[model.support]
    return svm._replace(model=model, vectors=vectors, classes=classes)


def _layout(header: Header) -> "Layout | None":
    if header.layout is None:
        return None
    from fastsvm.io._tables.layout import Layout  # which a LIBSVM file need not wait for

    try:
        return Layout.from_json(header.layout)
    except ValueError as error:
        raise header.error(str(error), TABLE_WORD) from None


def read_model_file(path: Name, width: int | None, first_index: int) -> ModelFile:
    with reading(path) as file:
        header, notes = Header(file, path), list[str]()
        if layout := _layout(header):
            width, first_index = layout.encoding.width, 1
        svm = _as_listed(file, header, width, first_index, notes)
    word = "prob_density_marks" if svm.kind == "one_class" else "probA"
    if svm.kind in CLASSIFIERS:
        svm = _with_classes(svm, header)
    elif word in header:
        calibration = header.numbers(word, DENSITY_MARKS if svm.kind == "one_class" else 1)
        svm = svm._replace(model=svm.model._replace(calibration=calibration))
    if layout:
        numbers = [] if svm.classes is None else svm.classes.tolist()
        if svm.kernel.is_precomputed or numbers != [*range(len(layout.labels))]:
            raise header.error("the table's description does not match the model", TABLE_WORD)
    return ModelFile(svm._replace(has_probabilities=word in header), layout, notes)
