"""The examples of the README and the manual, and the reference's list of names."""

import inspect
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from sklearn.datasets import load_wine

import fastsvm
from fastsvm._cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    """Each after enough blank lines that a traceback gives the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    fences = re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, fence.start(1)) + fence[1] for fence in fences]


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith("fastsvm ")]


def pages(with_examples):
    chosen = filter(with_examples, PAGES)
    return pytest.mark.parametrize("page", list(chosen), ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pages(lambda page: blocks(page, "python"))
def test_the_python_examples_run(page):
    namespace = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), namespace)


@pages(commands)
def test_the_commands_run(page, capfd):
    X, y = load_wine(return_X_y=True)
    for first, name in enumerate(["train.txt", "test.txt", "new.txt"]):
        fastsvm.io.write_data(name, X[first::3], y[first::3])
    for first, name in enumerate(["table.csv", "new.csv"]):
        load_wine(as_frame=True).data.assign(kind=y)[first::2].to_csv(name, index=False)
    for _, *words in commands(page):
        arguments, file = (words[:-2], words[-1]) if ">" in words else (words, None)
        status, printed = main(arguments), capfd.readouterr()
        assert not status, (words, printed.err)
        if file:
            Path(file).write_text(printed.out)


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
