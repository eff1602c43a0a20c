"""What only Windows has."""

import sys

import pytest

from fastsvm._memory import memory_limit
from tests.processes import run_python

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


def test_the_memory_limit_is_the_machines():
    psutil = pytest.importorskip("psutil")
    assert memory_limit() == psutil.virtual_memory().total


def test_the_default_threads_follow_the_affinity():
    run_python("""
        import ctypes
        from fastsvm._resources import thread_count

        thread_count(None)
        this_process, first_core = ctypes.c_void_p(-1), ctypes.c_size_t(1)
        assert ctypes.windll.kernel32.SetProcessAffinityMask(this_process, first_core)
        assert thread_count(None) == 1
    """)


def test_ending_the_process_from_inside_a_fit_does_not_hang():
    """Windows tells the core of that as it does of a thread that ends."""
    process = run_python(
        """
        import os, signal, threading

        signal.signal(signal.SIGINT, lambda *_: os._exit(7))
        rows = blobs(300_000, 8, spread=5)
        threading.Timer(2, signal.raise_signal, [signal.SIGINT]).start()
        SVC(C=1e7, n_jobs=2).fit(*rows)
        """,
        check=False,
    )
    assert process.returncode == 7
