"""What `probability=True` and a tight `tol` cost beside a plain fit, with nothing else running."""

import timeit
import warnings
from functools import partial
from typing import Any

from sklearn import svm
from sklearn.metrics import log_loss

from bench import cases, report
from bench.contenders import PEER_CACHE
from bench.flags import parser_of
from fastsvm import SVC

COLUMNS = ("case", "fit s", "tol=1e-9", "probability", "log loss", "LIBSVM's", "difference")
DEFAULT_CASES = ["spambase", "magic", "letter-binary", "letter", "shuttle", "ijcnn1", "usps"]
PROBABILITY = {"probability": True, "random_state": 0}


def measure(name: str, split: cases.Split, repeats: int) -> list[str]:
    X, y, X_test, y_test = split
    params: dict[str, Any] = cases.CASES[name].params
    models = [SVC(**params | more) for more in ({}, {"tol": 1e-9}, PROBABILITY)]
    # In turns, so that a slow spell of the machine falls on all alike.
    times = [
        [timeit.timeit(partial(model.fit, X, y), number=1) for model in models]
        for _ in range(repeats)
    ]
    plain, tight, calibrated = map(min, zip(*times, strict=True))
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        theirs = svm.SVC(**params | PROBABILITY | PEER_CACHE).fit(X, y)
    our_loss, their_loss = (
        log_loss(y_test, model.predict_proba(X_test), labels=model.classes_)
        for model in (models[-1], theirs)
    )
    return [
        f"{plain:.3f}",
        f"{tight / plain:.1f}x",
        f"{calibrated / plain:.1f}x",
        f"{our_loss:.4f}",
        f"{their_loss:.4f}",
        f"{our_loss / their_loss - 1:+.1%}",
    ]


def main(arguments: list[str] | None = None) -> None:
    parser = parser_of("options", __doc__)
    parser.add_argument("cases", nargs="*", help=f"of SVC; default: {' '.join(DEFAULT_CASES)}")
    options = parser.parse_args(arguments)
    print(report.heading(COLUMNS))
    for name in options.cases or (DEFAULT_CASES if options.data else cases.GENERATED):
        if name not in cases.CASES or cases.CASES[name].estimator != "SVC":
            parser.error(f"{name} is not a case of SVC")
        split = cases.load(name, options.data, options.rows)
        print(report.line(COLUMNS, name, *measure(name, split, options.repeats)), flush=True)


if __name__ == "__main__":
    main()
