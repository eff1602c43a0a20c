"""Time fastsvm against its peers. Run nothing else meanwhile, and compare only within one run."""

import argparse
import json
from pathlib import Path

from bench import cases, inside, measure, report
from bench.contenders import BASELINE, CONTENDERS, OURS
from bench.flags import baseline_folder, parse_with_cases


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", help=f"default: all that apply, of {', '.join(cases.CASES)}")
    add("--data", type=Path, help="the folder of real data sets; without it, generated cases run")
    add("--libraries", nargs="+", choices=CONTENDERS, help="default: all that are installed")
    add("--baseline", type=baseline_folder, help=baseline_folder.__doc__)
    add("--repeats", type=int, default=5, help="the best of this many counts (default: 5)")
    add("--time-limit", type=float, default=240, help="seconds for one fit (default: 240)")
    add("--rows", type=int, help="training rows, in place of each case's own number")
    options = parse_with_cases(parser, arguments)
    if min(options.repeats, options.time_limit, options.rows or 1) <= 0:
        parser.error("--repeats, --time-limit and --rows must be positive")
    if BASELINE in (options.libraries or ()) and not options.baseline:
        parser.error("the baseline needs --baseline")
    return options


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    libraries = options.libraries or [
        name
        for name, it in CONTENDERS.items()
        if (options.baseline if it.is_baseline else it.installed())
    ]
    facts = inside.config()
    print(report.facts(facts), report.heading(report.DETAILS), sep="\n", flush=True)

    verdicts: dict[str, measure.Result] = {}
    skipped = {}
    for name in options.cases or (cases.REAL if options.data else cases.GENERATED):
        case = cases.CASES[name]
        try:
            split = cases.load(name, options.data, options.rows)
        except FileNotFoundError as error:
            skipped[name] = str(error)
            continue
        results = {
            library: measure.run(
                library, case, split, options.repeats, options.time_limit, baseline=options.baseline
            )
            for library in libraries
        }
        verdicts[name] = measure.judge(case, results)
        for library, result in results.items():
            print(report.details(name, library, result, verdicts[name]["reference"]), flush=True)

    rate = inside.product_rate()
    tables = (
        report.summary(verdicts),
        report.over_baseline(verdicts),
        report.limits(verdicts, rate),
        report.stages(verdicts),
    )
    print(
        "", *filter(None, tables), f"float32 matrix products: {rate / 1e9:.0f} GFLOP/s", sep="\n\n"
    )
    for name, reason in skipped.items():
        print(f"skipped {name}: {reason}")
    document = {"config": facts, "product_rate": rate, "cases": verdicts, "skipped": skipped}
    options.json.write_text(json.dumps(document, indent=2) + "\n")
    ours = [verdict["results"].get(OURS, {"right": True}) for verdict in verdicts.values()]
    return 0 if ours and all(result.get("right") for result in ours) else 1


if __name__ == "__main__":
    raise SystemExit(main())
