"""Compilations that are cut short, and the ways by which work reaches a device."""

import os
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastsvm import SVC, KernelNeighborsClassifier, KernelPCA, KernelRidge, _nvrtc, io
from fastsvm._cli import main
from fastsvm._core.programs import program
from fastsvm.model_selection import GridSearchCV
from tests.cuda.driver import child_environment
from tests.cuda.fits import thorough_only
from tests.hard_cases.estimators import results
from tests.oracles import assert_certified
from tests.processes import run_python
from tests.samples import blobs

X, y = blobs(40, classes=3)


def test_ctrl_c_ends_the_wait_for_a_compilation_which_then_serves_the_next_fit(monkeypatch):
    compile, sources, interrupted = _nvrtc.cubin_of, [], threading.Event()

    def slowly(source, architecture):
        sources.append(source)
        if len(sources) == 1:
            os.kill(os.getpid(), signal.SIGINT)
        assert interrupted.wait(60)
        return compile(source, architecture)

    monkeypatch.setattr(_nvrtc, "cubin_of", slowly)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    with pytest.raises(KeyboardInterrupt):
        SVC(device="cuda").fit(X, y)
    signal.signal(signal.SIGINT, before)
    interrupted.set()
    assert_certified(SVC(device="cuda").fit(X, y), X, y)
    assert len(sources) == len(set(sources))


@thorough_only
def test_the_interpreter_exits_only_once_the_compiler_has_returned():
    code = """
        import atexit, os, signal, threading, time
        from fastsvm import _nvrtc

        held, exiting = SVC(device="cuda").fit(*blobs()), threading.Event()
        held.predict(blobs()[0])
        atexit.register(exiting.set)
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def slowly(source, architecture):
            os.kill(os.getpid(), signal.SIGINT)
            exiting.wait()
            time.sleep(0.1)
            os.write(1, b"returned")
            return b""

        _nvrtc.cubin_of = slowly
        try:
            SVC(device="cuda", kernel="poly").fit(*blobs())
        except KeyboardInterrupt:
            pass
    """
    assert run_python(code, **child_environment()).stdout == "returned"


@pytest.mark.parametrize("make", [SVC, KernelRidge, KernelPCA, KernelNeighborsClassifier])
def test_a_fitted_model_moves_between_devices(emulation, make):
    model, before = make(kernel="rbf").fit(X, y), emulation["device_bytes"]
    expected = results(model, X)
    assert not emulation["launches"]
    np.testing.assert_allclose(results(model.set_params(device="cuda"), X), expected, atol=1e-4)
    assert emulation["launches"]
    emulation["launches"] = 0
    assert_array_equal(results(model.set_params(device="cpu"), X), expected)
    assert (emulation["launches"], emulation["device_bytes"]) == (0, before)


def test_each_device_in_a_grid_has_its_own_matrix_and_its_own_budget(monkeypatch):
    Gram, budgets = program.Gram, {}

    def recorded(*arguments, device, cache_bytes, **options):
        if cache_bytes:
            budgets.setdefault(device, []).append(cache_bytes)
        return Gram(*arguments, device=device, cache_bytes=cache_bytes, **options)

    monkeypatch.setattr(program, "Gram", recorded)
    grid, model = {"device": ["cpu", "cuda"], "C": [1, 2]}, SVC(gamma=0.5, cache_size=1e9)
    search = GridSearchCV(model, grid, cv=2, n_jobs=2, refit=False).fit(X, y)
    assert_array_equal(*search.cv_results_["mean_test_score"].reshape(2, 2).T)
    (card,) = budgets.keys() - {None}
    assert budgets[card] == [int(0.45 * card.memory)]
    assert len(budgets[None]) == 1


def test_the_commands_use_the_device(emulation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    io.write_data("rows", X, y)
    for line in "train -g 0.5 rows model", "predict rows model labels", "train -v 2 rows":
        emulation["launches"] = 0
        assert main([*line.split(), "-q", "--device", "cuda"]) == 0
        assert emulation["launches"]
    assert_array_equal(np.loadtxt("labels"), SVC(gamma=0.5).fit(X, y).predict(X))
