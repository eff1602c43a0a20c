import os
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn import svm
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from fastsvm.io import write_data
from fastsvm.model_selection import KFold
from tests.io.files import make_files
from tests.samples import documents


@pytest.mark.parametrize("flags", ["-s 0 -b 1", "-s 0 -t 0", "-s 1", "-s 3", "-s 4 -t 1 -d 2"])
@pytest.mark.sweep(most=2)
def test_libsvm_repeats_the_test_from_the_saved_files(flags, fastsvm, libsvm):
    make_files(int(flags[3]), classes=3)
    printed = fastsvm(f"search {flags} train test")
    Path("scaled").write_text(libsvm("svm-scale -r train.range test"))
    theirs = libsvm("svm-predict scaled train.model out").split("prediction.\n")[-1]
    ours = printed.split("\n", 2)[2].partition("Saved")[0]
    values = (list(map(float, re.findall(r"= ([\d.]+)", text))) for text in (ours, theirs))
    assert next(values) == pytest.approx(next(values), rel=1e-4)
    assert ("probA" in Path("train.model").read_text()) == ("-b 1" in flags)


def test_the_score_is_of_scaling_inside_the_folds(fastsvm):
    (X, y), _ = make_files(3)
    X[0, 0] = 50
    write_data("train", X, y)
    printed = fastsvm("search -q -s 3 -e 1e-6 train")
    C, gamma, epsilon, error = map(float, re.findall(r"(?:-c|-g|-p|=) (\S+)", printed))
    model = make_pipeline(
        MinMaxScaler((-1, 1)), svm.SVR(C=C, gamma=gamma, epsilon=epsilon, tol=1e-6)
    )
    scores = cross_val_score(model, X, y, cv=KFold(5), scoring="neg_mean_squared_error")
    assert error == pytest.approx(-scores.mean(), rel=1e-3)


def test_it_reaches_the_guides_accuracy_and_draws(fastsvm, guide):
    printed = fastsvm("search --heat-map map.png --model m --ranges r svmguide1 svmguide1.t")
    assert float(re.search(r"\nAccuracy = ([\d.]+)", printed)[1]) > 96.5
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")
    assert Path("r").read_text().startswith("x\n-1 1\n")


def test_sparse_rows_stay_sparse(fastsvm):
    write_data("train", abs(documents(60, 10**9, 20)), np.arange(60) % 2)
    fastsvm("search -t 0 train")
    assert Path("train.range").read_text().startswith("x\n0 1\n")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-s 2", "one-class"),
        ("--heat-map map.doc", "must end in .png"),
        ("--heat-map absent/map.png", "absent/map.png: No such file"),
        ("--ranges train", "would be overwritten"),
        ("--ranges same --model same", "would be overwritten"),
        ("-s 1 -n 0.2", "searched for"),
        ("-l 2", "must be below"),
    ],
)
def test_a_refusal_writes_nothing(flags, cause, fastsvm):
    make_files()
    assert cause in fastsvm(f"search {flags} train", fails=True)
    assert sorted(os.listdir()) == ["test", "train"]


def test_the_tube_follows_the_targets_unless_it_is_given(fastsvm):
    X = np.random.default_rng(0).uniform(size=(60, 2))
    write_data("train", X, np.sin(3 * X[:, 0]) / 1e4)
    epsilon, error = map(float, re.findall(r"(?:-p|=) (\S+)", fastsvm("search -q -s 3 train")))
    assert epsilon < 1e-5
    assert error < 1e-10
    for epsilon in 0.1, 0.5:  # all fits tie, and so the default wins
        printed = fastsvm(f"search -q -s 3 -p {epsilon} train")
        assert re.match(r"Best: -c 1.0 -g [\d.]+\n", printed)
