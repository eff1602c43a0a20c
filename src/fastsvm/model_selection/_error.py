"""An estimate of prediction error from held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn import model_selection as theirs
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from fastsvm import _parameters as rules
from fastsvm._native import Floats
from fastsvm._targets import check_sample_weight
from fastsvm.model_selection._folds import WholeGroups, make_folds
from fastsvm.model_selection._plan import is_ours, refuse_early
from fastsvm.model_selection._running import Runner, warn_once
from fastsvm.model_selection._search import Search
from fastsvm.model_selection._trials import Part, Trials, row_losses
from fastsvm.model_selection._watching import progress
from fastsvm.model_selection._wrappers import address, innermost, last_step, readable_by


@dataclass(frozen=True, eq=False)
class ErrorEstimate:
    """What `cv_error` found.

    Attributes
    ----------
    error : float
        The mean loss over all held-out predictions, by their rows' weights.
    std_error : float
        The sample deviation of the rows' mean losses, over the root of how many rows were held
        out. It ignores the dependence between folds. NaN for one row.
    fold_errors : ndarray of shape (n_splits,)
        The mean loss of each split.
    predictions : ndarray or None
        In the order of the rows, if each was held out once.
    """

    error: float
    std_error: float
    fold_errors: Floats = field(repr=False)
    predictions: NDArray[Any] | None = field(repr=False)


def _collect(method: str, classes: NDArray[Any] | None, model: Any, part: Part) -> NDArray[Any]:
    """The model's outputs, with a column for each of `classes` even if its fold lacks one."""
    values = np.asarray(getattr(model, method)(part.X))
    if classes is None or len(model.classes_) == len(classes):
        return values
    if method == "decision_function":
        raise ValueError(
            f"A fold trains on {len(model.classes_)} of the {len(classes)} classes, so its "
            "decision values do not match the others'. Stratify, or drop classes of one row."
        )
    wider = np.full((len(values), len(classes)), 0.0 if method == "predict_proba" else -np.inf)
    wider[:, np.searchsorted(classes, model.classes_)] = values
    return wider


def _each_row(predictions: NDArray[Any]) -> list[NDArray[Any]]:
    return list(predictions[:, None])


def _default_loss(estimator: Any, y: Any, method: str) -> Callable[[Any, Any], Any]:
    has_targets = y is not None and (is_classifier(estimator) or is_regressor(estimator))
    if method != "predict" or not has_targets:
        raise ValueError(
            "cv_error needs a loss, f(y_true, y_pred), unless it is to compare a classifier's or a "
            "regressor's predict with y."
        )
    return partial(row_losses, "zero-one" if is_classifier(estimator) else "squared")


def _equipped(estimator: Any, groups: Any, weights: Any) -> tuple[Any, dict[str, Any]]:
    """The estimator and its `fit` parameters. A search gets the groups, to keep them whole too."""
    params, (prefix, last) = {}, innermost(estimator)
    searches = isinstance(last, theirs.GridSearchCV.__base__)
    if searches and groups is not None:
        splitter = WholeGroups(last.cv, is_classifier(last))
        estimator = clone(estimator).set_params(**{prefix + "cv": splitter})
        params[address(estimator, "groups")] = groups
    if weights is not None and get_config()["enable_metadata_routing"]:
        router = MetadataRouter(owner="cv_error").add(
            estimator=estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit")
        )
        params |= router.route_params(caller="fit", params={"sample_weight": weights}).estimator.fit
    elif weights is not None:
        by_name = searches and not isinstance(last, Search)
        name = address(last.estimator, "sample_weight") if by_name else "sample_weight"
        params[address(estimator, name)] = weights
    return estimator, params


def _standard_error(rows: NDArray[np.intp], losses: Floats, weights: Floats) -> float:
    times = np.bincount(rows, minlength=len(weights))
    seen = (times > 0) & (weights > 0)
    if (count := np.count_nonzero(seen)) < 2:
        return np.nan
    means, shares = np.bincount(rows, losses, len(weights))[seen] / times[seen], weights[seen]
    shares = shares / shares.sum()
    return float(np.hypot.reduce(shares * (means - shares @ means)) * (count / (count - 1)) ** 0.5)


def cv_error(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    loss: Callable[[Any, Any], ArrayLike] | None = None,
    method: str = "predict",
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> ErrorEstimate:
    """Estimate an estimator's prediction error, from clones that are fitted without some rows.

    Parameters
    ----------
    estimator : estimator
        Any of scikit-learn's kind. For a search, this is nested cross-validation.
    X, y : array-like
        The rows and their targets, as the estimator takes them.
    cv : int, splitter or iterable of splits, default=10
        An integer gives scikit-learn's folds, or with `groups`, folds that keep those whole.
    loss : callable, default=None
        `loss(y_true, y_pred)` returns one loss a row. None is zero-one loss for a classifier, and
        squared error for a regressor.
    method : str, default="predict"
        What to collect from each model. Any other needs a `loss`.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group are never on both sides of a split, nor of a search's own.
    sample_weight : array-like of shape (n_samples,), default=None
        For the losses and the fits: in a pipeline, its last step's, or under metadata routing,
        those that request it.
    n_jobs : int, default=None
        Cores; None and -1 are all that the process may use. Never changes the result.

    Returns
    -------
    ErrorEstimate
        `error`, the mean loss; its `std_error`; `fold_errors`, one a split; and `predictions`, in
        the order of the rows if each was held out once, and else None.
    """
    rules.check(estimator, rules.ESTIMATOR, "The 'estimator' of cv_error")
    rules.check(loss, rules.NONE.otherwise(rules.CALLABLE), "The 'loss' of cv_error")
    rules.check(n_jobs, rules.N_JOBS, "The 'n_jobs' of cv_error")
    if not (isinstance(method, str) and hasattr(estimator, method)):
        raise ValueError(f"{type(estimator).__name__} has no method {method!r} to collect.")
    measure, classifier = loss or _default_loss(estimator, y, method), is_classifier(estimator)
    X, given = readable_by(estimator, X, y=y, groups=groups)
    X, y, groups = indexable(X, given["y"], given["groups"])
    refuse_early(estimator, y)
    folds = make_folds(cv, X, y, classifier, **{} if groups is None else {"groups": groups})
    weights = check_sample_weight(sample_weight, folds.count)
    by_class = method in ("predict_proba", "predict_log_proba", "decision_function")
    has_columns = by_class and classifier and np.ndim(y) == 1
    scorer = partial(_collect, method, np.unique(y) if has_columns else None)
    estimator, params = _equipped(estimator, groups, None if sample_weight is None else weights)
    trials = Trials(estimator, [{}], X, y, params, folds, scorer)
    trials.shortcut = _each_row if method == "predict" else None

    verbose = is_ours(svm := last_step(estimator)[1]) and bool(svm.verbose)
    with progress(verbose) as bar:
        outcomes = Runner(n_jobs, bar)(trials, {0: {*range(len(folds.tests))}})
    warn_once(outcomes, stacklevel=2)
    predictions = np.concatenate([outcome.test for outcome in outcomes])
    rows = np.concatenate(folds.tests)
    losses = np.asarray(measure(None if y is None else np.asarray(y)[rows], predictions))
    if losses.shape != rows.shape or losses.dtype.kind not in "biuf":
        raise ValueError(
            f"loss must return one number a row, but for {len(rows)} rows it gave "
            f"{losses.dtype} of shape {losses.shape}. A mean, such as accuracy_score, is no loss."
        )
    own = weights[rows] / weights.max()
    losses = np.where(own > 0, losses, 0.0)
    owners = np.repeat(np.arange(len(folds.tests)), list(map(len, folds.tests)))
    with np.errstate(invalid="ignore"):  # rows that all have weight 0, or infinite losses
        return ErrorEstimate(
            float(own @ losses / own.sum()),
            _standard_error(rows, losses, weights / weights.max()),
            np.bincount(owners, own * losses) / np.bincount(owners, own),
            predictions[np.argsort(rows)] if folds.is_partition else None,
        )
