"""Time searches and leave-one-out against scikit-learn's on the same folds, and many labels."""

import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import model_selection as theirs
from sklearn import multiclass, svm
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm
from bench import cases, report
from bench.flags import parser_of
from bench.worker import best_time
from fastsvm import model_selection as ours

COLUMNS = ("case", "task", "peer", "fastsvm s", "its s", "ratio", "difference")
GRID = {"C": 2.0 ** np.arange(-3, 12, 2), "gamma": 2.0 ** np.arange(-13, 0, 2)}
SEARCHED_ROWS = {"spambase": 3600, "magic": 5000, "usps": 3000, "cadata": 3000}
LEFT_OUT_ROWS, LABELLED_ROWS, TIME_LIMIT = 1500, 5000, 1200
TASKS = "search", "scaled", "leave-one-out", "labels"
MOST_DIFFERENCE = 0.005  # of a mean score, or of the labels: rows within tol of the boundary

Task = Callable[[], Any]
Rows = Iterator[tuple[str, str, str, float, float, float]]


def search(module: Any, make: Any, scaled: bool, X: Any, y: Any, **options: Any) -> Any:
    """The mean scores, with NaN for the candidates that were pruned."""
    model = Pipeline([("scale", StandardScaler()), ("svm", make())]) if scaled else make()
    grid = {"svm__" * scaled + name: values for name, values in GRID.items()}
    results = module.GridSearchCV(model, grid, n_jobs=-1, **options).fit(X, y).cv_results_
    return np.where(results.get("pruned", False), np.nan, results["mean_test_score"])


def measure(task: Task, repeats: int) -> tuple[float, Any]:
    start = timeit.default_timer()
    answer = task()
    return best_time(task, timeit.default_timer() - start, repeats, TIME_LIMIT), answer


def searches(name: str, split: cases.Split, scaled: bool, repeats: int) -> Rows:
    own, peer = (getattr(module, cases.CASES[name].estimator) for module in (fastsvm, svm))

    def timed(module: Any, make: Any, **options: Any) -> tuple[float, Any]:
        return measure(partial(search, module, make, scaled, *split[:2], **options), repeats)

    (full, scores), task = timed(ours, own), "search, scaled" if scaled else "search"
    seconds, expected = timed(theirs, peer)
    yield name, task, "scikit-learn", full, seconds, np.abs(scores - expected).max()
    if not scaled:
        pruned, kept = timed(ours, own, prune=True)
        yield name, "pruned", "scikit-learn", pruned, seconds, np.nanmax(np.abs(kept - expected))
        seconds, expected = timed(theirs, own)
        yield name, task, "around ours", full, seconds, np.abs(scores - expected).max()


def leave_one_out(name: str, split: cases.Split, repeats: int) -> Rows:
    params, data = cases.CASES[name].params, (split.X[:LEFT_OUT_ROWS], split.y[:LEFT_OUT_ROWS])
    own = partial(ours.cv_error, fastsvm.SVC(**params), *data, cv=ours.LeaveOneOut())
    peer = partial(
        theirs.cross_val_predict, svm.SVC(**params), *data, cv=theirs.LeaveOneOut(), n_jobs=-1
    )
    (seconds, found), (their_seconds, expected) = measure(own, repeats), measure(peer, repeats)
    difference = np.mean(found.predictions != expected)
    yield name, "leave-one-out", "scikit-learn", seconds, their_seconds, difference


def labels(name: str, split: cases.Split, repeats: int) -> Rows:
    """Against a fit and a prediction for each label."""
    inside = fastsvm.SVC(**cases.CASES[name].params)
    models = fastsvm.OneVsRestClassifier(inside), multiclass.OneVsRestClassifier(inside)
    fits = [measure(partial(model.fit, *split[:2]), repeats)[0] for model in models]
    (seconds, found), (their_seconds, expected) = (
        measure(partial(model.predict, split.X_test), repeats) for model in models
    )
    difference, task = np.mean(found != expected), f"{len(models[0].classes_)} labels"
    yield name, task, "around ours", fits[0], fits[1], difference
    yield name, f"{task}, predict", "around ours", seconds, their_seconds, difference


def comparisons(tasks: list[str], folder: Path | None, rows: int | None, repeats: int) -> Rows:
    sizes = SEARCHED_ROWS if folder else {"generated-narrow": 3600}
    for place, (name, size) in enumerate(sizes.items()):
        split = cases.load(name, folder, rows or size)
        for scaled in (task == "scaled" for task in tasks if task in TASKS[:2]):
            yield from searches(name, split, scaled, repeats)
        if "leave-one-out" in tasks and not place:
            yield from leave_one_out(name, split, repeats)
    if "labels" in tasks:
        name = "fashion" if folder and cases.FASHION.exists() else "generated-classes"
        yield from labels(name, cases.load(name, folder, rows or LABELLED_ROWS), repeats)


def main(arguments: list[str] | None = None) -> int:
    parser = parser_of("searches", __doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS, help="default: all")
    options, all_equal = parser.parse_args(arguments), True
    print(report.heading(COLUMNS))
    for *names, seconds, their_seconds, difference in comparisons(
        options.tasks, options.data, options.rows, options.repeats
    ):
        all_equal &= difference <= MOST_DIFFERENCE
        cells = f"{seconds:.3f}", f"{their_seconds:.3f}", f"{their_seconds / seconds:.1f}x"
        print(report.line(COLUMNS, *names, *cells, f"{difference:.4f}"), flush=True)
    return 0 if all_equal else 1


if __name__ == "__main__":
    raise SystemExit(main())
