from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastsvm._native._types import (
    Floats,
    Indices,
    Inputs,
    LinearTask,
    Lines,
    Matrix,
    OwnRows,
    Pages,
    Problems,
    Records,
    Solutions,
    Steps,
)

STAGES: tuple[str, ...]
STATUSES: tuple[str, ...]
CAUSES: tuple[str, ...]
RECORD: np.dtype[np.void]
MOST_MISMATCHES: int
LONGEST_MISMATCH_WORD: int
DISTANCE_ROUNDING: float
ISAS: tuple[str, ...]
ISA: str

def finite_rows(
    X: NDArray[Any], threads: int, rows: Indices | None = None, in_place: bool = False
) -> Floats | None: ...
def has_repeats(X: Any) -> bool: ...
def is_canonical(X: Any) -> bool: ...
def to_scores(votes: Indices, margins: Floats) -> Floats: ...
def variance(X: Matrix, weights: Floats, threads: int) -> float: ...
def solve_linear(
    task: LinearTask,
    weights: Floats,
    *,
    max_steps: int = -1,
    seconds: float = ...,
    threads: int = 1,
    progress: Callable[[float], None] | None = None,
) -> Records: ...
def fingerprints(X: Matrix, threads: int) -> NDArray[np.uint64]: ...
def combine(coefficients: Matrix, X: Matrix, out: Matrix) -> None: ...
def fit_sigmoids(
    starts: NDArray[np.int64], values: Floats, y: NDArray[np.int8], weights: Floats, threads: int
) -> Floats: ...
def read_runs(
    values: NDArray[Any], firsts: NDArray[np.int64], lengths: NDArray[np.int64]
) -> NDArray[Any]: ...
def write_signed_runs(
    values: Floats, firsts: NDArray[np.int64], lengths: NDArray[np.int64], out: Floats
) -> None: ...
def group_rows(
    labels: NDArray[np.intp], weights: Floats, class_weights: Floats
) -> tuple[Indices, Indices]: ...
def couple(wins: Floats, threads: int) -> Floats: ...
def read_table(
    text: bytes, leading: int, first_index: int, last_index: int
) -> tuple[str, int, tuple[Floats, NDArray[np.int64], Indices, Floats]]: ...
def diagonal(kernel: Steps, inputs: Inputs, threads: int) -> Floats: ...

class Lexicon:
    own_words: NDArray[np.int64]
    def __init__(self, strings: Matrix, length: int) -> None: ...
    def find(self, strings: Matrix) -> NDArray[np.int64]: ...

def clock() -> float: ...

class Trace:
    def __init__(self, events: NDArray[np.float64]) -> None: ...
    def __len__(self) -> int: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *_: object) -> None: ...

class Card:
    name: str
    architecture: int
    driver_version: int
    memory: int
    def __init__(
        self, ordinal: int, compiler: Callable[[str, int], bytes], *, pools: bool = True
    ) -> None: ...
    def is_ours(self) -> bool: ...

class Gram:
    device: Card | None
    cached_bytes: int
    value_cycles: float
    diagonal_error: float
    def __init__(
        self,
        kernel: Steps,
        inputs: Inputs,
        rows: Indices,
        group_starts: Indices,
        *,
        cache_bytes: int = 0,
        threads: int = 1,
        device: Card | None = None,
    ) -> None: ...
    def diagonal(self) -> Floats: ...
    def evaluate(
        self, inputs: Inputs | None, out: Floats, *, tol: float, threads: int = 1
    ) -> None: ...
    def multiply(
        self, inputs: Inputs | None, vectors: Floats, *, tol: float, threads: int = 1
    ) -> Floats: ...
    def multiply_within(
        self, inputs: Inputs | None, vectors: Floats, *, tol: float, slack: float, threads: int = 1
    ) -> tuple[Floats, float]: ...
    def multiply_part(
        self, rows: Indices, terms: Indices, vectors: Floats, *, tol: float, threads: int = 1
    ) -> Floats: ...
    def near_cost(self, cutoff: float, *, threads: int = 1) -> float: ...
    def neighbours(
        self, inputs: Inputs, count: int, diagonal: Floats, *, threads: int = 1
    ) -> tuple[Indices, Floats]: ...
    def medoids(
        self,
        start: Indices,
        weights: Floats,
        *,
        most_bytes: int,
        most_passes: int,
        threads: int = 1,
    ) -> tuple[Indices, int, bool]: ...
    def solve(
        self,
        problems: Problems,
        *,
        places: Indices | None = None,
        shrinking: bool = True,
        max_steps: int = -1,
        seconds: tuple[float, float] = ...,
        threads: int = 1,
        progress: Callable[[float], None] | None = None,
        profile: NDArray[np.int64] | None = None,
        gap: Floats | None = None,
        families: int = 0,
        uses: int = 1,
    ) -> Solutions: ...
    def norm(self, coefficients: Floats) -> float: ...
    def predict(
        self,
        inputs: Inputs | OwnRows,
        coefficients: Floats,
        intercepts: Floats,
        *,
        tol: float,
        norm: float = 0,
        by_class: bool = False,
        threads: int = 1,
    ) -> Any: ...

class Weights:
    def __init__(self, weights: Floats | Pages | Lines) -> None: ...
    def evaluate(
        self,
        X: Any,
        intercepts: Floats,
        *,
        by_class: bool = False,
        threads: int = 1,
        origin: Floats | None = None,
        squares: Floats | None = None,
    ) -> Any: ...
