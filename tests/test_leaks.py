"""Many fits leave no memory, thread or descriptor behind."""

import ctypes
import gc
import json
import os
import platform
import sys
import warnings
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import fastsvm
from fastsvm import SVC, SVR, NuSVC, kernels
from tests.effort import EFFORT
from tests.oracles import kernel_matrix
from tests.processes import run_python
from tests.samples import MACHINES, blobs, machine

pytestmark = pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc" or not hasattr(ctypes.CDLL(None), "mallinfo2"),
    reason="needs glibc 2.33 or later",
)

FITS, WARM_UP = (10_000, 1_000) if EFFORT == "thorough" else (1_500, 500)
STAGES = 5
THREADED_EVERY = 100  # fits
MOST_BYTES = 1  # a fit, on average. The noise is about 100 bytes a stage.
MOST_MAPPED = 2 << 20  # the least that the core maps for itself
FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
OTHERS = [
    fastsvm.KernelRidge,
    fastsvm.KernelRidgeCV,
    partial(fastsvm.KernelPCA, n_components=2),
    partial(fastsvm.KernelKMedoids, n_clusters=3),
    fastsvm.KernelNeighborsClassifier,
]


class Heap(ctypes.Structure):
    """glibc's mallinfo2, over all arenas."""

    _fields_ = tuple((name, ctypes.c_size_t) for name in FIELDS.split())


def fill_numpys_cache():
    """It keeps seven freed blocks of each size below a kilobyte, so a fit that a clock ends at a
    new count of support vectors would seem to leak."""
    for size in range(1, 1024):
        [np.empty(size, np.uint8) for _ in range(7)]


def usage():
    gc.collect()
    fill_numpys_cache()
    sys._clear_type_cache()
    libc = ctypes.CDLL(None)
    libc.mallinfo2.restype = Heap
    heap = libc.mallinfo2()
    size = int(Path("/proc/self/statm").read_text().split()[5]) * os.sysconf("SC_PAGE_SIZE")
    return {
        "bytes": heap.uordblks + heap.hblkhd,
        "mapped": size - heap.arena - heap.hblkhd,
        "threads": len(os.listdir("/proc/self/task")),
        "descriptors": len(os.listdir("/proc/self/fd")),
    }


def use(make, X, y, **params):
    X = X.copy()  # so that a reference that is never dropped costs memory
    model = machine(make, **params).fit(X, y.copy())
    for method in "predict", "transform", "predict_proba":
        if hasattr(model, method):
            getattr(model, method)(X)


def fail(error, make, X, y, **params):
    try:
        use(make, X, y, **params)
    except error:
        return
    raise AssertionError(f"{make} with {params} did not raise")


def raising(error, after):
    """A kernel that works until it meets a block of this many values."""

    def kernel(A, B):
        if len(A) * len(B) >= after:
            raise error
        return A @ B.T

    return kernels.Function(kernel)


def small_fits():
    X, y = blobs(24, classes=3)
    words = ["".join("acgt"[int(2 * value) % 4] for value in row) * 2 for row in X]
    inputs = [
        ("rbf", X),
        ("linear", sparse.csr_array(X * (X > 0))),
        ("precomputed", kernel_matrix("rbf", X, X)),
        (kernels.Laplacian() + 2 * kernels.normalize(kernels.Polynomial()), X),
        (kernels.Function(lambda A, B: A @ B.T + 1), X),
        (kernels.Pairwise(lambda a, b: float(a == b)), words),
        (kernels.Spectrum(2) + kernels.Mismatch(3), words),
        (kernels.Subsequence(2) + kernels.TfidfCosine(), words),
    ]
    for make in MACHINES + OTHERS:
        for kernel, rows in inputs:
            yield partial(use, make, rows, y, kernel=kernel)
        yield partial(fail, ZeroDivisionError, make, X, y, kernel=raising(ZeroDivisionError, 100))
    yield partial(use, SVC, X, y, probability=True)
    yield partial(use, SVR, X, y, max_iter=2)
    yield partial(use, SVC, X, y, C=np.inf)
    yield partial(fail, fastsvm.NotSeparableError, SVC, X[:, :1], y, C=np.inf, kernel="linear")
    yield partial(fail, KeyboardInterrupt, SVC, X, y, kernel=raising(KeyboardInterrupt, 100))
    yield partial(fail, ValueError, NuSVC, X, y // 2, nu=0.99)
    yield partial(fail, ValueError, SVR, X * 1e100, y, kernel="poly", gamma=1.0)
    yield partial(fail, ValueError, SVC, X * np.nan, y)


def threaded_fits():
    X, y = blobs(2000, features=30, classes=2)
    yield partial(use, SVC, X, y, n_jobs=3)
    yield partial(use, SVC, sparse.csr_array(X * (X > 1)), np.arange(len(y)) % 5, n_jobs=3)
    yield partial(use, fastsvm.KernelNeighborsClassifier, X, y, kernel="rbf", n_jobs=3)
    yield partial(use, SVR, X, y, max_time=0.005, n_jobs=3)
    kernel = kernels.RBF() + raising(ZeroDivisionError, 20_000)
    yield partial(fail, ZeroDivisionError, SVC, X, y, kernel=kernel, n_jobs=3)


def all_fits():
    small, threaded = cycle(small_fits()), cycle(threaded_fits())
    while True:
        yield from islice(small, THREADED_EVERY - 1)
        yield next(threaded)


def report(fits, count, warm_up):
    """Prints the usage after the warm-up, and after each stage."""
    warnings.simplefilter("ignore")
    for size in [warm_up] + [count // STAGES] * STAGES:
        for fit in islice(fits, size):
            fit()
        print(json.dumps(usage()))


def growth(fits, count, warm_up):
    """For each stage. A leak shows in all of them, and a table that doubles in one or two."""
    printed = run_python(
        f"from tests.test_leaks import *; report({fits}, {count}, {warm_up})",
        PYTHONMALLOC="malloc",  # so that one measure covers objects too
        GLIBC_TUNABLES="glibc.malloc.tcache_count=0",  # whose free blocks count as used
    ).stdout
    stages = [json.loads(line) for line in printed.splitlines()]
    return {name: np.diff([stage[name] for stage in stages]) for name in stages[0]}


@pytest.mark.slow
def test_thousands_of_fits_leak_nothing():
    grown = growth("all_fits()", FITS, WARM_UP)
    assert grown["threads"].sum() <= 0
    assert grown["descriptors"].sum() <= 0
    assert np.median(grown["bytes"]) <= MOST_BYTES * FITS / STAGES
    assert np.median(grown["mapped"]) < MOST_MAPPED
