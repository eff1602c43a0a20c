"""Makes other libraries' fits repeatable, though they may draw from a global random generator."""

import pickle
import random
import threading
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

# By search, so that a nested one does not wait for the one that runs it.
_LOCKS: WeakValueDictionary[uuid.UUID, Any] = WeakValueDictionary()
_REGISTRY = threading.Lock()


def _states() -> tuple[Any, Any]:
    return np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002


class Generators:
    """The global generators, as one search lends them to one fit at a time.

    NumPy's and Python's are seeded by the fold, so that neither the order of the fits nor their
    process matters. LIBLINEAR and LIBSVM seed their own, but all threads share them.
    """

    def __init__(self) -> None:
        self._search = uuid.uuid4()
        self._seed = zlib.crc32(pickle.dumps(_states()[0]))

    @contextmanager
    def lent(self, fold: int) -> Iterator[None]:
        """Afterwards they are as they were."""
        with _REGISTRY:
            lock = _LOCKS.setdefault(self._search, threading.Lock())
        with lock:
            numpys, pythons = _states()
            try:
                np.random.seed([self._seed, fold])  # noqa: NPY002
                random.seed(self._seed << 32 | fold)
                yield
            finally:
                np.random.set_state(numpys)  # noqa: NPY002
                random.setstate(pythons)
