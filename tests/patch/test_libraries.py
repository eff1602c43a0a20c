"""Real code that was written for scikit-learn's classes."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastsvm
from tests.samples import blobs


def test_imbalanced_learns_svmsmote():
    make = pytest.importorskip("imblearn.over_sampling").SVMSMOTE
    X, y = blobs(300, classes=4)
    y = y == 0
    expected = make(random_state=0).fit_resample(X, y)
    fastsvm.patch_sklearn()
    found = (sampler := make(random_state=0)).fit_resample(X, y)
    assert sampler.svm_estimator_.certificate_.converged
    assert_array_equal(found[1], expected[1])
    assert_allclose(found[0], expected[0])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_pyods_ocsvm(kernel):
    make = pytest.importorskip("pyod.models.ocsvm").OCSVM
    X = blobs(300)[0] + 3
    old = make(kernel=kernel, tol=1e-6).fit(X[:200])
    fastsvm.patch_sklearn()
    new = make(kernel=kernel, tol=1e-6).fit(X[:200])
    assert new.detector_.certificate_.converged
    assert_allclose(new.decision_scores_, old.decision_scores_, atol=1e-2)
    assert_array_equal(new.predict(X[200:]), old.predict(X[200:]))
    assert_array_equal(np.sort(new.support_), old.support_)


def test_pyods_kpca_whose_subclass_reads_private_attributes(patched):
    make = pytest.importorskip("pyod.models.kpca").KPCA
    X = blobs()[0]
    found = make(n_selected_components=3, random_state=0).fit(X).decision_function(X + 1)
    fastsvm.unpatch_sklearn()
    expected = make(n_selected_components=3, random_state=0).fit(X).decision_function(X + 1)
    assert_array_equal(found, expected)


def test_ipythons_extension(tmp_path):
    pytest.importorskip("IPython")
    look = "print('made by', type(SVC()).__module__.partition('.')[0])"
    lines = ["from sklearn.svm import SVC", look]
    for magic in "load_ext", "reload_ext", "unload_ext", "load_ext":
        lines += [f"%{magic} fastsvm", look]
    (tmp_path / "session.ipy").write_text("\n".join(lines))
    done = subprocess.run(
        [sys.executable, "-m", "IPython", "--quick", "session.ipy"],
        cwd=tmp_path,
        env=os.environ | {"IPYTHONDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    makers = [line.split()[-1] for line in done.stdout.splitlines() if "made by" in line]
    assert makers == ["sklearn", "fastsvm", "fastsvm", "sklearn", "fastsvm"], done
