"""One cell's times on one thread, in turns with scikit-learn's."""

import math
import multiprocessing
import signal
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from sklearn import svm

import fastsvm
from bench.cases import Split
from bench.contenders import PEER_CACHE
from bench.sweep_audit import kkt_gap
from bench.sweep_cells import Cell
from bench.worker import limited

USES = "fit", "predict", "predict one"
Times = dict[str, float]  # seconds for each use, and for scikit-learn perhaps its "gap"
TURN_SECONDS = 1e-3  # so that most short calls find their own code in the processor's caches
# scikit-learn has lost once it takes twice our time. It gets the least so that most fits finish,
# which gives a model to predict with.
LOST, LEAST_PEER_SECONDS = 2, 0.25
# Calls are repeated for this long; and for the second, to confirm a cell.
FIRST_SECONDS, SECOND_SECONDS = 0.02, 0.5

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["__main__", __name__])


def _seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def in_turns(calls: list[Callable[[], Any]], seconds: float) -> list[float]:
    """Each one's best time. A slow spell of the machine falls on all alike."""
    best, end = [math.inf] * len(calls), time.perf_counter() + seconds
    while math.inf in best or time.perf_counter() < end:
        for at, call in enumerate(calls):
            spent = 0.0
            while spent < TURN_SECONDS:
                taken = _seconds(call)
                best[at], spent = min(best[at], taken), spent + taken
    return best


def _fit_peer(answer: Connection, cell: Cell, split: Split, limit: float) -> None:
    warnings.simplefilter("ignore")
    model = getattr(svm, cell.estimator)(**cell.params, **PEER_CACHE)
    try:
        answer.send(limited(lambda: model.fit(split.X, split.y), limit))
    except ValueError:  # its coefficients are not finite
        answer.send((math.inf, None))


def _peer(cell: Cell, split: Split, limit: float) -> tuple[Times, Any]:
    """Its first fit runs in a process that an alarm can end. Then there is no model."""
    answers, answer = _PROCESSES.Pipe(duplex=False)
    process = _PROCESSES.Process(target=_fit_peer, args=(answer, cell, split, limit))
    times: Times = {}
    model = None
    with answers, suppress(EOFError):
        with answer:
            process.start()
        seconds, model = answers.recv()
        times = {"gap": math.inf} if model is None else {"fit": seconds}
    process.join()
    if process.exitcode not in (0, -signal.SIGALRM):
        raise RuntimeError(f"scikit-learn failed on {cell}")
    return times, model


def measure(cell: Cell, split: Split, limit: float, confirm: bool) -> tuple[Times, Times]:
    """Our times and scikit-learn's. A fit without a certificate takes for ever.

    To confirm is to time for longer, and to wait for an answer from scikit-learn to audit.
    """
    X, y, X_test, _ = split
    seconds = SECOND_SECONDS if confirm else FIRST_SECONDS
    model = getattr(fastsvm, cell.estimator)(**cell.params, n_jobs=1, max_time=limit)
    ours = {"fit": _seconds(partial(model.fit, X, y))}
    patience = limit if confirm else min(max(LOST * ours["fit"], LEAST_PEER_SECONDS), limit)
    theirs, peer = _peer(cell, split, patience)
    sides = [(model, ours)] + [(peer, theirs)] * (peer is not None)
    if confirm or sum(times["fit"] for _, times in sides) < 2 * seconds:
        fits = in_turns([partial(one.fit, X, y) for one, _ in sides], 2 * seconds)
        for (_, times), fit in zip(sides, fits, strict=True):
            times["fit"] = min(times["fit"], fit)
    if not model.certificate_.converged:
        ours["fit"] = math.inf
    if confirm and peer is not None:
        theirs["gap"] = kkt_gap(peer, X, y)

    method = "predict_proba" if cell.probability else "predict"
    for one, _ in sides:
        getattr(one, method)(X_test[:1])
    for use, rows in ("predict", X_test), ("predict one", X_test[:1]):
        best = in_turns([partial(getattr(one, method), rows) for one, _ in sides], seconds / 2)
        for (_, times), taken in zip(sides, best, strict=True):
            times[use] = taken
    return ours, theirs
