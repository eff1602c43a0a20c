"""The share of the cores that falls to one worker of joblib's or Dask's."""

import multiprocessing
import os
import sys
import threading
import traceback
from contextlib import suppress

from joblib.parallel import get_active_backend

# joblib writes a worker process's share into each library's variable, unless the user exported
# it, as many do OMP_NUM_THREADS. These two are the least often exported.
_SHARE_VARIABLES = "BLIS_NUM_THREADS", "NUMBA_NUM_THREADS"


def threads_in(variable: str) -> int:
    """What an environment variable such as OMP_NUM_THREADS says, or 0."""
    setting = os.environ.get(variable, "").partition(",")[0].strip()
    return int(setting) if setting.isdecimal() else 0


def _in_dasks_local_scheduler() -> bool:
    """Those schedulers leave no mark on a worker but their own calls."""
    callers = (
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    return "dask.local" in sys.modules and "dask.local" in callers


def share_of(cores: int) -> int:
    """All of them, outside a worker. One that cannot tell how many others there are takes one."""
    in_thread = threading.current_thread() is not threading.main_thread()
    if get_active_backend()[0].nesting_level:
        return 1 if in_thread else max(min(map(threads_in, _SHARE_VARIABLES)), 1)
    if get_worker := getattr(sys.modules.get("distributed"), "get_worker", None):
        with suppress(ValueError):  # this is no worker
            worker = get_worker()
            # A nanny limits its process through OMP_NUM_THREADS, which the user may raise.
            return max(cores // int(worker.state.nthreads), 1) if worker.nanny else 1
    if (in_thread or multiprocessing.parent_process()) and _in_dasks_local_scheduler():
        return 1
    return cores
