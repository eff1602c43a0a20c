"""From a plain model to the lines of its file."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastsvm._core.model import Model
from fastsvm._core.pairs import one_vector_a_pair
from fastsvm.io._lines import MOST_FEATURES, exact, format_rows
from fastsvm.io._plain import PlainSVM


def refusal(reason: str) -> ValueError:
    return ValueError(f"A LIBSVM model file cannot hold {reason}. Pickle can hold any model.")


def _as_listed(svm: PlainSVM) -> tuple[Model, Any]:
    """The model, and the vectors that its `support` names.

    LIBSVM only adds up kernel values, and those of raw columns would cancel. So such a model's
    only vectors are the pairs' own w.
    """
    model = svm.model
    if svm.kernel.is_precomputed:
        return model._replace(support=np.arange(len(model.support))), model.support[:, None] + 1.0
    if model.linear.is_empty or svm.kernel.name != "linear":
        return model._replace(support=np.arange(len(model.support))), svm.vectors
    support, counts, coefficients = one_vector_a_pair(len(model.counts))
    listed = model._replace(support=support, counts=counts, coefficients=coefficients)
    return listed, model.linear_weights(svm.vectors)


def model_lines(svm: PlainSVM, first_index: int = 1) -> Iterator[str]:
    header = {"svm_type": svm.kind, "kernel_type": svm.kernel.name} | svm.kernel.parameters
    (model, vectors), more = _as_listed(svm), {}
    if svm.classes is not None:
        order = model.class_order
        model, more = model.reordered(order), {"label": svm.classes[order]}
        if svm.has_probabilities:
            more |= {"probA": model.slopes, "probB": model.offsets}
        more |= {"nr_sv": model.counts}
    elif model.calibration is not None:
        more = {"prob_density_marks" if svm.kind == "one_class" else "probA": model.calibration}
    header |= {"nr_class": len(more["label"]) if "label" in more else 2}
    header |= {"total_sv": len(model.support), "rho": 0.0 - model.intercepts} | more
    if vectors.shape[1] > MOST_FEATURES:
        raise refusal(f"more than {MOST_FEATURES:,} features")
    for word, value in header.items():
        yield f"{word} {value}\n" if isinstance(value, str) else f"{word}{exact(value)}\n"
    yield "SV\n"
    first_index = 0 if svm.kernel.is_precomputed else first_index
    yield from format_rows(model.coefficients.T, vectors[model.support], first_index)
