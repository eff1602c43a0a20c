"""What the binding takes and gives."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int32]
Records: TypeAlias = NDArray[np.void]
Matrix: TypeAlias = "Floats | sparse.csr_array[np.float64]"


class KernelSpec(NamedTuple):
    name: str
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 3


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
    gradient: Floats | None = None  # the start's, which makes the solve a rough one


class Solutions(NamedTuple):
    alpha: Floats
    gradient: Floats
    records: Records
