"""The card's memory. On a real one, these tests need it to themselves."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from bench.inside import observed
from fastsvm import SVC, KernelNeighborsClassifier, KernelPCA, KernelRidge, _devices
from fastsvm.model_selection import GridSearchCV
from tests.cuda.driver import ON_CARD, emulate
from tests.cuda.fits import on_gpu, sized, some, wide_blobs
from tests.hard_cases.estimators import results
from tests.oracles import assert_identical
from tests.samples import blobs


@pytest.mark.parametrize("pools", some("1", more=["0"]))
def test_scarce_memory_shrinks_the_cache_and_then_raises(neighbour, monkeypatch, pools):
    monkeypatch.setenv("FASTSVM_CUDA_POOLS", pools)
    if not ON_CARD:
        emulate()["memory"] = 32 << 20
    X, y = wide_blobs(sized(400, 20_000), 200)
    model, caches = SVC(C=10, device="cuda", n_jobs=1), []
    first, room = clone(model).fit(X, y), sized(16 << 20, 4 << 30)
    with pytest.raises(MemoryError, match="GPU"):  # noqa: PT012
        while room:
            _devices._cards.clear()  # with its pools
            with neighbour.leaving(room), observed() as facts:
                assert_identical(clone(model).fit(X, y), first)
            caches.append(facts["cache_mb"])
            room //= 2
    assert caches[-1] < caches[0]
    assert_identical(model.fit(X, y), first)


@pytest.mark.parametrize("pools", ["0", "1"])
def test_fits_and_predictions_leave_nothing_on_the_card(neighbour, monkeypatch, pools):
    monkeypatch.setenv("FASTSVM_CUDA_POOLS", pools)
    X, y = blobs(sized(60, 500), classes=3)

    def free_bytes_after(rounds):
        for _ in range(rounds):
            for make in SVC, KernelRidge, KernelPCA, KernelNeighborsClassifier:
                results(on_gpu(make, n_jobs=1).fit(X, y), X)
        gc.collect()
        return neighbour.free_bytes()

    before = free_bytes_after(2)
    assert free_bytes_after(sized(2, 10)) >= before


def test_threads_predict_in_the_memory_that_one_needs(emulation):
    emulation["memory"] = 48 << 20
    X, y = wide_blobs(4, 500)
    model, rows = SVC(device="cuda", n_jobs=1).fit(X, y), np.tile(X, (6300, 1))
    assert_array_equal(model.set_params(n_jobs=4).predict(rows), np.tile(model.predict(X), 6300))


@pytest.mark.parametrize("make", [SVC, KernelRidge])
def test_a_linear_model_of_text_sends_nothing_as_wide_as_its_rows(emulation, make):
    width, y = 100_000, np.arange(120) % 2
    X = sparse.random_array((120, width), density=1e-3 / 2, format="csr", random_state=0)
    model = make(kernel="linear", device="cuda").fit(X, y)
    assert_allclose(results(model, X), results(make(kernel="linear").fit(X, y), X), atol=2e-3)
    assert emulation["bytes_up"] < 8 * width


def test_spares_of_other_sizes_make_way(emulation, monkeypatch):
    monkeypatch.setenv("FASTSVM_CUDA_POOLS", "1")
    X, y = blobs(60)
    model = SVC(device="cuda", n_jobs=1).fit(X, y)
    others = [clone(model).fit(X, y) for _ in range(180)]
    assert all(other.score(X, y) for other in others)  # so that each holds its rows
    del others
    X, y = blobs(1500)
    model.fit(X, y)
    emulation.fail("cuMemAlloc*", 0, 700)
    model.fit(X, y)
    assert not emulation["failures"]


def test_a_launch_that_lacks_memory_shrinks_the_cache(emulation):
    X, y = wide_blobs(400, 200)
    model = SVC(C=10, device="cuda", n_jobs=1, cache_size=4)
    first = clone(model).fit(X, y)
    emulation.fail("cuLaunchKernel", emulation["launches"] - 1, 2)
    assert_identical(model.fit(X, y), first)
    assert emulation["failures"] == 1


def test_a_search_raises_the_cards_lack_of_memory(emulation):
    emulation["memory"] = 1 << 10
    with pytest.raises(MemoryError, match="GPU"):
        GridSearchCV(SVC(device="cuda"), {"C": [1, 2]}, error_score=0).fit(*blobs(60))


def test_a_card_that_was_full_is_tried_again(emulation):
    X, y = blobs(60)
    model = SVC().fit(X, y).set_params(device="cuda")
    emulation.fail("cuDevicePrimaryCtxRetain", 0, 2)
    with pytest.raises(MemoryError, match="GPU"):
        model.predict(X)
    model.predict(X)
    assert emulation["launches"]
