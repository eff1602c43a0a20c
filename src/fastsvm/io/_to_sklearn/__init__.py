"""From our fitted models to scikit-learn's own, wherever they are inside another object."""

import warnings
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import multiclass, multioutput
from sklearn.utils.validation import check_is_fitted

from fastsvm import _routing
from fastsvm._linear.svc import LinearSVC
from fastsvm._linear.svr import LinearSVR
from fastsvm._machines.pca import KernelPCA
from fastsvm._machines.ridge import KernelRidge, KernelRidgeCV
from fastsvm._multi.estimators import ConstantLabel, MultiOutputRegressor, OneVsRestClassifier
from fastsvm._svm.novelty import OneClassSVM
from fastsvm._svm.svc import SVC, NuSVC
from fastsvm._svm.svr import SVR, NuSVR
from fastsvm.io._finding import is_ours, within
from fastsvm.io._to_sklearn import expansions, svms
from fastsvm.io._to_sklearn.twins import refusal


def _wrapper(model: Any) -> Any:
    """Ours derive from theirs, and have the same attributes."""
    is_classifier = isinstance(model, OneVsRestClassifier)
    kind = multiclass.OneVsRestClassifier if is_classifier else multioutput.MultiOutputRegressor
    twin = kind(None)
    vars(twin).update(_replaced({name: it for name, it in vars(model).items() if name[0] != "_"}))
    return twin


def _constant(label: ConstantLabel) -> Any:
    twin = multiclass._ConstantPredictor()
    twin.y_ = np.array([label.value])
    return twin


_CONVERTERS: dict[type, Any] = {
    **dict.fromkeys([SVC, NuSVC, SVR, NuSVR, OneClassSVM], svms.kernel_svm),
    **dict.fromkeys([LinearSVC, LinearSVR], svms.linear_svm),
    **dict.fromkeys([KernelRidge, KernelRidgeCV], expansions.ridge),
    KernelPCA: expansions.pca,
    **dict.fromkeys([OneVsRestClassifier, MultiOutputRegressor], _wrapper),
    ConstantLabel: _constant,
}


def _why_not(model: Any) -> str:
    if isinstance(model, tuple(_CONVERTERS)):
        return "it is a subclass of one of fastsvm's estimators, and may predict in its own way"
    if hasattr(model, "best_estimator_"):
        return "it is fastsvm's search. Convert its best_estimator_"
    if type(model).__name__ == "TableEncoder":
        return "only fastsvm reads a table's cells as the commands do. Convert the last step alone"
    return "scikit-learn has nothing like it. Store it by pickle or skops, which need fastsvm"


def _twin(model: Any) -> Any:
    if type(model) not in _CONVERTERS:
        raise refusal(model, _why_not(model))
    twin, held = _CONVERTERS[type(model)](model), vars(model)
    if "_sklearn_output_config" in held:  # from `set_output`
        twin._sklearn_output_config = dict(held["_sklearn_output_config"])
    if "_metadata_request" in held:
        _routing.set_requests(twin, _routing.requests_of(model, held["_metadata_request"]))
    return twin


def _replaced(whole: Any) -> Any:
    """A deep copy, in which each of our objects has given way to its twin."""
    copies = {id(part): _twin(part) for part in within(whole)}
    # A search lists its candidates in masked arrays, whose own deep copy shares the items.
    for array in within(whole, lambda part: isinstance(part, np.ma.MaskedArray)):
        copies[id(array)] = deepcopy(array)
        copies[id(array)].data[...] = deepcopy(array.data, copies)
    return deepcopy(whole, copies)


def _warn_of_ties(model: Any) -> None:
    order = getattr(model, "_class_order", ())
    if len(order) > 2 and (np.diff(order) < 0).any() and not model.break_ties:
        warnings.warn(
            "This model's LIBSVM file lists its classes out of order, and a tie in votes goes to "
            "the first of them. scikit-learn's model gives it to the least label.",
            stacklevel=3,
        )


def to_sklearn(model: Any) -> Any:
    """scikit-learn's own fitted object for a model, which runs where fastsvm is not installed.

    Nothing is solved again, and no array is shared with the source. Each converted model is checked
    against its source's outputs. Probabilities can differ by 0.005, because scikit-learn stops
    their iteration early.

    Parameters
    ----------
    model : fitted estimator
        An `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `LinearSVC`, `LinearSVR`, `KernelRidge`,
        `KernelRidgeCV`, `KernelPCA`, `OneVsRestClassifier` or `MultiOutputRegressor`. Or any
        estimator that holds those, at any depth, such as a `Pipeline`.

    Returns
    -------
    estimator
        scikit-learn's class of that name, or a copy of the estimator that holds those.
        `KernelRidgeCV` gives a `KernelRidge` with the chosen alpha.

    Raises
    ------
    ValueError
        With the name of the estimator or the kernel that scikit-learn lacks, or if scikit-learn
        cannot compute the same outputs.
    """
    if isinstance(model, type) or not hasattr(model, "fit"):
        given = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise ValueError(f"to_sklearn takes a fitted estimator or pipeline. Got {given}.")
    if type(model) in _CONVERTERS or not is_ours(model):
        check_is_fitted(model)
    converted = _replaced(model)
    for left in within(converted):
        raise refusal(left, f"{type(model).__name__} holds it where it cannot be replaced")
    for part in within(model):
        _warn_of_ties(part)
    return converted
