"""The product of rows with hyperplanes, in every layout of either."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastsvm._core.weights import packed_weights

pytestmark = pytest.mark.numerical


def untidy(X):
    """Each entry in two halves, and each row's in falling order."""
    rows = sparse.csr_array(X[:, ::-1])
    columns = (X.shape[1] - 1 - rows.indices).repeat(2).astype(np.int64)
    parts = rows.data.repeat(2) / 2, columns, 2 * rows.indptr.astype(np.int64)
    return sparse.csr_array(parts, X.shape)


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "csr": sparse.csr_array,
    "untidy csr": untidy,
}


@pytest.fixture(params=["pages", "lines"])
def _either_table(request, monkeypatch):
    if request.param == "lines":
        monkeypatch.setattr("fastsvm._core.weights._pages", lambda *_: None)


def sample(height, width, count, dtype=np.float64):
    """Ever fewer hyperplanes have a weight in the later columns."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(height, width)) * (rng.random((height, width)) < 0.6)
    used = rng.random((count, width)) < np.linspace(1, 0, width) ** 3
    return X.astype(dtype), rng.normal(size=(count, width)) * used, rng.normal(size=count)


def spread(rows, columns, width):
    rows = sparse.csr_array(rows)
    parts = rows.data, columns[rows.indices], rows.indptr.astype(np.int64)
    return sparse.csr_array(parts, (rows.shape[0], width))


def assert_close_to_exact(values, X, w, intercepts):
    exact = X.astype(np.longdouble) @ w.T + intercepts
    sizes = np.abs(X) @ np.abs(w).T + np.abs(intercepts)
    assert (np.abs(values - exact) <= (2 * X.shape[1] + 1) * 2.0**-53 * sizes).all()


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_are_float64_sums_whatever_rows_stand_beside(layout, dtype):
    shapes = [(31, 1, 1), (9000, 3, 1), (31, 1100, 1), (27, 530, 7), (7, 40, 515)]
    for shape in shapes + [(15, 19, count) for count in range(2, 42, 3)]:
        X, w, intercepts = sample(*shape, dtype)
        weights = packed_weights(w)
        values = weights.evaluate(layout(X), intercepts, threads=2)
        assert_close_to_exact(values, X, w, intercepts)
        if layout is not untidy:
            assert_array_equal(values, weights.evaluate(X.astype(np.float64), intercepts))
        for some in slice(-1, None), slice(1, None):
            assert_array_equal(weights.evaluate(layout(X[some]), intercepts), values[some])


@pytest.mark.parametrize("layout", [*LAYOUTS][:-1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.usefixtures("_either_table")
def test_rows_are_measured_from_an_origin_and_squared(layout, dtype):
    for shape in (31, 1, 1), (9000, 3, 1), (31, 1100, 1), (27, 530, 7), (3, 5000, 440):
        X, w, intercepts = sample(*shape, dtype)
        w[:, 1500:] = 0
        weights, squares = packed_weights(sparse.csr_array(w)), np.full(len(X), np.nan)
        origin = None if layout == "csr" else np.arange(X.shape[1]) / 7
        moved = X.astype(np.float64) - (0 if origin is None else origin)
        values = weights.evaluate(LAYOUTS[layout](X), intercepts, origin=origin, squares=squares)
        assert_array_equal(values, weights.evaluate(moved, intercepts))
        assert_allclose(squares, (moved.astype(np.longdouble) ** 2).sum(axis=1), rtol=1e-13)


@pytest.mark.parametrize("width", [10**5, 2**21 + 1, 2**31 - 1, 2**50])
@pytest.mark.parametrize("count", [1, 45])
@pytest.mark.usefixtures("_either_table")
def test_sparse_weights_of_any_width_meet_their_own_columns(width, count):
    X, w, intercepts = sample(40, 300, count)
    far = np.random.default_rng(0).choice(width - 102, 199, replace=False) + 101
    columns = np.concatenate([np.arange(100), np.sort(far), [width - 1]])
    weights = packed_weights(spread(w, columns, width))
    values = weights.evaluate(spread(X, columns, width), intercepts)
    assert_close_to_exact(values, X, w, intercepts)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.usefixtures("_either_table")
def test_sparse_weights_take_rows_in_every_layout(layout):
    X, w, intercepts = sample(3, 5000, 440, np.float32)
    w[:, 1500:] = 0
    values = packed_weights(sparse.csr_array(w)).evaluate(layout(X), intercepts)
    assert_allclose(values, X @ w.T + intercepts, atol=1e-11)
    if layout is not untidy:
        assert_array_equal(values, packed_weights(w).evaluate(X, intercepts))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("count", "form"), [(1, np.array), (3, np.array), (9000, sparse.csr_array)]
)
@pytest.mark.usefixtures("_either_table")
def test_an_entry_that_is_not_finite_is_refused_though_it_has_no_weight(layout, bad, count, form):
    weights, X = packed_weights(form(np.zeros((count, 300)))), np.ones((11, 300))
    assert_array_equal(weights.evaluate(layout(X), np.ones(count)), 1)
    for place in (0, 0), (4, 150), (10, 299):
        spoilt = X.copy()
        spoilt[place] = bad
        with pytest.raises(ValueError, match="overflow"):
            weights.evaluate(layout(spoilt), np.ones(count))


@pytest.mark.parametrize("classes", [2, 3, 14])
def test_votes_and_margins_are_those_of_the_pairs_values(classes):
    first, second = np.eye(classes)[np.array(np.triu_indices(classes, 1))]
    X, w, intercepts = map(np.round, sample(200, 5, len(first)))  # so some values are 0
    values = X @ w.T + intercepts
    votes, margins = packed_weights(w).evaluate(X, intercepts, by_class=True)
    assert_array_equal(votes, (values > 0) @ first + (values <= 0) @ second)
    assert_array_equal(margins, values @ (first - second))


def test_arrays_that_do_not_match_are_refused():
    X, w, intercepts = sample(4, 5, 2)
    for rows, some, by_class in (X[:, 1:], 2, False), (X, 1, False), (X, 2, True):
        with pytest.raises(ValueError, match="Inconsistent"):
            packed_weights(w).evaluate(rows, intercepts[:some], by_class=by_class)
