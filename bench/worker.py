"""One contender on one case, in a process of its own: `python -m bench.worker JOB RESULT`."""

import math
import pickle
import resource
import signal
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

ENOUGH_SECONDS = 10  # no more repeats once they have taken this long
EXIT_SECONDS = 2  # to hand the result back


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    # Linux's ru_maxrss starts at the parent's peak, which VmHWM does not.
    with suppress(FileNotFoundError):
        status = Path("/proc/self/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def limited(call: Callable[[], Any], limit: float) -> tuple[float, Any]:
    """Time a call. SIGALRM ends the process if it takes longer than `limit`."""
    signal.setitimer(signal.ITIMER_REAL, limit)
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    return seconds, result


def best_time(
    call: Callable[[], Any], first: float, repeats: int, limit: float, deadline: float = math.inf
) -> float:
    times = [first]
    while len(times) < repeats and sum(times) < ENOUGH_SECONDS:
        if time.monotonic() + 2 * first + EXIT_SECONDS > deadline:
            break
        times.append(limited(call, limit)[0])
    return min(times)


def measure(job: dict[str, Any]) -> dict[str, Any]:
    contender, case, limit = job["contender"], job["case"], job["time_limit"]
    X, y, X_test, _ = job.pop("split")
    X, X_test = X.astype(contender.dtype, copy=False), X_test.astype(contender.dtype, copy=False)
    estimator = getattr(import_module(contender.module), case.estimator, None)
    if estimator is None:
        return {"error": "not offered"}

    ours = contender.module == "fastsvm"
    params = case.params | contender.params | ({} if ours else case.peer_params)
    # It reaches into fastsvm's private modules, which another version may lack.
    inside = import_module("bench.inside") if ours and not contender.is_baseline else None

    def fit(X: Any = X, y: Any = y) -> Any:
        return estimator(**params).fit(X, y)

    # This loads or compiles whatever the library does lazily.
    few, start = slice(contender.warm_up_rows), time.perf_counter()
    with inside.compilations() if inside else nullcontext([]) as compiled:
        fit(X[few], y[few]).predict(X_test[few])
    warm_up = time.perf_counter() - start
    before = peak_megabytes()
    with inside.observed() if inside else nullcontext({}) as facts:
        first_fit, model = limited(fit, limit)
    peak = peak_megabytes()
    facts = facts | inside.describe(model, X, y) if inside else {}
    first_predict, predictions = limited(lambda: model.predict(X_test), limit)
    certificate = getattr(model, "certificate_", None)
    limits = job["repeats"], limit, job["deadline"]
    return facts | {
        "warm_up_seconds": warm_up,
        "compile_seconds": sum(compiled),
        "fit_seconds": best_time(fit, first_fit, *limits),
        "first_fit_seconds": first_fit,
        "predict_seconds": best_time(lambda: model.predict(X_test), first_predict, *limits),
        "peak_mb": peak,
        "fit_mb": peak - before,
        "support_vectors": len(model.support_),
        "certified": certificate and certificate.converged,
        "kkt_gap": certificate and certificate.kkt_gap,
        "status": certificate and certificate.status,
        "dual_objective": certificate and certificate.dual_objective,
        "predictions": predictions,
        "model": model if job.get("keeps_model") else None,
    }


def serve(work: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    with open(sys.argv[1], "rb") as file:
        outcome = work(pickle.load(file))
    Path(sys.argv[2]).write_bytes(pickle.dumps(outcome))


if __name__ == "__main__":
    serve(measure)
