"""For behaviour that needs a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

PRELUDE = """
import numpy as np
from fastsvm import SVC
from tests.samples import blobs
"""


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
