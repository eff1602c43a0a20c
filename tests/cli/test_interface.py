import contextlib
import os
import pty
import re
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import numpy as np
import pytest

from fastsvm import __version__
from fastsvm._cli.flags import COMMANDS
from fastsvm.io import write_data
from tests.io.files import make_files

pytestmark = pytest.mark.filterwarnings("always::UserWarning")


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_and_version(command, fastsvm):
    assert fastsvm(f"{command} --help").startswith(f"usage: fastsvm {command}")
    assert command == "run" or fastsvm(f"{command} --version") == f"fastsvm {__version__}\n"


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
        ("search one", "only one class"),
        ("train -s 1 -n 1 lopsided", "infeasible"),
        ("train -t 4 train", "must start with 0:its_number"),
        ("train -w7 -1 train", "weight"),
        ("train -s 1 -n 0.9 -v 4 lopsided", "in a fold"),
        ("train train new/", "is a folder"),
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


def test_indices_from_zero_mean_what_they_do_to_libsvm(fastsvm, libsvm):
    make_files()
    for path in Path("train"), Path("test"):
        path.write_text(re.sub(r"(\d):", lambda index: f"{int(index[1]) - 1}:", path.read_text()))
    assert "--zero-based" in fastsvm("train train", fails=True)
    fastsvm("train --zero-based -e 1e-7 train ours")
    libsvm("svm-train -e 1e-7 train theirs")
    assert "--zero-based" in fastsvm("predict test theirs out", fails=True)
    labels = set()
    for model in "ours", "theirs":
        for run, command in (fastsvm, "predict --zero-based"), (libsvm, "svm-predict"):
            run(f"{command} test {model} out")
            labels.add(Path("out").read_text())
    assert len(labels) == 1


def test_being_killed_leaves_no_draft(fastsvm):
    rng = np.random.default_rng(0)
    write_data("hard", rng.random((20_000, 5)), rng.integers(2, size=20_000))
    with subprocess.Popen(["fastsvm", "train", "-c", "1e7", "-g", "9", "hard"]) as process:
        while len(os.listdir()) < 2 and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.2)
        process.terminate()
    assert (process.returncode, os.listdir()) == (128 + signal.SIGTERM, ["hard"])


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_streams_are_added_to_and_a_full_disk_is_named(fastsvm):
    make_files()
    assert "/dev/full: No space left" in fastsvm("train train /dev/full", fails=True)
    fastsvm("train train model")
    script = "(echo first; fastsvm predict -q test model /dev/fd/1; echo last) >> log"
    subprocess.run(["sh", "-c", script], check=True)
    lines = Path("log").read_text().splitlines()
    assert (lines[0], len(lines), lines[-1]) == ("first", 122, "last")


LIMITED = """
import resource, signal, sys
import joblib  # which makes a semaphore, in a file
from fastsvm._cli import main
sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for line in sys.argv[1:]:
    open(1, "w", closefd=False).truncate(0)
    resource.setrlimit(resource.RLIMIT_FSIZE, (9, resource.RLIM_INFINITY))
    print("status", main(line.split()), file=sys.stderr)
"""


@pytest.mark.parametrize("buffering", ["", "1"])
def test_a_short_write_is_one_error_and_leaves_no_file(buffering, fastsvm, monkeypatch):
    """Files may grow to 9 bytes, so that each first write succeeds in part."""
    make_files()
    fastsvm("train train model")
    targets = {
        "--help": "standard output",
        "info": "standard output",
        "scale train": "standard output",
        "train train /dev/null": "standard output",
        "predict test model /dev/null": "standard output",
        "scale -s ranges train": "ranges",
        "train train new.gz": "new.gz",
        "predict test model out": "out",
    }
    monkeypatch.setenv("PYTHONUNBUFFERED", buffering)
    with open("log", "a") as log:
        command = [sys.executable, "-c", LIMITED, *targets]
        done = subprocess.run(command, stdout=log, stderr=subprocess.PIPE, text=True, check=True)
    assert re.sub("(?m)^fastsvm.*error: ", "", done.stderr) == "".join(
        f"{name}: File too large\nstatus 1\n" for name in targets.values()
    )
    assert sorted(os.listdir()) == ["log", "model", "test", "train"]


def test_a_closed_standard_output_is_an_error(fastsvm):
    done = subprocess.run(["sh", "-c", "fastsvm --version >&-"], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == "fastsvm: error: standard output: Bad file descriptor\n"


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
@pytest.mark.sweep(most=2)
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


def test_a_huge_row_number_in_a_model_is_refused_before_memory_is_taken(fastsvm, tmp_path):
    header = "svm_type epsilon_svr\nkernel_type precomputed\nnr_class 2\ntotal_sv 1\nrho 0\nSV\n"
    (tmp_path / "huge").write_text(header + "1 0:2147483647\n")
    (tmp_path / "row").write_text("1 0:1 1:0.5\n")
    assert "training row 2147483647 is needed" in fastsvm("predict row huge out", fails=True)
