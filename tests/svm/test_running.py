"""Limits, interruption, threads, forks and memory."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC
from fastsvm.kernels import Mismatch, Pairwise, Subsequence
from tests.oracles import assert_identical, audit
from tests.processes import run_python
from tests.samples import blobs

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

# On ten thousand overlapping rows, this takes thousands of free variables and many seconds.
ENDLESS = {"C": 1e7}


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("max_iter", [0, 1, 150])
def test_max_iter_counts_steps_in_each_pair(max_iter, classes):
    X, y = blobs(2000, classes=classes, spread=0.5)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = SVC(C=100, max_iter=max_iter).fit(X, y)
    certificate = model.certificate_
    assert (certificate.converged, certificate.status, model.fit_status_) == (False, "max_iter", 1)
    assert_array_equal(model.n_iter_, max_iter)
    audits = audit(model, X, y)
    assert certificate.kkt_gap == pytest.approx(max(part.kkt_gap for part in audits))
    assert certificate.duality_gap == pytest.approx(max(part.duality_gap for part in audits))
    assert model.score(X, y) >= (1.2 if max_iter > 1 else 0.5) / classes


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("max_time", [1e-9, 0.1])
def test_max_time_gives_a_model_with_a_true_certificate(max_time, classes):
    X, y = blobs(10_000, classes=classes, spread=5)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = SVC(**ENDLESS, max_time=max_time).fit(X, y)
    assert (model.certificate_.converged, model.certificate_.status) == (False, "max_time")
    assert model.n_iter_.min() > 0
    worst = max(part.kkt_gap for part in audit(model, X, y))
    assert model.certificate_.kkt_gap == pytest.approx(worst, rel=1e-5)
    assert np.isfinite(model.decision_function(X)).all()


def test_limits_that_are_not_reached_change_nothing():
    X, y = blobs(500)
    assert_identical(SVC(max_time=1e6, max_iter=10**30).fit(X, y), SVC().fit(X, y))


@linux_only
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_ctrl_c_leaves_no_thread_no_memory_and_the_estimator_as_it_was(n_jobs):
    run_python(f"""
        import os, signal, threading, time

        def usage():
            time.sleep(0.05)  # the kernel lists a joined thread a little longer
            pages = int(open("/proc/self/statm").read().split()[1])
            return len(os.listdir("/proc/self/task")), pages * os.sysconf("SC_PAGE_SIZE")

        def interrupt(call, *arguments):
            timer = threading.Timer(0.4, os.kill, (os.getpid(), signal.SIGINT))
            timer.start()
            try:
                while True:
                    call(*arguments)
            except KeyboardInterrupt:
                timer.join()

        signal.signal(signal.SIGINT, signal.default_int_handler)
        small, large = blobs(10_000, 3, spread=5), blobs(30_000, 300, classes=3, spread=5)
        model = SVC(n_jobs={n_jobs}).fit(*small)
        values = model.decision_function(small[0])
        model.set_params(**{ENDLESS})
        before = dict(vars(model))
        interrupt(model.fit, *large)
        threads, memory = usage()
        for _ in range(3):
            interrupt(model.fit, *large)
        assert usage()[0] == threads and usage()[1] < memory + 30e6, (usage(), threads, memory)
        interrupt(model.fit, *small)
        interrupt(model.predict, np.zeros((2_000_000, 3)))
        assert usage()[0] == threads
        assert vars(model).keys() == before.keys()
        assert all(vars(model)[name] is before[name] for name in before)
        assert np.array_equal(model.decision_function(small[0]), values)
    """)


@contextmanager
def signal_soon():
    def give_up(number, frame):
        raise TimeoutError("from the handler")

    previous = signal.signal(signal.SIGUSR1, give_up)
    timer = threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGUSR1))
    try:
        timer.start()
        yield
    finally:
        timer.join()
        signal.signal(signal.SIGUSR1, previous)


def test_the_gil_is_released_and_a_signal_handlers_exception_comes_through():
    X, y = blobs(30_000, spread=5)
    # The fit would take minutes, so the timer's thread can only have run while it was going on.
    with pytest.raises(TimeoutError, match="from the handler"), signal_soon():
        SVC(**ENDLESS).fit(X, y)


@pytest.mark.parametrize(
    "kernel",
    [Subsequence(), Mismatch(40, m=3), Mismatch(9, m=3, alphabet="ACG"), Pairwise(lambda a, b: 1)],
    ids=repr,
)
def test_a_signal_comes_through_between_two_very_long_strings(kernel):
    letters = "".join(np.random.default_rng(0).choice(list("ACGT"), 500_000))
    X = [letters, letters[::-1]] * (2500 if isinstance(kernel, Pairwise) else 1)
    with pytest.raises(TimeoutError, match="from the handler"), signal_soon():
        kernel(X)  # hours of work, or for Pairwise 25 million calls


def test_python_threads_get_the_results_of_running_one_by_one():
    problems = [blobs(700, 90, classes=2 + seed % 3, seed=seed) for seed in range(8)]

    def fit(problem):
        return SVC(n_jobs=2).fit(*problem)

    with ThreadPoolExecutor(8) as pool:
        models = list(pool.map(fit, problems))
        values = list(pool.map(models[0].decision_function, [X for X, _ in problems]))
    alone = [fit(problem) for problem in problems]
    for (X, _), model, expected, value in zip(problems, models, alone, values, strict=True):
        assert_identical(model, expected)
        assert_array_equal(value, alone[0].decision_function(X))


def test_a_forked_child_can_fit_and_predict():
    run_python("""
        import os
        X, y = blobs(3000)
        model = SVC(n_jobs=2).fit(X, y)
        values = model.decision_function(X)
        if (child := os.fork()) == 0:
            fitted = SVC(n_jobs=2).fit(X, y)
            os._exit(any((m.decision_function(X) != values).any() for m in (model, fitted)))
        assert os.waitpid(child, 0)[1] == 0
    """)


@linux_only
def test_running_out_of_memory_raises_and_the_process_goes_on():
    run_python("""
        import os, resource
        X, y = blobs(2500, 1500, spread=0.02)
        expected = SVC(n_jobs=1).fit(X, y).dual_coef_
        unlimited, outcomes = resource.getrlimit(resource.RLIMIT_AS), set()
        for spare in 0, 2, 8, 16, 24, 32, 48, 64, 96, 400:
            size = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
            resource.setrlimit(resource.RLIMIT_AS, (size + (spare << 20), unlimited[1]))
            try:
                assert np.array_equal(SVC(n_jobs=2).fit(X, y).dual_coef_, expected)
                outcomes.add("fitted")
            except MemoryError as error:
                outcomes.add(str(error))
            resource.setrlimit(resource.RLIMIT_AS, unlimited)
        assert {"fitted", "fastsvm could not allocate the memory that it needs."} <= outcomes
    """, MALLOC_MMAP_THRESHOLD_="65536")  # fmt: skip


@linux_only
def test_the_cache_gives_way_to_memory_that_is_needed():
    run_python("""
        import os, resource
        X, y = blobs(9000, 200, spread=5)
        size = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        resource.setrlimit(resource.RLIMIT_AS, (size + (120 << 20), resource.RLIM_INFINITY))
        assert SVC(cache_size=2000, n_jobs=1).fit(X, y).certificate_.converged
    """)


@pytest.mark.parametrize("verbose", [False, True])
def test_python_can_exit_while_a_daemon_thread_fits(verbose):
    run_python(f"""
        import threading, time
        model = SVC(n_jobs=4, verbose={verbose})
        data = blobs(40_000, 100, spread=5)
        threading.Thread(target=model.fit, args=data, daemon=True).start()
        time.sleep(0.5)
    """)


def test_verbose_shows_a_bar_and_silence_is_the_default(capfd):
    X, y = blobs(classes=3)
    quiet = SVC().fit(X, y)
    assert capfd.readouterr() == ("", "")
    assert_identical(SVC(verbose=True).fit(X, y), quiet)
    assert "SVC: 100%" in capfd.readouterr().err
