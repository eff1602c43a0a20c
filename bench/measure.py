"""Runs the contenders on a case, and judges their answers."""

import math
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bench.cases import Case, Split
from bench.contenders import BASELINE, CONTENDERS, GPU, ON_A_GPU, ONE_THREAD, OURS, REFERENCE

# Right answers differ only on rows within about tol of the boundary, a few in 4,000 at most.
LEAST_AGREEMENT = 0.995
REGRESSION_TOLERANCE = 0.05  # of targets with unit variance
START_UP_SECONDS = 120
OUT_OF_TIME = "out of time"

Result = dict[str, Any]


def run(
    name: str,
    case: Case,
    split: Split,
    repeats: int,
    time_limit: float,
    deadline: float = math.inf,
    baseline: Path | None = None,
    keeps_model: bool = False,
) -> Result:
    """`time_limit` is for one fit. `deadline` is for all of it, by `time.monotonic`.
    `baseline` is the folder in which that contender is installed."""
    job = {
        "contender": (CONTENDERS | ON_A_GPU)[name],
        "case": case,
        "split": split,
        "repeats": repeats,
        "time_limit": time_limit,
        "deadline": deadline,
        "keeps_model": keeps_model,
    }
    return in_a_process("bench.worker", job, path=baseline if name == BASELINE else None)


def in_a_process(
    module: str, job: dict[str, Any], python: str = sys.executable, path: Path | None = None
) -> Result:
    """Has `module` do a job within its `repeats`, `time_limit` and `deadline`. Packages are looked
    for in the folder `path` first."""
    time_limit, deadline = job["time_limit"], job["deadline"]
    with TemporaryDirectory() as folder:
        request, answer = Path(folder, "job"), Path(folder, "result")
        with request.open("wb") as file:
            pickle.dump(job, file, protocol=5)
        try:
            process = subprocess.run(
                [python, "-m", module, request, answer],
                cwd=Path(__file__).parent.parent,
                env=os.environ | ({"PYTHONPATH": str(path)} if path else {}),
                capture_output=True,
                text=True,
                timeout=min(
                    START_UP_SECONDS + 2 * job["repeats"] * time_limit, deadline - time.monotonic()
                ),
            )
        except subprocess.TimeoutExpired:
            return {"error": "hung" if time.monotonic() < deadline else OUT_OF_TIME}
        if process.returncode == -signal.SIGALRM:
            return {"error": f"over {time_limit:g} s"}
        if process.returncode:
            lines = process.stderr.strip().splitlines() or [f"exit status {process.returncode}"]
            return {"error": lines[-1]}
        return dict(pickle.loads(answer.read_bytes()))


def _agreement(case: Case, ours: Any, theirs: Any) -> float:
    if case.estimator == "SVR":
        return float(np.mean(np.abs(ours - theirs) <= REGRESSION_TOLERANCE))
    return float(np.mean(ours == theirs))


def judge(case: Case, results: dict[str, Result]) -> Result:
    """Compare predictions with LIBSVM's or, if it did not finish, with our certified ones."""
    finished = {name: result for name, result in results.items() if "error" not in result}
    ours = finished.get(OURS, {})
    certified = (name for name in (OURS, GPU) if finished.get(name, {}).get("certified"))
    reference = REFERENCE if REFERENCE in finished else next(certified, None)
    predictions = {name: result.pop("predictions") for name, result in finished.items()}
    for name, result in finished.items():
        share = reference and _agreement(case, predictions[name], predictions[reference])
        result["agreement"] = share
        result["right"] = (
            isinstance(share, float)
            and share >= LEAST_AGREEMENT
            and result["certified"] is not False
        )
    verdict: Result = {"reference": reference, "results": results}
    peers = [
        name
        for name, result in finished.items()
        if name not in (OURS, ONE_THREAD, GPU, BASELINE) and result["right"]
    ]
    if peers and ours.get("right"):
        for step in ("fit", "predict"):
            seconds, peer = min((finished[name][f"{step}_seconds"], name) for name in peers)
            verdict[f"{step}_peer"] = peer
            verdict[f"{step}_ratio"] = seconds / ours[f"{step}_seconds"]
    if ours.get("right") and BASELINE in finished:
        verdict["baseline_ratio"] = finished[BASELINE]["fit_seconds"] / ours["fit_seconds"]
    return verdict
