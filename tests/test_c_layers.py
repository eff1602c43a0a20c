"""The core's includes point down and form no circle, and algorithms see no device."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

CORE = Path(__file__).parent.parent / "csrc"
TEXTS = {path.relative_to(CORE).as_posix(): path.read_text() for path in CORE.rglob("*.[ch]")}
INCLUDES = {name: set(re.findall(r'#include "(.+)"', text)) for name, text in TEXTS.items()}
# From the bottom up. Those that share a line do not use each other.
LAYERS = [
    ["fastsvm.h"],
    ["runtime"],
    ["text"],
    ["kernel"],
    ["backend.h"],
    ["backend"],
    ["algebra"],
    ["linear"],
    ["solver", "model"],
]


def part_of(name):
    return name.partition("/")[0]


def reached_from(name):
    return INCLUDES[name].union(*map(reached_from, INCLUDES[name]))


def test_includes_point_down():
    height = {part: level for level, parts in enumerate(LAYERS) for part in parts}
    crossings = {
        (name, used) for name in TEXTS for used in INCLUDES[name] if part_of(name) != part_of(used)
    }
    assert len(crossings) > 30
    assert not {(a, b) for a, b in crossings if height[part_of(b)] >= height[part_of(a)]}


def test_modules_form_no_circle():
    """A module is a header and its source file."""
    uses = {name[:-2]: set() for name in TEXTS}
    for name, included in INCLUDES.items():
        uses[name[:-2]] |= {used[:-2] for used in included} - {name[:-2]}
    order = list(TopologicalSorter(uses).static_order())  # its CycleError names the modules
    assert order.index("backend") < order.index("backend/cpu/tiles")


def test_algorithms_see_a_kernel_only_through_the_boundary():
    algorithms = [name for name in TEXTS if part_of(name) in ("solver", "model")]
    reached = set().union(*map(reached_from, algorithms))
    assert {name for name in reached if name.startswith(("backend", "kernel"))} == {
        "backend.h",
        "kernel/error_model.h",
        "kernel/precision.h",
    }


def test_cycle_constants_stand_in_the_cost_models():
    stating = {name for name, text in TEXTS.items() if re.search(r"CYCLES\w* = ", text)}
    assert stating == {"runtime/costs.h", "backend/cpu/costs.h", "backend/cuda/costs.h"}
