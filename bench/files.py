"""Time `fastsvm train` against svm-train as whole processes, their reading, and our start."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bench import cases, report
from bench.contenders import PEER_CACHE
from bench.extremes import best
from bench.flags import parser_of
from bench.measure import LEAST_AGREEMENT
from fastsvm.io import read_data, read_model, write_data

COLUMNS = ("case", "use", "fastsvm s", "its s", "ratio")
START_ROWS, MOST_STARTS = 270, 3  # a small file, and the target in imports of NumPy
READ_CASES = ["cod-rna", "a9a", "news20"]


def run(*command: Any, fails: bool = False) -> None:
    process = subprocess.run([*map(str, command)], capture_output=True, text=True)
    if bool(process.returncode) != fails:
        raise RuntimeError(f"{command[0]} ended with {process.returncode}: {process.stderr}")


def time_starts(X: Any, y: Any, folder: str, repeats: int) -> None:
    rows, model, labels = (Path(folder, name) for name in ("few", "few.model", "labels"))
    write_data(rows, X[:: -(-len(y) // START_ROWS)], y[:: -(-len(y) // START_ROWS)])
    numpy = best(partial(run, sys.executable, "-c", "import numpy"), 3 * repeats)
    for command in (
        ("train", rows, model),
        ("train", "-v", 5, rows),
        ("predict", rows, model, labels),
        ("scale", rows),
    ):
        seconds = best(partial(run, sys.executable, "-m", "fastsvm", *command), 3 * repeats)
        words = " ".join(str(word) for word in command if not isinstance(word, Path))
        print(
            f"{words} on a small file: {seconds:.3f} s, or {seconds / numpy:.1f} imports of NumPy "
            f"(target: {MOST_STARTS})"
        )


def main(arguments: list[str] | None = None) -> int:
    parser = parser_of("files", __doc__, repeats=3)
    options = parser.parse_args(arguments)
    names = READ_CASES if options.data else ["generated-narrow"]

    def compare(name: str, use: str, ours: Any, theirs: Any) -> None:
        first, second = best(ours, options.repeats), best(theirs, options.repeats)
        cells = f"{first:.3f}", f"{second:.3f}", f"{second / first:.1f}x"
        print(report.line(COLUMNS, name, use, *cells), flush=True)

    print(report.heading(COLUMNS))
    with TemporaryDirectory() as folder:
        path, ours, theirs = (Path(folder, name) for name in ("rows", "ours", "theirs"))
        for name in reversed(names):
            X, y, X_test, _ = cases.load(name, options.data, options.rows)
            write_data(path, X, y)
            # svm-train reads the whole file before it refuses C = 0.
            refusal = partial(run, "svm-train", "-c", 0, path, theirs, fails=True)
            compare(name, "read", partial(read_data, path), refusal)
        params = cases.CASES[names[0]].params
        flags = "-c", params["C"], "-g", params["gamma"], path
        compare(
            names[0],
            "train",
            partial(run, sys.executable, "-m", "fastsvm", "train", *flags, ours),
            partial(run, "svm-train", "-m", PEER_CACHE["cache_size"], *flags, theirs),
        )
        agreement = np.mean(read_model(ours).predict(X_test) == read_model(theirs).predict(X_test))
        time_starts(X, y, folder, options.repeats)
    print(f"The models agree on {agreement:.2%} of the test rows.")
    return 0 if agreement >= LEAST_AGREEMENT else 1


if __name__ == "__main__":
    raise SystemExit(main())
