"""Every form that arrays come in, good and bad."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV, cross_val_predict

from fastsvm import SVC
from tests.oracles import assert_certified, assert_identical, kernel_matrix
from tests.samples import blobs, documents

pytestmark = pytest.mark.numerical


@pytest.fixture
def whole():
    """Small whole numbers, which every dtype holds, with many zeros and some empty rows."""
    X, y = blobs(90, 12, classes=3)
    X = np.maximum(X, 0).round()
    X[::11] = 0
    return X, y


def untidy(X, dtype):
    """CSR with each entry split in two, in falling order of column, and a stored zero a row."""
    data, indices, starts = [], [], [0]
    for row in X:
        columns = np.flatnonzero(row)[::-1]
        data += [*(row[columns] - 1), *np.ones(len(columns)), 0]
        indices += [*columns, *columns, 3]
        starts.append(len(data))
    return sparse.csr_matrix((np.array(data, dtype), indices, starts), X.shape)


def with_wide_indices(X):
    X = sparse.csr_matrix(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def read_only(X):
    for array in (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,):
        array.flags.writeable = False
    return X


def misaligned(X):
    return np.frombuffer(b"." + X.tobytes(), offset=1).reshape(X.shape)


FORMS = {
    "untidy csr": lambda X: untidy(X, float),
    "untidy integer csr": lambda X: untidy(X, np.int8),
    "read-only untidy csr": lambda X: read_only(untidy(X, float)),
    "untidy csc": lambda X: untidy(X.T, float).T,
    "untidy coo": lambda X: untidy(X, float).tocoo(),
    "64-bit csr": with_wide_indices,
    "read-only csr": lambda X: read_only(sparse.csr_array(X)),
    "csc": sparse.csc_array,
    "lil": sparse.lil_matrix,
    "dok": sparse.dok_array,
    "bsr": sparse.bsr_array,
    "read-only": lambda X: read_only(X.copy()),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X[::-1], 2, 0), 3, 1)[::-2, ::3],
    "misaligned": misaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "uint8": lambda X: X.astype(np.uint8),
    "int64": lambda X: X.astype(np.int64),
    "float16": lambda X: X.astype(np.float16),
    "float32": lambda X: X.astype(np.float32),
    "objects": lambda X: X.astype(object),
    "lists": lambda X: X.tolist(),
    "frame": pd.DataFrame,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_same_model_and_is_left_untouched(whole, form):
    X, y = whole
    given = FORMS[form](X)
    before = pickle.dumps(given)
    model, expected = SVC().fit(given, y), SVC().fit(X, y)
    assert_identical(model, expected)
    for fitted, rows in (model, given), (model, X), (expected, given):
        assert_array_equal(fitted.decision_function(rows), expected.decision_function(X))
    assert pickle.dumps(given) == before


def test_booleans_and_memory_maps(whole, tmp_path):
    X, y = whole
    np.save(tmp_path / "X.npy", X)
    assert_identical(SVC().fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y), SVC().fit(X, y))
    assert_identical(SVC().fit(X > 0, y), SVC().fit((X > 0) * 1.0, y))


def test_a_model_does_not_follow_later_edits_of_its_data(whole):
    X, y = whole
    given = X.copy()
    model = SVC().fit(given, y)
    given[:] = 0
    assert_array_equal(model.decision_function(X), SVC().fit(X, y).decision_function(X))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_trillion_columns_are_never_made_dense(kernel):
    X = documents(300, 10**12, 12)
    y = np.arange(300) % 2
    model = SVC(kernel=kernel, gamma=1).fit(X, y)
    assert_certified(model, X, y)
    assert model.support_vectors_.shape[1] == 10**12
    assert model.score(X, y) > 0.6
    if kernel == "linear":
        values = kernel_matrix("linear", X, model.coef_)[:, 0] + model.intercept_
        assert_allclose(values, model.decision_function(X), atol=1e-10)


def test_a_matrix_with_no_entries():
    X, y = sparse.csr_array((10, 10**6)), np.arange(10) % 2
    model = SVC().fit(X, y)
    assert model.certificate_.converged
    assert_array_equal(model.decision_function(X), 0)


def test_a_precomputed_kernel_in_cross_validation_and_searches():
    X, y = blobs(classes=3)
    K = kernel_matrix("rbf", X, X, 0.3)
    direct, precomputed = SVC(gamma=0.3, tol=1e-8), SVC(kernel="precomputed", tol=1e-8)
    values = [
        cross_val_predict(model, data, y, method="decision_function")
        for model, data in ((direct, X), (precomputed, K))
    ]
    assert_allclose(*values, atol=1e-6)
    scores = [
        GridSearchCV(model, {"C": [0.1, 10]}).fit(data, y).cv_results_["mean_test_score"]
        for model, data in ((direct, X), (precomputed, K))
    ]
    assert_array_equal(*scores)


@pytest.mark.parametrize(
    "labels", [["b", "a"], [True, False], [2.0, -7.0], [2**62, 2**62 + 1], ["é", "猫"]]
)
@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical])
def test_labels_come_back_as_given(container, labels):
    X = [[0], [1], [0.1], [0.9]]
    assert SVC(C=100).fit(X, container(labels * 2)).predict(X).tolist() == labels * 2


def test_string_labels_that_first_appear_in_a_later_chunk(monkeypatch):
    X, y = blobs(classes=3)
    X, names = X[np.argsort(y)], np.array(["c", "a", "b"], object)[np.sort(y)]
    expected = SVC().fit(X, names)
    monkeypatch.setattr("fastsvm._validation.LABEL_CHUNK", 7)
    assert_identical(SVC().fit(X, names), expected)


def corrupt(X):
    X = sparse.csr_matrix(X)
    X.indices[-1] = 99
    return X


EYE, LABELS = np.eye(4), [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (EYE * np.nan, LABELS, "X contains NaN"),
        (EYE + np.inf, LABELS, "X contains infinity"),
        (sparse.csr_array(EYE) * np.nan, LABELS, "X contains NaN"),
        (corrupt(EYE), LABELS, "indices must be < 4"),
        (EYE[:0], [], "0 sample"),
        (EYE[:, :0], LABELS, "0 feature"),
        (EYE[0], LABELS, "Expected 2D array"),
        (EYE * 1j, LABELS, "Complex data"),
        ([["a"]] * 4, LABELS, "could not convert string"),
        (EYE, [1, 1, 1, 1], "1 class"),
        (EYE, [0, 1, 0], "X has 4 rows, but y has 3"),
        (EYE, [0, 1, np.nan, 1], "y contains NaN"),
        (EYE, np.array(["a", None, "b", "a"]), "missing labels"),
        (EYE, None, "requires y"),
        (EYE, EYE, "1d array"),
        (EYE, [0.5, 1.5, 0.5, 1.25], "continuous"),
        (np.zeros((50_000, 1)), np.arange(50_000), "50,000 distinct labels"),
    ],
)
def test_bad_training_data_names_its_cause_and_leaves_no_trace(X, y, cause):
    model = SVC()
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y)
    assert vars(model) == vars(SVC())


def test_bad_rows_to_predict():
    model, precomputed = SVC().fit(EYE, LABELS), SVC(kernel="precomputed").fit(EYE, LABELS)
    for fitted in model, precomputed:
        with pytest.raises(ValueError, match="3 features, but SVC is expecting 4"):
            fitted.predict(EYE[:, :3])
        with pytest.raises(ValueError, match="NaN"):
            fitted.decision_function(EYE * np.nan)
    with pytest.raises(ValueError, match="Sparse precomputed"):
        precomputed.predict(sparse.csr_array(EYE))
    with pytest.raises(ValueError, match="square"):
        precomputed.fit(EYE[:, :3], LABELS)


EDITS = {
    "support_": lambda value: value[:-1],
    "support_vectors_": lambda value: value[:-1],
    "n_support_": lambda value: value + 10**6,
    "dual_coef_": lambda value: value[:, :-1],
    "intercept_": lambda value: value[:-1],
    "classes_": lambda value: value[:-1],
}


@pytest.mark.parametrize("used", [False, True])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", EDITS)
def test_arrays_edited_to_inconsistent_shapes_raise(whole, name, container, used):
    X, y = whole
    model = SVC().fit(container(X), y)
    if used:
        model.predict(X)
    setattr(model, name, EDITS[name](getattr(model, name)))
    with pytest.raises(ValueError, match=r"altered|Inconsistent"):
        model.predict(X)


def test_indices_edited_out_of_range_raise():
    model = SVC(kernel="precomputed").fit(EYE, LABELS)
    model.predict(EYE)
    model.support_[0] = 4
    with pytest.raises(ValueError, match="out of range"):
        model.predict(EYE)
    model = SVC().fit(EYE, LABELS)
    model.n_support_[:] = [-1, 5]
    with pytest.raises(ValueError, match="do not add up"):
        model.predict(EYE)


def test_consistent_edits_take_effect_or_are_refused(whole):
    X, y = whole[0], whole[1] > 0
    model = SVC().fit(X, y)
    before = model.decision_function(X)
    model.intercept_ += 1
    model.support_vectors_ = model.support_vectors_ + 5
    assert_allclose(model.decision_function(X + 5), before + 1)
    with pytest.raises(ValueError, match="read-only"):
        model.support_vectors_[0] = 0
