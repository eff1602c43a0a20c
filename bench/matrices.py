"""Time kernel matrices against their peers, and a composition's values against plain RBF's."""

import timeit
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from bench import cases, report
from bench.flags import parser_of
from bench.worker import ENOUGH_SECONDS
from fastsvm import SVR
from fastsvm._core.problems import end_to_end
from fastsvm._native import StartRule, StopRule
from fastsvm._resources import thread_count
from fastsvm.kernels import RBF, Mismatch, Polynomial, Spectrum

MATRICES = ("kernel", "rows", "fastsvm s", "peer", "its s", "ratio", "equal")
VALUES = ("use", "RBF ns", "composed ns", "ratio")
GAMMA = 0.1
Task = Callable[[], Any]


def in_turns(tasks: list[Task], repeats: int) -> list[float]:
    """The best time of each. A slow spell of the machine falls on all alike."""
    times = [[timeit.timeit(task, number=1) for task in tasks] for _ in range(repeats)]
    return [min(own) for own in zip(*times, strict=True)]


def by_feature_map(strings: list[str], k: int, m: int, alphabet: str | None = None) -> Any:
    """The baseline for strings of one length: each word's count in NumPy, then one BLAS product."""
    letters = sorted(alphabet or set().union(*strings))
    size, places = len(letters), {letter: place for place, letter in enumerate(letters)}
    codes = np.array([[places.get(letter, -1) for letter in string] for string in strings])
    windows = np.lib.stride_tricks.sliding_window_view(codes, k, axis=1)
    digits = (size + 1) ** np.arange(k)
    _, firsts, which = np.unique((windows + 1) @ digits, return_index=True, return_inverse=True)
    owners = np.repeat(np.arange(len(strings)), windows.shape[1])
    spectra = sparse.csr_array((np.ones(which.size), (owners, which.ravel())))
    words, distinct = np.indices([size] * k, np.int8).reshape(k, -1), windows.reshape(-1, k)[firsts]
    apart = sum((distinct[:, [at]] != words[at]).view(np.int8) for at in range(k))
    features = spectra @ sparse.csr_array(np.asarray(apart) <= m)
    used = features[:, np.unique(features.indices)].toarray()
    return used @ used.T


def comparisons(X: Any, strings: list[str]) -> Iterator[tuple[Any, Any, str, Task]]:
    yield RBF(GAMMA), X, "rbf_kernel", partial(rbf_kernel, X, gamma=GAMMA)
    if find_spec("strkernels"):
        from strkernels import SpectrumStringKernel

        # It adds up all lengths to its order, and knows only ACGT.
        theirs = SpectrumStringKernel(normalizer=None, order=3)
        some = [string for string in strings if set(string) <= set("ACGT")]
        ours = Spectrum(1) + Spectrum(2) + Spectrum(3)
        yield ours, some, "strkernels", partial(theirs, some, some)
    yield Spectrum(3), strings, "NumPy", partial(by_feature_map, strings, 3, 0)
    yield Mismatch(5), strings, "NumPy", partial(by_feature_map, strings, 5, 1)
    yield (
        Mismatch(5, alphabet="ACGT"),
        strings,
        "NumPy",
        partial(by_feature_map, strings, 5, 1, "ACGT"),
    )


def uses(kernel: Any, X: Any) -> dict[str, Task]:
    """Tasks that each compute the kernel's values for all pairs of rows, and little else."""
    count, threads = len(X), thread_count(None)
    gram = kernel._program(X, threads).gram(threads=1)
    # Its start must move every variable to its bound, and an estimate follows that in float32.
    # The tight tol leaves no slack for a shortcut, which would skip the values.
    small = np.full(count, 1e-3)
    rows, ones = np.arange(count, dtype=np.int32), np.ones(count)
    problem = end_to_end(
        [0, count], rows, ones.astype(np.int8), -1, small, 0 * ones, 1e-30, small.sum()
    )
    problem = problem._replace(gradient=ones)
    problem = problem.with_rules(start=StartRule.GRADIENT, stop=StopRule.ESTIMATED_GAP)
    model = SVR(kernel=kernel, C=1e-9, epsilon=0).fit(X, np.arange(count))
    return {
        "solver steps": partial(gram.solve, problem, threads=threads),
        "prediction": partial(model.predict, X),
        "k(X)": partial(kernel, X),
    }


def load(folder: Path | None, rows: int | None) -> tuple[Any, list[str]]:
    if folder is None:
        letters = np.random.default_rng(0).choice(list("ACGT"), (rows or 3000, 60))
        return cases.load("generated-narrow", None, rows or 10_000).X, list(map("".join, letters))
    lines = (folder / "splice.tsv").read_text().splitlines()[:rows]
    return cases.load("magic", folder, rows).X, [line.partition("\t")[2] for line in lines]


def main(arguments: list[str] | None = None) -> int:
    parser = parser_of("matrices", __doc__)
    options = parser.parse_args(arguments)
    X, strings = load(options.data, options.rows)

    all_equal = True
    print(report.heading(MATRICES))
    for kernel, rows, peer, task in comparisons(X, strings):
        start = timeit.default_timer()
        expected, once = task()[::7].copy(), timeit.default_timer() - start
        equal = np.allclose(kernel(rows)[::7], expected, rtol=1e-9, atol=1e-12)
        ours, *more = in_turns(
            [partial(kernel, rows)] + [task] * (once < ENOUGH_SECONDS), options.repeats
        )
        theirs = min([once, *more])
        cells = str(len(rows)), f"{ours:.3f}", peer, f"{theirs:.3f}", f"{theirs / ours:.1f}x"
        print(report.line(MATRICES, repr(kernel), *cells, "yes" if equal else "no"), flush=True)
        all_equal &= equal

    print("", report.heading(VALUES), sep="\n")
    plain, composed = (uses(kernel, X) for kernel in (RBF(GAMMA), RBF(GAMMA) + 0.5 * Polynomial(2)))
    for use in plain:
        times = in_turns([plain[use], composed[use]], options.repeats)
        each = (f"{1e9 * seconds / len(X) ** 2:.2f}" for seconds in times)
        print(report.line(VALUES, use, *each, f"{times[1] / times[0]:.2f}x"), flush=True)
    return 0 if all_equal else 1


if __name__ == "__main__":
    raise SystemExit(main())
