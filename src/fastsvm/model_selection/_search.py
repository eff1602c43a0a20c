"""An exhaustive search over parameters."""

import time
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn import model_selection as theirs
from sklearn.base import is_classifier
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from fastsvm import _parameters as rules
from fastsvm._estimator import Estimator
from fastsvm._parameters import Rule, parameter, with_parameters
from fastsvm.model_selection._exploring import explore
from fastsvm.model_selection._folds import make_folds
from fastsvm.model_selection._plan import candidates_of, grid_of, refuse_early
from fastsvm.model_selection._results import metric_names, tabulate
from fastsvm.model_selection._running import progress, run_trials, warn_once
from fastsvm.model_selection._scoring import Scoring
from fastsvm.model_selection._splitters import KFold
from fastsvm.model_selection._trials import Trials
from fastsvm.model_selection._wrappers import address, readable_by

_GRID = Rule(
    "None, a dict or a list of dicts", lambda grid: isinstance(grid, dict | list | tuple | None)
)
_REFIT = Rule(
    "a boolean, a scorer's name or a callable",
    lambda value: isinstance(value, bool | np.bool_ | str) or callable(value),
)
_PRE_DISPATCH = Rule("an integer or a string", lambda value: isinstance(value, Integral | str))
_ERROR_SCORE = rules.one_of("raise").otherwise(rules.number("a number", lambda value: True))
_CHECKED_LATER = Rule("anything", lambda value: True)  # by scikit-learn, when it is used


@with_parameters
class GridSearchCV(Estimator, theirs.GridSearchCV):
    """scikit-learn's `GridSearchCV`, which shares work between the fits of fastsvm's SVMs.

    It works for any estimator, and has the same attributes and methods. For one of fastsvm's SVMs,
    alone or ending a `Pipeline`, earlier steps are fitted once a fold, kernel values serve every C
    and where possible every fold, and inside a fold each C starts from the last.

    Parameters
    ----------
    param_grid : dict or list of dicts, default=None
        None tunes fastsvm's classifier or regressor, alone or inside any other estimator. It tries
        the estimator as given and a grid that suits the data, and goes on past an edge that wins.
    n_jobs : int, default=None
        Cores; None and -1 are all that the process may use, or all the workers of a joblib
        backend. Never changes the results.
    cv : int, splitter or iterable of splits, default=None
        An integer, or None for 5, gives scikit-learn's folds, or with `groups`, folds that keep
        those whole.
    verbose : int, default=0
        Whether to show a progress bar.
    estimator, scoring, refit, pre_dispatch, error_score, return_train_score
        As in scikit-learn.

    Attributes
    ----------
    param_grid_ : dict or list of dicts
        The grid that was searched.
    cv_results_, best_estimator_, best_score_, best_params_, best_index_, scorer_, n_splits_
        As in scikit-learn, as are `refit_time_`, `multimetric_` and the rest.
    """

    __module__ = "fastsvm.model_selection"
    _kept = tuple[str, ...]()  # parameters that the default grid must not tune

    estimator: Any = parameter(rules.ESTIMATOR, kw_only=False)
    param_grid: Any = parameter(_GRID, default=None, kw_only=False)
    scoring: Any = parameter(_CHECKED_LATER, default=None)
    n_jobs: int | None = parameter(rules.N_JOBS, default=None)
    refit: Any = parameter(_REFIT, default=True)
    cv: Any = parameter(_CHECKED_LATER, default=None)
    verbose: int = parameter(rules.BOOLEAN.otherwise(rules.NATURAL), default=0)
    pre_dispatch: int | str = parameter(_PRE_DISPATCH, default="2*n_jobs")
    error_score: float | str = parameter(_ERROR_SCORE, default=np.nan)
    return_train_score: bool = parameter(rules.BOOLEAN, default=False)

    def get_metadata_routing(self) -> MetadataRouter:
        """As scikit-learn's, and an integer `cv` asks for groups too."""
        router = super().get_metadata_routing()
        if self.cv is None or isinstance(self.cv, Integral):
            router.add(
                splitter=KFold(), method_mapping=MethodMapping().add(caller="fit", callee="split")
            )
        return router

    def _route(self, params: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        """The parameters for the estimator, for the splitter and for the scorers."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            parts = routed.estimator.fit, routed.splitter.split, routed.scorer.score
            return tuple(map(dict, parts))
        given = {name: value for name, value in params.items() if value is not None}
        fit = {
            address(self.estimator, name) if name == "sample_weight" else name: value
            for name, value in params.items()
            if name != "groups"
        }
        routes: Any = (
            {name: given[name]} if name in given else {} for name in ("groups", "sample_weight")
        )
        return fit, *routes

    def _check_refit(self, names: Any) -> None:
        if self.refit is not False and not callable(self.refit) and self.refit not in list(names):
            raise ValueError(
                "For multi-metric scoring, the parameter refit must be set to a scorer key or a "
                f"callable, or to False. The keys are {list(names)}; {self.refit!r} was passed."
            )

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Try every candidate on every fold, and refit the best.

        `groups` goes to the splitter, and other parameters to the estimator's `fit`.
        `sample_weight` goes to the scorers too, and in a pipeline to the last step.
        """
        rules.check_parameters(self, self._rules)
        raises, classifier = self.error_score == "raise", is_classifier(self.estimator)
        scoring = Scoring(self.estimator, self.scoring, raises)
        if scoring.is_several:
            self._check_refit(scoring.public)
        X, params = readable_by(self.estimator, X, y=y, **params)
        X, y = indexable(X, params.pop("y"))
        refuse_early(self.estimator, y, params.get("sample_weight"), self.param_grid)
        fit_params, split_params, scoring.metadata = self._route(params)
        folds = make_folds(self.cv, X, y, classifier, **split_params)
        scoring.count, grid = folds.count, self.param_grid
        candidates = [] if grid is None else candidates_of(grid, len(folds.tests))
        trials = Trials(self.estimator, candidates, X, y, fit_params, folds, scoring, raises=raises)
        trials.scores_train = bool(self.return_train_score)
        trials.needs_only_outputs = scoring.is_plain
        if folds.leaves_one_out and not self.return_train_score:
            trials.shortcut = scoring.by_row(y)
        with progress(bool(self.verbose)) as bar:
            run = partial(run_trials, n_jobs=self.n_jobs, bar=bar, pre_dispatch=self.pre_dispatch)
            if grid is None:
                candidates, outcomes = explore(trials, run, self.refit, self._kept)
                grid = grid_of(candidates)
            else:
                outcomes = run(trials)
        warn_once(outcomes)

        names = list(scoring.public) if scoring.is_several else metric_names(outcomes)
        sides = ["test", "train"][: 1 + bool(self.return_train_score)]
        results = tabulate(outcomes, candidates, names or ["score"], sides, self.error_score)
        with self._all_or_nothing():
            for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
                delattr(self, name)
            self.param_grid_, self.cv_results_, self.n_splits_ = grid, results, len(folds.tests)
            self.scorer_, self.multimetric_ = scoring.public, names is not None
            self.__dict__.pop("_scoring", None)
            if scoring.is_by_name:
                self._scoring = self.estimator, self.scoring, self.scorer_
            if names is not None:
                self._check_refit(names)
            if self.refit or names is None:
                self._choose(results, self.refit if names else "score")
            if self.refit:
                self._refit(trials)
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        """The best estimator's score on some rows, by `scoring` or else by its own `score`."""
        X, params = readable_by(self.estimator, X, y=y, **params)
        return super().score(X, **params)

    def _choose(self, results: dict[str, Any], metric: str) -> None:
        if callable(self.refit):
            index = self.refit(results)
            if not isinstance(index, Integral):
                raise TypeError("best_index_ returned is not an integer")
            if not 0 <= int(index) < len(results["params"]):
                raise IndexError("best_index_ index out of range")
        else:
            index = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][index]
        self.best_index_, self.best_params_ = index, results["params"][index]

    def _refit(self, trials: Trials) -> None:
        self.best_estimator_ = trials.unfitted(self.best_params_)
        start = time.perf_counter()
        trials.fit_all(self.best_estimator_)
        self.refit_time_ = time.perf_counter() - start
        if hasattr(self.best_estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_

    def __getstate__(self) -> dict[str, Any]:
        """scikit-learn's scorers are private classes, which may move, so they are made anew."""
        state = super().__getstate__()
        *source, scorer = state.pop("_scoring", [None])
        if source and state.get("scorer_") is scorer:
            del state["scorer_"]
            state["_scoring"] = source
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_scoring" in state:
            estimator, scoring = state["_scoring"]
            self.scorer_ = Scoring(estimator, scoring, self.error_score == "raise").public
            self._scoring = estimator, scoring, self.scorer_
