"""For behaviour that needs a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDE = """
import numpy as np
from fastsvm import SVC
from tests.samples import blobs
"""


def needs_posix(what):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"Windows lacks {what}")


def run_python(code, check=True, **environment):
    process = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code)],
        cwd=Path(__file__).parent.parent,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert not check or process.returncode == 0, process.stderr
    return process
