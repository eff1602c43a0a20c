import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="module", autouse=True)
def _one_blas_thread():
    """The oracles' matrices are small, and on a busy machine BLAS's threads wait for each other."""
    with threadpool_limits(1, "blas"):
        yield
