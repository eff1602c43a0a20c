"""Fit generated problems beside LIBSVM, and report every fault. The exit status is 1 if any."""

import argparse
import sys
from collections import Counter

from tests.differential.worker import verdicts


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m tests.differential", description=__doc__)
    parser.add_argument("--count", type=int, default=5000, help="how many problems")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the first problem's index")
    parser.add_argument("--deadline", type=float, default=300, help="seconds for each problem")
    parser.add_argument("--verbose", action="store_true", help="show every problem")
    options = parser.parse_args(arguments)
    indices = range(options.first, options.first + options.count)
    formulations, outcomes, faults = Counter(), Counter(), 0
    for index, formulation, problem, verdict in verdicts(options.seed, indices, options.deadline):
        outcome = "FAULT: " * bool(verdict.is_fault) + verdict.outcome
        formulations[formulation] += 1
        outcomes[outcome] += 1
        faults += bool(verdict.is_fault)
        if verdict.is_fault or options.verbose:
            print(f"{index}: {outcome}. {verdict.detail}\n    {problem}", flush=True)
    for counts in formulations, outcomes:
        print(*(f"{count:7,}  {name}\n" for name, count in sorted(counts.items())), sep="")
    print(f"{faults:,} faults in {options.count:,} problems, with seed {options.seed}")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
