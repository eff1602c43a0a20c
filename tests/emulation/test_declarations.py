"""The back end's declarations of the driver, and the emulation's, are those of NVIDIA's cuda.h."""

import re
import subprocess
from importlib.metadata import files

from tests.emulation import HERE

CORE = HERE.parent.parent / "csrc"
DECLARATIONS = (CORE / "backend/cuda/driver.h").read_text()
SYMBOLS = re.findall(r"X\(\w+, (cu\w+),", DECLARATIONS)
CONSTANTS = re.findall(r"^ +(\w+) = \d+,? *(?:/\* (\w+) \*/)?", DECLARATIONS, re.MULTILINE)

# cuda.h turns each plain name into the symbol of the function's current version.
CHECKS = """
#include "parts.h"
#include <cuda.h>

#define TEXT(name) #name
#define CURRENT(plain, symbol) static_assert(__builtin_strcmp(TEXT(plain), symbol) == 0, symbol);
#define SAME(ours, theirs) static_assert(ours == (int)theirs, #theirs);
#define SAME_ERROR(name, value) SAME(value, CUDA_ERROR_##name)
ERRORS(SAME_ERROR)
"""


def compile_against(header, declarations, folder):
    """The compiler's complaints. cuda.h declares the same functions again, so they must agree."""
    (folder / "backend/cuda").mkdir(parents=True, exist_ok=True)
    (folder / "backend/cuda/driver.h").write_text(declarations)
    lines = ["#include <assert.h>", CHECKS]
    lines += [f'CURRENT({symbol.removesuffix("_v2")}, "{symbol}")' for symbol in SYMBOLS]
    lines += [f"SAME({ours}, {theirs})" for ours, theirs in CONSTANTS]
    includes = [f"-I{path}" for path in (folder, CORE, HERE, header.parent)]
    command = ["gcc", "-fsyntax-only", *includes, "-x", "c", "-"]
    return subprocess.run(command, input="\n".join(lines), text=True, capture_output=True).stderr


def test_declarations_agree_with_nvidias(tmp_path):
    (header,) = (file.locate() for file in files("nvidia-cuda-runtime") if file.name == "cuda.h")
    assert len(SYMBOLS) > 20
    assert len(CONSTANTS) > 5
    assert not compile_against(header, DECLARATIONS, tmp_path)
    for right, wrong, complaint in [
        ("Address *address, size_t", "Address *address, unsigned", "cuMemAlloc_v2"),
        ("NOT_READY = 600", "NOT_READY = 601", "CUDA_ERROR_NOT_READY"),
    ]:
        assert complaint in compile_against(header, DECLARATIONS.replace(right, wrong), tmp_path)


def test_the_emulation_exports_those_functions_alone(path):
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", path], text=True)
    exported = {line.split()[-1] for line in listing.splitlines()}
    assert {name for name in exported if not name.startswith("emulation_")} == set(SYMBOLS)
