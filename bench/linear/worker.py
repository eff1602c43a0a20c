"""One library's fit, in a process of its own. Its interpreter need not have fastsvm."""

import os
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bench.worker import best_time, limited, peak_megabytes, serve

WARM_UP_ROWS = 300
# LIBLINEAR's primal and dual solvers, by penalty and loss.
SOLVERS = {
    ("l2", "squared_hinge"): {"primal": 2, "dual": 1},
    ("l2", "hinge"): {"dual": 3},
    ("l1", "squared_hinge"): {"primal": 5},
    ("l2", "squared_epsilon_insensitive"): {"primal": 11, "dual": 12},
    ("l2", "epsilon_insensitive"): {"dual": 13},
}
SERIAL_SOLVERS = 12, 13
Job = dict[str, Any]


class Fit(NamedTuple):
    run: Callable[[], Any]  # all that is timed
    read: Callable[[Any], tuple[Any, Any]]  # the coefficients and intercepts of what it returns


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def attributes(model: Any) -> tuple[Any, Any]:
    coef = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    return np.atleast_2d(coef).astype(np.float64), np.ravel(model.intercept_).astype(np.float64)


def estimator(module: Any, job: Job, X: Any, y: Any) -> Fit:
    return Fit(lambda: getattr(module, job["estimator"])(**job["params"]).fit(X, y), attributes)


def liblinear(module: Any, job: Job, X: Any, y: Any) -> Fit:
    """At its own default tolerance. The rows are converted to its format beforehand."""
    stated = job["stated"]
    solver = SOLVERS[stated["penalty"], stated["loss"]][job["method"]]
    flags = f"-s {solver} -c {stated['C']} -p {stated['epsilon']} -B 1 -q"
    flags += "" if solver in SERIAL_SOLVERS else f" -m {cores()}"

    def read(model: Any) -> tuple[Any, Any]:
        labels = [] if model.is_regression_model() else model.get_labels()
        shape = X.shape[1] + 1, len(labels) if len(labels) > 2 else 1
        weights = np.ctypeslib.as_array(model.w, shape).T.copy()
        if len(labels) > 2:
            weights = weights[np.argsort(labels)]
        elif labels and labels[0] < labels[1]:
            weights = -weights
        return weights[:, :-1], weights[:, -1]

    problem = module.problem(y, sparse.csr_matrix(X), bias=1)
    return Fit(partial(module.train, problem, flags), read)


def snapml(module: Any, job: Job, X: Any, y: Any) -> Fit:
    loss, C = job["stated"]["loss"], job["stated"]["C"]
    params = {"loss": loss, "regularizer": 1 / C, "fit_intercept": True, "n_jobs": cores()}
    labels = np.unique(y, return_inverse=True)[1]
    return Fit(lambda: module.SupportVectorMachine(**params).fit(X, labels), attributes)


PREPARE = {"liblinear.liblinearutil": liblinear, "snapml": snapml}


def measure(job: Job) -> dict[str, Any]:
    try:
        module = import_module(job["module"])
    except ModuleNotFoundError:
        return {"error": "not installed"}
    prepare, limit = partial(PREPARE.get(job["module"], estimator), module, job), job["time_limit"]
    X, y = job["X"], job["y"]
    warnings.simplefilter("ignore")  # the objective shows whether it converged
    limited(prepare(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS]).run, limit)
    fit, before = prepare(X, y), peak_megabytes()
    first, model = limited(fit.run, limit)
    grown, certificate = peak_megabytes() - before, getattr(model, "certificate_", None)
    return {
        "seconds": best_time(fit.run, first, job["repeats"], limit),
        "fit_mb": grown,
        "hyperplanes": fit.read(model),
        "certified": certificate and certificate.converged,
    }


if __name__ == "__main__":
    serve(measure)
