"""How many threads, and how much memory, a call may take."""

import os
import resource
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import joblib
import sklearn  # noqa: F401  (loads the OpenMP runtime whose limit threadpoolctl sets)
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

MAX_THREADS = 256
CACHE_SHARE = 0.25  # of the memory limit: leaves room for the data, its copies and other programs
MOST_CACHE_SHARE = 0.6  # whatever is asked: a held matrix and its factor must both fit

_OPENMP = ThreadpoolController().select(user_api="openmp")


@cache
def _cores_under(*_: object) -> int:
    return int(joblib.cpu_count())


def _cores() -> int:
    """By affinity and control groups. Reading those is slow, so only a new setting does."""
    affinity = getattr(os, "sched_getaffinity", lambda _: ())(0)
    return _cores_under(len(affinity), os.environ.get("LOKY_MAX_CPU_COUNT"))


def _allowed_threads(cores: int) -> int:
    """The cores that `OMP_NUM_THREADS`, threadpoolctl and joblib leave to this thread."""
    limits = [cores, *(pool.num_threads for pool in _OPENMP.lib_controllers)]
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    told = int(setting) if setting.isdecimal() else 0
    # joblib tells worker processes their share through that variable, but not worker threads.
    in_thread = threading.current_thread() is not threading.main_thread()
    if get_active_backend()[0].nesting_level and (in_thread or not told):
        return 1
    limits.append(told or cores)
    return int(min(limits))


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` stands for."""
    if n_jobs is None:
        backend, configured = get_active_backend()
        n_jobs = configured if configured and not backend.nesting_level else -1
    if n_jobs < 0:
        n_jobs = int(n_jobs) + 1 + _allowed_threads(_cores())
    return int(min(max(n_jobs, 1), MAX_THREADS))


@cache
def _cgroup_limits(proc: Path = Path("/proc"), root: Path = Path("/sys/fs/cgroup")) -> list[int]:
    """The memory limits of this process's control groups and of their ancestors."""
    limits = []
    with suppress(OSError):
        for line in (proc / "self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # absent, or "max"
                    limits.append(int((root / controllers / folder / name).read_text()))
    return limits


def _memory_limit() -> int:
    rlimits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *_cgroup_limits(), *(limit for limit in rlimits if limit > 0)])


def check_memory(doubles: int, what: str, remedy: str) -> None:
    """Refuse dense work that cannot fit, which the system would begin and then kill."""
    if 8 * doubles > (limit := _memory_limit()):
        raise MemoryError(
            f"{what} needs {8 * doubles / 1e9:,.1f} GB, and this process may use "
            f"{limit / 1e9:,.1f} GB. {remedy}"
        )


def cache_bytes(cache_size: float | None) -> int:
    """The row cache's budget. By default, a worker's share of it is its share of the cores."""
    if cache_size is None:
        cores = _cores()
        return int(CACHE_SHARE * _memory_limit() * _allowed_threads(cores) / cores)
    return int(min(float(cache_size) * 2**20, MOST_CACHE_SHARE * _memory_limit()))
