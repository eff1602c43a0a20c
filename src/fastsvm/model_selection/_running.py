"""Runs all the trials through joblib, and divides the cores and the memory between them."""

import math
import sys
import threading
import time
import warnings
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any, TypeAlias

import joblib
from joblib.parallel import get_active_backend
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import parallel

from fastsvm import _devices, _openmp
from fastsvm import _parameters as rules
from fastsvm._containers import shape_of
from fastsvm._progress import progress_bar
from fastsvm._resources import cache_budget, thread_count
from fastsvm._svm.sharing import Share
from fastsvm.kernels._callbacks import Callback
from fastsvm.kernels._resolve import parts_of
from fastsvm.model_selection._chains import Chain
from fastsvm.model_selection._closed_forms import exact_outcomes
from fastsvm.model_selection._plan import can_share, plan_chains
from fastsvm.model_selection._trials import Outcome, Trials, is_wrapper
from fastsvm.model_selection._turns import Turn, generators_state
from fastsvm.model_selection._wrappers import gpus_in, kernel_of, last_step, machines_in, nested

_WORTH_PROCESSES = 3.0  # seconds of work; starting them takes about one
# The share of a GPU's memory that the folds' copies of the rows may take, and an entry's bytes in
# all its precisions.
_ROWS_SHARE, _ENTRY_BYTES = 0.4, 20

# A chain, or a candidate and a fold that get a fit of their own.
Job: TypeAlias = Chain | tuple[int, int]


@dataclass
class Task:
    """Jobs for one worker. Dask does not scatter such an object, so no worker's death loses it."""

    trials: Trials
    jobs: list[Job]
    cache_size: float | None
    workers: int
    share: Share | None = None  # None takes the cores of the process that runs it

    def __call__(self) -> list[Outcome]:
        share, outcomes = self.share, list[Outcome]()
        if share is None:
            cache = cache_budget(self.cache_size and self.cache_size / self.workers)
            share = Share(thread_count(None), cache)
        for job in self.jobs:
            if isinstance(job, Chain):
                outcomes += job.run(self.trials, share)
            else:
                outcomes.append(self.trials.fit_alone(*job))
        return outcomes


class Threads:
    """Runs tasks on threads, which see no signal, and so must be told to stop."""

    def __init__(self) -> None:
        self._config, self._stopped, self._busy = get_config(), False, 0
        self._change = threading.Condition()

    def poll(self, _: float = 0) -> None:
        if self._stopped:
            raise KeyboardInterrupt

    def run(self, task: Task, turn: Turn) -> list[Outcome]:
        with self._change:
            self._busy += 1
        try:
            with config_context(**self._config):
                return [] if self._stopped else task()
        except KeyboardInterrupt:
            if self._stopped:
                return []
            raise
        finally:
            turn.end()
            with self._change:
                self._busy -= 1
                self._change.notify()

    def close(self) -> None:
        self._stopped = True
        with self._change:
            self._change.wait_for(lambda: not self._busy, timeout=0.15)


def _results(make: Any, calls: Any, workers: int, **options: Any) -> Iterator[list[Outcome]]:
    streams = get_active_backend()[0].supports_return_generator
    return_as = "generator_unordered" if streams else "list"
    yield from make(workers, return_as=return_as, **options)(calls)


def _in_turns(whole: Task, share: Share) -> Iterator[tuple[Task, Turn]]:
    """Steps are fitted in the order of the jobs, as they would be on one thread."""
    turn = None
    for job in whole.jobs:
        turn = Turn(turn)
        yield replace(whole, jobs=[job], share=share._replace(turn=turn)), turn


def _most_matrices(X: Any, gpus: set[str]) -> int:
    """How many Gram matrices each GPU can hold, as each has its own copy of the rows."""
    memories = [card.memory for card in map(_devices.find, gpus) if card]
    if not memories:
        return sys.maxsize
    is_sparse: bool = sparse.issparse(X)
    entries = X.nnz if is_sparse else math.prod(shape_of(X))
    return max(int(_ROWS_SHARE * min(memories) / (_ENTRY_BYTES * entries + 1)), 1)


def _on_threads(whole: Task, cores: int, gpus: set[str]) -> Iterator[list[Outcome]]:
    """Chains that share a matrix run side by side, so no more matrices are alive than threads."""
    workers = min(cores, len(whole.jobs), _most_matrices(whole.trials.X, gpus))
    with closing(Threads()) as threads:
        share = Share(cores // workers, cache_budget(whole.cache_size).part(workers), threads.poll)
        if workers == 1:
            yield from (replace(whole, jobs=[job], share=share)() for job in whole.jobs)
        else:
            calls = starmap(joblib.delayed(threads.run), _in_turns(whole, share))
            ahead = "all" if len(whole.jobs) < 1000 else "4*n_jobs"
            options = {"backend": "threading", "pre_dispatch": ahead}
            yield from _results(joblib.Parallel, calls, workers, **options)


def _in_processes(
    whole: Task, lists: list[list[Job]], pre_dispatch: Any
) -> Iterator[list[Outcome]]:
    """A list is cut only as far as it takes to keep every worker busy."""
    pieces = math.ceil(2 * whole.workers / len(lists))
    sizes = (math.ceil(len(jobs) / pieces) for jobs in lists)
    tasks = (
        replace(whole, jobs=jobs[first : first + size])
        for jobs, size in zip(lists, sizes, strict=True)
        for first in range(0, len(jobs), size)
    )
    calls = (parallel.delayed(Task.__call__)(task) for task in tasks)
    return _results(parallel.Parallel, calls, whole.workers, pre_dispatch=pre_dispatch)


def _is_thread_safe(estimator: Any) -> bool:
    kernel = kernel_of(last_step(estimator)[1])
    return not any(isinstance(part, Callback) for part in parts_of(kernel))


def _chosen_backend() -> Any:
    """The one set by `joblib.parallel_config`, or None. Only such a one ignores a preference."""
    first, second = (get_active_backend(hint, None)[0] for hint in ("threads", "processes"))
    return get_active_backend()[0] if first is second else None


def _outcomes(
    trials: Trials, n_jobs: int | None, pre_dispatch: Any
) -> Generator[list[Outcome], None, None]:
    models = dict(enumerate(map(trials.unfitted, trials.candidates)))
    cores, backend = thread_count(n_jobs), _chosen_backend()
    wanted = {number: set(range(len(trials.folds.tests))) for number in models}
    for outcomes in exact_outcomes(trials, models, cores):
        for outcome in outcomes:
            wanted[outcome.candidate].remove(outcome.fold)
        yield outcomes

    models = {number: model for number, model in models.items() if wanted[number]}
    ours = {number: model for number, model in models.items() if can_share(trials, model)}
    lists: list[list[Any]] = plan_chains(trials, ours, wanted)
    sizes = [getattr(last_step(model)[1], "cache_size", 0) for model in ours.values()]
    whole = Task(trials, [], min(filter(rules.POSITIVE.accepts, sizes), default=None), cores)
    shares_memory = getattr(backend, "supports_sharedmem", False)
    if backend is not None and not (backend.nesting_level or shares_memory):
        configured = get_active_backend()[1]
        whole.workers = joblib.effective_n_jobs(n_jobs or configured or -1)
    elif lists and (cores == 1 or backend or all(map(_is_thread_safe, ours.values()))):
        chains = replace(whole, jobs=[job for jobs in lists for job in jobs])
        yield from _on_threads(chains, cores, gpus_in(last_step(one)[1] for one in ours.values()))
        lists = []
    others = sorted(models.keys() - ours.keys())
    lists += [[(number, fold)] for number in others for fold in sorted(wanted[number])]

    # Wrappers take turns on threads, so one at a time with all the cores is faster.
    if getattr(get_active_backend()[0], "uses_threads", False) and is_wrapper(trials.estimator):
        yield from (replace(whole, jobs=jobs, workers=1)() for jobs in lists)
        return

    # Processes have their own random generators, so a wrapper that draws numbers stays in this
    # one. Our estimators inside it still use all the cores.
    start, done = time.perf_counter(), 0
    if lists and backend is None and is_wrapper(trials.estimator) and machines_in(trials.estimator):
        before = generators_state()
        yield replace(whole, jobs=lists[0], workers=1)()
        done = 1
        if generators_state() != before:
            yield from (replace(whole, jobs=jobs, workers=1)() for jobs in lists[1:])
            return

    # Unless the user asked for them, processes start only if the work would pay for it.
    while n_jobs is None and backend is None and done < len(lists):
        if done and (time.perf_counter() - start) * (len(lists) - done) / done > _WORTH_PROCESSES:
            break
        yield replace(whole, jobs=lists[done], workers=1)()
        done += 1
    # Nor do they start for work on a GPU, where each would hold a context and a cache of its own.
    parts = (part for model in models.values() for part in nested(model).values())
    if lists[done:] and backend is None and gpus_in(parts):
        yield from (replace(whole, jobs=jobs, workers=1)() for jobs in lists[done:])
    elif lists[done:]:
        yield from _in_processes(whole, lists[done:], pre_dispatch)


def progress(verbose: bool) -> AbstractContextManager[Any]:
    """A bar for any number of calls of `run_trials`, or None."""
    return progress_bar(total=0, unit="fit") if verbose else nullcontext()


@_openmp.unbound()
def run_trials(
    trials: Trials, n_jobs: int | None, bar: Any, pre_dispatch: Any = "2*n_jobs"
) -> list[Outcome]:
    """By candidate, and then by fold."""
    found: dict[tuple[int, int], Outcome] = {}
    if bar is not None:
        bar.total += len(trials.candidates) * len(trials.folds.tests)
        bar.refresh()
    with closing(_outcomes(trials, n_jobs, pre_dispatch)) as batches:
        for outcomes in batches:
            before = len(found)
            for outcome in outcomes:
                found.setdefault((outcome.candidate, outcome.fold), outcome)
            if bar is not None:
                bar.update(len(found) - before)
    return [found[key] for key in sorted(found)]


def warn_once(outcomes: list[Outcome]) -> None:
    """Gives one warning for all the fits that did not converge."""
    if messages := [outcome.warnings[0] for outcome in outcomes if outcome.warnings]:
        summary = f"{len(messages)} of {len(outcomes)} fits gave a warning. The first: "
        warnings.warn(summary + messages[0], ConvergenceWarning, stacklevel=3)
