"""The code, output and figures of the README and the manual, and the reference's list of names."""

import inspect
import os
import re
import shlex
import tomllib

import joblib
import pytest
from numpy.testing import assert_allclose

import fastsvm
from tests.manual.pages import PAGES, ROOT, blocks, name_of
from tests.manual.running import agrees, check, installs

BLOCKS = [(name_of(page), block) for page in PAGES for block in blocks(page)]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name_of)
def test_a_page_shows_what_its_code_gives(page):
    check(page)


def test_the_workers_that_a_page_starts_keep_their_folder(tmp_path):
    page = tmp_path / "page.md"
    code = "from joblib import *\nParallel(2)(delayed(abs)(n) for n in range(9))"
    page.write_text(f"```python\n{code}\n```\n")
    check(page)
    folders = joblib.Parallel(2)(joblib.delayed(os.getcwd)() for _ in range(9))
    assert all(map(os.path.isdir, folders))


def test_no_block_escapes():
    fences = sum(len(re.findall("(```|~~~)", page.read_text(encoding="utf-8"))) for page in PAGES)
    assert fences == 2 * sum(1 + bool(block.output) for _, block in BLOCKS)
    assert {block.language for _, block in BLOCKS} == {"python", "sh", "text"}
    # tests/cuda/test_manual.py and tests/io/test_mlflow.py run these.
    needs = {(name, block.need) for name, block in BLOCKS if block.need}
    assert needs == {("how-to/gpu.md", "a GPU"), ("how-to/ship.md", "MLflow")}


def test_the_installations_name_extras_and_targets_that_exist():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    # `.ci/tutorial` runs the tutorial's own.
    others = [block for name, block in BLOCKS if installs(block) and name != "tutorial/index.md"]
    for line in "".join(block.text for block in others).splitlines():
        match shlex.split(line, comments=True):
            case ["pip", "install", project] if named := re.fullmatch(r"\.\[(.*)\]", project):
                assert set(named[1].split(",")) <= set(extras)
            case words:
                assert words in [["make", target] for target in targets]


def test_every_figure_comes_from_a_block_or_a_benchmark():
    drawn = [block.figure for _, block in BLOCKS if block.figure]
    measured = [ROOT.resolve() / "docs/figures" / name for name in ("speed.png", "scale.png")]
    assert sorted(drawn + measured) == sorted(ROOT.resolve().glob("docs/**/*.png"))


@pytest.mark.parametrize(
    ("shown", "printed", "verdict"),
    [
        ("w = [ 1.00 -0.00], 1,200 rows", "w = [1.01 0.00], 1,201 rows", True),
        ("406 fits", "396 fits", False),
        ("error 0.03", "error 0.06", False),
        ("3 errors", "4 errors", False),
        ("separable: True", "separable: False", False),
    ],
)
def test_outputs_agree_only_up_to_their_last_digits(shown, printed, verdict):
    assert agrees(shown, printed) is verdict


def test_the_tutorial_recovers_the_ellipse():
    check(ROOT / "docs/tutorial/5-feature-maps.md", namespace=(names := {}))
    assert_allclose(names["equation"], [8, -16, 50, -200, 207], rtol=2e-3)


@pytest.mark.slow
def test_selection_before_cross_validation_reports_an_error_that_is_not_there():
    check(ROOT / "docs/tutorial/11-selection.md", namespace=(names := {}))
    assert_allclose(
        [sum(names[when]) / 50 for when in ("before", "inside")], [0.03, 0.5], atol=0.03
    )


def test_the_reference_lists_every_public_name():
    modules = fastsvm, fastsvm.kernels, fastsvm.model_selection, fastsvm.io, fastsvm.plot
    public = [
        f"{module.__name__}.{name}"
        for module in modules
        for name in module.__all__
        if not inspect.ismodule(getattr(module, name))
    ]
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert sorted(re.findall(r"^::: (\S+)", text, re.MULTILINE)) == sorted(public)
