"""The size of some rows in a kernel's feature space."""

import numpy as np

from fastsvm._native import Gram, Indices, diagonal
from fastsvm.kernels._program import Program

_CENTRE_ROWS = 256


def squared_radius(program: Program, rows: Indices) -> float:
    """About the mean of a sample of them."""
    if not len(rows):
        return 0.0
    every, threads = slice(None, None, -(-len(rows) // _CENTRE_ROWS)), program.threads
    sample = rows[every].copy()
    shares, starts = np.full((1, len(sample)), 1 / len(sample)), np.array([0, 1, 1], np.int32)
    if program.is_precomputed:
        (K,) = program.inputs
        squares, products = K[rows, rows], K[np.ix_(rows, sample)].mean(axis=1)
    else:
        gram = Gram(program.steps, program.inputs, sample, starts * len(sample))
        own = [X[rows] for X in program.inputs]
        squares = diagonal(program.steps, own, threads)
        products = gram.values(own, shares, np.zeros(1), tol=0, threads=threads).ravel()
    return float(np.max(squares - 2 * products + products[every].mean()))
