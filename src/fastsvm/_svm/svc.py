"""Support vector classification, by C and by nu."""

import math

import numpy as np

from fastsvm import _parameters as rules
from fastsvm._certificate import suspects_of_nu
from fastsvm._core.formulations.hard_margin import HardMargin
from fastsvm._core.formulations.margins import NuMargin, SoftMargin
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.model import Model
from fastsvm._core.pairs import Training
from fastsvm._native import Floats
from fastsvm._parameters import parameter, with_parameters
from fastsvm._svm.classifier import Classifier


@with_parameters
class SVC(Classifier):
    """C-support vector classification, one against one for more than two classes.

    A replacement for `sklearn.svm.SVC` whose fits are certified in float64.

    Parameters
    ----------
    C : float, default=1.0
        The penalty for rows inside the margin or on its wrong side. A larger C fits the training
        rows more closely. Class and sample weights multiply it. `np.inf` is the hard margin, which
        raises `NotSeparableError` if the classes cannot be separated.
    {parameters}

    Attributes
    ----------
    {classes}
    {attributes}
    """

    __module__ = "fastsvm"  # stored models name this path, so that the file can move
    C: float = parameter(rules.POSITIVE, default=1.0)

    def _formulate(self, training: Training, matrix: KernelMatrix) -> HardMargin | SoftMargin:
        if math.isinf(self.C):
            return HardMargin(training, matrix.program, self.classes_)
        return SoftMargin(training, float(self.C))

    def _squared_norms(self, model: Model) -> Floats:
        return np.asarray(2 * (model.coefficient_sums() - self._certificates["dual_objective"]))


@with_parameters
class NuSVC(Classifier):
    """Nu-support vector classification, one against one for more than two classes.

    A replacement for `sklearn.svm.NuSVC` whose fits are certified in float64.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows may violate the margin, and at least this share are support
        vectors. Shares are by weight, in each pair of classes. It cannot exceed twice the share of
        a pair's smaller class.
    {parameters}

    Attributes
    ----------
    {classes}
    {attributes}
    """

    __module__ = "fastsvm"
    nu: float = parameter(rules.SHARE, default=0.5)

    def _formulate(self, training: Training, matrix: KernelMatrix) -> NuMargin:
        return NuMargin(training, self.nu)

    def _squared_norms(self, model: Model) -> Floats:
        return np.asarray(-2 * self._certificates["dual_objective"])

    def _suspects(self) -> list[str]:
        return [*suspects_of_nu(self.certificate_), *super()._suspects()]
