import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastsvm.io import read_model, write_data
from tests.io.files import make_files
from tests.samples import blobs

pytestmark = pytest.mark.filterwarnings("always::UserWarning")


def figures(printed, name):
    return [float(text) for text in re.findall(rf"\b{name} ?= ?([-+.e\d]+)", printed)]


@pytest.mark.parametrize(("s", "t"), [*((s, t) for s in range(5) for t in (0, 1, 2, 4)), (0, 3)])
def test_train_gives_the_model_and_the_lines_of_svm_train(s, t, fastsvm, libsvm):
    """The optimum is unique: nu times the rows is not whole, and the sigmoid is nearly linear."""
    _, (X, _) = make_files(s, t)
    flags = f"-s {s} -t {t} -d 2 -r 1e-1 -c 3 -n .79 -p 0.3 -m 10 -e 1e-8 -h 0 -w7 2 -w-3 0.5 train"
    flags = "-g 0.02 " * (t == 3) + flags
    ours, theirs = fastsvm(f"train {flags}"), libsvm(f"svm-train {flags} theirs")
    for name in "obj", "rho", "nSV", "nBSV", "nu", "C", "epsilon":
        assert_allclose(figures(ours, name), figures(theirs, name), 1e-3, 1e-4, err_msg=name)
    models = [read_model(name) for name in ("train.model", "theirs")]
    assert_allclose(*(getattr(m, "decision_function", m.predict)(X) for m in models), atol=1e-3)
    labels = [re.findall("label.*", Path(name).read_text()) for name in ("train.model", "theirs")]
    assert labels[0] == labels[1]


@pytest.mark.parametrize("first", [-1, 1])
def test_plus_one_comes_before_minus_one(first, fastsvm):
    Path("train").write_text(f"{first} 1:1\n{-first} 1:2\n")
    assert fastsvm("train -q -g 0 train") == ""
    assert "gamma 1\n" in (model := Path("train.model").read_text())
    assert "label 1 -1\n" in model


@pytest.mark.parametrize(("s", "b"), [(0, 0), (0, 1), (1, 1), (2, 0), (3, 0), (3, 1), (4, 1)])
@pytest.mark.parametrize("t", [2, 4])
def test_predict_prints_and_writes_what_svm_predict_does(s, t, b, fastsvm, libsvm):
    make_files(s, t)
    fastsvm(f"train -s {s} -t {t} -b {int(s != 2)} train model")
    flags = f"-b {b} test model"
    assert fastsvm(f"predict {flags} ours") == libsvm(f"svm-predict {flags} theirs")
    ours, theirs = (Path(name).read_text().splitlines() for name in ("ours", "theirs"))
    if b and s < 2:
        assert ours.pop(0) == theirs.pop(0)
    assert_allclose(np.loadtxt(ours), np.loadtxt(theirs), atol=3e-3 if b and s < 2 else 1e-12)
    assert fastsvm(f"predict -q {flags} ours") == ""


@pytest.mark.parametrize("line", ["7 1:0.1", "7 1:0.1 2:-0.2 9:0.9", "7"])
def test_a_test_file_of_another_width(line, fastsvm, libsvm):
    make_files(3)
    Path("test").write_text(line + "\n")
    fastsvm("train -s 3 train model")
    fastsvm("predict test model ours")
    libsvm("svm-predict test model theirs")
    assert_allclose(np.loadtxt("ours"), np.loadtxt("theirs"), atol=1e-12)


@pytest.mark.parametrize("flags", ["-s 0", "-s 1", "-s 2", "-s 3", "-s 4", "-t 4"])
def test_leave_one_out_prints_what_svm_train_does(flags, fastsvm, libsvm):
    """With a fold for each row, no shuffle matters."""
    make_files(*((0, 4) if "t" in flags else (int(flags[-1]), 2)))
    if flags == "-s 2":
        write_data("train", blobs()[0], np.ones(120))
    flags += " -q -e 1e-7 -v 120 train"
    ours, theirs = fastsvm(f"train {flags}"), libsvm(f"svm-train {flags}")
    assert re.sub(r"\d", "", ours) == re.sub(r"\d", "", theirs)
    assert_allclose(figures(ours, r"\w+"), figures(theirs, r"\w+"), rtol=1e-5)
    assert not Path("train.model").exists()


@pytest.mark.parametrize("flags", ["-b 0", "-b 1", "-s 1 -t 1 -b 1", "-t 4 -b 0"])
def test_rows_of_one_class_train_and_predict_as_in_libsvm(flags, fastsvm, libsvm):
    numbers = ("0:1 ", "0:2 ") if "-t 4" in flags else ("", "")
    Path("train").write_text("7 {}1:1 2:3\n7 {}1:3 2:9\n".format(*numbers))
    printed = fastsvm(f"train {flags} train ours")
    assert printed.startswith("Total nSV = 0\nfastsvm train: warning: train has only one class")
    libsvm(f"svm-train {flags} train theirs")
    assert Path("ours").read_text() == Path("theirs").read_text()
    for line in f"{flags[-4:]} train theirs", "train theirs":
        assert fastsvm(f"predict {line} a") == libsvm(f"svm-predict {line} b")
        assert Path("a").read_text() == Path("b").read_text()


@pytest.mark.parametrize("labels", ["7777", "7773", "73", "777733"])
def test_a_fold_of_one_class_predicts_it(labels, fastsvm, libsvm):
    Path("train").write_text("".join(f"{y} 1:{y}.{k}\n" for k, y in enumerate(labels)))
    flags = f"-q -v {len(labels)} train"
    assert figures(fastsvm(f"train {flags}"), "Accuracy") == figures(
        libsvm(f"svm-train {flags}"), "Accuracy"
    )


def test_the_laplace_scale_is_near_libsvms(fastsvm, libsvm):
    make_files(3)
    ours = figures(fastsvm("train -s 3 -b 1 train"), "sigma")
    assert_allclose(ours, figures(libsvm("svm-train -s 3 -b 1 train"), "sigma"), rtol=0.1)


def test_one_class_probabilities_are_tenths_of_the_training_rows(fastsvm):
    write_data("train", blobs(1000)[0], np.ones(1000))
    fastsvm("train -s 2 -b 1 train")
    fastsvm("predict -b 1 train train.model out")
    labels, inside, outside = np.loadtxt("out", skiprows=1).T
    assert_allclose(inside + outside, 1)
    assert inside[labels < 0].max() <= 0.5 <= inside[labels > 0].min()
    assert_allclose([np.mean(inside < share) for share in (0.25, 0.75)], [0.25, 0.75], atol=0.03)


@pytest.mark.parametrize("flags", ["", "-l 0", "-l -2 -u 1e3", "-y -1 1"])
def test_scale_prints_and_saves_what_svm_scale_does(flags, fastsvm, libsvm):
    make_files(3)
    Path("train").write_text(Path("train").read_text().replace("\n", "7:3\n"))
    assert fastsvm(f"scale {flags} -s ours train") == libsvm(f"svm-scale {flags} -s theirs train")
    assert Path("ours").read_text() == Path("theirs").read_text()
    assert fastsvm("scale -r theirs test") == libsvm("svm-scale -r ours test")


@pytest.mark.parametrize(
    ("name", "tuned", "accuracies", "rows"),
    [
        ("svmguide1", "-c 2 -g 2", [66.925, 96.15, 96.875], 4000),
        ("svmguide3", "-c 128 -g 0.125", [2.43902, 12.1951, 87.8049], 41),
    ],
)
def test_the_known_answers_of_libsvms_guide(name, tuned, accuracies, rows, fastsvm, guide):
    Path("scaled").write_text(fastsvm(f"scale -s range {name}"))
    Path("scaled.t").write_text(fastsvm(f"scale -r range {name}.t"))
    found = []
    for flags, file in ("", name), ("", "scaled"), (tuned, "scaled"):
        fastsvm(f"train {flags} {file} model")
        found += figures(fastsvm(f"predict {file}.t model out"), "Accuracy")
    assert_allclose(found, accuracies, atol=100 / rows + 1e-3)


def test_svm_grid_runs_our_executable(fastsvm, libsvm, guide):
    program = shutil.which("fastsvm-train")
    grid = f"svm-grid -svmtrain {program} -gnuplot null -log2c -9,1,10 -log2g -5,-5,1 heart_scale"
    C, gamma, accuracy = map(float, libsvm(grid).splitlines()[-1].split())
    assert (C, gamma) == (2, 2**-5)
    assert [accuracy] == figures(fastsvm(f"train -v 5 -c {C} -g {gamma} heart_scale"), "Accuracy")
