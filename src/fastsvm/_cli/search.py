"""`fastsvm search`: the recipe of Hsu, Chang and Lin's guide, with the scaling inside the folds."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline

from fastsvm import _devices, plot
from fastsvm._cli import flags, folds, paths, verdicts
from fastsvm._cli.calibration import fit_for_file
from fastsvm._cli.data import Data, first_index, new_table, read_training
from fastsvm._cli.predict import predicted
from fastsvm._cli.training import Recipe, recipe_of
from fastsvm._csr import Csr, in_scipy
from fastsvm._files import replacing, writing
from fastsvm._svm.svc import NuSVC
from fastsvm._svm.svr import SVR
from fastsvm.io._lines import NOTE, read_labelled
from fastsvm.io._model_writer import model_lines
from fastsvm.io._models import MACHINES
from fastsvm.io._plain import CLASSIFIERS, KERNELS, KINDS, REGRESSORS
from fastsvm.io._ranges import Ranges, check_limits
from fastsvm.kernels import _resolve
from fastsvm.model_selection import GridSearchCV, KFold
from fastsvm.plot._style import new_figure

_SPARSE = 0.25  # data with a smaller share of nonzero entries is kept sparse
_PICTURES = "png", "svg", "pdf"
_FLAGS = {"C": "-c", "nu": "-n", "gamma": "-g", "epsilon": "-p"}


class _Learner:
    """Holds the function that learns a scaling, so that a clone of its step copies no data."""

    def __init__(self, learn: Callable[[Any], Any]) -> None:
        self.learn = learn

    def __sklearn_clone__(self) -> Self:
        return self


class _Scaling(TransformerMixin, BaseEstimator):
    """Ranges, or a table's encoding, as a pipeline's step."""

    def __init__(self, learner: _Learner) -> None:
        self.learner = learner

    def fit(self, X: Any, y: Any = None) -> Self:
        self.learned_ = self.learner.learn(X)
        return self

    def transform(self, X: Any) -> Any:
        return in_scipy(self.learned_.transform(X))


def _learner(options: Namespace, data: Data) -> _Learner:
    X, lower = data.X, options.lower
    if lower is None:
        is_sparse = not data.columns and X.nnz < _SPARSE * X.shape[0] * X.shape[1]
        lower = 0 if is_sparse and X.data.min(initial=0) >= 0 else -1
    check_limits(lower, options.upper)
    learn = data.encoder if data.columns else Ranges.of
    return _Learner(partial(learn, lower=lower, upper=options.upper))


def _unfitted_search(options: Namespace, recipe: Recipe, data: Data) -> GridSearchCV:
    if recipe.kind in CLASSIFIERS and not np.ptp(data.y):
        path = options.training_file
        raise ValueError(f"{path} has only one class, so there is nothing to search for.")
    if recipe.kind == "nu_svc" and recipe.nu != NuSVC().nu:
        raise ValueError("-n cannot be set for nu-SVC, as it is searched for.")
    model = MACHINES[recipe.kind]()
    given = vars(options) | {
        "kernel": KERNELS[recipe.kernel.name][0],
        "shrinking": bool(options.shrinking),
        "probability": False,  # until the refit
        "n_jobs": options.threads,
        "epsilon": recipe.epsilon,
        "class_weight": recipe.class_weights or None,
    }
    model.set_params(**{name: given[name] for name in given.keys() & model.get_params()})
    count, stratify = folds.plan(recipe.kind, options.folds, data.y)
    search = GridSearchCV(
        Pipeline([("scale", _Scaling(_learner(options, data))), ("svm", model)]),
        scoring="accuracy" if recipe.kind in CLASSIFIERS else "neg_mean_squared_error",
        n_jobs=options.threads,
        refit=False,
        cv=KFold(count, stratify=stratify),
        verbose=flags.shows_progress(options),
        error_score="raise",
    )
    if options.epsilon is not None:
        search._kept = ("epsilon",)
    return search


def _best(search: GridSearchCV, recipe: Recipe, X: Csr) -> tuple[Recipe, dict[str, float]]:
    """Also gives what was searched for, with gamma as a number even where the default wins."""
    best = {name.removeprefix("svm__"): value for name, value in search.best_params_.items()}
    given = search.estimator[1].get_params() | best
    weights, threads = np.ones(X.shape[0]), recipe.settings.threads
    _, gamma = _resolve.resolve(given["kernel"], in_scipy(X), None, weights, threads, given)
    best = {name: gamma if name == "gamma" else best[name] for name in _FLAGS if name in best}
    values: Any = {name: float(value) for name, value in best.items() if name != "gamma"}
    return recipe._replace(kernel=recipe.kernel._replace(gamma=gamma), **values), best


def _file_names(options: Namespace) -> dict[str, str]:
    if options.target and options.ranges:
        raise ValueError("A table's model holds its own ranges, so --ranges has no use.")
    names = {"model": options.model or paths.default_name(options, ".model")}
    if not options.target:
        names["ranges"] = options.ranges or paths.default_name(options, ".range")
    if options.heat_map:
        names["heat map"] = options.heat_map
    paths.refuse_overwriting([*names.values()], [options.training_file, options.test_file])
    return names


def _draw(search: GridSearchCV, figure: Any, picture: Path) -> None:
    ax = plot.search(search, ax=figure.subplots())
    for label in ax.xaxis.label, ax.yaxis.label:
        label.set_text(label.get_text().removeprefix("svm__"))
    figure.savefig(picture, format=picture.suffix[1:].lower(), dpi=150)


def _test_rows(options: Namespace, data: Data, scaling: Any) -> tuple[Csr, Any]:
    if not data.columns:
        X, y = read_labelled(options.test_file, first_index(options))
        return scaling.transform(X), y
    layout = data.layout(options.target, scaling)
    X, truth = new_table(options.test_file, options, layout, options.target)
    if truth is None:
        raise ValueError(f"{options.test_file} has no values for {options.target!r} to test by.")
    return X, truth


def _describe(data: Data) -> str:
    kinds = [column.kind for column in data.columns]
    words = {"number": "of numbers", "time": "of times", "category": "of categories"}
    counts = ", ".join(f"{kinds.count(kind)} {words[kind]}" for kind in words if kind in kinds)
    classes = f" in {len(data.labels):,} classes" * bool(data.labels)
    return f"Read {len(data.y):,} rows{classes}, with columns: {counts}"


def run(options: Namespace) -> None:
    _devices.require(options.device)
    if (kind := KINDS[options.svm_type]) == "one_class":
        raise ValueError("A one-class model has no score to search by.")
    if options.heat_map and Path(options.heat_map).suffix[1:].lower() not in _PICTURES:
        raise ValueError(f"{options.heat_map} must end in .{', .'.join(_PICTURES)}.")
    figure = options.heat_map and new_figure()
    names, epsilon = _file_names(options), options.epsilon
    data = read_training(options, kind)
    recipe = recipe_of(options, data, 0, 1, SVR().epsilon if epsilon is None else epsilon)
    search = _unfitted_search(options, recipe, data)
    scaling = search.estimator[0].learner.learn(data.X)  # of all rows, for the refit alone
    X, test = scaling.transform(data.X), options.test_file and _test_rows(options, data, scaling)

    with ExitStack() as stack:  # first, so that a bad name costs no search
        file = stack.enter_context(writing(names["model"]))
        if not data.columns:
            ranges = [*scaling.lines(first_index(options))]
            stack.enter_context(writing(names["ranges"])).writelines(ranges)
        picture = figure and stack.enter_context(replacing(options.heat_map))
        with folds.blaming_folds(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")  # as `plan` has said
            search.fit(in_scipy(data.X), data.y)
        recipe, best = _best(search, recipe, X)
        svm = fit_for_file(recipe, X, data.y).svm
        if data.columns:
            file.writelines([data.layout(options.target, scaling).line(), *model_lines(svm)])
        else:
            file.writelines(model_lines(svm, first_index(options)))
            file.writelines(NOTE + line for line in ranges)
        if figure:
            _draw(search, figure, picture)

    if data.columns and not options.quiet:
        print(_describe(data))
    print("Best:", *(f"{_FLAGS[name]} {value!r}" for name, value in best.items()))
    if kind in REGRESSORS:
        print(f"Cross Validation Mean squared error = {-search.best_score_:g}")
    else:
        print(f"Cross Validation Accuracy = {100 * search.best_score_:g}%")
    if test:
        labels, _ = predicted(svm, test[0], options, recipe.device)
        print(verdicts.verdict(kind in REGRESSORS, test[1], labels))
    if not options.quiet:
        print(*(f"Saved the {what} as {name}" for what, name in names.items()), sep="\n")
