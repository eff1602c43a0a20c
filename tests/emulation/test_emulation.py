"""The emulation shows the faults that a card would have, or might."""

import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_void_p
from fractions import Fraction

import numpy as np
import pytest

from tests.emulation import HERE, sanitizer_environment
from tests.emulation.card import BYTES, NOT_READY, Card

OUT_OF_MEMORY, LAUNCH_FAILED = 2, 719
RAMP = np.arange(128, dtype=np.float32)


@pytest.fixture
def card(path):
    card = Card(path)
    card["violations"] = 0
    yield card
    card.fail()
    card.corrupt()
    assert not card.library.cuCtxPopCurrent_v2(byref(c_void_p()))


def floats(data, count=128):
    return np.frombuffer(data, np.float32, count)


def run_apart(path, code, **environment):
    start = f"from tests.emulation.card import *\ncard = Card({str(path)!r})\nprint('ready')\n"
    process = subprocess.run(
        [sys.executable, "-uSc", start + code],
        cwd=HERE.parent.parent,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert process.stdout.startswith("ready"), process.stderr
    return process


def test_barriers_and_shuffles_work(card):
    assert np.array_equal(floats(card.run("reverse", RAMP)), RAMP[::-1])
    sums = RAMP.reshape(4, 32).sum(axis=1).repeat(32)
    assert np.array_equal(np.frombuffer(card.run("collectives"), np.int32, 128), 100 * sums + 10)
    assert {"reverse", "collectives"} <= card.kernels()


def test_a_missing_barrier_changes_results(card):
    assert np.isnan(floats(card.run("missing_barrier", RAMP))).sum() == 64


def test_memory_starts_as_garbage(card):
    assert not card.download() + card.wait()
    assert np.isnan(floats(card.read())).all()
    assert np.isnan(floats(card.run("stale_shared_memory", grid=(3, 1)), 384)).all()


def test_each_block_runs_once_in_a_changing_order(card):
    results = [card.run("order_of_blocks", grid=(4, 3)) for _ in range(6)]
    assert len(set(results)) > 2
    for result in results:
        assert sorted(np.frombuffer(result, np.int32, 13)) == list(range(13))


@pytest.mark.parametrize(
    "kernel", ["divergent_barrier", "return_before_barrier", "divergent_shuffle"]
)
def test_divergence_is_a_sticky_error(card, capfd, kernel):
    assert not card.launch(kernel)
    assert card.wait() == card.upload() == LAUNCH_FAILED
    assert f"violation in {kernel}: threads" in capfd.readouterr().err


def test_work_runs_late(card):
    card.write(RAMP)
    assert not card.upload() + card.launch("reverse") + card.download()
    assert card.library.cuStreamQuery(card.stream) == NOT_READY
    assert np.array_equal(floats(card.read()), RAMP)
    card.write(2 * RAMP)
    assert not card.wait()
    assert np.array_equal(floats(card.read()), 2 * RAMP[::-1])


def test_broken_rules_are_refused_and_counted(card):
    cuda = card.library
    assert not card.launch("reverse") + card.download()
    with ThreadPoolExecutor(1) as other_thread:
        without_a_context = other_thread.submit(card.upload).result()
    statuses = [
        without_a_context,
        cuda.cuMemFree_v2(card.memory),
        cuda.cuMemFreeHost(card.pinned),
        cuda.cuModuleUnload(card.module),
        cuda.cuMemAlloc_v2(byref(c_void_p()), c_size_t(0)),
        cuda.cuModuleLoadData(byref(c_void_p()), card.image.replace(b"sm_90", b"sm_80")),
        cuda.cuStreamQuery(None),
        card.upload(source=bytes(BYTES)),
        card.upload(size=BYTES + 1),
        card.launch("reverse", grid=(0, 1)),
        card.launch("reverse", grid=(1, 65536)),
        card.launch("reverse", parameter=card.pinned),
        card.launch("too_much_shared_memory"),
    ]
    assert all(statuses)
    assert card["violations"] == len(statuses)
    assert not card.wait() + cuda.cuMemFree_v2(card.memory)


def test_memory_runs_out(card):
    left = card["memory"] - card["device_bytes"]
    assert card.library.cuMemAlloc_v2(byref(c_void_p()), c_size_t(left + 1)) == OUT_OF_MEMORY


@pytest.mark.parametrize("sticky", [False, True])
def test_a_planted_failure_strikes_the_chosen_call(card, sticky):
    card.fail("cuMemcpyH*", after=1, status=999, sticky=sticky)
    statuses = [card.upload(), card.download(), card.upload(), card.upload(), card.wait()]
    assert statuses == [0, 0, 999, 999 * sticky, 999 * sticky]


@pytest.mark.parametrize(("pattern", "beyond"), [("rev*", 1), ("download", 3)])
def test_planted_corruption_scales_results(card, pattern, beyond):
    card.corrupt(pattern, width=4, factor=3)
    result = floats(card.run("reverse", np.append(RAMP, np.float32(1))), 129)
    assert np.array_equal(result, [*(3 * RAMP[::-1]), beyond])


def test_a_forked_child_has_no_driver(path):
    code = "import os\nif not os.fork(): print(card.library.cuInit(0), card.upload())"
    assert run_apart(path, code).stdout.split() == ["ready", "3", "3"]


def test_a_warning_is_an_error(card):
    with pytest.raises(RuntimeError, match="refused"):
        card.compile("__global__ void kernel() { int unused; }", 90)


def test_stray_accesses_show_without_the_sanitizer(card, path):
    assert run_apart(path, "card.run('read_beyond')").returncode < 0
    small = card.make(card.library.cuMemAlloc_v2, c_size_t(8))
    assert not card.launch("write_before", parameter=small) + card.wait()
    assert card.library.cuMemFree_v2(small)
    if card["protected"]:
        assert run_apart(path, "ctypes.string_at(card.memory, 1)").returncode < 0


@pytest.mark.parametrize(
    ("code", "report"),
    [
        ("card.run('read_beyond_shared_memory')", "global-buffer-overflow"),
        ("card.run('misaligned')", "misaligned address"),
        (
            "card.launch('reverse', parameter=card.make(card.library.cuMemAlloc_v2, c_size_t(511)))"
            "; card.wait()",
            "AddressSanitizer",
        ),
    ],
)
def test_the_sanitizers_watch_kernels(path, code, report):
    environment = sanitizer_environment()
    environment["ASAN_OPTIONS"] += ":symbolize=0"
    process = run_apart(path, code, **environment)
    assert process.returncode
    assert report in process.stderr


@pytest.mark.parametrize(
    ("kernel", "function", "dtype", "ulps"),
    [("exp_floats", np.exp, np.float32, 2), ("tanh_doubles", np.tanh, np.float64, 1)],
)
def test_functions_are_as_wrong_as_the_manual_allows(card, kernel, function, dtype, ulps):
    x = (RAMP / -50).astype(dtype)
    rounded = function(x.astype(np.longdouble)).astype(dtype)
    errors = (np.frombuffer(card.run(kernel, x), dtype, 128) - rounded) / np.spacing(rounded)
    assert errors[0] == 0
    assert set(errors) == set(range(-ulps, ulps + 1))


def places(*strides):
    """For each lane, its elements' places in a column-major matrix. The strides are those of
    CuTe's layouts for SM80_16x8x16_F32BF16BF16F32_TN, so they do not repeat the PTX manual's."""
    shape = (4, 8) + (2,) * (len(strides) - 2)
    return np.tensordot(strides, np.indices(shape), 1).reshape(32, -1, order="F")


def multiply_on(card, A, B, C):
    def bfloat16(matrix):
        return (matrix.view(np.uint32) >> 16).astype(np.uint16)

    a = bfloat16(A).ravel("F")[places(32, 1, 16, 8, 128)]
    b = bfloat16(B).T.ravel("F")[places(16, 1, 8, 64)]
    in_c = places(32, 1, 16, 8)
    result = card.run("multiply", a.tobytes() + b.tobytes() + C.ravel("F")[in_c].tobytes())
    D = np.empty(128, np.float32)
    D[in_c] = floats(result[a.nbytes + b.nbytes :]).reshape(32, 4)
    return D.reshape(16, 8, order="F")


def cut_like(value, model):
    unit = Fraction(2) ** (math.frexp(model)[1] - 24)
    return math.trunc(Fraction(value) / unit) * unit


def test_the_tensor_instruction_multiplies(card):
    rng = np.random.default_rng(0)
    A, B, C = (rng.integers(-99, 99, size).astype("f") for size in [(16, 16), (16, 8), (16, 8)])
    assert np.array_equal(multiply_on(card, A, B, C), A @ B + C)


def test_the_tensor_instruction_truncates(card):
    rng = np.random.default_rng(0)
    A, B, C = (
        np.ldexp(rng.integers(-255, 255, size), rng.integers(-12, 0, size)).astype("f")
        for size in [(16, 16), (16, 8), (16, 8)]
    )
    D = multiply_on(card, A, B, C)
    for i, j in np.ndindex(D.shape):
        addends = [float(term) for term in (C[i, j], *(A[i] * B[:, j]))]
        total = sum(cut_like(term, max(map(abs, addends))) for term in addends)
        assert D[i, j] == float(cut_like(total, total))
    assert ((A.astype(float) @ B + C).astype("f") != D).mean() > 0.5
