"""`make gpu-check` reports every stage that fails, however it does."""

import os
import time

from tests.cuda import check
from tests.cuda.check import Stage, pytest_stage, run_together, sanitizer_stage


def summary(folder, *stages, seconds=60):
    return run_together(stages, os.environ | {"LD_PRELOAD": ""}, folder, time.monotonic() + seconds)


def printing(stage, text, status=0):
    stage.command = ["sh", "-c", f'echo "$0"; exit {status}', text]
    return stage


def test_no_stage_stops_another(tmp_path, monkeypatch):
    monkeypatch.setattr(check, "GRACE_SECONDS", 0.1)
    lines = summary(
        tmp_path,
        Stage("missing", "log", ["no-such-tool"]),
        Stage("hanging", "log", ["sh", "-c", "trap '' INT; sleep 1000"]),
        printing(Stage("failing", "log", []), "an error\nmore\nanother error", 3),
        printing(Stage("passing", "log", []), "fine"),
        seconds=1.5,
    )
    starts = [
        "FAILED  missing: no-such-tool cannot be run",
        "FAILED  hanging: stopped after",
        "FAILED  failing: exit status 3",
        "    an error",
        "    another error",
        "ok      passing",
    ]
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts
    assert "\nmore\n" in (tmp_path / "log").read_text()


def test_a_sanitizer_passes_only_with_a_whole_workload_and_a_clean_summary(tmp_path):
    done, prefix = "The workload is done.\n", "========= "
    outputs = {
        f"{done}{prefix}ERROR SUMMARY: 0 errors": True,
        f"{done}{prefix}RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)": True,
        f"{done}{prefix}RACECHECK SUMMARY: 10 hazards displayed (0 errors, 10 warnings)": False,
        f"{prefix}ERROR SUMMARY: 0 errors": False,
        done: False,
    }
    for text, passes in outputs.items():
        verdict = summary(tmp_path, printing(sanitizer_stage("racecheck"), text))[0]
        assert verdict.startswith("ok") == passes, text


def test_each_failed_test_is_listed_once(tmp_path):
    text = "[gw0] FAILED tests/a.py::b[c d] \nFAILED tests/a.py::b[c d] - E\nERROR tests/e.py - F"
    lines = summary(tmp_path, printing(pytest_stage("tests"), text, 1))
    assert lines[1:] == ["    FAILED tests/a.py::b[c d]", "    ERROR tests/e.py"]
