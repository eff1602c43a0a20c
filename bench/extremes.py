"""The gradient tile's rate, the smallest calls, very many classes, and other lopsided work."""

import argparse
import timeit
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize

import fastsvm
from bench import cases, inside, report
from bench.contenders import PEER_CACHE
from bench.flags import parser_of

COLUMNS = ("case", "use", "fastsvm ms", "its ms", "ratio", "note")
PARTS = ["tile", "small", "classes", "precomputed"]
WIDTHS = 256, 784
SMALL_FIT, SMALL_MODEL, CALLS = 100, 2000, 20
SMALL_CASES = ["spambase", "magic", "letter", "usps", "a9a", "news20", "cadata"]
CLASS_ROWS, CLASS_FEATURES = 10, 384
# Of many small classes: their number, the estimator, its parameters, and whether rows are sparse.
MANY_CLASSES: dict[str, tuple[int, str, dict[str, Any], bool]] = {
    "100 classes": (100, "SVC", {}, False),
    "300 classes": (300, "SVC", {}, False),
    "500 classes": (500, "SVC", {}, False),
    "1,000 classes": (1000, "SVC", {}, False),
    "300, NuSVC": (300, "NuSVC", {}, False),
    "300, linear": (300, "SVC", {"kernel": "linear"}, False),
    "300, sparse": (300, "SVC", {}, True),
    "100, probability": (100, "SVC", {"probability": True, "random_state": 0}, False),
}
ENOUGH_SECONDS = 2  # no more repeats once they have taken this long
Row = tuple[str, str, float, float, str]


def best(call: Callable[[], Any], repeats: int, number: int = 1) -> float:
    return min(timeit.repeat(call, number=number, repeat=repeats)) / number


def in_turns(calls: list[Callable[[], Any]], repeats: int, number: int = 1) -> tuple[float, float]:
    """Our best time and theirs. A slow spell of the machine falls on both alike."""
    times: list[list[float]] = []
    while len(times) < repeats and number * np.sum(times) < ENOUGH_SECONDS:
        times.append([best(call, 1, number) for call in calls])
    ours, theirs = np.min(times, axis=0)
    return ours, theirs


def both(estimator: str, params: dict[str, Any], threads: int | None) -> list[Any]:
    ours = getattr(fastsvm, estimator)(**params, n_jobs=threads)
    return [ours, getattr(svm, estimator)(**params, **PEER_CACHE)]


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


def small_calls(name: str, split: cases.Split, repeats: int, threads: int | None) -> Iterator[Row]:
    case, (X, y, X_test, _) = cases.CASES[name], split
    models = both(case.estimator, case.params, threads)
    fits: list[Any] = [partial(model.fit, X[:SMALL_FIT], y[:SMALL_FIT]) for model in models]
    yield name, f"fit {SMALL_FIT}", *in_turns(fits, repeats, CALLS), ""
    uses = {"predict 1": "predict"}
    if case.estimator == "SVC":
        uses["proba 1"] = "predict_proba"
        models = [model.set_params(probability=True) for model in models]
    fitted = [model.fit(X[:SMALL_MODEL], y[:SMALL_MODEL]) for model in models]
    for use, method in uses.items():
        calls: list[Any] = [partial(getattr(model, method), X_test[:1]) for model in fitted]
        yield name, use, *in_turns(calls, repeats, CALLS), ""


def many_classes(name: str, rows: int | None, repeats: int, threads: int | None) -> Iterator[Row]:
    """Rows like the embeddings of a few pictures of each of many people."""
    classes, estimator, params, is_sparse = MANY_CLASSES[name]
    classes = min(classes, rows // CLASS_ROWS) if rows else classes
    shape = classes * CLASS_ROWS, CLASS_FEATURES
    X, y = make_blobs(*shape, centers=classes, cluster_std=22, random_state=0)
    X = normalize(sparse.csr_matrix(X * (X > 35)) if is_sparse else X)
    models, pairs = both(estimator, params, threads), classes * (classes - 1) // 2
    ours, theirs = in_turns([partial(model.fit, X, y) for model in models], repeats)
    agreement = np.mean(np.equal(*(model.predict(X[:100]) for model in models)))
    yield name, "fit", ours, theirs, f"{ours / pairs * 1e6:.1f} us a pair, {agreement:.0%} agree"
    uses = {"predict 1": ("predict", X[:1]), "predict 20": ("predict", X[:20])}
    uses["decision 1"] = "decision_function", X[:1]
    if "probability" in params:
        uses["proba 1"] = "predict_proba", X[:1]
    for use, (method, some) in uses.items():
        calls: list[Any] = [partial(getattr(model, method), some) for model in models]
        yield name, use, *in_turns(calls, repeats), ""
    if params.get("kernel") == "linear":
        yield (
            name,
            "coef_",
            *in_turns([partial(getattr, model, "coef_") for model in models], repeats),
            "",
        )


def precomputed(name: str, split: cases.Split, repeats: int, threads: int | None) -> Row:
    params = cases.CASES[name].params
    K = rbf_kernel(split.X, gamma=params["gamma"])
    models = both("SVC", params | {"kernel": "precomputed"}, threads)
    return (
        name,
        "precomputed",
        *in_turns([partial(model.fit, K, split.y) for model in models], repeats),
        "",
    )


def measure(part: str, options: argparse.Namespace) -> Iterator[Row]:
    data, rows, repeats, threads = options.data, options.rows, options.repeats, options.threads
    if part == "tile":
        yield from (tile(width, rows or 10_000, repeats) for width in WIDTHS)
    elif part == "small":
        for name in SMALL_CASES if data else ["generated-narrow"]:
            yield from small_calls(name, cases.load(name, data, rows), repeats, threads)
    elif part == "classes":
        for name in MANY_CLASSES:
            yield from many_classes(name, rows, repeats, threads)
    else:
        name = "usps" if data else "generated-wide"
        yield precomputed(name, cases.load(name, data, rows), repeats, threads)


def main(arguments: list[str] | None = None) -> None:
    parser = parser_of("extremes", __doc__, repeats=10)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--threads", type=int, help="against scikit-learn; default: all")
    options = parser.parse_args(arguments)
    print(report.heading(COLUMNS))
    with warnings.catch_warnings(action="ignore"):  # of limits, and of scikit-learn's `probability`
        for part in options.parts:
            for name, use, ours, theirs, note in measure(part, options):
                cells = f"{ours * 1e3:.3f}", f"{theirs * 1e3:.3f}", f"{theirs / ours:.2f}x"
                print(report.line(COLUMNS, name, use, *cells, note), flush=True)


if __name__ == "__main__":
    main()
