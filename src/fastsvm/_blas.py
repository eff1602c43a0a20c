"""Matrix products in SciPy's BLAS, and a limit on its threads and NumPy's.

Each has a pool of threads that spin for a while after a call, and so slow all other work. Products
therefore use the pool that factorisations do, and loops that also compute tiles use no pool.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from fastsvm._native import Floats
from fastsvm._scipy import linalg

# A pool's limit may be the whole process's, so calls that overlap must restore it together.
_lock, _limits, _usual, _applied = threading.Lock(), list[int](), list[int](), list[int]()


@cache
def _controller() -> Any:
    _ = linalg.blas  # so that its pool is loaded, and can be found
    return ThreadpoolController().select(user_api="blas")


def _set_limits(limits: list[int]) -> None:
    for pool, threads in zip(_controller().lib_controllers, limits, strict=True):
        pool.set_num_threads(threads)


def _apply_shared_limits() -> None:
    """From a thread that ends at once, since a caller's thread would keep two things.

    One is any limit that belongs to a single thread, as MKL's does. The other is control of
    OpenBLAS: threadpoolctl 3.8 ignores every other thread while the first to set a limit lives.
    """
    if (wanted := [min([usual, *_limits]) for usual in _usual]) != _applied:
        _applied[:] = wanted
        setter = threading.Thread(target=_set_limits, args=[wanted])
        try:
            setter.start()
        except RuntimeError:  # the system has no thread to give
            _set_limits(wanted)
        else:
            setter.join()


def _forget_other_threads() -> None:
    _limits.clear()
    _apply_shared_limits()
    _lock.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_forget_other_threads
    )


@contextmanager
def at_most(threads: int) -> Iterator[None]:
    pools = _controller().lib_controllers
    with _lock:
        if not _limits:
            _usual[:] = _applied[:] = [pool.num_threads for pool in pools]
        _limits.append(threads)
    try:
        with _lock:
            _apply_shared_limits()
        # What is still too high is a limit that only this thread can set, if any can.
        higher = [pool.filepath for pool in pools if pool.num_threads > threads]
        with _controller().select(filepath=higher).limit(limits=threads):
            yield
    finally:
        with _lock:
            if threads in _limits:  # unless this is a forked child
                _limits.remove(threads)
            _apply_shared_limits()


def product(A: Floats, B: Floats) -> Floats:
    turned = B.flags.f_contiguous
    stored = B if turned else B.T
    if not A.size or not B.size:
        return np.zeros((len(A), B.shape[1]))
    if len(A) == 1:
        return np.asarray(linalg.blas.dgemv(1.0, stored, A[0], trans=turned)[None])
    return np.asarray(linalg.blas.dgemm(1.0, stored, A.T, trans_a=turned).T)


def upper_square(A: Floats) -> Floats:
    """The upper triangle of A A'."""
    return np.asarray(linalg.blas.dsyrk(1.0, A.T, trans=1))


def times_symmetric(A: Floats, S: Floats) -> Floats:
    if len(A) == 1:
        return np.asarray(linalg.blas.dsymv(1.0, S.T, A[0])[None])
    return np.asarray(linalg.blas.dsymm(1.0, S.T, A.T).T)
