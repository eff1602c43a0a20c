"""Other libraries' fits take turns, as they may draw from a generator that all threads share."""

import pickle
import random
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from weakref import WeakValueDictionary

import joblib
import numpy as np
from joblib.parallel import get_active_backend

# By search, so that a nested one does not wait for the one that runs it.
_LOCKS: WeakValueDictionary[uuid.UUID, Any] = WeakValueDictionary()
_REGISTRY = threading.Lock()


def generators_state() -> bytes:
    """Of NumPy's and Python's. It changes with every draw."""
    return pickle.dumps((np.random.get_state(legacy=False), random.getstate()))  # noqa: NPY002


def in_dask() -> bool:
    return type(get_active_backend()[0]).__name__ == "DaskDistributedBackend"


@contextmanager
def alone(search: uuid.UUID) -> Iterator[None]:
    """Holds the search's lock. Dask's other threads may all wait for it, so Dask gets no work."""
    with _REGISTRY:
        lock = _LOCKS.setdefault(search, threading.Lock())
    with lock, joblib.parallel_config(backend="sequential") if in_dask() else nullcontext():
        yield


class Turn:
    """A place in a queue of threads. It begins when the one before has ended."""

    def __init__(self, before: "Turn | None" = None) -> None:
        self._ended = threading.Event()
        self._before: threading.Event | None = before._ended if before else None

    def __enter__(self) -> None:
        if self._before:
            self._before.wait()

    def __exit__(self, *_: object) -> None:
        self.end()

    def end(self) -> None:
        self._ended.set()
