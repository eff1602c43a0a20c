"""`fastsvm run`: a Python program, as `python` would run it, with scikit-learn patched."""

import builtins
import io
import os
import pkgutil
import runpy
import sys
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from types import ModuleType, TracebackType
from typing import Any

from fastsvm._patch import patch_sklearn

_HELP = """\
usage: fastsvm run script.py [ARGS ...]
       fastsvm run -m module [ARGS ...]

Run a Python program with fastsvm's SVMs, KernelRidge and KernelPCA in place of
scikit-learn's. All that follows the script or the module is passed to it.

options:
  -h, --help  show this help message and exit
  -m module   run a module, as `python -m` does

Python's own options go first: python -u -m fastsvm run script.py"""
_MISUSE = 2  # Python's exit status too, for a wrong option or a missing script


def _refuse(cause: str) -> int:
    print(f"fastsvm run: error: {cause}", file=sys.stderr)
    return _MISUSE


def _become(arguments: list[str], folder: str | None) -> dict[str, Any]:
    """Gives the process to a program, for good: its threads and exit handlers outlast the call."""
    sys.argv[:] = arguments
    launchers = 0 if sys.flags.safe_path else 1  # the entry that Python added for this command
    sys.path[:launchers] = [] if folder is None else [folder]
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__builtins__=builtins, __annotations__={})
    patch_sklearn()
    return vars(module)


def _unless_safe(folder: str) -> str | None:
    return None if sys.flags.safe_path else folder


def _run_main_module(name: str, sets_argv: bool) -> None:
    """By the function that the interpreter calls. The public one restores `__main__` after it."""
    runpy._run_module_as_main(name, sets_argv)  # type: ignore[attr-defined]


def _run_module(name: str, arguments: list[str]) -> int:
    _become(["-m", *arguments], _unless_safe(os.getcwd()))
    _run_main_module(name, sets_argv=True)
    return 0


def _run_script(arguments: list[str]) -> int:
    path = os.path.join(os.getcwd(), arguments[0])
    path = os.path.abspath(path) if os.name == "nt" else path  # Python resolves dots only there
    if pkgutil.get_importer(path):  # a folder or a zip file
        _become(arguments, path)
        _run_main_module("__main__", sets_argv=False)
        return 0
    try:
        with io.open_code(path) as file:
            source = file.read()
    except OSError as error:
        return _refuse(f"can't open file {path!r}: {error.strerror}")
    real = path if os.name == "nt" else os.path.realpath(path)  # Python follows no link there
    names = _become(arguments, _unless_safe(os.path.dirname(real)))
    is_compiled = path.endswith(".pyc")
    loader = (SourcelessFileLoader if is_compiled else SourceFileLoader)("__main__", path)
    names.update(__file__=path, __cached__=None, __loader__=loader)
    code: Any = loader.get_code("__main__") if is_compiled else compile(source, path, "exec")
    exec(code, names)
    return 0


def _hide_own_frames(frames: TracebackType | None) -> None:
    """From the interpreter's report, which is left to it so that the exit status is its own too."""
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    hook = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
        sys.excepthook = hook
        hook(kind, error.with_traceback(frames), frames)

    sys.excepthook = report


def main(arguments: list[str]) -> int:
    """Takes the words after `run`. The program's own exceptions, and its exit, pass through."""
    first, *rest = arguments or ["--"]
    if first in ("-h", "--help"):
        print(_HELP)
        return 0
    if first in ("-m", "--") and not rest:
        return _refuse("give a script, or -m and a module")
    if first.startswith("-") and first != "--" and not first.startswith("-m"):
        return _refuse(
            f"unknown option {first}. Python's own options go first, as in "
            "`python -u -m fastsvm run script.py`"
        )
    try:
        if first.startswith("-m"):
            name, *rest = rest if first == "-m" else [first[2:], *rest]
            return _run_module(name, rest)
        return _run_script(rest if first == "--" else arguments)
    except SystemExit:
        raise
    except BaseException as error:
        _hide_own_frames(error.__traceback__)
        raise
