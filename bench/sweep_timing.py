"""One cell's times on one thread. scikit-learn runs in a process that an alarm can end."""

import math
import multiprocessing
import signal
import time
import warnings
from collections.abc import Callable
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

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["__main__", __name__])


def _best(call: Callable[[], Any], seconds: float, first: float = math.inf) -> float:
    """Of as many calls as begin within `seconds`. `first` is the time of one already made."""
    best, spent = first, first if first < math.inf else 0
    while spent < seconds:
        start = time.perf_counter()
        call()
        taken = time.perf_counter() - start
        best, spent = min(best, taken), spent + taken
    return best


def _predictions(model: Any, cell: Cell, X: Any, seconds: float) -> Times:
    predict, row = model.predict_proba if cell.probability else model.predict, X[:1]
    predict(row)
    return {
        "predict": _best(lambda: predict(X), seconds / 4),
        "predict one": _best(lambda: predict(row), seconds / 4),
    }


def ours(cell: Cell, split: Split, seconds: float, limit: float) -> Times:
    """Calls are repeated for about `seconds`. A fit without a certificate takes for ever."""
    model = getattr(fastsvm, cell.estimator)(**cell.params, n_jobs=1, max_time=limit)
    with warnings.catch_warnings(action="ignore"):
        fit = _best(lambda: model.fit(split.X, split.y), seconds)
    times = {"fit": fit if model.certificate_.converged else math.inf}
    return times | _predictions(model, cell, split.X_test, seconds)


def _peer(
    answer: Connection, cell: Cell, split: Split, seconds: float, limit: float, audit: bool
) -> None:
    warnings.simplefilter("ignore")
    model = getattr(svm, cell.estimator)(**cell.params, **PEER_CACHE)
    try:
        first, _ = limited(lambda: model.fit(split.X, split.y), limit)
    except ValueError:  # its coefficients are not finite
        answer.send({"gap": math.inf})
        return
    times = {"fit": _best(lambda: model.fit(split.X, split.y), seconds, first)}
    times |= _predictions(model, cell, split.X_test, seconds)
    answer.send(times | ({"gap": kkt_gap(model, split.X, split.y)} if audit else {}))


def theirs(cell: Cell, split: Split, seconds: float, limit: float, audit: bool) -> Times:
    """Empty if its fit takes longer than `limit`."""
    answers, answer = _PROCESSES.Pipe(duplex=False)
    process = _PROCESSES.Process(target=_peer, args=(answer, cell, split, seconds, limit, audit))
    with answers, answer:
        process.start()
        process.join()
        if process.exitcode not in (0, -signal.SIGALRM):
            raise RuntimeError(f"scikit-learn failed on {cell}")
        return dict(answers.recv()) if answers.poll() else {}
