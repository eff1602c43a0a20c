"""Matrix products that keep out of the tile engine's way.

NumPy and SciPy each have a pool of BLAS threads, which spin for a while after a call and slow all
other work. So products use just the pool that the factorisations do, or for a vector none.
"""

import numpy as np
from scipy.linalg import blas

from fastsvm._native import Floats

_FEW = 2  # rows, for which a product is bound by memory and threads gain little


def product(A: Floats, B: Floats) -> Floats:
    if len(A) <= _FEW or not B.size:
        return np.asarray(np.einsum("ij,jk->ik", A, B))
    turned = B.flags.f_contiguous
    return np.asarray(blas.dgemm(1.0, B if turned else B.T, A.T, trans_a=turned).T)


def upper_square(A: Floats) -> Floats:
    """The upper triangle of A A'."""
    return np.asarray(blas.dsyrk(1.0, A.T, trans=1))


def times_symmetric(A: Floats, S: Floats) -> Floats:
    if len(A) == 1:
        return np.asarray(blas.dsymv(1.0, S.T, A[0])[None])
    return np.asarray(blas.dsymm(1.0, S.T, A.T).T)
