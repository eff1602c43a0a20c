"""A fold as a pipeline's last step gets it."""

from typing import Any, NamedTuple

from fastsvm.model_selection._trials import Part, Trials
from fastsvm.model_selection._wrappers import intercepted, last_step


class Prepared(NamedTuple):
    """A fold, after the steps that come before the machine."""

    steps: list[tuple[str, Any]]
    parts: tuple[Part, Part]
    weights: Any
    transformed: Part  # the training rows by `transform`, which may differ from `fit_transform`


def _transformed(steps: list[tuple[str, Any]], part: Part) -> Part:
    for _, step in steps:  # a pipeline that ends in a stateless step never counts as fitted
        if step is not None and not isinstance(step, str):
            part = part._replace(X=step.transform(part.X))
    return part


def prepare(trials: Trials, estimator: Any, train: Any, test: Any) -> Prepared:
    """The pipeline's own `fit` runs the steps, so its parameters mean what scikit-learn says."""
    prefix, (first, second) = last_step(estimator)[0], trials.parts(estimator, train, test)
    if not prefix:
        return Prepared([], (first, second), trials.params_for(train).get("sample_weight"), first)
    with trials.turn(estimator), intercepted(estimator, prefix) as (pipeline, problems):
        trials.fit(pipeline, first)
        ((X, _, weights),), steps = problems, pipeline.steps[:-1]
        first = transformed = first._replace(X=X)
        second = _transformed(steps, second)
        if trials.scores_train:
            transformed = _transformed(steps, trials.parts(estimator, train, test)[0])
    return Prepared(steps, (first, second), weights, transformed)
