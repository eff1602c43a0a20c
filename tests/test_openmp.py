"""An OpenMP runtime's binding does not confine a fit, and the user's own affinity does."""

import json
import os
import subprocess
import sys

import pytest

CORES = sorted(os.sched_getaffinity(0))[:2] if sys.platform == "linux" else []
pytestmark = pytest.mark.skipif(len(CORES) < 2, reason="needs Linux and two cores")

# A kernel function runs inside the fit, and so sees the affinity that its threads inherit.
PROGRAM = """
import json, os, sys
start, later = json.loads(sys.argv[1])
os.sched_setaffinity(0, start)
from fastsvm import SVC, KernelKMedoids, KernelPCA, kernels
from fastsvm.model_selection import cv_error

X, y = [[float(x)] for x in range(8)], [0, 1] * 4

def kernel(A, B):
    seen.add(tuple(sorted(os.sched_getaffinity(0))))
    return A @ B.T

models = [make(kernel=kernels.Function(kernel)) for make in (SVC, KernelPCA, KernelKMedoids)]
if later:
    os.sched_setaffinity(0, later)
before, found = os.sched_getaffinity(0), []
for model in models:
    seen = set()
    model.fit(X, y)
    (model.predict if hasattr(model, "predict") else model.transform)(X)
    model.kernel(X)
    cv_error(SVC(kernel=model.kernel), X, y, cv=2)
    found.append(sorted(seen))
    assert os.sched_getaffinity(0) == before
print(json.dumps(found))
"""


@pytest.mark.parametrize(
    ("variable", "start", "later", "expected"),
    [
        ("OMP_PROC_BIND", CORES, None, CORES),
        ("OMP_PLACES", CORES, None, CORES),
        ("GOMP_CPU_AFFINITY", CORES, None, CORES),
        ("OMP_PROC_BIND", CORES[1:], None, CORES[1:]),
        ("GOMP_CPU_AFFINITY", CORES[:1], None, CORES[:1]),
        ("OMP_PLACES", CORES, CORES[1:], CORES[1:]),
    ],
)
def test_the_cores_that_fits_predictions_and_searches_may_use(variable, start, later, expected):
    settings = {"OMP_PROC_BIND": "true", "OMP_PLACES": "threads"}
    setting = settings.get(variable, " ".join(map(str, CORES)))
    output = subprocess.check_output(
        [sys.executable, "-c", PROGRAM, json.dumps([start, later])],
        env=os.environ | {variable: setting},
    )
    assert json.loads(output) == [[expected]] * 3


WORKERS = """
import joblib

def budget():
    from fastsvm import _openmp, _resources
    with _openmp.unbound():
        return _resources.cache_bytes(None)

print(budget(), sum(joblib.Parallel(2)(joblib.delayed(budget)() for _ in range(2))))
"""


def test_the_workers_of_a_bound_process_share_one_cache():
    environment = os.environ | {"OMP_PROC_BIND": "true"}
    for name in "OMP_NUM_THREADS", "BLIS_NUM_THREADS", "NUMBA_NUM_THREADS":
        environment.pop(name, None)
    output = subprocess.check_output([sys.executable, "-c", WORKERS], env=environment)
    alone, together = map(int, output.split())
    assert 0 < together <= alone
