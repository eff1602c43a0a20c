"""Every form that arrays come in, good and bad."""

import pickle
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as theirs

from fastsvm import (
    SVC,
    KernelKMedoids,
    KernelNeighborsClassifier,
    KernelPCA,
    KernelRidge,
    KernelRidgeCV,
    LinearSVC,
    LinearSVR,
    NuSVC,
    separability,
    solve_qp,
)
from fastsvm._validation import check_matrix
from fastsvm.kernels import MercerFeatures
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut, cv_error
from tests.hard_cases.estimators import (
    ALL,
    CLASSIFIERS,
    LINEAR,
    REGRESSORS,
    SVMS,
    WEIGHTED,
    assert_close,
    assert_same_results,
    assert_solves,
    build,
    each,
    fit,
    fit_right,
    results,
)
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

SOME_FORMS = ["read-only untidy csr", "untidy coo", "64-bit csr", "strided", "float16", "frame"]


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@each(ALL + LINEAR)
def test_any_form_gives_the_same_model_and_is_left_untouched(whole, make, kernel):
    (X, y), params = whole, {"kernel": kernel, "nu": 0.9}
    expected = fit(make, X, y, **params)
    values = results(expected, X)
    for form in FORMS if kernel == "rbf" else [*SOME_FORMS, "fortran", "int64"]:
        given = FORMS[form](X)
        before = pickle.dumps(given)
        model = fit(make, given, y, **params)
        if make in SVMS:
            assert_identical(model, expected)
        for fitted, rows in (model, given), (model, X), (expected, given):
            if make in SVMS and kernel == "linear" and rows is given and "untidy csr" in form:
                assert_close(results(fitted, rows), values, 1e-13)  # summed in the entries' order
            else:
                assert_same_results(model, results(fitted, rows), values)
        assert pickle.dumps(given) == before, form


@pytest.mark.parametrize("form", SOME_FORMS)
def test_any_form_is_validated_searched_and_separated_alike_and_left_untouched(whole, form):
    def numbers(X):
        errors = [cv_error(SVC(gamma=0.1), X, y, cv=cv).error for cv in (3, LeaveOneOut())]
        search = GridSearchCV(SVC(kernel="linear"), cv=2).fit(X, y)
        answer = separability(X, whole[0][:, 0] > 1)
        return [*errors, *search.cv_results_["mean_test_score"], answer.margin, *answer.coef]

    X, y = whole
    before = pickle.dumps(given := FORMS[form](X))
    assert_allclose(numbers(given), numbers(X), atol=1e-5)
    assert pickle.dumps(given) == before


DENSE_FORMS = [name for name in FORMS if not sparse.issparse(FORMS[name](np.eye(4)))]


@each(ALL)
def test_a_precomputed_kernel_in_any_form(whole, make):
    X, y = whole
    K = np.prod(1 + (X[:, None, :4] == X[:, :4]), axis=2) * 1.0  # whole numbers, and 16 for copies
    expected = results(fit(make, K, y, kernel="precomputed", nu=0.9), K)
    for form in DENSE_FORMS:
        before = pickle.dumps(given := FORMS[form](K))
        model = fit(make, given, y, kernel="precomputed", nu=0.9)
        assert_same_results(model, results(model, given), expected)
        assert pickle.dumps(given) == before, form


@pytest.mark.parametrize("form", DENSE_FORMS)
def test_a_quadratic_programme_in_any_form(whole, form):
    X, labels = whole
    Q, y = X @ X.T, np.where(labels, 1, -1)
    before = pickle.dumps(given := FORMS[form](Q))
    found = solve_qp(given, -1, read_only(y.repeat(2))[::2], np.ones(90, bool))
    assert_array_equal(found.alpha, solve_qp(Q, -1, y, 1).alpha)
    assert_solves(found, Q, -1, y, 1)
    assert pickle.dumps(given) == before


@each(ALL + LINEAR)
def test_booleans_and_memory_maps(whole, make, tmp_path):
    X, y = whole
    for name, array in ("X", X), ("y", y), ("weights", y + 1.0):
        np.save(tmp_path / name, array)
    mapped = [np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in ("X", "y", "weights")]
    count = 2 + (make in WEIGHTED + LINEAR)
    for given, plain in [
        (mapped[:count], (X, y, y + 1.0)[:count]),
        ((X > 0, y), ((X > 0) * 1.0, y)),
        ((sparse.csr_array(X > 0), y > 0), ((X > 0) * 1.0, (y > 0) * 1)),
    ]:
        model, expected = fit(make, *given, nu=0.3), fit(make, *plain, nu=0.3)
        assert_same_results(model, results(model, given[0]), results(expected, plain[0]))
        if make in SVMS:
            assert_identical(model, expected)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@each(ALL + LINEAR)
def test_a_model_does_not_follow_later_edits_of_its_data(whole, make, form):
    X, y = whole
    given, targets = form(X), y * 1.0
    model = fit(make, given, targets)
    (given.data if sparse.issparse(given) else given)[:], targets[:] = 0, 0
    assert_same_results(model, results(model, X), results(fit(make, X, y), X))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@each(ALL)
def test_a_trillion_columns_are_never_made_dense(make, kernel):
    X, y = documents(300, 10**12, 12), np.arange(300) % 2
    narrow = sparse.csr_array((X.data, np.unique(X.indices, return_inverse=True)[1], X.indptr))
    params = {"kernel": kernel, "gamma": 1, "nu": 0.9}
    model = fit(make, X, y, **params)
    assert_allclose(results(model, X), results(fit(make, narrow, y, **params), narrow), atol=1e-6)
    if make in SVMS:
        assert model.support_vectors_.shape[1] == 10**12
    if make is SVC:
        assert_certified(model, X, y)
        assert model.score(X, y) > 0.6
    if (make, kernel) == (SVC, "linear"):
        values = kernel_matrix("linear", X, model.coef_)[:, 0] + model.intercept_
        assert_allclose(values, model.decision_function(X), atol=1e-10)


def test_a_trillion_columns_are_never_made_dense_by_a_default_grid():
    X, y = documents(60, 10**12, 12), np.arange(60) % 2
    assert_certified(GridSearchCV(SVC(), cv=2).fit(X, y).best_estimator_, X, y)


@each(ALL + LINEAR, NuSVC)
def test_a_matrix_with_no_entries(make):
    X, y = sparse.csr_array((10, 10**6)), np.arange(10) % 2
    model = fit(make, X, y)
    expected = fit_right(make, np.zeros((10, 1)), y)
    assert_same_results(model, results(model, X), results(expected, np.zeros((10, 1))))
    if make is SVC:
        assert model.certificate_.converged
        assert_array_equal(model.decision_function(X), 0)


def summed(model, X, y=None):
    return np.abs(results(model, X)).sum()


@each(ALL)
def test_a_precomputed_kernel_in_cross_validation_and_searches(make):
    X, y = blobs(60, classes=3)
    cv, K = KFold(3), kernel_matrix("rbf", X, X, 0.3)
    model = build(make, gamma=0.3, tol=1e-8)
    method = next(
        name for name in ("transform", "decision_function", "predict") if hasattr(model, name)
    )
    expected = np.empty(results(fit(make, X, y), X).shape if method != "predict" else 60)
    scores = []
    for train, test in cv.split(X):
        expected[test] = getattr(model.fit(X[train], y[train]), method)(X[test])
        scores.append(summed(model, X[test]))

    given = build(make, kernel="precomputed", tol=1e-8)
    found = cv_error(given, K, y, cv=cv, method=method, loss=lambda y, _: y, n_jobs=1)
    close = {"atol": 1e-6 if make in SVMS else 1e-9}
    assert_allclose(found.predictions, expected, **close)
    if make in CLASSIFIERS + REGRESSORS:
        found = theirs.cross_val_predict(given, K, y, cv=cv, method=method)
        assert_allclose(found, expected, **close)
    elif make is KernelKMedoids:
        assert_array_equal(theirs.cross_val_predict(given, K, y, cv=cv), expected.argmin(axis=1))
    for search in GridSearchCV, theirs.GridSearchCV:
        found = search(given, {}, cv=cv, scoring=summed, n_jobs=1).fit(K, y)
        assert found.best_score_ == pytest.approx(np.mean(scores), 1e-6)


@pytest.mark.parametrize(
    "labels", [["b", "a"], [True, False], [2.0, -7.0], [2**62, 2**62 + 1], ["é", "猫"]]
)
@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical])
@each([*CLASSIFIERS, LinearSVC])
def test_labels_come_back_as_given(make, container, labels):
    X, y, model = [[0], [1], [0.1], [0.9]], container(labels * 2), build(make, C=100, n_neighbors=1)
    assert model.fit(X, y).predict(X).tolist() == labels * 2
    assert cv_error(model, X, y, cv=2, n_jobs=1).predictions.tolist() == labels * 2


def test_string_labels_that_first_appear_in_a_later_chunk(monkeypatch):
    X, y = blobs(classes=3)
    X, names = X[np.argsort(y)], np.array(["c", "a", "b"], object)[np.sort(y)]
    expected = SVC().fit(X, names)
    monkeypatch.setattr("fastsvm._targets.LABEL_CHUNK", 7)
    assert_identical(SVC().fit(X, names), expected)


def corrupt(X):
    X = sparse.csr_matrix(X)
    X.indices[-1] = 99
    return X


EYE, LABELS = np.eye(4), [0, 1, 0, 1]
BAD_ROWS = [
    (EYE * np.nan, LABELS, "X contains NaN"),
    (EYE + np.inf, LABELS, "X contains infinity"),
    (sparse.csr_array(EYE) * np.nan, LABELS, "X contains NaN"),
    (corrupt(EYE), LABELS, "indices must be < 4"),
    (EYE[:0], [], "0 sample"),
    (EYE[:, :0], LABELS, "0 feature"),
    (EYE[0], LABELS, "Expected 2D array"),
    (EYE * 1j, LABELS, "Complex data"),
    ([["a"]] * 4, LABELS, "could not convert string"),
]
BAD_TARGETS = [
    (EYE, [0, 1, 0], "X has 4 rows, but y has 3"),
    (EYE, [0, 1, np.nan, 1], "y contains NaN"),
    (EYE, [0, 1, np.inf, 1], "y contains infinity"),
    (EYE, None, "requires y"),
]
BAD_LABELS = [
    (EYE, np.array(["a", None, "b", "a"]), "missing labels"),
    (EYE, EYE, "1d array"),
    (EYE, [0.5, 1.5, 0.5, 1.25], "continuous"),
    (np.zeros((50_000, 1)), np.arange(50_000), "50,000 distinct labels"),
]
ONE_CLASS = [(EYE, [1, 1, 1, 1], "1 class")]
MISSING_TARGETS = [
    (EYE, [0, 1, None, 1], "y contains NaN"),
    (EYE, pd.Series([0, 1, None, 1], dtype="Float64"), "y contains NaN"),
]


def cause_of(case):
    return case[2]


@pytest.mark.parametrize(
    ("make", "case"),
    [
        *product(ALL + LINEAR, BAD_ROWS),
        *product(CLASSIFIERS + REGRESSORS + LINEAR, BAD_TARGETS),
        *product([*REGRESSORS, LinearSVR], MISSING_TARGETS),
        *product([*CLASSIFIERS, LinearSVC], BAD_LABELS),
        *product([SVC, NuSVC, LinearSVC], ONE_CLASS),
    ],
    ids=lambda value: value[2] if isinstance(value, tuple) else None,
)
def test_bad_training_data_names_its_cause_and_leaves_no_trace(make, case):
    (X, y, cause), model = case, build(make)
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y)
    assert vars(model) == vars(build(make))


@pytest.mark.parametrize("case", BAD_ROWS + BAD_TARGETS + BAD_LABELS + ONE_CLASS, ids=cause_of)
def test_bad_data_names_its_cause_in_separability(case):
    with pytest.raises(ValueError, match=case[2]):
        separability(*case[:2])


@pytest.mark.parametrize(
    "case",
    [
        *BAD_ROWS[:4],
        (EYE[:0], [], "0 sample|n_samples=0|no rows|there are 0"),
        (EYE, [0, 1, 0], "inconsistent numbers of samples"),
        *BAD_TARGETS[1:3],
        BAD_LABELS[2],
        *ONE_CLASS,
    ],
    ids=cause_of,
)
@pytest.mark.parametrize("cv", [KFold(2, shuffle=False), LeaveOneOut()], ids=["folds", "one out"])
def test_bad_data_names_its_cause_in_validation(cv, case):
    X, y, cause = case
    with pytest.raises(ValueError, match=cause):
        cv_error(SVC(gamma=1), X, y, cv=cv)
    with pytest.raises(ValueError, match=cause):
        GridSearchCV(SVC(gamma=1), {}, cv=cv, error_score="raise").fit(X, y)


def test_fifty_thousand_labels_are_refused_by_validation():
    (X, y, _), cv = BAD_LABELS[3], theirs.KFold(2)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # scikit-learn's own hint
        with pytest.raises(ValueError, match="distinct labels"):
            cv_error(SVC(), X, y, cv=cv)
        with pytest.raises(ValueError, match="distinct labels"):
            GridSearchCV(SVC(), {}, cv=cv).fit(X, y)


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
@each(ALL + LINEAR)
def test_bad_rows_to_predict(make, kernel):
    model = fit(make, EYE, LABELS, kernel=kernel, n_neighbors=2, probability=True)
    names = (
        "predict",
        "decision_function",
        "predict_proba",
        "score_samples",
        "transform",
        "kneighbors",
    )
    cases = [
        (EYE[:, :3], f"3 features, but {make.__name__} is expecting 4"),
        (EYE * np.nan, "NaN"),
        (EYE - np.inf, "infinity"),
        (EYE[:0], "0 sample"),
        (EYE[0], "Expected 2D array"),
        (corrupt(EYE), "indices must be < 4"),
    ]
    if kernel == "precomputed" and make not in LINEAR:
        cases.append((sparse.csr_array(EYE), "Sparse precomputed"))
        with pytest.raises(ValueError, match="square"):
            model.fit(EYE[:, :3], LABELS)
    for name, (rows, cause) in product([name for name in names if hasattr(model, name)], cases):
        with pytest.raises(ValueError, match=cause):
            getattr(model, name)(rows)


EDITS = {
    "support_": lambda value: value[:-1],
    "support_vectors_": lambda value: value[:-1],
    "n_support_": lambda value: value + 10**6,
    "dual_coef_": lambda value: value[:, :-1],
    "intercept_": lambda value: value[:-1],
    "classes_": lambda value: value[:-1],
}


OTHER_EDITS = [
    (KernelRidge, "dual_coef_", lambda value: value[:9]),
    (KernelRidge, "X_fit_", lambda value: value[:9]),
    (KernelRidge, "X_fit_", lambda value: value[:, :1]),
    (KernelRidgeCV, "dual_coef_", lambda value: value[:9]),
    (KernelRidgeCV, "X_fit_", lambda value: value[:9]),
    (KernelNeighborsClassifier, "classes_", lambda value: value[:1]),
    (KernelPCA, "eigenvectors_", lambda value: value[:9]),
    (KernelPCA, "eigenvalues_", lambda value: value[:1]),
    (KernelPCA, "X_fit_", lambda value: value[:9]),
    (KernelKMedoids, "cluster_centers_", lambda value: value[:, :1]),
    (MercerFeatures, "eigenvectors_", lambda value: value[:9]),
    (MercerFeatures, "eigenvalues_", lambda value: value[:1]),
]


@pytest.mark.parametrize(
    ("make", "name", "edit"),
    [
        *(
            (make, name, edit)
            for make, (name, edit) in product(SVMS, EDITS.items())
            if name != "classes_" or make in CLASSIFIERS
        ),
        *((make, "support_vectors_", lambda value: value[:, :-1]) for make in SVMS),
        *OTHER_EDITS,
    ],
)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_arrays_edited_to_inconsistent_shapes_raise(whole, kernel, make, name, edit):
    X, y = whole
    cause = None if make is MercerFeatures or name == "eigenvalues_" else "altered|Inconsistent"
    for container, used in product([np.asarray, sparse.csr_array], [False, True]):
        model = fit(make, container(X), y, kernel=kernel, nu=0.9)
        use = getattr(model, "transform", None) or model.predict
        if used:
            use(X)
        setattr(model, name, edit(getattr(model, name)))
        with pytest.raises(ValueError, match=cause):
            use(X)


@pytest.mark.parametrize("index", [4, -1, 2**31 - 1])
@each([*SVMS, KernelKMedoids])
def test_indices_edited_out_of_range_raise(make, index):
    model = fit(make, EYE, LABELS, kernel="precomputed")
    if make in SVMS:
        model.predict(EYE)
        model.support_[0] = index
    else:
        model.medoid_indices_[0] = index
    with pytest.raises(ValueError, match="out of range"):
        model.predict(EYE)


@each([SVC, NuSVC])
def test_counts_edited_below_zero_raise(make):
    model = make().fit(EYE, LABELS)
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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1], np.s_[:, ::-2]], ids=str)
@pytest.mark.parametrize("order", "CF")
def test_large_arrays_are_converted_and_checked_on_threads(dtype, view, order):
    rows = np.random.default_rng(0).normal(size=(3001, 150)).astype(dtype, order=order)[view]
    rows[5, 5] = np.finfo(dtype).max
    assert_array_equal(check_matrix(rows, "X", estimator=SVC(n_jobs=3)), rows)
    for place, value in ((0, 0), np.inf), ((-1, -1), np.nan), ((1500, 7), -np.inf):
        rows[place] = value
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            check_matrix(rows, "X", estimator=SVC(n_jobs=3))
        rows[place] = 0


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("place", [(3, 3), (3, 40), (69, 2), ([3, 40], [40, 3])], ids=str)
@pytest.mark.parametrize("left_out", [[], [3], [50]], ids=str)
def test_a_precomputed_matrix_must_be_finite_everywhere(value, place, left_out):
    K, weights = np.eye(70), np.ones(70)
    K[place], weights[left_out] = value, 0
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        SVC(kernel="precomputed").fit(K, np.arange(70) % 2, weights)
