"""fastsvm's classes as skl2onnx's operators, with the outputs that its own converters give.

skl2onnx insists on the names of these functions' parameters.
"""

from typing import Any

import numpy as np
from onnx import helper
from skl2onnx import _parse, get_model_alias, update_registered_converter
from skl2onnx.common import _registration
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
)
from skl2onnx.operator_converters import one_vs_rest_classifier
from skl2onnx.sklapi import CastTransformer
from sklearn import model_selection, multiclass
from sklearn.base import ClassifierMixin, is_classifier, is_outlier_detector
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier

from fastsvm._linear.svc import LinearSVC
from fastsvm._machines.medoids import KernelKMedoids
from fastsvm._machines.neighbours import KernelNeighborsClassifier
from fastsvm.io._finding import within
from fastsvm.io._onnx import estimators
from fastsvm.io._onnx.graph import LEAST_OPSET, Graph, Output, Value, side_by_side
from fastsvm.io._onnx.labels import as_tensor
from fastsvm.io._onnx.table import Table
from fastsvm.model_selection import GridSearchCV, RandomizedSearchCV

_REFUSED = KernelKMedoids, KernelNeighborsClassifier
_CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [False, True],
    "raw_scores": [True, False],
}


def dtype_of(variable: Any) -> np.dtype[Any]:
    return helper.tensor_dtype_to_np_dtype(variable.type.to_onnx_type().tensor_type.elem_type)


def graph_for(scope: Any, container: Any) -> Graph:
    if container.target_opset < LEAST_OPSET:
        raise ValueError(
            f"fastsvm's models need target_opset={LEAST_OPSET} or later. "
            f"Got {container.target_opset}."
        )
    return Graph(container.target_opset, scope.get_unique_variable_name("fastsvm"))


def hand_over(graph: Graph, container: Any) -> None:
    """Its own `add_initializer` would copy each constant twice, and lose a string's contents."""
    container.initializers.extend(graph.constants)
    for node in graph.nodes:
        attributes = {one.name: helper.get_attribute_value(one) for one in node.attribute}
        names = list(node.input), list(node.output)
        container.add_node(node.op_type, *names, "", graph.opset, node.name, **attributes)


def float_type(inputs: Any) -> Any:
    """As in skl2onnx, results are float32 unless the rows are float64."""
    is_double = any(isinstance(one.type, DoubleTensorType) for one in inputs)
    return DoubleTensorType if is_double else FloatTensorType


def cast(scope: Any, variable: Any, dtype: type[np.floating[Any]]) -> Any:
    """For a parser: a new variable, with the same values in another type."""
    operator = scope.declare_local_operator("SklearnCastTransformer", CastTransformer(dtype=dtype))
    kind = DoubleTensorType if dtype is np.float64 else FloatTensorType
    operator.inputs.append(variable)
    operator.outputs.append(scope.declare_local_variable("cast", kind()))
    return operator.outputs[0]


def _parse_model(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    estimators.check_model(model)
    if not is_classifier(model):
        return _parse._parse_sklearn_simple_model(scope, model, inputs)
    options = scope.get_options(model, {"zipmap": True})
    if getattr(model, "multilabel_", False) or not estimators.has_probabilities(model):
        scope.add_options(id(model), {"zipmap": False})  # as for scikit-learn's SVMs
    elif options["zipmap"] is True and not options.get("output_class_labels"):
        labels, scores = _parse._parse_sklearn_simple_model(scope, model, inputs)
        outputs = [labels, cast(scope, scores, np.float32)]  # ZipMap takes no other type
        return _parse._apply_zipmap(True, scope, model, FloatTensorType(), outputs)
    return _parse._parse_sklearn_classifier(scope, model, inputs)


def _classes(operator: Any) -> Any:
    """skl2onnx's labels are strings or int64."""
    model = operator.raw_operator
    if operator.scope_inst.get_options(model, {"nocl": False})["nocl"]:
        return np.arange(len(model.classes_))
    labels = as_tensor(model.classes_)
    if labels.dtype == object:
        return labels
    if labels.tolist() != (whole := labels.astype(np.int64)).tolist():
        raise estimators.refusal(model, "skl2onnx takes only labels that are strings or int64")
    return whole


def _rows(operator: Any, graph: Graph) -> Table:
    """Columns that come by name are put in the order of the fit."""
    model, inputs = operator.raw_operator, list(operator.inputs)
    names = list(getattr(model, "feature_names_in_", ()))
    if sorted(one.raw_name for one in inputs) == sorted(names):
        inputs.sort(key=lambda one: names.index(one.raw_name))
    parts = []
    for one in inputs:
        shape = tuple(size and int(size) for size in one.type.shape[1:])
        if len(inputs) == 1 and shape in ((), (None,)):
            shape = (getattr(model, "n_features_in_", None),)
        if None in shape:
            raise estimators.refusal(model, f"the width of its input {one.raw_name!r} is not given")
        parts.append(Output(Value(graph, one.full_name, dtype_of(one)), shape))
    return Table.of(parts)


def _is_raw(operator: Any) -> bool:
    """Whether a classifier gives decision values in place of probabilities."""
    options = operator.scope_inst.get_options(model := operator.raw_operator)
    return bool(options.get("raw_scores")) or not estimators.has_probabilities(model)


def _has_one_score(operator: Any) -> bool:
    """Whether two classes share one column of scores, which is the second's.

    In skl2onnx only `LinearSVC`'s do, but each of its wrappers has its own expectation.
    """
    model = operator.raw_operator
    if len(model.classes_) != 2:
        return False
    for other in (one.raw_operator for one in operator.scope_inst.operators.values()):
        if isinstance(other, StackingClassifier) and model in other.estimators_:
            return set(other.stack_method_) != {"predict_proba"}
        if type(other) is multiclass.OneVsRestClassifier:
            return model in other.estimators_ and isinstance(
                model, one_vs_rest_classifier.LinearSVC
            )
        if isinstance(other, CalibratedClassifierCV | multiclass.OneVsOneClassifier):
            return False
    return isinstance(model, LinearSVC)


def _score_width(operator: Any) -> int:
    model, classes = operator.raw_operator, len(operator.raw_operator.classes_)
    if classes > 2 and getattr(model, "decision_function_shape", "") == "ovo" and _is_raw(operator):
        return classes * (classes - 1) // 2
    return 1 if _has_one_score(operator) else classes


def _width(model: Any) -> int:
    """Of a regressor's or a transformer's output."""
    if hasattr(model, "transform"):
        return int(model._n_features_out)
    if hasattr(model, "estimators_"):
        return len(model.estimators_)
    is_ridge = hasattr(model, "X_fit_")
    return int(np.prod(np.shape(model.dual_coef_)[1:])) if is_ridge else 1


def _refuse_thresholding(operator: Any) -> None:
    """skl2onnx cuts the scores inside a wrapper of two classes, or of many labels, at 0.5."""
    model = operator.raw_operator
    if not is_classifier(model) or estimators.has_probabilities(model):
        return
    for other in (one.raw_operator for one in operator.scope_inst.operators.values()):
        if (
            type(other) is multiclass.OneVsRestClassifier
            and other.label_binarizer_.y_type_ != "multiclass"
            and within(other.estimators_, lambda part: part is model)
        ):
            raise estimators.refusal(
                other,
                "skl2onnx takes its decision values for probabilities. Use fastsvm's "
                "OneVsRestClassifier, with any preprocessing before it",
            )


def _set_shapes(operator: Any) -> None:
    model, height = operator.raw_operator, operator.inputs[0].get_first_dimension()
    estimators.check_model(model)
    _refuse_thresholding(operator)
    floats = float_type(operator.inputs)
    if is_classifier(model):
        labels = StringTensorType if _classes(operator).dtype == object else Int64TensorType
        first = labels([height])
        if getattr(model, "multilabel_", False):
            first = Int64TensorType([height, len(model.classes_)])
        types = [first, floats([height, _score_width(operator)])]
    elif is_outlier_detector(model):
        types = [Int64TensorType([height, 1]), floats([height, 1])]
    else:
        types = [floats([height, _width(model)])]
    for variable, kind in zip(operator.outputs, types, strict=True):
        variable.set_type(kind)


def _classifier_outputs(operator: Any, rows: Table) -> list[Value]:
    model, raw = object.__new__(type(operator.raw_operator)), _is_raw(operator)
    vars(model).update(vars(operator.raw_operator), classes_=_classes(operator))
    outputs = estimators.outputs_of(model, rows, with_probabilities=not raw)
    scores, shape = outputs["decision_function" if raw else "predict_proba"]
    if not shape:
        scores = side_by_side([-scores.with_axis(1), scores.with_axis(1)])
    return [outputs["predict"].value, scores.take([1]) if _has_one_score(operator) else scores]


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, graph = operator.raw_operator, graph_for(scope, container)
    rows = _rows(operator, graph)
    if is_classifier(model):
        values = _classifier_outputs(operator, rows)
    else:
        outputs = estimators.outputs_of(model, rows).values()
        values = [value if shape else value.with_axis(1) for value, shape in outputs]
    for variable, value in zip(operator.outputs, values, strict=False):
        graph.rename(value.cast(dtype_of(variable)), variable.full_name)
    hand_over(graph, container)


def register() -> None:
    """Each class gets its own alias and parser, in place of any that it had."""
    for kind in *estimators.TRANSLATED, *_REFUSED:
        options = _CLASSIFIER_OPTIONS if issubclass(kind, ClassifierMixin) else None
        update_registered_converter(
            kind,
            f"Fastsvm{kind.__name__}",
            _set_shapes,
            _convert,
            parser=_parse_model,
            options=options,
        )
    alias = get_model_alias(model_selection.GridSearchCV)
    for search in GridSearchCV, RandomizedSearchCV:
        update_registered_converter(
            search,
            f"Fastsvm{search.__name__}",
            _registration.get_shape_calculator(alias),
            _registration.get_converter(alias)._fct,
            parser=_parse._parse_sklearn_grid_search_cv,
            options="passthrough",
        )
