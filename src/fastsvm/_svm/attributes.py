"""Between a `Model` and an estimator's attributes, which have scikit-learn's names and signs.

The attributes are what is stored, and a user may edit them. So every use reads them afresh.
"""

from typing import Any

import numpy as np
from scipy import sparse

from fastsvm._containers import as_given, shape_of
from fastsvm._core.model import LinearTerms, Model, Order
from fastsvm._native import Floats
from fastsvm._sparse import check_indices, dense_view, in_full
from fastsvm._validation import as_configured, check_kept
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._resolve import form_of, is_precomputed

MOST_INDEX = 2**31 - 1


def oriented(values: Floats, classes: int) -> Floats:
    """Between a model's signs and scikit-learn's, which with two classes favour the second."""
    return 0.0 - values if classes == 2 else values


def like(X: Any, values: Any) -> Any:
    """`values`, as sparse as X is, in the container that scikit-learn is set to return."""
    return as_configured(values) if sparse.issparse(X) else as_given(values)


def store(svm: Any, model: Model, vectors: Any) -> None:
    classes, linear = len(model.counts), model.linear._asdict()
    svm.support_, svm.n_support_ = model.support.astype(np.int32), model.counts.astype(np.int32)
    svm.support_vectors_ = like(vectors, vectors)
    coefficients = oriented(model.coefficients, classes)
    svm.dual_coef_ = like(
        vectors, in_full(coefficients) if sparse.issparse(vectors) else coefficients
    )
    svm.intercept_, svm._tol = oriented(model.intercepts, classes), model.tol
    svm._digits = {name: held for name, held in linear.items() if held is not None}
    amend(svm, model.order, model.calibration)


def amend(svm: Any, order: Order | None = None, calibration: Floats | None = None) -> None:
    """Sets these two fields of its model, which few models have."""
    for name, value in ("_class_order", order), ("_calibration", calibration):
        vars(svm).pop(name, None)
        if value is not None:
            setattr(svm, name, value)


def _altered(svm: Any, what: str) -> ValueError:
    return ValueError(f"The internal representation of {type(svm).__name__} was altered: {what}.")


def model_of(svm: Any, coefficients: Floats | None = None) -> Model:
    """Without its sigmoids, and with only the shapes checked: quick enough for every prediction.

    `coefficients` may be those of an earlier model, if `dual_coef_` has not changed since.
    """
    counts, support, held = np.asarray(svm.n_support_), np.asarray(svm.support_), vars(svm)
    groups = len(svm.classes_) if "classes_" in held else 1
    if coefficients is None:
        given = dense_view(svm.dual_coef_, "dual_coef_")
        coefficients = oriented(np.ascontiguousarray(given, np.float64), groups)
    if counts.dtype.kind not in "iu" or support.dtype.kind not in "iu":
        raise _altered(svm, "n_support_ and support_ must hold integers")
    if counts.shape != (groups,) or support.shape != (sum(counts.tolist()),):
        raise _altered(svm, "n_support_ does not match classes_ and support_")
    if coefficients.shape != (max(groups - 1, 1), len(support)):
        raise _altered(svm, "dual_coef_ does not match support_")
    intercepts = oriented(np.ascontiguousarray(svm.intercept_, np.float64), groups)
    extras = LinearTerms(**svm._digits), held.get("_class_order"), held.get("_calibration")
    return Model(support, counts, coefficients, intercepts, svm._tol, *extras)


def checked_model(svm: Any) -> Model:
    """With its values checked too. Between two packings, the core refuses the same faults."""
    support, counts, coefficients, intercepts, *_ = model = model_of(svm)
    if counts.min() < 0:
        raise _altered(svm, "the counts in n_support_ do not add up, as one is negative")
    if support.min(initial=0) < 0 or support.max(initial=0) > MOST_INDEX:
        raise _altered(svm, "an index in support_ is out of range")
    if np.shape(svm.intercept_) != (max(len(counts) * (len(counts) - 1) // 2, 1),):
        raise _altered(svm, "intercept_ does not match n_support_")
    if not (np.isfinite(coefficients).all() and np.isfinite(intercepts).all()):
        raise _altered(svm, "dual_coef_ or intercept_ holds NaN or infinity")
    return model


def with_sigmoids(svm: Any, model: Model) -> Model:
    slopes, offsets = np.asarray(svm.probA_, np.float64), np.asarray(svm.probB_, np.float64)
    pairs = len(svm.classes_) * (len(svm.classes_) - 1) // 2
    if slopes.shape != offsets.shape or slopes.shape not in ((0,), (pairs,)):
        raise _altered(svm, "probA_ and probB_ do not match classes_")
    if not np.isfinite(slopes + offsets).all():
        raise _altered(svm, "probA_ or probB_ holds NaN or infinity")
    return model._replace(slopes=slopes, offsets=offsets, present=svm._present)


def check_vectors_shape(svm: Any) -> None:
    if is_precomputed(svm.kernel_):
        return
    if not isinstance(svm.kernel_, Kernel):
        raise _altered(svm, 'kernel_ is neither a kernel object nor "precomputed"')
    width, vectors = getattr(svm, "n_features_in_", None), svm.support_vectors_
    shape = shape_of(vectors) if form_of(svm.kernel_) == "container" else np.shape(vectors)
    if shape[:1] != np.shape(svm.support_) or width not in (None, *shape[1:2]):
        raise _altered(svm, "support_vectors_ does not match support_")


def checked_vectors(svm: Any) -> Any:
    check_vectors_shape(svm)
    vectors = check_indices(svm.support_vectors_, "support_vectors_")
    return check_kept(vectors, "support_vectors_", form_of(svm.kernel_))
