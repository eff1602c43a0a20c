"""The GPU benchmark's targets, and its results as Markdown tables."""

from collections.abc import Iterator

from bench.contenders import GPU, ONE_THREAD, OURS, TORCH
from bench.measure import Result
from bench.report import heading, line
from fastsvm._native import STAGES

# What is timed in each case, and the seconds that it should take on an H100.
TARGETS = {
    "images-60k": ("fit", 1),
    "images-predict": ("predict", 0.5),
    "covtype-full": ("fit", 10),
    "million-noisy": ("fit", 10),
    "fashion-60k": ("fit", 1),
}
OVER_BASELINE, OVER_ONE_THREAD = 5, 10  # the second is for 16 cores

PROGRESS = ("case", "library", "fit s", "predict s", "warm-up s", "compiling s", "note")
COMPARISON = (
    "case",
    "vectors",
    "GPU s",
    "CPU s",
    "ratio",
    "predict ratio",
    "agreement",
    "PyTorch s",
)
BREAKDOWN = ("case", "first fit s", "solver s", *STAGES, "values / 1e9", "cache MB")
GOALS = ("case", "goal", "measured", "met")

Results = dict[str, dict[str, Result]]  # by case, then by library


def _seconds(result: Result, step: str) -> str:
    return (
        f"{result[f'{step}_seconds']:.3f}" if "fit_seconds" in result else result.get("error", "")
    )


def _ratio(results: dict[str, Result], slow: str, fast: str, step: str = "fit") -> float | None:
    first, second = (results.get(name, {}).get(f"{step}_seconds") for name in (slow, fast))
    return first and second and float(first / second)


def _times(ratio: float | None) -> str:
    return f"{ratio:.1f}x" if ratio else ""


def _measured(results: Results) -> Results:
    return {case: result for case, result in results.items() if "error" not in result[GPU]}


def progress(case: str, library: str, result: Result) -> str:
    """The warm-up includes the compiling, which only the first case to need some code does."""
    if "error" in result:
        return line(PROGRESS, case, library, *[""] * 4, result["error"])
    cells = (_seconds(result, step) for step in ("fit", "predict", "warm_up", "compile"))
    return line(PROGRESS, case, library, *cells, result["status"] or "")


def comparison(results: Results) -> str:
    lines = [heading(COMPARISON)]
    for case, result in _measured(results).items():
        gpu, cpu, baseline = (result.get(name, {}) for name in (GPU, OURS, TORCH))
        cells = (
            f"{gpu['support_vectors']:,}",
            _seconds(gpu, "fit"),
            _seconds(cpu, "fit"),
            *(_times(_ratio(result, OURS, GPU, step)) for step in ("fit", "predict")),
            f"{gpu['agreement']:.2%}" if cpu.get("certified") else "unchecked",
            _seconds(baseline, "fit") + ", wrong" * (baseline.get("right") is False),
        )
        lines.append(line(COMPARISON, case, *cells))
    return "\n".join(lines)


def stages(results: Results) -> str:
    """Seconds in the first timed fit. Class pairs overlap, so the stages can exceed the whole."""
    lines = [heading(BREAKDOWN)]
    for case, result in _measured(results).items():
        gpu = result[GPU]
        seconds = gpu["first_fit_seconds"], gpu["solver_seconds"], *gpu["stage_seconds"].values()
        work = f"{sum(gpu['stage_values'].values()) / 1e9:.2f}", f"{gpu['cache_mb']:.0f}"
        lines.append(line(BREAKDOWN, case, *(f"{part:.3f}" for part in seconds), *work))
    return "\n".join(lines)


def _goals(case: str, result: dict[str, Result]) -> Iterator[tuple[str, str, bool]]:
    step, most = TARGETS.get(case, ("fit", None))
    gpu, cpu = result[GPU], result.get(OURS, {})
    if most:
        yield f"{step} in {most:g} s", f"{_seconds(gpu, step)} s", gpu[f"{step}_seconds"] <= most
    if cpu.get("fit_seconds", 0) > 1:
        for goal, slow, fast, least in [
            ("faster than the CPU", OURS, GPU, 1),
            (f"threads gain {OVER_ONE_THREAD}x", ONE_THREAD, OURS, OVER_ONE_THREAD),
        ]:
            if ratio := _ratio(result, slow, fast):
                yield goal, _times(ratio), ratio >= least
    if ratio := _ratio(result, TORCH, GPU, step):
        yield f"{OVER_BASELINE}x PyTorch's {step}", _times(ratio), ratio >= OVER_BASELINE


def targets(results: Results) -> str:
    lines = [heading(GOALS)]
    for case, result in _measured(results).items():
        for goal, measured, met in _goals(case, result):
            verdict = "yes" if met and result[GPU]["certified"] else "no"
            lines.append(line(GOALS, case, goal, measured, verdict))
    return "\n".join(lines)
