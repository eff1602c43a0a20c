"""Enough rows for the solver to look for copies, and to merge them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm

from fastsvm import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM
from fastsvm.kernels import RBF, Laplacian, Spectrum
from fastsvm.model_selection import GridSearchCV, KFold, LeaveOneOut, cv_error
from tests.oracles import assert_certified, assert_identical

ROWS = 2100


def answers(rows=ROWS):
    """A survey of few questions. Some rows are far more common, and copies may differ in target."""
    rng = np.random.default_rng(0)
    X = rng.binomial(3, 0.25, size=(rows, 5)).astype(float)
    return X, np.rint(X @ [1, -1, 0.5, 0, 0.2] + 0.4 * rng.normal(size=rows))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        SVC(C=0.1),
        SVC(C=30, tol=1e-9),
        NuSVC(nu=0.6),
        SVR(C=0.3),
        NuSVR(),
        OneClassSVM(nu=0.1),
        SVDD(nu=0.2, kernel="poly"),
    ],
    ids=repr,
)
def test_a_fit_is_certified_for_the_rows_as_given(model, weighted):
    X, target = answers()
    y = target > 0 if isinstance(model, SVC | NuSVC) else target
    weights = np.random.default_rng(1).lognormal(size=ROWS) if weighted else None
    assert_certified(model.fit(X, y, sample_weight=weights), X, y, weights)


def test_many_classes_agree_with_libsvm():
    X, target = answers()
    y = np.clip(target, -1, 1)
    ours, theirs = (make(tol=1e-8, gamma=0.3).fit(X, y) for make in (SVC, svm.SVC))
    assert_allclose(ours.decision_function(X[:200]), theirs.decision_function(X[:200]), atol=1e-5)


def test_copies_cost_no_kernel_values():
    X, target = answers(300)
    once = SVC(gamma=0.3).fit(X, target > 0)
    often = SVC(gamma=0.3, C=1 / 100).fit(np.tile(X, (100, 1)), np.tile(target > 0, 100))
    assert often.certificate_.kernel_evaluations < 2 * once.certificate_.kernel_evaluations
    assert_allclose(often.decision_function(X), once.decision_function(X), atol=0.01)


def test_rounding_leaves_no_tiny_support_vector():
    X, target = answers()
    assert np.abs(SVC(C=0.1).fit(X, target > 0).dual_coef_).min() > 1e-12


def test_the_hard_margin():
    X, _ = answers()
    y = X[:, 0] > X[:, 1]
    assert_certified(SVC(C=np.inf).fit(X, y), X, y)


def test_threads_and_stored_zeros_change_no_bit():
    X, target = answers()
    stored = sparse.csr_matrix(np.where(np.arange(ROWS)[:, None] % 2, X, X + 1))
    stored.data[np.repeat(np.arange(ROWS) % 2 == 0, np.diff(stored.indptr))] -= 1
    dense, other = SVC(gamma=0.3, n_jobs=1), SVC(gamma=0.3, n_jobs=3)
    assert_identical(dense.fit(X, target > 0), other.fit(stored, target > 0))


def test_rows_must_be_equal_in_every_input():
    X, target = answers()
    X[:, 4] = np.random.default_rng(2).integers(2, size=ROWS)
    y = (target > 0) ^ (X[:, 4] > 0)
    model = SVC(kernel=RBF(0.3).on([0, 1, 2]) * Laplacian(1).on([4]))
    assert_certified(model.fit(X, y), X, y)


def test_strings():
    X, target = answers()
    words = ["".join("acgt"[int(v)] for v in row).rstrip("a") + "ca" for row in X]
    kernel = Spectrum(2) + 1
    ours = SVC(kernel=kernel, tol=1e-8).fit(words, target > 0)
    matrix = kernel(words)
    plain = SVC(kernel="precomputed", tol=1e-8).fit(matrix, target > 0)
    assert_allclose(ours.decision_function(words), plain.decision_function(matrix), atol=1e-5)


def test_a_search_scores_as_separate_fits_do():
    X, target = answers(3000)
    grid, y, cv = {"C": [0.1, 1, 10]}, target > 0, KFold(3)
    found = GridSearchCV(SVC(gamma=0.3, tol=1e-7), grid, cv=cv).fit(X, y)
    expected = [
        np.mean([svm.SVC(gamma=0.3, C=C).fit(X[a], y[a]).score(X[b], y[b]) for a, b in cv.split(X)])
        for C in grid["C"]
    ]
    assert_allclose(found.cv_results_["mean_test_score"], expected, atol=1e-3)


def test_leaving_out_one_copy_leaves_the_others_in():
    X, target = answers()
    y = target > 0
    found = cv_error(SVC(gamma=0.3, tol=1e-7), X, y, cv=LeaveOneOut()).predictions
    values = SVC(gamma=0.3).fit(X, y).decision_function(X)
    changed = np.flatnonzero(found != (values > 0))
    assert len(changed) > 0
    for row in [*changed[:4], *np.argsort(np.abs(values))[:4]]:
        model = svm.SVC(gamma=0.3, tol=1e-7).fit(np.delete(X, row, 0), np.delete(y, row))
        assert found[row] == model.predict(X[[row]])


def test_a_fold_forgets_the_rows_that_it_holds_out():
    """Folds start from the fit's gradient, unless a small tol has them solved exactly."""
    rng = np.random.default_rng(0)
    rows = rng.integers(500, size=ROWS)
    X, y = rng.normal(size=(500, 4))[rows], rng.integers(2, size=500)[rows]
    options = {"gamma": 2, "probability": True, "random_state": 0}
    loose, exact = (SVC(tol=tol, **options).fit(X, y) for tol in (1e-3, 1e-6))
    assert_allclose(loose.predict_proba(X), exact.predict_proba(X), atol=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_copies_do_not_crowd_other_rows_out_of_the_folds(seed):
    """Unless tol is small, folds train only on the rows that are nearest to the margin."""
    rng = np.random.default_rng(seed)
    distinct = rng.normal(size=(60, 4))
    X = distinct[rng.integers(60, size=ROWS)]
    y, options = X[:, 0] + X[:, 1] > 0, {"C": 10, "probability": True, "random_state": 0}
    loose, exact = (SVC(tol=tol, **options).fit(X, y) for tol in (1e-3, 1e-6))
    assert_allclose(loose.predict_proba(distinct), exact.predict_proba(distinct), atol=0.03)
