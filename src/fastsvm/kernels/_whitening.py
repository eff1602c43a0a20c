"""Coordinates in which a weighted distance is the ordinary one."""

from typing import Any

import numpy as np
from scipy import sparse

from fastsvm._core.programs.graph import Node
from fastsvm._core.programs.program import Program
from fastsvm._native import Floats, Matrix, Operation
from fastsvm._sparse import dense, less
from fastsvm.kernels._scope import Scope, as_vectors

_ANCHOR_ROWS = 15


def _anchor(scope: Scope, width: int, name: str) -> Floats:
    """A sample's medians. Without them, an offset such as a timestamp's would cost digits."""
    height = scope.rows.shape[0]
    if not height:
        return np.zeros(width)
    sample: Any = as_vectors(scope.rows[:: -(-height // _ANCHOR_ROWS)])
    if sample.shape[1] != width:
        raise ValueError(
            f"The kernel's {name} is for {width} features, but X has {sample.shape[1]}."
        )
    return np.asarray(np.sort(dense(sample), axis=0)[(sample.shape[0] - 1) // 2])


def whitened(scope: Scope, factors: Floats, name: str, rounding: float = 1.0) -> Node:
    """The distance of the rows times a factor for each column, or times a matrix's transpose.

    That moves a row by about `rounding` units of its length.
    """
    anchor = sparse.csr_array(_anchor(scope, len(factors), name)[None])
    # The tile engine's product, unlike BLAS's, gives a row the same bits beside any others.
    matrix = Program.linear(factors).gram() if factors.ndim == 2 else None

    def encode(rows: Matrix, threads: int) -> Matrix:
        with np.errstate(over="ignore", invalid="ignore"):
            X = less(rows, anchor)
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
