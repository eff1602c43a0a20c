"""How fits gain from threads: measured on this machine's cores, and projected for more."""

import json
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import joblib

import fastsvm
from bench import cases, replay, report
from bench.flags import parse_with_cases, parser_of

PROJECTED = (16, 64)
TRACES = 3  # of a short fit, in which one stall would show most
ENOUGH_SECONDS = 10  # no more repeats once they have taken this long


def measure(fit: Callable[[int], Any], real: list[int], repeats: int) -> dict[str, Any]:
    """The best times count. The counts of threads take turns, as a machine's pace drifts."""
    times: dict[int, list[float]] = {threads: [] for threads in [1, *real]}
    while not times[1] or (len(times[1]) < repeats and sum(times[1]) < ENOUGH_SECONDS):
        for threads, seconds in times.items():
            seconds.append(timeit.timeit(partial(fit, threads), number=1))
    gains, serial = {}, 1.0
    traces = min(len(times[1]), TRACES) if min(times[1]) < ENOUGH_SECONDS / TRACES else 1
    for threads in sorted({*real, *PROJECTED}):
        work = replay.record(partial(fit, threads), traces)
        alone = replay.replay(work, 1)
        gains[threads] = alone / replay.replay(work, threads)
        serial = min(serial, replay.serial_seconds(work) / alone)
    return {
        "one_thread_seconds": min(times[1]),
        "serial_share": serial,
        "measured": {threads: min(times[1]) / min(times[threads]) for threads in real},
        "projected": gains,
    }


def fitter(name: str, split: cases.Split) -> Callable[[int], Any]:
    case = cases.CASES[name]
    estimator = getattr(fastsvm, case.estimator)
    return lambda threads: estimator(**case.params, n_jobs=threads).fit(split.X, split.y)


def main(arguments: list[str] | None = None) -> None:
    parser = parser_of("threads", __doc__)
    parser.add_argument("cases", nargs="*", help="default: all that apply")
    options = parse_with_cases(parser, arguments)
    cores = joblib.cpu_count()
    real = sorted({*(2**power for power in range(1, cores.bit_length())), cores} - {1})
    columns = (
        "case",
        "one thread s",
        "serial",
        *(f"{threads}, measured" for threads in real),
        *(f"{threads}, projected" for threads in sorted({*real, *PROJECTED})),
    )
    print(report.heading(columns))
    results = {}
    for name in options.cases or (cases.REAL if options.data else cases.GENERATED):
        try:
            fit = fitter(name, cases.load(name, options.data, options.rows))
        except FileNotFoundError as error:
            print(f"skipped {name}: {error}")
            continue
        found = results[name] = measure(fit, real, options.repeats)
        gains = [*found["measured"].values(), *found["projected"].values()]
        cells = f"{found['one_thread_seconds']:.3f}", f"{found['serial_share']:.1%}"
        print(report.line(columns, name, *cells, *(f"{gain:.2f}x" for gain in gains)), flush=True)
    options.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
