"""The linear machines as scikit-learn estimators."""

import inspect
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, svm
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from fastsvm import LinearSVC, LinearSVR, io, plot
from tests.linear.audit import FORMULATIONS, assert_values, each_formulation
from tests.oracles import outputs
from tests.samples import blobs, shuffled

both = pytest.mark.parametrize("make", [LinearSVC, LinearSVR])
X, Y = blobs(90, 6, classes=3)


def namesake(make, **params):
    return getattr(svm, make.__name__)(tol=1e-10, max_iter=100_000, random_state=0, **params)


@pytest.mark.filterwarnings("ignore")  # the checks provoke scikit-learn's own warnings
@parametrize_with_checks([make() for make in FORMULATIONS.values()])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@both
def test_the_names_of_columns_are_checked(make):
    check_dataframe_column_names_consistency(make.__name__, make())


@both
def test_the_signature_is_scikit_learns_and_three_more(make):
    def signature(make):
        parameters = inspect.signature(make).parameters.values()
        return [(one.name, one.kind, repr(one.default)) for one in parameters]

    assert signature(make)[:-3] == signature(getattr(svm, make.__name__))
    assert [name for name, *_ in signature(make)[-3:]] == ["n_jobs", "warm_start", "max_time"]
    assert all(f"\n{name} : " in inspect.getdoc(make) for name in make().get_params())


@each_formulation
def test_dual_the_seed_and_limits_that_are_not_reached_change_nothing(make):
    expected = make().fit(X, Y).coef_
    limits = {"max_time": 1e6, "max_iter": 10**30}, {"max_iter": -1}
    for params in {"dual": True}, {"dual": False}, {"random_state": 5}, *limits:
        assert_array_equal(make(**params).fit(X, Y).coef_, expected)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (LinearSVC("l1", "hinge"), "Unsupported set of arguments.*penalty='l1' and loss='hinge'"),
        (LinearSVC(multi_class="crammer_singer"), "crammer_singer.*one problem.*'ovr'"),
        (LinearSVC("elasticnet"), "'penalty' parameter of LinearSVC"),
        (LinearSVC(loss="epsilon_insensitive"), "'loss' parameter"),
        (LinearSVC(C=np.inf), "'C' parameter"),
        (LinearSVC(dual="yes"), "'dual' parameter"),
        (LinearSVC(intercept_scaling=0), "'intercept_scaling' parameter"),
        (LinearSVC(C=1e308), "overflows"),
        (LinearSVR(loss="hinge"), "'loss' parameter of LinearSVR"),
        (LinearSVR(epsilon=-1), "'epsilon' parameter"),
        (LinearSVR(tol=0), "'tol' parameter"),
    ],
    ids=repr,
)
def test_bad_parameters_name_their_cause(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(X, Y)
    assert not [name for name in vars(model) if name.endswith("_")]


@both
def test_an_unfitted_model_says_so(make):
    for use in make.sparsify, make.densify, make.margin_.fget, lambda model: model.slack(X, Y):
        with pytest.raises(NotFittedError):
            use(make())


@both
def test_verbose_shows_a_bar_that_ends_full(make, capsys):
    make(verbose=1).fit(X, Y)
    assert f"{make.__name__}: 100%" in capsys.readouterr().err


def test_margins_and_slack_in_closed_form():
    model = LinearSVC(loss="hinge", C=100, tol=1e-10).fit([[-2, 0], [2, 0]], ["a", "b"])
    assert model.margin_ == pytest.approx(2)
    assert isinstance(model.margin_, float)
    assert_allclose(model.slack([[1, 5], [1, 5], [9, 0]], [*"bab"]), [0.5, 1.5, 0], atol=1e-6)
    with pytest.raises(ValueError, match="'c', which is not in classes_"):
        model.slack([[0, 0]], ["c"])
    line = LinearSVR(epsilon=1, C=100, tol=1e-10).fit([[-1], [1]], [-5, 5])
    assert line.margin_ == pytest.approx(1 / 4)
    assert_allclose(line.slack([[0], [1], [1]], [0.5, 1, 7]), [0, 2, 2], atol=1e-6)


def test_margins_and_slack_add_up_to_each_classs_objective():
    model = LinearSVC(fit_intercept=False, C=2, tol=1e-10).fit(X, Y)
    objectives = model.margin_**-2 / 2 + 2 * (model.slack(X, Y) ** 2).sum(axis=0)
    assert_allclose(objectives, [part.dual_objective for part in model.certificate_.parts], 1e-9)


@both
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.float32])
def test_sparsify_and_densify_change_only_the_container(make, form):
    model, rows = make().fit(X, Y), form(X)
    model.coef_[..., 1] = 0
    weights, values, margin = model.coef_, outputs(model, rows), model.margin_
    assert type(model.sparsify().sparsify().coef_) is type(
        namesake(LinearSVC).fit(X, Y).sparsify().coef_
    )
    assert model.coef_.nnz == np.count_nonzero(weights)
    assert_allclose(outputs(pickle.loads(pickle.dumps(model)), rows), values, atol=1e-14)
    assert_allclose(model.margin_, margin)
    with pytest.raises(ValueError, match="NaN"):
        model.predict(form(X * [1, np.nan, 1, 1, 1, 1]))
    assert_array_equal(model.densify().densify().coef_, weights, strict=True)


def test_a_few_sparse_rows_find_their_own_columns_of_sparse_weights():
    model, rows = LinearSVC().fit(X, Y), sparse.csr_array(X * (X > 1))
    expected = model.decision_function(rows)
    found = [model.sparsify().decision_function(rows[[row]])[0] for row in range(len(Y))]
    assert_array_equal(found, expected)


@both
def test_edits_take_effect_at_once(make):
    model = make().fit(X, Y)
    before = outputs(model, X)
    model.coef_ *= 2
    model.intercept_ = (2 * model.intercept_ + 1).tolist()
    assert_allclose(outputs(model, X), 2 * before + 1, atol=1e-12)
    model.coef_, model.intercept_ = np.ones(model.coef_.shape, int).tolist(), 3
    assert_values(model, X)


def test_a_model_can_be_assembled_without_a_fit():
    model = LinearSVC()
    model.coef_, model.intercept_, model.classes_ = np.array([1.0, -1]), 0.5, ["no", "yes"]
    model = pickle.loads(pickle.dumps(model))
    assert model.predict([[0, 1], [0, 0.5], [1, 1]]).tolist() == ["no", "no", "yes"]
    with pytest.raises(ValueError, match="coef_ has 2 features, and X has 3"):
        model.predict([[0, 1, 2]])


@both
def test_values_that_overflow_are_an_error(make):
    model = make().fit(X, Y)
    model.coef_ *= 1e200
    with pytest.raises(ValueError, match=r"overflow.*Scale the features"):
        model.predict(X * 1e200)


@both
def test_a_value_that_is_not_finite_is_refused_where_its_weight_is_zero(make):
    model = make().fit(X * [1, 0, 1, 1, 1, 1], Y)
    for form in np.asarray, np.asfortranarray, np.float32, sparse.csr_array:
        for rows in X[:1], X:
            with pytest.raises(ValueError, match="infinity"):
                model.predict(form(rows * [1, np.inf, 1, 1, 1, 1]))
    with pytest.raises(ValueError, match="NaN"):
        make().fit(np.r_[X, [[np.nan] * 6]], [*Y, 0], [1] * 90 + [0])


@both
@pytest.mark.parametrize(
    "wrap",
    [
        SelectFromModel,
        lambda model: RFE(model, n_features_to_select=3),
        lambda model: make_pipeline(StandardScaler(), model),
    ],
    ids=["select", "eliminate", "pipeline"],
)
def test_wrappers_give_what_they_do_with_scikit_learns(make, wrap):
    found, expected = (wrap(model).fit(X, Y) for model in (make(tol=1e-10), namesake(make)))
    method = "transform" if hasattr(found, "transform") else "predict"
    assert_allclose(getattr(found, method)(X), getattr(expected, method)(X), atol=1e-4)


def test_selection_knows_the_l1_penalty_and_calibration_works():
    ours, theirs = LinearSVC("l1", C=0.02, tol=1e-10), namesake(LinearSVC, penalty="l1", C=0.02)
    found, expected = (SelectFromModel(model).fit(X, Y) for model in (ours, theirs))
    assert found.threshold_ == expected.threshold_ == 1e-5
    assert_array_equal(found.get_support(), expected.get_support())
    found, expected = (CalibratedClassifierCV(model, cv=3).fit(X, Y) for model in (ours, theirs))
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-4)


@both
def test_routed_weights_reach_the_fit(make):
    weights = 1.0 + Y
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(make().set_fit_request(sample_weight="mine")).fit(X, Y, mine=weights)
    assert_array_equal(model[-1].coef_, make().fit(X, Y, weights).coef_)


@pytest.mark.parametrize(
    "source",
    [
        namesake(LinearSVC, C=0.1, class_weight={0: 2}),
        namesake(LinearSVC, multi_class="crammer_singer"),
        namesake(LinearSVR, fit_intercept=False),
    ],
    ids=["one against the rest", "joint", "regression"],
)
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")  # any model of theirs will do
def test_scikit_learns_models_are_converted(source):
    frame = pd.DataFrame(X, columns=[*"abcdef"])
    model = io.from_sklearn(make_pipeline(source).fit(frame, Y))[-1]
    model = pickle.loads(pickle.dumps(model))
    assert type(model) is (LinearSVC if is_classifier(source) else LinearSVR)
    assert model.get_params().items() >= source.get_params().items()
    assert model.certificate_ is None
    assert not np.shares_memory(io.from_sklearn(source).coef_, source.coef_)
    assert_allclose(outputs(model, frame), outputs(source, frame), atol=1e-13)


@both
def test_libsvms_model_files_refuse_them_by_name(make, tmp_path):
    with pytest.raises(ValueError, match=f"cannot hold a {make.__name__}.*Pickle"):
        io.write_model(tmp_path / "model", make().fit(X, Y))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("classes", [2, 3])
def test_a_picture_shows_the_edges_the_margins_and_the_slack(classes):
    X, y = blobs(60, 2, classes, seed=1, spread=0.4)
    model = LinearSVC().fit(X, y)
    ax = plot.decision_boundary(model, X, y, ax=Figure().subplots())
    lines = [one for one in ax.collections if not getattr(one, "filled", True)]
    assert {level for one in lines for level in one.levels} == {0, 1}
    for one in lines:
        values = model.decision_function(np.vstack(one.allsegs[0]))
        values = np.sort(np.c_[-values, values] if classes == 2 else values)
        assert_allclose(values[:, -1], 1 if one.levels[0] else values[:, -2], atol=0.05)
    (halos,) = (one for one in ax.collections if one.get_gid() == "slack")
    short = model.slack(X, y).reshape(60, -1).max(axis=1) > model.tol
    assert_array_equal(halos.get_offsets(), X[short])


def peak_bytes(call, *arguments):
    """Of NumPy's arrays and Python's objects. The core's own memory is not traced."""
    tracemalloc.start()
    try:
        call(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def with_long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def in_columns(table):
    return lambda X: table({f"x{place}": column.copy() for place, column in enumerate(X.T)})


# Each with the bytes an entry of the one copy that a fit may make.
LAYOUTS = {
    "float32": (np.float32, 0),
    "float64": (np.float64, 0),
    "float32 csr": (lambda X: sparse.csr_matrix(np.float32(X)), 0),
    "float64 csr": (sparse.csr_array, 0),
    "64-bit indices": (lambda X: with_long_indices(np.float32(X)), 0),
    "unsorted csr": (shuffled, 0),
    "unsorted 64-bit indices": (lambda X: with_long_indices(shuffled(X)), 0),
    "integer csr": (lambda X: sparse.csr_array(np.int16(X)), 4),
    "float32 csc": (lambda X: sparse.csc_array(np.float32(X)), 8),
    "float32 by columns": (lambda X: np.asfortranarray(X, np.float32), 4),
    "bytes by columns": (lambda X: np.asfortranarray(X, np.uint8), 4),
    "int64": (np.int64, 8),
    "float32 pandas": (lambda X: pd.DataFrame(np.float32(X)), 4),
    "mixed pandas": (lambda X: pd.DataFrame(X).astype({3: int}), 8),
    "polars": (in_columns(pl.DataFrame), 8),
    "float32 polars": (lambda X: in_columns(pl.DataFrame)(np.float32(X)), 4),
    "pyarrow": (in_columns(pa.table), 8),
    "one chunk": (in_columns(pa.record_batch), 8),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_are_read_in_place_or_copied_once(layout, monkeypatch):
    monkeypatch.setattr("fastsvm._validation._BAND", 20_000)
    rng, (make, copied) = np.random.default_rng(0), LAYOUTS[layout]
    X, y = 1.0 * rng.integers(1, 9, (30_000, 60)), np.arange(30_000) % 2
    rows, expected = make(X), LinearSVC().fit(X, y)
    model = LinearSVC().fit(rows, y)  # which also imports whatever the layout needs
    # SciPy 1.14 holds a second copy of the indices while it converts.
    copy = peak_bytes(rows.tocsr) if layout == "float32 csc" else copied * X.size
    assert peak_bytes(model.fit, rows, y) < copy + 40 * len(X)
    assert_allclose(model.decision_function(rows), expected.decision_function(X), atol=1e-4)
    if not copied:
        assert peak_bytes(model.predict, rows) < 40 * len(X)


@both
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_float32_rows_are_multiplied_in_float64(make, form):
    X, y = blobs(9000, 70, classes=3)
    model, rows = make().fit(X[:99], y[:99]), np.float32(X + 1000)
    expected = rows.astype(float) @ model.coef_.T + model.intercept_
    assert_allclose(outputs(model, form(rows)), expected, rtol=0, atol=1e-10)


def test_a_model_too_large_for_memory_is_refused_at_once():
    with pytest.raises(MemoryError, match="1 by 1,000,000,000,000 weights"):
        LinearSVC().fit(sparse.csr_array((4, 10**12)), [0, 1, 0, 1])


@each_formulation
def test_a_frame_of_sparse_columns_is_a_sparse_matrix(make):
    y = np.arange(40) % 2
    frame = pd.get_dummies(pd.Series(np.arange(40) % 6, dtype=str), sparse=True)
    X = sparse.csr_array(frame.sparse.to_coo())
    model, expected = make().fit(frame, y), make().fit(X, y)
    assert_array_equal(model.coef_, expected.coef_)
    assert_array_equal(model.predict(frame), expected.predict(X))
    assert_array_equal(model.feature_names_in_, frame.columns)
