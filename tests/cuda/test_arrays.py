"""CuPy's and PyTorch's own arrays, on a real card."""

from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastsvm import SVC
from tests.conftest import _need
from tests.oracles import assert_identical
from tests.samples import blobs

X, y = blobs(300, classes=3)


@pytest.fixture(params=["cupy", "torch"])
def send(request, card):
    """Copies an array to the card, as one of that library's."""
    _need(find_spec(request.param), request.param)
    library = import_module(request.param)
    options = {"device": "cuda"} if request.param == "torch" else {}
    return lambda array: library.asarray(array, **options)


@pytest.mark.parametrize("device", ["cuda", "cpu"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.int32])
def test_arrays_on_the_card_give_the_model_of_their_values(send, dtype, device):
    rows, weights = (3 * X).astype(dtype), np.linspace(1, 2, len(y))
    model = SVC(device=device).fit(send(rows), send(y), send(weights))
    expected = SVC(device=device).fit(rows, y, weights)
    assert_identical(model, expected)
    assert_array_equal(model.predict(send(rows)), expected.predict(rows))


def test_views_and_results_that_are_still_being_computed(send):
    model = SVC(device="cuda").fit(X, y)
    for view in send(X.repeat(2, axis=1))[:, ::2], send(X.T.copy()).T, send(X / 4) * 4:
        assert_array_equal(model.decision_function(view), model.decision_function(X))


def test_the_other_library_goes_on_working_after_a_fit(send):
    rows = send(X)
    SVC(device="cuda").fit(rows, y)
    assert_array_equal(rows.tolist(), X)
    assert_allclose((rows * rows).sum(1).tolist(), (X * X).sum(1))
