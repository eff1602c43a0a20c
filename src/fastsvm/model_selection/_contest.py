"""A search's candidates with their outcomes, and the order of the trials where some are pruned."""

from collections.abc import Callable, Collection, Iterable
from functools import cache
from itertools import filterfalse
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastsvm.model_selection import _pruning as pruning
from fastsvm.model_selection._groups import numbered
from fastsvm.model_selection._pruning import Evidence, Record
from fastsvm.model_selection._splitters import has_classes
from fastsvm.model_selection._trials import Failed, Outcome, Trials, Wanted


class Contest:
    """`metric` names the score that decides. If there are several and it is none, any may."""

    def __init__(
        self,
        trials: Trials,
        run: Callable[[Trials, Wanted], list[Outcome]],
        metric: Any,
        prunes: bool,
    ) -> None:
        self.trials, self._run, self._metric = trials, run, metric
        self.outcomes: list[dict[int, Outcome]] = []  # by candidate, and then by fold
        self.pruned, self._leaders = set[int](), set[int]()
        # Leave-one-out's own shortcuts take all the rows at once.
        self._prunes = prunes and not trials.folds.leaves_one_out
        self._folds = [*range(len(trials.folds.tests))]
        if self._prunes:  # a fold that trains on few rows would favour a small C
            self._folds.sort(key=lambda fold: -trials.folds.training_rows(fold))
        by_class = self._prunes and is_classifier(trials.estimator) and has_classes(trials.y)
        labels = numbered(trials.y, "y") if by_class else np.zeros(trials.folds.count, np.intp)
        self._rows = cache(
            lambda fold: int(
                np.unique(labels[trials.folds.tests[fold]], return_counts=True)[1].min()
            )
        )

    def _metrics(self) -> list[Any]:
        tests = (outcome.test for own in self.outcomes for outcome in own.values())
        names = next((list(test) for test in tests if isinstance(test, dict)), [None])
        return [self._metric] if self._metric in names else names

    def _record(self, number: int, folds: Iterable[int], metric: Any) -> Record:
        record = []
        for outcome in map(self.outcomes[number].__getitem__, folds):
            score = outcome.test.get(metric) if isinstance(outcome.test, dict) else outcome.test
            score = np.nan if score is None or isinstance(score, Failed) else float(score)
            rows = self._rows(outcome.fold) if self._prunes else 0
            record.append(Evidence(score, outcome.blocks.get(metric), rows, outcome.bounded))
        return record

    def scores(self, number: int) -> Any:
        """On every fold, by the first metric that decides. NaN for a pruned candidate."""
        if number in self.pruned:
            return np.full(len(self._folds), np.nan)
        record = self._record(number, sorted(self._folds), self._metrics()[0])
        return np.array([evidence.score for evidence in record])

    def _try(self, numbers: Iterable[int], folds: Collection[int]) -> None:
        wanted = {number: set(folds) - self.outcomes[number].keys() for number in sorted(numbers)}
        if wanted := {number: own for number, own in wanted.items() if own}:
            for outcome in self._run(self.trials, wanted):
                self.outcomes[outcome.candidate][outcome.fold] = outcome

    def _has_failed(self, number: int) -> bool:
        own = self.outcomes[number]
        means = (pruning.mean_of(self._record(number, own, name)) for name in self._metrics())
        return any(one.failure or one.failed_scores for one in own.values()) or -np.inf in means

    def _standings(self, folds: list[int]) -> list[tuple[dict[int, Record], Record]]:
        """For each metric, the records of those still in, and the leader's."""
        numbers = [
            number
            for number, own in enumerate(self.outcomes)
            if number not in self.pruned and own.keys() >= {*folds}
        ]
        standings = []
        for name in self._metrics():
            table = {number: self._record(number, folds, name) for number in numbers}
            ranked = [
                one for _, one in sorted((-pruning.mean_of(table[one]), one) for one in table)
            ]
            leader = next(filterfalse(self._has_failed, ranked), ranked[-1])
            self._leaders.add(leader)
            standings.append((table, table[leader]))
        return standings

    def _try_in_waves(self, new: list[int], folds: list[int], safe: set[int]) -> None:
        """From the least C up, so that a hopeless large one is never fitted."""
        paths = pruning.paths_of({number: self.trials.candidates[number] for number in new})
        ends = {path[0]: pruning.waves(len(path)) for path in paths}
        for wave in range(len(ends[paths[0][0]])):
            cuts = [(path, ends[path[0]][wave]) for path in paths]
            tried = {number for path, end in cuts for number in path[:end]}
            self._try((tried | safe) - self.pruned, folds)
            standings = self._standings(folds)
            for path, end in cuts:
                if end < len(path) and all(
                    pruning.has_peaked([table[one] for one in path[:end]], leader, len(path) - end)
                    for table, leader in standings
                ):
                    self.pruned |= {*path[end:]} - safe
                    paths.remove(path)

    def _race(self, new: list[int]) -> None:
        candidates = ((number, self.trials.candidates[number]) for number in new)
        safe = pruning.as_given(self.trials.estimator, candidates)
        safe |= {number for number in new if len(self.outcomes[number]) == len(self._folds)}
        *early, _ = stages = pruning.stages(len(self._folds))
        self._try_in_waves(new, self._folds[: stages[0]], safe)
        for folds in (self._folds[:count] for count in early):
            self._try({*new} - self.pruned, folds)
            standings = self._standings(folds)
            self.pruned |= {
                number
                for number in {*new} - self.pruned - safe
                if all(pruning.trails(table[number], leader) for table, leader in standings)
            }
        self._try({*new} - self.pruned, self._folds)

    def run(self) -> None:
        """Tries the candidates that are new since the last call, against all the others."""
        new = [*range(len(self.outcomes), len(self.trials.candidates))]
        self.outcomes += [{} for _ in new]
        if not (self._prunes and new):
            self._try(new, self._folds)
            return
        failed = set[int]()
        while True:  # a leader that fails on a later fold has beaten nobody
            self._race(new)
            if not (late := {*filter(self._has_failed, self._leaders - failed)}):
                return
            failed |= late
            self.pruned -= {*new}

    def by_fold(self, number: int) -> list[Outcome]:
        """With a blank for each trial that was pruned."""
        own = self.outcomes[number]
        return [
            own.get(fold) or Outcome(number, fold, is_pruned=True)
            for fold in range(len(self._folds))
        ]
