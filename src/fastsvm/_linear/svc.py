"""Linear support vector classification, one against the rest."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastsvm import _parameters as rules
from fastsvm import _targets
from fastsvm._core.linear import Hyperplanes, LinearStart, one_against_rest
from fastsvm._linear.base import Data, LinearMachine
from fastsvm._native import Floats, Indices, LinearTask
from fastsvm._parameters import parameter, with_parameters
from fastsvm._scores import ClassifierMixin

_ORDER = """penalty loss dual tol C multi_class fit_intercept intercept_scaling class_weight verbose
random_state max_iter"""  # as in scikit-learn's signature
_LOSS = rules.one_of("hinge", "squared_hinge")


def _for_every_class(
    count: int, task: LinearTask, planes: Hyperplanes, certificates: dict[str, Any]
) -> tuple[Hyperplanes, dict[str, Any]]:
    """Where classes of weight 0 left fewer hyperplanes to solve than there are classes.

    Such a class gets the mean of the others, lowered by a margin, and so never has the top value.
    """
    rows, present = np.c_[planes.weights, planes.intercepts], task.positives
    if len(present) == 1:
        assert task.labels is not None
        other = np.bincount(task.labels, task.sample_weights).nonzero()[0][0]
        rows, present = np.r_[-rows, rows], np.array([other, *present])
    whole = np.tile(rows.mean(axis=0), (count, 1))
    whole[:, -1] -= 1
    whole[present] = rows
    columns = {name: np.zeros(count, column.dtype) for name, column in certificates.items()}
    for name, column in columns.items():
        column[present] = certificates[name]
    return Hyperplanes(whole[:, :-1], whole[:, -1].copy()), columns


@with_parameters
class LinearSVC(ClassifierMixin, LinearMachine):
    """Linear support vector classification, one against the rest for more than two classes.

    A replacement for `sklearn.svm.LinearSVC` whose fits are certified by a float64 duality gap.

    Parameters
    ----------
    penalty : {"l1", "l2"}, default="l2"
        The sum of the weights' sizes, which sets many to 0, or half the sum of their squares.
    loss : {"hinge", "squared_hinge"}, default="squared_hinge"
        A row's slack, or its square. "hinge" needs the "l2" penalty.
    C : float, default=1.0
        The weight of the loss against the penalty. A larger C fits the training rows more closely.
        Class and sample weights multiply it.
    {parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        The features' weights. They may be edited or replaced, as may the intercepts.
    intercept_ : ndarray of shape (n_classes,) or (1,), or 0.0 without `fit_intercept`
        The constant column's weight, times `intercept_scaling`.
    margin_ : float or ndarray of shape (n_classes,)
        1 / |w|, for each row of `coef_`.
    {attributes}
    """

    __module__ = "fastsvm"
    _order = _ORDER
    penalty: str = parameter(rules.one_of("l1", "l2"), default="l2", kw_only=False)
    loss: str = parameter(_LOSS, default="squared_hinge", kw_only=False)
    multi_class: str = parameter(rules.one_of("ovr", "crammer_singer"), default="ovr")
    intercept_scaling: float = parameter(rules.FINITE_POSITIVE, default=1)
    class_weight: dict[Any, float] | str | None = parameter(rules.CLASS_WEIGHT, default=None)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.multi_class == "crammer_singer":
            raise ValueError(
                "multi_class='crammer_singer' is not supported: it joins all the classes in one "
                "problem, and fastsvm solves one hyperplane for each. Use 'ovr', which is usually "
                "as accurate, or convert scikit-learn's model with fastsvm.io.from_sklearn."
            )
        if self.penalty == "l1" and self.loss == "hinge":
            raise ValueError(
                "Unsupported set of arguments: The combination of penalty='l1' and loss='hinge' "
                "is not supported. Use loss='squared_hinge' with that penalty."
            )

    def _check_y(self, y: Any, count: int) -> Indices:
        self.classes_, labels = _targets.check_labels(y, count, most=_targets.MAX_LABELS)
        return labels.astype(np.int32)

    def _formulate(self, data: Data) -> LinearTask:
        (rows, labels, weights), classes = data, self.classes_
        factors = _targets.check_class_weight(self.class_weight, classes, labels, weights)
        has_rows = np.ones(len(classes)) if weights is None else np.bincount(labels, weights)
        positives, costs = one_against_rest(has_rows > 0, factors, float(self.C))
        loss = self.loss == "squared_hinge", 0.0, self.penalty == "l1"
        rest = *loss, self._bias, float(self.tol)
        return LinearTask(rows, labels, None, weights, positives, costs, *rest)

    def _start_from(self, last: Hyperplanes, task: LinearTask) -> LinearStart:
        start = super()._start_from(last, task)
        by_class = len(start.weights) == len(self.classes_) > len(task.positives)
        return LinearStart(start.weights[task.positives]) if by_class else start

    def _publish(self, task: LinearTask, planes: Hyperplanes, certificates: dict[str, Any]) -> None:
        if (count := len(self.classes_)) > max(len(task.positives), 2):
            planes, certificates = _for_every_class(count, task, planes, certificates)
        super()._publish(task, planes, certificates)

    def _plane_counts(self) -> tuple[int, ...]:
        return (1, 2) if (count := len(self.classes_)) == 2 else (count,)

    def decision_function(self, X: Any) -> Floats:
        """The decision values of some rows.

        Returns
        -------
        ndarray
            For two classes, shape (n_samples,), positive for `classes_[1]`. Otherwise a column for
            each class.
        """
        values = self._values(X)
        return values.ravel() if values.shape[1] == 1 else values

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the largest decision value for each row, or the earliest that ties."""
        values = self.decision_function(X)
        places = values > 0 if values.ndim == 1 else values.argmax(axis=1)
        return np.asarray(self.classes_).take(places)

    def slack(self, X: Any, y: ArrayLike) -> Floats:
        """How far each row falls short of its margin, in margins. Above 1, it is on the wrong side.

        Returns
        -------
        ndarray
            Shape (n_samples,) for two classes, else a column for each class's hyperplane.
        """
        values = self.decision_function(X)
        labels = _targets.check_known_labels(y, len(values), np.asarray(self.classes_))
        is_own = labels == 1 if values.ndim == 1 else labels[:, None] == np.arange(values.shape[1])
        slacks: Floats = np.maximum(0, 1 - np.where(is_own, values, -values))
        return slacks
