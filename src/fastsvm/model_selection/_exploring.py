"""A search that was given no grid. It starts from suitable ones, and grows them at a best edge."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import partial
from itertools import product

import joblib
import numpy as np
from sklearn.pipeline import Pipeline

from fastsvm._native import Floats
from fastsvm.model_selection._contest import Contest
from fastsvm.model_selection._grids import Grid, Params, grids_for
from fastsvm.model_selection._groups import Places
from fastsvm.model_selection._plan import check_size, key_of
from fastsvm.model_selection._trials import Trials
from fastsvm.model_selection._wrappers import FitArguments, intercepted, machines_in, nested

Point = tuple[float, ...]

_REACH = 16  # steps past a grid's start, which is a factor of 4e9
# The climb goes on while a step gains this share of the score's standard error, and of the gain so
# far. The second test ends the climb on noiseless targets, where the error keeps shrinking.
_LEAST_GAIN = 0.01
_FINEST = 0.5  # of a step: the last candidates lie so far from the winner
_SAMPLE_FOLDS = 10  # at most this many folds are examined to choose a grid


def _problems(trials: Trials, prefix: str, rows: Places) -> list[FitArguments]:
    """What the machine at `prefix` gets when the estimator is fitted on these rows."""
    with (
        intercepted(trials.estimator, prefix) as (whole, problems),
        joblib.parallel_config(backend="sequential"),
    ):
        for part in nested(whole).values():
            if isinstance(part, Pipeline):
                part.memory = None  # its cache cannot hash the stand-in
        try:
            trials.fit(whole, trials.parts(trials.estimator, rows, rows[:1])[0])
        except Exception:  # a wrapper that goes on to use the stand-in finds it unfitted
            if not problems:
                raise
        return list(problems)


def _of_folds(trials: Trials, prefix: str) -> list[FitArguments]:
    """What the machine gets in the folds that train on the fewest rows."""
    folds = trials.folds
    rows = [*map(folds.training_rows, range(len(folds.tests)))]
    chosen = np.argsort(rows, kind="stable")[:_SAMPLE_FOLDS]
    return [one for fold in chosen for one in _problems(trials, prefix, folds.train(fold))]


def _all_grids(trials: Trials, kept: Collection[str]) -> dict[str, list[Grid]]:
    """By each machine's prefix."""
    name, grids = type(trials.estimator).__name__, {}
    if not (machines := machines_in(trials.estimator)):
        raise ValueError(
            "param_grid=None needs one of fastsvm's classifiers or regressors, alone or inside "
            f"another estimator. Give a grid for {name}."
        )
    if trials.y is None:
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    for prefix, machine in machines.items():
        if problems := _problems(trials, prefix, np.arange(trials.folds.count)):
            grids[prefix] = grids_for(machine, problems, partial(_of_folds, trials, prefix), kept)
    if not grids:
        raise ValueError(f"{name} never fits fastsvm's estimator inside it. Give a grid for it.")
    return grids


def _around(point: Point, start: list[range], stride: float = 1) -> Iterator[Point]:
    """Its neighbours, with the diagonal ones where a larger C makes up for a wider kernel."""
    for moves in product((-1, 0, 1), repeat=len(point)):
        moved = [axis for axis, move in zip(start, moves, strict=True) if move]
        if len(moved) == 1 or (not sum(moves) and all(len(axis) > 1 for axis in moved)):
            near = tuple(step + stride * move for step, move in zip(point, moves, strict=True))
            pairs = zip(near, start, strict=True)
            if all(axis.start - _REACH <= step < axis.stop + _REACH for step, axis in pairs):
                yield near


class Exploration:
    """Adds candidates to a contest, by how the earlier ones have done."""

    def __init__(self, contest: Contest) -> None:
        self._contest, self.candidates = contest, contest.trials.candidates
        self._numbers: dict[Hashable, int] = {}
        self._scores: list[Floats] = []

    def _mean(self, number: int) -> float:
        scores = self._scores[number]
        return float(scores.mean()) if np.isfinite(scores).all() else -np.inf

    def best(self, numbers: Iterable[int]) -> int:
        """The candidate with the highest mean score, or the earliest of those that tie."""
        return max(sorted(numbers), key=self._mean)

    @property
    def winner(self) -> int:
        return self.best(range(len(self.candidates)))

    def _number(self, params: Params) -> int:
        number = self._numbers.setdefault(key_of(params, params), len(self.candidates))
        if number == len(self.candidates):
            self.candidates.append(dict(sorted(params.items())))  # as a grid would list them
        return number

    def _run_new(self) -> None:
        check_size(len(self.candidates), len(self._contest.trials.folds.tests))
        self._contest.run()
        self._scores += map(self._contest.scores, range(len(self._scores), len(self.candidates)))

    def _is_progress(self, first: int, last: int, best: int) -> bool:
        if self._mean(best) <= self._mean(last):
            return False
        scores = self._scores[best]
        error, total = scores.std() / len(scores) ** 0.5, scores.mean() - self._mean(first)
        return bool(scores.mean() - self._mean(last) >= _LEAST_GAIN * max(error, total))

    def tune(self, prefix: str, grids: list[Grid], base: Params) -> None:
        """Searches one machine's parameters, while any others stay as in `base`."""
        cells: list[dict[Point, int]] = [{} for _ in grids]

        def add(place: int, points: Iterable[Point]) -> None:
            for point in points:
                if (own := grids[place].at(*point)) is not None:
                    params = base | {prefix + name: value for name, value in own.items()}
                    cells[place][point] = self._number(params)

        def climb(place: int) -> None:
            first = best = self.best(cells[place].values())
            while True:
                last = best
                for point in [point for point, number in cells[place].items() if number == last]:
                    add(place, _around(point, grids[place].start))
                self._run_new()
                if not self._is_progress(first, last, best := self.best(cells[place].values())):
                    return

        for place, grid in enumerate(grids):
            add(place, [*product(*grid.start), *grid.far])
        self._run_new()
        for place in reversed(range(len(grids))):
            is_last = place == len(grids) - 1
            if cells[place] and (is_last or self.winner in cells[place].values()):
                climb(place)
        winner = self.winner
        for place, grid in enumerate(grids):
            won = [point for point, number in cells[place].items() if number == winner]
            if grid.is_continuous and won:
                add(place, _around(won[0], grid.start, _FINEST))
        self._run_new()


def explore(contest: Contest, kept: Collection[str]) -> list[int]:
    """The numbers of the candidates to report. Several machines are tuned in turn.

    The caller chose none of them, so those that were never fitted, or cannot be, are left out,
    unless all are. For the same reason, only the winner's outcomes keep their warnings.
    """
    trials, found = contest.trials, Exploration(contest)
    grids, given = _all_grids(trials, kept), trials.estimator.get_params()
    names = [prefix + name for prefix, own in grids.items() for name in own[-1].names]
    base = {name: given[name] for name in names}
    raises, trials.raises = trials.raises, False
    for prefix, own in grids.items():
        found.tune(prefix, own, base)
        base = found.candidates[found.winner]
    trials.raises, winner = raises, found.winner
    for number, own_outcomes in enumerate(contest.outcomes):
        for outcome in own_outcomes.values():
            outcome.warnings *= number == winner
    tried = {number: own.values() for number, own in enumerate(contest.outcomes) if own}
    fitted = [number for number, own in tried.items() if not any(one.failure for one in own)]
    if not fitted and raises:
        trials.fit_alone(winner, next(one.fold for one in tried[winner] if one.failure))
    return fitted or [*tried]
