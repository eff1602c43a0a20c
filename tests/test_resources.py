import resource

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from fastsvm import _resources
from fastsvm._resources import cache_bytes, thread_count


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


def test_workers_take_their_share(monkeypatch):
    tasks = [joblib.delayed(thread_count)(None)] * 2
    assert joblib.Parallel(4, backend="threading")(tasks) == [1, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    assert joblib.Parallel(4, backend="threading")(tasks) == [1, 1]
    with joblib.parallel_config(backend="loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)(tasks) == [1, 1]


def test_the_default_cache_is_a_quarter_of_the_tightest_limit(monkeypatch):
    monkeypatch.setattr(_resources, "_cgroup_limits", lambda: [800 << 20])
    assert cache_bytes(None) == 200 << 20
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (400 << 20, -1))
    assert cache_bytes(None) == 100 << 20
    assert cache_bytes(1.5) == 3 << 19
    assert cache_bytes(np.int32(4096)) == 0.6 * 4 * cache_bytes(None)


def test_limits_are_read_from_both_kinds_of_cgroup_and_their_ancestors(tmp_path):
    for name, text in {
        "self/cgroup": "5:cpu:/other\n4:memory:/job\n0::/pod/box\n",
        "memory/job/memory.limit_in_bytes": "300\n",
        "pod/box/memory.max": "max\n",
        "pod/memory.max": "200\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert _resources._cgroup_limits(tmp_path, tmp_path) == [300, 200]
