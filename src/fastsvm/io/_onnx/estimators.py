"""Which estimators can be translated, and the outputs of each, by the names of its methods."""

from typing import Any

from sklearn import multiclass, multioutput
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from fastsvm._estimator import Estimator
from fastsvm._linear.svc import LinearSVC
from fastsvm._linear.svr import LinearSVR
from fastsvm._machines.pca import KernelPCA
from fastsvm._machines.ridge import KernelRidge, KernelRidgeCV
from fastsvm._multi.estimators import MultiOutputRegressor, OneVsRestClassifier
from fastsvm._svm.novelty import SVDD, OneClassSVM
from fastsvm._svm.svc import SVC, NuSVC
from fastsvm._svm.svr import SVR, NuSVR
from fastsvm.io._onnx import expansions, linear, svms, wrappers
from fastsvm.io._onnx.encodings import check_kernel
from fastsvm.io._onnx.graph import Output
from fastsvm.io._onnx.table import Table
from fastsvm.kernels import MercerFeatures
from fastsvm.kernels._resolve import as_object

_WITHOUT_OPTIONS = {
    SVR: svms.regressor,
    NuSVR: svms.regressor,
    OneClassSVM: svms.detector,
    SVDD: svms.detector,
    LinearSVC: linear.classifier,
    LinearSVR: linear.regressor,
    KernelRidge: expansions.ridge,
    KernelRidgeCV: expansions.ridge,
    KernelPCA: expansions.components,
    MercerFeatures: expansions.mercer_features,
}
TRANSLATED = SVC, NuSVC, *_WITHOUT_OPTIONS, OneVsRestClassifier, MultiOutputRegressor
_THEIR_WRAPPERS = multiclass.OneVsRestClassifier, multioutput.MultiOutputRegressor
_METHODS = "predict", "predict_proba", "decision_function", "score_samples", "transform"


def refusal(model: Any, reason: str) -> ValueError:
    return ValueError(f"{type(model).__name__} cannot be exported to ONNX: {reason}.")


def is_search(model: Any) -> bool:
    return hasattr(model, "refit") and "params" in getattr(model, "cv_results_", ())


def refitted(model: Any) -> Any:
    """A search's best estimator, or any other model as it is."""
    while is_search(model):
        if not hasattr(model, "best_estimator_"):
            raise refusal(model, "it has no best estimator, as refit is False")
        model = model.best_estimator_
    return model


def _members(wrapper: Any) -> list[Any]:
    return [refitted(one) for one in wrapper.estimators_ if not wrappers.is_constant(one)]


def is_ours(model: Any) -> bool:
    """Whether it is for `outputs_of` to translate or refuse, and not for skl2onnx."""
    if type(model) in _THEIR_WRAPPERS and hasattr(model, "estimators_"):
        return all(map(is_ours, _members(model)))
    return isinstance(model, Estimator)


def check_model(model: Any) -> type:
    """Raises unless it can be translated. Returns the class whose methods it has."""
    check_is_fitted(model)
    kinds = [kind for kind in (*TRANSLATED, *_THEIR_WRAPPERS) if isinstance(model, kind)]
    if not kinds:
        raise refusal(model, "only the SVMs, the linear machines, ridge and PCA can be")
    for owner in set(type(model).__mro__) - set(kinds[0].__mro__):
        if own := [name for name in _METHODS if name in vars(owner)]:
            raise refusal(model, f"it has its own {own[0]}, which is Python code")
    for member in _members(model) if isinstance(model, _THEIR_WRAPPERS) else ():
        if not is_ours(member) or is_classifier(member) != is_classifier(model):
            raise refusal(
                model,
                f"it holds a {type(member).__name__}, and not one of fastsvm's models of its own "
                "kind. Put any preprocessing before the wrapper",
            )
        check_model(member)
    if hasattr(model, "kernel_"):
        check_kernel(as_object(model.kernel_))
    return kinds[0]


def check_width(model: Any, width: int) -> None:
    if (expected := getattr(model, "n_features_in_", width)) != width:
        raise ValueError(
            f"X has {width} features, but {type(model).__name__} is expecting {expected} features "
            "as input."
        )


def has_probabilities(model: Any) -> bool:
    if isinstance(model, multiclass.OneVsRestClassifier):
        return all(map(has_probabilities, _members(model)))
    return isinstance(model, SVC | NuSVC) and svms.has_probabilities(model)


def outputs_of(model: Any, rows: Table, with_probabilities: bool = True) -> dict[str, Output]:
    """The first is that of `predict`, or for a transformer of `transform`."""
    kind = check_model(model)
    check_width(model, rows.width)

    def translate(member: Any) -> dict[str, Output]:
        return outputs_of(refitted(member), rows, with_probabilities)

    if kind in _WITHOUT_OPTIONS:
        return _WITHOUT_OPTIONS[kind](model, rows)
    if kind in (SVC, NuSVC):
        return svms.classifier(model, rows, with_probabilities)
    if is_classifier(model):
        return wrappers.one_against_rest(model, rows, translate)
    return wrappers.many_targets(model, translate)
