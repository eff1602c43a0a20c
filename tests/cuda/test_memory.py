"""The card's memory. On a real one, these tests need it to themselves."""

import gc

import pytest
from sklearn.base import clone

from bench.inside import observed
from fastsvm import SVC, KernelNeighborsClassifier, KernelPCA, KernelRidge, _devices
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
