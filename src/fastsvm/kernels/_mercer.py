"""Mercer's condition on a Gram matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from fastsvm import _openmp, _validation
from fastsvm import _parameters as rules
from fastsvm._core.programs import float32
from fastsvm._frames import names_of
from fastsvm._memory import check_memory
from fastsvm._native import Floats
from fastsvm._resources import thread_count
from fastsvm._validation import Rows
from fastsvm.kernels import _resolve

# Rounding moves an eigenvalue by less than this many units of the largest entry, for each row.
_UNITS = 32
_MATRICES = 4  # that an eigendecomposition holds at once


@dataclass(frozen=True, eq=False)
class MercerCheck:
    """What a Gram matrix K shows. Its truth value is whether both conditions hold.

    Attributes
    ----------
    is_symmetric : bool
    is_psd : bool
        Whether `c @ K @ c` is at least 0 for every c, up to rounding.
    min_eigenvalue : float
        Of K's symmetric part.
    witness : ndarray of shape (n_samples,) or None
        Unless `is_psd`, a unit vector c whose `c @ K @ c` is `min_eigenvalue`.
    """

    is_symmetric: bool
    is_psd: bool
    min_eigenvalue: float
    witness: Floats | None

    def __bool__(self) -> bool:
        return self.is_symmetric and self.is_psd


class ScaledGram:
    """A fitted kernel's Gram matrix, as `unit` times a symmetric one whose entries are within 1."""

    def __init__(self, kernel: Any, X: Any, rows: Rows) -> None:
        count, threads = rows.shape[0], thread_count(None)
        check_memory(
            _MATRICES * count**2, f"The eigenvectors of {count:,} rows' matrix", "Use a sample."
        )
        self.kernel, _ = _resolve.resolve(kernel, rows, names_of(X), np.ones(count), threads)
        self.program = _resolve.as_object(self.kernel)._program(rows, threads, training=True)
        if self.program.is_precomputed:
            K = _validation.check_precomputed(rows, square=True).copy()
        else:
            K = self.program.matrix(tol=0)
        self.unit, asymmetry = float(np.abs(K).max() or 1), float(np.abs(K - K.T).max())
        self.tolerance = _UNITS * count * float(np.finfo(np.float64).eps)
        if self.program.is_foreign:
            self.tolerance += count**0.5 * float32.relative_error(K, asymmetry / self.unit)
        K /= self.unit
        self.is_symmetric = asymmetry / self.unit <= self.tolerance
        self.matrix = (K + K.T) / 2


@_openmp.unbound()
def scaled_gram(k: Any, X: Any) -> ScaledGram:
    rules.check(k, _resolve.RULE, "The kernel")
    return ScaledGram(k, X, _validation.check_form(X, "X", _resolve.form_of(k)))


def check_mercer(k: Any, X: Any) -> MercerCheck:
    """Test whether a kernel's Gram matrix on some rows is symmetric and positive semidefinite.

    A failure proves that the kernel is not Mercer; a pass speaks only for these rows. Both tests
    allow for rounding: 32 units of float64 in the largest entry, for each row, and more where
    a function's or a precomputed matrix's values show float32's rounding, or a smaller asymmetry.

    Parameters
    ----------
    k : kernel, callable or str
        As an estimator takes it. With "precomputed", X is the Gram matrix.
    X : array-like, sparse matrix or list
        The rows. A clone of the kernel is fitted on them.

    Returns
    -------
    MercerCheck
        `is_symmetric`, `is_psd`, `min_eigenvalue` and `witness`.
    """
    gram = scaled_gram(k, X)
    (least,), vectors = linalg.eigh(gram.matrix, subset_by_index=(0, 0), overwrite_a=True)
    is_psd = bool(least >= -gram.tolerance)
    witness = None if is_psd else vectors[:, 0].copy()
    return MercerCheck(gram.is_symmetric, is_psd, float(least) * gram.unit, witness)
