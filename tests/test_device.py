"""The `device` parameter, as far as it needs no GPU. `tests/cuda` has the rest."""

import copy
import os
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.gaussian_process.kernels import RBF as ProcessRBF
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm
from fastsvm import SVC, KernelPCA, KernelRidge, _devices, _nvrtc, io
from fastsvm import kernels as k
from fastsvm._cli import main
from fastsvm._errors import DeviceError
from fastsvm._resources import cache_budget, cache_bytes
from fastsvm.model_selection import GridSearchCV, LeaveOneOut, _running, cv_error
from tests.hard_cases.estimators import results
from tests.samples import blobs, machine

ABSENT = "cuda:999"  # on any machine
MISSING = rf"device='{ABSENT}' cannot be used: (NVIDIA's driver|that GPU) is missing"
X, Y = blobs(24, classes=3)
NAMES = "SVC NuSVC SVR NuSVR OneClassSVM SVDD KernelRidge KernelRidgeCV KernelPCA"
MAKERS = [getattr(fastsvm, name) for name in [*NAMES.split(), "KernelNeighborsClassifier"]]
every_estimator = pytest.mark.parametrize("make", MAKERS)


@every_estimator
def test_a_fit_needs_its_device_and_a_fitted_model_does_not(make):
    model = machine(make, kernel="rbf").fit(X, Y)
    expected = results(model, X)
    model.set_params(device=ABSENT)
    with pytest.raises(RuntimeError, match=MISSING):
        model.fit(X[:, :2], Y)
    for twin in model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert twin.device == clone(twin).device == ABSENT
        assert_array_equal(results(twin, X), expected)


@every_estimator
def test_a_bad_device_is_refused_by_fits_and_predictions(make):
    fitted = machine(make).fit(X, Y)
    message = f"'device' parameter of {make.__name__} must be 'cpu', 'cuda', or"
    for bad in "gpu", "CUDA", "cuda:", "cuda:-1", "cuda:0\n", f"cuda:{2**40}", 0, None, np.ones(2):
        with pytest.raises(ValueError, match=message):
            make(device=bad).fit(X, Y)
        with pytest.raises(ValueError, match=message):
            results(fitted.set_params(device=bad), X)


def never_called(*_):
    raise AssertionError


@every_estimator
def test_strings_and_functions_are_refused_before_the_rows_are_read(make):
    inside = k.normalize(k.RBF() * (k.Linear() + k.Function(never_called).on([0])))
    on_strings = k.Spectrum(), k.Mismatch(3), k.RBF().on(0) + k.WeightedDegree(2).on(1)
    in_python = never_called, k.Pairwise(never_called), ProcessRBF(), inside
    for kernels, reason in (on_strings, "compares strings"), (in_python, "calls a Python function"):
        for kernel in kernels:
            with pytest.raises(ValueError, match=f"device='cuda' cannot compute .*which {reason}"):
                make(kernel=kernel, device="cuda").fit(None, None)


def test_a_kernel_that_only_encodes_text_is_not_refused():
    with pytest.raises(RuntimeError, match=MISSING):
        SVC(kernel=k.TfidfCosine(), device=ABSENT).fit(["a cat", "a dog"], [0, 1])


@pytest.mark.parametrize("make", [KernelRidge, KernelPCA])
def test_a_polynomial_that_python_would_compute_is_refused(make):
    with pytest.raises(ValueError, match=r"polynomial of degree 1\.5"):
        make(kernel="poly", degree=1.5, device="cuda").fit(X, Y)


def test_a_fitted_function_cannot_move_to_a_gpu():
    model = SVC(kernel=lambda A, B: A @ B.T).fit(X, Y).set_params(device="cuda")
    with pytest.raises(ValueError, match="calls a Python function"):
        model.predict(X)


@pytest.mark.parametrize("cv", [2, LeaveOneOut()])
@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (SVC(device=ABSENT, gamma=1), {"C": [1, 2]}),
        (SVC(device=ABSENT), None),
        (SVC(), {"device": ["cpu", ABSENT]}),
        (KernelRidge(device=ABSENT), {"alpha": [1, 2]}),
        (make_pipeline(KernelPCA(2, device=ABSENT), SVC()), {"svc__C": [1, 2]}),
        (OneVsRestClassifier(SVC(device=ABSENT)), {}),
    ],
)
def test_a_search_raises_for_a_missing_device(model, grid, cv):
    with pytest.raises(RuntimeError, match=MISSING):
        GridSearchCV(model, grid, cv=cv, scoring="neg_mean_squared_error").fit(X, Y)


def test_a_model_file_needs_no_device(tmp_path):
    model = SVC().fit(X, Y).set_params(device=ABSENT)
    io.write_model(tmp_path / "model", model)
    assert_array_equal(io.read_model(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize("number", [5, 6])
def test_models_from_before_the_parameter_are_on_the_cpu(number):
    triples, _ = pickle.loads(
        (Path(__file__).parent / f"stored/format-{number}.pickle").read_bytes()
    )
    models = [model for model, _, _ in triples if type(model) in MAKERS]
    assert {type(model) for model in models} == set(MAKERS)
    assert {clone(model).get_params()["device"] for model in models} == {"cpu"}


@pytest.mark.parametrize("command", ["train none", "predict none none out", "search none"])
def test_a_command_asks_for_its_device_before_its_files(command, capfd):
    assert main([*command.split(), "--device", ABSENT]) == 1
    assert f"error: device='{ABSENT}' cannot be used" in capfd.readouterr().err
    with pytest.raises(SystemExit):
        main([*command.split(), "--device", "gpu"])
    assert "--device: must be cpu, cuda" in capfd.readouterr().err


def test_a_gpus_cache_follows_its_memory_and_is_shared_as_the_hosts():
    small, large = SimpleNamespace(memory=1000 << 20), SimpleNamespace(memory=1 << 50)
    share = cache_bytes(None) / fastsvm._resources.memory_limit() * 4
    assert cache_bytes(None, small) == pytest.approx(share * (500 << 20))
    assert [cache_bytes(size, small) >> 20 for size in (7, 5000, np.inf)] == [7, 900, 900]
    assert cache_bytes(1 << 28, large) == 1 << 48
    assert [cache_budget(size).part(4).bytes_on(small) >> 20 for size in (8, 5000)] == [2, 225]


@pytest.fixture
def opened(monkeypatch):
    """The arguments of each card that is opened. All but the eighth are there."""
    calls = []

    def open_card(ordinal, compiler, pools):
        calls.append((ordinal, pools))
        if ordinal == 7:
            raise DeviceError("that GPU is missing.")
        owner, facts = os.getpid(), {"architecture": 90, "driver_version": 12040, "memory": 1 << 20}
        return SimpleNamespace(name="Card", is_ours=lambda: owner == os.getpid(), **facts)

    compiler = type("Compiler", (), {"version": (12, 9), "__str__": lambda _: "NVRTC 12.9"})()
    monkeypatch.setattr(_nvrtc, "compiler_for", lambda _: compiler)
    monkeypatch.delenv("FASTSVM_CUDA_POOLS", raising=False)
    for name, value in {"Card": open_card, "_cards": {}, "_missing": set()}.items():
        monkeypatch.setattr(_devices, name, value)
    return calls


def test_each_card_is_opened_once(opened, monkeypatch):
    assert _devices.require("cuda") is _devices.require("cuda:0") is _devices.find("cuda:00")
    monkeypatch.setenv("FASTSVM_CUDA_POOLS", "0")
    assert _devices.require("cuda:1") is not _devices.require("cuda")
    assert opened == [(0, True), (1, False)]


def test_only_a_fit_looks_again_for_what_was_missing(opened, monkeypatch):
    assert [_devices.find("cuda:7"), _devices.find("cuda:7"), len(opened)] == [None, None, 1]
    with monkeypatch.context() as patch:
        patch.setattr(_nvrtc.compiler_for(90), "version", (13, 0))
        with pytest.raises(RuntimeError, match="driver is for CUDA 12"):
            _devices.require("cuda")
        assert _devices.find("cuda") is None
    assert _devices.require("cuda") is _devices.find("cuda")


def test_a_forked_child_is_told_to_spawn(opened, monkeypatch):
    model = SVC().fit(X, Y)
    expected = model.predict(X)
    _devices.require("cuda")
    monkeypatch.setattr(os, "getpid", lambda: -1)
    for device in "cuda", "cuda:1":
        with pytest.raises(RuntimeError, match=r"forked.*'spawn'"):
            model.set_params(device=device).fit(X, Y)
        assert_array_equal(model.predict(X), expected)


def test_the_configuration_names_the_card(opened, capsys):
    fastsvm.show_config()
    assert "gpu: Card, sm_90, 1 MB, driver for CUDA 12.4, NVRTC 12.9\n" in capsys.readouterr().out


def test_a_search_holds_no_more_copies_of_the_rows_than_the_card_can(opened):
    counts = [_running._most_matrices(np.empty((rows, 10)), {"cuda"}) for rows in (500, 10**6)]
    assert counts == [4, 1]


def test_a_search_starts_no_processes_for_a_gpu(monkeypatch):
    monkeypatch.setattr(_devices, "require", lambda _: None)
    monkeypatch.setattr(_running.Processes, "run", never_called)
    model = make_pipeline(StandardScaler(), KernelRidge(device=ABSENT))
    found = cv_error(model, X, Y, cv=3, n_jobs=2).error
    assert found == cv_error(model.set_params(kernelridge__device="cpu"), X, Y, cv=3).error
