"""Progress bars. In a notebook that lacks ipywidgets, tqdm warns as it is imported."""

import subprocess
import sys

from fastsvm import SVC, _progress
from tests.oracles import assert_identical
from tests.samples import blobs

NOTEBOOK = """
import sys, types
import sklearn.svm
for name in "IPython", "ipykernel.zmqshell":
    sys.modules[name] = types.ModuleType(name)
shell = type("ZMQInteractiveShell", (), {"config": {"IPKernelApp": {}}})
sys.modules["IPython"].get_ipython = shell
sys.modules["ipywidgets"] = None
import fastsvm.io, fastsvm.model_selection, fastsvm.plot
fastsvm.SVC(verbose=True).fit([[0], [1]], [0, 1])
"""


def test_a_notebook_gets_a_bar_and_no_warning():
    done = subprocess.run([sys.executable, "-c", NOTEBOOK], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "SVC: 100%" in done.stderr
    assert "Warning" not in done.stderr


def test_a_bar_ends_with_the_certified_gap_and_changes_no_bit(capsys):
    X, y = blobs(7000, classes=3)
    model = SVC(verbose=True).fit(X, y)
    assert f"00:00 left, KKT gap {model.certificate_.kkt_gap:.3g}" in capsys.readouterr().err
    assert_identical(model, SVC().fit(X, y))


def test_the_time_left_counts_down_between_reports_and_keeps_within_the_limit(monkeypatch):
    now = [0]
    monkeypatch.setattr(_progress, "monotonic", lambda: now[0])
    with _progress.progress_bar(total=100) as shown:
        bar = _progress.FitBar(shown, 100)
        for now[0], share, left in [(5, 0, 95), (10, 0.2, 40), (30, 0.2, 20), (40, 0.1, 60)]:
            bar(share)
            assert shown.postfix == f"{shown.format_interval(left)} left"
        assert shown.n == 60
