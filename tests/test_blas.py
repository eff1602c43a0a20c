"""Limits on BLAS's threads hold while calls overlap, and end with the last of them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

from fastsvm import _blas as blas

POOLS = ThreadpoolController().select(user_api="blas")
pytestmark = pytest.mark.skipif(not POOLS.lib_controllers, reason="this BLAS takes no limit")


def counts():
    return {pool.num_threads for pool in blas._controller().lib_controllers}


@contextmanager
def lasting_thread():
    """A function that runs another in one and the same thread."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


@pytest.fixture
def three_threads():
    """Set by a thread that then ends, and so keeps no control."""
    with lasting_thread() as run:
        limit = run(threadpool_limits, 3, "blas")
    yield
    with lasting_thread() as run:
        run(limit.restore_original_limits)


def overlap(first, second):
    """The counts that each thread sees, as the first call ends before the second."""
    early, late, seen = ExitStack(), ExitStack(), []
    for run, *step in (
        (first, early.enter_context, blas.at_most(2)),
        (second, late.enter_context, blas.at_most(1)),
        (first, early.close),
        (second, late.close),
    ):
        run(*step)
        seen.append((*first(counts), *second(counts)))
    return seen


@pytest.mark.usefixtures("three_threads")
def test_the_last_call_restores_the_limit_though_the_first_thread_lives():
    with lasting_thread() as first, lasting_thread() as second:
        assert overlap(first, second) == [(2, 2), (1, 1), (1, 1), (3, 3)]
        with threadpool_limits(2, "blas"):  # nobody has kept control
            assert counts() == {2}


def test_a_limit_of_the_users_own_comes_back():
    with threadpool_limits(3, "blas"), lasting_thread() as second:
        seen = overlap(lambda function, *arguments: function(*arguments), second)
    assert (seen[0][0], seen[-1]) == (2, (3, 3))


def test_limits_that_belong_to_one_thread_are_set_and_restored_in_each(monkeypatch):
    class Pool(threading.local):
        user_api, prefix, filepath, num_threads = "blas", "local", "local", 3

        def set_num_threads(self, threads):
            self.num_threads = threads

        def info(self, **_):
            return {"num_threads": self.num_threads}

    controller = POOLS.select(prefix=[])
    controller.lib_controllers = [Pool()]
    monkeypatch.setattr(blas, "_controller", lambda: controller)
    with lasting_thread() as first, lasting_thread() as second:
        assert overlap(first, second) == [(2, 3), (2, 1), (3, 1), (3, 3)]


@pytest.mark.usefixtures("three_threads")
def test_a_limit_holds_and_ends_where_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    with monkeypatch.context() as patch, ExitStack() as calls:
        patch.setattr(threading.Thread, "start", refuse)
        calls.enter_context(blas.at_most(1))
        assert counts() == {1}
    assert counts() == {3}
