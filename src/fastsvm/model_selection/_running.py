"""Runs all the trials through joblib, and divides the cores and the memory between them."""

import math
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Hashable, Iterator
from contextlib import closing
from copy import copy
from dataclasses import dataclass, replace
from itertools import starmap
from types import SimpleNamespace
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
from fastsvm._resources import cache_budget, thread_count
from fastsvm._svm.sharing import Share
from fastsvm.kernels._callbacks import Callback
from fastsvm.kernels._resolve import parts_of
from fastsvm.model_selection._chains import Chain, Once
from fastsvm.model_selection._closed_forms import exact_outcomes
from fastsvm.model_selection._plan import can_share, plan_chains
from fastsvm.model_selection._trials import Outcome, Trials, Wanted, is_wrapper
from fastsvm.model_selection._turns import Turn, generators_state, in_dask
from fastsvm.model_selection._wrappers import gpus_in, kernel_of, last_step, machines_in, nested

_WORTH_PROCESSES = 3.0  # seconds of work; starting them takes about one
# The share of a GPU's memory that the folds' copies of the rows may take, and an entry's bytes in
# all its precisions.
_ROWS_SHARE, _ENTRY_BYTES = 0.4, 20
# The most that Gram matrices may hold between calls, and a value's bytes in a full cache.
_KEPT_BYTES, _VALUE_BYTES = 2 << 30, 12
# The fields of `Trials` that grow with the rows, and stay the same throughout a search.
_DATA = "X", "y", "fit_params", "folds", "scorer", "shortcut", "by_blocks"

# A chain, or a candidate and a fold that get a fit of their own.
Job: TypeAlias = Chain | tuple[int, int]


@dataclass
class Task:
    """Jobs for one worker."""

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


def _unpacked(task: Task, data: SimpleNamespace) -> list[Outcome]:
    return replace(task, trials=replace(task.trials, **vars(data)))()


def _submit_to_stay(client: Any, data: SimpleNamespace, workers: int) -> tuple[Any, list[Any]]:
    """The data as a task's result, and the tasks that keep it on the workers that fetch it.

    Every few seconds Dask drops all but one copy for each waiting task, and none waits between a
    search's stages. These wait, for a resource that no worker has, until they are let go.
    """
    held = client.submit(copy, data, pure=False)
    never = client.submit(int, pure=False, resources={"fastsvm-end-of-search": 1})
    return held, [client.submit(len, [held, never], pure=False) for _ in range(workers)]


class Processes:
    """Runs lists of jobs on the workers of joblib's backend."""

    def __init__(self, pre_dispatch: Any) -> None:
        self._pre_dispatch, self._sent = pre_dispatch, dict[Any, Any]()
        self.have_started = False

    def _data(self, trials: Trials, workers: int) -> Any:
        """On a cluster it is the result of a task, which each worker fetches once. Unlike what is
        scattered, that can be made again if the workers that hold it die."""
        data = SimpleNamespace(**{name: getattr(trials, name) for name in _DATA})
        if not in_dask() or workers == 1:  # joblib keeps the work of one in this process
            return data
        client = get_active_backend()[0].client
        if client not in self._sent:
            self._sent[client] = _submit_to_stay(client, data, workers)
        return self._sent[client][0]

    def run(self, whole: Task, lists: list[list[Job]]) -> Iterator[list[Outcome]]:
        """A list is cut only as far as it takes to keep every worker busy."""
        self.have_started, data = True, self._data(whole.trials, whole.workers)
        bare = replace(whole.trials, **dict.fromkeys(_DATA))  # type: ignore[arg-type]
        pieces = math.ceil(2 * whole.workers / len(lists))
        sizes = (math.ceil(len(jobs) / pieces) for jobs in lists)
        tasks = (
            replace(whole, trials=bare, jobs=jobs[first : first + size])
            for jobs, size in zip(lists, sizes, strict=True)
            for first in range(0, len(jobs), size)
        )
        calls = (parallel.delayed(_unpacked)(task, data) for task in tasks)
        return _results(parallel.Parallel, calls, whole.workers, pre_dispatch=self._pre_dispatch)


def _is_thread_safe(estimator: Any) -> bool:
    kernel = kernel_of(last_step(estimator)[1])
    return not any(isinstance(part, Callback) for part in parts_of(kernel))


def _chosen_backend() -> Any:
    """The one set by `joblib.parallel_config`, or None. Only such a one ignores a preference."""
    first, second = (get_active_backend(hint, None)[0] for hint in ("threads", "processes"))
    return get_active_backend()[0] if first is second else None


def _outcomes(
    trials: Trials,
    wanted: Wanted,
    n_jobs: int | None,
    processes: Processes,
    matrices: dict[Hashable, Once],
) -> Generator[list[Outcome], None, None]:
    models = {number: trials.unfitted(trials.candidates[number]) for number in wanted}
    cores, backend = thread_count(n_jobs), _chosen_backend()
    wanted = {number: set(folds) for number, folds in wanted.items()}
    for outcomes in exact_outcomes(trials, models, cores):
        for outcome in outcomes:
            wanted[outcome.candidate].remove(outcome.fold)
        yield outcomes

    models = {number: model for number, model in models.items() if wanted[number]}
    ours = {number: model for number, model in models.items() if can_share(trials, model)}
    lists: list[list[Any]] = plan_chains(trials, ours, wanted, matrices)
    sizes = [getattr(last_step(model)[1], "cache_size", 0) for model in ours.values()]
    whole = Task(trials, [], min(filter(rules.POSITIVE.accepts, sizes), default=None), cores)
    most = min(cache_budget(whole.cache_size).on_host // 2, _KEPT_BYTES)
    if not trials.by_blocks or len(matrices) * _VALUE_BYTES * trials.folds.count**2 > most:
        matrices.clear()  # only pruning soon comes back to them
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
    while n_jobs is None and backend is None and not processes.have_started and done < len(lists):
        if done and (time.perf_counter() - start) * (len(lists) - done) / done > _WORTH_PROCESSES:
            break
        yield replace(whole, jobs=lists[done], workers=1)()
        done += 1
    # Nor do they start for work on a GPU, where each would hold a context and a cache of its own.
    parts = (part for model in models.values() for part in nested(model).values())
    if lists[done:] and backend is None and gpus_in(parts):
        yield from (replace(whole, jobs=jobs, workers=1)() for jobs in lists[done:])
    elif lists[done:]:
        yield from processes.run(whole, lists[done:])


class Runner:
    """Runs a search's trials, in any number of calls. `scored` hears of each on this thread."""

    def __init__(
        self,
        n_jobs: int | None,
        bar: Any,
        pre_dispatch: Any = "2*n_jobs",
        scored: Callable[[Trials, Outcome], None] = lambda *_: None,
    ) -> None:
        self._n_jobs, self._bar, self._scored = n_jobs, bar, scored
        self._processes, self._matrices = Processes(pre_dispatch), dict[Hashable, Once]()

    def _report(self, trials: Trials, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            self._scored(trials, outcome)
        if self._bar is not None:
            self._bar.update(len(outcomes))

    @_openmp.unbound()
    def __call__(self, trials: Trials, wanted: Wanted) -> list[Outcome]:
        """By candidate, and then by fold."""
        found: dict[tuple[int, int], Outcome] = {}
        if self._bar is not None:
            self._bar.total += sum(map(len, wanted.values()))
            self._bar.refresh()
        batches = _outcomes(trials, wanted, self._n_jobs, self._processes, self._matrices)
        with closing(batches):
            for outcomes in batches:
                found |= {(outcome.candidate, outcome.fold): outcome for outcome in outcomes}
                try:
                    self._report(trials, outcomes)
                except BaseException as error:
                    batches.throw(error)  # joblib would warn of unused results if it were closed
        return [found[key] for key in sorted(found)]


def warn_once(outcomes: list[Outcome], stacklevel: int) -> None:
    """Gives one warning for all the fits that did not converge."""
    if messages := [outcome.warnings[0] for outcome in outcomes if outcome.warnings]:
        fits = sum(not outcome.is_pruned for outcome in outcomes)
        summary = f"{len(messages)} of {fits} fits gave a warning. The first: "
        warnings.warn(summary + messages[0], ConvergenceWarning, stacklevel=stacklevel + 1)
