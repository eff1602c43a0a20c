from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import dask
import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from fastsvm import _cgroups, _resources
from fastsvm._memory import memory_limit
from fastsvm._resources import cache_bytes, thread_count
from tests.processes import needs_posix, run_python


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(_resources, "_cores", lambda: 8)
    with threadpool_limits(8, user_api="openmp"):
        yield


pytestmark = pytest.mark.usefixtures("eight_cores")


@pytest.mark.parametrize(
    ("n_jobs", "threads"), [(None, 8), (-1, 8), (-3, 6), (-99, 1), (3, 3), (20, 20), (10**9, 256)]
)
def test_n_jobs_follows_joblibs_convention(n_jobs, threads):
    assert thread_count(n_jobs) == threads


@pytest.mark.parametrize(("setting", "threads"), [("3", 3), ("2,1", 2), ("99", 8), ("many", 8)])
def test_omp_num_threads_is_a_limit(monkeypatch, setting, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert thread_count(None) == threads


def test_threadpoolctl_is_a_limit_and_the_cache_takes_the_same_share():
    whole = cache_bytes(None)
    with threadpool_limits(2):
        assert (thread_count(None), cache_bytes(None)) == (2, whole // 4)


def test_an_active_joblib_backend_wins():
    with joblib.parallel_config(backend="threading", n_jobs=3):
        assert (thread_count(None), thread_count(5)) == (3, 5)


@pytest.mark.parametrize("hint", [{"prefer": "threads"}, {"require": "sharedmem"}])
def test_a_wish_for_threads_takes_no_cores_away(hint):
    with joblib.parallel_config(**hint):
        assert thread_count(None) == 8
    with joblib.parallel_config(n_jobs=3, **hint):
        assert thread_count(None) == 3


def test_workers_take_their_share(monkeypatch):
    tasks = [joblib.delayed(thread_count)(None)] * 2
    assert joblib.Parallel(4, backend="threading")(tasks) == [1, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    assert joblib.Parallel(4, backend="threading")(tasks) == [1, 1]
    with joblib.parallel_config(backend="loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)(tasks) == [1, 1]


def share():
    """This worker's threads, and its eighths of the cache, if there were eight cores."""
    with mock.patch.object(_resources, "_cores", return_value=8), threadpool_limits(8, "openmp"):
        whole = _resources.CACHE_SHARE * memory_limit()
        return thread_count(None), round(8 * cache_bytes(None) / whole)


@pytest.mark.parametrize(("exported", "expected"), [("8", 4), ("3", 3)])
def test_worker_processes_share_the_cores_whatever_was_exported(monkeypatch, exported, expected):
    monkeypatch.setattr("joblib._parallel_backends.cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", exported)
    monkeypatch.setenv("MKL_NUM_THREADS", "8")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    assert joblib.Parallel(2)([joblib.delayed(share)()]) == [(expected, expected)]


@pytest.mark.parametrize(("scheduler", "expected"), [("threads", 1), ("processes", 1), ("sync", 8)])
def test_the_workers_of_dasks_local_schedulers_take_one_core(scheduler, expected):
    assert dask.delayed(share)().compute(scheduler=scheduler, num_workers=2) == (expected, expected)


@pytest.mark.parametrize(("processes", "expected"), [(False, 1), (True, 4)])
def test_dasks_worker_threads_take_one_core_or_divide_what_their_process_was_given(
    processes, expected
):
    script = f"""
        import dask, distributed, joblib
        from tests.test_resources import share

        dask.config.set({{"distributed.nanny.pre-spawn-environ.OMP_NUM_THREADS": 8}})
        local = dict(host="127.0.0.1", protocol="tcp://", dashboard_address=None)
        size = dict(n_workers=1, threads_per_worker=2, processes={processes})
        with distributed.Client(**local, **size) as client, joblib.parallel_config(backend="dask"):
            shares = [client.submit(share).result(), *joblib.Parallel(2)([joblib.delayed(share)()])]
            assert shares == [({expected}, {expected})] * 2, shares
            assert share() == (8, 8)
    """
    run_python(script, OMP_NUM_THREADS="8")


def test_a_thread_of_the_users_own_takes_all_the_cores():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(share).result() == (8, 8)


@needs_posix("these limits")
def test_the_default_cache_is_a_quarter_of_the_tightest_limit(monkeypatch):
    monkeypatch.setattr(_cgroups, "memory_limits", lambda: [800 << 20])
    assert cache_bytes(None) == 200 << 20
    monkeypatch.setattr("resource.getrlimit", lambda kind: (400 << 20, -1))
    assert cache_bytes(None) == 100 << 20
    assert cache_bytes(1.5) == 3 << 19
    assert cache_bytes(np.int32(4096)) == 0.6 * 4 * cache_bytes(None)
