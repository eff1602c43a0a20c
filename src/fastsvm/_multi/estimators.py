"""scikit-learn's wrappers for many labels and many targets, which share one kernel."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn import get_config, multiclass, multioutput
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from fastsvm import _parameters as rules
from fastsvm._containers import shape_of
from fastsvm._dlpack import on_host
from fastsvm._estimator import Estimator
from fastsvm._multi.fitting import fit_each, is_ours
from fastsvm._multi.predicting import JointVectors
from fastsvm._native import Floats
from fastsvm._parameters import T, parameter, with_parameters


class ConstantLabel(Estimator):
    """Stands for a label that all the training rows have, or that none has."""

    def __init__(self, value: int) -> None:
        self.value = value

    def predict(self, X: Any) -> NDArray[np.intp]:
        return np.full(shape_of(X)[0], self.value)

    decision_function = predict

    def predict_proba(self, X: Any) -> Floats:
        return np.eye(2)[self.predict(X)]


class _Columns(Sequence[NDArray[Any]]):
    """Some of a sparse matrix's, each made dense only when it is wanted."""

    def __init__(self, matrix: Any, numbers: NDArray[np.intp]) -> None:
        self._matrix, self._numbers = matrix, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, place: Any) -> Any:
        return self._matrix[:, [self._numbers[place]]].toarray().ravel()


class Wrapper(Estimator):
    _unstored = ("_joint",)
    estimator: Any
    estimators_: list[Any]
    n_jobs: int | None

    def _shared_params(self, params: dict[str, Any]) -> dict[str, Any] | None:
        """Those of the estimator's `fit`, if it takes only weights and shares its kernel."""
        if not is_ours(self.estimator):
            return None
        if get_config()["enable_metadata_routing"]:
            params = dict(process_routing(self, "fit", **params).estimator.fit)
        return params if params.keys() <= {"sample_weight"} else None

    def _forget_fit(self) -> None:
        super()._forget_fit()
        self._joint = JointVectors()

    def _keep(self, estimators: list[Any], fitted: BaseEstimator) -> None:
        self.estimators_ = estimators
        for name in "n_features_in_", "feature_names_in_":
            if hasattr(fitted, name):
                setattr(self, name, getattr(fitted, name))

    def _knowing(self, X: Any) -> Self:
        """A copy whose estimators have their values for X, as far as they can share that work."""
        check_is_fitted(self)
        known, joint = object.__new__(type(self)), vars(self).get("_joint") or JointVectors()
        known.__dict__.update(vars(self))
        known.estimators_ = joint.knowing(self.estimators_, X, self.n_jobs)
        if any(map(is_ours, self.estimators_)):  # which have threads of their own
            known.n_jobs = 1
        return known

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._joint = JointVectors()


def _if_estimators_have(name: str) -> Callable[[T], T]:
    def check(wrapper: Wrapper) -> bool:
        return hasattr(getattr(wrapper, "estimators_", [wrapper.estimator])[0], name)

    return cast(Callable[[T], T], available_if(check))


@with_parameters
class OneVsRestClassifier(Wrapper, multiclass.OneVsRestClassifier):
    """scikit-learn's `OneVsRestClassifier`, whose labels share one kernel.

    It takes any estimator, and has the same attributes and methods. For fastsvm's `SVC` and
    `NuSVC`, the rows are checked once, and each kernel value serves every label, in fitting and in
    prediction. Each of `estimators_` is an ordinary model, with its own certificate.

    Parameters
    ----------
    estimator : estimator
        The classifier to fit for each class or label.
    n_jobs : int, default=None
        The number of threads for fastsvm's SVMs, where None leaves it to the estimator. For any
        other estimator, the number of joblib's workers.
    verbose : int, default=0
        How much joblib prints about its workers. A fit of fastsvm's SVMs prints nothing.
    """

    __module__ = "fastsvm"
    _doc_page = "generated/sklearn.multiclass.OneVsRestClassifier"

    estimator: Any = parameter(rules.ESTIMATOR, kw_only=False)
    n_jobs: int | None = parameter(rules.N_JOBS, default=None)
    verbose: int = parameter(rules.BOOLEAN.otherwise(rules.NATURAL), default=0)

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Fit a model for each class of y, or for each column if y is a matrix of 0 and 1.

        Other parameters reach the estimator only through metadata routing.
        """
        rules.check_parameters(self, self._rules)
        with self._all_or_nothing():
            self._forget_fit()
            may_route = get_config()["enable_metadata_routing"] or not fit_params
            shares = may_route and is_classifier(self.estimator)
            if not shares or (params := self._shared_params(fit_params)) is None:
                super().fit(X, y, **fit_params)
            else:
                self._fit_labels(X, on_host(y, "y"), params.get("sample_weight"))
        return self

    def _fit_labels(self, X: Any, y: Any, weights: Any) -> None:
        self.label_binarizer_ = LabelBinarizer(sparse_output=True)
        Y = self.label_binarizer_.fit_transform(y).tocsc()
        self.classes_ = self.label_binarizer_.classes_
        least, most = (extreme(axis=0).toarray().ravel() for extreme in (Y.min, Y.max))
        varies = least < most
        estimators: list[Any] = [ConstantLabel(int(value > 0)) for value in most]
        for number in np.flatnonzero(~varies):
            label = f"{'' if most[number] > 0 else 'not '}{self.classes_[number]}"
            warnings.warn(f"Label {label} is present in all training examples.", stacklevel=3)
        numbers = np.flatnonzero(varies)
        targets = _Columns(Y, numbers)
        fitted = fit_each(self.estimator, X, targets, weights, self.n_jobs) if targets else []
        for number, svm in zip(numbers, fitted, strict=True):
            estimators[number] = svm
        self._keep(estimators, (fitted or estimators)[0])

    def __getstate__(self) -> dict[str, Any]:
        """The binarizer is a class of scikit-learn's, so it is made anew."""
        state = super().__getstate__()
        if binarizer := state.pop("label_binarizer_", None):
            state["_labels"] = binarizer.classes_, self.multilabel_, binarizer.sparse_input_
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if labels := self.__dict__.pop("_labels", None):
            y, is_multilabel, is_sparse = labels
            y = np.zeros((2, len(y)), int) if is_multilabel else y
            self.label_binarizer_ = LabelBinarizer(sparse_output=True)
            self.label_binarizer_.fit(sparse.csr_array(y) if is_sparse else y)

    def predict(self, X: Any) -> Any:
        """Each row's class, or its labels as a matrix like the training one."""
        return super(OneVsRestClassifier, self._knowing(X)).predict(X)

    @_if_estimators_have("decision_function")
    def decision_function(self, X: Any) -> Any:
        """Each label's decision value, with a column for each, or one array for two classes."""
        return super(OneVsRestClassifier, self._knowing(X)).decision_function(X)

    @_if_estimators_have("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        """Each label's probability. A row's add up to 1 unless it can have several labels."""
        return super(OneVsRestClassifier, self._knowing(X)).predict_proba(X)


@with_parameters
class MultiOutputRegressor(Wrapper, multioutput.MultiOutputRegressor):
    """scikit-learn's `MultiOutputRegressor`, whose targets share one kernel.

    It takes any estimator, and has the same attributes and methods. For fastsvm's `SVR` and
    `NuSVR`, the rows are checked once, and each kernel value serves every target, in fitting and
    in prediction. Each of `estimators_` is an ordinary model, with its own certificate.

    Parameters
    ----------
    estimator : estimator
        The regressor to fit for each target.
    n_jobs : int, default=None
        The number of threads for fastsvm's SVMs, where None leaves it to the estimator. For any
        other estimator, the number of joblib's workers.
    """

    __module__ = "fastsvm"
    _doc_page = "generated/sklearn.multioutput.MultiOutputRegressor"

    estimator: Any = parameter(rules.ESTIMATOR, kw_only=False)
    n_jobs: int | None = parameter(rules.N_JOBS, default=None)

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, **fit_params: Any
    ) -> Self:
        """Fit a model for each column of y."""
        rules.check_parameters(self, self._rules)
        given = fit_params | ({} if sample_weight is None else {"sample_weight": sample_weight})
        with self._all_or_nothing():
            self._forget_fit()
            if not is_regressor(self.estimator) or (params := self._shared_params(given)) is None:
                super().fit(X, y, sample_weight, **fit_params)
                return self
            Y = validate_data(self, X="no_validation", y=on_host(y, "y"), multi_output=True)
            if Y.ndim == 1:
                raise ValueError(
                    "y must have at least two dimensions for multi-output regression but has "
                    "only one."
                )
            targets = (
                [*Y.T] if isinstance(Y, np.ndarray) else _Columns(Y.tocsc(), np.arange(Y.shape[1]))
            )
            fitted = fit_each(self.estimator, X, targets, params.get("sample_weight"), self.n_jobs)
            self._keep(fitted, fitted[0])
        return self

    def predict(self, X: Any) -> Any:
        """The fitted functions' values, with a column for each target."""
        return super(MultiOutputRegressor, self._knowing(X)).predict(X)
