"""Parameters that are declared once, with a rule and a default."""

import inspect

import pytest
from sklearn.base import clone

import fastsvm
from fastsvm import SVC, kernels, model_selection

PUBLIC = [
    getattr(module, name)
    for module in (fastsvm, kernels, model_selection)
    for name in module.__all__
]


def test_every_default_obeys_its_rule():
    """A fit relies on that, and checks only the values that were changed."""
    for owner in (each for each in PUBLIC if hasattr(each, "_declared")):
        for name, parameter in inspect.signature(owner).parameters.items():
            if parameter.default is not parameter.empty:
                assert owner._rules[name].accepts(parameter.default), (owner, name)


def test_a_subclass_of_a_kernel_has_its_own_parameters():
    class Wide(kernels.RBF):
        def __init__(self, width=2.0):
            self.width = width
            super().__init__(1 / width)

    assert clone(Wide(4.0)).get_params() == {"width": 4.0}
    assert repr(Wide(4.0)) == "Wide(width=4.0)"


def test_the_defaults_of_a_subclass_are_checked():
    class Machine(SVC):
        def __init__(self, C=-1.0):
            super().__init__(C=C)

    class Kernel(kernels.RBF):
        def __init__(self, gamma=-1.0):
            super().__init__(gamma)

    with pytest.raises(ValueError, match="'C' parameter"):
        clone(Machine()).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="'gamma' parameter"):
        Kernel()
