"""Fits against the peers', and how their time and memory grow."""

import argparse
import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from bench import measure
from bench.cases import Case, Split
from bench.contenders import BASELINE, OURS, REFERENCE
from bench.linear.cases import objective, stated
from bench.linear.worker import SOLVERS
from bench.measure import Result

MODULES = {
    OURS: "fastsvm",
    BASELINE: "fastsvm",
    REFERENCE: "sklearn.svm",
    "liblinear-primal": "liblinear.liblinearutil",
    "liblinear-dual": "liblinear.liblinearutil",
    "snapml": "snapml",
}
PEERS = ("case", "solver", "fit s", "objective", "over the best", "fastsvm's speed", "note")
GROWTH = ("case", "input", "tenth s", "all s", "ratio", "fit MB", "allowed MB", "note")
OUR_TIME_LIMIT = 120
AS_GOOD = 1e-7  # a share of the objective that is no difference
ROW_BYTES, COEF_COPIES = 64, 10  # what a fit may take beyond the size of its input
Cells = tuple[str, ...]


def can_state(library: str, case: Case) -> bool:
    """SVC leaves the intercept out of the penalty. No peer that does so can finish its rows."""
    params = stated(case)
    if case.estimator == "SVC" or library == BASELINE:
        return case.estimator == "SVC" and MODULES[library] == "fastsvm"
    if library == "snapml":
        return case.estimator == "LinearSVC" and params["penalty"] == "l2"
    name, _, method = library.partition("-")
    return name != "liblinear" or method in SOLVERS[params["penalty"], params["loss"]]


def fit(library: str, case: Case, X: Any, y: Any, options: argparse.Namespace) -> Result:
    job = {
        "module": MODULES[library],
        "method": library.partition("-")[2],
        "estimator": case.estimator,
        "params": case.params,
        "stated": stated(case),
        "X": X,
        "y": y,
        "repeats": options.repeats,
        "time_limit": OUR_TIME_LIMIT if library == OURS else options.time_limit,
        "deadline": math.inf,
    }
    python = options.snapml_python if library == "snapml" else sys.executable
    path = options.baseline if library == BASELINE else None
    return measure.in_a_process("bench.linear.worker", job, python, path)


def verdict(library: str, results: dict[str, Result], limit: float) -> Cells:
    """A ratio counts only if fastsvm's model is certified, and as good as the peer's."""
    result, ours = results[library], results.get(OURS, {})
    certified = ours.get("certified")
    if "error" in result:
        late = result["error"].startswith("over") and certified
        return "", "", "", f"> {limit / ours['seconds']:.1f}x" if late else "", result["error"]
    excess = result["objective"] / min(it.get("objective", math.inf) for it in results.values()) - 1
    ratio, note = "", {None: "", True: "certified", False: "not certified"}[result["certified"]]
    if certified and library != OURS:
        ratio = f"{result['seconds'] / ours['seconds']:.2f}x"
        if library != BASELINE and ours["objective"] > result["objective"] * (1 + AS_GOOD):
            ratio, note = f"({ratio})", "fastsvm's objective is worse"
    return f"{result['seconds']:.3f}", f"{result['objective']:.9g}", f"{excess:.1e}", ratio, note


def against_peers(case: Case, split: Split, options: argparse.Namespace) -> Iterator[Cells]:
    results = {}
    for library in options.libraries:
        if can_state(library, case):
            results[library] = result = fit(library, case, split.X, split.y, options)
            if "error" not in result:
                result["objective"] = objective(case, split.X, split.y, *result["hyperplanes"])
    for library in results:
        yield library, *verdict(library, results, options.time_limit)


def form_of(X: Any) -> str:
    return str(X.dtype) if isinstance(X, np.ndarray) else f"CSR {X.dtype}"


def size(X: Any) -> int:
    arrays = (X,) if isinstance(X, np.ndarray) else (X.data, X.indices, X.indptr)
    return sum(array.nbytes for array in arrays)


def growth(case: Case, split: Split, options: argparse.Namespace) -> Iterator[Cells]:
    """A tenth of the rows against all of them, and the memory that the latter take."""
    for dtype in np.float64, np.float32:
        X, y = split.X.astype(dtype, copy=False), split.y
        tenth, whole = (fit(OURS, case, X[:n], y[:n], options) for n in (len(y) // 10, len(y)))
        if error := tenth.get("error") or whole.get("error"):
            yield form_of(X), *[""] * 5, error
            continue
        allowed = size(X) + ROW_BYTES * len(y) + COEF_COPIES * whole["hyperplanes"][0].nbytes
        yield (
            form_of(X),
            f"{tenth['seconds']:.3f}",
            f"{whole['seconds']:.3f}",
            f"{whole['seconds'] / tenth['seconds']:.1f}x",
            f"{whole['fit_mb']:.0f}",
            f"{allowed / 2**20:.0f}",
            "certified" if tenth["certified"] and whole["certified"] else "not certified",
        )
