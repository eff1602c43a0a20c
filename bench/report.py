"""The results as Markdown tables."""

from statistics import geometric_mean

from bench.contenders import BASELINE, ONE_THREAD, OURS
from bench.measure import Result
from fastsvm._native import STAGES

DETAILS = ("case", "library", "fit s", "predict s", "peak MB", "fit MB", "agreement", "note")
SUMMARY = ("case", "fit s", "fastest right peer", "its fit s", "fit ratio", "predict ratio")
GAINS = ("case", "fit s", "baseline's fit s", "fit ratio")
LIMITS = ("case", "fit s", "support vectors", "passes", "distance", "other MB", "input MB")
BREAKDOWN = ("case", "one thread s", "speed-up", *STAGES, "outside")
WIDTHS = {"case": 19, "library": 12, "kernel": 45, "peer": 10, "use": 12, "goal": 21}
WIDTHS |= {"solver": 16, "objective": 11, "estimator": 11, "input": 11}


def line(columns: tuple[str, ...], *cells: str) -> str:
    widths = [WIDTHS.get(column, max(len(column), 7)) for column in columns]
    return "| " + " | ".join(map(str.ljust, cells, widths)) + " |"


def heading(columns: tuple[str, ...]) -> str:
    return line(columns, *columns) + "\n" + line(columns, *["---"] * len(columns))


def facts(config: dict[str, str]) -> str:
    return "".join(f"{name}: {value}\n" for name, value in config.items())


def details(case: str, library: str, result: Result, reference: str | None) -> str:
    if "error" in result:
        return line(DETAILS, case, library, *[""] * 5, result["error"])
    notes = {None: [], True: ["certified"], False: ["not certified"]}[result["certified"]]
    agreement = result["agreement"]
    if not result["right"]:
        notes.append("unchecked" if agreement is None else "wrong answer")
    return line(
        DETAILS,
        case,
        library,
        f"{result['fit_seconds']:.3f}",
        f"{result['predict_seconds']:.3f}",
        f"{result['peak_mb']:.0f}",
        f"{result['fit_mb']:.0f}",
        "reference" if library == reference else "" if agreement is None else f"{agreement:.2%}",
        ", ".join(notes),
    )


def summary(verdicts: dict[str, Result]) -> str:
    compared = {case: verdict for case, verdict in verdicts.items() if "fit_ratio" in verdict}
    if not compared:
        return "No case has right answers from both fastsvm and a peer."
    lines = [heading(SUMMARY)]
    for case, verdict in compared.items():
        peer = verdict["fit_peer"]
        ours, theirs = (f"{verdict['results'][name]['fit_seconds']:.3f}" for name in (OURS, peer))
        ratios = (f"{verdict[ratio]:.1f}x" for ratio in ("fit_ratio", "predict_ratio"))
        lines.append(line(SUMMARY, case, ours, peer, theirs, *ratios))
    means = (
        f"{geometric_mean(verdict[ratio] for verdict in compared.values()):.1f}x"
        for ratio in ("fit_ratio", "predict_ratio")
    )
    lines.append(line(SUMMARY, "geometric mean", "", "", "", *means))
    return "\n".join(lines)


def over_baseline(verdicts: dict[str, Result]) -> str:
    lines = []
    for case, verdict in verdicts.items():
        if "baseline_ratio" in verdict:
            times = (f"{verdict['results'][name]['fit_seconds']:.3f}" for name in (OURS, BASELINE))
            lines.append(line(GAINS, case, *times, f"{verdict['baseline_ratio']:.2f}x"))
    return "\n".join([heading(GAINS), *lines]) if lines else ""


def _finished(verdicts: dict[str, Result], library: str) -> dict[str, Result]:
    results = {case: verdict["results"].get(library, {}) for case, verdict in verdicts.items()}
    return {case: result for case, result in results.items() if "fit_seconds" in result}


def limits(verdicts: dict[str, Result], rate: float) -> str:
    """The distance is a fit's time over that of one pass at `rate`. Other memory is not cache."""
    lines = [heading(LIMITS)]
    for case, result in _finished(verdicts, OURS).items():
        cells = (
            f"{result['fit_seconds']:.3f}",
            f"{result['support_vectors']:,}",
            f"{sum(result['stage_values'].values()) / result['pass_values']:.1f}",
            f"{result['fit_seconds'] * rate / result['pass_flops']:.1f}",
            f"{result['fit_mb'] - result['cache_mb']:.0f}",
            f"{result['input_mb']:.0f}",
        )
        lines.append(line(LIMITS, case, *cells))
    return "\n".join(lines)


def stages(verdicts: dict[str, Result]) -> str:
    """Shares of a fit on one thread."""
    lines, threaded = [heading(BREAKDOWN)], _finished(verdicts, OURS)
    for case, result in _finished(verdicts, ONE_THREAD).items():
        seconds, whole = result["fit_seconds"], result["first_fit_seconds"]
        shares = {stage: part / whole for stage, part in result["stage_seconds"].items()}
        outside = 1 - sum(shares.values())
        gain = f"{seconds / threaded[case]['fit_seconds']:.2f}x" if case in threaded else ""
        cells = (f"{share:.0%}" for share in (*shares.values(), outside))
        lines.append(line(BREAKDOWN, case, f"{seconds:.3f}", gain, *cells))
    return "\n".join(lines)
