"""Linear SVMs against their peers: fits with their objectives, predictions, and growth.

Each peer has its own default tolerance, and is skipped where it is not installed or cannot state
the problem. liblinear-multicore's times leave out the conversion of the rows.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

from bench import inside, report
from bench.cases import Case, Split, split_of
from bench.contenders import BASELINE
from bench.flags import baseline_folder, parser_of
from bench.linear import cases, fits, predictions


class Part(NamedTuple):
    cases: dict[str, Case]
    columns: tuple[str, ...]
    measure: Callable[[Case, Split, argparse.Namespace], Iterator[fits.Cells]]
    time_limit: float = 60  # for one fit


PARTS = {
    "defaults": Part(cases.DEFAULTS, fits.PEERS, fits.against_peers, 20),
    "options": Part(cases.OPTIONS, fits.PEERS, fits.against_peers, 5),
    "kernel": Part(cases.KERNEL, fits.PEERS, fits.against_peers, 120),
    "predict": Part(cases.MODELS, predictions.COLUMNS, predictions.against_peer),
    "growth": Part(cases.GROWTH, fits.GROWTH, fits.growth),
    "slow": Part(cases.SLOW, fits.PEERS, fits.against_peers),
}


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = parser_of("linear", __doc__, repeats=2)
    names = dict.fromkeys(name for part in PARTS.values() for name in part.cases)
    add = parser.add_argument
    add("cases", nargs="*", help=f"default: all of the parts', of {', '.join(names)}")
    add("--parts", nargs="+", choices=PARTS, default=[*PARTS][:-1], help="default: all but slow")
    add("--libraries", nargs="+", choices=fits.MODULES, help="default: all")
    add("--baseline", type=baseline_folder, help=baseline_folder.__doc__)
    add("--snapml-python", default=sys.executable, help="an interpreter that has snapml")
    add("--time-limit", type=float, help="seconds for a peer's fit, in place of each part's own")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.cases if name not in names]:
        parser.error(f"unknown case: {', '.join(unknown)}")
    if BASELINE in (options.libraries or ()) and not options.baseline:
        parser.error("the baseline needs --baseline")
    options.libraries = options.libraries or [
        name for name in fits.MODULES if options.baseline or name != BASELINE
    ]
    return options


def run(part: Part, options: argparse.Namespace) -> None:
    names = [name for name in part.cases if name in (options.cases or part.cases)]
    options = argparse.Namespace(**vars(options))
    options.time_limit = options.time_limit or part.time_limit
    if names:
        print(f"\n{report.heading(part.columns)}", flush=True)
    for name in names:
        try:
            split = split_of(part.cases[name], options.data, options.rows)
        except FileNotFoundError as error:
            print(report.line(part.columns, name, *[""] * (len(part.columns) - 2), str(error)))
            continue
        for cells in part.measure(part.cases[name], split, options):
            print(report.line(part.columns, name, *cells), flush=True)


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    print(report.facts(inside.config()), end="")
    with warnings.catch_warnings(action="ignore"):  # of fits that only serve to predict
        for name in options.parts:
            run(PARTS[name], options)


if __name__ == "__main__":
    main()
