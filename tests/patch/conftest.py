import pytest

import fastsvm


@pytest.fixture(autouse=True)
def unpatched_afterwards():
    yield
    fastsvm.unpatch_sklearn()


@pytest.fixture
def patched():
    fastsvm.patch_sklearn()
