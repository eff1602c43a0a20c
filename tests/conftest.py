import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), max_examples=500, derandomize=False
)
settings.load_profile(os.environ.get("FASTSVM_HYPOTHESIS", "quick"))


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
