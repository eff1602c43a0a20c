"""Everything that needs a real GPU, offline and within a time budget: `make gpu-check`.

It builds the package with the tools that this Python already has, and installs it in a scratch
folder. A stage that fails, hangs or lacks its tool stops no other.
"""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

ROOT = Path(__file__).parents[2]
TOOLS = "memcheck", "racecheck", "initcheck", "synccheck"
# The shares of the time that is left which each phase may take.
BUILD, CHECKS, MEMORY, REST = 0.5, 0.45, 0.2, 0.98
GRACE_SECONDS = 5  # after Ctrl-C, in which pytest can still report
LAST_LINES = 5  # of a failed stage's output, where no line names a failure
# The C checks then compile as the package does, and not with nvcc.
COMPILE = (
    "import sys; from fastsvm._nvrtc import cubin_of; "
    "sys.stdout.buffer.write(cubin_of(sys.stdin.read(), int(sys.argv[1])))"
)


@dataclass
class Stage:
    name: str
    log: str  # the file that its output is added to
    command: list
    environment: dict = field(default_factory=dict)
    success: str = ""  # a pattern that the output must have, besides an exit status of 0
    failure: str = r"(?i).*\berror\b.*"  # a pattern for each thing that went wrong


class Run:
    """A stage under way, in a process group of its own."""

    def __init__(self, stage, environment):
        self.stage, self.started, self.seconds, self.cause = stage, time.monotonic(), None, None
        self.output, self.process = TemporaryFile(), None  # noqa: SIM115
        try:
            self.process = subprocess.Popen(
                stage.command,
                cwd=ROOT,
                env=environment | stage.environment,
                stdin=subprocess.DEVNULL,
                stdout=self.output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            self.cause = f"{stage.command[0]} cannot be run: {error.strerror}"

    def has_ended(self):
        if self.seconds is None and (not self.process or self.process.poll() is not None):
            self.seconds = time.monotonic() - self.started
        return self.seconds is not None

    def stop(self, number):
        if not self.has_ended():
            self.cause = self.cause or f"stopped after {time.monotonic() - self.started:.0f} s"
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def finish(self, folder):
        """Adds the output to its log, and gives the summary's lines: a verdict, and any details."""
        with self.output:
            if self.process:
                with suppress(subprocess.TimeoutExpired):  # one that the driver holds cannot die
                    self.process.wait(1)
            self.output.seek(0)
            text, stage = self.output.read().decode(errors="replace"), self.stage
        with open(folder / stage.log, "a", encoding="utf-8") as log:
            log.write(f"== {stage.name}: {shlex.join(map(str, stage.command))}\n{text}\n")
        cause = self.cause or (self.process.returncode and f"exit status {self.process.returncode}")
        if not (cause or re.search(stage.success, text)):
            cause = "it never reported success"
        if not cause:
            return [f"ok      {stage.name} ({self.seconds:.0f} s)"]
        found = dict.fromkeys(" ".join(it[0].split()) for it in re.finditer(stage.failure, text))
        details = found or text.strip().splitlines()[-LAST_LINES:]
        return [f"FAILED  {stage.name}: {cause}; see {stage.log}", *(f"    {it}" for it in details)]


def run_together(stages, environment, folder, deadline):
    """The summary's lines for these stages, which have all ended by the deadline."""
    runs = [Run(stage, environment) for stage in stages]
    try:
        for number, moment in (signal.SIGINT, deadline - GRACE_SECONDS), (signal.SIGKILL, deadline):
            while not all([run.has_ended() for run in runs]) and time.monotonic() < moment:  # noqa: C419
                time.sleep(0.05)
            for run in runs:
                run.stop(number)
    finally:
        for run in runs:
            run.stop(signal.SIGKILL)
        lines = [line for run in runs for line in run.finish(folder)]
    return lines


def python(*words):
    return [sys.executable, *words]


def pytest_stage(name, *words):
    """Without other plugins, some of which warn of xdist."""
    plugins = "-p", "xdist.plugin", "-p", "pytest_timeout", "-p", "no:cacheprovider"
    limits = "--timeout=90", "--timeout-method=thread", "--max-worker-restart=200"
    return Stage(
        name,
        "tests.log",
        python("-m", "pytest", *plugins, *limits, "-v", "--tb=short", "--durations=10", *words),
        {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "FASTSVM_EFFORT": "thorough", "COLUMNS": "250"},
        success=r"\d+ passed",
        failure=r"(FAILED|ERROR) tests/[^\s\[]+(\[.*?\])?",
    )


def sanitizer_stage(tool):
    options = ["--error-exitcode=1", "--launch-timeout=120", "--print-limit=20"]
    options += ["--show-backtrace=device", *["--leak-check=full"] * (tool == "memcheck")]
    return Stage(
        tool,
        "sanitizer.log",
        ["compute-sanitizer", f"--tool={tool}", *options, *python("-m", "tests.cuda.workload")],
        {"FASTSVM_CUDA_POOLS": "0"},
        success=r"(?s)The workload is done.*SUMMARY: 0 (errors|hazards)",
        failure=r"(?m)^========= (?!COMPUTE-SANITIZER)\S.*(\n=========  +at .*)?|^\w+Error: .*",
    )


def check(options, scratch):
    """Gives the summary's lines as they come."""
    end, site = time.monotonic() + options.seconds, scratch / "site"
    paths = {"PYTHONPATH": str(site), "PATH": sysconfig.get_path("scripts")}
    environment = os.environ | {
        **{name: f"{path}{os.pathsep}{os.environ.get(name, '')}" for name, path in paths.items()},
        "BUILD": str(scratch),
        "CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count()),
        "FASTSVM_CUDA_CACHE": str(scratch / "cubins"),
        "FASTSVM_REQUIRE_ALL": "1",
        "FASTSVM_TEST_CARD": "1",
        "PYTHONUNBUFFERED": "1",
    }

    def phase(share, *stages):
        now = time.monotonic()
        return run_together(stages, environment, options.logs, now + share * (end - now))

    offline = "--no-build-isolation", "--no-deps", "--no-index", "--disable-pip-version-check"
    build = Stage("build", "build.log", python("-m", "pip", "install", *offline, "-t", site, "."))
    core = Stage("conformance", "core.log", ["bash", ".ci/core", "card"], failure="FAILED.*")
    yield from (lines := phase(BUILD, build, Stage("nvidia-smi", "build.log", ["nvidia-smi"])))
    if not lines[0].startswith("ok"):  # the others would find no package, or an older one
        yield "FAILED  the tests, the sanitizers and the benchmark: they need the build"
        yield from phase(REST, core)
        return

    show = python("-c", "import fastsvm; fastsvm.show_config()")
    memory_tests = "tests/cuda/test_memory.py"
    yield from phase(
        CHECKS,
        Stage("card", "build.log", show, success="gpu: (?!none)", failure="gpu: .*"),
        pytest_stage("tests", "-n", "auto", "tests/cuda", "--ignore", memory_tests),
        replace(core, environment={"FASTSVM_CUBIN_COMMAND": shlex.join(python("-c", COMPILE))}),
        *map(sanitizer_stage, TOOLS),
    )
    yield from phase(MEMORY, pytest_stage("memory tests", "-n", "1", memory_tests))

    left = REST * (end - time.monotonic()) - 2 * GRACE_SECONDS
    flags = ["--seconds", f"{max(left, 1):.0f}", "--json", options.logs / "bench.json"]
    flags += ["--data", options.data] * bool(options.data)
    bench = python("-m", "bench.gpu", *flags, *options.bench)
    yield from phase(REST, Stage("benchmark", "bench.log", bench, failure="FAILED.*"))


def parse(arguments):
    def folder(name):
        return Path(name).resolve()

    parser = argparse.ArgumentParser(prog="python -m tests.cuda.check", description=__doc__)
    add = parser.add_argument
    add("--data", type=folder, help="the folder of real data sets, for the benchmark")
    add("--logs", type=folder, default="build/gpu-check", help="default: %(default)s")
    add("--seconds", type=float, default=560, help="for all of it (default: 560)")
    add("bench", nargs="*", help="after --, more arguments for the benchmark")
    options = parser.parse_args(arguments)
    if options.data and not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")
    return options


def main(arguments=None):
    options, lines = parse(arguments), []
    options.logs.mkdir(parents=True, exist_ok=True)
    for name in "build.log", "tests.log", "core.log", "sanitizer.log", "bench.log", "bench.json":
        (options.logs / name).unlink(missing_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        open(options.logs / "summary.txt", "w", buffering=1, encoding="utf-8") as summary,
    ):
        for line in check(options, Path(scratch)):
            lines.append(line)
            summary.write(f"{line}\n")
            if not line.startswith(" "):
                print(line, flush=True)
    with suppress(FileNotFoundError):
        print("\n" + (options.logs / "bench.log").read_text(encoding="utf-8"))
    failed = sum(line.startswith("FAILED") for line in lines)
    verdict = f"{failed} stages failed" if failed else "All stages passed"
    print("== summary", *lines, f"{verdict}. The logs are in {options.logs}.", sep="\n")
    return 1 if failed else 0


if __name__ == "__main__":
    raise SystemExit(main())
