"""The GPU benchmark's own logic. No time is asserted."""

import json

import numpy as np
import pytest

from bench import cases, gpu, gpu_report, measure
from bench.contenders import GPU, OURS
from tests.cuda.driver import child_environment


def run(tmp_path, line):
    path = tmp_path / "results.json"
    status = gpu.main([*line.split(), "--rows", "60", "--repeats", "1", "--json", str(path)])
    return status, json.loads(path.read_text())


def test_a_whole_run_goes_on_after_a_failing_case(tmp_path, monkeypatch, capsys):
    for name, value in (child_environment() | {"LD_PRELOAD": ""}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(gpu, "TURNS", {GPU: 0.5, OURS: 1})
    (tmp_path / "letter.npz").write_text("damaged")
    status, document = run(tmp_path, f"letter covtype-full million-noisy --data {tmp_path}")
    assert status == 1
    assert [failure.split(":")[0] for failure in document["failures"]] == ["letter"]
    assert list(document["skipped"]) == ["covtype-full"]
    results = document["cases"]["million-noisy"]["results"]
    assert results[GPU]["certified"]
    assert results[GPU]["right"]
    assert results[GPU]["compile_seconds"] > 0 == results[OURS]["compile_seconds"]
    assert "100.00%" in capsys.readouterr().out
    results[GPU]["fit_seconds"], results[OURS]["fit_seconds"] = 11, 22
    goals = gpu_report.targets({"million-noisy": results}).replace(" ", "")
    assert "|fitin10s|11.000s|no|" in goals
    assert "|fasterthantheCPU|2.0x|yes|" in goals


def test_a_target_that_the_budget_does_not_reach_is_a_failure(tmp_path):
    status, document = run(tmp_path, "million-noisy generated-narrow --seconds 1")
    assert status == 1
    assert document["failures"] == ["million-noisy: on the GPU: not run", "no case was measured"]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"certified": False, "status": "max_time"}, "not certified: max_time"),
        ({"predictions": [1, 1]}, "agree on only 50.00%"),
        ({"dual_objective": 10.1}, "the objective is 10.1"),
    ],
)
def test_a_wrong_model_is_a_failure(change, fault):
    right = {"certified": True, "predictions": [0, 1], "dual_objective": 10}
    results = {GPU: right | change, OURS: dict(right)}
    for result in results.values():
        result["predictions"] = np.array(result["predictions"])
    measure.judge(cases.CASES["million-noisy"], results)
    (found,) = gpu.faults("million-noisy", results)
    assert fault in found
