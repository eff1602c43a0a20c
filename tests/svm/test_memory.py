"""Python's share of the memory of fits and predictions. tests/core/footprint.c has the core's."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from fastsvm import SVC, SVDD, SVR, OneClassSVM
from fastsvm._core import pairs
from fastsvm.kernels import Laplacian

ROWS, WIDTH = 40_000, 48


def clusters(count, width=WIDTH):
    random = np.random.default_rng(0)
    labels, X = random.integers(count, size=ROWS), random.random((ROWS, width), np.float32)
    X[np.arange(ROWS), labels] += 9
    return X, labels


def row_bytes(call, *arguments):
    tracemalloc.start()
    try:
        call(*arguments)
        return tracemalloc.get_traced_memory()[1] / ROWS
    finally:
        tracemalloc.stop()


def mapped(array, file):
    np.save(file, array)
    return np.load(file, mmap_mode="r")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", ["dense", "mapped", "sparse", "sparse and mapped"])
def test_neither_a_fit_nor_a_prediction_copies_the_rows(layout, dtype, tmp_path):
    X, y = clusters(2)
    X = X.astype(dtype)
    if "sparse" in layout:
        X = sparse.csr_array(X)
        for name in ("data", "indices", "indptr") * ("mapped" in layout):
            setattr(X, name, mapped(getattr(X, name), tmp_path / f"{name}.npy"))
    elif layout == "mapped":
        X = mapped(X, tmp_path / "rows.npy")
    model = SVC()
    assert row_bytes(model.fit, X, y) < 64
    assert row_bytes(model.predict, X) < 32


@pytest.mark.parametrize(
    ("model", "most"),
    [
        (SVC(kernel="linear"), 64),
        (SVC(kernel=Laplacian(0.01)), 64),
        (OneClassSVM(nu=0.001), 72),
        (SVDD(nu=0.001, kernel="poly"), 120),
        (SVR(epsilon=0.4), 136),
    ],
    ids=str,
)
def test_each_machine_holds_few_bytes_a_row(model, most):
    assert row_bytes(model.fit, *clusters(2)) < most


def test_many_large_classes_hold_coefficients_only_for_their_support(monkeypatch):
    X, y = clusters(20, 20)
    monkeypatch.setattr(pairs, "BATCH_VARIABLES", ROWS // 2)
    model = SVC()
    assert row_bytes(model.fit, X, y) < 8 * 19
    monkeypatch.setattr(pairs, "_LARGE_CLASS", ROWS)
    expected = SVC().fit(X, y)
    for name in "dual_coef_", "support_", "n_support_", "intercept_":
        np.testing.assert_array_equal(getattr(model, name), getattr(expected, name))
