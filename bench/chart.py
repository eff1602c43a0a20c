"""Draw the fit times of a run: `python -m bench.chart bench-results.json docs/speed.png`."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bench.contenders import OURS, REFERENCE


def draw(verdicts: dict[str, Any], path: Path) -> None:
    compared = [item for item in verdicts.items() if "fit_ratio" in item[1]]
    compared.sort(key=lambda item: item[1]["fit_ratio"])
    figure = Figure(figsize=(7.5, 1.2 + 0.27 * len(compared)), layout="constrained")
    axes = figure.subplots()
    for place, (_, verdict) in enumerate(compared):
        marks = (
            (REFERENCE, "scikit-learn", "#999999", "x"),
            (verdict["fit_peer"], "fastest peer with a right answer", "#E69F00", "s"),
            (OURS, "fastsvm", "#0072B2", "o"),
        )
        times = [verdict["results"].get(mark[0], {}).get("fit_seconds") for mark in marks]
        axes.plot(times[1:], [place] * 2, color="#cccccc", zorder=1)
        for seconds, (_, label, colour, marker) in zip(times, marks, strict=True):
            spot = ([seconds], [place]) if seconds else ([], [])
            axes.scatter(*spot, color=colour, marker=marker, label=None if place else label)
        ratio = f"{verdict['fit_ratio']:.1f}\N{MULTIPLICATION SIGN}"
        axes.annotate(
            ratio, (times[2], place), (-7, 0), textcoords="offset points", ha="right", va="center"
        )
    axes.set(xscale="log", xlabel="seconds for a fit")
    axes.set_xlim(left=axes.get_xlim()[0] / 2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(compared)), [name for name, _ in compared])
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, reverse=True)
    figure.savefig(path, dpi=110)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chart", description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args(arguments)
    draw(json.loads(options.results.read_text())["cases"], options.picture)


if __name__ == "__main__":
    main()
