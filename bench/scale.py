"""Time against rows, up to millions, beside another version of fastsvm. Each fit is audited."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bench import cases, measure, report
from bench.contenders import BASELINE, OURS
from bench.flags import baseline_folder, parse_with_cases, parser_of

# Each case's rows, and the most that the baseline is given.
ROWS = {
    "covtype-full": ((25_000, 70_000, 200_000, 522_910), 522_910),
    "overlapping-18": ((25_000, 70_000, 200_000), 200_000),
    "overlapping-8": ((25_000, 70_000, 200_000, 600_000, 2_000_000), 200_000),
    "land": ((25_000, 70_000, 200_000, 1_000_000, 5_000_000), 200_000),
}
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7")
COLUMNS = (
    "case",
    "training rows",
    "fit s",
    "baseline",
    "ratio",
    "predict s",
    "baseline",
    "ratio",
    "vectors",
    "passes",
    "accuracy",
    "audited rows",
    "their gap",
    "certified",
)
BLOCK_VALUES = 1 << 18


def audited_gap(model: Any, X: Any, y: Any, values: float) -> tuple[int, float]:
    """The KKT gap of a two-class RBF model in NumPy's float64, over as many rows as so many kernel
    values allow. They are drawn evenly from the free support vectors, the others, and the rest."""
    alpha, signs = np.zeros(len(y)), np.where(y == model.classes_[1], 1, -1)
    alpha[model.support_] = np.abs(model.dual_coef_[0])
    kinds = (alpha > 0).astype(int) + (alpha == model.C)
    keys = np.random.default_rng(0).random(len(y)) * np.bincount(kinds)[kinds]
    rows = np.argsort(keys)[: max(int(values / len(model.support_)), 3)]
    vectors, sums = X[model.support_], np.zeros(len(rows))
    left = np.column_stack([2 * X[rows], -(X[rows] ** 2).sum(axis=1), np.ones(len(rows))])
    right = model.gamma_ * np.column_stack(
        [vectors, np.ones(len(vectors)), -(vectors**2).sum(axis=1)]
    )
    side = int(BLOCK_VALUES**0.5)
    for i in range(0, len(rows), side):
        for j in range(0, len(vectors), side):
            block = np.exp(left[i : i + side] @ right[j : j + side].T)
            sums[i : i + side] += block @ model.dual_coef_[0, j : j + side]
    gradient, beta, bound = signs[rows] - sums, (signs * alpha)[rows], model.C * signs[rows]
    can_rise, can_fall = beta < np.maximum(bound, 0), beta > np.minimum(bound, 0)
    return len(rows), float(gradient[can_rise].max() - gradient[can_fall].min())


def measured(name: str, rows: int, options: Any) -> dict[str, Any]:
    case = replace(cases.CASES[name], rows=rows)
    split = cases.split_of(case, options.data)
    limits = options.repeats, options.time_limit
    ours = measure.run(OURS, case, split, *limits, keeps_model=True)
    if "error" in ours:
        return ours
    model = ours.pop("model")
    ours["accuracy"] = float(np.mean(ours.pop("predictions") == split.y_test))
    ours["audited_rows"], ours["audited_gap"] = audited_gap(model, split.X, split.y, options.audit)
    ours["right"] = ours["certified"] and ours["audited_gap"] <= model.tol
    if options.baseline and rows <= ROWS[name][1]:
        theirs = measure.run(BASELINE, case, split, *limits, baseline=options.baseline)
        ours["baseline"] = {key: theirs.get(key) for key in ("fit_seconds", "predict_seconds")}
    return ours


def line(name: str, rows: int, found: dict[str, Any]) -> str:
    if "error" in found:
        return f"{name}, {rows:,} rows: {found['error']}"
    cells = [name, f"{rows:,}"]
    for key in ("fit_seconds", "predict_seconds"):
        ours, theirs = found[key], found.get("baseline", {}).get(key)
        cells += [
            f"{ours:.3g}",
            *((f"{theirs:.3g}", f"{theirs / ours:.1f}x") if theirs else ("", "")),
        ]
    passes = sum(found["stage_values"].values()) / found["pass_values"]
    cells += [f"{found['support_vectors']:,}", f"{passes:.2f}", f"{found['accuracy']:.2%}"]
    cells += [f"{found['audited_rows']:,}", f"{found['audited_gap']:.2e}"]
    return report.line(COLUMNS, *cells, "yes" if found["right"] else "NO")


def draw(results: dict[str, dict[int, Any]], path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for (name, sizes), colour in zip(results.items(), COLOURS, strict=False):
        ours = {rows: found.get("fit_seconds") for rows, found in sizes.items()}
        theirs = {
            rows: found.get("baseline", {}).get("fit_seconds") for rows, found in sizes.items()
        }
        label = name.removesuffix("-full")
        axes.plot(list(ours), list(ours.values()), "o-", color=colour, label=label)
        axes.plot(list(theirs), list(theirs.values()), "--", color=colour, linewidth=1)
    if any("baseline" in found for sizes in results.values() for found in sizes.values()):
        axes.plot([], [], "--", color="#777777", linewidth=1, label="the baseline")
    axes.set(xscale="log", yscale="log", xlabel="rows", ylabel="seconds for a certified fit")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main(arguments: list[str] | None = None) -> int:
    parser = parser_of("scale", __doc__, repeats=3)
    add = parser.add_argument
    add("cases", nargs="*", help=f"default: all that apply, of {', '.join(ROWS)}")
    add("--baseline", type=baseline_folder, help=baseline_folder.__doc__)
    add("--time-limit", type=float, default=900, help="seconds for one fit (default: 900)")
    add("--audit", type=float, default=1e9, help="kernel values in each audit (default: 1e9)")
    add("--picture", type=Path, help="where to draw time against rows")
    options = parse_with_cases(parser, arguments)
    if others := set(options.cases) - set(ROWS):
        parser.error(f"not a case of scale: {', '.join(sorted(others))}")
    print(report.heading(COLUMNS), flush=True)
    results: dict[str, dict[int, Any]] = {}
    for name in options.cases or ROWS:
        try:
            for rows in [options.rows] if options.rows else ROWS[name][0]:
                found = measured(name, rows, options)
                results.setdefault(name, {})[rows] = found
                print(line(name, rows, found), flush=True)
                options.json.write_text(json.dumps(results, indent=2) + "\n")
        except FileNotFoundError as error:
            print(f"skipped {name}: {error}")
    if options.picture:
        draw(results, options.picture)
    verdicts = [found.get("right") for sizes in results.values() for found in sizes.values()]
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    raise SystemExit(main())
