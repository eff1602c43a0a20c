"""Progress bars in a notebook that lacks ipywidgets, where tqdm warns as it is imported."""

import subprocess
import sys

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
