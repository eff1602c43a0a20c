"""Novelty detection: a hyperplane away from the origin, or the smallest ball around the rows."""

import math
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import OutlierMixin

from fastsvm import _parameters as rules
from fastsvm._core.evaluation import ball_values, pair_values
from fastsvm._core.formulations.novelty import Ball, OneClass
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.model import LinearTerms, Model
from fastsvm._core.pairs import Training
from fastsvm._native import Floats
from fastsvm._parameters import parameter, with_parameters
from fastsvm._svm.base import SupportMachine
from fastsvm.kernels import RBF, Linear


@with_parameters
class Detector(OutlierMixin, SupportMachine):
    _order = "kernel degree gamma coef0 tol nu"
    nu: float = parameter(rules.SHARE, default=0.5)

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model to the rows of X, with any weights, as `SVC.fit` does. `y` is ignored."""
        return self._run_fit(X, None, sample_weight)

    def decision_function(self, X: Any) -> Floats:
        """Negative for outliers."""
        return self._evaluate(pair_values, self._new_rows(X)).ravel()

    def score_samples(self, X: Any) -> Floats:
        """`decision_function` plus `offset_`: lower for rows that are less usual."""
        return np.asarray(self.decision_function(X) + self.offset_)

    def predict(self, X: Any) -> NDArray[np.intp]:
        """1 for inliers, and -1 for outliers. An imported model counts 0 as its source does."""
        values = self.decision_function(X)
        is_outlier = values < 0 if self.certificate_ else values <= 0
        return (1 - 2 * is_outlier.view(np.int8)).astype(np.intp)  # far quicker than np.where


@with_parameters
class OneClassSVM(Detector):
    """The one-class support vector machine.

    A replacement for `sklearn.svm.OneClassSVM` whose fits are certified in float64. A fit stops at
    a gap of `tol * min(1, nu * n_samples)` or less. Rows on the boundary count as inliers.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training rows are outliers, and at least this share are support
        vectors. Shares are by weight.
    {parameters}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        `score_samples` less `decision_function`.
    {attributes}
    """

    __module__ = "fastsvm"
    _may_move = False

    def _formulate(self, training: Training, matrix: KernelMatrix) -> OneClass:
        return OneClass(training, matrix, float(self.nu))

    def _keep(self, model: Model, vectors: Any, certificates: dict[str, Any]) -> None:
        super()._keep(model, vectors, certificates)
        self.offset_ = -model.intercepts


@with_parameters
class SVDD(Detector):
    """Support vector data description: the smallest ball around the rows, in feature space.

    With d a row's distance from the centre and R the radius, `decision_function` is R^2 - d^2 and
    `score_samples` is -d^2. `dual_coef_` adds up to 1, and gives the centre. With the RBF kernel
    the labels are `OneClassSVM`'s. A precomputed kernel must have a constant diagonal.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training rows lie outside the ball, and at least this share are
        support vectors. Shares are by weight.
    {parameters}

    Attributes
    ----------
    radius_ : float
        The radius R.
    offset_ : ndarray of shape (1,)
        -R^2.
    {attributes}
    """

    __module__ = "fastsvm"
    _doc_page = "outlier_detection"

    def _formulate(self, training: Training, matrix: KernelMatrix) -> Ball:
        return Ball(training, matrix, float(self.nu), isinstance(self.kernel_, RBF))

    def _keep(self, model: Model, vectors: Any, certificates: dict[str, Any]) -> None:
        super()._keep(model, vectors, certificates)
        assert model.ball
        squared_radius, self._square = model.ball
        self.offset_, self.radius_ = -np.array([squared_radius]), math.sqrt(max(squared_radius, 0))

    def _weights(self, model: Model) -> Any:
        """The centre, from the caller's own origin."""
        return super()._weights(model._replace(linear=LinearTerms()))

    def decision_function(self, X: Any) -> Floats:
        """R^2 - d^2, which is negative for outliers."""
        # The square of a sparse row needs each column once.
        is_linear = isinstance(getattr(self, "kernel_", None), Linear)
        merges = is_linear and sparse.issparse(X)
        rows = self._check_rows(X, "unsorted floats") if merges else self._new_rows(X)
        square = self._square if isinstance(self.kernel_, str) else None
        return self._evaluate(partial(ball_values, square=square), rows)
