"""How many threads, and how large a cache, a call may take."""

import os
from functools import cache

import joblib
from joblib.parallel import get_active_backend

from fastsvm import _cgroups, _openmp, _workers
from fastsvm._memory import memory_limit

MAX_THREADS = 256
CACHE_SHARE = 0.25  # of the memory limit: leaves room for the data, its copies and other programs
MOST_CACHE_SHARE = 0.6  # whatever is asked: a held matrix and its factor must both fit


@cache
def _cores_under(*_: object) -> int:
    return min([int(joblib.cpu_count()), *_cgroups.core_limits()])


def _cores() -> int:
    """By affinity and control groups. Reading those is slow, so only a new setting does."""
    affinity = getattr(os, "sched_getaffinity", lambda _: ())(0)
    return _cores_under(len(affinity), os.environ.get("LOKY_MAX_CPU_COUNT"))


def _allowed_threads(cores: int) -> int:
    """The cores that `OMP_NUM_THREADS`, threadpoolctl, joblib and Dask leave to this thread."""
    told = _workers.threads_in("OMP_NUM_THREADS") or cores
    return min(cores, told, _workers.share_of(cores), *_openmp.thread_limits())


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` stands for."""
    if n_jobs is None:
        # Under a preference for threads, joblib would report one job whatever was configured.
        backend, configured = get_active_backend(prefer=None, require=None)
        n_jobs = configured if configured and not backend.nesting_level else -1
    if n_jobs < 0:
        n_jobs = int(n_jobs) + 1 + _allowed_threads(_cores())
    return int(min(max(n_jobs, 1), MAX_THREADS))


def cache_bytes(cache_size: float | None) -> int:
    """The row cache's budget. By default, a worker's share of it is its share of the cores."""
    if cache_size is None:
        cores = _cores()
        share = _allowed_threads(cores) / cores
        if _openmp.binds():  # then workers all inherit one place, and each sees only its cores
            cores = min([os.cpu_count() or 1, *_cgroups.core_limits()])
            share = min(share, _workers.share_of(cores) / cores)
        return int(CACHE_SHARE * memory_limit() * share)
    return int(min(float(cache_size) * 2**20, MOST_CACHE_SHARE * memory_limit()))
