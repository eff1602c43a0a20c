"""Time a grid search and leave-one-out against scikit-learn's, on the same folds."""

import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import model_selection as theirs
from sklearn import svm
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from bench import cases, report
from bench.flags import parser_of
from bench.worker import best_time
from fastsvm import SVC
from fastsvm import model_selection as ours

COLUMNS = ("case", "peer", "fastsvm s", "its s", "ratio", "difference")
GRID = {"C": 2.0 ** np.arange(-3, 12, 2), "gamma": 2.0 ** np.arange(-13, 0, 2)}
LEFT_OUT_ROWS, TIME_LIMIT = 1500, 1200
MOST_DIFFERENCE = 0.005  # of a mean accuracy, or of the labels: rows within tol of the boundary
Task = Callable[[], Any]


def search(module: Any, make: Any, scaled: bool, X: Any, y: Any) -> Any:
    model = Pipeline([("scale", StandardScaler()), ("svc", make())]) if scaled else make()
    grid = {"svc__" * scaled + name: values for name, values in GRID.items()}
    return module.GridSearchCV(model, grid, n_jobs=-1).fit(X, y).cv_results_["mean_test_score"]


def our_labels(params: dict[str, Any], X: Any, y: Any) -> Any:
    return ours.cv_error(SVC(**params), X, y, cv=ours.LeaveOneOut()).predictions


def their_labels(params: dict[str, Any], X: Any, y: Any) -> Any:
    return theirs.cross_val_predict(svm.SVC(**params), X, y, cv=theirs.LeaveOneOut(), n_jobs=-1)


def comparisons(
    params: dict[str, Any], X: Any, y: Any
) -> Iterator[tuple[str, Task, dict[str, Task]]]:
    for name, scaled in ("search", False), ("search, scaled", True):
        peers = {"scikit-learn": svm.SVC} | ({} if scaled else {"around ours": SVC})
        tasks: dict[str, Task] = {
            peer: partial(search, theirs, make, scaled, X, y) for peer, make in peers.items()
        }
        yield name, partial(search, ours, SVC, scaled, X, y), tasks
    data = params, X[:LEFT_OUT_ROWS], y[:LEFT_OUT_ROWS]
    yield (
        "leave-one-out",
        partial(our_labels, *data),
        {"scikit-learn": partial(their_labels, *data)},
    )


def measure(task: Task, repeats: int) -> tuple[float, Any]:
    start = timeit.default_timer()
    answer = task()
    return best_time(task, timeit.default_timer() - start, repeats, TIME_LIMIT), answer


def main(arguments: list[str] | None = None) -> int:
    parser = parser_of("searches", __doc__)
    parser.set_defaults(rows=3600)
    options = parser.parse_args(arguments)
    case = "spambase" if options.data else "generated-narrow"
    X, y, _, _ = cases.load(case, options.data, options.rows)

    all_equal = True
    print(report.heading(COLUMNS))
    for name, task, peers in comparisons(cases.CASES[case].params, X, y):
        seconds, answer = measure(task, options.repeats)
        for peer, their_task in peers.items():
            their_seconds, expected = measure(their_task, options.repeats)
            difference = (
                np.mean(answer != expected)
                if name == "leave-one-out"
                else np.abs(answer - expected).max()
            )
            all_equal &= difference <= MOST_DIFFERENCE
            cells = f"{seconds:.3f}", f"{their_seconds:.3f}", f"{their_seconds / seconds:.1f}x"
            print(report.line(COLUMNS, name, peer, *cells, f"{difference:.4f}"), flush=True)
    return 0 if all_equal else 1


if __name__ == "__main__":
    raise SystemExit(main())
