"""A fit under a time limit, which always has a model to return.

Growing samples are fitted and timed first. If the whole then seems to fit in the time, it is solved
as it would be without a limit. Otherwise the time goes to the best sample that does fit. Any but
the first of these fits is dropped if it is still running at the deadline.

If the whole is out of reach, a warm start is kept as it is unless a sample passes it. A few steps
on all rows would raise its dual objective, but spoil its predictions.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fastsvm._core.fitting import NOTHING, Fit, Start, fit
from fastsvm._core.formulations.base import Formulation
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.outside import on_all_rows, squared_sizes
from fastsvm._core.pairs import in_batches, rows_at_once
from fastsvm._core.problems import MAX_TIME
from fastsvm._core.samples import Order, Places, Predictor, decisions
from fastsvm._core.solving import Settings
from fastsvm._native import STAGES, Floats, clock

# In the cycles of kernel values: the first sample's matrix; and work that no one waits for.
_FIRST_CYCLES, _UNNOTICED_CYCLES = 3e6, 1e8
_FEWEST_ROWS, _FIRST_STEPS = 64, 20  # its steps for each row stand in for a limit on its time
# For each cycle of the whole matrix: time to compute it many times over, and to certify it.
_AMPLE_SECONDS, _CERTIFYING_SECONDS = 5e-9, 3e-10
_GROWTH, _LEAST_GROWTH = 4, 1.3  # of a sample's rows; less would not be worth another fit
# A fit's time goes as a power of its rows. It is measured between fits that are long enough.
# These are the least, the usual and the most: for any kernel, and for a linear one.
_POWERS, _LINEAR_POWERS, _TIMED_SECONDS = (1.3, 1.85, 2.5), (1.0, 1.3, 2.5), 0.015
_ROWS_POWER = 0.85  # the time goes about as the support vectors, times this power of the rows
_DOUBT = 0.5  # of that power, where it is taken further than one growth
# A fit that has a start is tried in this share of the time from nothing, or in so many
# certificates' time, as one that is stopped short still improves on that start.
_WARM_SHARE, _WARM_CERTIFICATES = 0.5, 2
# Shares of the time that is left: for the sample that times the last, and for the last.
_TRIAL_SHARE, _LAST_SHARE = 0.1, 0.75
# Kept for the certificate and the model: a share of the limit, and seconds for each row.
_END_SHARE, _END_SECONDS = 0.03, 3e-8
_EVALUATED_SHARE = 0.1  # of the limit, for the values of all other rows, or a function's k(x, x)
_START_SLACK = 2  # of the loose tol, which varies between fits: the gap of a start that stands
_VECTORS_POWER = 0.5  # of the rows: about the slowest that support vectors grow
_HELD_OUT, _HELD_OUT_SHARE = (200, 2000), 0.25  # rows, and for each of a sample's
_WORSE_DEVIATIONS = 1.5  # of the difference in errors, by which a larger sample's model must lose
_NEAR_GAP = 0.01  # a duality gap that vouches for a model whose errors cannot be counted
# Rows near the boundary are added where the nearest fifth holds this share of the changed labels.
_SCREENED_PER_CHOSEN, _CHANGES_NEAR, _FEWEST_CHANGES = 5, 0.95, 8
_CHOSEN = np.linspace(0.3, 2, 18)  # for each row of the even sample; more would outweigh those


class _DeadlineError(Exception):
    pass


class _Stage(NamedTuple):
    """A sample's fit. It has the first `size` rows of the order, and perhaps some others."""

    size: int
    places: Places
    found: Fit
    predictor: Predictor
    seconds: float = 0.0
    certifying: float = 0.0  # the share of the solver's time

    @property
    def objective(self) -> float:
        return float(self.found.certificates["dual_objective"].sum())

    @property
    def is_cut_short(self) -> bool:
        return MAX_TIME in self.found.certificates["status"]


def _value_cycles(matrix: KernelMatrix) -> float:
    return matrix.program.gram(matrix.rows[:: len(matrix.rows) // _FEWEST_ROWS].copy()).value_cycles


def unhurried(matrix: KernelMatrix, settings: Settings) -> Settings | None:
    """For a fit of the whole at once, if the problem is small or the limit is far."""
    count = len(matrix.rows)
    if math.isinf(settings.max_time) or count <= _GROWTH * _FEWEST_ROWS:
        return settings
    if (cycles := _value_cycles(matrix) * count**2) <= _UNNOTICED_CYCLES:
        return settings
    if cycles * _AMPLE_SECONDS <= settings.seconds_left(1):
        return settings._replace(max_time=settings.max_time - cycles * _CERTIFYING_SECONDS)
    return None


def fit_in_time(
    formulation: Formulation, matrix: KernelMatrix, settings: Settings, start: Start = NOTHING
) -> Fit:
    """As `fit`, but from samples where the time limit may be too near for the whole."""
    if own := unhurried(matrix, settings):
        return fit(formulation, matrix, own, start)
    return _Race(formulation, matrix, settings, _value_cycles(matrix)).run(start)


class _Race:
    def __init__(
        self, whole: Formulation, matrix: KernelMatrix, settings: Settings, value_cycles: float
    ) -> None:
        self.whole, self.matrix, self.settings = whole, matrix, settings
        self.order, self.value_cycles = Order(whole.training), value_cycles
        self.count, self.classes = len(matrix.rows), len(whole.training.counts)
        self.kept = _END_SHARE * settings.max_time + _END_SECONDS * self.count  # seconds
        self.powers = _LINEAR_POWERS if matrix.program.is_linear else _POWERS
        self.power, self.tol = self.powers[1], settings.tol
        self.surprise = 0.0  # by which the times have grown faster than the support suggested
        # Of a row against one support vector: at the last look, and at the fastest.
        self.value_seconds, self.least_value_seconds = 0.0, math.inf
        self.evaluations = np.zeros(1, np.int64)
        self.resumed: _Stage | None = None  # a warm start that is a model by itself
        self.final_gap = 0.0  # tol, in the units of its KKT gap
        self.is_local = False  # whether the last growth changed labels only near the boundary
        first = max(round(math.sqrt(_FIRST_CYCLES / value_cycles)), _FEWEST_ROWS)
        steps = min(limit for limit in (settings.max_steps, _FIRST_STEPS * first) if limit >= 0)
        untimed = self._reporting(False, math.inf)._replace(max_steps=steps)
        self.best = self.last = self._fit_sample(first, untimed, None)
        self._look_at(self.best, self._held_out(first))

    def run(self, start: Start) -> Fit:
        support = self._support_of(start)
        squares, may_finish, may_resume = None, True, len(support) > 0
        with suppress(_DeadlineError):
            while True:
                is_warm = bool(start.solved) or self._is_near_whole(len(support))
                finishes = may_finish and self._whole_fits(is_warm)
                if not finishes and (size := self._next_trial()):
                    self._grow(size)
                elif may_resume:  # before any fit that may be dropped with no time left
                    self._resume(start, support)
                    may_resume = False
                elif finishes:
                    if found := self._fit_whole(start):
                        return self._counted(found)
                    may_finish = False
                elif squares is None:  # before the rest of the time is given out
                    squares = self._squared_sizes()
                elif not (self._may_pass_start() and self._take_last_sample()):
                    break
        return self._counted(self._certified(squares))

    # ---- Time ----

    def _seconds_left(self) -> float:
        return self.settings.seconds_left(1) - self.kept

    def _seconds_for(self, size: float) -> float:
        return float(self.last.seconds * (size / self.last.size) ** self.power)

    def _size_for(self, seconds: float) -> int:
        ratio = max(seconds, 0) / max(self.last.seconds, 1e-9)
        return int(min(self.last.size * ratio ** (1 / self.power), self.count))

    def _row_seconds(self, stage: _Stage) -> float:
        """For one row's decision values."""
        return self.value_seconds * self._terms(stage)

    def _terms(self, stage: _Stage) -> int:
        return 1 if self.matrix.program.is_linear else len(stage.found.model.support) + 1

    def _whole_fits(self, is_warm: bool) -> bool:
        """A near call waits for as long as a further trial would cost little."""
        if is_warm and self._can_certify_start():
            return True
        ratio = self.count / self.last.size
        share = min(_WARM_SHARE, _WARM_CERTIFICATES * self.last.certifying) if is_warm else 1
        doubt = ratio**_DOUBT if self._next_trial() else 1
        return share * doubt * self._seconds_for(self.count) <= self._seconds_left()

    def _next_trial(self) -> int:
        """Its size, or 0. Each is a power of the growth below the whole, if there is time."""
        steps = math.floor(math.log(self.count / (_LEAST_GROWTH * self.last.size), _GROWTH))
        size = self.count // _GROWTH ** max(steps, 1)
        size = min(size, self._size_for(_TRIAL_SHARE * self._seconds_left()))
        return size if size >= _LEAST_GROWTH * self.last.size else 0

    def _reporting(self, counts: bool, seconds: float) -> Settings:
        """For a fit that is dropped after so long. Only the whole's progress counts."""
        report, deadline = self.settings.progress, clock() + seconds

        def poll(share: float) -> None:
            if report:
                report(share if counts else 0)
            if share < 1 and clock() > deadline:
                raise _DeadlineError

        return self.settings._replace(max_time=seconds, progress=poll).restarted()

    def _until_deadline(self, size: float) -> Settings:
        """For a fit like one of so many rows. Its steps end in time for its last certificate."""
        if (seconds := self._seconds_left()) <= 0:
            raise _DeadlineError
        pairs = max(self.classes * (self.classes - 1) // 2, 1)
        certifying = self.last.certifying * min(self._seconds_for(size), seconds) / math.sqrt(pairs)
        return self._reporting(size == self.count, seconds)._replace(max_time=seconds - certifying)

    # ---- Samples ----

    def _fit_sample(
        self, size: int, settings: Settings, more: Places | None, start: Start = NOTHING
    ) -> _Stage:
        began, places = clock(), self.order.sample(size, more)
        sample = self.whole.of_sample(places)
        profile = np.zeros((len(STAGES), 2), np.int64)
        settings = settings._replace(tol=self.tol, keeps_batches=False, profile=profile)
        settings = settings._replace(show_gap=None)  # a sample's gap is not the fit's
        found = fit(sample, self.matrix.of_sample(sample.training), settings, start)
        found = found._replace(model=found.model._replace(tol=self.settings.tol))
        self.evaluations = self.evaluations + found.certificates["kernel_evaluations"]
        certifying = profile[STAGES.index("certify"), 0] / max(profile[:, 0].sum(), 1)
        predictor = Predictor(self.matrix, found.model)
        return _Stage(size, places, found, predictor, clock() - began, certifying)

    def _held_out(self, size: int) -> Places:
        """From the other end of the order."""
        most = rows_at_once(max(self.classes * (self.classes - 1) // 2, 1))
        wanted = int(min(np.clip(_HELD_OUT_SHARE * size, *_HELD_OUT), most, self.count // 2))
        return self.order.between(self.count - wanted, self.count)

    def _look_at(self, stage: _Stage, held_out: Places) -> Floats:
        """Its values, which also show what those cost, and how loosely the next may be solved."""
        began = clock()
        values = stage.predictor.values(held_out)
        self.value_seconds = (clock() - began) / len(held_out) / self._terms(stage)
        self.least_value_seconds = min(self.least_value_seconds, self.value_seconds)
        if not stage.is_cut_short:
            tol, share = self.settings.tol, min(_GROWTH * stage.size / self.count, 1)
            self.tol = max(tol, self.whole.loose_tol(tol, share, held_out, values))
        return values

    def _consider(self, stage: _Stage) -> None:
        """A larger even sample's solution is better. Any other model must not be plainly worse."""
        held_out = self._held_out(len(stage.places))
        is_sure = stage is self.last and not stage.is_cut_short
        looking = len(held_out) * (self._row_seconds(self.best) + self._row_seconds(stage))
        if looking > self._seconds_left():
            self.best = stage if is_sure else self.best
            raise _DeadlineError
        old, new = self.best.predictor.values(held_out), self._look_at(stage, held_out)
        before, after = (self.whole.errors(held_out, values) for values in (old, new))
        if before is None or after is None:
            gap = stage.found.certificates["duality_gap"].max()
            is_better = not stage.is_cut_short or gap <= _NEAR_GAP
        else:
            rises = self.whole.costs[held_out] / self.whole.costs.max() * (after - before)
            is_worse = rises.sum() > _WORSE_DEVIATIONS * math.sqrt((rises**2).sum())
            is_better = is_sure or not is_worse
        if self.whole.may_choose_rows:
            (winners, nearness), (later, _) = (decisions(it, self.classes) for it in (old, new))
            is_near = nearness[winners != later] <= np.quantile(nearness, 1 / _SCREENED_PER_CHOSEN)
            self.is_local = len(is_near) >= _FEWEST_CHANGES and is_near.mean() >= _CHANGES_NEAR
        self.best = stage if is_better else self.best

    def _grow(self, size: int) -> None:
        before, self.last = self.last, self._fit_sample(size, self._until_deadline(size), None)
        if self.last.is_cut_short:
            self._consider(self.last)
            raise _DeadlineError
        if self.powers is _POWERS:
            vectors = self._terms(self.last) / self._terms(before)
            usual = _ROWS_POWER + math.log(vectors, size / before.size)
            self.power = float(np.clip(usual + self.surprise, *self.powers[::2]))
        if before.seconds >= _TIMED_SECONDS:
            # A small growth says little, as the machine's pace varies.
            power = math.log(self.last.seconds / before.seconds, size / before.size)
            trust = min(math.log(size / before.size, _GROWTH) ** 2, 1)
            change = trust * (float(np.clip(power, *self.powers[::2])) - self.power)
            self.power, self.surprise = self.power + change, self.surprise + change
        self._consider(self.last)

    def _take_last_sample(self) -> bool:
        """False once there is no time for a better one."""
        evaluating = self._row_seconds(self.last) * self.count
        evaluating *= evaluating <= _EVALUATED_SHARE * self.settings.max_time
        seconds = _LAST_SHARE * (self._seconds_left() - evaluating)
        if self.is_local and self.best is self.last:
            chosen = self._chosen_for(seconds, self._row_seconds(self.last))
            if chosen == int(_CHOSEN[-1] * self.last.size):  # the even sample is too small
                seconds = min(seconds, self._seconds_for(_LEAST_GROWTH * self.last.size))
            elif chosen:
                self._add_near_rows(chosen, evaluating)
                return False
        size = min(self._size_for(seconds), self.count - len(self._held_out(self.count)))
        if size < math.sqrt(_LEAST_GROWTH) * self.last.size:
            return False
        self._grow(size)
        return True

    def _chosen_for(self, seconds: float, row_seconds: float) -> int:
        """How many rows near the boundary there is time to find and to fit."""
        size = self.last.size
        chosen = _CHOSEN * size
        screening = row_seconds * np.minimum(_SCREENED_PER_CHOSEN * chosen, self.count - size)
        # They hold most of the screened rows' support vectors.
        vectors = 1 + _CHOSEN * min(_SCREENED_PER_CHOSEN, size / self._terms(self.last))
        fitting = self.last.seconds * (1 + _CHOSEN) * vectors ** (self.power - 1)
        return int(chosen[screening + fitting <= seconds].max(initial=0))

    def _add_near_rows(self, chosen: int, reserved: float) -> None:
        """They are chosen whatever their labels, so they do not move the best boundary."""
        size, settings = self.last.size, self._until_deadline(0)
        end = self.count - len(self._held_out(self.count))
        screened = self.order.between(size, min(size + _SCREENED_PER_CHOSEN * chosen, end))
        nearness = [np.empty(0)]
        for _, values in self.last.predictor.in_batches(screened):
            nearness.append(decisions(values, self.classes)[1])
            assert settings.progress
            settings.progress(0)
        affordable = self._chosen_for(_LAST_SHARE * (self._seconds_left() - reserved), 0)
        chosen = min(max(affordable, chosen // 2), len(screened) // 2)
        near = screened[np.argsort(np.concatenate(nearness), kind="stable")[:chosen]]
        self._consider(self._fit_sample(size, self._until_deadline(size + 2 * len(near)), near))

    # ---- A warm start ----

    def _support_of(self, start: Start) -> Places:
        if start.coefficients is None:
            return np.empty(0, np.intp)
        return np.flatnonzero(start.coefficients.any(axis=0)[self.matrix.rows])

    def _is_near_whole(self, vectors: int) -> bool:
        """Whether a start has enough support vectors. A small sample's saves next to no time."""
        growth = (self.count / self.last.size) ** _VECTORS_POWER
        return bool(vectors > growth * len(self.last.found.model.support))

    def _resume(self, start: Start, support: Places) -> None:
        """Certifies it on its support vectors alone, and keeps it if it still solves their problem.

        So uneven a sample would bias the folds for probabilities, and any sum that it fixes.
        """
        sample = self.whole.of_sample(self.last.places)
        batches = (some for some, *_ in in_batches(sample.training, 1))
        pairs = next(some for some in batches if self.classes == 1 or some.whole.any())
        like = sample.problems(pairs, np.zeros(len(pairs.y)), self.settings.tol)
        terms = 1 if self.matrix.program.is_linear else len(support) / 2  # by symmetry
        is_slow = self.least_value_seconds * len(support) * terms > self._seconds_left()
        if like.totals.any() or is_slow or self.settings.seed is not None:
            return
        stage = self._fit_sample(0, self._until_deadline(0)._replace(max_steps=0), support, start)
        loosening = _START_SLACK * self.tol / self.settings.tol
        if stage.found.certificates["kkt_gap"].max() <= loosening * like.tols[0]:
            self.resumed, self.final_gap = stage, like.tols[0]

    def _can_certify_start(self) -> bool:
        """Whether it may need no step, and there is time to look at the other rows as well."""
        if not self.resumed or self.resumed.found.records["kkt_gap"].max() > self.final_gap:
            return False
        seconds = self.resumed.seconds * self.count / len(self.resumed.places)
        return seconds <= self._seconds_left()

    def _best_or_start(self) -> _Stage:
        """Both meet the whole's constraints, so their dual objectives can be compared."""
        return max(self.resumed or self.best, self.best, key=lambda stage: stage.objective)

    def _may_pass_start(self) -> bool:
        """Whether the time may yet go to a sample with more support vectors."""
        growth = self._size_for(self._seconds_left()) / self.last.size
        vectors = growth * len(self.last.found.model.support)
        return not self.resumed or vectors > len(self.resumed.found.model.support)

    # ---- The end ----

    def _fit_whole(self, start: Start) -> Fit | None:
        """None if it was cut short at a model that is no better than the samples'."""
        found = fit(self.whole, self.matrix, self._until_deadline(self.count), start)
        self.evaluations = self.evaluations + found.certificates["kernel_evaluations"]
        if MAX_TIME not in found.certificates["status"]:
            return found
        predictor, self.best = Predictor(self.matrix, found.model), self._best_or_start()
        self._consider(_Stage(self.count, np.arange(self.count), found, predictor))
        return found if self.best.found is found else None

    def _squared_sizes(self) -> Floats:
        """Infinite, if a user's function would take too long over them."""
        if self.matrix.program.calls_functions:
            began, some = clock(), self.matrix.rows[:_FEWEST_ROWS]
            self.matrix.program.by_number(some).diagonal()
            seconds = (clock() - began) * self.count / len(some)
            if seconds > _EVALUATED_SHARE * self.settings.max_time:
                return np.full(self.count, math.inf)
        return squared_sizes(self.matrix)

    def _certified(self, squares: Floats | None) -> Fit:
        best, squares = self._best_or_start(), self._squared_sizes() if squares is None else squares
        unnoticed = _UNNOTICED_CYCLES / (self.value_cycles * self._terms(best))

        def has_time_for(rows: int) -> bool:
            seconds = self._seconds_left() + self.kept / 2  # the other half is for the model
            return rows <= unnoticed or rows * self._row_seconds(best) <= seconds

        return on_all_rows(
            self.whole, best.found, best.predictor, best.places, squares, has_time_for
        )

    def _counted(self, found: Fit) -> Fit:
        """With the kernel values of every fit that ended."""
        counts = {"kernel_evaluations": self.evaluations}
        return found._replace(certificates=found.certificates | counts)
