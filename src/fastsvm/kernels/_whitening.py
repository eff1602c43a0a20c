"""Coordinates in which a weighted distance is the ordinary one."""

from typing import Any

import numpy as np
from scipy import sparse

from fastsvm._core.programs.graph import Node
from fastsvm._core.programs.program import Program
from fastsvm._native import Floats, Matrix, Operation
from fastsvm._sparse import CENTRE_ROWS, dense, less, lower_median, sample_of
from fastsvm.kernels._scope import Scope, as_vectors


def _centre(scope: Scope, width: int, name: str) -> Any:
    """A sample's medians, as a CSR row. An offset such as a timestamp's would cost digits."""
    if not scope.rows.shape[0]:
        return sparse.csr_array((1, width))
    sample = dense(as_vectors(sample_of(scope.rows, CENTRE_ROWS)))
    if (found := sample.shape[1]) != width:
        raise ValueError(f"The kernel's {name} is for {width} features, but X has {found}.")
    return sparse.csr_array(lower_median(sample)[None])


def whitened(scope: Scope, factors: Floats, name: str, rounding: float = 1.0) -> Node:
    """The distance between rows that are scaled by column, or multiplied by a matrix's transpose.

    `rounding` is the error of that multiplication, in rounding units of a row's length.
    """
    centre = _centre(scope, len(factors), name)
    # The tile engine's product, unlike BLAS's, gives a row the same bits beside any others.
    matrix = Program.linear(factors).gram() if factors.ndim == 2 else None

    def encode(rows: Matrix, threads: int) -> Matrix:
        with np.errstate(over="ignore", invalid="ignore"):
            X = less(rows, centre)
            if matrix:
                values = np.empty(X.shape)
                matrix.evaluate([X], values, tol=1, threads=threads)
                return values
            values = X if isinstance(X, np.ndarray) else X.data
            values *= factors if values is X else factors[X.indices]
        if not np.isfinite(values).all():
            raise ValueError(f"The features overflow float64 in the units of {name}. Scale them.")
        return X  # type: ignore[no-any-return]

    input = scope.vectors(("whitened", factors.tobytes()), encode)
    return Node(Operation.DISTANCE, a=rounding, input=input)
