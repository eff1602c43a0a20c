"""The values of nu that are feasible, and that leave a margin.

Below some nu, the classes' reduced hulls all but touch. The fit is then a C-SVC of enormous C,
which takes very long and predicts badly. A C-SVC of moderate C tells where that begins: its
solution is that of nu = the sum of its coefficients over the sum of their bounds.
"""

import math
from typing import Any

import numpy as np
from sklearn.base import clone

from fastsvm import _convergence
from fastsvm._core.formulations.margins import largest_nu
from fastsvm._core.pairs import all_pairs
from fastsvm._native import Floats
from fastsvm._svm.attributes import model_of
from fastsvm._svm.svc import SVC
from fastsvm._targets import check_class_weight, check_labels, check_sample_weight
from fastsvm.model_selection._wrappers import FitArguments


def _class_totals(machine: Any, problem: FitArguments) -> Floats:
    classes, labels = check_labels(problem.y, len(problem.y), fewest=1)
    weights = check_sample_weight(problem.weights, len(labels))
    factors = check_class_weight(machine.class_weight, classes, labels, weights)
    return factors * np.bincount(labels, weights)


def three_digits(nu: float) -> float:
    """Rounded up."""
    unit = 10.0 ** (math.floor(math.log10(nu)) - 2)
    return float(f"{math.ceil(nu / unit - 1e-9) * unit:.3g}")


class Nus:
    """The range of nu that suits every class pair of some problems."""

    def __init__(self, machine: Any, problems: list[FitArguments]) -> None:
        totals = ((problem, _class_totals(machine, problem)) for problem in problems)
        self._machine = machine
        self._problems = [(problem, own) for problem, own in totals if np.count_nonzero(own) > 1]
        self.largest = min((largest_nu(own) for _, own in self._problems), default=1.0)
        self.rows = max(len(problem.y) for problem in problems)

    def least(self, params: dict[str, Any], C: float) -> float:
        """The least nu that is nowhere harder than C, with these parameters of the kernel."""
        options = clone(self._machine).set_params(**params).get_params(deep=False)
        options = {name: options[name] for name in options.keys() & SVC().get_params()}
        pilot = SVC(**options).set_params(C=C, probability=False, verbose=False)
        nu = math.ulp(1)
        for problem, totals in self._problems:
            bounds = C * totals[all_pairs(len(totals))].sum(axis=1)
            with _convergence.collected([]):  # the caller never sees this model
                sums = model_of(clone(pilot).fit(*problem)).coefficient_sums()
            nu = max(nu, (sums / (bounds + (bounds == 0))).max())
        return three_digits(nu)
