"""Classification by the nearest rows in a kernel's feature space."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from fastsvm import _openmp
from fastsvm import _parameters as rules
from fastsvm._containers import as_given
from fastsvm._machines.metric import MetricMachine
from fastsvm._memory import check_memory
from fastsvm._native import Floats, Indices
from fastsvm._parameters import parameter, with_parameters
from fastsvm._resources import thread_count
from fastsvm._scores import ClassifierMixin
from fastsvm._targets import MAX_LABELS, check_labels
from fastsvm._validation import Rows, check_kept
from fastsvm.kernels._resolve import form_of, training_program

_VOTES_AT_ONCE = 1 << 20  # in a batch of predictions


@with_parameters
class KernelNeighborsClassifier(ClassifierMixin, MetricMachine):
    """The vote of the nearest training rows, under d(x, z)^2 = k(x, x) + k(z, z) - 2 k(x, z).

    The search is exact, and holds no matrix. Of two rows that are equally near, the earlier comes
    first; a tie in votes goes to the earlier class in `classes_`.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows vote.
    {parameters}
    weights : {"uniform", "distance"}, default="uniform"
        "distance" weighs a vote by 1 / d. If any neighbours are at 0, only they vote.
    n_jobs : int, default=None
        The number of threads. None and -1 mean all the cores. It never changes a result.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_samples_fit_ : int
        The number of training rows.
    {attributes}
    """

    __module__ = "fastsvm"
    _doc_page = "neighbors"
    n_neighbors: int = parameter(rules.COUNT, default=5, kw_only=False)
    weights: str = parameter(rules.one_of("uniform", "distance"), default="uniform")
    n_jobs: int | None = parameter(rules.N_JOBS, default=None)
    device: str = parameter(rules.DEVICE, default="cpu")

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the labels, and a copy of the training rows or a precomputed matrix itself."""
        with self._fitting(X) as rows:
            self.n_samples_fit_, threads = rows.shape[0], thread_count(self.n_jobs)
            self.classes_, self._labels = check_labels(y, self.n_samples_fit_, 1, MAX_LABELS)
            self._fit_kernel(X, rows, np.ones(self.n_samples_fit_))
            self._rows = rows if isinstance(self.kernel_, str) else as_given(rows.copy())
            # What the kernel cannot take is refused now, and not at the first prediction.
            self._space(self._rows).prepare()
            if isinstance(self.kernel_, str):  # the core refuses an asymmetric matrix
                training_program(self.kernel_, rows, threads).gram()
        return self

    def _check_count(self, count: Any, others: bool = False) -> int:
        rules.check(count, rules.COUNT, "n_neighbors")
        if count > self.n_samples_fit_ - others:
            raise ValueError(
                f"n_neighbors is {count}, but there are only {self.n_samples_fit_ - others} "
                f"{'other ' * others}training rows."
            )
        return int(count)

    @_openmp.unbound()
    def _nearest(
        self, rows: Rows, count: int, measure: bool, own: bool = False
    ) -> tuple[Indices, Floats]:
        return self._space(self._rows, own=own).nearest(rows, count, self._threads(rows), measure)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Each row's nearest training rows, nearest first.

        Parameters
        ----------
        X : rows, default=None
            None stands for the training rows, none of which is then its own neighbour.
        n_neighbors : int, default=None
            None is the estimator's.
        return_distance : bool, default=True
            Whether to measure them too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only with `return_distance`.
        indices : ndarray of shape (n_queries, n_neighbors)
        """
        check_is_fitted(self)
        own = X is None
        rows = check_kept(self._rows, "X", form_of(self.kernel_)) if own else self._check_rows(X)
        count = self._check_count(self.n_neighbors if n_neighbors is None else n_neighbors, own)
        check_memory(
            4 * rows.shape[0] * count,
            f"A list of {count:,} neighbours for each of {rows.shape[0]:,} rows",
            "Ask for fewer rows at a time.",
        )
        found, distances = self._nearest(rows, count + own, return_distance, own)
        if own:
            others = found != np.arange(len(found))[:, None]
            others[others.all(axis=1), -1] = False  # a row with many copies may not list itself
            found, distances = (array[others].reshape(-1, count) for array in (found, distances))
        return (distances, found.astype(np.intp)) if return_distance else found.astype(np.intp)

    def _shares(self, rows: Rows, count: int) -> Floats:
        found, distances = self._nearest(rows, count, self.weights == "distance")
        weights = np.ones(found.shape)
        if self.weights == "distance":  # relative to the nearest, so that none overflows
            np.divide(distances.min(axis=1)[:, None], distances, weights, where=distances > 0)
        parts = weights.ravel(), self._labels[found].ravel(), np.arange(0, found.size + 1, count)
        votes = sparse.csr_array(parts, (len(found), len(self.classes_))).toarray()
        return np.asarray(votes / votes.sum(axis=1)[:, None])

    def _in_batches(self, X: Any, finish: Any) -> NDArray[Any]:
        rows = self._check_rows(X)
        rules.check_parameters(self, self._rules, "weights")
        if self._labels.max() >= len(self.classes_):
            raise ValueError("The model was altered: classes_ does not match its labels.")
        count = self._check_count(self.n_neighbors)
        height = max(256, _VOTES_AT_ONCE // max(count, len(self.classes_)))
        firsts = range(0, rows.shape[0], height)
        return np.concatenate([finish(self._shares(rows[i : i + height], count)) for i in firsts])

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the votes, in the order of `classes_`."""
        return self._in_batches(X, lambda shares: shares)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most votes."""
        return self._in_batches(X, lambda shares: self.classes_[shares.argmax(axis=1)])
