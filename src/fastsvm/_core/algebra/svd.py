"""Singular values that keep the digits of columns of any sizes; and eigenvectors' signs."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from fastsvm._blas import product, upper_square
from fastsvm._memory import check_memory
from fastsvm._native import Floats

RANK_NOISE = 1e-12  # the relative rounding that a column may have, if computed from others
EIGEN_RANGE = 1e7  # an eigenvalue further below the largest keeps fewer than nine digits
_ALIKE = 1e4  # among columns whose lengths differ less, the usual and faster method loses little
_FEW = 64  # columns, whose decomposition costs little in any way
_TINY = 1e-280  # a smaller square may have lost digits to underflow


class SVD(NamedTuple):
    """The matrix is `left * values @ right.T`. Values fall, and none is 0."""

    left: Floats
    values: Floats
    right: Floats

    def leading(self, count: int | None) -> "SVD":
        """The largest values and their vectors, with the signs of `with_fixed_signs`."""
        left, values, right = (part[..., :count] for part in self)
        fixed = with_fixed_signs(left)
        return SVD(fixed, values, right * np.sign(np.einsum("ij,ij->j", fixed, left)))


def _by_jacobi(matrix: Floats) -> SVD:
    """Accurate under any scaling of the rows and columns (Drmac and Veselic, 2008)."""
    if len(matrix) < matrix.shape[1]:
        return SVD(*_by_jacobi(matrix.T)[::-1])
    values, left, right, scales, _, failed = linalg.lapack.dgejsv(matrix, joba=2, jobp=0)
    if failed:
        raise linalg.LinAlgError("The singular value decomposition did not converge.")
    return SVD(left, values * (scales[0] / scales[1]), right)


def graded_svd(matrix: Floats, noise: float = 0) -> SVD:
    """Drops the singular values that only rounding, or a relative `noise` in columns, explains."""
    height, width = matrix.shape
    check_memory(
        4 * matrix.size + 4 * min(height, width) ** 2,
        f"The singular vectors of {height:,} rows of {width:,} features",
        "Scale the features.",
    )
    noise = max(noise, (8 + height**0.5) * float(np.finfo(float).eps))
    squares = np.square(matrix)
    lengths, rows = np.sqrt(squares.sum(axis=0)), np.argsort(-squares.sum(axis=1), kind="stable")
    del squares
    # Householder's method keeps the digits of small rows and columns if the large ones come first.
    columns = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    if not len(columns):
        return SVD(np.zeros((height, 0)), np.zeros(0), np.zeros((width, 0)))
    lengths = lengths[columns]
    Q, R = linalg.qr(matrix.T[np.ix_(columns, rows)].T, mode="economic", overwrite_a=True)
    # The rounding that is left of a column that repeats larger ones could outweigh a small column.
    R[np.cumsum(np.square(R / lengths)[::-1], axis=0)[::-1] < noise**2] = 0
    if lengths[0] < _ALIKE * lengths[-1]:
        left, values, transposed = linalg.svd(R, full_matrices=False)
        right, floor = transposed.T, (8 + len(R) ** 0.5) * np.finfo(float).eps * values[0]
    else:
        (left, values, right), floor = _by_jacobi(R), 0
    kept = values > floor + noise * linalg.norm(right * lengths[:, None], axis=0)
    found = SVD(np.empty((height, kept.sum())), values[kept], np.zeros((width, kept.sum())))
    found.left[rows], found.right[columns] = Q @ left[:, kept], right[:, kept]
    return found


def quick_svd(matrix: Floats) -> SVD:
    """Decomposes M'M for many columns, in a third of the time, if that keeps nine digits."""
    if _FEW < matrix.shape[1] <= len(matrix) / 2:
        square = upper_square(matrix.T)
        if _TINY + square.diagonal().max() / EIGEN_RANGE < square.diagonal().min():
            squares, right = linalg.eigh(square, lower=False, overwrite_a=True, driver="evd")
            if squares[-1] / EIGEN_RANGE < squares[0]:
                values, right = np.sqrt(squares[::-1]), right[:, ::-1].copy()
                return SVD(product(matrix, right / values), values, right)
    return graded_svd(matrix)


def with_fixed_signs(vectors: Floats) -> Floats:
    """Makes each column's largest entry positive. Of entries that tie, the first counts."""
    sizes = np.abs(vectors)
    largest = (sizes >= (1 - 1e-8) * sizes.max(axis=0)).argmax(axis=0)
    return np.asarray(vectors * np.sign(vectors[largest, np.arange(len(largest))]))


def projection(values: Floats, vectors: Floats) -> Floats:
    """Maps kernel values to features: each eigenvector over its value's root, or 0 at 0."""
    if np.shape(values) != np.shape(vectors)[1:]:
        raise ValueError("The model was altered: it has not one eigenvalue an eigenvector.")
    return np.asarray(vectors / np.sqrt(np.where(values > 0, values, np.inf)))
