"""What the binding takes and gives."""

from collections.abc import Mapping, Sequence
from enum import IntEnum, auto
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int32]
Records: TypeAlias = NDArray[np.void]
Matrix: TypeAlias = "Floats | sparse.csr_array[np.float64]"


# Mirrors of fsvm_operation and fsvm_step.
class Operation(IntEnum):
    PRODUCT = 0
    CENTRED = auto()
    MINIMUM = auto()
    DISTANCE = auto()
    MANHATTAN = auto()
    CHI_SQUARED = auto()
    MISMATCH = auto()
    FOREIGN_MISMATCH = auto()
    SUBSEQUENCE = auto()
    WEIGHTED_DEGREE = auto()
    PRECOMPUTED = auto()
    FUNCTION = auto()
    RBF = auto()
    MATERN = auto()
    POLYNOMIAL = auto()
    TANH = auto()
    EXP = auto()
    SUM = auto()
    TIMES = auto()
    NORMALIZE = auto()
    TANIMOTO = auto()


STEP = np.dtype(
    [(name, "i4") for name in ("operation", "input", "first", "second")]
    + [("degree", "i8"), ("a", "f8"), ("b", "f8")]
)


class Steps(NamedTuple):
    """A kernel's program; see `fsvm_kernel`."""

    steps: Records
    indefinite: bool = False


class Objects(Protocol):
    """Rows that only Python can compare. Their shape is (rows, 1)."""

    @property
    def shape(self) -> tuple[int, int]: ...
    def __getitem__(self, rows: Indices) -> Self: ...
    def compare(self, others: Self) -> Floats: ...
    def diagonal(self) -> Floats: ...


Inputs: TypeAlias = "Sequence[Matrix | Objects]"


class OwnRows(NamedTuple):
    """In place of inputs: a model's queries and vectors, as rows of the Gram matrix itself."""

    queries: Indices
    vectors: Indices
    class_starts: Indices


class Problems(NamedTuple):
    """Quadratic programmes laid end to end; see `fsvm_problem` and `fsvm_settings`."""

    starts: NDArray[np.int64]
    splits: Indices
    rows: Indices
    y: NDArray[np.int8]
    p: Floats
    upper: Floats
    alpha: Floats
    totals: Floats
    tols: Floats
    by_margin: bool = False
    touching: Floats | float = 0.0
    generous: bool = False
    gradient: Floats | None = None  # about the start's
    rough: bool = False
    probes: Indices | None = None


class Solutions(NamedTuple):
    alpha: Floats
    gradient: Floats
    records: Records
    # Never from the core: the problems that are certified by their duality gap, each with its w as
    # a CSR row, or None where the variables do hold that.
    refined: Mapping[int, Any] = MappingProxyType({})
