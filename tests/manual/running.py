"""Runs a page as a reader would: from the top, in an empty folder."""

import atexit
import contextlib
import hashlib
import io
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
from PIL import Image

from tests.manual.pages import VARYING, blocks

PROGRAMS = {"fastsvm": [sys.executable, "-m", "fastsvm"], "python": [sys.executable]}
STAMP = "Code"  # the key in a picture's metadata, for a hash of the code that drew it
_NUMBER = re.compile(r"-?\d[\d,]*(?<!,)(?:\.\d*)?(?:e[-+]?\d+)?")


def installs(block):
    """Whether it sets up an environment. `.ci/run` does that, before any test."""
    return block.language == "sh" and bool(re.search("^(pip|make) ", block.text, re.MULTILINE))


def _command(line):
    program, *words = shlex.split(line, comments=True)
    words, file = (words[:-2], words[-1]) if ">" in words else (words, None)
    done = subprocess.run([*PROGRAMS[program], *words], capture_output=True, encoding="utf-8")
    assert not done.returncode, f"{line}\n{done.stderr}"
    if file:
        Path(file).write_text(done.stdout)
    return "" if file else done.stdout


def _program(page, block, namespace):
    """What it prints, and the figures that it shows."""
    figures, printed = [], io.StringIO()

    def show():
        figures.extend(map(plt.figure, plt.get_fignums()))
        plt.close("all")

    with mock.patch.object(plt, "show", show), contextlib.redirect_stdout(printed):
        exec(compile("\n" * block.line + block.text, page, "exec"), namespace)
    return printed.getvalue(), figures


def run(page, having=None, namespace=None):
    """Yields each block that ran, what it printed, its figure, and a hash of the code so far."""
    plt.switch_backend("agg")
    namespace = {} if namespace is None else namespace
    namespace["__name__"], code = "example", hashlib.sha256()
    # The folder stays until the end, because joblib reuses the processes that a page starts in it.
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with contextlib.chdir(folder):
        for block in blocks(page):
            if block.language == "text" or installs(block) or block.need not in (None, having):
                continue
            code.update(block.text.encode())
            printed, figures = "", []
            if block.title.endswith(".py"):
                Path(block.title).write_text(block.text, encoding="utf-8")
            elif block.language == "sh":
                printed = "".join(map(_command, block.text.splitlines()))
            else:
                printed, figures = _program(page, block, namespace)
            assert len(figures) == bool(block.figure), f"line {block.line}: a figure needs one link"
            yield block, printed, *(figures or [None]), code.hexdigest()


def _words(text):
    return "".join(_NUMBER.sub("#", text).split())


def agrees(shown, printed):
    """The same words, and numbers as near as two processors' fits within tol leave them.

    That is 2 in the last digit. Labels and other small integers must be equal.
    """
    if _words(shown) != _words(printed):
        return False
    for ours, theirs in zip(_NUMBER.finditer(shown), _NUMBER.finditer(printed), strict=True):
        expected, found = (Decimal(number[0].replace(",", "")) for number in (ours, theirs))
        last_digit = Decimal(10) ** expected.as_tuple().exponent
        if abs(found - expected) > 2 * last_digit * (last_digit < 1 or abs(expected) > 30):
            return False
    return True


def check(page, having=None, namespace=None):
    """Every block runs, prints what the page says, and is the code that drew its picture."""
    for block, printed, figure, stamp in run(page, having, namespace):
        stale = f"{page.name}, line {block.line} is out of date: run `make figures`.\n{printed}"
        if block.output and block.output.title == VARYING:
            assert _words(printed) == _words(block.output.text), stale
        elif block.output:
            assert agrees(block.output.text, printed), stale
        if figure:
            figure.draw_without_rendering()
            with Image.open(block.figure) as picture:
                assert picture.info.get(STAMP) == stamp, stale
