"""What is missing, what goes wrong on the device, and fits that are cut short."""

import os
import pickle
import time
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVR, KernelNeighborsClassifier, KernelPCA, KernelRidge, _devices, _nvrtc
from tests.cuda.driver import ON_CARD, emulate
from tests.cuda.fits import on_gpu, sized, some
from tests.hard_cases.estimators import SVMS, each, results
from tests.hard_cases.test_running import assert_interrupted
from tests.oracles import assert_certified, assert_identical, audit
from tests.processes import run_python
from tests.samples import blobs

OUT_OF_MEMORY, ILLEGAL_ADDRESS = 2, 700
REAL_CHECK = _nvrtc.check
X, y = blobs(90, classes=3)


def test_no_card_is_named(emulation):
    emulation["cards"] = 0
    with pytest.raises(RuntimeError, match="GPU is missing"):
        SVC(device="cuda").fit(X, y)


def test_a_card_beyond_the_last_is_named():
    with pytest.raises(RuntimeError, match=r"cuda:99.*GPU is missing"):
        SVC(device="cuda:99").fit(X, y)


def test_a_second_card_gives_the_same_bits(emulation):
    emulation["cards"] = 2
    assert_identical(SVC(device="cuda:1").fit(X, y), SVC(device="cuda:0").fit(X, y))


def test_no_extra_is_named(monkeypatch):
    monkeypatch.setattr(_nvrtc, "check", REAL_CHECK)
    monkeypatch.setattr(_nvrtc, "_libraries", list)
    with pytest.raises(RuntimeError, match=r"NVRTC.*missing.*\[cuda\]"):
        SVC(device="cuda").fit(X, y)


def test_models_open_and_predict_in_a_process_without_a_card_or_driver(tmp_path):
    makes = *SVMS, KernelRidge, KernelPCA, KernelNeighborsClassifier
    models = [on_gpu(make, probability=True).fit(X, y) for make in makes]
    (tmp_path / "models").write_bytes(
        pickle.dumps((X, y, models, [results(it, X) for it in models]))
    )
    code = f"""
        import ctypes, pickle, pytest
        from tests.hard_cases.estimators import results

        X, y, models, values = pickle.loads(open({str(tmp_path / "models")!r}, "rb").read())
        try:
            ctypes.CDLL("libcuda.so.1")
            missing = "GPU|driver"  # a toolkit's stub counts as no driver
        except OSError:
            missing = "driver"
        for model, expected in zip(models, values):
            assert model.device == "cuda"
            np.testing.assert_allclose(results(model, X), expected, atol=1e-4)
            with pytest.raises(RuntimeError, match=f"({{missing}}) is missing"):
                model.fit(X, y)
    """
    run_python(code, CUDA_VISIBLE_DEVICES="", LD_PRELOAD="")


def test_a_pickled_model_gives_the_same_bits_on_the_same_card():
    model = SVC(device="cuda", probability=True).fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))


def test_a_forked_child_predicts_on_the_cpu_and_says_why_it_cannot_fit():
    model = SVC(device="cuda").fit(X, y)
    values = model.decision_function(X)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of threads
        child = os.fork()
    if not child:
        try:
            assert_allclose(model.decision_function(X), values, atol=1e-4)
            with pytest.raises(RuntimeError, match="forked"):
                clone(model).fit(X, y)
            del model
            assert_certified(SVC().fit(X, y), X, y)
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert_identical(clone(model).fit(X, y), model)
    assert_array_equal(model.decision_function(X), values)


@pytest.mark.parametrize("factor", [1.05, -1, np.nan])
@each(some(SVC, more=SVMS[1:]))
def test_a_gross_fault_is_an_error(emulation, make, factor):
    model = on_gpu(make, nu=0.3)
    emulation.corrupt("*", 8, factor)
    with pytest.raises(RuntimeError, match="wrong"):
        model.fit(X, y)
    assert not hasattr(model, "support_")
    emulation.corrupt()
    assert_certified(model.fit(X, y), X, y)


@pytest.mark.parametrize("after", [0, 3])
@pytest.mark.parametrize("call", ["cuLaunchKernel", "cuMemcpy*", "cuStreamQuery"])
def test_a_drivers_error_is_raised_by_its_name(emulation, call, after):
    model = SVC(device="cuda", n_jobs=2).fit(X, y)
    values = model.decision_function(X)
    emulation.fail(call, after, ILLEGAL_ADDRESS, sticky=True)
    for failing in clone(model).fit, model.score:
        with pytest.raises(RuntimeError, match="CUDA_ERROR_ILLEGAL_ADDRESS"):
            failing(X, y)
    emulation.fail()
    assert_array_equal(clone(model).fit(X, y).decision_function(X), values)


def test_a_compilers_error_is_raised_and_the_next_fit_tries_again(monkeypatch):
    def refuse(source, architecture):
        raise OSError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(_nvrtc, "cubin_of", refuse)
        with pytest.raises(RuntimeError, match="the disk is full"):
            SVC(device="cuda").fit(X, y)
    assert_certified(SVC(device="cuda").fit(X, y), X, y)


def test_ctrl_c_ends_a_fit_and_loses_nothing():
    model = SVC(C=1e7, gamma=0.5, device="cuda", n_jobs=2).fit(*blobs(20, 8, classes=3))
    if not ON_CARD:
        emulate()["delay"] = 2000
    X, y = blobs(sized(9000, 300_000), 8, classes=3, spread=5)
    values = model.decision_function(X[:50])
    assert_interrupted(model.fit, X, y)
    assert_array_equal(model.decision_function(X[:50]), values)


def test_ctrl_c_ends_predictions():
    model, rows = SVR(device="cuda").fit(X, y), np.zeros((sized(20_000, 2_000_000), 4))
    values = model.predict(X)

    def predict_forever():
        while True:
            model.predict(rows)

    assert_interrupted(predict_forever)
    assert_array_equal(model.predict(X), values)


@pytest.mark.parametrize("limit", [{"max_time": 1e-9}, {"max_iter": 20}], ids=str)
def test_a_limit_gives_a_feasible_model_and_a_true_gap(limit):
    X, y = blobs(sized(1200, 5000), 8, classes=3, spread=5)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = SVC(C=100, device="cuda", **limit).fit(X, y)
    assert model.certificate_.status in limit
    worst = max(part.kkt_gap for part in audit(model, X, y))
    assert model.certificate_.kkt_gap == pytest.approx(worst, rel=1e-5)


def test_max_time_does_not_count_compiling(monkeypatch):
    expected, compile_now = SVC(device="cuda").fit(X, y), _nvrtc.cubin_of
    _devices._cards.clear()
    waits = iter([3])  # the whole limit, which is otherwise far from reached

    def compile_slowly(source, architecture):
        time.sleep(next(waits, 0))
        return compile_now(source, architecture)

    monkeypatch.setattr(_nvrtc, "cubin_of", compile_slowly)
    model = SVC(device="cuda", max_time=3).fit(X, y)
    assert_array_equal(model.dual_coef_, expected.dual_coef_)


def test_a_distance_that_overflows_is_no_fault_of_the_card():
    far = X * 4e153
    model, expected = (SVC(gamma=1e-308, device=it).fit(far, y) for it in ("cuda", "cpu"))
    assert_allclose(model.decision_function(far), expected.decision_function(far), atol=1e-2)


def test_the_progress_bar_fills(capsys):
    SVC(device="cuda", verbose=True).fit(X, y)
    assert "SVC: 100%" in capsys.readouterr().err
