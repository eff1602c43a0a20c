"""Many SVMs' values from one pass over the support vectors that they have in common."""

from collections.abc import Sequence
from copy import copy
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastsvm._containers import stacked, take_rows
from fastsvm._core.evaluation import KnownValues, product_tol
from fastsvm._core.programs.program import Program
from fastsvm._multi.fitting import is_ours
from fastsvm._native import Gram
from fastsvm._resources import threads_for
from fastsvm._sparse import freeze, with_parts
from fastsvm._svm.attributes import checked_model, checked_vectors
from fastsvm.kernels import Linear
from fastsvm.kernels._resolve import snapshot

_COLUMN_CYCLES = 1 / 8  # of adding a value to one more model's sum
_DROPPED_SHARE = 1e-9  # of a sum, that a narrow kernel's far terms may add up to
_MOST_COEFFICIENTS = 1 << 24  # 128 MB


class Union(NamedTuple):
    """The distinct support vectors, and each model's places among them."""

    program: Program
    gram: Gram
    places: list[NDArray[np.intp]]


def _are_equal(rows: Any, others: Any) -> bool:
    are_sparse: bool = sparse.issparse(rows) and sparse.issparse(others)
    if are_sparse:
        return bool(rows.shape == others.shape and not (rows != others).nnz)
    return np.array_equal(rows, others)


def _union(svms: Sequence[Any]) -> Union | None:
    """None where it would save nothing, or the models no longer agree on a training row."""
    supports = [checked_model(svm).support for svm in svms]
    starts = np.cumulative_sum([*map(len, supports)], include_initial=True)
    _, firsts, inverse = np.unique(np.concatenate(supports), return_index=True, return_inverse=True)
    if not 0 < len(svms) * len(firsts) <= _MOST_COEFFICIENTS:
        return None
    vectors, kept = [checked_vectors(svm) for svm in svms], np.sort(firsts)
    own = np.split(kept, kept.searchsorted(starts[1:-1]))
    places = np.split(kept.searchsorted(firsts)[inverse], starts[1:-1])
    try:
        parts = zip(vectors, own, starts, strict=False)
        rows = reduce(stacked, (take_rows(X, new - start) for X, new, start in parts if len(new)))
        if not all(map(_are_equal, vectors, (take_rows(rows, some) for some in places))):
            return None
    except (TypeError, ValueError):  # the rows are objects that cannot be joined or compared
        return None
    program = svms[0].kernel_._program(rows, threads=1, device=svms[0]._device())
    gram = program.gram()
    together = len(kept) * (gram.value_cycles + _COLUMN_CYCLES * len(svms))
    return Union(program, gram, places) if together < starts[-1] * gram.value_cycles else None


def _can_share(svms: Sequence[Any]) -> bool:
    """A linear kernel's w, and a precomputed matrix, leave nothing to share."""
    first = svms[0]
    return not isinstance(first.kernel_, str | Linear) and all(
        svm.kernel_ is first.kernel_ and svm.device == first.device and not svm._digits
        for svm in svms
    )


class JointVectors:
    """Packs on first use, or again if any model's support vectors have been replaced."""

    _last: tuple[list[Any], list[bytes], Union | None] | None = None

    def _of(self, svms: Sequence[Any]) -> Union | None:
        sources = [svms[0]._device(), *snapshot(svms[0].kernel_)]
        sources += [part for svm in svms for part in with_parts(svm.support_vectors_)]
        supports = [np.asarray(svm.support_).tobytes() for svm in svms]
        last = self._last
        if not (last and [*map(id, last[0])] == [*map(id, sources)] and last[1] == supports):
            self._last = last = sources, supports, _union(svms)
            for svm in svms:
                freeze(svm.support_vectors_)
        return last[2]

    def knowing(self, estimators: Sequence[Any], X: Any, n_jobs: int | None) -> list[Any]:
        """The estimators, with ours replaced by copies that already have their values for X."""
        svms = [one for one in estimators if is_ours(one) and one.__sklearn_is_fitted__()]
        if len(svms) < 2 or not _can_share(svms):
            return list(estimators)
        models = [checked_model(svm) for svm in svms]
        if any(len(model.intercepts) > 1 for model in models) or not (union := self._of(svms)):
            return list(estimators)
        rows, vectors = svms[0]._new_rows(X), np.zeros((len(svms), union.program.count))
        for own, model, places in zip(vectors, models, union.places, strict=True):
            np.add.at(own, places, model.coefficients[0])
        threads = threads_for(rows.shape[0], svms[0].n_jobs if n_jobs is None else n_jobs)
        options: Any = {"tol": product_tol(models, union.gram), "threads": threads}
        sums = np.hstack(
            [
                union.gram.multiply_within(inputs, vectors, slack=_DROPPED_SHARE, **options)[0]
                for inputs in union.program.in_batches(rows, threads)
            ]
        )
        copies = {}
        for svm, model, own in zip(svms, models, sums, strict=True):
            known = KnownValues(own[:, None] + model.intercepts, threads)
            copies[id(svm)] = copy(svm)
            copies[id(svm)]._new_rows = lambda _, known=known: known
        return [copies.get(id(one), one) for one in estimators]
