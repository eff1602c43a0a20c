"""The outputs of the kernel SVMs: votes, labels, probabilities and novelty."""

from typing import Any

import numpy as np
from scipy import sparse

from fastsvm._core.model import Model, moved_pairs
from fastsvm._core.pairs import all_pairs
from fastsvm._svm.attributes import checked_model, with_sigmoids
from fastsvm._svm.novelty import SVDD
from fastsvm.io._onnx.coupling import couple, pair_probabilities
from fastsvm.io._onnx.graph import Output, Value
from fastsvm.io._onnx.labels import labelled
from fastsvm.io._onnx.loops import in_batches
from fastsvm.io._onnx.products import product
from fastsvm.io._onnx.svm_values import PairValues, precomputed_values
from fastsvm.io._onnx.table import Table


def _pair_values(svm: Any, model: Model, rows: Table) -> Value:
    rows.values.graph.widen(len(model.intercepts))
    if isinstance(svm.kernel_, str):
        return precomputed_values(model, rows)
    return PairValues(svm, model, rows).values()


def _net(values: Value, classes: int) -> Value:
    """For each class, the sum over the pairs where it is first, less that where it is second."""
    pairs = all_pairs(classes)
    places = pairs.ravel(), np.arange(len(pairs)).repeat(2)
    return product(values, sparse.csr_array((np.tile([1.0, -1.0], len(pairs)), places)))


def _votes(values: Value, classes: int) -> Value:
    """Class c is the second of c pairs, and has their votes unless it loses them."""
    return _net((values > 0).cast(np.float64), classes) + np.arange(classes)


def _scores(values: Value, classes: int) -> Value:
    margins = _net(values, classes).finite()
    return _votes(values, classes) + margins / (abs(margins) + 1) / values.graph.constant(3.0)


def _in_own_order(values: Value, model: Model) -> Value:
    """As if the classes stood in the order in which they win ties."""
    if model.order is None:
        return values
    pairs, signs = moved_pairs(model.order)
    return values.take(pairs) * signs


def _winners(values: Value, model: Model) -> Value:
    votes = _votes(_in_own_order(values, model), len(model.counts))
    return values.graph.constant(model.class_order).take(votes.apply("ArgMax", axis=1), 0)


def _probabilities(values: Value, model: Model) -> Value:
    order = model.class_order
    (pairs, signs), present = moved_pairs(order), model.present[order]
    used = present[all_pairs(len(order))].all(axis=1)
    pairs, signs = pairs[used], signs[used]
    wins = pair_probabilities(
        values.take(pairs), signs * model.slopes[pairs], signs * model.offsets[pairs]
    )
    count = int(present.sum())
    places = sparse.csr_array(
        (np.ones(count), (order[present], np.arange(count))), shape=(len(order), count)
    )
    return product(couple(wins, count), places)


def has_probabilities(svm: Any) -> bool:
    return hasattr(svm, "predict_proba") and len(svm.probA_) >= len(svm.classes_) - 1


def classifier(svm: Any, rows: Table, with_probabilities: bool) -> dict[str, Output]:
    svm._check_parameters()
    by_pair = svm.decision_function_shape == "ovo"
    if svm.break_ties and by_pair:
        raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
    model, classes = with_sigmoids(svm, checked_model(svm)), len(svm.classes_)
    with_probabilities &= has_probabilities(svm)

    def compute(batch: Table) -> list[Value]:
        values = _pair_values(svm, model, batch)
        if classes == 1:  # as LIBSVM's files can have
            return [values.filled(0), values, *[values.filled(1)] * with_probabilities]
        scores = _scores(values, classes) if svm.break_ties or classes > 2 else values
        return [
            scores.apply("ArgMax", axis=1) if svm.break_ties else _winners(values, model),
            -values if classes == 2 else values if by_pair else scores,
            *([_probabilities(values, model)] if with_probabilities else []),
        ]

    places, decisions, *probabilities = in_batches(rows, compute)
    outputs = {"predict": labelled(places, svm.classes_)}
    if probabilities:
        outputs["predict_proba"] = Output(probabilities[0], (classes,))
    if classes == 2:
        return outputs | {"decision_function": Output(decisions.flat())}
    width = len(model.intercepts) if by_pair else classes
    return outputs | {"decision_function": Output(decisions, (width,))}


def regressor(svm: Any, rows: Table) -> dict[str, Output]:
    (values,) = in_batches(rows, lambda batch: [_pair_values(svm, checked_model(svm), batch)])
    return {"predict": Output(values.flat())}


def _ball_values(svm: Any, model: Model, rows: Table) -> Value:
    square: Value | float
    if isinstance(svm.kernel_, str):
        values, square = precomputed_values(model, rows), svm._square
    else:
        pair = PairValues(svm, model, rows)
        values, square = pair.values(), pair.diagonal()
    return (values * 2 - model.own_intercepts - square).finite()


def detector(svm: Any, rows: Table) -> dict[str, Output]:
    """An imported model counts 0 as its source does."""
    compute = _ball_values if isinstance(svm, SVDD) else _pair_values
    values = in_batches(rows, lambda batch: [compute(svm, checked_model(svm), batch)])[0].flat()
    is_outlier = values.apply("Less" if svm.certificate_ else "LessOrEqual", 0.0)
    return {
        "predict": labelled(is_outlier, [1, -1]),
        "decision_function": Output(values),
        "score_samples": Output(values + svm.offset_),
    }
