"""Limits, interruption, threads, forks, memory, and faults in users' kernels."""

import inspect
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits

from fastsvm import (
    SVC,
    SVR,
    KernelKMedoids,
    KernelPCA,
    KernelRidge,
    KernelRidgeCV,
    NuSVC,
    NuSVR,
    separability,
    solve_qp,
)
from fastsvm.kernels import (
    RBF,
    Function,
    MercerFeatures,
    Mismatch,
    Pairwise,
    Subsequence,
    normalize,
)
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut, cv_error
from tests.hard_cases.estimators import (
    ALL,
    LINEAR,
    SVMS,
    WEIGHTED,
    assert_close,
    assert_right,
    assert_same_results,
    dual_of,
    each,
    fit,
    results,
)
from tests.oracles import assert_identical, audit, kernel_matrix, outputs
from tests.processes import needs_posix, run_python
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


@pytest.mark.parametrize("max_iter", [0, 5])
@pytest.mark.numerical
@each(SVMS, SVC)
def test_max_iter_gives_a_feasible_model_and_a_true_gap(make, max_iter):
    X, y = blobs(300)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = make(max_iter=max_iter).fit(X, y)
    assert model.certificate_.status == "max_iter"
    expected = audit(model, X, y)[0].kkt_gap
    assert model.certificate_.kkt_gap == pytest.approx(expected, rel=1e-12)
    assert np.isfinite(outputs(model, X)).all()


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


@each(SVMS, SVC)
def test_max_time_gives_a_feasible_model_and_a_true_gap(make):
    X, y = blobs(3000, spread=2)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = make(max_time=1e-9).fit(X, y)
    assert (model.certificate_.status, model.fit_status_) == ("max_time", 1)
    assert model.certificate_.kkt_gap == pytest.approx(audit(model, X, y)[0].kkt_gap, 1e-5)
    assert np.isfinite(outputs(model, X)).all()


def test_too_few_passes_of_medoids_give_a_warning_and_a_usable_model():
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        model = KernelKMedoids(max_iter=1).fit(X := blobs(300)[0])
    assert model.n_iter_ == 1
    assert model.inertia_ == pytest.approx(model.transform(X).min(axis=1).sum())


def test_too_few_steps_for_components_are_an_error_as_in_scikit_learn():
    model = KernelPCA(8, kernel="rbf", gamma=0.05, eigen_solver="arpack", max_iter=1)
    with pytest.raises(RuntimeError, match="Raise max_iter"):
        model.fit(blobs(600, 20)[0])
    assert not hasattr(model, "eigenvalues_")


@pytest.mark.parametrize("cv", [KFold(3), LeaveOneOut()], ids=["folds", "one out"])
@each([SVC, NuSVC, SVR, NuSVR])
def test_fits_that_are_cut_short_in_validation_warn_once(make, cv):
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        assert np.isfinite(cv_error(make(gamma=0.3, max_iter=2), *blobs(30), cv=cv).error)
    assert len(caught) == 1


@each(SVMS)
def test_limits_that_are_not_reached_change_nothing(make):
    X, y = blobs(500)
    assert_identical(make(max_time=1e6, max_iter=10**30).fit(X, y), make().fit(X, y))


@linux_only
@pytest.mark.slow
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


@pytest.mark.slow
def test_ctrl_c_ends_every_streaming_path_and_loses_nothing():
    run_python("""
        import signal, threading
        from fastsvm import *

        signal.signal(signal.SIGINT, signal.default_int_handler)
        small, (X, y) = blobs(50, 3), blobs(400_000, 3)
        makes = KernelKMedoids, KernelRidge, KernelPCA
        models = [make(2, kernel="rbf", cache_size=1).fit(*small) for make in makes]
        calls = [(model, model.fit, X, y) for model in models]
        near = KernelNeighborsClassifier().fit(X, y)
        for model, call, *arguments in [*calls, (near, near.predict, X)]:
            before = dict(vars(model))
            threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
            try:
                call(*arguments)
                raise AssertionError(model)
            except KeyboardInterrupt:
                assert all(vars(model)[name] is before[name] for name in vars(model))
    """)


def test_ctrl_c_stops_every_thread_of_a_search_and_loses_nothing():
    run_python("""
        import signal, threading, time
        from fastsvm.model_selection import GridSearchCV

        signal.signal(signal.SIGINT, signal.default_int_handler)
        search = GridSearchCV(SVC(), {"C": [1]}, n_jobs=2).fit(*blobs())
        before = search.cv_results_
        large = blobs(500_000, 3, spread=9)
        threading.Timer(0.7, signal.raise_signal, [signal.SIGINT]).start()
        try:
            search.fit(*large)
            raise AssertionError
        except KeyboardInterrupt:
            while threading.active_count() > 1:  # or the fits would go on for hours
                time.sleep(0.05)
        assert search.cv_results_ is before
    """)


@contextmanager
def signal_soon(handler=None, delay=0.3):
    def give_up(number, frame):
        raise TimeoutError("from the handler")

    if sys.platform == "win32":  # where Ctrl-C too is raised on a thread of its own
        number, send = signal.SIGINT, signal.raise_signal
    else:
        number, send = signal.SIGUSR1, partial(signal.pthread_kill, threading.get_ident())
    previous = signal.signal(number, handler or give_up)
    timer = threading.Timer(delay, send, [number])
    try:
        timer.start()
        yield
    finally:
        timer.join()
        signal.signal(number, previous)


def assert_interrupted(call, *arguments, delay=0.1, **options):
    """The call is one of minutes or hours, so if it ignores the signal, the test times out."""
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt), signal_soon(signal.default_int_handler, delay):
        call(*arguments, **options)
    while threading.active_count() > threads:
        time.sleep(0.01)


@pytest.fixture(scope="module")
def endless_rows():
    return blobs(1_000_000, 8, spread=5)


@each(LINEAR)
def test_ctrl_c_leaves_a_linear_model_as_it_was_or_wholly_fitted(make, endless_rows):
    def fit_for_ever():
        while True:  # as one fit may end before the signal comes
            copies.append((twin := copy(model), dict(vars(twin))))
            twin.fit(*endless_rows)

    model, copies = make(n_jobs=2).fit(*blobs(60, 3)), []
    assert_interrupted(fit_for_ever)
    after, before = vars(copies[-1][0]), copies[-1][1]
    assert all(after[name] is before[name] for name in after) or after["coef_"].shape[-1] == 8


@each(SVMS, SVC)
def test_ctrl_c_ends_the_fit_of_every_svm_and_loses_nothing(make, endless_rows):
    X, y = blobs(60, 3)
    model = make(n_jobs=2).fit(X, y)
    values, before = outputs(model, X), dict(vars(model))
    assert_interrupted(model.fit, *endless_rows)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is before[name] for name in before)
    assert_array_equal(outputs(model, X), values)


@each(ALL)
def test_ctrl_c_ends_every_prediction(make):
    short = ["".join(row) for row in np.random.default_rng(0).choice(list("ACGT"), (20, 30))]
    model = fit(make, short, np.arange(20) % 2, kernel=normalize(Subsequence()))
    values = results(model, short[:2])
    assert_interrupted(results, model, [short[0] * 1000] * 400)
    assert_array_equal(results(model, short[:2]), values)


@pytest.mark.parametrize(
    "call",
    [
        partial(separability, kernel=RBF(3)),
        partial(cv_error, SVC(), cv=3, n_jobs=2),
        partial(cv_error, SVC(gamma=1), cv=LeaveOneOut(), n_jobs=2),
    ],
    ids=["separability", "folds", "one out"],
)
def test_ctrl_c_ends_separability_and_validation(call):
    """Python's own pool leaves an idle thread if it is interrupted as it starts, so this waits."""
    assert_interrupted(call, *blobs(300_000, 8, spread=5), delay=0.7)


def test_ctrl_c_leaves_solve_qp_ready_for_another_problem():
    def solve_for_ever():
        while True:
            solve_qp(*problem)

    X, y = blobs(1500, spread=5)
    problem = *dual_of(kernel_matrix("rbf", X, X, 0.01), y), 1e7
    assert_interrupted(solve_for_ever)
    assert_allclose(solve_qp(2 * np.eye(2), 0, 1, 1, total=1).alpha, 0.5)


def test_the_gil_is_released_and_a_signal_handlers_exception_comes_through():
    X, y = blobs(30_000, spread=5)
    # The fit would take minutes, so the timer's thread can only have run while it was going on.
    with pytest.raises(TimeoutError, match="from the handler"), signal_soon():
        SVC(**ENDLESS).fit(X, y)


@pytest.mark.parametrize(
    "kernel",
    [Subsequence(), Mismatch(40, m=3), Mismatch(9, m=3, alphabet="ACG"), Pairwise(lambda a, b: 1)],
    ids=["subsequence", "mismatch", "mismatch in an alphabet", "pairwise"],
)
def test_a_signal_comes_through_between_two_very_long_strings(kernel):
    letters = "".join(np.random.default_rng(0).choice(list("ACGT"), 500_000))
    X = [letters, letters[::-1]] * (2500 if isinstance(kernel, Pairwise) else 1)
    with pytest.raises(TimeoutError, match="from the handler"), signal_soon():
        kernel(X)  # hours of work, or for Pairwise 25 million calls


@each(ALL + LINEAR)
def test_python_threads_get_the_results_of_running_one_by_one(make):
    count, features = (8, 90) if make is SVC else (4, 4)
    rows = 100 if make in (KernelRidgeCV, MercerFeatures) else 700
    problems = [blobs(rows, features, classes=2 + seed % 3, seed=seed) for seed in range(count)]
    params = {"n_jobs": 2, "probability": True, "random_state": 1, "nu": 0.8}

    def fitted(problem):
        return fit(make, *problem, cache_size=None if make in SVMS else 1, **params)

    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with ThreadPoolExecutor(count) as pool:
            models = list(pool.map(fitted, problems))
            values = list(pool.map(partial(results, models[0]), [X for X, _ in problems]))
        assert threadpool_info() == before
    alone = [fitted(problem) for problem in problems]
    for (X, _), model, expected, value in zip(problems, models, alone, values, strict=True):
        if make in SVMS:
            assert_identical(model, expected)
        elif make in LINEAR:
            assert_array_equal(model.coef_, expected.coef_)
        assert_same_results(model, results(model, X), results(expected, X))
        assert_same_results(model, value, results(alone[0], X))


def every_function(seed):
    """Numbers from all that fits but is no kernel machine itself."""
    X, y = blobs(150, seed=seed)
    search = GridSearchCV(SVC(), {"C": [1, 9]}, cv=KFold(2, random_state=seed), n_jobs=2).fit(X, y)
    return [
        *search.decision_function(X),
        *search.cv_results_["mean_test_score"],
        *cv_error(SVC(gamma=0.3), X, y, cv=LeaveOneOut(), n_jobs=2).predictions,
        *cv_error(SVR(), X, y, cv=3, n_jobs=2).predictions,
        *solve_qp(*dual_of(kernel_matrix("rbf", X, X), y), 1).alpha,
        separability(X, y, kernel="rbf").margin,
    ]


def test_python_threads_validate_search_and_solve_as_they_would_one_by_one():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(every_function, range(4))) == list(map(every_function, range(4)))


@needs_posix("fork")
def test_a_forked_child_can_fit_and_predict():
    run_python("""
        import os
        from tests.hard_cases.estimators import *
        from tests.hard_cases.test_running import every_function

        def data(make):
            return blobs(3000 if make in [*SVMS, *LINEAR, KernelNeighborsClassifier] else 100)

        def fitted(make):
            return fit(make, *data(make), n_jobs=2, nu=0.8)

        models, numbers = {make: fitted(make) for make in ALL + LINEAR}, every_function(0)
        values = {make: results(models[make], data(make)[0]) for make in models}
        if (child := os.fork()) == 0:
            for make in models:
                for model in models[make], fitted(make):
                    assert_same_results(model, results(model, data(make)[0]), values[make])
            os._exit(every_function(0) != numbers)
        assert os.waitpid(child, 0)[1] == 0
    """, OPENBLAS_NUM_THREADS="2")  # fmt: skip


@pytest.mark.numerical
@each([*WEIGHTED, KernelPCA])
def test_a_cache_of_a_kilobyte_or_a_terabyte_gives_the_same_model(make):
    X, y = blobs(300, 120, classes=3)
    tiny, usual, huge = (fit(make, X, y, cache_size=size) for size in (0.001, None, 1e6))
    assert_right(tiny, X, y)
    for model in tiny, huge:
        if make in SVMS:
            assert_identical(model, usual)
        assert_close(results(model, X), results(usual, X), 1e-6)


@pytest.mark.parametrize("cv", [KFold(3), LeaveOneOut()], ids=["folds", "one out"])
def test_validation_with_a_cache_of_a_kilobyte_or_a_terabyte(cv):
    def numbers(size):
        model = SVC(gamma=0.01, cache_size=size)
        search = GridSearchCV(model, {"C": [1, 9]}, cv=cv, refit=False).fit(X, y)
        return [*cv_error(model, X, y, cv=cv).predictions, *search.cv_results_["mean_test_score"]]

    X, y = blobs(60, 120)
    assert numbers(0.001) == numbers(None) == numbers(1e6)


@linux_only
@pytest.mark.slow
def test_a_cache_of_a_terabyte_is_taken_only_as_needed():
    run_python("""
        from bench.worker import peak_megabytes
        from tests.hard_cases.estimators import *
        X, y = blobs(1000, 120)  # whose matrix takes 8 MB
        before = peak_megabytes()
        for make in *WEIGHTED, KernelPCA:
            fit(make, X, y, cache_size=1e6, n_jobs=1)
            assert peak_megabytes() < before + 100, make
    """)


@linux_only
@pytest.mark.slow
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
def test_everything_else_raises_memory_error_and_goes_on():
    run_python("""
        import os, resource
        from fastsvm import separability, solve_qp
        from fastsvm.model_selection import GridSearchCV, cv_error
        from tests.hard_cases.estimators import *

        X, y = blobs(500, 1000, spread=0.02)
        problem, wide = (*dual_of(X @ X.T, y), 1), sparse.eye_array(500, 100_000, format="csr")
        calls = {
            make: lambda make=make: results(fit(make, X, y, n_jobs=1, nu=0.1), X)
            for make in ALL[1:]
        } | {
            make: lambda make=make: fit(make, wide, y, n_jobs=1).intercept_ for make in LINEAR
        } | {
            separability: lambda: separability(X, y).coef,
            solve_qp: lambda: solve_qp(*problem).alpha,
            cv_error: lambda: cv_error(SVC(), X, y, cv=2, n_jobs=1).predictions,
            GridSearchCV: lambda: GridSearchCV(SVC(), {}, cv=2, n_jobs=1, error_score="raise")
            .fit(X, y)
            .decision_function(X),
        }
        unlimited = resource.getrlimit(resource.RLIMIT_AS)
        for name, call in calls.items():
            expected, outcomes = call(), []
            for spare in 0.5, 3, 8, 400:
                size = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
                resource.setrlimit(resource.RLIMIT_AS, (size + int(spare * 2**20), unlimited[1]))
                try:
                    outcomes.append(call())
                except MemoryError:
                    outcomes.append(None)
                resource.setrlimit(resource.RLIMIT_AS, unlimited)
            assert outcomes[0] is None and outcomes[-1] is not None, name
            for found in outcomes:
                assert found is None or np.allclose(found, expected, atol=1e-6), name
    """, MALLOC_MMAP_THRESHOLD_="65536", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # fmt: skip


@linux_only
@pytest.mark.slow
def test_the_cache_gives_way_to_memory_that_is_needed():
    run_python("""
        import os, resource
        X, y = blobs(9000, 200, spread=5)
        size = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        resource.setrlimit(resource.RLIMIT_AS, (size + (120 << 20), resource.RLIM_INFINITY))
        assert SVC(cache_size=2000, n_jobs=1).fit(X, y).certificate_.converged
    """)


@linux_only
def test_many_threads_keep_their_cache_under_a_limit_on_address_space():
    run_python("""
        import os, resource
        X, y = blobs(2500, 200, spread=5)
        expected = SVC(C=10, n_jobs=1).fit(X, y).certificate_.kernel_evaluations
        size = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        resource.setrlimit(resource.RLIMIT_AS, (size + (1400 << 20), resource.RLIM_INFINITY))
        assert SVC(C=10, n_jobs=64).fit(X, y).certificate_.kernel_evaluations < 1.5 * expected
    """, MALLOC_ARENA_MAX="1")  # fmt: skip


@pytest.mark.parametrize("verbose", [False, True])
@pytest.mark.sweep(most=1)
def test_python_can_exit_while_a_daemon_thread_fits(verbose):
    run_python(f"""
        import threading, time
        model = SVC(n_jobs=4, verbose={verbose})
        data = blobs(40_000, 100, spread=5)
        threading.Thread(target=model.fit, args=data, daemon=True).start()
        time.sleep(0.5)
    """)


class Fails:
    """A linear kernel, on blocks or on two rows, that raises after some calls."""

    def __init__(self, error, calls):
        self.error, self.calls = error, calls

    def __call__(self, A, B):
        self.calls -= 1
        if self.calls < 0:
            raise self.error("mine")
        return A @ B.T

    def __deepcopy__(self, memo):
        return self


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
@each(ALL)
def test_a_functions_exception_comes_through_and_loses_nothing(make, error):
    X, y = blobs(200, classes=3)
    plenty = 10**6
    counted = fit(make, X, y, kernel=Function(kernel := Fails(error, plenty)), nu=0.9)
    needed, model = plenty - kernel.calls, fit(make, X[:, :2], y, nu=0.9)
    before = results(model, X[:, :2])
    for calls in {0, min(4, needed - 1), min(9, needed - 1), needed - 1}:
        for function in Function(Fails(error, calls)), Fails(error, calls):
            with pytest.raises(error, match="mine"):
                model.set_params(kernel=function).fit(X, y)
            assert_array_equal(results(model, X[:, :2]), before)

    values, kernel.calls = results(counted, X), 0
    with pytest.raises(error, match="mine"):
        results(counted, X)
    kernel.calls = plenty
    assert_array_equal(results(counted, X), values)


def validate(kernel, X, y, cv):
    return cv_error(SVC(kernel=kernel), X, y, cv=cv, n_jobs=1)


def search(kernel, X, y):
    return GridSearchCV(SVC(kernel=kernel), {}, n_jobs=1, error_score="raise").fit(X, y)


USES = {
    "separability": lambda kernel, X, y: separability(X, y, kernel=kernel),
    "folds": partial(validate, cv=3),
    "one out": partial(validate, cv=LeaveOneOut()),
    "search": search,
}


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
@pytest.mark.parametrize("calls", [0, 3])
@pytest.mark.parametrize("use", USES)
def test_a_functions_exception_comes_through_validation_and_separability(use, calls, error):
    with pytest.raises(error, match="mine"):
        USES[use](Fails(error, calls), *blobs())


FAULTY = [
    (lambda A, B: A, r"must return a matrix.*shape \(24, 4\)"),
    (lambda A, B: 1.0, "wrap it in fastsvm.kernels.Pairwise"),
    (lambda A, B: None, "gave object"),
    (lambda A, B: A @ B.T * 1j, "complex"),
    (lambda A, B: np.where(A @ B.T > 9, np.nan, A @ B.T), "NaN or infinity"),
    (lambda A, B: A @ B.T + A[:, :1], "not symmetric"),
    (Pairwise(lambda a, b: a * b), "one real number a pair"),
    (Pairwise(lambda a, b: "1"), "one real number a pair"),
    (RBF, r"such as RBF\(\)"),
]
ON_TWO_ROWS = [KernelRidge, KernelRidgeCV, KernelPCA]  # what their bare callables take


@pytest.mark.parametrize(("kernel", "cause"), FAULTY)
@each([*ALL, *USES])
def test_a_faulty_function_is_named(make, kernel, cause):
    if make in ON_TWO_ROWS and inspect.isfunction(kernel):
        kernel = Function(kernel)
    cause = cause if make is SVC else cause.replace("24", r"\d+")
    use = USES.get(make, lambda kernel, X, y: results(fit(make, X, y, kernel=kernel), X))
    with pytest.raises(ValueError, match=cause):
        use(kernel, *blobs())


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [(lambda a, b: a * b, "one real number a pair"), (lambda a, b: np.nan, "NaN or infinity")],
)
@each(ON_TWO_ROWS)
def test_a_faulty_function_of_two_rows_is_named(make, kernel, cause):
    with pytest.raises(ValueError, match=cause):
        fit(make, *blobs(20), kernel=kernel)


@each(ALL)
def test_a_function_that_gives_nan_only_for_new_rows_is_named(make):
    X, y = blobs(60)
    model = fit(
        make, X, y, kernel=Function(lambda A, B: np.where(A @ B.T < 99, A @ B.T, np.nan)), nu=0.9
    )
    with pytest.raises(ValueError, match="NaN or infinity"):
        results(model, X * 100)
