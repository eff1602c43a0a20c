"""How many threads, and how large a cache, a call may take."""

import math
import os
import sys
import threading
import traceback
from contextlib import suppress
from functools import cache
from typing import NamedTuple, Self

from fastsvm import _cgroups, _openmp
from fastsvm._memory import memory_limit
from fastsvm._native import Card

if sys.platform == "win32":
    from fastsvm import _windows

MAX_THREADS = 256
_FEW_ROWS = 64  # one panel of the tile engine, which no second thread could share
CACHE_SHARE = 0.25  # of the memory limit: leaves room for the data, its copies and other programs
MOST_CACHE_SHARE = 0.6  # whatever is asked: a held matrix and its factor must both fit
# The same, of a GPU's memory. The core takes less if it must.
CARD_SHARE, MOST_CARD_SHARE = 0.5, 0.9
# joblib writes a worker process's share into each library's variable, unless the user exported
# it, as many do OMP_NUM_THREADS. These two are the least often exported.
_SHARE_VARIABLES = "BLIS_NUM_THREADS", "NUMBA_NUM_THREADS"


@cache
def _cores_under(affinity: int, lokys_limit: int) -> int:
    known = [os.cpu_count() or 1, affinity, lokys_limit, *_cgroups.core_limits()]
    return min(filter(None, known))


def _cores() -> int:
    """By affinity and control groups. Reading those is slow, so only a new setting does."""
    if sys.platform == "win32":
        affinity = _windows.affinity()
    else:
        affinity = len(getattr(os, "sched_getaffinity", lambda _: ())(0))
    return _cores_under(affinity, _threads_in("LOKY_MAX_CPU_COUNT"))


def _joblibs_setting() -> tuple[bool, int | None]:
    """Whether this is one of its workers, and any configured jobs. The commands go without it."""
    if "joblib" not in sys.modules:
        return False, None
    from joblib.parallel import get_active_backend

    # Under a preference for threads, it would report one job whatever was configured.
    backend, jobs = get_active_backend(prefer=None, require=None)
    return bool(backend.nesting_level), jobs


def _threads_in(variable: str) -> int:
    """What an environment variable such as OMP_NUM_THREADS says, or 0."""
    setting = os.environ.get(variable, "").partition(",")[0].strip()
    return int(setting) if setting.isdecimal() else 0


def _in_dasks_local_scheduler(in_thread: bool) -> bool:
    """Those schedulers leave no mark on a worker but their own calls."""
    from multiprocessing import parent_process  # which is slow to import

    callers = (
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    return bool(in_thread or parent_process()) and "dask.local" in callers


def _worker_share(cores: int) -> int:
    """Of a joblib or Dask worker, or else all. One that cannot count the others takes one core."""
    in_thread = threading.current_thread() is not threading.main_thread()
    if _joblibs_setting()[0]:
        return 1 if in_thread else max(min(map(_threads_in, _SHARE_VARIABLES)), 1)
    if get_worker := getattr(sys.modules.get("distributed"), "get_worker", None):
        with suppress(ValueError):  # this is no worker
            worker = get_worker()
            # A nanny limits its process through OMP_NUM_THREADS, which the user may raise.
            return max(cores // int(worker.state.nthreads), 1) if worker.nanny else 1
    return 1 if "dask.local" in sys.modules and _in_dasks_local_scheduler(in_thread) else cores


def _allowed_threads(cores: int) -> int:
    """The cores that `OMP_NUM_THREADS`, threadpoolctl, joblib and Dask leave to this thread."""
    told = _threads_in("OMP_NUM_THREADS") or cores
    return min(cores, told, _worker_share(cores), *_openmp.thread_limits())


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` stands for."""
    if n_jobs is None:
        is_worker, configured = _joblibs_setting()
        n_jobs = configured if configured and not is_worker else -1
    if n_jobs < 0:
        n_jobs = int(n_jobs) + 1 + _allowed_threads(_cores())
    return int(min(max(n_jobs, 1), MAX_THREADS))


def threads_for(rows: int, n_jobs: int | None) -> int:
    """For a prediction. Counting the cores takes longer than a few rows do."""
    return 1 if rows <= _FEW_ROWS else thread_count(n_jobs)


class Cache(NamedTuple):
    """A budget for row caches, on whichever device they turn out to be."""

    on_host: int
    share_of_card: float
    most: float = math.inf

    def bytes_on(self, device: Card | None) -> int:
        return int(min(self.most, self.share_of_card * device.memory)) if device else self.on_host

    def part(self, parts: int) -> Self:
        return type(self)(self.on_host // parts, self.share_of_card / parts, self.most / parts)


def cache_budget(cache_size: float | None) -> Cache:
    """By default, a worker's share of it is its share of the cores."""
    if cache_size is None:
        cores = _cores()
        share = _allowed_threads(cores) / cores
        if _openmp.binds():  # then workers all inherit one place, and each sees only its cores
            cores = min([os.cpu_count() or 1, *_cgroups.core_limits()])
            share = min(share, _worker_share(cores) / cores)
        return Cache(int(CACHE_SHARE * memory_limit() * share), CARD_SHARE * share)
    asked = float(cache_size) * 2**20
    return Cache(int(min(asked, MOST_CACHE_SHARE * memory_limit())), MOST_CARD_SHARE, asked)


def cache_bytes(cache_size: float | None, device: Card | None = None) -> int:
    return cache_budget(cache_size).bytes_on(device)
