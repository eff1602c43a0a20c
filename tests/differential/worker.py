"""Judging problems in another process, so that a crash or a hang is a verdict like any other."""

import multiprocessing
import traceback

from tests.differential.problems import draw_problem
from tests.differential.verdicts import Verdict, judge

START_SECONDS = 200


def serve(connection, seed, indices, judge):
    for index in indices:
        problem = draw_problem(seed, index)
        connection.send((problem.formulation, str(problem)))
        try:
            connection.send(judge(problem))
        except Exception:
            connection.send(Verdict("exception", True, traceback.format_exc(limit=-3)))


def receive(connection, seconds):
    if not connection.poll(seconds):
        raise TimeoutError
    return connection.recv()


def verdicts(seed, indices, deadline, judge=judge):
    """Each problem's index, formulation, description and verdict."""
    context, left = multiprocessing.get_context("spawn"), list(indices)
    while left:
        ours, theirs = context.Pipe(duplex=False)
        worker = context.Process(target=serve, args=(theirs, seed, left, judge), daemon=True)
        worker.start()
        theirs.close()
        try:
            while left:
                about = left.pop(0), *receive(ours, START_SECONDS)
                try:
                    yield *about, receive(ours, deadline)
                except TimeoutError:
                    yield *about, Verdict("hang", True, f"no answer in {deadline:g} s")
                    break
                except EOFError:
                    worker.join()
                    yield *about, Verdict("crash", True, f"exit status {worker.exitcode}")
                    break
        finally:
            worker.kill()
            worker.join()
            ours.close()
