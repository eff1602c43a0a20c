"""Accuracy under `max_time`, beside the best approximations that take no longer."""

import itertools
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

import fastsvm
from bench import cases, report
from bench.flags import parser_of

COLUMNS: tuple[str, ...] = ("case", "limit s", "fit s", "accuracy", "duality gap")
COLUMNS += ("subsample", "its rows", "Nystroem", "its rows, rank and solver")
GENERATED_CASES, REAL_CASES = ["million-noisy"], ["covtype-full"]
LIMITS = [0.5, 2.0]
TEST_ROWS = 50_000
FIRST_ROWS, GROWTH, RANKS = 2000, 2**0.25, (100, 400, 1600)
LINEAR = {"fastsvm": fastsvm.LinearSVC, "scikit-learn": svm.LinearSVC}
MOST_FEATURES = 100_000_000  # values of a Nystroem map, which take 800 MB


class Trial(NamedTuple):
    seconds: float
    rows: int
    model: Any
    name: str = ""


def timed(model: Any, split: cases.Split, rows: int, name: str = "") -> Trial:
    X, y = (split.X, split.y) if rows == len(split.y) else (split.X[:rows], split.y[:rows])
    began = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X, y)
    return Trial(time.perf_counter() - began, rows, model, name)


def largest_within(
    limits: list[float], fit: Callable[[int], Trial], most: int, power: float
) -> Iterator[Trial | None]:
    """For each rising limit, the fit of the most rows. Time goes as about this power of those."""
    trials = [fit(min(FIRST_ROWS, most))]
    for limit in limits:
        while (last := trials[-1]).seconds <= limit and last.rows < most:
            aim = (0.9 * limit / last.seconds) ** (1 / power)
            trials.append(fit(min(round(last.rows * min(max(aim, GROWTH), 4)), most)))
        best = max((it for it in trials if it.seconds <= limit), key=_rows, default=None)
        if best and best.rows * GROWTH**2 < last.rows:  # the last step went far past the limit
            between = fit(round(last.rows * (0.9 * limit / last.seconds) ** (1 / power)))
            best = max(best, between, key=_rows) if between.seconds <= limit else best
        yield best


def _rows(trial: Trial) -> int:
    return trial.rows


def measure(
    name: str, split: cases.Split, limits: list[float], repeats: int
) -> Iterator[list[str]]:
    """The rivals are chosen with hindsight, by their times and their test accuracy."""
    params, count = cases.CASES[name].params, len(split.y)

    def subsample(rows: int) -> Trial:
        return timed(fastsvm.SVC(**params), split, rows)

    def approximation(rank: int, library: str, rows: int) -> Trial:
        features = Nystroem(gamma=params["gamma"], n_components=min(rank, rows), random_state=0)
        model = make_pipeline(features, LINEAR[library](C=params["C"]))
        return timed(model, split, rows, f"{rows:,}, {rank}, {library}")

    def best_of(trials: Any) -> tuple[str, Trial | None]:
        scored = [(it.model.score(split.X_test, split.y_test), it) for it in trials if it]
        score, best = max(scored, key=lambda pair: pair[0], default=(0, None))
        return f"{score:.2%}" if best else "none", best

    subsample(min(100, count))  # imports, and starts threads
    subsamples = largest_within(limits, subsample, count, 2)
    approximations = [
        largest_within(
            limits, partial(approximation, rank, library), min(count, MOST_FEATURES // rank), 1
        )
        for rank, library in itertools.product(RANKS, LINEAR)
    ]
    for limit, own, *others in zip(limits, subsamples, *approximations, strict=True):
        fits = [timed(fastsvm.SVC(**params, max_time=limit), split, count) for _ in range(repeats)]
        ours_score, ours = best_of(fits)
        assert ours
        (own_score, own), (other_score, other) = best_of([own]), best_of(others)
        yield [
            f"{limit:g}",
            f"{ours.seconds:.2f}",
            ours_score,
            f"{ours.model.certificate_.duality_gap:.4g}",
            own_score,
            f"{own.rows:,}" if own else "",
            other_score,
            other.name if other else "",
        ]


def main(arguments: list[str] | None = None) -> None:
    parser = parser_of("anytime", __doc__, repeats=1)
    default = f"default: {' '.join(GENERATED_CASES)}, and with --data {' '.join(REAL_CASES)}"
    parser.add_argument("cases", nargs="*", help=f"of SVC with an RBF kernel; {default}")
    parser.add_argument("--limits", type=float, nargs="+", default=LIMITS, help="in seconds")
    options = parser.parse_args(arguments)
    print(report.heading(COLUMNS))
    for name in options.cases or GENERATED_CASES + REAL_CASES * bool(options.data):
        case = cases.CASES.get(name)
        if not case or case.estimator != "SVC" or case.params.keys() != {"C", "gamma"}:
            parser.error(f"{name} is not a case of SVC with an RBF kernel")
        split = cases.split_of(replace(case, test_rows=TEST_ROWS), options.data, options.rows)
        for cells in measure(name, split, sorted(options.limits), options.repeats):
            print(report.line(COLUMNS, name, *cells), flush=True)


if __name__ == "__main__":
    main()
