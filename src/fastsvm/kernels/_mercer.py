"""Mercer's condition on a Gram matrix, and the feature map that it gives."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import linalg
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted

from fastsvm import _parameters as rules
from fastsvm import _validation
from fastsvm._estimator import Estimator
from fastsvm._native import Floats
from fastsvm._resources import check_memory, thread_count
from fastsvm._validation import Rows
from fastsvm.kernels import _resolve
from fastsvm.kernels._base import Kernel, names_of
from fastsvm.kernels._program import Program

# Rounding moves an eigenvalue by less than this many units of the largest entry, for each row.
_UNITS = 32
_MATRICES = 4  # that an eigendecomposition holds at once
_VALUES_AT_ONCE = 1 << 23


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


def with_fixed_signs(vectors: Floats) -> Floats:
    """Makes each column's largest entry positive; or the first, where rounding alone ranks them."""
    sizes = np.abs(vectors)
    largest = (sizes >= (1 - 1e-8) * sizes.max(axis=0)).argmax(axis=0)
    return np.asarray(vectors * np.sign(vectors[largest, np.arange(len(largest))]))


def _foreign_rounding(K: Floats, asymmetry: float) -> float:
    """Of values from elsewhere, beside the largest. A slight asymmetry measures it."""
    with np.errstate(over="ignore"):
        from_single = np.array_equal(K, K.astype(np.float32)) and (np.rint(K) != K).any()
    single = float(np.finfo(np.float32).eps)
    return max(single * from_single, 4 * asymmetry * (asymmetry < single * (1 + 15 * from_single)))


class Spectral:
    """A fitted kernel's Gram matrix, as `unit` times a symmetric one whose entries are within 1."""

    def __init__(self, kernel: Any, X: Any, rows: Rows) -> None:
        count, threads = rows.shape[0], thread_count(None)
        check_memory(
            _MATRICES * count**2, f"The eigenvectors of {count:,} rows' matrix", "Use a sample."
        )
        self.kernel, _ = _resolve.resolve(kernel, rows, names_of(X), np.ones(count), threads)
        if isinstance(self.kernel, Kernel):
            program = Program(self.kernel, rows, threads, training=True)
            K, foreign = program.matrix(tol=0), program.calls_functions
        else:
            K, foreign = _validation.check_precomputed(rows, square=True).copy(), True
        self.unit, asymmetry = float(np.abs(K).max() or 1), float(np.abs(K - K.T).max())
        self.tolerance = _UNITS * count * float(np.finfo(np.float64).eps)
        if foreign:
            self.tolerance += count**0.5 * _foreign_rounding(K, asymmetry / self.unit)
        K /= self.unit
        self.is_symmetric = asymmetry / self.unit <= self.tolerance
        self.matrix = (K + K.T) / 2


def spectral_of(k: Any, X: Any) -> Spectral:
    if not _resolve.RULE.accepts(k):
        raise ValueError(f"The kernel must be {_resolve.RULE.words}. Got {k!r:.80} instead.")
    return Spectral(k, X, _validation.check_form(X, "X", _resolve.form_of(k)))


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
    gram = spectral_of(k, X)
    (least,), vectors = linalg.eigh(gram.matrix, subset_by_index=(0, 0), overwrite_a=True)
    is_psd = bool(least >= -gram.tolerance)
    witness = None if is_psd else vectors[:, 0].copy()
    return MercerCheck(gram.is_symmetric, is_psd, float(least) * gram.unit, witness)


class MercerFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Features whose dot products are a kernel's values, from the eigenvectors of its Gram matrix.

    That holds between a training row and any other, if no component is left out. A fit takes the
    whole matrix, so its memory grows as the square of the rows.

    Parameters
    ----------
    kernel : kernel, callable or str
        As an estimator takes it. It must be positive semidefinite on the training rows.
    n_components : int, default=None
        The most features, from the largest eigenvalue down. Eigenvalues of 0 never give one.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_features_out,)
    eigenvectors_ : ndarray of shape (n_samples, n_features_out)
        The largest entry of each is positive.
    kernel_ : kernel or "precomputed"
        A fitted clone.
    n_features_in_, feature_names_in_
        If X has columns.
    """

    __module__ = "fastsvm.kernels"
    _rules: ClassVar[dict[str, rules.Rule]] = {
        "kernel": _resolve.RULE,
        "n_components": rules.NONE.otherwise(rules.COUNT),
    }

    def __init__(self, kernel: Any, *, n_components: int | None = None) -> None:
        self.kernel = kernel
        self.n_components = n_components

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the features of some training rows. `y` is ignored."""
        rules.check_parameters(self, self._rules)
        with self._all_or_nothing():
            rows = _validation.check_rows(self, X, reset=True, form=_resolve.form_of(self.kernel))
            gram = Spectral(self.kernel, X, rows)
            values, vectors = linalg.eigh(gram.matrix, overwrite_a=True)
            if not gram.is_symmetric or values[0] < -gram.tolerance:
                fault = f"has the eigenvalue {values[0] * gram.unit:.3g}"
                raise ValueError(
                    "Only a Mercer kernel has a feature map, but this one's Gram matrix "
                    f"{fault if gram.is_symmetric else 'is not symmetric'}. See check_mercer."
                )
            kept = np.flatnonzero(values > gram.tolerance)[::-1][: self.n_components]
            self.eigenvalues_ = values[kept] * gram.unit
            self.eigenvectors_ = with_fixed_signs(vectors[:, kept])
            self.kernel_ = gram.kernel
            self._rows = None if isinstance(gram.kernel, str) else rows.copy()
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Fit, and return the training rows' features."""
        return np.asarray(self.fit(X).eigenvectors_ * np.sqrt(self.eigenvalues_))

    def transform(self, X: Any) -> Floats:
        """The features of any rows, one row each."""
        check_is_fitted(self)
        rows = _validation.check_rows(self, X, reset=False, form=_resolve.form_of(self.kernel_))
        weights = self.eigenvectors_ / np.sqrt(self.eigenvalues_)
        if isinstance(self.kernel_, str):
            return np.asarray(rows @ weights)
        program = Program(self.kernel_, self._rows, thread_count(None))
        batches = gen_batches(rows.shape[0], max(1, _VALUES_AT_ONCE // len(weights)))
        return np.vstack([program.matrix(rows[batch], tol=0) @ weights for batch in batches])

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def __sklearn_tags__(self) -> Tags:
        return _resolve.set_tags(super().__sklearn_tags__(), self.kernel)
