"""Linear support vector regression."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastsvm import _parameters as rules
from fastsvm import _targets
from fastsvm._core.linear import Hyperplanes
from fastsvm._linear.base import Data, LinearMachine
from fastsvm._native import Floats, LinearTask
from fastsvm._parameters import parameter, with_parameters
from fastsvm._scores import RegressorMixin
from fastsvm._validation import plain

_ORDER = "epsilon tol C loss fit_intercept intercept_scaling dual"  # as in scikit-learn's signature
_LOSS = rules.one_of("epsilon_insensitive", "squared_epsilon_insensitive")


@with_parameters
class LinearSVR(RegressorMixin, LinearMachine):
    """Linear support vector regression.

    A replacement for `sklearn.svm.LinearSVR` whose fits are certified by a float64 duality gap.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    C : float, default=1.0
        The weight of the loss against the penalty. A larger C fits the training rows more closely.
        Sample weights multiply it.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        A row's error beyond `epsilon`, or its square.
    {parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The features' weights. They may be edited or replaced, as may the intercept.
    intercept_ : ndarray of shape (1,), or 0.0 without `fit_intercept`
        The constant column's weight, times `intercept_scaling`.
    margin_ : float
        1 / |w|: the least distance over which the prediction changes by 1.
    {attributes}
    """

    __module__ = "fastsvm"
    _order = _ORDER
    epsilon: float = parameter(rules.FINITE_NON_NEGATIVE, default=0.0)
    loss: str = parameter(_LOSS, default="epsilon_insensitive")

    def _check_y(self, y: Any, count: int) -> Floats:
        return plain(_targets.check_targets(y, count))

    def _formulate(self, data: Data) -> LinearTask:
        positives, costs = np.zeros(1, np.int32), np.full((1, 2), float(self.C))
        loss = self.loss == "squared_epsilon_insensitive", float(self.epsilon), False
        rest = *loss, self._bias, float(self.tol)
        return LinearTask(data.rows, None, data.y, data.weights, positives, costs, *rest)

    def _publish(self, task: LinearTask, planes: Hyperplanes, certificates: dict[str, Any]) -> None:
        super()._publish(task, planes._replace(weights=planes.weights[0]), certificates)

    def densify(self) -> Self:
        """Make `coef_` an array again."""
        self.coef_ = np.ravel(super().densify().coef_)
        return self

    def predict(self, X: Any) -> Floats:
        """The fitted function's value at each row."""
        return self._values(X).ravel()

    def slack(self, X: Any, y: ArrayLike) -> Floats:
        """How far each row's error goes beyond `epsilon`, in the targets' units."""
        rules.check_parameters(self, self._rules, "epsilon")
        values = self.predict(X)
        errors = np.abs(_targets.check_targets(y, len(values)) - values)
        return np.maximum(0, errors - float(self.epsilon))
