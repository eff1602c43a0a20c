"""What pruning saves, and what it costs in the winner's score on test rows."""

import timeit
from typing import Any

import numpy as np

import fastsvm
from bench import cases, report, searches
from bench.flags import parser_of
from fastsvm.model_selection import GridSearchCV

COLUMNS = ("case", "fits left", "full s", "pruned s", "test score", "pruned", "loss")
REAL = "spambase magic letter shuttle ijcnn1 cod-rna covtype-50k usps a9a w8a cadata abalone"
GENERATED = "generated-narrow generated-classes"
ROWS, MOST_MEAN_LOSS = 2500, 0.003


def measure(name: str, split: cases.Split, **options: Any) -> tuple[Any, float, float]:
    search = GridSearchCV(getattr(fastsvm, cases.CASES[name].estimator)(), **options)
    seconds = timeit.timeit(lambda: search.fit(split.X, split.y), number=1)
    return search, seconds, search.score(split.X_test, split.y_test)


def main(arguments: list[str] | None = None) -> int:
    parser = parser_of("pruning", __doc__)
    parser.add_argument("--own-grid", action="store_true", help="let the search pick its grid")
    options, losses = parser.parse_args(arguments), []
    grid = None if options.own_grid else searches.GRID
    print(report.heading(COLUMNS))
    for name in (REAL if options.data else GENERATED).split():
        split = cases.load(name, options.data, options.rows or ROWS)
        (full, slow, best), (pruned, fast, score) = (
            measure(name, split, param_grid=grid, prune=prune) for prune in (False, True)
        )
        fits, all_fits = (
            sum(np.isfinite(one.cv_results_[f"split{fold}_test_score"]).sum() for fold in range(5))
            for one in (pruned, full)
        )
        losses.append(best - score)
        cells = f"{slow:.2f}", f"{fast:.2f}", f"{best:.4f}", f"{score:.4f}", f"{losses[-1]:+.4f}"
        print(report.line(COLUMNS, name, f"{fits / all_fits:.0%}", *cells), flush=True)
    print(f"\nThe mean loss is {np.mean(losses):+.4f}.")
    return 0 if np.mean(losses) <= MOST_MEAN_LOSS else 1


if __name__ == "__main__":
    raise SystemExit(main())
