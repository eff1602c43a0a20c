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
    """Quadratic programmes laid end to end; see `fsvm_problem` in `fastsvm.h`."""

    starts: NDArray[np.int64]
    splits: Indices
    rows: Indices
    y: NDArray[np.int8]
    p: Floats
    upper: Floats
    alpha: Floats
