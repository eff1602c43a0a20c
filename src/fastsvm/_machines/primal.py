"""What a model keeps of a split kernel: weights on the features that were set apart."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.programs.split import Split
from fastsvm._machines.operator import Operator
from fastsvm._native import Floats


class Primal(NamedTuple):
    """Stored as a plain tuple. The rest of the kernel still takes a coefficient for each row."""

    columns: list[NDArray[np.int64]]  # of the `Split`
    weights: Floats  # a row for each output, and a column for each of the split's values
    centre: Floats  # subtracted from those values
    offsets: Floats  # subtracted from the outputs
    kept: NDArray[np.intp] | None = None  # the training rows that took part, if not all

    @classmethod
    def of(cls, split: Split, weights: Floats) -> "Primal":
        """From weights on F."""
        zeros = np.zeros(len(split.roots)), np.zeros(len(weights))
        return cls(split.columns, weights * split.roots, *zeros)


def rest_of(split: Split, budget: int) -> Operator | None:
    if (program := split.rest) is None:
        return None
    program.inspect()
    return Operator(program, budget)
