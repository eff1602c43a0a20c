"""From one of scikit-learn's fitted SVMs to ours."""

from copy import copy, deepcopy
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastsvm._containers import as_given
from fastsvm._core.model import Model
from fastsvm._linear.svc import LinearSVC
from fastsvm._linear.svr import LinearSVR
from fastsvm._sparse import dense
from fastsvm._svm.attributes import oriented
from fastsvm._svm.classifier import Classifier
from fastsvm._validation import check_kept, check_rows
from fastsvm.io._models import MACHINES, adopt
from fastsvm.kernels import _resolve

_TRIED_ROWS, _AGREEMENT = 32, 1e-6  # of the size of a decision value's terms
_LINEAR = {"coef_", "intercept_", "classes_", "n_iter_", "n_features_in_", "feature_names_in_"}


def _kernel_and_vectors(source: Any, model: Any) -> tuple[Any, float, Any]:
    if callable(source.kernel):
        rows = check_rows(model, source._BaseLibSVM__Xfit, reset=True, form="container")
        kernel, gamma = _resolve.resolve(source.kernel, rows, None, np.ones(rows.shape[0]), 1)
        model.set_params(**_resolve.DEFAULTS)  # which scikit-learn ignores beside a callable
        return kernel, gamma, rows[source.support_]
    gamma, vectors = float(source._gamma), source.support_vectors_.astype(np.float64)
    return _resolve.named(source.kernel, gamma, source.coef0, source.degree), gamma, vectors


def _check_agreement(source: Any, model: Any) -> None:
    """Some of what was read is private, and so may mean something else in another version."""
    form = _resolve.form_of(model.kernel_)
    rows = check_kept(model.support_vectors_, "support_vectors_", form)[:_TRIED_ROWS]
    if isinstance(model.kernel_, str):
        rows = np.random.default_rng(0).random((_TRIED_ROWS, model.n_features_in_))
    if not rows.shape[0]:
        return
    rows, outputs = as_given(rows), []
    for one in map(copy, (source, model)):
        if form != "container":  # whose rows keep their names
            vars(one).pop("feature_names_in_", None)
        one.decision_function_shape = "ovo"
        outputs.append(getattr(one, "decision_function", one.predict)(rows))
    largest = 1 if isinstance(model.kernel_, str) else np.abs(model.kernel_(rows)).max()
    size = np.abs(dense(model.dual_coef_)).sum() * largest + np.abs(outputs[0]).max()
    if not (difference := np.abs(outputs[0] - outputs[1]).max()) <= _AGREEMENT * size:
        raise ValueError(
            f"The converted model's decision values differ from this {type(source).__name__}'s by "
            f"{difference:.3g}. Was it changed after its fit? Fit fastsvm's on the data instead."
        )


def _linear_twin(source: Any) -> LinearSVC | LinearSVR:
    """All that it reads is public."""
    check_is_fitted(source)
    model = LinearSVC() if isinstance(source, svm.LinearSVC) else LinearSVR()
    names = (model.get_params().keys() | _LINEAR) & vars(source).keys()
    model.__dict__.update({name: deepcopy(getattr(source, name)) for name in names})
    model._certify({})
    return model


def from_sklearn(fitted_model: Any) -> Any:
    """The same model as one of scikit-learn's fitted SVMs, at fastsvm's speed.

    Nothing is solved again, so `certificate_` is None. A kernel model is checked against its
    source's decision values. No array is shared with the source.

    Parameters
    ----------
    fitted_model : SVC, NuSVC, OneClassSVM, SVR, NuSVR, LinearSVC or LinearSVR
        Or a Pipeline that ends in one. One that is fastsvm's already is copied.

    Returns
    -------
    estimator
        fastsvm's class of that name, or a copy of the pipeline that ends in it.
    """
    source = fitted_model
    if isinstance(source, Pipeline):
        converted, (name, last) = deepcopy(source), source.steps[-1]
        converted.steps = [*converted.steps[:-1], (name, from_sklearn(last))]
        return converted
    if isinstance(source, (*MACHINES.values(), LinearSVC, LinearSVR)):
        check_is_fitted(source)
        return deepcopy(source)  # under `patch_sklearn`, scikit-learn's classes build these
    if isinstance(source, svm.LinearSVC | svm.LinearSVR):
        return _linear_twin(source)
    kinds = [make for make in MACHINES.values() if isinstance(source, getattr(svm, make.__name__))]
    if not kinds:
        raise ValueError(
            "from_sklearn takes scikit-learn's SVC, NuSVC, OneClassSVM, SVR, NuSVR, LinearSVC or "
            "LinearSVR, or a Pipeline that ends in one (of a search, its best_estimator_). "
            f"Got {type(source).__module__.partition('.')[0]}'s {type(source).__name__}."
        )
    check_is_fitted(source)
    model = kinds[0]()
    names = model.get_params().keys() & source.get_params().keys() - {"cache_size", "probability"}
    model.set_params(**{name: copy(getattr(source, name)) for name in names})
    kernel, gamma, vectors = _kernel_and_vectors(source, model)
    counts, sigmoids = np.array([len(source.support_)]), dict[str, Any]()
    if isinstance(model, Classifier):
        model.classes_, counts = source.classes_.copy(), source.n_support_
        model.probability = len(source._probA) > 0
        sigmoids = {"slopes": source._probA, "offsets": source._probB}
    if isinstance(model, Classifier) and len(counts) != len(model.classes_):
        raise ValueError("One of this model's classes had no weight, and so has no vectors.")
    width = (
        source.shape_fit_[0] if isinstance(kernel, str) else getattr(source, "n_features_in_", None)
    )
    stored = dense(source.dual_coef_), source.intercept_
    coefficients, intercepts = (oriented(np.array(part, float), len(counts)) for part in stored)
    found = Model(source.support_, counts, coefficients, intercepts, float(model.tol), **sigmoids)
    adopt(model, kernel, gamma, found, vectors, width)
    for name in "feature_names_in_", "class_weight_", "shape_fit_", "n_iter_", "fit_status_":
        if hasattr(source, name) and (name != "class_weight_" or isinstance(model, Classifier)):
            setattr(model, name, copy(getattr(source, name)))
    _check_agreement(source, model)
    return model
