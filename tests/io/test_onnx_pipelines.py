"""Pipelines through skl2onnx, and fastsvm's classes in skl2onnx's own functions."""

import subprocess
import sys
import warnings
from importlib import import_module

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn import ensemble, model_selection, multiclass, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)

from fastsvm import (
    SVC,
    SVDD,
    SVR,
    KernelKMedoids,
    KernelNeighborsClassifier,
    KernelPCA,
    KernelRidge,
    LinearSVC,
    MultiOutputRegressor,
    OneVsRestClassifier,
    io,
)
from fastsvm.kernels import RBF, MercerFeatures, TfidfCosine
from fastsvm.model_selection import GridSearchCV
from tests.io.runtime import assert_close, assert_exported, run

io.register_onnx()  # which also lets skl2onnx be imported beside a newer scikit-learn
skl2onnx = import_module("skl2onnx")

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 4))
X32 = X.astype(np.float32)
Y = X[:, 0] + np.sin(X[:, 1]) + rng.normal(size=90) / 3
TWO, THREE = (Y > 0) * 1, np.array(["low", "mid", "top"])[np.digitize(Y, [-0.5, 0.5])]
COLUMNS = {
    "colour": np.array(["red", "green", "blue"])[rng.integers(3, size=90)].tolist(),
    "unit price": np.where(X[:, 2] > 1, np.nan, X[:, 0]),
    "time": 1_700_000_000 + (100 * X[:, 1]).astype(int),
    "doors": rng.integers(2, 5, size=90),
    "is new": X[:, 3] > 0,
    "size": X32[:, 3],
    "unused": X[:, 2],
}


def pca():
    return KernelPCA(3, kernel="rbf")


@pytest.mark.parametrize(
    ("steps", "y"),
    [
        ((StandardScaler(), SVC(probability=True)), THREE),
        ((StandardScaler(), "passthrough", make_pipeline(MinMaxScaler(), SVDD())), None),
        ((PCA(3), pca(), KernelRidge()), X[:, :2]),
        ((pca(), StandardScaler(), LinearSVC()), TWO),
        ((MercerFeatures(RBF(), n_components=5), SVR()), Y),
        ((make_union(pca(), PCA(2)), SVR()), Y),
        ((StandardScaler(), GridSearchCV(SVC(), {"C": [1, 3]})), THREE),
        ((StandardScaler(), OneVsRestClassifier(SVC())), THREE),
        ((pca(), Ridge()), Y),
        ((pca(), StandardScaler()), None),
    ],
)
def test_our_steps_at_any_place(steps, y):
    assert_exported(make_pipeline(*steps).fit(X, y), X + 0.1)


@pytest.mark.parametrize("last", [LogisticRegression(), CalibratedClassifierCV(SVC())], ids=repr)
def test_a_pipeline_that_ends_in_another_classifier(last):
    model = make_pipeline(pca(), last).fit(X32, THREE)
    outputs = run(io.to_onnx(model, X32), X32)
    assert_array_equal(outputs["predict"], model.predict(X32))
    assert_close(outputs["predict_proba"], model.predict_proba(X32), 1e-5)


def test_a_search_over_a_pipeline():
    search = model_selection.GridSearchCV(
        make_pipeline(StandardScaler(), SVR()), {"svr__C": [1, 2]}
    )
    assert_exported(search.fit(X, Y), X)


def test_an_example_of_no_rows_or_of_the_wrong_width():
    model = make_pipeline(pca(), Ridge()).fit(X, Y)
    with pytest.warns(UserWarning, match="could not be checked"):
        exported = io.to_onnx(model, X[:0])
    assert_close(run(exported, X)["predict"], model.predict(X), 1e-12)
    with pytest.raises(ValueError, match="X has 3 features, but StandardScaler is expecting 4"):
        io.to_onnx(make_pipeline(StandardScaler(), SVR()).fit(X, Y), X[:, :3])


def test_float32_stays_float32_until_our_step():
    assert_exported(make_pipeline(StandardScaler(), SVR()).fit(X32, Y), X32, tol=1e-6)


def test_integers_are_not_rounded_to_float32():
    rows = 1_700_000_000 + (10 * X).astype(int)
    assert_exported(make_pipeline(StandardScaler(), SVR()).fit(rows, Y), rows)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("order", [1, -1])
def test_a_table_of_mixed_columns(frame, order):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    parts = [
        (OneHotEncoder(sparse_output=False), ["colour", "doors"]),
        (numbers, ["unit price", "time"]),
        (pca(), ["size", "doors"]),
        ("passthrough", ["is new"]),
    ]
    columns = make_column_transformer(*parts[::order])
    model = make_pipeline(columns, StandardScaler(), SVC()).fit(table := frame(COLUMNS), THREE)
    exported = assert_exported(model, table)
    assert [one.name for one in exported.graph.input] == list(COLUMNS)


@pytest.mark.parametrize("columns", [["colour"], ["doors"], ["colour", "doors"]], ids=str)
@pytest.mark.parametrize("encoder", [OneHotEncoder, OrdinalEncoder])
def test_a_table_of_categories(encoder, columns):
    table = pd.DataFrame(COLUMNS)[columns].astype("category")
    assert_exported(make_pipeline(encoder(), SVR()).fit(table, Y), table)


def test_strings_pass_through_an_imputer_and_dates_need_no_input():
    table = pd.DataFrame({"day": pd.Timestamp("2020-01-01"), **COLUMNS})
    table.loc[::7, "colour"] = np.nan
    strings = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    columns = make_column_transformer((strings, ["colour"]), (StandardScaler(), [3, 4]))
    model = make_pipeline(columns, SVR()).fit(table, Y)
    assert (
        io.to_onnx(model, table).graph.input == assert_exported(model, table.dropna()).graph.input
    )


def test_a_table_of_numbers_goes_whole_into_the_first_step():
    table = pd.DataFrame(COLUMNS)[["unused", "doors", "size"]]
    assert_exported(make_pipeline(PCA(2), SVR()).fit(table, Y), table)


@pytest.mark.parametrize("marker", [np.nan, -1])
@pytest.mark.parametrize("keep", [False, True])
def test_missing_values_in_float64(marker, keep):
    rows = np.where(X > [1, -9, 0.5, 9], marker, X)
    imputer = SimpleImputer(missing_values=marker, keep_empty_features=keep)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Skipping features without any observed values")
        assert_exported(make_pipeline(imputer, SVR()).fit(rows, Y), rows)


def test_text_through_a_vectorizer():
    texts = [" ".join(rng.choice(["tea", "milk", "jam", "glue", "saw"], 4)) for _ in Y]
    model = make_pipeline(CountVectorizer(), SVC(kernel=TfidfCosine())).fit(texts, TWO)
    assert_exported(model, np.array(texts, object))


def test_a_step_that_skl2onnx_lacks_is_refused_by_name():
    model = make_pipeline(FunctionTransformer(np.sin), SVR()).fit(X, Y)
    with pytest.raises(ValueError, match="holds FunctionTransformer cannot be exported"):
        io.to_onnx(model, X)


def test_a_step_that_skl2onnx_gets_wrong_is_refused():
    class Shifted(StandardScaler):
        def transform(self, X):
            return super().transform(X) + 0.01

    operators = skl2onnx._supported_operators.sklearn_operator_name_map
    operators[Shifted] = operators[StandardScaler]
    with pytest.raises(ValueError, match=r"holds Shifted .* gives other results on X"):
        io.to_onnx(make_pipeline(Shifted(), SVR()).fit(X, Y), X)
    table = pd.DataFrame(X, columns=[*"abcd"]).assign(note=None)
    model = make_pipeline(make_column_transformer((Shifted(), [0, 1])), SVR()).fit(table, Y)
    table.loc[0, "a"] = np.inf  # neither this row nor the empty column may stop the check
    with pytest.raises(ValueError, match="gives other results on X"):
        io.to_onnx(model, table)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (model_selection.TunedThresholdClassifierCV(SVC(), store_cv_results=True), "threshold"),
        (make_pipeline(OrdinalEncoder(encoded_missing_value=-2), SVC()), "encoded_missing_value"),
        (multiclass.OneVsRestClassifier(make_pipeline(PCA(), SVC())), "for probabilities"),
    ],
)
def test_skl2onnxs_known_faults_are_refused(model, cause):
    with pytest.raises(ValueError, match=cause):
        io.to_onnx(model.fit(X, TWO), X32)


def test_a_clip_is_not_dropped():
    model = make_pipeline(scaler := MaxAbsScaler(), SVR()).fit(X, Y)
    scaler.clip = True  # which older versions lack as a parameter
    with pytest.raises(ValueError, match="drops clip"):
        io.to_onnx(model, X)


@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
def test_a_row_of_zeros_is_normalised_to_itself(norm):
    rows = X * (np.arange(90) > 0)[:, None]
    assert_exported(make_pipeline(Normalizer(norm), SVR()).fit(rows, Y), rows)


@pytest.mark.parametrize("first", [SelectKBest(k=2), RFE(LinearSVC()), PCA(0.7)], ids=repr)
def test_a_step_whose_width_is_learned(first):
    assert_exported(model := make_pipeline(first, SVC()).fit(X, TWO), X)
    if not isinstance(first, RFE):
        assert_array_equal(converted(model)[0], model.predict(X32))


def test_words_of_any_script_and_their_pairs():
    words = ["I", "ужасно", "très", "a", "good", "猫猫", "x_1"]
    texts = [" ".join(rng.choice(words, 5)) for _ in Y]
    model = make_pipeline(CountVectorizer(ngram_range=(1, 2)), SVR()).fit(texts, Y)
    assert_exported(model, np.array(texts, object))


def test_a_sampler_is_left_out():
    pipeline = pytest.importorskip("imblearn.pipeline")
    sampler = import_module("imblearn.over_sampling").SMOTE(random_state=0)
    assert_exported(pipeline.make_pipeline(StandardScaler(), sampler, SVC()).fit(X, THREE), X)


def test_our_refusals_come_through_other_steps():
    model = make_pipeline(ColumnTransformer([("near", KernelKMedoids(2), [0, 1])]), SVR())
    with pytest.raises(ValueError, match="KernelKMedoids cannot be exported"):
        io.to_onnx(model.fit(X, Y), X)


def test_a_pipeline_is_exported_without_onnxruntime(monkeypatch):
    model = make_pipeline(StandardScaler(), SVR()).fit(X, Y)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert_exported(model, X)


def converted(model, rows=X32, **options):
    """The outputs of what skl2onnx makes of it."""
    opset = options.pop("opset", 18)
    exported = skl2onnx.to_onnx(model, rows, options=options or None, target_opset=opset)
    return list(run(exported, rows).values())


@pytest.mark.parametrize("opset", [13, 17, 21])
@pytest.mark.parametrize(("rows", "tol"), [(X, 1e-12), (X32, 1e-7)], ids=["64", "32"])
def test_skl2onnx_gives_labels_and_probabilities(rows, tol, opset):
    model = SVC(probability=True).fit(X, THREE)
    labels, probabilities = converted(model, rows, zipmap=False, opset=opset)
    assert_array_equal(labels, model.predict(rows))
    assert probabilities.dtype == rows.dtype
    assert_close(probabilities, model.predict_proba(rows), tol)


@pytest.mark.parametrize("rows", [X, X32], ids=["64", "32"])
@pytest.mark.parametrize("y", [TWO, THREE, TWO * 2.0, TWO > 0], ids=lambda y: y.dtype.kind)
def test_probabilities_are_dictionaries_by_default(rows, y):
    model = make_pipeline(StandardScaler(), SVC(probability=True)).fit(rows, y)
    labels, probabilities = converted(model, rows)
    assert_array_equal(labels, model.predict(rows))
    found = np.array([[row[label] for label in model.classes_] for row in probabilities])
    assert_close(found, model.predict_proba(rows), 1e-5)


def test_the_options_reach_a_classifier_through_a_pipeline_or_a_search():
    inner = SVC(probability=True)
    for model, name in [
        (make_pipeline(StandardScaler(), inner), "svc__raw_scores"),
        (GridSearchCV(inner, {"C": [1, 3]}), "raw_scores"),
    ]:
        scores = converted(model.fit(X, THREE), X, zipmap=False, **{name: True})[1]
        assert_close(scores, model.decision_function(X), 1e-12)
        found = [[*row.values()] for row in converted(model, X)[1]]
        assert_close(np.array(found), model.predict_proba(X), 1e-7)


def test_the_other_options_of_a_classifier():
    model = SVC(probability=True).fit(X, THREE)
    _, *columns = converted(model, zipmap="columns")
    assert_close(np.transpose(columns), model.predict_proba(X32), 1e-7)
    labels, scores = converted(model, zipmap=False, raw_scores=True, nocl=True)
    assert_array_equal(model.classes_[labels], model.predict(X32))
    assert_close(scores, model.decision_function(X32), 1e-7)
    assert_array_equal(converted(model, zipmap=False, output_class_labels=True)[2], model.classes_)
    with pytest.raises(NameError, match="return_std"):
        converted(model, return_std=True)


@pytest.mark.filterwarnings("ignore:Attribute `prob[AB]_` was deprecated")  # skl2onnx reads them
@pytest.mark.parametrize(
    ("source", "y"),
    [
        (svm.SVC(), TWO),
        (svm.SVC(), THREE),
        (svm.LinearSVC(), TWO),
        (svm.LinearSVC(), THREE),
        (svm.SVR(), Y),
        (svm.LinearSVR(max_iter=10**5), Y),
        (svm.OneClassSVM(), None),
    ],
)
def test_the_outputs_are_laid_out_as_for_scikit_learns_classes(source, y):
    source.fit(X, y)
    options = {"raw_scores": True, "zipmap": False} if isinstance(source, svm.SVC) else {}
    ours = converted(io.from_sklearn(source), X32 + 1, **options)
    for found, expected in zip(ours, converted(source, X32 + 1, **options), strict=True):
        assert found.dtype == expected.dtype
        if found.dtype == object:
            assert_array_equal(found, expected)
        else:
            assert_close(found, expected, 1e-5)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (KernelRidge(kernel="rbf"), X[:, :2]),
        (MultiOutputRegressor(SVR()), X[:, :2]),
        (OneVsRestClassifier(SVC(probability=True)), (X > 0) * 1),
        (OneVsRestClassifier(LinearSVC()), TWO),
        (SVC(decision_function_shape="ovo"), np.arange(90) % 4),
        (GridSearchCV(SVC(probability=True), {"C": [1, 3]}), THREE),
        (GridSearchCV(make_pipeline(StandardScaler(), SVR()), {"svr__C": [1, 3]}), Y),
        (make_pipeline(StandardScaler(), GridSearchCV(SVC(), {"C": [1, 3]})), THREE),
        (model_selection.GridSearchCV(SVC(), {"C": [1, 3]}), THREE),
        (multiclass.OneVsRestClassifier(SVC()), THREE),
        (ensemble.BaggingRegressor(SVR(), 2, random_state=0), Y),
        (ensemble.VotingRegressor([("a", SVR()), ("b", GridSearchCV(SVR(), {"C": [2]}))]), Y),
    ],
)
def test_wrappers_in_skl2onnx(model, y):
    expected = model.fit(X, y).predict(X32)
    found = converted(model)[0].reshape(expected.shape)
    if expected.dtype.kind == "f":
        assert_close(found, expected, 1e-5)
    else:
        assert_array_equal(found, expected)


@pytest.mark.parametrize("inner", [SVC(), LinearSVC(), make_pipeline(PCA(), LinearSVC())], ids=repr)
@pytest.mark.parametrize("y", [TWO, THREE], ids=["2", "3"])
def test_calibration_reads_the_raw_scores(inner, y):
    model = CalibratedClassifierCV(inner, cv=2).fit(X, y)
    assert_close(converted(model, zipmap=False)[1], model.predict_proba(X32), 1e-5)


@pytest.mark.parametrize("inner", [SVC(), LinearSVC()], ids=repr)
def test_scikit_learns_one_against_the_rest_reads_the_raw_scores(inner):
    model = multiclass.OneVsRestClassifier(inner).fit(X, THREE)
    scores = converted(model, zipmap=False, raw_scores=True)[1]
    assert_close(scores, model.decision_function(X32), 1e-6)


def test_stacking_reads_one_column_for_two_classes():
    members = [("a", SVC()), ("b", LinearSVC()), ("c", SVC(probability=True))]
    model = ensemble.StackingClassifier(members, cv=2).fit(X, TWO)
    assert_close(converted(model, zipmap=False)[1], model.predict_proba(X32), 1e-5)


def test_named_inputs_are_put_in_the_order_of_the_fit():
    table = pd.DataFrame(X32, columns=[*"abcd"])
    model = SVR().fit(table, Y)
    assert_close(converted(model, table[[*"dcab"]])[0].ravel(), model.predict(table), 1e-7)


def test_an_input_of_unknown_width():
    model = SVR().fit(X, Y)
    exported = skl2onnx.convert_sklearn(
        model,
        initial_types=[("X", skl2onnx.common.data_types.FloatTensorType([None, None]))],
        target_opset=18,
    )
    assert_close(run(exported, X32)["variable"].ravel(), model.predict(X32), 1e-7)


def test_skl2onnx_refuses_by_name():
    with pytest.raises(ValueError, match="KernelNeighborsClassifier cannot be exported"):
        converted(KernelNeighborsClassifier().fit(X, TWO))
    with pytest.raises(ValueError, match="need target_opset=13 or later"):
        converted(SVR().fit(X, Y), opset=12)


def test_ours_replace_the_converters_that_skl2onnx_filed_under_our_classes():
    code = """
import fastsvm, numpy as np, onnxruntime, sklearn.svm
sklearn.svm.SVC, sklearn.svm.LinearSVC = fastsvm.SVC, fastsvm.LinearSVC
from fastsvm.io._onnx.loading import load_skl2onnx
load_skl2onnx()
import skl2onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.multiclass import OneVsRestClassifier
assert skl2onnx.get_model_alias(fastsvm.SVC) == "SklearnSVC"
fastsvm.io.register_onnx()
X = np.random.default_rng(0).normal(size=(60, 3)).astype("f")
y = X.argmax(axis=1)
for model, labels, raw, method in [
    (fastsvm.SVC(), y, True, "decision_function"),
    (OneVsRestClassifier(fastsvm.LinearSVC()), y, True, "decision_function"),
    (CalibratedClassifierCV(fastsvm.LinearSVC()), y % 2, False, "predict_proba"),
]:
    options = {"zipmap": False} | ({"raw_scores": True} if raw else {})
    exported = skl2onnx.to_onnx(model.fit(X, labels), X, options=options, target_opset=18)
    found = onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"X": X})[1]
    np.testing.assert_allclose(found, getattr(model, method)(X), atol=1e-5)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("inner", [SVC(), LinearSVC()], ids=repr)
def test_scikit_learns_one_against_one(inner):
    """skl2onnx declares the wrong shapes for it, so ONNX's strict check is left out."""
    model = multiclass.OneVsOneClassifier(inner).fit(X, X[:, :3].argmax(axis=1))
    exported = skl2onnx.to_onnx(model, X32, options={"zipmap": False}, target_opset=18)
    found = onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"X": X32})[0]
    assert_array_equal(found.ravel(), model.predict(X32))
