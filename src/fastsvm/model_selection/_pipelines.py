"""A pipeline's last step, and a fold as that step gets it."""

from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fastsvm.model_selection._trials import Part, Trials, take_each


def last_step(estimator: Any) -> tuple[str, Any]:
    """The prefix of its parameters, and the estimator itself."""
    if type(estimator) is Pipeline and estimator.steps:
        return estimator.steps[-1][0] + "__", estimator.steps[-1][1]
    return "", estimator


def innermost(estimator: Any) -> tuple[str, Any]:
    """As `last_step`, through pipelines that end in pipelines."""
    prefix, step = last_step(estimator)
    more, step = innermost(step) if prefix else ("", step)
    return prefix + more, step


def address(estimator: Any, name: str) -> str:
    """Without metadata routing, a pipeline takes a parameter of `fit` only by a step's name."""
    return name if get_config()["enable_metadata_routing"] else innermost(estimator)[0] + name


class Prepared(NamedTuple):
    """A fold, after the steps that come before the machine."""

    steps: list[tuple[str, Any]]
    parts: tuple[Part, Part]
    weights: Any
    judged: Part  # the training rows by `transform`, which may differ from `fit_transform`


def _transformed(steps: list[tuple[str, Any]], part: Part) -> Part:
    for _, step in steps:  # a pipeline that ends in a stateless step never counts as fitted
        if step is not None and not isinstance(step, str):
            part = part._replace(X=step.transform(part.X))
    return part


def prepare(trials: Trials, estimator: Any, train: Any, test: Any) -> Prepared:
    prefix, given = last_step(estimator)[0], trials.parts(estimator, train, test)
    params = take_each(trials.fit_params, train, trials.folds.count)
    weights = params.pop(prefix + "sample_weight", None)
    if not prefix or len(estimator) == 1:
        return Prepared([], given, weights, given[0])
    earlier = clone(estimator[:-1])
    first = judged = given[0]._replace(X=earlier.fit_transform(given[0].X, given[0].y, **params))
    if trials.judges_train:
        judged = _transformed(earlier.steps, trials.parts(estimator, train, test)[0])
    return Prepared(earlier.steps, (first, _transformed(earlier.steps, given[1])), weights, judged)
