"""The twins of the kernel SVMs and the linear ones."""

from copy import deepcopy
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import kernel_metrics

from fastsvm._core.pairs import one_vector_a_pair
from fastsvm._patch.private import PRIVATE
from fastsvm._sparse import dense, in_full
from fastsvm._svm.attributes import MOST_INDEX, checked_model, like
from fastsvm._svm.classifier import Classifier
from fastsvm.io._to_sklearn import twins
from fastsvm.io._to_sklearn.twins import TRIED_ROWS, as_floats, refusal
from fastsvm.kernels import Linear

_LIBSVM_KERNELS = "linear", "poly", "rbf", "sigmoid"
_COUPLING = 0.01  # twice what scikit-learn's early stop is seen to cost a probability
_TRIED_ENTRIES = 100  # in a row that tries a linear model
_NEGLIGIBLE = 1e-6  # of tol, in a classifier's decision value, whose unit is the margin


def _unfitted(model: Any) -> Any:
    changes = twins.kernel_parameters(model)
    if changes and changes["kernel"] not in _LIBSVM_KERNELS:
        function = kernel_metrics()[changes.pop("kernel")]
        changes = {"kernel": partial(function, **changes) if changes else function}
    without = ("cache_size",) * (model.cache_size in (None, np.inf))
    without += ("probability",) * (not hasattr(model, "predict_proba"))
    return twins.unfitted(getattr(svm, type(model).__name__), model, without, **changes)


def _refuse_the_impossible(model: Any) -> None:
    if isinstance(model.kernel_, str) and not hasattr(model, "n_features_in_"):
        raise refusal(
            model,
            "scikit-learn must know the width of a precomputed kernel's rows. Give read_model the "
            "number of training rows, as n_features",
        )
    if isinstance(model, Classifier) and len(model.classes_) < 2:
        raise refusal(model, "it has one class, and scikit-learn needs two")
    if isinstance(model, Classifier) and len(model.probA_) and not model._present.all():
        raise refusal(
            model,
            f"the class {model.classes_[~model._present].tolist()[0]!r} had no weight, and "
            "scikit-learn cannot give it a probability of 0. Fit it without that class's rows",
        )


def _hold(twin: Any, model: Any, support: Any, counts: Any, coefficients: Any, rows: Any) -> None:
    """Gives the twin these support vectors, and the rest of the model as it is."""
    twins.copy_attributes(model, twin, "classes_", "class_weight_", "offset_", "fit_status_")
    twin.shape_fit_, coefficients = model.shape_fit_, as_floats(dense(coefficients))
    if callable(twin.kernel):  # which gets the training rows, of which we keep only these
        twin._BaseLibSVM__Xfit, support = deepcopy(rows), np.arange(len(support))
        twin.shape_fit_, rows = (len(support), *model.shape_fit_[1:]), np.empty((0, 0))
    elif isinstance(model.kernel_, str):
        twin.shape_fit_ = (model.n_features_in_,) * 2
    twin.support_, twin.intercept_ = np.array(support, np.int32), as_floats(model.intercept_)
    twin.support_vectors_ = as_floats(like(rows, rows))
    is_sparse: bool = sparse.issparse(rows)
    twin.dual_coef_ = like(rows, in_full(coefficients)) if is_sparse else coefficients
    public = SimpleNamespace(
        **vars(model) | vars(twin) | {"n_support_": np.array(counts, np.int32)}
    )
    vars(twin).update({name: deepcopy(read(public)) for name, read in PRIVATE.items()})
    twin._effective_probability = len(twin._probA) > 0
    twin._num_iter = np.minimum(np.atleast_1d(model.n_iter_), MOST_INDEX).astype(np.int32)
    twin.n_iter_ = twin._num_iter if isinstance(model, Classifier) else twin._num_iter.item()


def _rows_to_try(model: Any, twin: Any) -> Any:
    vectors = model.support_vectors_
    if isinstance(model.kernel_, str):
        return np.random.default_rng(0).random((TRIED_ROWS, model.n_features_in_))
    if callable(twin.kernel):
        return twins.some_of(vectors)
    if not len(model.support_):
        return np.ones((1, max(vectors.shape[1], 1)))
    return twins.among(vectors)


def kernel_svm(model: Any) -> Any:
    twin = _unfitted(model)
    if not model.__sklearn_is_fitted__():
        return twin
    slack = _NEGLIGIBLE * checked_model(model).tol * isinstance(model, Classifier)
    _refuse_the_impossible(model)
    if callable(twin.kernel) and not len(model.support_):
        raise refusal(model, "it has no support vectors for scikit-learn to give its kernel")
    rows = _rows_to_try(model, twin)
    method = "decision_function" if hasattr(model, "decision_function") else "predict"
    _hold(twin, model, model.support_, model.n_support_, model.dual_coef_, model.support_vectors_)
    try:
        twins.check(model, twin, method, rows, slack)
    except twins.Disagreement:
        if not isinstance(model.kernel_, Linear):
            raise
        # The sum over raw columns had lost its digits.
        _hold(twin, model, *one_vector_a_pair(len(model.n_support_)), model.coef_)
        twins.check(model, twin, method, rows, slack)
    if len(twin._probA) and hasattr(model, "predict_proba"):
        twins.check(model, twin, "predict_proba", rows, _COUPLING)
    return twin


def linear_svm(model: Any) -> Any:
    # Our fits ignore `dual`, which may not suit the loss, and take -1 for no limit.
    needs_dual = model.loss in ("hinge", "epsilon_insensitive")
    is_l1 = getattr(model, "penalty", None) == "l1"
    without = ("dual",) * (is_l1 if model.dual else needs_dual)
    steps = MOST_INDEX if model.max_iter < 0 else model.max_iter
    twin = twins.unfitted(getattr(svm, type(model).__name__), model, without, max_iter=steps)
    if not model.__sklearn_is_fitted__():
        return twin
    twins.copy_attributes(model, twin, "coef_", "intercept_", "classes_", "n_iter_")
    if not hasattr(model, "classes_"):
        twin.coef_ = np.ravel(dense(twin.coef_))
    width = np.shape(twin.coef_)[-1]
    places = np.random.default_rng(0).integers(width, size=(TRIED_ROWS, _TRIED_ENTRIES))
    starts = np.arange(0, places.size + 1, _TRIED_ENTRIES)
    rows = sparse.csr_array((np.ones(places.size), places.ravel(), starts), (TRIED_ROWS, width))
    method = "decision_function" if hasattr(model, "classes_") else "predict"
    twins.check(model, twin, method, as_floats(rows))
    return twin
