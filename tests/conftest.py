import os
import shutil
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


@pytest.fixture(scope="session")
def svm_train():
    program = shutil.which("svm-train")
    _need(program, "LIBSVM's svm-train")
    return program
