"""Matrix products in SciPy's BLAS, and a limit on its threads and NumPy's.

Each has a pool of threads that spin for a while after a call, and so slow all other work. Products
therefore use the pool that factorisations do, and loops that also compute tiles use no pool.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import blas
from threadpoolctl import ThreadpoolController

from fastsvm._native import Floats

# The limit is the whole process's, so calls that overlap must restore it together.
_lock, _limits, _usual = threading.Lock(), list[int](), list[int]()


@cache
def _pools() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _apply_limits() -> None:
    for pool, usual in zip(_pools(), _usual, strict=True):
        if pool.num_threads != (threads := min([usual, *_limits])):
            pool.set_num_threads(threads)


def _forget_other_threads() -> None:
    if _limits:
        _limits.clear()
        _apply_limits()
    _lock.release()


os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_forget_other_threads
)


@contextmanager
def at_most(threads: int) -> Iterator[None]:
    with _lock:
        if not _limits:
            _usual[:] = [pool.num_threads for pool in _pools()]
        _limits.append(threads)
    try:
        with _lock:
            _apply_limits()
        yield
    finally:
        with _lock:
            if threads in _limits:  # unless this is a forked child
                _limits.remove(threads)
            _apply_limits()


def product(A: Floats, B: Floats) -> Floats:
    turned = B.flags.f_contiguous
    stored = B if turned else B.T
    if not A.size or not B.size:
        return np.zeros((len(A), B.shape[1]))
    if len(A) == 1:
        return np.asarray(blas.dgemv(1.0, stored, A[0], trans=turned)[None])
    return np.asarray(blas.dgemm(1.0, stored, A.T, trans_a=turned).T)


def upper_square(A: Floats) -> Floats:
    """The upper triangle of A A'."""
    return np.asarray(blas.dsyrk(1.0, A.T, trans=1))


def times_symmetric(A: Floats, S: Floats) -> Floats:
    if len(A) == 1:
        return np.asarray(blas.dsymv(1.0, S.T, A[0])[None])
    return np.asarray(blas.dsymm(1.0, S.T, A.T).T)
