"""The steps of a pipeline that are not fastsvm's, which skl2onnx converts."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import compose, helper
from skl2onnx import _parse, convert_sklearn
from skl2onnx.common import data_types
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import KBinsDiscretizer, Normalizer, OneHotEncoder, OrdinalEncoder

from fastsvm.io._finding import within
from fastsvm.io._onnx import faults, imputer, normalizer
from fastsvm.io._onnx.checking import Trial
from fastsvm.io._onnx.converters import cast, register
from fastsvm.io._onnx.graph import Graph, Output, Value, side_by_side
from fastsvm.io._onnx.inputs import Input

_ML_OPSET = 3
_FAILURES = (
    AssertionError,
    AttributeError,
    LookupError,
    NameError,
    RuntimeError,
    TypeError,
    ValueError,
)
_WIDENED = ColumnTransformer, FeatureUnion, KBinsDiscretizer, OneHotEncoder, OrdinalEncoder
_TYPES = {
    "f": data_types.FloatTensorType,
    "d": data_types.DoubleTensorType,
    "O": data_types.StringTensorType,
}


def _arguments(
    first: Any, inputs: Sequence[Input], graph: Graph
) -> tuple[list[Input], list[Value]]:
    """The inputs as skl2onnx gets them, and their values.

    It would round integers to float32, where scikit-learn takes float64. And only a
    `ColumnTransformer` is sure to take a table's columns apart.
    """
    known = [Value(graph, one.name, one.dtype) for one in inputs if one.dtype is not None]
    if not known:
        raise ValueError("An ONNX input holds numbers or strings, and X has no such column.")
    numbers = {value.dtype.char for value in known} - {"O"}
    floats, given, values = np.dtype("f" if numbers == {"f"} else "d"), [], []
    for name, sample, own in inputs:
        if own is None:  # it has no input, but keeps the other columns in their places
            sample, value = np.full(sample.shape, np.nan), known[0].filled(np.nan)
        else:
            value = Value(graph, name, own)
        dtype = value.dtype if value.dtype == object else floats
        given.append(Input(name, sample.astype(dtype), dtype))
        values.append(value.cast(dtype))
    if len({one.dtype for one in given}) != 1 or isinstance(first, ColumnTransformer):
        return given, values
    whole = np.hstack([one.sample for one in given])
    return [Input("X", whole, whole.dtype)], [side_by_side(values)]


def _refusal(pipeline: Pipeline, reason: str) -> ValueError:
    names = ", ".join(type(step).__name__ for _, step in pipeline.steps)
    hint = " Some of skl2onnx's converters need X in float32." * ("double" in reason.lower())
    reason = f"{reason.strip().rstrip('.')}.{hint}"
    return ValueError(f"The part of this model that holds {names} cannot be exported: {reason}")


def _parse_widened(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """skl2onnx's encoders give float32, which would set the type of all that follows them."""
    parse = _parse.sklearn_parsers_map.get(type(model), _parse._parse_sklearn_simple_model)
    return [
        one if isinstance(one.type, data_types.StringTensorType) else cast(scope, one, np.float64)
        for one in parse(scope, model, inputs, custom_parsers=custom_parsers)
    ]


def _converted(pipeline: Pipeline, inputs: Sequence[Input], opset: int, locale: str | None) -> Any:
    register()
    types = [(it.name, _TYPES[it.sample.dtype.char]([None, *it.sample.shape[1:]])) for it in inputs]
    is_float32 = any(one.dtype == np.float32 for one in inputs)
    options: dict[Any, Any] = {}
    for counter in within(pipeline, lambda part: isinstance(part, CountVectorizer)):
        words = {"tokenexp": faults.ONNX_WORD} if counter.token_pattern == faults.WORD else {}
        options[id(counter)] = {"locale": locale} | words
    if is_classifier(last := pipeline.steps[-1][1]):
        options[id(last)] = {"zipmap": False}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # skl2onnx's own uses of its libraries
        try:
            return convert_sklearn(
                pipeline,
                initial_types=types,
                target_opset={"": opset, "ai.onnx.ml": _ML_OPSET},
                options=options,
                custom_parsers={} if is_float32 else dict.fromkeys(_WIDENED, _parse_widened),
                custom_conversion_functions={
                    SimpleImputer: imputer.convert,
                    Normalizer: normalizer.convert,
                },
                custom_shape_calculators={SimpleImputer: imputer.set_shapes},
            )
        except _FAILURES as error:
            raise _refusal(pipeline, f"skl2onnx says: {error}") from error


def _checked(pipeline: Pipeline, inputs: Sequence[Input], trial: Trial, graph: Graph) -> Any:
    """onnxruntime changes the case of text in a locale, and many containers lack its default."""
    for locale in None, "C.UTF-8":
        converted = _converted(pipeline, inputs, graph.opset, locale)
        graph.check_room(converted.ByteSize())
        if not (fault := trial.fault_of(converted)):
            return converted
        if "locale" not in fault:
            break
    raise _refusal(pipeline, fault)


def _spliced(converted: Any, arguments: Sequence[Value], graph: Graph) -> Any:
    """Adds a whole model's nodes to a graph, under new names, and returns its outputs."""
    graph.occupy(converted.ByteSize())
    own = compose.add_prefix_graph(converted.graph, graph.name("skl2onnx_"))
    for declared, value in zip(own.input, arguments, strict=True):
        graph.rename(value, declared.name)
    graph.nodes += own.node
    graph.constants += own.initializer
    graph.functions += converted.functions
    graph.domains |= {it.domain: it.version for it in converted.opset_import if it.domain}
    return own.output


def _methods(last: Any, is_end: bool) -> list[str]:
    """Those whose results skl2onnx's outputs are."""
    if not (is_end and hasattr(last, "predict")):
        return ["transform"]
    if is_classifier(last) and hasattr(last, "predict_proba"):
        return ["predict", "predict_proba"]
    return ["predict", "decision_function"] if is_outlier_detector(last) else ["predict"]


def through_skl2onnx(
    steps: Sequence[Any], is_end: bool, sample: Any, inputs: Sequence[Input], graph: Graph
) -> dict[str, Output]:
    """Adds a model's first steps to a graph, and returns their outputs by the methods' names."""
    pipeline = Pipeline([(f"step{number}", step) for number, step in enumerate(steps)])
    faults.refuse_faults(pipeline)
    (given, arguments), names = _arguments(steps[0], inputs, graph), _methods(steps[-1], is_end)
    trial = Trial.of([getattr(pipeline, it) for it in names], sample, [it.sample for it in given])
    for at, (name, step) in enumerate(pipeline.steps[: -1 if is_end else None]):
        pipeline.steps[at] = name, faults.as_transformer(step)
    results, outputs = _spliced(_checked(pipeline, given, trial, graph), arguments, graph), {}
    for number, (name, result) in enumerate(zip(names, results, strict=False)):
        if not (tensor := result.type.tensor_type).elem_type:
            raise _refusal(pipeline, "skl2onnx gives it an output that is not a tensor.")
        value = Value(graph, result.name, helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        shape = tuple(size.dim_value or None for size in tensor.shape.dim[1:])
        if trial.expected:  # skl2onnx gives a column where scikit-learn gives a vector
            shape = trial.expected[number].shape[1:]
            value = value.apply("Reshape", [-1, *shape])
        elif shape == (1,) and name != "transform":
            value, shape = value.flat(), ()
        outputs[name] = Output(value, shape)
    return outputs
