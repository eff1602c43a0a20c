"""From a fitted model to a whole ONNX model."""

from collections.abc import Sequence
from typing import Any

from onnx import ModelProto, helper
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastsvm._config import __version__
from fastsvm._containers import shape_of
from fastsvm._estimator import Estimator
from fastsvm._frames import names_of
from fastsvm.io._onnx import estimators
from fastsvm.io._onnx.graph import Graph, Output, Value
from fastsvm.io._onnx.inputs import Input, inputs_of, sample_of
from fastsvm.io._onnx.loading import load_skl2onnx
from fastsvm.io._onnx.table import Table

OPSET, _IR_VERSION = 18, 8  # those of ONNX 1.13, so that older runtimes load the model


def _steps(model: Any) -> list[Any]:
    """The estimators that a row passes through, without the pipelines and searches around them."""
    model = estimators.refitted(model)
    if model is None or isinstance(model, str):  # "passthrough"
        return []
    if hasattr(model, "fit_resample") and not hasattr(model, "steps"):  # it acts only in a fit
        return []
    library = type(model).__module__.partition(".")[0]
    if not (isinstance(model, Pipeline) and library in ("sklearn", "imblearn")):
        return [model]
    return [step for _, part in model.steps for step in _steps(part)]


def _holds_ours(step: Any) -> bool:
    parts = step.get_params().values() if hasattr(step, "get_params") else ()
    return any(isinstance(part, Estimator) for part in (step, *parts))


def _check(model: Any, steps: Sequence[Any], sample: Any) -> None:
    if not any(map(_holds_ours, steps)):
        raise ValueError(
            "to_onnx takes one of fastsvm's fitted models, or a pipeline or search that holds one. "
            f"Got {type(model).__module__.partition('.')[0]}'s {type(model).__name__}. "
            "from_sklearn converts scikit-learn's SVMs."
        )
    for step in filter(estimators.is_ours, steps):
        estimators.check_model(step)
    check_is_fitted(steps[-1])
    if len(shape := shape_of(sample)) == 2:
        estimators.check_width(steps[0], shape[1])
    expected, names = getattr(steps[0], "feature_names_in_", None), names_of(sample)
    if expected is not None and names and list(names) != list(expected):
        raise ValueError(
            f"X must have the columns that the fit had, in the same order: {list(expected)!r:.500}."
        )


def _outputs(
    steps: Sequence[Any], sample: Any, inputs: Sequence[Input], graph: Graph
) -> dict[str, Output]:
    """skl2onnx converts the steps up to the last that is not fastsvm's."""
    count = max(
        (at + 1 for at, step in enumerate(steps) if not estimators.is_ours(step)), default=0
    )
    outputs: dict[str, Output] = {}
    if count:
        load_skl2onnx()  # only now, as it takes a second
        from fastsvm.io._onnx.foreign import through_skl2onnx

        outputs = through_skl2onnx(steps[:count], count == len(steps), sample, inputs, graph)
    for step in steps[count:]:
        if outputs:
            value, shape = outputs["transform"]
            parts: list[Output | None] = [
                Output(value, (getattr(step, "n_features_in_", None) or shape[0],))
            ]
        else:
            parts = [
                None if dtype is None else Output(Value(graph, name, dtype), values.shape[1:])
                for name, values, dtype in inputs
            ]
        outputs = estimators.outputs_of(step, Table.of(parts))
    return outputs


def export(model: Any, X: Any) -> ModelProto:
    steps, sample = _steps(model), sample_of(X)
    _check(model, steps, sample)
    inputs, graph = inputs_of(sample), Graph(OPSET, "fastsvm")
    results = []
    for name, (value, shape) in _outputs(steps, sample, inputs, graph).items():
        while any(name == one.name for one in inputs):
            name += "_"
        results.append(graph.rename(value, name).declared(["rows", *shape]))
    arguments = [
        Value(graph, name, dtype).declared(["rows", *values.shape[1:]])
        for name, values, dtype in inputs
        if dtype is not None
    ]
    return helper.make_model(
        helper.make_graph(
            graph.nodes, type(steps[-1]).__name__, arguments, results, graph.constants
        ),
        opset_imports=[helper.make_opsetid(*domain) for domain in graph.domains.items()],
        functions=graph.functions,
        ir_version=_IR_VERSION,
        producer_name="fastsvm",
        producer_version=__version__,
    )
