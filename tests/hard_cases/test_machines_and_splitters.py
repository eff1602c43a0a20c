"""Low ranks, copies of rows, uneven groups, sorted classes, and too many splits."""

import math
from itertools import islice, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as theirs

from fastsvm import SVC, SVR, KernelKMedoids, KernelNeighborsClassifier, KernelPCA, KernelRidge
from fastsvm.kernels import MercerFeatures
from fastsvm.model_selection import (
    GridSearchCV,
    Holdout,
    KFold,
    LeaveOneOut,
    LeavePOut,
    RepeatedSubsampling,
    cv_error,
)
from tests.hard_cases.estimators import CLASSIFIERS, REGRESSORS, build, each, fit_right
from tests.oracles import kernel_matrix
from tests.samples import blobs


@pytest.mark.parametrize("solver", ["dense", "arpack", "randomized"])
@pytest.mark.parametrize(
    ("kernel", "X", "rank"),
    [
        ("linear", blobs(40, 2)[0], 2),
        ("rbf", np.tile(blobs(3)[0], (9, 1)), 2),
        ("rbf", np.full((30, 2), 0.1), 0),
        ("linear", np.zeros((30, 2)), 0),
        ("precomputed", -np.eye(30), 0),
    ],
)
def test_components_beyond_the_rank_are_zeros_or_dropped(kernel, X, rank, solver):
    model = KernelPCA(6, kernel=kernel, eigen_solver=solver)
    found = model.fit_transform(X)
    assert_array_equal(found.any(axis=0), np.arange(6) < rank)
    assert_allclose(model.transform(X), found, atol=1e-12)
    for change in ({"remove_zero_eig": True}, {"remove_zero_eig": False, "n_components": None}):
        assert model.set_params(**change).fit(X).transform(X).shape == (len(X), rank)


def test_an_indefinite_kernel_and_more_components_than_rows():
    model = KernelPCA(99, kernel="sigmoid", gamma=2)
    found = model.fit_transform(X := blobs(30)[0])
    assert found.shape == (30, 30)
    assert 0 < np.count_nonzero(model.eigenvalues_) < 25
    assert_allclose(model.transform(X), found, atol=1e-9)


@pytest.mark.parametrize("solver", ["dense", "arpack"])
@pytest.mark.parametrize(
    ("kernel", "X"),
    [("linear", blobs(40, 2)[0]), ("rbf", np.ones((40, 2))), ("sigmoid", blobs(40, 2)[0] * 9)],
)
def test_components_beyond_the_rank_have_a_finite_inverse_and_finite_new_rows(kernel, X, solver):
    params = {"kernel": kernel, "n_components": 30, "eigen_solver": solver}
    model = fit_right(KernelPCA, X, None, fit_inverse_transform=True, **params)
    assert not model.eigenvalues_[-1]
    assert np.isfinite(model.inverse_transform(model.transform(X + 1))).all()


@pytest.mark.parametrize(
    ("kernel", "X", "rank"),
    [
        ("linear", blobs(40, 2)[0], 2),
        ("rbf", np.tile(blobs(3)[0], (9, 1)), 3),
        ("rbf", np.full((30, 2), 0.1), 1),
        ("linear", np.zeros((30, 2)), 0),
    ],
)
def test_mercer_features_beyond_the_rank_are_dropped(kernel, X, rank):
    features = fit_right(MercerFeatures, X, None, kernel=kernel, n_components=99).transform(X + 1)
    assert features.shape == (len(X), rank)
    assert np.isfinite(features).all()


@pytest.mark.parametrize("distinct", [1, 3])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "precomputed"])
@pytest.mark.parametrize("weights", [None, np.arange(120) % 7])
def test_more_clusters_than_distinct_rows(distinct, kernel, weights):
    X = np.resize(blobs(distinct)[0], (120, 4))
    X = kernel_matrix("rbf", X, X) if kernel == "precomputed" else X
    model = KernelKMedoids(5, kernel=kernel).fit(X, sample_weight=weights)
    assert len(set(model.medoid_indices_)) == len(set(model.labels_)) == 5
    assert model.inertia_ == 0
    assert_array_equal(X[model.medoid_indices_[model.labels_]], X)


def test_as_many_clusters_as_rows_that_are_all_alike():
    model = KernelKMedoids(9).fit(np.ones((9, 2)))
    assert model.medoid_indices_.tolist() == model.labels_.tolist() == [*range(9)]


UNEVEN = {
    "one huge": [500, 1, 1, 1, 1],
    "halving": [256, 128, 64, 32, 16, 8, 4, 2, 1],
    "two huge": [1, 200, 1, 200, 1, 1],
}


@pytest.mark.parametrize("sizes", UNEVEN)
@pytest.mark.parametrize("labels", ["mixed", "by group", "rare"])
@pytest.mark.filterwarnings("ignore:.*stratify:UserWarning")  # no split could keep every class
def test_uneven_groups_leave_no_side_empty_and_are_never_divided(labels, sizes):
    groups = np.repeat(np.arange(len(UNEVEN[sizes])), UNEVEN[sizes])
    rows = np.arange(len(groups))
    y = {"mixed": rows % 3, "by group": groups % 2, "rare": rows >= len(rows) - 2}[labels]
    for stratify, seed in product([False, True], range(3)):
        options = {"stratify": stratify, "random_state": seed}
        folds = [KFold(5, **options), KFold(5, shuffle=False, stratify=stratify), LeaveOneOut()]
        parts = [Holdout(0.01, **options), RepeatedSubsampling(4, test_size=0.99, **options)]
        for cv in *folds, *parts, LeavePOut(4):
            splits = list(cv.split(rows, y, groups))
            assert len(splits) == cv.get_n_splits(rows, y, groups)
            for train, test in splits:
                assert min(len(train), len(test)) > 0
                assert not set(groups[train]) & set(groups[test])
                assert_array_equal(np.sort(np.append(train, test)), rows)
            if any(cv is fold for fold in folds):
                assert_array_equal(np.sort(np.concatenate([test for _, test in splits])), rows)


@pytest.mark.parametrize(
    "name", [np.asarray, lambda groups: [f"id {n}" for n in groups]], ids=["numbers", "names"]
)
@each(CLASSIFIERS + REGRESSORS)
def test_groups_with_an_integer_cv_never_leak(make, name):
    """Each group is six copies of a row with a label of noise, which only a leak can predict."""
    groups = np.random.default_rng(0).permutation(np.arange(120) // 6)
    X, y = blobs(20)[0][groups], groups % 2
    model = build(make, gamma=100, C=10, n_neighbors=1, alpha=0.1)
    assert cv_error(model, X, y, cv=4).error < 0.05
    assert cv_error(model, X, y, cv=4, groups=name(groups)).error > 0.2
    search = GridSearchCV(model, {}, cv=4, scoring="neg_mean_squared_error", refit=False)
    assert search.fit(X, y).best_score_ > -0.05
    assert search.fit(X, y, groups=name(groups)).best_score_ < -0.2


def sorted_classes():
    return blobs(60)[0], np.repeat(["a", "b", "c"], 20)


def test_plain_folds_of_sorted_classes_get_a_warning():
    with pytest.warns(UserWarning, match="class 'a'.*stratify"):
        list(KFold(3, shuffle=False).split(*sorted_classes()))


@pytest.mark.parametrize("cv", [KFold(3, shuffle=False), theirs.KFold(3)], ids=["ours", "theirs"])
@each(CLASSIFIERS)
def test_validation_on_plain_folds_of_sorted_classes_warns_once(make, cv):
    with pytest.warns(UserWarning, match="stratify") as caught:
        assert cv_error(make(), *sorted_classes(), cv=cv).error == 1
    assert len(caught) == 1
    with pytest.warns(UserWarning, match="stratify") as caught:
        assert GridSearchCV(make(), {}, cv=cv).fit(*sorted_classes()).best_score_ == 0
    assert len(caught) == 1


def test_two_sorted_classes_get_the_warning_before_the_error():
    X, y = blobs(40)[0], np.repeat([0, 1], 20)
    with pytest.warns(UserWarning, match="stratify"), pytest.raises(ValueError, match="class"):
        cv_error(SVC(), X, y, cv=KFold(2, shuffle=False))


@pytest.mark.parametrize(("rows", "p", "size"), [(200, 50, 1), (600, 50, 3)])
def test_astronomically_many_splits_are_counted_yielded_lazily_and_not_run(rows, p, size):
    (X, y), splitter, count = blobs(rows), LeavePOut(p), math.comb(rows // size, p)
    groups = np.arange(rows) // size if size > 1 else None
    assert splitter.get_n_splits(X, y, groups) == count
    assert [len(test) for _, test in islice(splitter.split(X, None, groups), 3)] == [p * size] * 3
    for make in SVC, SVR, KernelNeighborsClassifier, KernelRidge:
        with pytest.raises(ValueError, match=f"{count:,} splits"):
            cv_error(make(), X, y, cv=splitter, groups=groups)
        with pytest.raises(ValueError, match=f"{count:,} splits"):
            GridSearchCV(make(), cv=splitter).fit(X, y, groups=groups)


def test_a_count_of_splits_that_is_too_long_to_print_is_exact_and_refused_in_round_figures():
    (X, y), splitter = blobs(20_000), LeavePOut(10_000)
    assert splitter.get_n_splits(X) == math.comb(20_000, 10_000)
    with pytest.raises(ValueError, match=r"2\.2456\d*e\+6018 splits"):
        cv_error(SVC(), X, y, cv=splitter)
