"""What only fastsvm can tell of a fit: its stages, its cache, and the least work it could take."""

import io
import timeit
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from fastsvm import _nvrtc, show_config
from fastsvm._core.matrix import KernelMatrix
from fastsvm._native import STAGES

SIDE = 2048  # of the matrices whose product gives the machine's rate


def config() -> dict[str, str]:
    with redirect_stdout(io.StringIO()) as text:
        show_config()
    return dict(line.split(": ", 1) for line in text.getvalue().splitlines())


@contextmanager
def observed() -> Iterator[dict[str, Any]]:
    """Fills a dict with the cache's size, and each stage's kernel values and threads' seconds."""
    profile, facts = (
        np.zeros((len(STAGES), 2), np.int64),
        dict[str, Any](cache_mb=0.0, solver_seconds=0.0),
    )

    solve = KernelMatrix.solve

    def profiled(matrix: KernelMatrix, problems: Any, settings: Any, *rest: Any) -> Any:
        start = timeit.default_timer()
        solutions = solve(matrix, problems, settings._replace(profile=profile), *rest)
        facts["solver_seconds"] += timeit.default_timer() - start
        facts["cache_mb"] = matrix.gram_rows.gram.cached_bytes / 2**20
        return solutions

    with patch.object(KernelMatrix, "solve", profiled):
        yield facts
    facts["stage_seconds"] = dict(zip(STAGES, (profile[:, 0] / 1e9).tolist(), strict=True))
    facts["stage_values"] = dict(zip(STAGES, profile[:, 1].tolist(), strict=True))


@contextmanager
def compilations() -> Iterator[list[float]]:
    """Fills a list with the seconds that each piece of device code took to compile, or to read."""
    seconds, cubin_of = [], _nvrtc.cubin_of

    def timed(source: str, architecture: int) -> bytes:
        start = timeit.default_timer()
        cubin = cubin_of(source, architecture)
        seconds.append(timeit.default_timer() - start)
        return cubin

    with patch.object(_nvrtc, "cubin_of", timed):
        yield seconds


def pass_values(model: Any, y: Any) -> int:
    """Every row against the support vectors of the class pairs that it is in."""
    if len(getattr(model, "classes_", ())) <= 2:
        return len(y) * len(model.support_)
    sizes, used = np.unique(y, return_counts=True)[1], model.dual_coef_ != 0
    used = used.toarray() if hasattr(used, "toarray") else used
    own, layers = np.repeat(np.arange(len(sizes)), model.n_support_), np.arange(len(used))[:, None]
    return int(sizes[own].sum() + sizes[layers + (layers >= own)][used].sum())


def describe(model: Any, X: Any, y: Any) -> dict[str, Any]:
    """A value takes a multiply-add for each feature, or for each stored entry of a sparse row."""
    arrays = (X.data, X.indices, X.indptr) if hasattr(X, "indptr") else (X,)
    values = pass_values(model, y)
    return {
        "pass_values": values,
        "pass_flops": 2 * values * arrays[0].size / X.shape[0],
        "input_mb": sum(array.nbytes for array in arrays) / 2**20,
    }


@cache
def product_rate(threads: int | None = None) -> float:
    """NumPy's float32 operations a second."""
    square = np.ones((SIDE, SIDE), np.float32)
    other = square.copy()
    with threadpool_limits(threads, user_api="blas"):
        return 2 * SIDE**3 / min(timeit.repeat(lambda: square @ other, number=1, repeat=10))
