"""Support vector regression, by epsilon and by nu."""

from typing import Any

from fastsvm import _parameters as rules
from fastsvm import _targets
from fastsvm._core.evaluation import pair_values
from fastsvm._core.formulations.regression import EpsilonRegression, NuRegression
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.pairs import Training
from fastsvm._native import Floats
from fastsvm._parameters import parameter, with_parameters
from fastsvm._scores import RegressorMixin
from fastsvm._svm.base import SupportMachine


class Regressor(RegressorMixin, SupportMachine):
    def _check_y(self, y: Any, count: int) -> Floats:
        return _targets.check_targets(y, count)

    def predict(self, X: Any) -> Floats:
        """The fitted function's value at each row."""
        return self._evaluate(pair_values, self._new_rows(X)).ravel()


@with_parameters
class SVR(Regressor):
    """Epsilon-support vector regression.

    A replacement for `sklearn.svm.SVR` whose fits are certified in float64. A fit stops at a gap of
    `tol * min(1, std(y))`.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a unit of error beyond `epsilon`, times each row's weight.
    epsilon : float, default=0.1
        Errors up to this size cost nothing.
    {parameters}

    Attributes
    ----------
    {attributes}
    """

    __module__ = "fastsvm"
    _order = "kernel degree gamma coef0 tol C epsilon"
    C: float = parameter(rules.FINITE_POSITIVE, default=1.0)
    epsilon: float = parameter(rules.FINITE_NON_NEGATIVE, default=0.1)

    def _formulate(self, training: Training, matrix: KernelMatrix) -> EpsilonRegression:
        return EpsilonRegression(training, float(self.C), float(self.epsilon))


@with_parameters
class NuSVR(Regressor):
    """Nu-support vector regression, which finds its own epsilon.

    A replacement for `sklearn.svm.NuSVR` whose fits are certified in float64. A fit stops at a gap
    of `tol * min(1, std(y))`.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows may lie outside the tube, and at least this share are
        support vectors. Shares are by weight.
    C : float, default=1.0
        The cost of a unit of error beyond the tube, times each row's weight.
    {parameters}

    Attributes
    ----------
    {attributes}
    """

    __module__ = "fastsvm"
    nu: float = parameter(rules.SHARE, default=0.5)
    C: float = parameter(rules.FINITE_POSITIVE, default=1.0)

    def _formulate(self, training: Training, matrix: KernelMatrix) -> NuRegression:
        return NuRegression(training, float(self.C), float(self.nu))
