"""One estimator fitted to many targets, on one set of checked rows and one Gram matrix."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from sklearn.base import clone

from fastsvm import _convergence
from fastsvm._core.fitting import Fit, can_fit_together, fit_side_by_side
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.pairs import BATCH_VARIABLES, Training
from fastsvm._resources import cache_budget, thread_count
from fastsvm._svm.base import SupportMachine
from fastsvm._svm.sharing import Fold, Share, Stated
from fastsvm._svm.svc import SVC, NuSVC
from fastsvm._svm.svr import SVR, NuSVR


def is_ours(estimator: Any) -> bool:
    """A subclass is not, nor one whose `fit` was replaced, as they may fit in their own way."""
    return type(estimator) in (SVC, NuSVC, SVR, NuSVR) and "fit" not in vars(estimator)


def _can_join(stated: Stated) -> bool:
    """Each fit has a time limit to itself."""
    return can_fit_together(stated.formulation, stated.matrix) and math.isinf(
        stated.settings.max_time
    )


def _fits(fold: Fold, members: list[Stated]) -> Iterator[Fit]:
    for together, run in groupby(members, _can_join):
        if together:
            yield from fit_side_by_side([one[1:] for one in run])
        else:
            yield from (fold.fit([one], None)[0] for one in run)


def fit_each(
    estimator: SupportMachine, X: Any, targets: Sequence[Any], weights: Any, n_jobs: int | None
) -> list[SupportMachine]:
    """A fitted clone for each target. `n_jobs`, unless it is None, replaces the estimator's."""
    estimator._check_parameters()
    threads = thread_count(estimator.n_jobs if n_jobs is None else n_jobs)
    share = Share(threads, cache_budget(estimator.cache_size))
    fold = Fold(clone(estimator), X, targets[0], weights, share)
    data, fitted = fold.data, list[SupportMachine]()
    cache = share.cache.bytes_on(data.program.device)
    fold.shared = KernelMatrix(data.program, Training.of_one_group(data.weights), cache).gram_rows
    fold.uses, at_once = len(targets), max(BATCH_VARIABLES // len(data.weights), 1)
    for first in range(0, len(targets), at_once):
        numbers = range(first, min(first + at_once, len(targets)))
        members = [fold.state(clone(estimator), targets[number]) for number in numbers]
        for (svm, *_), found in zip(members, _fits(fold, members), strict=True):
            if warning := svm._keep_fit(found, data.rows, threads):
                _convergence.warn(warning, stacklevel=4)
            fitted.append(svm)
    return fitted
