"""How much of each long sweep runs. FASTSVM_EFFORT is brief, usual or thorough."""

import os
import random

EFFORT = os.environ.get("FASTSVM_EFFORT", "usual")
if EFFORT not in ("brief", "usual", "thorough"):
    raise ValueError(f"FASTSVM_EFFORT must be brief, usual or thorough. Got {EFFORT!r}.")


def by_effort(**choices):
    return choices[EFFORT]


def covering_sample(cases, seed):
    """The indices of a few cases among which each parameter still takes each of its values.

    A case maps the parameters' names to their values.
    """
    values = {
        index: {(name, id(value)) for name, value in case.items()}
        for index, case in enumerate(cases)
    }
    order = random.Random(seed).sample(list(values), len(values))
    missing, chosen = set().union(*values.values()), []
    while missing:
        best = max(order, key=lambda index: len(values[index] & missing))
        chosen.append(best)
        missing -= values[best]
    return chosen


def cases_left_out(items):
    """The usual effort samples the tests that are marked as sweeps, and the brief one all tests."""
    sweeps = {}
    for item in items:
        sampled = by_effort(brief=True, usual=item.get_closest_marker("sweep"), thorough=False)
        if sampled and hasattr(item, "callspec"):
            sweeps.setdefault(item.nodeid.partition("[")[0], []).append(item)
    left_out = set()
    for name, sweep in sweeps.items():
        chosen = covering_sample([item.callspec.params for item in sweep], seed=name)
        mark = sweep[0].get_closest_marker("sweep")
        kept = chosen[: mark.kwargs.get("most") if mark else None]
        left_out.update(item for index, item in enumerate(sweep) if index not in kept)
    return left_out
