"""Threads that start together and share all they can. Without the GIL, they truly overlap."""

import pickle
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from scipy import sparse

from fastsvm import SVC, kernels
from tests.hard_cases.estimators import ALL, LINEAR, assert_same_results, each, fit, results
from tests.oracles import assert_identical
from tests.processes import run_python
from tests.samples import blobs

THREADS, ROUNDS = 4, 5


def together(function):
    barrier = threading.Barrier(THREADS)

    def run(_):
        barrier.wait()
        return function()

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(run, range(THREADS)))


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_importing_and_fitting_leave_the_gil_off(monkeypatch):
    monkeypatch.delenv("PYTHON_GIL", raising=False)
    run_python("""
        import sys
        from fastsvm import KernelRidge, LinearSVC, kernels
        from fastsvm.model_selection import GridSearchCV

        GridSearchCV(SVC(), {"C": [1, 9]}).fit(*blobs())
        assert not sys._is_gil_enabled()
    """)


@each(ALL + LINEAR)
def test_threads_may_race_to_a_models_first_prediction(make):
    X, y = blobs(120, classes=3)
    model = fit(make, X, y, nu=0.8, probability=True)
    expected = results(model, X)
    for _ in range(ROUNDS):
        fresh = pickle.loads(pickle.dumps(model))  # which has packed nothing yet
        for found in together(lambda fresh=fresh: results(fresh, X)):
            assert_same_results(model, found, expected)


X, Y = blobs(150, 6, classes=3)
WORDS = ["".join("acgt"[int(2 * value) % 4] for value in row) * 2 for row in X]
SHARED = {
    "composed": (kernels.Laplacian() + 2 * kernels.normalize(kernels.Polynomial()), X),
    "sparse": (kernels.RBF(), sparse.csr_array(X * (X > 0))),
    "strings": (kernels.Spectrum(2) + kernels.Mismatch(3), WORDS),
    "function": (kernels.Function(lambda A, B: A @ B.T + 1), X),
}


@pytest.mark.parametrize("case", SHARED)
def test_threads_may_share_one_kernel_and_its_rows(case):
    kernel, rows = SHARED[case]
    models = [
        model
        for _ in range(ROUNDS)
        for model in together(lambda: SVC(kernel=kernel, n_jobs=2).fit(rows, Y))
    ]
    expected = SVC(kernel=kernel).fit(rows, Y)
    for model in models:
        assert_identical(model, expected)
    for values in together(lambda: expected.decision_function(rows)):
        assert (values == models[0].decision_function(rows)).all()
