import contextlib
import os
import pty
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from fastsvm import __version__
from fastsvm._cli.flags import COMMANDS
from tests.io.files import make_files

pytestmark = pytest.mark.filterwarnings("always::UserWarning")


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_and_version(command, fastsvm):
    assert fastsvm(f"{command} --help").startswith(f"usage: fastsvm {command}")
    assert fastsvm(f"{command} --version") == f"fastsvm {__version__}\n"


@pytest.mark.parametrize(
    "program",
    [
        [sys.executable, "-m", "fastsvm"],
        ["fastsvm"],
        *([f"fastsvm-{name}"] for name in ("train", "predict", "scale")),
    ],
)
def test_help_waits_for_no_heavy_import(program, fastsvm, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    process = subprocess.run([*program, "--help"], capture_output=True, text=True, check=True)
    assert process.stdout.startswith("usage: fastsvm")
    assert "argparse" in process.stderr
    assert "numpy" not in process.stderr


def test_info(fastsvm):
    assert "\ninstruction set: " in fastsvm("info")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required: COMMAND"),
        ("train", "required: training_file"),
        ("train -c 0 train", "-c: must be above 0"),
        ("train -g -1e-3 train", "-g: must be 0 or more, not '-1e-3'"),
        ("train -c 1,5 train", "not '1,5'"),
        ("train -s 5 train", "from 0 to 4"),
        ("train -v 1 train", "from 2 up"),
        ("train -z train", "unrecognized arguments: -z"),
        ("train absent", "absent: No such file"),
        ("train .", "Is a directory"),
        ("train bad", "bad, line 2: '1:0,5' has a decimal comma"),
        ("train real", "label 1.5 is no 32-bit integer"),
        ("train one", "only one class"),
        ("train -s 1 -n 1 lopsided", "infeasible"),
        ("train -t 4 train", "must start with 0:its_number"),
        ("train -w7 -1 train", "weight"),
        ("train train train", "would be overwritten"),
        ("train train absent/model", "absent/model: No such file"),
        ("predict test train out", "train, line 1"),
        ("predict bad model out", "bad, line 2"),
        ("predict -b 1 test model out", "no probabilities"),
        ("predict test model model", "would be overwritten"),
        ("scale -l 1 train", "must be below"),
        ("scale -s a -r b train", "not allowed with"),
        ("scale -s ranges bad", "bad, line 2"),
        ("scale -r model train", "model, line 1: expected the line 'x'"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(line, cause, fastsvm):
    make_files()
    texts = {"bad": "1 1:1\n2 1:0,5\n", "real": "1.5 1:1\n2 1:2\n", "one": "1 1:1\n1 1:2\n"}
    for name, text in (texts | {"lopsided": "1 1:1\n1 1:2\n1 1:3\n2 1:4\n"}).items():
        Path(name).write_text(text)
    fastsvm("train train model")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in fastsvm(line, fails=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "ends before"),
        ("y\n0 1\n", "ends before"),
        ("x\n0 1\n1 0,5 2\n", "line 3: expected an index and two numbers"),
        ("x\n0 1\n1 3 2\n", "line 3: expected an index and two numbers, the lower first"),
        ("x\n0 1\n2 0 1\n\n2 0 1\n", "line 5: expected a whole index"),
    ],
)
def test_a_malformed_file_of_ranges(text, cause, fastsvm):
    Path("rows").write_text("1 1:1\n")
    Path("ranges").write_text(text)
    assert cause in fastsvm("scale -r ranges rows", fails=True)


def test_what_is_ignored_gets_a_warning(fastsvm):
    make_files()
    assert "warning: class label 99" in fastsvm("train -q -w99 2 train")
    Path("ranges").write_bytes("\ufeffx\r\n-1 1\r\n1 -1 1\r\n".encode())
    assert "ranges lacks feature 2, 3, 4" in fastsvm("scale -r ranges train")


def test_indices_from_zero(fastsvm):
    Path("zero").write_text("1 0:1 1:3\n2 0:2\n")
    Path("one").write_text("1 1:1 2:3\n2 1:2\n")
    assert "--zero-based" in fastsvm("train zero", fails=True)
    assert fastsvm("train --zero-based zero") == fastsvm("train one")
    assert Path("zero.model").read_text() == Path("one.model").read_text()


@pytest.mark.parametrize(
    "line",
    [
        "train train",
        "train -v 3 train",
        "predict test model out",
        "scale train",
        "search -t 0 train",
    ],
)
def test_a_bar_shows_on_a_terminal_and_not_in_a_pipe(line, fastsvm):
    make_files()
    fastsvm("train train model")
    assert "%|" not in fastsvm(line)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    shown = b""
    with subprocess.Popen(["fastsvm", *line.split()], stdout=subprocess.DEVNULL, stderr=theirs):
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux's end of file
            while some := os.read(ours, 4096):
                shown += some
    os.close(ours)
    assert b"%|" in shown


def test_pipes_at_both_ends(fastsvm):
    make_files()
    Path("long").write_text(Path("train").read_text() * 200)
    fastsvm("train train model")
    script = (
        "fastsvm scale long | head -1; cat test | fastsvm predict -q /dev/stdin model /dev/stdout"
    )
    process = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True)
    assert (process.stdout.count("\n"), process.stderr) == (121, "")
