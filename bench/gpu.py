"""Time fits on a GPU against all the CPU's cores, within a budget. Run nothing else meanwhile."""

import argparse
import json
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from unittest.mock import patch

from bench import cases, gpu_report, inside, measure, report
from bench.contenders import GPU, ONE_THREAD, OURS, TORCH
from bench.flags import parse_with_cases, parser_of
from bench.gpu_report import TARGETS
from bench.measure import Result

# After the targets, a case of each kind. Those that the budget does not reach are skipped.
OTHERS = ["generated-narrow", "generated-classes", "generated-composed", "generated-documents"]
REAL = ["covtype-50k", "letter", "news20", "a9a", "cadata", "magic-large-c", "shuttle-one-class"]
WITH_BASELINE = [*TARGETS, "generated-narrow", "generated-classes", "covtype-50k"]
# The libraries in their order, and the share of the budget by which each must have ended.
TURNS = {GPU: 0.45, OURS: 0.75, TORCH: 0.92, ONE_THREAD: 1}
START_UP_SECONDS = 4  # about what a worker takes before its first timed fit
AT_LEAST_SHARED_BY = 3  # a run may take a third of its turn's time, so a hang spares the others
OBJECTIVE_TOLERANCE = 1e-3  # relative; two certified objectives are far closer


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = parser_of("gpu", __doc__, repeats=3)
    add = parser.add_argument
    add("cases", nargs="*", help=f"default: {' '.join([*TARGETS, *OTHERS, *REAL])}")
    add("--seconds", type=float, default=600, help="for the whole run (default: 600)")
    options = parse_with_cases(parser, arguments)
    if min(options.repeats, options.seconds, options.rows or 1) <= 0:
        parser.error("--repeats, --seconds and --rows must be positive")
    return options


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.started = options, time.monotonic()
        self.splits: dict[str, cases.Split] = {}
        self.results: dict[str, dict[str, Result]] = {}
        self.skipped: dict[str, str] = {}

    def names_for(self, library: str) -> list[str]:
        if library == GPU:
            return list(self.options.cases or [*TARGETS, *OTHERS, *REAL])
        names = [name for name in self.splits if "error" not in self.results[name][GPU]]
        if library == TORCH:
            return [name for name in names if name in WITH_BASELINE and find_spec("torch")]
        if library == ONE_THREAD:
            names = [name for name in names if self.results[name][OURS].get("fit_seconds", 0) > 1]
        # The quick ones first, which leave their time to the slow ones.
        return sorted(names, key=lambda name: self.results[name][GPU]["fit_seconds"])

    def run(self, library: str, name: str, deadline: float) -> Result:
        if name not in self.splits:
            self.splits[name] = cases.load(name, self.options.data, self.options.rows)
        case, limit = cases.CASES[name], deadline - time.monotonic() - START_UP_SECONDS
        if limit < 1:
            return {"error": measure.OUT_OF_TIME}
        if library == GPU:  # so that a slow fit still gives its profile
            case = replace(case, params=case.params | {"max_time": 0.7 * limit})
        split, repeats = self.splits[name], self.options.repeats
        return measure.run(library, case, split, repeats, int(limit), deadline)

    def take_turn(self, library: str) -> None:
        names, end = self.names_for(library), self.started + TURNS[library] * self.options.seconds
        for done, name in enumerate(names):
            now = time.monotonic()
            seconds = (end - now) / min(AT_LEAST_SHARED_BY, len(names) - done)
            if seconds < 3 * START_UP_SECONDS:
                seconds = end - now
            try:
                enough = seconds >= 3 * START_UP_SECONDS
                result = self.run(library, name, now + seconds) if enough else {"error": "not run"}
            except FileNotFoundError as error:
                self.skipped[name] = str(error)
                continue
            except Exception as error:  # such as a damaged file
                result = {"error": repr(error)}
            self.results.setdefault(name, {})[library] = result
            print(gpu_report.progress(name, library, result), flush=True)


def faults(name: str, results: dict[str, Result]) -> Iterator[str]:
    """Of a judged case. To miss a target, or to run out of time on the CPU, is no fault."""
    gpu, cpu = results[GPU], results.get(OURS, {})
    if "error" in gpu:
        if gpu["error"] != "not run" or name in TARGETS:
            yield f"on the GPU: {gpu['error']}"
        return
    for device, result in ("GPU", gpu), ("CPU", cpu):
        if result.get("certified") is False:
            yield f"the {device}'s model is not certified: {result['status']}"
    if "error" in cpu and not cpu["error"].startswith(("over ", "not run", measure.OUT_OF_TIME)):
        yield f"on the CPU: {cpu['error']}"
    if gpu["certified"] and cpu.get("certified"):
        if not gpu["right"]:
            yield f"the two models agree on only {gpu['agreement']:.2%} of the test rows"
        ours, theirs = gpu["dual_objective"], cpu["dual_objective"]
        if not abs(ours - theirs) <= OBJECTIVE_TOLERANCE * max(abs(theirs), 1):
            yield f"the objective is {ours:.9g} on the GPU, and {theirs:.9g} on the CPU"


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    benchmark, config = Benchmark(options), inside.config()
    if config["gpu"].startswith("none"):
        print(f"FAILED to find a GPU: {config['gpu']}")
        return 1
    print(report.facts(config), report.heading(gpu_report.PROGRESS), sep="\n", flush=True)
    # With an empty cache of device code, the first calls compile as a new user's would.
    with TemporaryDirectory() as folder, patch.dict(os.environ, FASTSVM_CUDA_CACHE=folder):
        for library in TURNS:
            benchmark.take_turn(library)

    results = benchmark.results
    verdicts = {name: measure.judge(cases.CASES[name], results[name]) for name in results}
    tables = [gpu_report.comparison, gpu_report.stages] + [gpu_report.targets] * (not options.rows)
    print(*(f"\n{table(results)}" for table in tables), "", sep="\n")
    for name, reason in benchmark.skipped.items():
        print(f"skipped {name}: {reason}")
    failures = [f"{name}: {fault}" for name in results for fault in faults(name, results[name])]
    if not any("fit_seconds" in result[GPU] for result in results.values()):
        failures.append("no case was measured")
    for failure in failures:
        print(f"FAILED {failure}")
    document = {"config": config, "cases": verdicts, "skipped": benchmark.skipped}
    options.json.write_text(json.dumps(document | {"failures": failures}, indent=2) + "\n")
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main())
