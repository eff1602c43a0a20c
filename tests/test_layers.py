"""No layer imports from one above it, and nothing is public by accident."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import fastsvm

ROOT = Path(__file__).parent.parent
# From the bottom up. Those that share a line do not use each other.
PYTHON = [
    ["_errors", "_lazy", "_scipy"],
    ["_csr"],
    ["_cgroups", "_convergence", "_frames", "_native", "_openmp", "_routing", "_windows"],
    [
        "_blas",
        "_certificate",
        "_containers",
        "_dlpack",
        "_parameters",
        "_memory",
        "_sparse",
        "_progress",
        "_files",
        "_estimator",
    ],
    ["_resources", "_core", "_nvrtc", "_scores"],
    ["_devices"],
    ["_validation", "_config"],
    ["_targets", "kernels"],
    ["_kernel_estimator"],
    ["_svm", "_linear", "_machines"],
    ["model_selection", "_multi"],
    ["_patch"],
    ["io"],
    ["plot"],
    ["_cli"],
    ["__init__", "__main__"],
]


def part_of(path, root):
    return path.relative_to(root).parts[0].partition(".")[0]


def python_uses():
    root = ROOT / "src/fastsvm"
    for path in root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom | ast.Import):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for top, *rest in ((prefix + alias.name).split(".") for alias in node.names):
                    if top == "fastsvm":
                        yield part_of(path, root), rest[0], path.name


def test_imports_point_down():
    height = {part: level for level, parts in enumerate(PYTHON) for part in parts}
    crossings = {use for use in python_uses() if use[0] != use[1]}
    assert len(crossings) > 50
    assert {use for use in crossings if height.get(use[1], len(PYTHON)) >= height[use[0]]} == set()


@pytest.mark.parametrize("name", ["io", "kernels", "model_selection", "plot"])
def test_a_submodule_shows_only_what_it_exports(name):
    module = getattr(fastsvm, name)
    assert {name for name in dir(module) if name[0] != "_"} == set(module.__all__)


def test_an_svm_waits_for_none_of_scikit_learns_slow_imports():
    code = """
import sys
from fastsvm import SVC
assert not {"sklearn.metrics", "sklearn.preprocessing"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_importing_all_of_the_core_loads_no_scikit_learn():
    code = """
import importlib, pkgutil, sys
from fastsvm import _core
for module in pkgutil.walk_packages(_core.__path__, "fastsvm._core."):
    importlib.import_module(module.name)
assert "fastsvm._core.formulations.margins" in sys.modules and "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
