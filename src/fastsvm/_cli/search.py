"""`fastsvm search`: the recipe of Hsu, Chang and Lin's guide, with the scaling inside the folds."""

from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from fastsvm import _devices, plot
from fastsvm._cli import calibration, flags, models, paths, verdicts
from fastsvm._cli.ranges import Ranges, range_lines
from fastsvm._files import replacing, writing
from fastsvm._svm.svc import NuSVC
from fastsvm._svm.svr import SVR
from fastsvm.io import read_data
from fastsvm.io._model_writer import model_lines
from fastsvm.model_selection import GridSearchCV
from fastsvm.plot._style import new_figure

_SPARSE = 0.25  # data with a smaller share of nonzero entries is kept sparse
_PICTURES = "png", "svg", "pdf"
_FLAGS = {"svm__C": "-c", "svm__nu": "-n", "svm__gamma": "-g", "svm__epsilon": "-p"}


def _unfitted_search(options: Namespace, X: Any, y: Any) -> GridSearchCV:
    model = models.unfitted(options, y).set_params(verbose=False)
    if not (is_classifier(model) or is_regressor(model)):
        raise ValueError("A one-class model has no score to search by.")
    if isinstance(model, NuSVC) and model.nu != NuSVC().nu:
        raise ValueError("-n cannot be set for nu-SVC, as it is searched for.")
    if is_classifier(model):
        model.probability = False  # until the refit
    is_sparse = X.nnz < _SPARSE * X.shape[0] * X.shape[1] and X.data.min(initial=0) >= 0
    lower = (0 if is_sparse else -1) if options.lower is None else options.lower
    search = GridSearchCV(
        Pipeline([("scale", Ranges(lower, options.upper)), ("svm", model)]),
        scoring="accuracy" if is_classifier(model) else "neg_mean_squared_error",
        n_jobs=options.threads,
        refit=False,
        cv=models.folds_for(model, options.folds, y),
        verbose=flags.shows_progress(options),
        error_score="raise",
    )
    if options.epsilon is not None:
        search._kept = ("epsilon",)
    elif "epsilon" in model.get_params():
        model.epsilon = SVR().epsilon
    return search


def _refitted(search: GridSearchCV, options: Namespace, X: Any, y: Any) -> Any:
    pipeline = search.estimator.set_params(**search.best_params_)
    scaled, model = pipeline[0].fit_transform(X), pipeline[1]
    if is_classifier(model):
        model.probability = bool(options.probability)
    calibration.complete(model.fit(scaled, y), scaled, y, options.probability)
    return pipeline


def run(options: Namespace) -> None:
    _devices.require(options.device)
    names = {
        "model": options.model or paths.default_name(options, ".model"),
        "ranges": options.ranges or paths.default_name(options, ".range"),
        "heat map": options.heat_map,
    }
    paths.refuse_overwriting([*names.values()], [options.training_file, options.test_file])
    kind = Path(options.heat_map or "").suffix[1:].lower()
    if options.heat_map and kind not in _PICTURES:
        raise ValueError(f"{options.heat_map} must end in .{', .'.join(_PICTURES)}.")
    figure = options.heat_map and new_figure()
    X, y = read_data(options.training_file, zero_based=options.zero_based)
    test = options.test_file and read_data(options.test_file, zero_based=options.zero_based)
    search = _unfitted_search(options, X, y)

    with ExitStack() as stack:  # first, so that a bad name costs no search
        files = [stack.enter_context(writing(names[name])) for name in ("model", "ranges")]
        picture = figure and stack.enter_context(replacing(options.heat_map))
        with models.blaming_folds():
            search.fit(X, y)
        pipeline = _refitted(search, options, X, y)
        files[0].writelines(model_lines(pipeline[1], options.zero_based))
        files[1].writelines(range_lines(pipeline[0], None, int(not options.zero_based)))
        if figure:
            ax = plot.search(search, ax=figure.subplots())
            for label in ax.xaxis.label, ax.yaxis.label:
                label.set_text(label.get_text().removeprefix("svm__"))
            figure.savefig(picture, format=kind, dpi=150)

    regresses, best = is_regressor(pipeline), dict(search.best_params_)
    if "svm__gamma" in best:
        best["svm__gamma"] = pipeline[1].gamma_  # a number, even where the default wins
    print("Best:", *(f"{flag} {best[name]!r}" for name, flag in _FLAGS.items() if name in best))
    if regresses:
        print(f"Cross Validation Mean squared error = {-search.best_score_:g}")
    else:
        print(f"Cross Validation Accuracy = {100 * search.best_score_:g}%")
    if test:
        print(verdicts.verdict(regresses, test[1], pipeline.predict(test[0])))
    if not options.quiet:
        print(*(f"Saved the {what} as {name}" for what, name in names.items() if name), sep="\n")
