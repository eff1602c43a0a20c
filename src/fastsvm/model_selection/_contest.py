"""A search's candidates with their outcomes, and the order of the trials where some are pruned."""

from collections.abc import Callable, Collection, Iterable
from functools import cache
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
        self.pruned: set[int] = set()
        self._winners: dict[Any, int] = {}  # by metric, of the last race
        # Leave-one-out's own shortcuts take all the rows at once.
        self._prunes = prunes and not trials.folds.leaves_one_out
        self._folds = [*range(len(trials.folds.tests))]
        if self._prunes:  # a fold that trains on far fewer rows would favour a small C
            most = max(sizes := [*map(trials.folds.training_rows, self._folds)])
            self._folds.sort(key=lambda fold: -round(sizes[fold] / most, 1))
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

    def _mean(self, number: int, metric: Any) -> float:
        """Over the folds that it has had."""
        return pruning.mean_of(self._record(number, self.outcomes[number], metric))

    def _still_in(self, folds: Iterable[int]) -> list[int]:
        needed, numbered_outcomes = {*folds}, enumerate(self.outcomes)
        return [
            at for at, own in numbered_outcomes if at not in self.pruned and own.keys() >= needed
        ]

    def _standings(self, folds: list[int]) -> list[tuple[dict[int, Record], Record]]:
        """For each metric, the records of those still in, and the leader's."""
        standings = []
        for name in self._metrics():
            table = {number: self._record(number, folds, name) for number in self._still_in(folds)}
            means = {number: pruning.mean_of(record) for number, record in table.items()}
            sound = [number for number in table if self._mean(number, name) > -np.inf]
            leader = self._winners.get(name, max(sound, key=means.__getitem__, default=None))
            standings.append(
                (table, table[min(table, key=means.__getitem__) if leader is None else leader])
            )
        return standings

    def _find_winners(self) -> dict[Any, int]:
        winners = {}
        for name in self._metrics():
            means = {number: self._mean(number, name) for number in self._still_in(self._folds)}
            if means[best := max(means, key=means.__getitem__)] > -np.inf:
                winners[name] = best
        return winners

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
        # An early leader may fall back, or fail. So those that it beat get another race, against
        # the winner alone, until that needs no more trials.
        self._winners = {}
        self._race(new)
        before = 0
        while (count := sum(map(len, self.outcomes))) > before:
            self._winners, before = self._find_winners(), count
            self.pruned -= {*new}
            self._race(new)

    def by_fold(self, number: int) -> list[Outcome]:
        """With a blank for each trial that was pruned."""
        own = self.outcomes[number]
        return [
            own.get(fold) or Outcome(number, fold, is_pruned=True)
            for fold in range(len(self._folds))
        ]
