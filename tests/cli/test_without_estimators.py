"""The commands go straight to the core, and must get there quickly and with the same result."""

import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from fastsvm._cli.folds import held_out_rows
from fastsvm._csr import Csr, in_scipy
from fastsvm.io import read_data, read_model, write_data
from fastsvm.model_selection import KFold, cv_error
from tests.io.files import make_files
from tests.samples import blobs, documents

pytestmark = pytest.mark.filterwarnings("always::UserWarning")
MACHINES = SVC, NuSVC, OneClassSVM, SVR, NuSVR
KERNELS = "linear", "poly", "rbf", "sigmoid"

LINES = """
import sys
from fastsvm._cli import main
slow = {"sklearn", "scipy", "joblib", "tqdm", "narwhals", "pyarrow", "importlib.metadata"}
before = {*sys.modules}
for line in sys.argv[1:]:
    assert not main(line.split()), line
    assert not slow & sys.modules.keys() - before, (line, slow & sys.modules.keys())
"""


@pytest.mark.parametrize("rows", ["dense", "text", "precomputed"])
def test_libsvms_files_wait_for_no_slow_import(rows, fastsvm):
    make_files(0, 4 if rows == "precomputed" else 2)
    if rows == "text":
        for name in "train", "test":
            write_data(name, abs(documents(60, 50_000, 20)), np.arange(60) % 3)
    lines = []
    for s in range(5):
        for t in [4] if rows == "precomputed" else range(4):
            flags = f"-s {s} -t {t} -n 0.79"
            lines += [f"train {flags} -v 3 train", f"train {flags} -b 1 train model"]
            lines += ["predict test model out", f"predict -b {int(s != 2)} test model out"]
    if rows != "precomputed":
        lines += ["scale -l 0 -s ranges train", "scale -r ranges test"]
        lines += ["predict --no-range-check --ranges ranges test model out"]
    done = subprocess.run([sys.executable, "-c", LINES, *lines], capture_output=True, text=True)
    assert not done.returncode, done.stderr


def outputs(model, X):
    model.decision_function_shape = "ovo"
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("s", range(5))
@pytest.mark.parametrize("t", range(4))
def test_train_gives_the_estimators_model_to_the_bit(s, t, fastsvm):
    make_files(s)
    X, y = read_data("train")
    fastsvm(f"train -s {s} -t {t} -g 0.3 -r 0.1 -n .79 -b {int(s < 2)} train model")
    ours, fitted = read_model("model"), MACHINES[s](kernel=KERNELS[t], gamma=0.3, coef0=0.1)
    fitted.nu = 0.79
    fitted.set_params(**{"probability": True} if s < 2 else {}).fit(X, y)
    assert_array_equal(ours.intercept_, fitted.intercept_)
    assert_allclose(outputs(ours, X), outputs(fitted, X), rtol=0, atol=1e-12)
    assert s > 1 or np.array_equal(ours.probA_, fitted.probA_)


@pytest.mark.parametrize("s", [0, 3, 4])
@pytest.mark.parametrize("start", [1.7e9, 0])
def test_timestamps_beside_small_columns_keep_their_digits(s, start, fastsvm):
    X, y = blobs(80, 3)
    X[:, 0] = start + np.round(X[:, 0] * (1e3 if start else 1e7))
    y = y if s < 2 else X[:, 1] + y
    write_data("train", X, y)
    fastsvm(f"train -s {s} -t 0 train model")
    fitted = MACHINES[s](kernel="linear").fit(X, y)
    fastsvm("predict train model out")
    assert_allclose(np.loadtxt("out"), fitted.predict(X), atol=1e-6)
    expected = cv_error(fitted, X, y, cv=KFold(3, stratify=s < 2)).error
    found = float(re.search(r"= ([\d.e-]+)", fastsvm(f"train -s {s} -t 0 -v 3 train"))[1])
    assert (found if s > 2 else 1 - found / 100) == pytest.approx(expected, rel=1e-2, abs=1e-5)


@given(st.lists(st.integers(0, 4), min_size=6, max_size=60), st.integers(2, 6), st.booleans())
def test_the_folds_are_those_of_a_search(labels, count, stratify):
    y = np.array(labels, float)
    stratify = stratify and bool(np.bincount(labels).max() >= count)
    with warnings.catch_warnings(action="ignore"):  # of rare classes
        theirs = [test.tolist() for _, test in KFold(count, stratify=stratify).split(y, y)]
    assert [rows.tolist() for rows in held_out_rows(y, count, stratify)] == theirs


@pytest.mark.parametrize("flags", ["-s 0", "-s 0 -b 1", "-s 0 -t 0", "-s 3", "-s 0 -w7 9"])
def test_cross_validation_is_that_of_separate_fits_on_any_threads(flags, fastsvm):
    s = int(flags[3])
    (X, y), _ = make_files(s)
    model = MACHINES[s](kernel="linear" if "-t 0" in flags else "rbf", gamma=2)
    model.set_params(
        **{"-b": {"probability": True}, "-w": {"class_weight": {7: 9}}}.get(flags[5:7], {})
    )
    found = np.empty(len(y))
    for train, test in KFold(4, stratify=s < 2).split(X, y):
        found[test] = model.fit(X[train], y[train]).predict(X[test])
        if "-b" in flags:
            found[test] = model.classes_[model.predict_proba(X[test]).argmax(axis=1)]
    printed = {fastsvm(f"train {flags} -g 2 -v 4 --threads {count} train") for count in (1, 2, 7)}
    expected = 100 * np.mean(found == y) if s < 2 else np.mean((found - y) ** 2)
    assert len(printed) == 1
    assert float(re.search(r"= ([\d.]+)", printed.pop())[1]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("flags", ["", "-v 3"])
def test_a_fit_that_is_not_certified_says_so(flags, fastsvm):
    make_files()
    assert "warning: " in (printed := fastsvm(f"train -q -e 1e-300 {flags} train"))
    assert "before it could certify tol=1e-300" in printed


def test_too_many_classes_are_refused(fastsvm):
    Path("train").write_text("".join(f"{label} 1:{label}\n" for label in range(2001)))
    assert "the limit is 2,000 classes" in fastsvm("train train", fails=True)


@given(arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 0, 1, -2])))
def test_plain_sparse_rows_do_as_an_array_does(array):
    rows, some = Csr.of_rows(array), np.arange(len(array)).repeat(2)[::-1]
    places = np.indices(array.shape).reshape(2, -1)[:, ::-1]
    for found, expected in [
        (rows, array),
        (Csr.of_rows(sparse.csr_array(array)), array),
        (Csr.of_entries(array[*places], *places, array.shape), array),
        (rows[some], array[some]),
        (rows[1::2], array[1::2]),
        (rows.only(rows.data > 0), array.clip(0)),
        (rows.with_width(1), array[:, :1]),
        (rows.with_width(array.shape[1] + 1), np.pad(array, [(0, 0), (0, 1)])),
    ]:
        assert_array_equal(found.toarray(), expected)
        assert in_scipy(found).has_canonical_format
        assert found.nnz == np.count_nonzero(expected)
