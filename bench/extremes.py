"""The gradient tile's rate, the smallest calls, and the linear kernel against LinearSVC."""

import timeit
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import fastsvm
from bench import cases, inside, report
from bench.flags import parser_of

COLUMNS = ("case", "use", "fastsvm ms", "its ms", "ratio", "note")
WIDTHS = 256, 784
SMALL_FIT, SMALL_MODEL, CALLS = 100, 2000, 20
SMALL_CASES = ["spambase", "magic", "letter", "usps", "a9a", "news20", "cadata"]
LINEAR_CASES = ["magic", "a9a", "news20"]
AS_GOOD = 1e-4  # an objective within this share of ours
Row = tuple[str, str, float, float, str]


def best(call: Callable[[], Any], repeats: int, number: int = 1) -> float:
    return min(timeit.repeat(call, number=number, repeat=repeats)) / number


def tile(width: int, rows: int, repeats: int) -> Row:
    """A fit's updates on one thread, without a cache, against a product of as many operations."""
    X, y = np.random.default_rng(0).normal(size=(rows, width)), np.arange(rows) % 2
    model = fastsvm.SVC(C=10, cache_size=1e-6, shrinking=False, max_iter=rows // 3, n_jobs=1)
    times = []
    for _ in range(repeats):
        with inside.observed() as facts:
            model.fit(X, y)
        times.append(facts["stage_seconds"]["update"])
    product = 2 * width * facts["stage_values"]["update"] / inside.product_rate(1)
    return f"{width} features", "tile", min(times), product, "against NumPy's product"


def small_calls(name: str, split: cases.Split, repeats: int) -> Iterator[Row]:
    case, (X, y, X_test, _) = cases.CASES[name], split
    models = [getattr(module, case.estimator)(**case.params) for module in (fastsvm, svm)]
    fits = [partial(model.fit, X[:SMALL_FIT], y[:SMALL_FIT]) for model in models]
    ours, theirs = (best(fit, repeats, CALLS) for fit in fits)
    yield name, f"fit {SMALL_FIT}", ours, theirs, ""
    fitted = [model.fit(X[:SMALL_MODEL], y[:SMALL_MODEL]) for model in models]
    ours, theirs = (best(partial(model.predict, X_test[:1]), repeats, CALLS) for model in fitted)
    yield name, "predict 1", ours, theirs, ""


def objective(model: Any, X: Any, y: Any) -> float:
    w = np.ravel(model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_)
    margins = np.where(y == model.classes_[1], 1, -1) * model.decision_function(X)
    return float(w @ w / 2 + np.maximum(0, 1 - margins).sum())


def linear(name: str, split: cases.Split, repeats: int) -> Row:
    """LinearSVC gets the loosest `tol` at which it is as good."""
    data, ours = split[:2], fastsvm.SVC(kernel="linear")
    seconds = best(partial(ours.fit, *data), repeats)
    for tol in 1, 1e-1, 1e-2, 1e-3, 1e-4:
        theirs = svm.LinearSVC(loss="hinge", tol=tol, max_iter=100_000, random_state=0).fit(*data)
        if (excess := objective(theirs, *data) / objective(ours, *data) - 1) <= AS_GOOD:
            break
    note = f"tol={tol:g}, objective {excess:+.4%}"
    return name, "linear", seconds, best(partial(theirs.fit, *data), repeats), note


def measure(data: Path | None, rows: int | None, repeats: int) -> Iterator[Row]:
    for width in WIDTHS:
        yield tile(width, rows or 10_000, repeats)
    for name in SMALL_CASES if data else ["generated-narrow"]:
        yield from small_calls(name, cases.load(name, data, rows), repeats)
    for name in LINEAR_CASES if data else ["generated-narrow"]:
        yield linear(name, cases.load(name, data, rows), repeats)


def main(arguments: list[str] | None = None) -> None:
    parser = parser_of("extremes", __doc__, repeats=10)
    options = parser.parse_args(arguments)
    print(report.heading(COLUMNS))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for name, use, ours, theirs, note in measure(options.data, options.rows, options.repeats):
            cells = f"{ours * 1e3:.3f}", f"{theirs * 1e3:.3f}", f"{theirs / ours:.2f}x"
            print(report.line(COLUMNS, name, use, *cells, note), flush=True)


if __name__ == "__main__":
    main()
