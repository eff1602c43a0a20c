"""Draw a run's ratios: `python -m bench.chart bench-results.json docs/figures/speed.png`."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure


def draw(verdicts: dict[str, Any], path: Path) -> None:
    ratios = {name: it["fit_ratio"] for name, it in verdicts.items() if "fit_ratio" in it}
    names = sorted(ratios, key=ratios.__getitem__)
    figure = Figure(figsize=(8.5, 2.7), layout="constrained")
    axes = figure.subplots()
    bars = axes.bar(names, [ratios[name] for name in names], color="#0072B2")
    axes.bar_label(bars, fmt=lambda it: f"{it:.{int(it < 9.95)}f}\N{MULTIPLICATION SIGN}", size=9)
    axes.set_title("How many times faster fastsvm fits than its fastest peer", size=11)
    axes.set(yscale="log", ylabel="log scale", xmargin=0.01)
    axes.set_ylim(min(1, *ratios.values()), 2 * max(ratios.values()))
    axes.yaxis.set_major_formatter("{x:g}\N{MULTIPLICATION SIGN}")
    axes.yaxis.set_minor_formatter("")
    axes.set_xticks(
        range(len(names)), names, rotation=35, ha="right", rotation_mode="anchor", size=9
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chart", description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args(arguments)
    draw(json.loads(options.results.read_text())["cases"], options.picture)


if __name__ == "__main__":
    main()
