"""Each machine gives the same results in onnxruntime."""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import onnx
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import multiclass, svm
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import fastsvm
from fastsvm import (
    SVC,
    SVDD,
    SVR,
    KernelKMedoids,
    KernelNeighborsClassifier,
    KernelPCA,
    KernelRidge,
    KernelRidgeCV,
    LinearSVC,
    LinearSVR,
    MultiOutputRegressor,
    NuSVC,
    NuSVR,
    OneClassSVM,
    OneVsRestClassifier,
    io,
)
from fastsvm._svm.attributes import model_of
from fastsvm.io._onnx import estimators, graph
from fastsvm.kernels import RBF, Cosine, Laplacian, Linear, MercerFeatures, Polynomial
from fastsvm.model_selection import GridSearchCV, RandomizedSearchCV
from tests.io.runtime import assert_close, assert_exported, nodes_of, run

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(120, 5)), rng.normal(size=(200, 5))
TARGETS = np.sin(X[:, :3]) + X[:, 2:] + rng.normal(size=(120, 3)) / 3
Y = TARGETS[:, 0]
NAMES = ["a", "two words", "é", "predict", "X"]


def labels(classes):
    return Y.argsort().argsort() * classes // len(Y)


def machines(**options):
    """With what each is fitted to."""
    return [
        (SVC(probability=True, **options), labels(4)),
        (NuSVC(probability=True, **options), labels(2)),
        (SVR(**options), Y),
        (NuSVR(**options), Y),
        (OneClassSVM(**options), None),
        (SVDD(**options), None),
        (KernelRidge(**options), Y),
        (KernelRidgeCV(**options), TARGETS),
        (KernelPCA(3, **options), None),
        (MercerFeatures(n_components=3, **options), None),
    ]


each_machine = pytest.mark.parametrize(
    "number", range(10), ids=[type(model).__name__ for model, _ in machines(kernel="rbf")]
)


@each_machine
@pytest.mark.parametrize(
    "kernel",
    ["rbf", "linear", Cosine(), 0.3 * Linear().on([3, 1]) + Laplacian(0.2) + 2 * Cosine() + 0.7],
    ids=str,
)
def test_every_kernel_machine(number, kernel):
    model, y = machines(kernel=kernel)[number]
    exported = assert_exported(model.fit(X, y), NEW)
    assert {node.domain for node in nodes_of(exported.graph)} == {""}
    kinds = {one.type for node in nodes_of(exported.graph) for one in node.attribute}
    assert not kinds & {onnx.AttributeProto.FLOAT, onnx.AttributeProto.FLOATS}


@each_machine
def test_a_precomputed_kernel(number):
    model, y = machines(kernel="precomputed")[number]
    assert_exported(model.fit(RBF(0.2)(X), y), RBF(0.2)(NEW, X))


@each_machine
def test_a_fit_on_sparse_rows(number):
    model, y = machines(kernel=RBF(0.3) + Linear())[number]
    rows, new = (sparse.csr_array(it * (it > 0) * [1, 1, 1, 1, it is NEW]) for it in (X, NEW))
    assert_exported(model.fit(rows, y), new)


@each_machine
@pytest.mark.parametrize(
    "kernel", [Linear(), Linear().on([4]) * 3 + RBF(0.3).on([0, 1, 2]) + 1], ids=["alone", "beside"]
)
def test_timestamps_keep_their_digits(number, kernel):
    model, y = machines(kernel=kernel)[number]
    time = 0 if isinstance(model, OneClassSVM) else 1.7e9  # it has no digits to keep out there
    rows, new = (it * [1, 1, 1, 1, 30] + [0, 0, 0, 0, time] for it in (X, NEW))
    # A sum over the vectors rounds at the size of its terms, which add up to about 1e5.
    assert_exported(model.fit(rows, y), new, tol=1e-10)


@pytest.mark.parametrize("kernel", [Linear(), Linear().on([4]) + RBF(0.3).on([0, 1, 2]) + 1])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_refined_model_predicts_from_its_own_weights(kernel, classes):
    rows, new = (it * [1, 1, 1, 1, 3e7] + [0, 0, 0, 0, 1.7e9] for it in (X, NEW))
    model = SVC(kernel=kernel).fit(rows, labels(classes))
    assert model_of(model).linear.pairs is not None
    assert_exported(model, new)


def test_ridge_with_raw_columns_and_rows_of_no_weight():
    rows, new = (it + np.array([0, 0, 0, 0, 1.7e9]) for it in (X, NEW))
    model = KernelRidge(kernel=Linear() + RBF(0.3)).fit(rows, TARGETS, np.arange(120) % 3)
    assert model._primal
    assert_exported(model, new)


@pytest.mark.parametrize("classes", [2, 3, 7, 60])
@pytest.mark.parametrize(
    "options",
    [{}, {"break_ties": True}, {"decision_function_shape": "ovo", "probability": True}],
    ids=str,
)
def test_votes_and_their_ties(classes, options):
    model = SVC(gamma=0.5, C=10, **options).fit(X, labels(classes))
    assert_exported(model, NEW)
    if classes == 7:
        tied, broken = (
            model.set_params(decision_function_shape="ovr", break_ties=it).predict(NEW)
            for it in (False, True)
        )
        assert (tied != broken).any()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("break_ties", [False, True])
def test_a_value_of_exactly_zero(classes, break_ties):
    model = SVC(break_ties=break_ties).fit(X, labels(classes))
    model.intercept_ = 0 * model.intercept_
    assert set(run(assert_exported(model, NEW + 1e3), NEW + 1e3)["predict"]) == {classes - 1}


@pytest.mark.parametrize("classes", [3, 5])
def test_a_class_without_weight(classes):
    model = SVC(probability=True).fit(X, labels(classes), labels(classes) != 1)
    assert not run(assert_exported(model, NEW), NEW)["predict_proba"][:, 1].any()


@pytest.mark.parametrize(
    "names",
    [
        np.array(["né", "", "🐍"]),
        np.array(["a", "b", "c"], object),
        np.array([-(2**62), 0, 2**62 + 1]),
        np.array([3, 200, 7], np.uint8),
        np.array([0, 1, 2**64 - 1], np.uint64),
        np.array([-1, 0, 5], np.float32),
        np.array([True, False, True]),
    ],
    ids=lambda names: str(names.dtype),
)
@pytest.mark.parametrize("make", [SVC, LinearSVC])
def test_labels_keep_their_type(names, make):
    found = run(assert_exported(make().fit(X, names[labels(3)]), NEW), NEW)["predict"]
    assert found.dtype == (object if names.dtype.kind == "U" else names.dtype)


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"C": 0.05, "penalty": "l1"}])
@pytest.mark.parametrize("classes", [2, 4])
def test_the_linear_classifier(classes, options):
    model = LinearSVC(**options).fit(X, labels(classes))
    assert_exported(model, NEW)
    assert_exported(model.sparsify(), sparse.coo_matrix(NEW))


def test_the_linear_regressor():
    assert_exported(LinearSVR().fit(X, Y), NEW)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_a_model_without_support_vectors(kernel):
    rows = X @ X.T if kernel == "precomputed" else X
    model = SVR(kernel=kernel, epsilon=100).fit(rows, Y)
    assert not len(model.support_)
    assert_exported(model, rows)


def test_rows_that_are_all_alike_have_no_components():
    assert_exported(KernelPCA(kernel="rbf").fit(np.ones((4, 5))), NEW)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64, np.uint8, bool])
def test_the_input_has_the_type_of_x_and_the_results_keep_float64(dtype):
    model = SVR().fit(X, Y)
    assert_exported(model, np.abs(2 * NEW).astype(dtype))


@pytest.mark.parametrize("height", [0, 1, 2, 4001])
def test_any_number_of_rows_in_batches(height):
    model = SVC(kernel=Laplacian(0.3), probability=True).fit(X, labels(3))
    rows = np.random.default_rng(1).normal(size=(4001, 5))
    for name, found in run(io.to_onnx(model, X[:1].tolist()), rows[:height]).items():
        assert_close(found, getattr(model, name)(rows)[:height], 1e-12)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_data_frame_has_an_input_for_each_column(frame):
    table = frame({"text": ["x"] * 120, "count": labels(5), **dict(zip(NAMES, X.T, strict=True))})
    model = SVC(kernel=RBF().on(["é", "count"]) + Linear().on("predict")).fit(table, labels(3))
    outputs = run(exported := io.to_onnx(model, table), table)
    assert [one.name for one in exported.graph.input] == ["text", "count", *NAMES]
    assert_array_equal(outputs["predict_"], model.predict(table))
    assert_close(outputs["decision_function"], model.decision_function(table), 1e-12)


def test_columns_that_no_kernel_reads_may_hold_anything():
    table = pd.DataFrame({"a": X[:, 0], "b": np.nan, "day": pd.Timestamp("2020-01-01")})
    exported = assert_exported(SVR(kernel=RBF().on("a")).fit(table, Y), table)
    assert [one.name for one in exported.graph.input] == ["a", "b"]


def test_a_model_from_a_data_frame_takes_a_matrix_too():
    model = SVR().fit(table := pd.DataFrame(X, columns=NAMES), Y)
    assert_close(run(io.to_onnx(model, X), X)["predict"], model.predict(table), 1e-12)
    with pytest.raises(ValueError, match="in the same order"):
        io.to_onnx(model, table[NAMES[::-1]])


@pytest.mark.parametrize(
    ("source", "y"),
    [
        (svm.NuSVC(kernel="poly"), labels(3)),
        (svm.SVR(kernel="sigmoid"), Y),
        (svm.OneClassSVM(), None),
        (svm.LinearSVC(multi_class="crammer_singer", C=0.1, tol=0.01), labels(3)),
    ],
)
# For Crammer and Singer's method, scikit-learn 1.7 reports an arbitrary count of steps.
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_a_model_from_scikit_learn(source, y):
    assert_exported(io.from_sklearn(source.fit(X, y)), NEW)


@pytest.mark.parametrize("width", [3, 5, 8])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_libsvm_file_takes_any_width_and_breaks_ties_in_its_own_order(tmp_path, kernel, width):
    source = SVC(kernel=kernel, gamma=0.5, C=10, probability=True).fit(X, labels(7))
    io.write_model(path := tmp_path / "model", source)
    path.write_text(path.read_text().replace("label 0 1 2 3 4 5 6", "label 4 0 6 2 1 5 3"))
    model = io.read_model(path)
    assert model_of(model).order.tolist() == [4, 0, 6, 2, 1, 5, 3]
    assert_exported(model, np.c_[NEW, NEW][:, :width])


def test_a_libsvm_file_of_one_class(tmp_path):
    lines = "svm_type c_svc|kernel_type rbf|gamma 1|nr_class 1|total_sv 0|rho|label 7|nr_sv 0|SV|"
    (path := tmp_path / "model").write_text(lines.replace("|", "\n"))
    assert set(run(assert_exported(io.read_model(path), NEW), NEW)["predict"]) == {7}


def test_only_an_imported_detector_counts_zero_as_an_outlier():
    for model, label in (OneClassSVM().fit(X), 1), (io.from_sklearn(svm.OneClassSVM().fit(X)), -1):
        model.intercept_ = 0 * model.intercept_
        assert set(run(assert_exported(model, NEW + 1e3), NEW + 1e3)["predict"]) == {label}


@pytest.mark.parametrize("wrap", [OneVsRestClassifier, multiclass.OneVsRestClassifier])
@pytest.mark.parametrize("inner", [SVC(), SVC(probability=True), LinearSVC()], ids=str)
@pytest.mark.parametrize(
    "y", [labels(2), np.array([*"abcd"])[labels(4)], (TARGETS > 0) * 1], ids=["2", "4", "many"]
)
def test_one_against_the_rest(wrap, inner, y):
    assert_exported(wrap(inner).fit(X, y), NEW)


@pytest.mark.parametrize(("inner", "place"), [(SVC(probability=True), 0), (LinearSVC(), 1)])
def test_labels_that_never_vary(inner, place):
    with pytest.warns(UserWarning, match="present in all"):
        model = OneVsRestClassifier(inner).fit(X, np.insert(TARGETS > 0, place, place, axis=1))
    assert_exported(model, NEW)


def test_ties_between_labels_go_as_in_scikit_learn():
    model = OneVsRestClassifier(LinearSVC(fit_intercept=False)).fit(X, labels(3))
    assert_exported(model, np.zeros((1, 5)))


@pytest.mark.parametrize("inner", [SVR(), LinearSVR(), GridSearchCV(SVR(), {"C": [1, 2]})], ids=str)
def test_many_targets(inner):
    assert_exported(MultiOutputRegressor(inner).fit(X, TARGETS), NEW)


@pytest.mark.parametrize("search", [GridSearchCV, partial(RandomizedSearchCV, n_iter=2)])
def test_a_search_exports_its_best_model(search):
    assert_exported(search(SVC(), {"C": [0.1, 3]}).fit(X, labels(3)), NEW)
    with pytest.raises(ValueError, match=r"SearchCV cannot be exported.*refit is False"):
        io.to_onnx(search(SVC(), {"C": [0.1, 3]}, refit=False).fit(X, labels(3)), X)
    with pytest.raises(NotFittedError):
        io.to_onnx(search(SVC(), {"C": [0.1, 3]}), X)


def test_an_export_changes_nothing_and_repeats_itself():
    model = SVC(kernel=RBF() + Linear()).fit(sparse.csr_array(X), labels(3))
    before = pickle.dumps(model)
    assert io.to_onnx(model, X) == io.to_onnx(pickle.loads(before), X)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("make", [SVC, LinearSVC, SVDD, KernelRidge])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_rows_that_are_not_finite_fail_at_run_time(make, bad):
    exported = io.to_onnx(make().fit(X, labels(2)), X)
    with pytest.raises(Exception, match="X_holds_NaN_or_infinity"):
        run(exported, np.r_[X, [[0, 0, bad, 0, 0]]])


def test_values_that_overflow_fail_at_run_time():
    with pytest.raises(Exception, match="overflow_float64"):
        run(io.to_onnx(SVC(kernel=Polynomial()).fit(X, labels(2)), X), X * 1e200)


class Doubled(SVR):
    def predict(self, X):
        return 2 * super().predict(X)


class Renamed(SVR):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KernelKMedoids(2), "KernelKMedoids cannot be exported"),
        (KernelNeighborsClassifier(), "KernelNeighborsClassifier cannot be exported"),
        (Doubled(), "Doubled cannot be exported to ONNX: it has its own predict"),
        (OneVsRestClassifier(LogisticRegression()), "it holds a LogisticRegression"),
        (OneVsRestClassifier(SVR()), "it holds a SVR"),
        (svm.SVC(), "Got sklearn's SVC. from_sklearn"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(model, message):
    with pytest.raises(ValueError, match=message):
        io.to_onnx(model.fit(X, labels(3)), X)


def test_a_subclass_that_predicts_alike_is_exported():
    assert_exported(Renamed().fit(X, Y), NEW)


def test_every_public_estimator_is_exported_or_refused():
    public = {getattr(fastsvm, name) for name in fastsvm.__all__ if name[0].isupper()}
    models = {kind for kind in public if hasattr(kind, "fit")}
    assert models - set(estimators.TRANSLATED) == {KernelKMedoids, KernelNeighborsClassifier}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (X[:, :4], "X has 4 features, but SVC is expecting 5"),
        (X[0], "only for rows of numbers"),
        (X.astype(str), "only for rows of numbers"),
        (X.astype(complex), "only numbers or only strings"),
        (pd.DataFrame(X, columns=NAMES).assign(a="text"), "reads column 0 of X"),
        (pd.DataFrame(X, columns=[*"aabcd"]), "a name of its own"),
        (None, "X must be an example"),
    ],
)
def test_a_wrong_example_is_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        io.to_onnx(SVC().fit(X, labels(2)), rows)


def test_a_model_that_is_not_fitted_or_was_altered_is_refused():
    with pytest.raises(NotFittedError):
        io.to_onnx(SVC(), X)
    model = SVC().fit(X, labels(2))
    model.dual_coef_ = model.dual_coef_[:, 1:]
    with pytest.raises(ValueError, match="was altered"):
        io.to_onnx(model, X)


def test_labels_that_onnx_lacks_are_refused():
    model = SVC().fit(X, labels(2))
    model.classes_ = np.array(["2020", "2021"], "datetime64[Y]")
    with pytest.raises(ValueError, match=r"Labels such as .*2020"):
        io.to_onnx(model, X)


def test_a_model_over_the_limit_is_refused(monkeypatch):
    model = KernelRidge(kernel="rbf").fit(X, Y)
    monkeypatch.setattr(graph, "MOST_BYTES", X.nbytes)
    with pytest.raises(ValueError, match="holds 2 GB at most"):
        io.to_onnx(model, X)


def test_a_missing_extra_is_named():
    code = """
import sys, pytest
from fastsvm import SVR, io
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
model = make_pipeline(StandardScaler(), SVR()).fit(X := [[0.0], [1.0]], [0, 1])
for package in "onnx", "skl2onnx":
    sys.modules[package] = None
    for call in lambda: io.to_onnx(model, X), io.register_onnx:
        with pytest.raises(ImportError, match=rf"needs {package}. Install the extra fastsvm.onnx."):
            call()
    del sys.modules[package]
"""
    subprocess.run([sys.executable, "-c", code], check=True)
