"""The peak memory of kernel SVMs' fits, against twice the input plus 200 bytes a row."""

import argparse
import multiprocessing
import tempfile
import time
import tracemalloc
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import fastsvm
from bench import report
from bench.worker import peak_megabytes

COLUMNS = ("case", "input MB", "fit MB", "allowed MB", "row bytes", "of Python", "note")
ROW_BYTES = 200
CACHE_MB = 4  # so small that it can be counted with the rest
WARM_UP_ROWS = 300
SHAPES = ["1000000x3", "1000000x8", "1000000x18", "1000000x54", "20000x784"]
LAYOUTS = ["float32", "float64", "mapped", "sparse32", "sparse64"]
# The estimator, its parameters, and the number of clusters in its rows.
MACHINES: dict[str, tuple[str, dict[str, Any], int]] = {
    "two classes": ("SVC", {}, 2),
    "five classes": ("SVC", {}, 5),
    "regression": ("SVR", {"epsilon": 0.4}, 2),
    "novelty": ("OneClassSVM", {"nu": 1e-4}, 2),
    "linear": ("SVC", {"kernel": "linear"}, 2),
}


def clusters(rows: int, width: int, count: int, noisy: bool, layout: str) -> tuple[Any, Any]:
    """They lie far apart, so that few rows are support vectors, unless the labels are noise."""
    random = np.random.default_rng(0)
    labels = random.integers(count, size=rows)
    X = random.random((rows, width), np.float32)
    if layout.startswith("sparse"):
        X[:, 2:] *= random.random((rows, width - 2), np.float32) < 0.1
    angles = 2 * np.pi * labels / count
    X[:, :2] += (3 + width**0.5) * np.c_[np.cos(angles), np.sin(angles)]
    X = X.astype(np.float64) if layout.endswith("64") else X
    labels = random.permutation(labels) if noisy else labels
    return sparse.csr_array(X) if layout.startswith("sparse") else X, labels


def parts_of(X: Any) -> list[Any]:
    return [X] if isinstance(X, np.ndarray) else [X.data, X.indices, X.indptr]


def fit(model: Any, files: list[Path], width: int, mapped: bool) -> tuple[float, float, str]:
    """In a new process: the bytes that the fit adds, those of Python alone, and a note."""
    y, *parts = (np.load(file, mmap_mode="r" if mapped else None) for file in files)
    X: Any = parts[0] if len(parts) == 1 else sparse.csr_array(tuple(parts), (len(y), width))
    model.fit(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
    _ = [part.max() for part in (y, *parts)]  # a file's pages count as the process's once read
    before, start = peak_megabytes(), time.perf_counter()
    tracemalloc.start()
    model.fit(X, y)
    note = f"{len(model.support_):,} support vectors, {time.perf_counter() - start:.1f} s"
    return (peak_megabytes() - before) * 2**20, tracemalloc.get_traced_memory()[1], note


def measure(machine: str, shape: str, layout: str, noisy: bool, threads: int | None) -> list[str]:
    (rows, width), (estimator, params, count) = map(int, shape.split("x")), MACHINES[machine]
    X, y = clusters(rows, width, count, noisy, layout)
    params = params | ({"nu": 0.9} if noisy and "nu" in params else {})
    model = getattr(fastsvm, estimator)(**params, cache_size=CACHE_MB, n_jobs=threads)
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["fastsvm", "bench.report"])
    with tempfile.TemporaryDirectory() as folder, processes.Pool(1) as pool:
        files = []
        for number, array in enumerate([y, *parts_of(X)]):
            files.append(Path(folder, f"{number}.npy"))
            np.save(files[-1], array)
        peak, python, note = pool.apply(fit, (model, files, width, layout == "mapped"))
    size = sum(part.nbytes for part in parts_of(X))
    allowed = 2 * size + ROW_BYTES * rows
    megabytes = [f"{value / 2**20:.0f}" for value in (size, peak, allowed)]
    each = [f"{value / rows:.0f}" for value in (peak - 2 * size, python)]
    return [*megabytes, *each, note + ", over" * (peak > allowed)]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.memory", description=__doc__)
    parser.add_argument("--machines", nargs="+", choices=MACHINES, default=list(MACHINES))
    parser.add_argument("--shapes", nargs="+", default=SHAPES, help="as ROWSxCOLUMNS")
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    parser.add_argument("--noisy", action="store_true", help="most rows are support vectors")
    parser.add_argument("--threads", type=int, help="default: all")
    options = parser.parse_args(arguments)
    print(report.heading(COLUMNS))
    for machine, shape, layout in product(options.machines, options.shapes, options.layouts):
        cells = measure(machine, shape, layout, options.noisy, options.threads)
        print(report.line(COLUMNS, f"{machine}, {shape}, {layout}", *cells), flush=True)


if __name__ == "__main__":
    main()
