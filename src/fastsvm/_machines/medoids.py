"""Clustering around the rows that are most central in a kernel's feature space."""

import sys
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from fastsvm import _convergence, _openmp
from fastsvm import _parameters as rules
from fastsvm._containers import as_given
from fastsvm._core.problems import check_bounds
from fastsvm._core.programs.space import Space
from fastsvm._machines.metric import MetricMachine
from fastsvm._native import Floats, Indices
from fastsvm._parameters import parameter, with_parameters
from fastsvm._resources import cache_bytes, thread_count
from fastsvm._targets import check_sample_weight
from fastsvm._validation import Rows
from fastsvm.kernels._resolve import training_program


@with_parameters
class KernelKMedoids(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, MetricMachine
):
    """The k rows that minimise the sum of every row's distance to the nearest of them.

    The distance is the root of k(x, x) + k(z, z) - 2 k(x, z). FasterPAM (Schubert and Rousseeuw,
    2021) swaps medoids for other rows, from a random start, until no one swap lowers the sum.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of medoids.
    {parameters}
    random_state : int or RandomState, default=None
        Seeds the start, and the order in which rows are tried. None is a fixed seed.
    max_iter : int, default=100
        The most passes over the rows.
    cache_size : float, default=None
        The most memory for distances, in MB; None is a quarter of what the process may use. Those
        that do not fit are computed again in each pass. Never changes the result.
    n_jobs : int, default=None
        The number of threads. None and -1 mean all the cores. It never changes the result.

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
        Distinct rows of X, in increasing order.
    cluster_centers_ : ndarray or sparse array
        Those rows; with a bare callable, in X's own container.
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest medoid, or the earlier of two. A medoid is always in its own cluster.
    inertia_ : float
        The sum of the rows' weights times their distances to their medoids.
    n_iter_ : int
        The passes that were begun.
    {attributes}
    """

    __module__ = "fastsvm"
    _doc_page = "clustering"
    n_clusters: int = parameter(rules.COUNT, default=8, kw_only=False)
    random_state: int | np.random.RandomState | None = parameter(rules.RANDOM_STATE, default=None)
    max_iter: int = parameter(rules.COUNT, default=100)
    cache_size: float | None = parameter(rules.CACHE_SIZE, default=None)
    n_jobs: int | None = parameter(rules.N_JOBS, default=None)

    def _search(self, rows: Rows, weights: Floats) -> tuple[Indices, int, bool]:
        kept, threads = np.flatnonzero(weights).astype(np.int32), thread_count(self.n_jobs)
        if len(kept) < self.n_clusters:
            raise ValueError(
                f"n_clusters={self.n_clusters} is more than the n_samples={len(kept)} that have "
                "any weight."
            )
        # A random order, weighted by exponential clocks. Its first rows are the starting medoids.
        weights = weights[kept] / weights.max()
        times = rules.random_source(self.random_state).standard_exponential(len(kept))
        order = np.argsort(np.log(times) - np.log(weights), kind="stable")
        program, candidates = training_program(self.kernel_, rows, threads), kept[order]
        gram = Space(program).program.gram(candidates)
        medoids, passes, converged = gram.medoids(
            np.arange(self.n_clusters, dtype=np.int32),
            weights[order],
            most_bytes=cache_bytes(self.cache_size),
            most_passes=min(self.max_iter, sys.maxsize),
            threads=threads,
        )
        return np.sort(candidates[medoids]), passes, converged

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the medoids. `y` is ignored. A row of weight 0 gets a label, and is no medoid."""
        with self._fitting(X) as rows:
            weights = check_bounds(check_sample_weight(sample_weight, rows.shape[0]))
            self._fit_kernel(X, rows, weights)
            medoids, self.n_iter_, converged = self._search(rows, weights)
            self.medoid_indices_ = medoids.astype(np.intp)
            self.cluster_centers_ = as_given(rows[medoids])
            labels, distances = self._assign(rows, measure=True, own=True)
            labels[medoids], distances[medoids] = np.arange(len(medoids)), 0
            self.labels_, self.inertia_ = labels, float(weights @ distances)
        if not converged:
            message = f"Swaps still lowered the inertia after max_iter={self.max_iter} passes."
            _convergence.warn(message + " Raise it.", stacklevel=2)
        return self

    def _medoids(self, own: bool = False) -> Space:
        return self._space(self.cluster_centers_, self.medoid_indices_.astype(np.int32), own)

    @_openmp.unbound()
    def _assign(
        self, rows: Rows, measure: bool, own: bool = False
    ) -> tuple[NDArray[np.intp], Floats]:
        found, distances = self._medoids(own).nearest(rows, 1, self._threads(rows), measure)
        return found.ravel().astype(np.intp), distances.ravel()

    def predict(self, X: Any) -> NDArray[np.intp]:
        """Each row's nearest medoid, as a place in `medoid_indices_`."""
        return self._assign(self._check_rows(X), measure=False)[0]

    @_openmp.unbound()
    def transform(self, X: Any) -> Floats:
        """Each row's distance to each medoid."""
        rows = self._check_rows(X)
        return self._medoids().distances(rows, self._threads(rows))

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Floats:
        """Fit, and return the training rows' distances to each medoid."""
        rows = self.fit(X, y, sample_weight)._check_rows(X)
        return self._medoids(own=True).distances(rows, self._threads(rows))

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """The inertia of some rows, negated so that more is better."""
        distances = self._assign(self._check_rows(X), measure=True)[1]
        return -float(check_sample_weight(sample_weight, len(distances)) @ distances)

    @property
    def _n_features_out(self) -> int:
        return len(self.medoid_indices_)
