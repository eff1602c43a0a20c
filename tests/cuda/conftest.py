"""These tests take a pytest run of their own, as the emulation stays in a process for good."""

import gc
import os
import shutil
import sys
import tempfile
from functools import partial

import pytest

from fastsvm import _devices
from tests.cuda.driver import HERE, ON_CARD, Neighbour, emulate
from tests.emulation import build

HELD = "device_bytes", "pinned_bytes", "streams", "modules", "contexts", "pushes"
SETTINGS = "cards", "architecture", "version", "float64_ratio", "memory", "delay"
COUNTERS = (
    "violations",
    "failures",
    "launches",
    "tasks",
    "most_tasks",
    "mma_calls",
    "bytes_up",
    "bytes_down",
    "peak_bytes",
)


def pytest_configure(config):
    if hasattr(config, "workerinput"):  # it inherits the variables
        return
    folder = tempfile.mkdtemp()
    config.add_cleanup(partial(shutil.rmtree, folder))
    os.environ.setdefault("FASTSVM_CUDA_CACHE", folder)
    if not ON_CARD:
        os.environ["FASTSVM_EMULATION"] = str(build(folder))
        os.environ.setdefault("FASTSVM_CUDA_POOLS", "0")
        return
    try:
        _devices.require("cuda")
    except RuntimeError as error:
        raise pytest.UsageError(error) from None
    _devices._cards.clear()


def pytest_collection_modifyitems(config, items):
    if not all(item.path.is_relative_to(HERE) for item in items):
        raise pytest.UsageError("Run tests/cuda apart from the other tests.")
    foreign = [item for item in items if ("emulation" if ON_CARD else "card") in item.fixturenames]
    config.hook.pytest_deselected(items=foreign)
    items[:] = [item for item in items if item not in foreign]


@pytest.fixture(scope="session")
def neighbour():
    """It also keeps the context from being made anew for each test."""
    if not ON_CARD:
        emulate()
    gc.freeze()  # so that a collection after each test is quick
    return Neighbour()


@pytest.fixture
def emulation():
    """A test that takes this does not run on a card."""
    return emulate()


@pytest.fixture
def card():
    """A test that takes this runs only on a real card."""
    return _devices.require("cuda")


def close_cards():
    _devices._cards.clear()
    _devices._missing.clear()
    gc.collect()


def _on_a_card(neighbour):
    yield
    close_cards()
    try:
        neighbour.free_bytes()
    except OSError:
        # An error such as a bad address lasts as long as the process. xdist starts a new one, so
        # that the other tests still tell of themselves.
        if "PYTEST_XDIST_WORKER" in os.environ:
            os._exit(1)
        raise


def _under_the_emulation(emulation):
    before = {name: emulation[name] for name in (*HELD, *SETTINGS)}
    for name in COUNTERS:
        emulation[name] = 0
    yield
    emulation.fail()
    emulation.corrupt()
    for name in SETTINGS:
        emulation[name] = before[name]
    close_cards()
    assert not emulation["violations"]
    if not hasattr(sys, "last_value"):  # a failed test's traceback holds its models
        assert [name for name in HELD if emulation[name] > before[name]] == []


@pytest.fixture(autouse=True)
def _fresh_card(neighbour):
    """Each test opens the card anew. It must break no rule of the driver's, and leak nothing."""
    yield from _on_a_card(neighbour) if ON_CARD else _under_the_emulation(emulate())
