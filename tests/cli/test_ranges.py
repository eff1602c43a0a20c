"""A model of scaled rows must not answer for raw ones."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastsvm.io import read_model, write_data
from tests.samples import blobs

pytestmark = pytest.mark.filterwarnings("always::UserWarning")


def accuracy(printed):
    return float(re.findall(r"Accuracy = ([\d.]+)", printed)[-1])


@pytest.fixture
def searched(fastsvm):
    """Saves `model` and `ranges` for raw rows in unlike units, and `scaled` from `test`."""
    X, y = blobs(240, 4)
    X = X * [100, 5, 0.01, 30] + [500, 0, 0, -200]
    write_data("train", X[:120], y[:120])
    write_data("test", X[120:], y[120:])
    printed = fastsvm("search -t 0 --model model --ranges ranges train test")
    Path("scaled").write_text(fastsvm("scale -r ranges test"))
    return printed


def test_raw_rows_are_refused_or_scaled_on_request(searched, fastsvm, libsvm):
    assert "look raw" in fastsvm("predict test model out", fails=True)
    assert not Path("out").exists()
    libsvm("svm-predict scaled model theirs")
    for rows in "--ranges ranges test", "scaled":
        printed = fastsvm(f"predict {rows} model out")
        assert (accuracy(printed), "warning" in printed) == (accuracy(searched), False)
        assert Path("out").read_text() == Path("theirs").read_text()
    fastsvm("predict --no-range-check test model out")
    libsvm("svm-predict test model theirs")
    assert Path("out").read_text() == Path("theirs").read_text()
    assert read_model("model").classes_.tolist() == [0, 1]


def test_each_single_row_is_told_apart(searched, fastsvm):
    for name in "test", "scaled":
        for line in Path(name).read_text().splitlines()[:30]:
            Path("row").write_text(line)
            fastsvm("predict row model out", fails=name == "test")
            fastsvm("predict --ranges ranges row model out", fails=name == "scaled")


def test_ranges_of_other_rows_are_refused(searched, fastsvm):
    fastsvm("scale -s others test")
    assert "not the file of ranges" in fastsvm("predict --ranges others test model out", fails=True)
    fastsvm("predict --no-range-check --ranges others test model out")
    assert "overwritten" in fastsvm("predict --ranges ranges test model ranges", fails=True)


def test_a_model_without_its_ranges_goes_by_the_file_beside_it(searched, fastsvm):
    Path("old.model").write_text(Path("model").read_text().partition("#")[0])
    Path("old.range").write_text(Path("ranges").read_text())
    assert "look raw" in fastsvm("predict test old.model out", fails=True)
    fastsvm("train -t 0 train old.model")  # which has nothing to do with those ranges
    assert "warning" not in fastsvm("predict test old.model out")
    Path("old.range").write_text("no ranges")
    fastsvm("predict test old.model out")


def test_the_guides_raw_file(fastsvm, guide):
    tested = accuracy(fastsvm("search svmguide1 svmguide1.t"))
    files = "svmguide1.t svmguide1.model out"
    assert "--ranges" in fastsvm(f"predict {files}", fails=True)
    assert accuracy(fastsvm(f"predict --ranges svmguide1.range {files}")) == tested > 96


def test_the_outliers_of_scaled_counts_are_not_taken_for_raw_rows(fastsvm):
    rng = np.random.default_rng(0)
    counts = rng.geometric(0.5, (400, 2000)) * (rng.random((400, 2000)) < 0.05)
    write_data("train", sparse.csr_array(counts[:200]), np.arange(200) % 2)
    write_data("test", sparse.csr_array(counts[200:]), np.arange(200) % 2)
    fastsvm("search -t 0 train")
    Path("scaled").write_text(fastsvm("scale -r train.range test").partition("fastsvm")[0])
    assert "warning" not in fastsvm("predict scaled train.model out")
    assert "look raw" in fastsvm("predict test train.model out", fails=True)


def test_rows_that_fit_both_ranges_get_only_a_warning(fastsvm):
    X, y = blobs(120, 4)
    write_data("train", X / 100, y)
    fastsvm("search -t 0 train")
    assert "warning: the rows of train look raw" in fastsvm("predict train train.model out")


def test_scaled_targets_come_back_in_their_own_units(fastsvm):
    X, _ = blobs(100, 2)
    write_data("train", 50 * X, y := 1000 + 300 * X[:, 0])
    Path("scaled").write_text(fastsvm("scale -y -1 1 -s ranges train"))
    fastsvm("train -s 3 -t 0 -p 0.0001 -c 100 -e 1e-6 scaled model")
    fastsvm("predict --ranges ranges train model out")
    assert_allclose(np.loadtxt("out"), y, atol=1)
    scaled = float(re.search("sigma=(.*)", fastsvm("train -s 3 -b 1 scaled model"))[1])
    raw = float(re.search("sigma=(.*)", fastsvm("predict -b 1 --ranges ranges train model out"))[1])
    assert raw == pytest.approx(scaled * np.ptp(y) / 2, rel=1e-4)


@pytest.mark.parametrize("lower", [-1, 0])
def test_percentages_are_told_by_the_file_beside_the_model(lower, fastsvm):
    X = np.random.default_rng(0).uniform(0, 100, (80, 3))
    write_data("train", X, X[:, 0] > 50)
    Path("scaled").write_text(fastsvm(f"scale -l {lower} -s k.range train"))
    fastsvm("train scaled k.model")
    assert "look raw" in fastsvm("predict train k.model out", fails=True)
    assert "warning" not in fastsvm("predict scaled k.model out")
    fastsvm("train -s 2 scaled k.model")  # whose outliers may well look raw
    assert "warning: the rows of train look raw" in fastsvm("predict train k.model out")
