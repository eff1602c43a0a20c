import os
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import NotFittedError

from fastsvm import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM
from fastsvm.io import read_data, read_model, write_data, write_model
from fastsvm.kernels import RBF, Laplacian
from tests.io.files import make_files
from tests.oracles import outputs
from tests.samples import blobs, machine

MAKERS = [SVC, NuSVC, OneClassSVM, SVR, NuSVR]
KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]
EVERY = pytest.mark.parametrize(("s", "t"), list(np.ndindex(5, 5)))
MODEL = """svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 2
total_sv 2
rho 0.25
label 4 1
nr_sv 1 1
SV
2 1:1
-2 2:1
"""


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def from_text(text, **options):
    Path("model").write_bytes(text.encode())
    return read_model("model", **options)


def assert_libsvm_predicts_the_same(libsvm, model, X):
    libsvm("svm-predict test model out")
    assert_allclose(model.predict(X), np.loadtxt("out"), atol=1e-12)
    if getattr(model, "probability", False):
        libsvm("svm-predict -b 1 test model out")
        labels = np.loadtxt("out", str, max_rows=1)[1:].astype(int)
        ours = model.predict_proba(X)[:, np.searchsorted(model.classes_, labels)]
        assert_allclose(ours, np.loadtxt("out", skiprows=1)[:, 1:], atol=3e-3)


@EVERY
def test_we_predict_what_libsvm_does_from_its_files(s, t, libsvm):
    _, (X, _) = make_files(s, t)
    libsvm(f"svm-train -s {s} -t {t} -d 2 -r 0.3 -b {int(s != 2)} train model")
    model = read_model("model")
    assert (type(model), model.kernel, model.certificate_) == (MAKERS[s], KERNELS[t], None)
    assert_libsvm_predicts_the_same(libsvm, model, X)
    assert_array_equal(outputs(pickle.loads(pickle.dumps(model)), X), outputs(model, X))

    write_model("again", model)
    theirs, ours = (re.split(r"[\s:]+", Path(name).read_text()) for name in ("model", "again"))
    assert [word if word[:1].isalpha() else float(word or 0) for word in ours] == [
        word if word[:1].isalpha() else float(word or 0) for word in theirs
    ]


@pytest.mark.parametrize("classes", [2, 4])
@EVERY
def test_libsvm_predicts_what_we_do_from_our_files(s, t, classes, libsvm):
    training, (X, _) = make_files(s, t, classes)
    model = machine(MAKERS[s], kernel=KERNELS[t], degree=2, coef0=0.3, gamma=0.4, probability=True)
    write_model("model", model.set_params(**{"nu": 0.8} if s == 1 else {}).fit(*training))
    assert_libsvm_predicts_the_same(libsvm, model, X)
    assert_allclose(outputs(read_model("model"), X), outputs(model, X), rtol=1e-9, atol=1e-9)


def test_ties_go_by_the_files_order(libsvm):
    rng = np.random.default_rng(0)
    write_data("train", rng.random((60, 2)), np.tile([5, 9, 1, 3], 15))
    write_data("test", X := rng.random((500, 2)), np.zeros(500))
    libsvm("svm-train -g 30 -c 9 train model")
    assert_libsvm_predicts_the_same(libsvm, model := read_model("model"), X)
    votes = model.decision_function(X).round()
    assert (model.classes_[votes.argmax(axis=1)] != model.predict(X)).any()


def test_a_model_takes_any_width_and_extra_features_count():
    def expected(x):
        return 0.25 - 2 * np.exp(-0.5 * ((x - np.eye(2, len(x))) ** 2).sum(axis=1)) @ [1, -1]

    model = from_text(MODEL)
    assert_allclose(model.decision_function([[0.3]]), -expected(np.array([0.3, 0])))
    for form in np.array, sparse.csr_array:
        assert_allclose(
            model.decision_function(form([[0.3, 0, 1]])), -expected(np.array([0.3, 0, 1]))
        )
    assert_allclose(model.margin_, (8 - 8 / np.e) ** -0.5)
    with pytest.raises(ValueError, match="expecting 3 features"):
        from_text(MODEL, n_features=3).predict([[1, 2]])
    with pytest.raises(ValueError, match=r"line 11.*past n_features=1"):
        from_text(MODEL, n_features=1)


def test_row_numbers_taken_for_kernel_values_get_a_warning(libsvm):
    make_files(0, 4)
    libsvm("svm-train -t 4 train model")
    X, model = read_data("test", zero_based=True)[0].toarray(), read_model("model")
    assert_libsvm_predicts_the_same(libsvm, model, X[:, 1:])
    with pytest.warns(UserWarning, match=r"pass X\[:, 1:\]"):
        model.predict(X)


def test_a_model_that_was_read_can_be_fitted_anew():
    X, y = blobs(classes=3)
    model = from_text(MODEL).set_params(warm_start=True).fit(X, y)
    assert_array_equal(model.decision_function(X), SVC(gamma=0.5).fit(X, y).decision_function(X))


def test_a_model_with_no_support_vectors(libsvm):
    _, (X, _) = make_files(3)
    libsvm("svm-train -s 3 -p 99 train model")
    write_model("model", model := read_model("model"))
    assert_libsvm_predicts_the_same(libsvm, model, X)


def test_a_file_that_windows_saved():
    edited = "\ufeff" + MODEL.replace("\n", " \r\n").replace("SV", "\r\nSV") + "\r\n"
    assert from_text(edited).decision_function([[1]]) == from_text(MODEL).decision_function([[1]])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("c_svc", "svdd", "line 1: svm_type is 'svdd'"),
        ("gamma 0.5\n", "", "lacks gamma"),
        ("gamma 0.5", "gamma 0,5", "line 3: gamma.*0,5"),
        ("gamma 0.5", "gamma -1", "line 3: gamma must be finite, from 0 up"),
        ("rho 0.25", "rho nan", "line 6: rho must be finite"),
        ("rho 0.25", "rho 1 2", "line 6: rho has 2 values, and needs 1"),
        ("rho 0.25", "rho 1\nrho 2", "line 7: rho stands twice"),
        ("rho 0.25", "rho 1\nprobA 2", "lacks probB"),
        ("rho 0.25", "bias 1", "line 6: 'bias' is no word"),
        ("nr_class 2", "nr_class 2000000000", "line 4: nr_class is 2000000000"),
        ("nr_class 2", "nr_class 1", "line 5: .*one class has no vectors"),
        ("nr_class 2", "nr_class 0", "line 4: nr_class is 0"),
        ("label 4 1", "label 4 4", "line 7: a label stands twice"),
        ("label 4 1", "label 4 1.5", "line 7: label must be whole"),
        ("nr_sv 1 1", "nr_sv 1 2", "line 8: nr_sv adds up to 3"),
        ("-2 2:1\n", "", "truncated"),
        ("-2 2:1\n", "-2 2:1\n1\n", "3 vectors follow"),
        ("-2 2:1", "-2 3 2:1", "line 11: '3' is not index:value"),
        ("-2 2:1", "2:1", "line 11: a label or a coefficient is missing"),
        ("rbf", "precomputed", "just 0:its_row_number"),
    ],
)
def test_an_inconsistent_file_is_named_with_its_cause(old, new, cause):
    with pytest.raises(ValueError, match=f"^model.*{cause}"):
        from_text(MODEL.replace(old, new))


def test_every_truncation_is_an_error_unless_it_leaves_a_whole_model():
    whole = [MODEL.removesuffix(end) for end in ("\n", "2:1\n", " 2:1\n")]
    for text in (MODEL[:length] for length in range(len(MODEL))):
        if text in whole:
            assert from_text(text).dual_coef_.shape == (1, 2)
        else:
            with pytest.raises(ValueError, match=r"^model"):
                from_text(text)


def test_a_likely_cut_between_two_pairs_gets_a_warning():
    X, y = blobs(classes=2)
    write_model("model", model := SVC().fit(X, y))
    text = Path("model").read_text().rstrip()
    assert_allclose(outputs(from_text(text), X), outputs(model, X), atol=1e-9)
    for cut in text.rpartition(" ")[0], text[: text.rindex("\n") + 3]:
        with pytest.warns(UserWarning, match="model may be truncated"):
            from_text(cut)
        from_text(cut + "\n")


@pytest.mark.parametrize(
    "respell",
    [
        str.rstrip,
        lambda text: text.removesuffix("\n"),
        lambda text: text.replace(":", ": "),
        lambda text: text.replace(":", " : "),
        lambda text: text.replace("\n", " ", 8),
        lambda text: text.replace(" ", "\n", 11),
        lambda text: re.sub(r"-?\d+\.\d+(e-\d+)?", lambda number: float(number[0]).hex(), text),
    ],
)
def test_other_spellings_that_libsvm_reads(respell, libsvm):
    _, (X, _) = make_files()
    libsvm("svm-train train model")
    text = Path("model").read_text()
    expected, model = outputs(from_text(text), X), from_text(respell(text))
    assert_array_equal(outputs(model, X), expected)
    assert_libsvm_predicts_the_same(libsvm, model, X)


@pytest.mark.parametrize("flags", ["-s 0 -t 0", "-s 0 -b 1", "-s 1 -t 1 -b 1", "-t 4"])
@pytest.mark.parametrize("width", [None, 2])
def test_a_model_of_one_class(flags, width, libsvm):
    Path("train").write_text("7 0:1 1:1 2:3\n7 0:2 1:3 2:9\n")
    libsvm(f"svm-train {flags} train theirs")
    model = pickle.loads(pickle.dumps(read_model("theirs", n_features=width)))
    assert type(model) is (NuSVC if "-s 1" in flags else SVC)
    for break_ties in False, True:
        assert model.set_params(break_ties=break_ties).predict(np.eye(2)).tolist() == [7, 7]
    assert model.score(np.eye(2), [7, 3]) == 0.5
    assert model.decision_function(np.eye(2)).tolist() == [[1], [1]]
    assert hasattr(model, "predict_proba") == ("-b 1" in flags)
    if model.probability:
        assert model.predict_proba(np.eye(2)).tolist() == [[1], [1]]
    write_model("ours", model)
    assert Path("ours").read_text() == Path("theirs").read_text()
    model.set_params(warm_start=True, probability=False).fit(np.eye(2), [7, 3])
    assert model.predict(np.eye(2)).tolist() == [7, 3]


@pytest.mark.parametrize(
    ("model", "labels", "reason"),
    [
        (SVDD(), [0, 1, 2], "a SVDD"),
        (svm.SVC(), [0, 1, 2], "from_sklearn"),
        (SVC(kernel=Laplacian()), [0, 1, 2], "the kernel Laplacian"),
        (SVC(kernel=2 * RBF()), [0, 1, 2], "the kernel 2"),
        (SVC(), ["a", "b", "c"], "the label 'a'"),
        (SVC(), [0, 1, 2**31], "the label 2147483648"),
        (SVC(break_ties=True), [0, 1, 2], "break_ties"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_and_nothing_is_written(model, labels, reason):
    X, y = blobs(classes=3)
    Path("model").write_text("old")
    with pytest.raises(ValueError, match=f"cannot hold.*{reason}"):
        write_model("model", model.fit(X, np.array(labels)[y]))
    with pytest.raises(NotFittedError):
        write_model("model", SVC())
    assert (os.listdir(), Path("model").read_text()) == (["model"], "old")


def test_a_kernel_object_that_libsvm_has_is_written():
    X, y = blobs()
    write_model("model.gz", model := SVC(kernel=RBF(sigma=2)).fit(X, y))
    assert_allclose(outputs(read_model("model.gz"), X), outputs(model, X), atol=1e-10)


def test_models_that_the_first_release_read_and_pickled_keep_what_their_files_held(tmp_path):
    """Classes out of order, density marks, and a Laplace scale."""
    stored = Path(__file__).parent.parent / "stored/imported-5.pickle"
    for model, X, results, text in pickle.loads(stored.read_bytes()):
        for method, expected in results.items():
            assert_allclose(getattr(model, method)(X), expected, atol=1e-9)
        write_model(tmp_path / "model", model)
        assert (tmp_path / "model").read_text() == text
