"""No module imports itself through others, and none of `_core` reaches scikit-learn.

Imports count wherever they stand: in functions and under TYPE_CHECKING too.
"""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "src"
FILES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}


def imported_by(path):
    """`from a import b` uses the module a.b if there is one, and else the module a."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in FILES else node.module


IMPORTS = {name: set(imported_by(path)) for name, path in FILES.items()}


def test_imports_form_no_circle():
    order = list(TopologicalSorter(IMPORTS).static_order())  # its CycleError names the modules
    assert order.index("fastsvm._native") < order.index("fastsvm.kernels") < order.index("fastsvm")


def test_the_core_does_not_reach_scikit_learn():
    reached = {name for name in FILES if name.startswith("fastsvm._core")}
    while more := {used for name in reached for used in IMPORTS.get(name, ())} - reached:
        reached |= more
    assert "numpy" in reached
    direct = {name for name in FILES if any(it.startswith("sklearn") for it in IMPORTS[name])}
    assert direct
    assert not reached & direct
