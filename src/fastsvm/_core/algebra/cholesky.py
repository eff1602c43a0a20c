"""A Cholesky solve in panels, from LAPACK's routines on blocks.

One call on the whole matrix would take twice the memory and ignore Ctrl-C, and with threads it
crashes OpenBLAS 0.3.30 from about 16,000 rows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from fastsvm._native import Floats

WIDTH = 512  # rows in a panel


def _subtract(target: Floats, A: Floats, B: Floats, **options: Any) -> None:
    """Subtracts A B from `target`, in place. All are in Fortran's order."""
    if target.size and B.size:
        blas.dgemm(-1.0, A, B, beta=1.0, c=target, overwrite_c=True, **options)


def _factor(rows_of: Callable[[int, int], Floats], count: int) -> list[Floats] | None:
    """The U of U'U, as panels of rows from the diagonal on; None unless positive definite."""
    panels: list[Floats] = []
    for first in range(0, count, WIDTH):
        size = min(WIDTH, count - first)
        panel = np.asfortranarray(rows_of(first, first + size)[:, first:])
        for earlier in panels:
            shared = earlier[:, first - count :]
            _subtract(panel, shared[:, :size], shared, trans_a=True)
        if lapack.dpotrf(panel[:, :size], overwrite_a=True)[1]:
            return None
        if first + size < count:
            blas.dtrsm(1.0, panel[:, :size], panel[:, size:], trans_a=True, overwrite_b=True)
        panels.append(panel)
    return panels


def solve(rows_of: Callable[[int, int], Floats], right: Floats) -> Floats | None:
    """Solves for each row of `right`. `rows_of(first, last)` copies rows of the matrix."""
    count, x = right.shape[1], np.array(right, order="F")
    if (panels := _factor(rows_of, count)) is None:
        return None
    parts = [
        (panel[:, :WIDTH], panel[:, WIDTH:], x[:, first : first + WIDTH], x[:, first + WIDTH :])
        for first, panel in zip(range(0, count, WIDTH), panels, strict=True)
    ]
    for square, beside, own, later in parts:
        blas.dtrsm(1.0, square, own, side=1, overwrite_b=True)
        _subtract(later, own, beside)
    for square, beside, own, later in reversed(parts):
        _subtract(own, later, beside, trans_b=True)
        blas.dtrsm(1.0, square, own, side=1, trans_a=True, overwrite_b=True)
    return np.ascontiguousarray(x)
