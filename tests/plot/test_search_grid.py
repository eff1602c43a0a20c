import pytest

from fastsvm import SVC, plot
from fastsvm.kernels import RBF
from fastsvm.model_selection import GridSearchCV
from tests.samples import blobs


def test_widths_that_move_together_take_one_axis():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    search = GridSearchCV(SVC(kernel=RBF(1).on(0) + RBF(1).on(1)), cv=2).fit(*blobs(40))
    ax = plot.search(search, ax=figure.subplots())
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("C", "kernel__k1__kernel__gamma")
