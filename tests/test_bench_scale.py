"""The benchmark of scale, and its audit. No time is asserted."""

import json

import pytest

from bench import cases, scale
from fastsvm import SVC
from tests.oracles import audit

pytestmark = pytest.mark.slow


def test_a_run_is_audited_and_drawn(tmp_path):
    results, picture = tmp_path / "scale.json", tmp_path / "scale.png"
    flags = f"overlapping-8 --rows 300 --repeats 1 --json {results} --picture {picture}"
    assert scale.main(flags.split()) == 0
    assert json.loads(results.read_text())["overlapping-8"]["300"]["audited_rows"] == 300
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("tol", [1e-3, 0.5])
def test_the_audit_finds_the_gap_and_a_sample_most_of_it(tol):
    X, y, _, _ = cases.load("overlapping-8", None, 2000)
    model = SVC(tol=tol).fit(X, y)
    gap = audit(model, X, y)[0].kkt_gap
    assert scale.audited_gap(model, X, y, 1e9) == (2000, pytest.approx(gap, abs=1e-10))
    rows, sampled = scale.audited_gap(model, X, y, 500 * len(model.support_))
    assert rows == 500
    assert gap / 2 < sampled <= gap + 1e-10
