"""`fastsvm run`, against `python` itself."""

import py_compile
import shutil
import subprocess
import sys
import sysconfig
import zipapp

import pytest

from fastsvm._cli import main
from tests.processes import needs_posix

COMMAND = shutil.which("fastsvm", path=sysconfig.get_path("scripts"))
LOOK_AROUND = """
import atexit, pickle, sys

class Own:
    pass

print(sys.argv, sys.path, sorted(globals()), type(__builtins__), type(__loader__))
print(__name__, __file__, __package__, __cached__, __spec__ and __spec__.name, __doc__)
print(repr(sys.stdin.read()), "numpy" in sys.modules)
atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Own()))) is Own, sys.argv))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tools").mkdir()
    return tmp_path


def outcome(*words):
    done = subprocess.run(words, input="typed", capture_output=True, text=True, timeout=200)
    return done.returncode, done.stdout, done.stderr


def as_python(*words):
    found = outcome(COMMAND, "run", *words)
    assert found == outcome(sys.executable, *words)
    return found


@pytest.mark.parametrize(
    "line",
    [
        "tools/look.py -h --help -m run",
        "./tools/../tools/look.py",
        "-- tools/look.py -- x",
        "-m tools.look -m x",
        "-mtools.look",
        "-m tools x",
        "tools x",
        "tools.pyz x",
        "look.pyc x",
    ],
)
def test_a_program_sees_what_it_would_under_python(folder, line):
    for name in "look.py", "__main__.py":
        (folder / "tools" / name).write_text(LOOK_AROUND)
    zipapp.create_archive("tools")
    py_compile.compile("tools/look.py", "look.pyc")
    status, out, errors = as_python(*line.split())
    assert (status, errors, out.splitlines()[-1][:4]) == (0, "", "True")


@pytest.mark.parametrize("options", [[], ["-P"]])
@pytest.mark.parametrize("words", [["tools/look.py"], ["tools"]])
def test_pythons_own_options_go_first(folder, options, words):
    for name in "look.py", "__main__.py":
        (folder / "tools" / name).write_text(LOOK_AROUND)
    python = [sys.executable, *options]
    assert outcome(*python, "-m", "fastsvm", "run", *words) == outcome(*python, *words)


@needs_posix("a Python that follows the link")
def test_a_link_to_a_script_imports_from_beside_the_script(folder):
    (folder / "tools/script.py").write_text("import beside")
    (folder / "tools/beside.py").write_text("print('found')")
    (folder / "link.py").symlink_to(folder / "tools/script.py")
    assert as_python("link.py") == (0, "found\n", "")


@pytest.mark.parametrize(
    ("source", "status"),
    [
        (b"raise SystemExit(3)", 3),
        (b"import sys; sys.exit('no data')", 1),
        (b"def f():\n    open('missing')\ntry:\n    f()\nfinally:\n    1 / 0", 1),
        (b"def f(:\n    pass", 1),
        (b"import sys\nsys.excepthook = lambda *e: print(e[0], e[2].tb_lineno)\n1 / 0", 1),
        (b"import warnings; warnings.warn('old', DeprecationWarning)", 0),
        (b"# coding: latin-1\r\nprint(ord('\xe9'))", 0),
        (b"import threading; threading.Timer(0.1, print, ['late']).start()", 0),
        (b"raise KeyboardInterrupt", None),
    ],
)
@pytest.mark.parametrize("words", [["script.py"], ["-m", "script"]])
def test_it_ends_as_under_python(folder, source, status, words):
    (folder / "script.py").write_bytes(source)
    found = as_python(*words)[0]
    assert found == status if status is not None else found not in (0, 1)


def test_a_missing_module_is_pythons_error():
    assert "No module named absent" in as_python("-m", "absent")[2]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "give a script"),
        (["-m"], "give a script, or -m and a module"),
        (["absent.py"], "can't open file"),
        (["-u", "script.py"], "unknown option -u"),
    ],
)
def test_a_wrong_command_is_one_line(words, cause, capsys):
    assert main(["run", *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"fastsvm run: error: {cause}")


def test_help(capsys):
    assert main(["run", "--help"]) == 0
    assert capsys.readouterr().out.startswith("usage: fastsvm run script.py")


@pytest.mark.parametrize(
    "words", [["train.py"], pytest.param(["-m", "train"], marks=pytest.mark.slow)]
)
def test_a_script_and_its_spawned_processes_fit_ours(folder, words):
    (folder / "train.py").write_text("""
import multiprocessing
from sklearn.svm import SVC

MODEL = SVC()

class Job:
    def __call__(self, X):
        self.converged = MODEL.fit(X, [0, 1]).certificate_.converged
        return self

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        job = pool.apply_async(Job(), [[[0], [1]]]).get(150)
    print(type(MODEL).__module__, type(job) is Job, job.converged)
""")
    assert outcome(COMMAND, "run", *words) == (0, "fastsvm True True\n", "")
