"""Fits on the GPU, and how much of each list of cases runs.

Each kernel's structure, layout and precision is a compilation, so the usual effort keeps to few.
"""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from tests.cuda.driver import ON_CARD
from tests.effort import EFFORT
from tests.hard_cases.estimators import assert_close, assert_right, build, results
from tests.samples import blobs

THOROUGH = EFFORT == "thorough"
thorough_only = pytest.mark.skipif(not THOROUGH, reason="needs FASTSVM_EFFORT=thorough")


def some(*usual, more):
    return [*usual, *more] if THOROUGH else list(usual)


def sized(emulated, on_card):
    return on_card if ON_CARD else emulated


def wide_blobs(rows, features=70, classes=2):
    """Wide enough for tensor cores and the row cache."""
    return blobs(rows, features, classes, spread=0.6)


def with_few_vectors(rows):
    """Shrinking sets most rows aside, and the audit needs only the few support vectors."""
    y = np.arange(rows) % 2
    return np.random.default_rng(0).normal(size=(rows, 3)) + 3 * y[:, None], y


def rows_in(layout, count):
    """No entry is negative, as some kernels need, and a row's length is about 1."""
    width, density = {"dense": (5, 1), "wide": (70, 1), "sparse": (300, 0.03)}[layout]
    rng = np.random.default_rng(0)
    X = rng.random((count, width)) * (rng.random((count, width)) < density)
    X *= np.sqrt(3 / (width * density))
    scores = X @ rng.normal(size=width) + 0.2 * rng.normal(size=count)
    return sparse.csr_array(X) if layout == "sparse" else X, scores > np.median(scores)


def on_gpu(make, **params):
    """Its decision values are the pairs' own, which unlike votes move little with the model."""
    return build(make, decision_function_shape="ovo", **params).set_params(device="cuda")


def on_cpu(model):
    return clone(model).set_params(device="cpu")


def fit_checked(make, X, y, weights=None, **params):
    """A fit that passes the audit in NumPy, as its outputs do, and that agrees with the CPU's."""
    data = (X, y) if weights is None else (X, y, weights)
    model = on_gpu(make, **params).fit(*data)
    assert_right(model, X, y, weights)
    twin = on_cpu(model).fit(*data)
    if not hasattr(model, "certificate_"):
        assert_close(results(model, X), results(twin, X), 1e-6)
    elif not np.isnan(model.certificate_.duality_gap):  # or the two may find different optima
        expected = twin.certificate_.dual_objective
        assert model.certificate_.dual_objective == pytest.approx(expected, rel=0.01, abs=model.tol)
        scale = max(np.abs(results(twin, X)).max(), 1)
        assert np.abs(results(model, X) - results(twin, X)).max() <= 50 * model.tol * scale
    return model
