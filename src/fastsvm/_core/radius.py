"""The size of some rows in a kernel's feature space."""

import numpy as np

from fastsvm._core.programs.program import Program
from fastsvm._native import Indices, diagonal

_CENTRE_ROWS = 256


def squared_radius(program: Program, rows: Indices) -> float:
    """About the mean of a sample of them."""
    if not len(rows):
        return 0.0
    every, threads = slice(None, None, -(-len(rows) // _CENTRE_ROWS)), program.threads
    sample = rows[every].copy()
    if program.is_precomputed:
        (K,) = program.inputs
        squares, products = K[rows, rows], K[np.ix_(rows, sample)].mean(axis=1)
    else:
        gram = program.gram(sample, threads=1)
        own = [X[rows] for X in program.inputs]
        squares = diagonal(program.steps, own, threads)
        shares = np.full((1, len(sample)), 1 / len(sample))
        (products,) = gram.multiply(own, shares, tol=0, threads=threads)
    return float(np.max(squares - 2 * products + products[every].mean()))
