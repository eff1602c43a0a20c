"""Time neighbours, k-medoids, ridge and PCA against their peers, with the RBF kernel."""

import multiprocessing
import timeit
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from sklearn import decomposition, kernel_ridge, neighbors
from sklearn.metrics.pairwise import rbf_kernel

import fastsvm
from bench import cases, report
from bench.flags import parser_of
from bench.worker import best_time, peak_megabytes
from fastsvm.kernels import RBF

COLUMNS = ("case", "rows", "library", "seconds", "peak MB", "ratio", "difference")
TIME_LIMIT, PROBES = 600, 200

# From a split and gamma to an answer, which a task's `difference` compares with a peer's.
Contender = Callable[[cases.Split, float], Any]


def our_neighbours(split: cases.Split, gamma: float) -> Any:
    model = fastsvm.KernelNeighborsClassifier(kernel=RBF(gamma))
    return model.fit(split.X, split.y).predict(split.X_test)


def brute_force(split: cases.Split, gamma: float) -> Any:
    """RBF's neighbours are the Euclidean ones."""
    model = neighbors.KNeighborsClassifier(algorithm="brute", n_jobs=-1)
    return model.fit(split.X, split.y).predict(split.X_test)


def our_medoids(split: cases.Split, gamma: float) -> Any:
    return fastsvm.KernelKMedoids(10, kernel=RBF(gamma), random_state=0).fit(split.X).inertia_


def fasterpam(split: cases.Split, gamma: float) -> Any:
    import kmedoids

    distances = rbf_kernel(split.X, gamma=gamma)
    distances *= -2
    distances += 2
    return kmedoids.fasterpam(np.sqrt(distances, out=distances), 10, random_state=0).loss


def ridge(make: Any, split: cases.Split, gamma: float) -> Any:
    model = make(alpha=1, kernel="rbf", gamma=gamma).fit(split.X, split.y)
    return model.predict(split.X_test[:PROBES])


def pca(make: Any, solver: str, split: cases.Split, gamma: float) -> Any:
    model = make(10, kernel="rbf", gamma=gamma, eigen_solver=solver, random_state=0)
    return model.fit(split.X).transform(split.X_test[:PROBES])


def largest_difference(ours: Any, theirs: Any) -> float:
    return float(np.abs(ours - theirs).max() / np.abs(theirs).max())


class Task(NamedTuple):
    case: str
    rows: int
    ours: Contender
    peers: dict[str, Contender]
    difference: Callable[[Any, Any], float] = largest_difference
    allowed: float = 1e-5


_RIDGE, _PCA = partial(ridge, fastsvm.KernelRidge), partial(pca, fastsvm.KernelPCA, "auto")
TASKS = {
    "neighbours": Task(
        "usps", 6000, our_neighbours, {"brute force": brute_force}, lambda a, b: np.mean(a != b), 0
    ),
    "medoids": Task(
        "letter",
        10_000,
        our_medoids,
        {"fasterpam": fasterpam} if find_spec("kmedoids") else {},
        lambda ours, theirs: ours / theirs - 1,
        0.01,
    ),
    "ridge": Task(
        "cadata", 16_000, _RIDGE, {"scikit-learn": partial(ridge, kernel_ridge.KernelRidge)}
    ),
    "pca": Task(
        "magic",
        15_000,
        _PCA,
        {name: partial(pca, decomposition.KernelPCA, name) for name in ("arpack", "randomized")},
        allowed=1e-3,  # for the randomised peer's own error
    ),
    "ridge-large": Task("cod-rna", 50_000, _RIDGE, {}),
    "pca-large": Task("cod-rna", 50_000, _PCA, {}),
}


def _measure(call: Callable[[], Any], repeats: int) -> tuple[float, float, Any]:
    start = timeit.default_timer()
    answer, first, peak = call(), timeit.default_timer() - start, peak_megabytes()
    return best_time(call, first, repeats, TIME_LIMIT), peak, answer


def measure(call: Callable[[], Any], repeats: int) -> tuple[float, float, Any]:
    """In a process of its own: the best time, the peak memory and the answer."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, call, repeats).result()


def main(arguments: list[str] | None = None) -> int:
    parser = parser_of("machines", __doc__)
    parser.add_argument("tasks", nargs="*", help=f"default: all, of {', '.join(TASKS)}")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.tasks if name not in TASKS]:
        parser.error(f"unknown task: {', '.join(unknown)}")

    all_equal = True
    print(report.heading(COLUMNS))
    for name in options.tasks or TASKS:
        task = TASKS[name]
        case = task.case if options.data else "generated-narrow"
        split = cases.load(case, options.data, options.rows or task.rows)
        line = partial(report.line, COLUMNS, name, str(len(split.y)))
        data = split, cases.CASES[case].params["gamma"]
        ours, peak, answer = measure(partial(task.ours, *data), options.repeats)
        print(line("fastsvm", f"{ours:.3f}", f"{peak:.0f}", "", ""), flush=True)
        for peer, contender in task.peers.items():
            try:
                seconds, peak, theirs = measure(partial(contender, *data), options.repeats)
            except BrokenExecutor:
                print(line(peer, "crashed", "", "", ""), flush=True)
                continue
            difference = task.difference(answer, theirs)
            all_equal &= difference <= task.allowed
            cells = f"{seconds:.3f}", f"{peak:.0f}", f"{seconds / ours:.1f}x", f"{difference:.1e}"
            print(line(peer, *cells), flush=True)
    return 0 if all_equal else 1


if __name__ == "__main__":
    raise SystemExit(main())
