"""Projects a fit's time on many threads, by replaying a trace of its work on one.

The threads follow the rules of `csrc/runtime/team.c`. A piece takes as long as it did alone, so
the replay knows nothing of shared caches, memory bandwidth or a lower clock.
"""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from fastsvm._native import Trace

MOST_EVENTS = 1 << 22
# Seconds: for a thread to hear of a job, or of its end; for each turn at a job's counter or at the
# list of jobs, which threads take one at a time; and to start and to join a thread.
WAKE, TURN, START = 2e-6, 1e-7, 6e-5
CYCLES_TO_START = 1e6  # as in csrc/runtime/costs.h


class Job(NamedTuple):
    cycles: float
    pieces: list["Work"]


# Stretches that one thread must do, in seconds, between jobs. None is the start of a call.
Work = list[float | Job | None]


def _trace(call: Callable[[], Any]) -> tuple[Any, Any]:
    """The seconds before each event and after the last, and each event's pieces and cycles."""
    events = np.full((MOST_EVENTS, 3), np.nan)  # written, so that no piece pays for its pages
    with Trace(events) as trace:
        start = monotonic()
        call()
        end = monotonic()
    if len(trace) > MOST_EVENTS:
        raise ValueError(f"The fit has {len(trace):,} events, and a trace holds {MOST_EVENTS:,}.")
    events = events[: len(trace)]
    return np.diff(events[:, 0], prepend=start, append=end), events[:, 1:].copy()


def record(call: Callable[[], Any], repeats: int) -> Work:
    """Each stretch takes its median time, as one stall in a piece would hold up every thread."""
    seconds, events = zip(*(_trace(call) for _ in range(repeats)), strict=True)
    if not all(np.array_equal(events[0], other) for other in events):
        raise ValueError("The fit did different work when it was repeated.")
    return nest(np.median(seconds, axis=0).tolist(), events[0].tolist())


def nest(seconds: list[float], events: list[list[float]]) -> Work:
    whole: Work = []
    work = whole
    open_jobs: list[tuple[Job, float, Work]] = []
    for before, (pieces, cycles) in zip(seconds, events, strict=False):
        work.append(before)
        if pieces < 0:
            work.append(None)
        elif pieces > 0:
            work.append(job := Job(cycles, []))
            open_jobs.append((job, pieces, work))
            work = []
        else:
            job, pieces, outer = open_jobs[-1]
            job.pieces.append(work)
            work = []
            if len(job.pieces) == pieces:
                work = outer
                open_jobs.pop()
    return [*whole, seconds[-1]]


def serial_seconds(work: Work) -> float:
    """Outside every job."""
    return sum(item for item in work if isinstance(item, float))


@dataclass(eq=False)
class _Running:
    job: Job
    depth: int
    taken: int = 0
    helpers: int = 0
    counter_free: float = 0.0


# What a thread does next: it is busy for so many seconds, or with None it waits for news.
Thread = Iterator[float | None]


@dataclass
class _Team:
    threads: int
    now: float = 0.0
    hired: int = 1  # threads that exist in the replay
    started: int = 1  # of those, the ones that the current call has paid for
    cycles_asked: float = 0.0
    list_free: float = 0.0
    jobs: list[_Running] = field(default_factory=list)
    waiting: list[Thread] = field(default_factory=list)
    agenda: list[tuple[float, int, Thread]] = field(default_factory=list)
    tickets: Iterator[int] = field(default_factory=count)

    def resume(self, thread: Thread, delay: float) -> None:
        heapq.heappush(self.agenda, (self.now + delay, next(self.tickets), thread))

    def announce(self) -> None:
        for thread in self.waiting:
            self.resume(thread, WAKE)
        self.waiting.clear()

    def look_at_jobs(self) -> float:
        self.list_free = max(self.list_free, self.now) + TURN
        return self.list_free - self.now

    def do(self, work: Work, depth: int) -> Thread:
        for item in work:
            if item is None:
                self.started, self.cycles_asked = 1, 0.0
            elif isinstance(item, Job):
                yield from self.share(_Running(item, depth))
            else:
                yield item

    def share(self, running: _Running) -> Thread:
        self.cycles_asked += running.job.cycles
        while (
            self.started < min(self.threads, len(running.job.pieces))
            and self.cycles_asked >= CYCLES_TO_START * self.started
        ):
            yield START
            self.started += 1
            if self.hired < self.started:
                self.hired += 1
                self.resume(self.serve(self.hired), 0)
        yield self.look_at_jobs()
        self.jobs.append(running)
        self.announce()
        yield from self.drain(running)
        self.jobs.remove(running)
        while running.helpers:
            yield from self.help_or_wait(running.depth + 1, lambda: not running.helpers)

    def drain(self, running: _Running) -> Thread:
        while running.taken < len(running.job.pieces):
            piece = running.job.pieces[running.taken]
            running.taken += 1
            running.counter_free = max(running.counter_free, self.now) + TURN
            yield running.counter_free - self.now
            yield from self.do(piece, running.depth + 1)

    def help_or_wait(self, depth: int, is_done: Callable[[], bool] = bool) -> Thread:
        yield self.look_at_jobs()
        for running in self.jobs:
            if running.depth >= depth and running.taken < len(running.job.pieces):
                running.helpers += 1
                yield from self.drain(running)
                running.helpers -= 1
                if not running.helpers:
                    self.announce()
                return
        if not is_done():
            yield None

    def serve(self, number: int) -> Thread:
        while True:
            yield from self.help_or_wait(0) if number <= self.started else [None]


def replay(work: Work, threads: int) -> float:
    """The seconds that the work would take."""
    team = _Team(threads)
    caller = team.do(work, 0)
    team.resume(caller, 0)
    while True:
        team.now, _, thread = heapq.heappop(team.agenda)
        try:
            busy = next(thread)
        except StopIteration:  # only the caller ends
            return team.now
        if busy is None:
            team.waiting.append(thread)
        else:
            team.resume(thread, busy)
