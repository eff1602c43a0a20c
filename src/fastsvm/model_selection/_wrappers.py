"""Our estimators inside others: where they are, and what they are given to fit."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fastsvm._dlpack import is_foreign, on_host
from fastsvm._kernel_estimator import KernelEstimator
from fastsvm._linear.base import LinearMachine
from fastsvm._parameters import DEVICE
from fastsvm._validation import readable
from fastsvm.kernels._resolve import form_of

Machine = KernelEstimator | LinearMachine

_MOST_PROBLEMS = 64  # recorded fits; a wrapper that makes more is stopped there


def kernel_of(machine: Any) -> Any:
    return "linear" if isinstance(machine, LinearMachine) else machine.kernel


def last_step(estimator: Any) -> tuple[str, Any]:
    """A pipeline's last step, after its prefix. Not a subclass's, which may fit in its own way."""
    if type(estimator) is Pipeline and estimator.steps:
        return estimator.steps[-1][0] + "__", estimator.steps[-1][1]
    return "", estimator


def innermost(estimator: Any) -> tuple[str, Any]:
    """As `last_step`, through pipelines of any class that end in pipelines."""
    if not (isinstance(estimator, Pipeline) and estimator.steps):
        return "", estimator
    name, step = estimator.steps[-1]
    more, step = innermost(step)
    return f"{name}__{more}", step


def address(estimator: Any, name: str) -> str:
    """Without metadata routing, a pipeline takes a parameter of `fit` only by a step's name."""
    if get_config()["enable_metadata_routing"] or has_fit_parameter(estimator, name):
        return name
    return innermost(estimator)[0] + name


def nested(estimator: Any) -> dict[str, Any]:
    """It and all the estimators within it, by the prefixes of their parameters."""
    params = estimator.get_params().items()
    return {"": estimator} | {f"{name}__": part for name, part in params if hasattr(part, "fit")}


def readable_by(estimator: Any, X: Any, /, **others: Any) -> tuple[Any, dict[str, Any]]:
    """Brings foreign arrays to the host for our estimators. Any other's X stays as it was given."""
    if isinstance(estimator, KernelEstimator):
        X = readable(X, "X", form_of(estimator.kernel, estimator._bare_form))
    elif isinstance(estimator, LinearMachine):
        X = on_host(X, "X")
    if any(map(is_foreign, others.values())) and any(
        isinstance(part, Machine) for part in nested(estimator).values()
    ):
        others = {name: on_host(value, name) for name, value in others.items()}
    return X, others


def gpus_in(parts: Iterable[Any]) -> set[str]:
    """Those that some estimators of ours name."""
    names = (part.device for part in parts if isinstance(part, KernelEstimator))
    return {name for name in names if DEVICE.accepts(name)} - {"cpu"}


def machines_in(estimator: Any) -> dict[str, Any]:
    """Our classifiers and regressors, by prefix. A pipeline's last step has priority."""
    parts, last = nested(estimator), innermost(estimator)[0]
    frozen = tuple(prefix for prefix, part in parts.items() if isinstance(part, FrozenEstimator))
    machines = {
        prefix: part
        for prefix, part in parts.items()
        if isinstance(part, Machine)
        and (is_classifier(part) or is_regressor(part))
        and not prefix.startswith(frozen)
    }
    return {prefix: machines[prefix] for prefix in machines if prefix.startswith(last)} or machines


class FitArguments(NamedTuple):
    """The arguments of one call of a machine's `fit`."""

    X: Any
    y: Any
    weights: Any


@contextmanager
def intercepted(estimator: Any, prefix: str) -> Iterator[tuple[Any, list[FitArguments]]]:
    """A clone whose machine at `prefix` only adds what it is asked to fit to a list.

    So the wrapper itself transforms, resamples and routes, and nothing here imitates it. The list
    is emptied at the end, as the stand-in lives until the next garbage collection.
    """
    problems: list[FitArguments] = []
    stand_in = clone(nested(estimator)[prefix])

    @wraps(stand_in.fit)  # wrappers read the signature
    def record(X: Any, y: Any = None, sample_weight: Any = None, **_: Any) -> Any:
        if len(problems) == _MOST_PROBLEMS:
            raise RuntimeError("Enough fits have been seen.")
        problems.append(FitArguments(X, y, sample_weight))
        return stand_in

    stand_in.fit, stand_in.__sklearn_clone__ = record, lambda: stand_in
    whole = clone(estimator).set_params(**{prefix[:-2]: stand_in}) if prefix else stand_in
    try:
        yield whole, problems
    finally:
        problems.clear()
