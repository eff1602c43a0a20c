"""What OpenMP's settings mean for our threads, which are not OpenMP's."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _loaded(with_sklearn: bool) -> list[Any]:
    """Finding the runtimes is slow. scikit-learn loads one, and the commands go without it."""
    return list(ThreadpoolController().select(user_api="openmp").lib_controllers)


def thread_limits() -> list[int]:
    """Those that threadpoolctl has set for this thread."""
    return [runtime.num_threads for runtime in _loaded("sklearn" in sys.modules)]


def _place(library: Any, number: int) -> list[int]:
    cores = (ctypes.c_int * library.omp_get_place_num_procs(number))()
    library.omp_get_place_proc_ids(number, cores)
    return list(cores)


@cache
def _bindings(with_sklearn: bool) -> list[tuple[set[int], set[int]]]:
    """For each runtime that binds threads, its first place and the cores of all its places."""
    bindings = []
    for library in (runtime.dynlib for runtime in _loaded(with_sklearn)):
        if places := [_place(library, number) for number in range(library.omp_get_num_places())]:
            cores = list(dict.fromkeys(core for place in places for core in place))
            # GOMP_CPU_AFFINITY may list more cores than the process was started with.
            bindings.append((set(places[0]), set(cores[: library.omp_get_num_procs()])))
    return bindings


def binds() -> bool:
    return sys.platform == "linux" and bool(_bindings("sklearn" in sys.modules))


@contextmanager
def unbound() -> Iterator[None]:
    """Lets this thread, and those that it starts, run in all of OpenMP's places.

    Under OMP_PROC_BIND, OMP_PLACES or GOMP_CPU_AFFINITY, a runtime binds the thread that loads it
    to the first place, and every new thread inherits that. Any other affinity is the user's own.
    """
    if sys.platform != "linux" or not binds():
        yield
        return
    bound, bindings = os.sched_getaffinity(0), _bindings("sklearn" in sys.modules)
    try:
        os.sched_setaffinity(
            0, bound.union(*(cores for first, cores in bindings if first == bound))
        )
        yield
    finally:
        os.sched_setaffinity(0, bound)
