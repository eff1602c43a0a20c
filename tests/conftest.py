import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.effort import EFFORT, by_effort, cases_left_out

# The tests share the cores, and then BLAS's threads mostly wait for each other. A test of those
# threads sets their number itself. This must come before NumPy is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

collect_ignore = ["cuda"]  # which run only when they are named, in a process of their own
if sys.platform == "win32":  # which lacks POSIX's timers, control groups, and shell and terminals
    collect_ignore += ["test_bench.py", "test_bench_scale.py", "test_cgroups.py"]
    collect_ignore += ["cli/test_interface.py"]

settings.register_profile(
    "fastsvm",
    max_examples=by_effort(brief=10, usual=25, thorough=500),
    derandomize=EFFORT != "thorough",
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("fastsvm")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    left_out = cases_left_out(items)
    config.hook.pytest_deselected(items=[item for item in items if item in left_out])
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(autouse=True)
def seeded_global_generator():
    """scikit-learn draws from it under `random_state=None`, as for LIBLINEAR's order of rows."""
    import numpy as np

    np.random.seed(0)  # noqa: NPY002


def _need(present, what):
    if not present:
        (pytest.fail if os.environ.get("FASTSVM_REQUIRE_ALL") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def data_folder():
    folder = Path(os.environ.get("FASTSVM_DATA", Path(__file__).parents[2] / "shared" / "data"))
    _need(folder.is_dir(), "the real data sets; set FASTSVM_DATA to their folder")
    return folder


@pytest.fixture
def libsvm(tmp_path, monkeypatch):
    """Runs one of LIBSVM's programs in a scratch folder, which is the test's too."""
    _need(shutil.which("svm-train"), "LIBSVM's programs")
    monkeypatch.chdir(tmp_path)

    def run(line):
        return subprocess.run(line.split(), capture_output=True, text=True, check=True).stdout

    return run
