"""The results as Markdown tables."""

from statistics import geometric_mean

from bench.contenders import OURS
from bench.measure import Result

DETAILS = ("case", "library", "fit s", "predict s", "peak MB", "fit MB", "agreement", "note")
SUMMARY = ("case", "fit s", "fastest right peer", "its fit s", "fit ratio", "predict ratio")
WIDTHS = {"case": 19, "library": 12, "kernel": 45, "peer": 10, "use": 12}


def line(columns: tuple[str, ...], *cells: str) -> str:
    widths = [WIDTHS.get(column, max(len(column), 7)) for column in columns]
    return "| " + " | ".join(map(str.ljust, cells, widths)) + " |"


def heading(columns: tuple[str, ...]) -> str:
    return line(columns, *columns) + "\n" + line(columns, *["---"] * len(columns))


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
