from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fastsvm._native._types import Floats, Indices, KernelSpec, Matrix, Problems, Solutions

STATUSES: tuple[str, ...]
RECORD: np.dtype[np.void]
KERNELS: dict[str, int]
ISAS: tuple[str, ...]
ISA: str

def variance(X: Matrix, weights: Floats, threads: int) -> float: ...
def fingerprints(X: Matrix, threads: int) -> NDArray[np.uint64]: ...
def fit_sigmoids(
    starts: NDArray[np.int64], values: Floats, y: NDArray[np.int8], weights: Floats, threads: int
) -> Floats: ...
def couple(wins: Floats, threads: int) -> Floats: ...
def diagonal(kernel: KernelSpec, X: Matrix, threads: int) -> Floats: ...

class Gram:
    def __init__(
        self,
        kernel: KernelSpec,
        X: Matrix,
        rows: Indices,
        group_starts: Indices,
        *,
        cache_bytes: int = 0,
        threads: int = 1,
    ) -> None: ...
    @property
    def cached_bytes(self) -> int: ...
    def solve(
        self,
        problems: Problems,
        *,
        shrinking: bool = True,
        max_steps: int = -1,
        seconds: tuple[float, float] = ...,
        threads: int = 1,
        progress: Callable[[float], None] | None = None,
    ) -> Solutions: ...
    def values(
        self,
        X: Matrix,
        coefficients: Floats | None,
        intercepts: Floats,
        *,
        tol: float,
        threads: int = 1,
    ) -> Floats: ...
    def votes(
        self,
        X: Matrix,
        coefficients: Floats | None,
        intercepts: Floats,
        *,
        tol: float,
        threads: int = 1,
    ) -> tuple[NDArray[np.int32], Floats]: ...
