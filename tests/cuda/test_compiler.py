"""The sources that the back end generates for the sanitizers' workload, through the real NVRTC."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

from fastsvm import _devices, _nvrtc
from tests.cuda import workload
from tests.cuda.driver import ON_CARD, emulate

DEVICE = Path(__file__).parents[2] / "csrc/backend/cuda/device"
SPILLED_BYTES = 32  # what ptxas may trade for one more block on each multiprocessor
# For a real architecture, ptxas runs and reports whichever form is asked for.
COMPILE = """
import json, sys
from fastsvm._nvrtc import compiler_for
architecture, sources = json.load(sys.stdin)
for source in sources:
    ptx, log = compiler_for(architecture).compile(source, architecture, "-Xptxas=-v", form="PTX")
    print(json.dumps([ptx.decode(), log]))
"""


@pytest.fixture(scope="module")
def sources(neighbour):
    with patch.object(_nvrtc, "cubin_of", wraps=_nvrtc.cubin_of) as cubin_of:
        for model, data in workload.fits():
            workload.run(model, data)
    _devices._cards.clear()
    assert ON_CARD or not emulate()["violations"]
    return [call.args[0] for call in cubin_of.call_args_list]


def program_of(source):
    return "".join(re.findall(r"#define PROGRAM.*", source))


def members(enumeration):
    return (
        re.search(rf"enum {enumeration} {{(.*?)}}", (DEVICE / "steps.cu").read_text())[1]
        .replace(",", "")
        .split()
    )


def test_the_workload_reaches_every_operation_layout_and_precision(sources):
    terms = members("Term")
    expected = {f"sparse<{term}" for term in terms}
    expected |= {f"dense<{term}" for term in terms if term not in ("OVERLAP", "HARMONIC")}
    expected |= {f"transform<{function}" for function in members("Function")} | {"add_offsets"}
    only_in = {
        "float": {"dense_on_tensor_cores"},
        "double": {"precomputed", "sparse<ABSOLUTE", "sparse<CHI_SQUARED"}
        | {
            f"{layout}<{term}"
            for layout in ("dense", "sparse")
            for term in ("EXACT_PRODUCT", "SQUARE")
        },
    }
    for real, other in ("float", "double"), ("double", "float"):
        programs = "".join(program_of(it) for it in sources if f"typedef {real} Real;" in it)
        found = set(re.findall(r" (\w+<\w+|\w+(?=\())", programs))
        assert found >= (expected - only_in[other]) | only_in[real]


def test_the_workload_launches_every_kernel(sources, emulation):
    texts = "".join(path.read_text() for path in DEVICE.iterdir())
    assert emulation.kernels() == set(re.findall(r"^KERNEL (\w+)", texts, re.MULTILINE))


def faults(source, architecture, ptx, log):
    program = program_of(source)
    if f"for 'sm_{architecture}'" not in log:
        yield "no report from ptxas"
    yield from re.findall(r"(?i).*warning.*", log)
    yield from re.findall(r"\s(?:atom|red)\..*", ptx)
    if ("mma.sync.aligned.m16n8k16" in ptx) != ("tensor_cores" in program):
        yield "the tensor cores' instruction is missing, or out of place"
    if program.count(";") <= 2:  # the passes, and the usual kernels
        most = 0 if "typedef float Real;" in source else SPILLED_BYTES
        spills = re.finditer(r"(\d+) bytes (spill stores|stack frame)", log)
        yield from (spill[0] for spill in spills if int(spill[1]) > most)


@pytest.mark.parametrize("architecture", [80, 90])
def test_each_source_compiles_with_no_warning_atomic_or_spill(sources, architecture):
    compiled = subprocess.check_output(
        [sys.executable, "-c", COMPILE],
        input=json.dumps([architecture, sources]).encode(),
        env=os.environ | {"LD_PRELOAD": ""},  # under the sanitizer it takes twice as long
    )
    found = {
        f"{fault}, in {program_of(source) or 'the passes'}"
        for source, line in zip(sources, compiled.splitlines(), strict=True)
        for fault in faults(source, architecture, *json.loads(line))
    }
    assert not found, "\n".join(sorted(found))
