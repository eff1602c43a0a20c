"""A fitted model's support vectors, packed for the core once, or again if they are replaced."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastsvm._containers import shape_of
from fastsvm._core.programs.program import Program
from fastsvm._native import Floats, Gram, Indices
from fastsvm._sparse import check_indices, freeze, with_parts
from fastsvm._svm.linear_model import Digits
from fastsvm._svm.pairs import class_starts
from fastsvm._validation import check_kept, check_matrix
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._resolve import as_object, form_of, is_precomputed, snapshot

_ANY_WIDTH = 2**31 - 1  # of sparse rows, whose empty columns cost nothing
_NOISE_SHARE = 0.01


def takes_any_width(model: Any) -> bool:
    """As one from a LIBSVM file, which does not state its own."""
    has_columns = form_of(model.kernel_) in ("vectors", "precomputed")
    return has_columns and not hasattr(model, "n_features_in_")


def _widened(rows: Any) -> Any:
    if rows.shape[1] > _ANY_WIDTH:
        raise ValueError(f"X has {rows.shape[1]:,} features, and the limit is {_ANY_WIDTH:,}.")
    rows = sparse.csr_array(rows)
    return sparse.csr_array((rows.data, rows.indices, rows.indptr), (rows.shape[0], _ANY_WIDTH))


def as_wide_as(X: Any, program: Program) -> Any:
    if not program.is_precomputed:
        return _widened(X)
    if X.shape[1] < (width := program.inputs[0].shape[1]):
        raise ValueError(f"X has {X.shape[1]} kernel values a row, and the model needs {width}.")
    if X.shape[1] > width and len(X) > 2 and (X[:, 0] == np.arange(1, len(X) + 1)).all():
        warnings.warn(
            "X's first column is 1, 2, 3 ..., and is taken for kernel values. If those are the row "
            "numbers of a LIBSVM file, pass X[:, 1:].",
            stacklevel=4,
        )
    return np.ascontiguousarray(X[:, :width])


class Packed(NamedTuple):
    """The vectors and their coefficients, or for a linear program just each pair's w."""

    program: Program
    gram: Gram
    coefficients: Floats | None
    rest: "Packed | None" = None  # beside refined weights: the kernel's other terms


class KnownRows(NamedTuple):
    """Rows that a search will ask about, which are in one Gram matrix with the support vectors."""

    given: Any
    checked: Any
    places: Indices
    gram: Gram
    vectors: Indices
    threads: int


class PackedVectors:
    """Packs on first use, so that a fit does not pay for it and a prediction changes no state."""

    def __init__(self) -> None:
        self._packed: tuple[list[Any], Any, Packed] | None = None
        self.known: list[KnownRows] = []

    def pack(self, model: Any, coefficients: Floats) -> Packed:
        check_shapes(model, coefficients)
        _check_vectors_shape(model)
        vectors, counts = model.support_vectors_, np.asarray(model.n_support_)
        support, kernel = np.asarray(model.support_), model.kernel_

        def key(through_w: bool) -> tuple[list[int], bytes]:
            source = coefficients if through_w else support if isinstance(kernel, str) else counts
            return counts.tolist(), source.tobytes()

        sources = [*with_parts(vectors), *snapshot(kernel)]
        if self._packed:
            last_sources, last_key, last = self._packed
            through_w = last.coefficients is None
            if [*map(id, sources)] == [*map(id, last_sources)] and last_key == key(through_w):
                return last if through_w else last._replace(coefficients=coefficients)
        packed = _pack(model, counts, coefficients)
        freeze(vectors)
        self._packed = sources, key(packed.coefficients is None), packed
        return packed


def _pack(model: Any, counts: NDArray[Any], coefficients: Floats) -> Packed:
    check_values(model, coefficients)
    kernel, vectors = as_object(model.kernel_), checked_vectors(model)
    starts = class_starts(counts)
    rows = np.arange(coefficients.shape[1], dtype=np.int32)
    if kernel._form == "precomputed":
        rows = np.array(model.support_, np.int32)
        vectors = np.empty((0, getattr(model, "n_features_in_", int(rows.max(initial=0)) + 1)))
    elif kernel._form == "vectors" or sparse.issparse(vectors):
        vectors = vectors if isinstance(vectors, np.ndarray) else vectors.copy()  # valid indices
        vectors = _widened(vectors) if takes_any_width(model) else vectors
    digits = Digits(**model._digits)
    program, rest = digits.programs(kernel._program(vectors, threads=1))
    # With very many classes, the pairs can outnumber the vectors.
    few_pairs = len(counts) * (len(counts) - 1) // 2 <= len(rows)
    if not (program.is_linear and (few_pairs or digits.pairs is not None)):
        gram = program.gram(rows, starts)
        if not (program.is_linear and len(rows) and _would_cancel(gram, coefficients, model._tol)):
            return Packed(program, gram, coefficients)
    weights = digits.weight_vectors(counts, coefficients, program.inputs[0])
    program.inputs = [check_matrix(weights, "coef_")]
    packed = Packed(program, program.gram(), None)
    if rest is None:
        return packed
    gram = rest.gram(rows, starts)
    return packed._replace(rest=Packed(rest, gram, coefficients.copy()))


def _would_cancel(gram: Gram, coefficients: Floats, tol: float) -> bool:
    """Whether a sum over the vectors could round by more than a small share of tol."""
    with np.errstate(over="ignore"):
        terms = np.abs(coefficients).sum(axis=1).max() * gram.diagonal().max()
    return bool(terms * np.finfo(float).eps > _NOISE_SHARE * tol)


def altered(model: Any, what: str) -> ValueError:
    return ValueError(f"The internal representation of {type(model).__name__} was altered: {what}.")


def check_shapes(model: Any, coefficients: Floats) -> None:
    """Of all but the vectors. Quick enough for every prediction."""
    counts, support = np.asarray(model.n_support_), np.asarray(model.support_)
    groups = model._group_count()
    if counts.dtype.kind not in "iu" or support.dtype.kind not in "iu":
        raise altered(model, "n_support_ and support_ must hold integers")
    if counts.shape != (groups,) or support.shape != (sum(counts.tolist()),):
        raise altered(model, "n_support_ does not match classes_ and support_")
    if coefficients.shape != (max(groups - 1, 1), len(support)):
        raise altered(model, "dual_coef_ does not match support_")


def check_values(model: Any, coefficients: Floats) -> None:
    """Between two packings, the core refuses the same faults."""
    counts, support = np.asarray(model.n_support_), np.asarray(model.support_)
    intercepts = np.asarray(model.intercept_, np.float64)
    if counts.min() < 0:
        raise altered(model, "the counts in n_support_ do not add up, as one is negative")
    if support.min(initial=0) < 0 or support.max(initial=0) > _ANY_WIDTH:
        raise altered(model, "an index in support_ is out of range")
    if intercepts.shape != (max(len(counts) * (len(counts) - 1) // 2, 1),):
        raise altered(model, "intercept_ does not match n_support_")
    if not (np.isfinite(coefficients).all() and np.isfinite(intercepts).all()):
        raise altered(model, "dual_coef_ or intercept_ holds NaN or infinity")


def _check_vectors_shape(model: Any) -> None:
    if is_precomputed(model.kernel_):
        return
    if not isinstance(model.kernel_, Kernel):
        raise altered(model, 'kernel_ is neither a kernel object nor "precomputed"')
    width, vectors = getattr(model, "n_features_in_", None), model.support_vectors_
    shape = shape_of(vectors) if form_of(model.kernel_) == "container" else np.shape(vectors)
    if shape[:1] != (len(model.support_),) or width not in (None, *shape[1:2]):
        raise altered(model, "support_vectors_ does not match support_")


def checked_vectors(model: Any) -> Any:
    _check_vectors_shape(model)
    vectors = check_indices(model.support_vectors_, "support_vectors_")
    return check_kept(vectors, "support_vectors_", form_of(model.kernel_))
