"""The tables and columns of each library give what NumPy's arrays do."""

from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import SVC, KernelKMedoids, KernelRidge, io, plot
from fastsvm.kernels import RBF, Function, Gaussian, Linear, Pairwise, Spectrum
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut, cv_error

rng = np.random.default_rng(0)
COLUMNS = {"a": rng.normal(size=30), "b": rng.integers(0, 5, 30)}
X = np.column_stack([*COLUMNS.values()])
Y = np.where(X[:, 0] + rng.normal(size=30) > 0, "up", "down").tolist()
WEIGHTS, GROUPS = rng.integers(1, 9, 30), 2**60 + np.arange(30) % 5


def chunks(values):
    return pa.chunked_array([(whole := pa.array(values))[:1], whole[1:]])


# How to make a table, a column, and a column of categories.
LIBRARIES = {
    "pandas": (pd.DataFrame, pd.Series, lambda values: pd.Series(values, dtype="category")),
    "polars": (pl.DataFrame, pl.Series, lambda values: pl.Series(values, dtype=pl.Categorical)),
    "pyarrow": (pa.table, chunks, lambda values: chunks(values).dictionary_encode()),
    "one chunk": (pa.record_batch, pa.array, lambda values: pa.array(values).dictionary_encode()),
}


@pytest.fixture(params=LIBRARIES)
def make(request):
    table, column, categories = LIBRARIES[request.param]
    return SimpleNamespace(table=table, column=column, categories=categories)


def test_large_integers_stay_exact_beside_any_other_column(make):
    ids, X = 2**60 + np.arange(3), np.arange(3.0)
    for other in X, [*"abc"], [[1], [2, 3], []], [datetime(2020, 1, 1)] * 3, [True, None, False]:
        table = make.table({"other": other, "id": ids})
        for same in Function(lambda A, B: A == B.T), Pairwise(lambda a, b: a == b):
            assert_array_equal(same.on("id")(table), np.eye(3))


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_they_stay_exact_beside_a_missing_one(library):
    table, column, _ = LIBRARIES[library]
    ids, same = [2**60, None, 2**60 + 1], Pairwise(lambda a, b: a == b)
    assert_array_equal(same.on("id")(table({"id": ids})), np.eye(3))
    assert_array_equal(same(column(ids)), np.eye(3))


def test_dates_and_lists_reach_a_function_as_such(make):
    table = make.table({"day": [datetime(2020, 1, 1), datetime(2020, 1, 4)], "tags": [[1], [1, 2]]})
    days = Pairwise(lambda a, b: (a - b).days).on("day")
    assert_array_equal(days(table), [[0, -3], [3, 0]])
    tags = Pairwise(lambda a, b: len({*a} & {*b})).on("tags")
    assert_array_equal(tags(table), [[1, 1], [1, 2]])


def test_kernels_find_their_columns_by_name(make):
    table = make.table({"word": make.categories(Y), "flag": X[:, 1] > 2} | COLUMNS)
    kernel = RBF().on(["a", "b"]) + Spectrum(1).on("word") + Linear().on("flag")
    K = RBF()(X) + Spectrum(1)(Y) + np.outer(X[:, 1] > 2, X[:, 1] > 2)
    assert_allclose(kernel(table), K)
    model = KernelRidge(kernel=kernel).fit(table, WEIGHTS)
    assert_allclose(model.predict(table), K @ np.linalg.solve(K + np.eye(30), WEIGHTS), atol=1e-6)


def test_columns_in_another_order_are_refused(make):
    table, turned = make.table(COLUMNS), make.table(dict(reversed(COLUMNS.items())))
    model = SVC().fit(table, Y)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    for call in (
        lambda: model.predict(turned),
        lambda: RBF()(table, turned),
        lambda: Gaussian(make.table({"a": [1.0, 0.0], "b": [0.0, 2.0]}))(turned),
    ):
        with pytest.raises(ValueError, match="same order"):
            call()


def test_labels_targets_and_weights(make):
    table, weights = make.table(COLUMNS), make.column(WEIGHTS)
    expected = SVC().fit(X, Y, WEIGHTS).decision_function(X)
    for labels in make.column(Y), make.categories(Y):
        assert_array_equal(SVC().fit(table, labels, weights).decision_function(table), expected)
    assert_array_equal(SVC().fit(table, make.column(GROUPS)).classes_, GROUPS[:5])
    ridge = KernelRidge().fit(table, table, weights)
    assert_array_equal(ridge.dual_coef_, KernelRidge().fit(X, X, WEIGHTS).dual_coef_)
    medoids = KernelKMedoids(2).fit(table, sample_weight=weights)
    assert medoids.inertia_ == KernelKMedoids(2).fit(X, sample_weight=WEIGHTS).inertia_


def test_a_missing_value_is_never_taken_for_another(make):
    holed = [*Y[:5], None, *Y[6:]]
    for call in (
        lambda: SVC().fit(X, make.categories(holed)),
        lambda: SVC().fit(X, Y, make.column([None, *WEIGHTS[1:].tolist()])),
        lambda: SVC().fit(make.table({"a": [None, *range(29)]}), Y),
        lambda: next(KFold(2).split(X, Y, make.categories(holed))),
        lambda: Spectrum(1)(make.categories(holed)),
        lambda: Spectrum(1).on("word")(make.table({"word": make.categories(holed)})),
    ):
        with pytest.raises(ValueError, match=r"missing|NaN|needs strings"):
            call()


def test_nor_is_a_missing_number_among_pyarrows_categories(tmp_path):
    holed = chunks([1, 2, None] * 10).dictionary_encode()
    for call in (
        lambda: SVC().fit(pa.table({"a": holed}), Y),
        lambda: SVC().fit(X, Y, holed),
        lambda: io.write_data(tmp_path / "data", X, holed),
    ):
        with pytest.raises(ValueError, match=r"NaN|finite"):
            call()


def test_a_search_cuts_rows_labels_and_weights_alike(make):
    def scores(estimator, prefix, rows, labels, weights):
        cv = 3 if prefix else LeaveOneOut()
        search = GridSearchCV(estimator, {prefix + "C": [0.1, 9]}, cv=cv, error_score="raise")
        search.fit(rows, labels, **{prefix + "sample_weight": weights})
        return search.cv_results_["mean_test_score"]

    given = make.table(COLUMNS), make.column(Y), make.column(WEIGHTS)
    expected = scores(SVC(kernel=RBF().on([0])), "", X, Y, WEIGHTS)
    assert_allclose(scores(SVC(kernel=RBF().on("a")), "", *given), expected)
    steps = make_pipeline(StandardScaler(), SVC())
    assert_allclose(scores(steps, "svc__", *given), scores(steps, "svc__", X, Y, WEIGHTS))


def test_groups_are_told_apart(make):
    table, labels, groups = make.table(COLUMNS), make.column(Y), make.column(GROUPS)
    tests = [GROUPS[test] for _, test in KFold(5).split(table, labels, groups)]
    assert sorted(len(set(test)) for test in tests) == [1] * 5
    error = cv_error(SVC(), table, labels, cv=5, groups=groups, sample_weight=make.column(WEIGHTS))
    assert error.error == cv_error(SVC(), X, Y, cv=5, groups=GROUPS, sample_weight=WEIGHTS).error


def test_a_table_is_written_whole(make, tmp_path):
    io.write_data(tmp_path / "data", make.table(COLUMNS), make.column(WEIGHTS))
    rows, labels = io.read_data(tmp_path / "data")
    assert_array_equal(rows.toarray(), X)
    assert_array_equal(labels, WEIGHTS)


def test_pictures_show_its_names(make):
    table, labels = make.table(COLUMNS), make.column(Y)
    model = SVC(kernel=RBF().on("a") * RBF().on("b")).fit(table, labels)
    ax = plot.decision_boundary(model, table, labels, ax=Figure().subplots())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    ax = plot.folds(3, table, labels, groups=make.column(GROUPS), ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().texts][2:] == ["down", "up"]


@pytest.mark.parametrize(
    ("rows", "kernel"),
    [
        (sparse.csr_matrix(X), lambda A, B: A * B.T),
        (X.tolist(), lambda A, B: np.inner(A + A[:0], B)),
    ],
    ids=["csr_matrix", "list"],
)
def test_a_boundary_is_computed_in_the_container_that_a_function_expects(rows, kernel):
    model = SVC(kernel=kernel).fit(rows, Y)
    ax = plot.decision_boundary(model, rows, Y, ax=Figure().subplots())
    (rings,) = (dots for dots in ax.collections if dots.get_gid() == "support")
    assert_allclose(rings.get_offsets(), X[model.support_])
