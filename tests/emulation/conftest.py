import sys

import pytest

from tests.emulation import build

collect_ignore_glob = [] if sys.platform == "linux" else ["*"]


@pytest.fixture(scope="session")
def path(tmp_path_factory):
    """Of a copy that the back end does not find."""
    return build(tmp_path_factory.mktemp("emulation"), "libplanted.so")
