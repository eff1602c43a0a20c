"""Lists every cell of a sweep that is slower than scikit-learn, or far slower than a neighbour."""

import argparse
import json
import math
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from bench import sweep_cells, sweep_timing
from bench.sweep_cells import Cell, Sheet, cells_of, neighbours
from bench.sweep_timing import USES

CLIFF = 30  # times a neighbour's time
WRONG_GAP = 1e-2  # ten times tol, so that an answer that is nearly right excuses nothing
CLOSE = 0.85  # of scikit-learn's time: a first measurement above it may be on the wrong side

Results = dict[str, dict[str, Any]]  # by a cell's name: "ours", "theirs" and "confirmed"


def faults(cell: Cell, sheet: Sheet, results: Results) -> Iterator[tuple[str, str]]:
    """Each use in which the cell is too slow, with the reason."""
    ours, theirs = results[str(cell)]["ours"], results[str(cell)]["theirs"]
    others = [results[str(one)]["ours"] for one in neighbours(cell, sheet) if str(one) in results]
    for use in USES:
        seconds, least = ours[use], min((other[use] for other in others), default=math.inf)
        if seconds == math.inf:
            yield use, "no certificate"
        elif seconds > theirs.get(use, math.inf):
            yield use, f"{seconds * 1e3:.3f} ms, {seconds / theirs[use]:.2f}x scikit-learn's"
        elif seconds > CLIFF * least:
            yield use, f"{seconds * 1e3:.3f} ms, {seconds / least:.0f}x a neighbour's"


def is_doubtful(cell: Cell, sheet: Sheet, results: Results) -> bool:
    ours, theirs = results[str(cell)]["ours"], results[str(cell)]["theirs"]
    is_close = any(ours[use] > CLOSE * theirs.get(use, math.inf) for use in USES)
    return not results[str(cell)]["confirmed"] and (is_close or any(faults(cell, sheet, results)))


def measure(cell: Cell, options: argparse.Namespace, confirm: bool) -> dict[str, Any]:
    split = sweep_cells.load(cell, options.data)
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = sweep_timing.measure(cell, split, options.time_limit, confirm)
    return {"ours": ours, "theirs": theirs, "confirmed": confirm}


def run(sheet: Sheet, cells: list[Cell], results: Results, options: argparse.Namespace) -> None:
    for confirm in False, True:
        for cell in cells:
            if str(cell) not in results or (confirm and is_doubtful(cell, sheet, results)):
                results[str(cell)] = measure(cell, options, confirm)
                partial = options.json.with_suffix(".part")
                partial.write_text(json.dumps(results, indent=1))
                partial.replace(options.json)


def report(sheet: Sheet, cells: list[Cell], results: Results) -> int:
    """Prints the faults, and counts the cells with one that is not excused."""
    listed = set()
    for cell in cells:
        gap = results[str(cell)]["theirs"].get("gap", 0)
        for use, reason in faults(cell, sheet, results):
            if use == "fit" and gap > WRONG_GAP:
                print(f"excused  {cell}: {use}: {reason}; scikit-learn's KKT gap is {gap:.2g}")
            else:
                print(f"LISTED   {cell}: {use}: {reason}")
                listed.add(cell)
    return len(listed)


def main(arguments: list[str] | None = None) -> int:
    known = sweep_cells.GENERATED | sweep_cells.REAL
    parser = argparse.ArgumentParser(prog="python -m bench.sweep", description=__doc__)
    add = parser.add_argument
    add("sheets", nargs="*", help=f"default: all of {', '.join(known)}")
    add("--data", type=Path, help="the folder of real data sets; else only generated cells run")
    add("--only", nargs="+", default=[], help="the cells with all these words, such as classes=100")
    add("--json", type=Path, default=Path("bench-sweep.json"), help="default: %(default)s")
    add("--resume", action="store_true", help="keep the cells that the JSON file has")
    add("--time-limit", type=float, default=5, help="seconds for a fit; default: %(default)s")
    options = parser.parse_args(arguments)
    offered = known if options.data else sweep_cells.GENERATED
    for name in set(options.sheets) - offered.keys():
        parser.error(f"{name} needs --data" if name in known else f"unknown sheet: {name}")
    for folder in (options.data, options.json.parent):
        if folder and not folder.is_dir():
            parser.error(f"{folder} is not a folder")

    resumes = options.resume and options.json.exists()
    results: Results = json.loads(options.json.read_text()) if resumes else {}
    count = listed = 0
    for name in options.sheets or offered:
        sheet = known[name]
        cells = [cell for cell in cells_of(sheet) if {*options.only} <= {*str(cell).split()}]
        with threadpool_limits(1):
            run(sheet, cells, results, options)
        count, listed = count + len(cells), listed + report(sheet, cells, results)
        sys.stdout.flush()
    if not count:
        parser.error(f"no cell has all of: {' '.join(options.only)}")
    print(f"{listed} of {count} cells are listed.")
    return int(listed > 0)


if __name__ == "__main__":
    sys.exit(main())
