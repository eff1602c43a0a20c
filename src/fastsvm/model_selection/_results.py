"""A search's outcomes, as scikit-learn's `cv_results_`."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from fastsvm.model_selection._trials import Failed, Outcome

_STACK = 4  # to the caller of `fit`


def _report_failures(outcomes: list[Outcome], error_score: Any) -> None:
    if failures := Counter(outcome.failure for outcome in outcomes if outcome.failure):
        count = failures.total()
        details = "".join(
            f"\n{times} fits failed with:\n{text}" for text, times in failures.items()
        )
        if count == len(outcomes):
            raise ValueError(
                f"All the {count} fits failed. error_score='raise' shows the first.{details}"
            )
        warnings.warn(
            f"{count} fits failed out of a total of {len(outcomes)}, and have the score "
            f"{error_score}.{details}",
            FitFailedWarning,
            stacklevel=_STACK,
        )
    for text in {text for outcome in outcomes for text in outcome.failed_scores}:
        warnings.warn(f"Scoring failed, and the score is {error_score}:\n{text}", stacklevel=_STACK)


def _parameter_column(candidates: list[dict[str, Any]], name: str) -> Any:
    given = [params[name] for params in candidates if name in params]
    numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in given)
    values = np.zeros(len(candidates), np.array(given).dtype if numeric else object)
    column: Any = np.ma.MaskedArray(values, np.ones(len(values), bool))
    for place, params in enumerate(candidates):
        if name in params:
            column.data[place], column.mask[place] = params[name], False
    return column


def _summary(name: str, table: Any) -> dict[str, Any]:
    with np.errstate(invalid="ignore"):
        return {f"mean_{name}": table.mean(axis=1), f"std_{name}": table.std(axis=1)}


def metric_names(outcomes: list[Outcome]) -> list[str] | None:
    """None for one scorer."""
    names = (list(outcome.test) for outcome in outcomes if isinstance(outcome.test, dict))
    return next(names, None)


def tabulate(
    outcomes: list[Outcome],
    candidates: list[dict[str, Any]],
    names: list[str],
    sides: list[str],
    error_score: Any,
) -> dict[str, Any]:
    _report_failures(outcomes, error_score)

    def table(values: list[Any]) -> Any:
        numbers = [
            error_score if value is None or isinstance(value, Failed) else value for value in values
        ]
        return np.array(numbers, float).reshape(len(candidates), -1)

    results: dict[str, Any] = {}
    for name in "fit_time", "score_time":
        results |= _summary(name, table([getattr(outcome, name) for outcome in outcomes]))
    for name in dict.fromkeys(name for params in candidates for name in params):
        results[f"param_{name}"] = _parameter_column(candidates, name)
    results["params"] = candidates
    for metric in names:
        for side in sides:
            entries, name = [getattr(outcome, side) for outcome in outcomes], f"{side}_{metric}"
            scores = table([each[metric] if isinstance(each, dict) else each for each in entries])
            results |= {f"split{fold}_{name}": column for fold, column in enumerate(scores.T)}
            results |= _summary(name, scores)
            means = results[f"mean_{name}"]
            if not np.isfinite(means).all():
                message = f"One or more of the {side} scores are non-finite: {means}"
                warnings.warn(message, stacklevel=_STACK - 1)
            if side == "test":
                ranks = rankdata(-np.where(np.isnan(means), -np.inf, means), method="min")
                results[f"rank_{name}"] = ranks.astype(np.int32)
    return results
