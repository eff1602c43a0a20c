"""The feature map that a Mercer kernel's Gram matrix gives."""

from typing import Any, Self, cast

import numpy as np
from scipy import linalg
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted

from fastsvm import _openmp, _validation
from fastsvm import _parameters as rules
from fastsvm._containers import as_given
from fastsvm._core.algebra.split import Columns
from fastsvm._core.algebra.sums import Primal, SplitSums
from fastsvm._core.algebra.svd import RANK_NOISE, graded_svd, projection, with_fixed_signs
from fastsvm._core.programs.program import Program
from fastsvm._estimator import Estimator
from fastsvm._native import Floats
from fastsvm._parameters import parameter, with_parameters
from fastsvm._resources import thread_count
from fastsvm.kernels import _resolve
from fastsvm.kernels._mercer import ScaledGram

_VALUES_AT_ONCE = 1 << 23  # in a block of the kernel matrix


@with_parameters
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
        The Gram matrix's eigenvalues, from the largest down.
    eigenvectors_ : ndarray of shape (n_samples, n_features_out)
        The largest entry of each is positive.
    kernel_ : kernel or "precomputed"
        A fitted clone.
    n_features_in_ : int
        The number of columns in X, if it has columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if X is a data frame.
    """

    _doc_page = "kernel_approximation"

    # If large columns were set apart: the `Split`'s, their weights, and the rest's coefficients.
    _primal = cast(tuple[Any, ...] | None, None)

    kernel: Any = parameter(_resolve.RULE, kw_only=False)
    n_components: int | None = parameter(rules.OPTIONAL_COUNT, default=None)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the features of some training rows. `y` is ignored."""
        rules.check_parameters(self, self._rules)
        with self._all_or_nothing():
            rows = _validation.check_rows(self, X, reset=True, form=_resolve.form_of(self.kernel))
            gram = ScaledGram(self.kernel, X, rows)
            values, vectors = linalg.eigh(gram.matrix)
            if not gram.is_symmetric or values[0] < -gram.tolerance:
                fault = f"has the eigenvalue {values[0] * gram.unit:.3g}"
                raise ValueError(
                    "Only a Mercer kernel has a feature map, but this one's Gram matrix "
                    f"{fault if gram.is_symmetric else 'is not symmetric'}. See check_mercer."
                )
            kept = np.flatnonzero(values > gram.tolerance)[::-1][: self.n_components]
            values, vectors = values[kept], vectors[:, kept]
            leading = gram.matrix @ vectors[:, :1]  # _project needs it to the last digit
            vectors[:, :1] = leading / linalg.norm(leading, axis=0)
            self.eigenvalues_ = values * gram.unit
            self.eigenvectors_ = with_fixed_signs(vectors)
            self.kernel_ = gram.kernel
            self._rows = None if isinstance(gram.kernel, str) else as_given(rows.copy())
            self._primal, program, tolerance = None, gram.program, gram.tolerance
            del gram  # and its matrix
            if not program.is_precomputed:
                self._refit_with_split(program, tolerance)
        return self

    def _refit_with_split(self, program: Program, tolerance: float) -> None:
        """If large columns round the last feature away, decomposes them beside the rest's root."""
        count = len(self.eigenvectors_)
        columns = Columns(program, np.ones(count))
        rank = columns.rank(min(self.n_components or count, count))
        last = self.eigenvalues_[rank - 1] if rank <= len(self.eigenvalues_) else 0
        if not (chosen := columns.needed_for(last, columns.none)).any():
            return
        split, root, values = columns.split(chosen), np.zeros((count, 0)), np.zeros(0)
        if split.rest:
            values, root = linalg.eigh(split.rest.matrix(tol=0), overwrite_a=True)
            kept = values > tolerance * np.abs(split.rest.diagonal()).max()
            values, root = values[kept], root[:, kept] * np.sqrt(values[kept])
        features = np.hstack([split.features(), root])
        self.eigenvectors_, s, V = graded_svd(features, RANK_NOISE).leading(self.n_components)
        self.eigenvalues_, (own, others) = s**2, np.split(V, [len(split.roots)])
        coefficients = root / values @ others if split.rest else None
        self._primal = split.columns, own.T * split.roots, coefficients

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Fit, and return the training rows' features."""
        return np.asarray(self.fit(X).eigenvectors_ * np.sqrt(self.eigenvalues_))

    @_openmp.unbound()
    def transform(self, X: Any) -> Floats:
        """The features of any rows, one row each."""
        check_is_fitted(self)
        rows = _validation.check_rows(self, X, reset=False, form=_resolve.form_of(self.kernel_))
        weights = projection(self.eigenvalues_, self.eigenvectors_)
        batches = gen_batches(rows.shape[0], max(1, _VALUES_AT_ONCE // len(weights)))
        blocks = (rows[batch] for batch in batches)
        if not isinstance(self.kernel_, str):
            known = _validation.check_kept(self._rows, "The fitted rows", self.kernel_._form)
            program = self.kernel_._program(known, thread_count(None))
            if self._primal:
                columns, own, coefficients = self._primal
                sums = SplitSums(program, Primal(columns, own))
                features = sums.of_columns(rows, program.threads)
                if rest := sums.split.rest:
                    features += np.vstack([rest.matrix(it, tol=0) @ coefficients for it in blocks])
                return features
            blocks = (program.matrix(block, tol=0) for block in blocks)
        return np.vstack([self._project(block, weights) for block in blocks])

    def _project(self, K: Floats, weights: Floats) -> Floats:
        """Takes the leading component out first, or its rounding would leak into the others."""
        leading = self.eigenvectors_[:, :1]
        along = K @ leading
        rest = (K - along @ leading.T) @ weights[:, 1:]
        return np.hstack([along / np.sqrt(self.eigenvalues_[:1]), rest])

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def __sklearn_tags__(self) -> Tags:
        return _resolve.set_tags(super().__sklearn_tags__(), self.kernel)
