"""What the binding takes and gives."""

from collections.abc import Mapping, Sequence
from enum import IntEnum, auto
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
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


class Pages(NamedTuple):
    """Hyperplanes' weights, in full where a run of columns has any; see `fsvm_weights`."""

    shape: tuple[int, int]  # hyperplanes and columns
    values: Floats
    directory: Indices
    shift: int


class Lines(NamedTuple):
    """Hyperplanes' sparse weights; see `fsvm_weights`."""

    shape: tuple[int, int]  # hyperplanes and columns
    values: Floats
    starts: NDArray[np.int64]
    planes: Indices
    columns: NDArray[np.int64]
    directory: Indices
    shift: int


class OwnRows(NamedTuple):
    """In place of inputs: a model's queries and vectors, as rows of the Gram matrix itself."""

    queries: Indices
    vectors: Indices
    class_starts: Indices


# Mirrors of fsvm_start_rule, fsvm_stop_rule, fsvm_bias_rule and fsvm_rules.
class StartRule(IntEnum):
    ALPHA = 0
    GRADIENT = auto()
    MULTIPLE = auto()
    PREVIOUS = auto()


class StopRule(IntEnum):
    GAP = 0
    ESTIMATED_GAP = auto()
    RELATIVE_GAP = auto()
    SIGN = auto()


class BiasRule(IntEnum):
    MEAN = 0
    UPPER = auto()


RULES = np.dtype(
    [(name, "i4") for name in ("start", "stop", "bias", "held_out_row")]
    + [("least_squared_distance", "f8")]
)


class Problems(NamedTuple):
    """Quadratic programmes laid end to end; see `fsvm_problem`."""

    starts: NDArray[np.int64]
    splits: Indices
    rows: Indices
    y: NDArray[np.int8]
    p: Floats
    upper: Floats
    alpha: Floats
    totals: Floats
    tols: Floats
    rules: Records  # of RULES
    gradient: Floats | None = None  # read only under StartRule.GRADIENT and MULTIPLE

    @property
    def has_relative_gap(self) -> NDArray[np.bool_]:
        return np.asarray(self.rules["stop"] == StopRule.RELATIVE_GAP.value)

    def with_rules(self, **fields: ArrayLike) -> Self:
        """A copy with these fields of the rules set, each to one value or to one a problem."""
        rules = self.rules.copy()
        for name, values in fields.items():
            rules[name] = values
        return self._replace(rules=rules)


class LinearTask(NamedTuple):
    """Hyperplanes on one set of rows; see `fsvm_linear_task`."""

    X: Any  # float32 or float64: a C-ordered array, or canonical CSR
    labels: Indices | None
    targets: Floats | None
    sample_weights: Floats | None
    positives: Indices
    costs: Floats
    squared: bool
    epsilon: float
    l1: bool
    bias: float
    tol: float


class Solutions(NamedTuple):
    alpha: Floats
    gradient: Floats
    records: Records
    # Set only in Python: the problems that are certified by their duality gap. Each has its w as a
    # CSR row, or None if alpha gives w accurately enough.
    refined: Mapping[int, Any] = MappingProxyType({})
