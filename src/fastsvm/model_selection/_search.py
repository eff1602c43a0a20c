"""Searches over parameters: of a whole grid, and of a random sample."""

import time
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
from fastsvm.model_selection._contest import Contest
from fastsvm.model_selection._exploring import explore
from fastsvm.model_selection._folds import make_folds
from fastsvm.model_selection._plan import grid_of, listed, refuse_early
from fastsvm.model_selection._results import metric_names, tabulate, without_partial_means
from fastsvm.model_selection._running import Runner, warn_once
from fastsvm.model_selection._scoring import Scoring
from fastsvm.model_selection._splitters import KFold
from fastsvm.model_selection._trials import Outcome, Trials
from fastsvm.model_selection._watching import STACK, Tasks, progress, with_callbacks
from fastsvm.model_selection._wrappers import address, readable_by

_SPACES = Rule("a dict or a list of dicts", lambda spaces: isinstance(spaces, dict | list | tuple))
_GRID = rules.NONE.otherwise(_SPACES)._replace(words="None, a dict or a list of dicts")
_REFIT = Rule(
    "a boolean, a scorer's name or a callable",
    lambda value: isinstance(value, bool | np.bool_ | str) or callable(value),
)
_PRE_DISPATCH = Rule("an integer or a string", lambda value: isinstance(value, Integral | str))
_ERROR_SCORE = rules.one_of("raise").otherwise(rules.number("a number", lambda value: True))
_CHECKED_LATER = Rule("anything", lambda value: True)  # by scikit-learn, when it is used


_SHARED = """\
It works for any estimator, and has the same attributes and methods. For one of fastsvm's SVMs,
alone or ending a `Pipeline`, earlier steps are fitted once a fold, and a fold's values of C are
solved, proven and scored together.
"""
_PARAMETERS = """\
prune : bool, default=None
    Whether to stop work on candidates that cannot plausibly win. `cv_results_["pruned"]` marks
    them, and they rank last. None prunes only where the search picks its own grid, and one
    score picks the winner.
n_jobs : int, default=None
    The number of cores to use. None and -1 mean all of them, or all the workers of a joblib
    backend. It never changes the results.
cv : int, splitter or iterable of splits, default=None
    How to split the rows. An integer gives that many of scikit-learn's folds, and None gives 5.
    If `fit` gets `groups`, those folds keep each group together.
scoring : str, callable, list or dict, default=None
    What to maximise, such as "balanced_accuracy". None uses the estimator's `score`. A list or a
    dict gives several scores.
refit : bool, str or callable, default=True
    Whether to fit the best candidate on all the rows. With several scores, name the one that
    decides. A function gets `cv_results_` and returns the winner's index.
verbose : int, default=0
    Whether to show a progress bar.
pre_dispatch : int or str, default="2*n_jobs"
    How many tasks may wait for joblib's workers at once.
error_score : "raise" or float, default=np.nan
    The score of a fit that fails. "raise" stops the search with that fit's error.
return_train_score : bool, default=False
    Whether `cv_results_` also holds the scores on the training rows.
"""
_ESTIMATOR = """\
estimator : estimator
    The model or pipeline to tune. The search fits clones of it.
"""
_ATTRIBUTES = """\
cv_results_ : dict of ndarrays
    Each candidate's parameters, scores, rank and times. `pandas.DataFrame` makes a table of it.
best_estimator_ : estimator
    The winner, fitted on all the rows. Only with `refit`.
best_params_ : dict
    The winner's parameters.
best_score_ : float
    The winner's mean score over the folds. As the best of many, it is too high on average.
best_index_ : int
    The winner's position in `cv_results_`.
scorer_ : callable or dict
    The scoring function, or one for each name.
multimetric_ : bool
    Whether there are several scores.
n_splits_ : int
    The number of splits.
refit_time_ : float
    The seconds that fitting `best_estimator_` took.
"""
_DOCS = {
    "sharing": _SHARED,
    "parameters": _ESTIMATOR,
    "rest": _PARAMETERS,
    "attributes": _ATTRIBUTES,
}


@with_parameters
class Search(Estimator):
    """It comes before scikit-learn's class, whose `fit` it replaces."""

    _docs = _DOCS
    _doc_page = "generated/sklearn.model_selection.{name}"
    _order = "estimator param_grid param_distributions n_iter"
    _kept = tuple[str, ...]()  # parameters that the default grid must not tune

    estimator: Any = parameter(rules.ESTIMATOR, kw_only=False)
    scoring: Any = parameter(_CHECKED_LATER, default=None)
    n_jobs: int | None = parameter(rules.N_JOBS, default=None)
    refit: Any = parameter(_REFIT, default=True)
    cv: Any = parameter(_CHECKED_LATER, default=None)
    verbose: int = parameter(rules.BOOLEAN.otherwise(rules.NATURAL), default=0)
    pre_dispatch: int | str = parameter(_PRE_DISPATCH, default="2*n_jobs")
    error_score: float | str = parameter(_ERROR_SCORE, default=np.nan)
    return_train_score: bool = parameter(rules.BOOLEAN, default=False)
    prune: bool | None = parameter(rules.NONE.otherwise(rules.BOOLEAN), default=None)

    def _spaces(self) -> Any:
        """The dict, or the dicts, whose keys the candidates set. None if the search chooses."""
        raise NotImplementedError

    def _candidates(self) -> Any:
        """An iterable with a length."""
        raise NotImplementedError

    def _keep_candidates(self, candidates: list[dict[str, Any]]) -> None:
        """Sets any attributes that describe them."""

    def get_metadata_routing(self) -> MetadataRouter:
        """As scikit-learn's, and an integer `cv` asks for groups too."""
        router = super().get_metadata_routing()
        if self.cv is None or isinstance(self.cv, Integral):
            router.add(
                splitter=KFold(), method_mapping=MethodMapping().add(caller="fit", callee="split")
            )
        return router

    def _route(self, params: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        """The parameters for the estimator, the splitter, the scorers and the callbacks' hooks."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            parts = routed.estimator.fit, routed.splitter.split, routed.scorer.score
            return *map(dict, parts), dict(routed.get("callback", {}))
        given = {name: value for name, value in params.items() if value is not None}
        fit = {
            address(self.estimator, name) if name == "sample_weight" else name: value
            for name, value in params.items()
            if name != "groups"
        }
        routes: Any = (
            {name: given[name]} if name in given else {} for name in ("groups", "sample_weight")
        )
        hooks: Any = getattr(self, "_get_manual_callback_params", lambda _: {})
        return fit, *routes, hooks(given.get("sample_weight"))

    def _check_refit(self, names: Any) -> None:
        if self.refit is not False and not callable(self.refit) and self.refit not in list(names):
            raise ValueError(
                "For multi-metric scoring, the parameter refit must be set to a scorer key or a "
                f"callable, or to False. The keys are {list(names)}; {self.refit!r} was passed."
            )

    @with_callbacks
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
        spaces = self._spaces()
        each_space = [spaces or {}] if isinstance(spaces, dict | None) else spaces
        names = [name for space in each_space if isinstance(space, dict) for name in space]
        refuse_early(self.estimator, y, params.get("sample_weight"), map(str, names))
        fit_params, split_params, scoring.metadata, hook_params = self._route(params)
        folds = make_folds(self.cv, X, y, classifier, **split_params)
        scoring.count = folds.count
        candidates = [] if spaces is None else listed(self._candidates(), len(folds.tests))
        trials = Trials(self.estimator, candidates, X, y, fit_params, folds, scoring, raises=raises)
        trials.scores_train = bool(self.return_train_score)
        trials.needs_only_outputs = scoring.is_plain
        if folds.leaves_one_out and not self.return_train_score:
            trials.shortcut = scoring.by_row(y)
        one_decides = not callable(self.refit) and bool(self.refit or not scoring.is_several)
        prunes = spaces is None and one_decides if self.prune is None else bool(self.prune)
        trials.by_blocks = scoring.by_blocks if prunes and not folds.leaves_one_out else None

        tasks = Tasks(self, hook_params)
        with self._all_or_nothing(), tasks.whole(X, y):
            candidates, outcomes = self._search(trials, tasks, prunes)
            warn_once(outcomes, STACK)
            metrics = list(scoring.public) if scoring.is_several else metric_names(outcomes)
            sides = ["test", "train"][: 1 + bool(self.return_train_score)]
            results = tabulate(
                outcomes, candidates, metrics or ["score"], sides, self.error_score, prunes
            )
            self._keep(results, scoring, metrics)
            self.n_splits_ = len(folds.tests)
            if self.refit:
                self._refit(trials, tasks)
        return self

    def _search(
        self, trials: Trials, tasks: Tasks, prunes: bool
    ) -> tuple[list[dict[str, Any]], list[Outcome]]:
        """The candidates to report, and their outcomes on every fold."""
        fits = None if prunes else len(trials.candidates) * len(trials.folds.tests) or None
        with progress(bool(self.verbose)) as bar, tasks.searching(fits):
            run = Runner(self.n_jobs, bar, self.pre_dispatch, tasks.scored)
            contest = Contest(trials, run, self.refit, prunes)
            contest.run()
            numbers = range(len(trials.candidates)) or explore(contest, self._kept)
        outcomes = [outcome for number in numbers for outcome in contest.by_fold(number)]
        return [trials.candidates[number] for number in numbers], outcomes

    def _keep(self, results: dict[str, Any], scoring: Scoring, metrics: list[str] | None) -> None:
        self._forget_fit()
        self.cv_results_, self.scorer_, self.multimetric_ = (
            results,
            scoring.public,
            metrics is not None,
        )
        self._keep_candidates(results["params"])
        self.__dict__.pop("_scoring", None)
        if scoring.is_by_name:
            self._scoring = self.estimator, self.scoring, self.scorer_
        if metrics is not None:
            self._check_refit(metrics)
        if self.refit or metrics is None:
            self._choose(results, self.refit if metrics else "score")

    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        """The best estimator's score on some rows, by `scoring` or else by its own `score`."""
        X, params = readable_by(self.estimator, X, y=y, **params)
        return super().score(X, **params)

    def _choose(self, results: dict[str, Any], metric: str) -> None:
        if callable(self.refit):
            index = self.refit(without_partial_means(results))
            if not isinstance(index, Integral):
                raise TypeError("best_index_ returned is not an integer")
            if not 0 <= int(index) < len(results["params"]):
                raise IndexError("best_index_ index out of range")
        else:
            index = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][index]
        self.best_index_, self.best_params_ = index, results["params"][index]

    def _refit(self, trials: Trials, tasks: Tasks) -> None:
        self.best_estimator_ = trials.unfitted(self.best_params_)
        with tasks.refitting(self.best_estimator_, trials.X, trials.y):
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


@with_parameters
class GridSearchCV(Search, theirs.GridSearchCV):
    """scikit-learn's `GridSearchCV`, which shares work between the fits of fastsvm's SVMs.

    {sharing}

    Parameters
    ----------
    {parameters}
    param_grid : dict or list of dicts, default=None
        The values to try, by parameter name, such as `{"C": [1, 10]}`.
        None tunes fastsvm's classifier or regressor, alone or inside any other estimator. It tries
        the estimator as given and a grid that suits the data, goes on past an edge that wins, and
        ends with finer steps around the winner.
    {rest}

    Attributes
    ----------
    param_grid_ : dict or list of dicts
        The grid that was searched.
    {attributes}
    """

    __module__ = "fastsvm.model_selection"

    param_grid: Any = parameter(_GRID, default=None, kw_only=False)

    def _spaces(self) -> Any:
        return self.param_grid

    def _candidates(self) -> Any:
        return theirs.ParameterGrid(self.param_grid)

    def _keep_candidates(self, candidates: list[dict[str, Any]]) -> None:
        self.param_grid_ = grid_of(candidates) if self.param_grid is None else self.param_grid


@with_parameters
class RandomizedSearchCV(Search, theirs.RandomizedSearchCV):
    """scikit-learn's `RandomizedSearchCV`, which shares work between the fits of fastsvm's SVMs.

    {sharing}
    Candidates share a kernel only if its parameters are equal, so a list of values of `gamma` is
    faster than a distribution.

    Parameters
    ----------
    {parameters}
    param_distributions : dict or list of dicts
        Each parameter's list of values, or its distribution with a method `rvs`.
    n_iter : int, default=10
        The number of candidates.
    random_state : int or RandomState, default=None
        Draws the same candidates as in scikit-learn. None is a fixed seed.
    {rest}

    Attributes
    ----------
    {attributes}
    """

    __module__ = "fastsvm.model_selection"

    param_distributions: Any = parameter(_SPACES, kw_only=False)
    n_iter: int = parameter(rules.COUNT, default=10)
    random_state: int | np.random.RandomState | None = parameter(rules.RANDOM_STATE, default=None)

    def _spaces(self) -> Any:
        return self.param_distributions

    def _candidates(self) -> Any:
        source = rules.random_source(self.random_state)
        return theirs.ParameterSampler(self.param_distributions, self.n_iter, random_state=source)
