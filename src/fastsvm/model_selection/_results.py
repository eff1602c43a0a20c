"""A search's outcomes, as scikit-learn's `cv_results_`."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from fastsvm.model_selection._trials import Failed, Outcome
from fastsvm.model_selection._watching import STACK

_STACK = STACK + 2  # from `_report_failures`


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


def _summary(name: str, table: Any, was_run: Any) -> dict[str, Any]:
    with np.errstate(invalid="ignore"):
        counts = was_run.sum(axis=1)
        means = np.where(was_run, table, 0).sum(axis=1) / counts
        deviations = np.sqrt(
            (np.where(was_run, table - means[:, None], 0) ** 2).sum(axis=1) / counts
        )
    return {f"mean_{name}": means, f"std_{name}": deviations}


def _ranks(means: Any, is_pruned: Any) -> Any:
    """Those that were pruned share the last."""
    ranks = np.full(len(means), np.count_nonzero(~is_pruned) + 1, np.int32)
    whole = means[~is_pruned]
    ranks[~is_pruned] = rankdata(-np.where(np.isnan(whole), -np.inf, whole), method="min")
    return ranks


def without_partial_means(results: dict[str, Any]) -> dict[str, Any]:
    """For a function that picks the winner: a pruned candidate's means are the worst there are."""
    means = [name for name in results if name.startswith("mean_test_") and "pruned" in results]
    worst = {name: np.where(results["pruned"], -np.inf, results[name]) for name in means}
    return results | worst if worst else results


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
    prunes: bool,
) -> dict[str, Any]:
    _report_failures([outcome for outcome in outcomes if not outcome.is_pruned], error_score)
    was_run = ~np.reshape([outcome.is_pruned for outcome in outcomes], (len(candidates), -1))
    is_pruned = ~was_run.all(axis=1)

    blank = np.nan if error_score == "raise" else error_score

    def table(values: list[Any]) -> Any:
        numbers = [
            blank if value is None or isinstance(value, Failed) else value for value in values
        ]
        return np.where(was_run, np.array(numbers, float).reshape(was_run.shape), np.nan)

    results: dict[str, Any] = {}
    for name in "fit_time", "score_time":
        results |= _summary(name, table([getattr(outcome, name) for outcome in outcomes]), was_run)
    for name in dict.fromkeys(name for params in candidates for name in params):
        results[f"param_{name}"] = _parameter_column(candidates, name)
    results |= {"params": candidates} | ({"pruned": is_pruned} if prunes else {})
    for metric in names:
        for side in sides:
            entries, name = [getattr(outcome, side) for outcome in outcomes], f"{side}_{metric}"
            scores = table([each[metric] if isinstance(each, dict) else each for each in entries])
            results |= {f"split{fold}_{name}": column for fold, column in enumerate(scores.T)}
            results |= _summary(name, scores, was_run)
            means = results[f"mean_{name}"]
            if not np.isfinite(means[was_run.any(axis=1)]).all():
                message = f"One or more of the {side} scores are non-finite: {means}"
                warnings.warn(message, stacklevel=_STACK - 1)
            if side == "test":
                results[f"rank_{name}"] = _ranks(means, is_pruned)
    return results
