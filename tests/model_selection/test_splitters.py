import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn import model_selection as theirs

from fastsvm import SVC
from fastsvm.model_selection import Holdout, KFold, LeaveOneOut, LeavePOut, RepeatedSubsampling
from tests.samples import blobs


@st.composite
def tables(draw):
    """Labels, of which each has at least 8 rows, and uneven groups or None."""
    rng = np.random.default_rng(draw(st.integers(0, 2**31)))
    y = rng.permutation(np.repeat([0, 1, 2], [draw(st.integers(8, 60)) for _ in range(3)]))
    groups = np.append(
        np.arange(6), (rng.random(len(y) - 6) ** 3 * draw(st.integers(1, 40))).astype(int)
    )
    return y, draw(st.sampled_from([None, groups, groups.astype(str)]))


def checked_tests(splitter, y, groups):
    splits = list(splitter.split(y[:, None], y, groups))
    assert len(splits) == splitter.get_n_splits(y[:, None], y, groups)
    for (train, test), again in zip(splits, splitter.split(y[:, None], y, groups), strict=True):
        assert min(len(train), len(test)) > 0
        assert_array_equal(np.sort(np.append(train, test)), np.arange(len(y)))
        assert groups is None or not set(groups[train]) & set(groups[test])
        assert_array_equal(test, again[1])
    return [test for _, test in splits]


@given(tables(), st.integers(2, 6), st.booleans(), st.integers(1, 3), st.integers(0, 99))
def test_k_folds_partition_the_rows_evenly(table, parts, stratify, repeats, seed):
    (y, groups), splitter = (
        table,
        KFold(parts, stratify=stratify, n_repeats=repeats, random_state=seed),
    )
    tests = checked_tests(splitter, y, groups)
    largest = 1 if groups is None else np.unique(groups, return_counts=True)[1].max()
    for first in range(0, len(tests), parts):
        own = tests[first : first + parts]
        assert_array_equal(np.sort(np.concatenate(own)), np.arange(len(y)))
        if groups is None or not stratify:
            assert np.ptp([len(test) for test in own]) <= largest
        if stratify:
            counts = [np.bincount(y[test], minlength=3) for test in own]
            assert np.ptp(counts, axis=0).max() <= largest


@given(tables(), st.sampled_from([0.2, 0.5, 0.7, 5]), st.booleans(), st.integers(0, 99))
def test_subsamples_have_their_size(table, size, stratify, seed):
    (y, groups), options = table, {"test_size": size, "stratify": stratify, "random_state": seed}
    tests = checked_tests(RepeatedSubsampling(3, **options), y, groups)
    assert_array_equal(checked_tests(Holdout(**options), y, groups), tests[:1])
    wanted = size if size > 1 else math.ceil(size * len(y))
    largest = 0 if groups is None else np.unique(groups, return_counts=True)[1].max()
    for test in tests:
        assert abs(len(test) - wanted) <= largest * (1 + stratify)
        shares = np.bincount(y) * wanted / len(y)
        assert (
            not stratify or np.abs(np.bincount(y[test], minlength=3) - shares).max() <= 1 + largest
        )


def test_stratified_groups_of_one_class_each_are_dealt_by_class():
    groups = np.arange(120) // 4
    y = (groups % 6 == 0) * 1
    for test in checked_tests(KFold(stratify=True), y, groups):
        assert np.bincount(y[test]).tolist() == [20, 4]
    assert np.bincount(y[checked_tests(Holdout(0.2, stratify=True), y, groups)[0]]).tolist() == [
        20,
        4,
    ]


@given(st.integers(1, 3), st.integers(4, 8), st.booleans())
def test_leaving_out_gives_every_set_once(p, units, grouped):
    groups = np.arange(3 * units) % units if grouped else None
    tests = checked_tests(
        LeavePOut(p) if p > 1 else LeaveOneOut(), np.zeros(units * (1 + 2 * grouped)), groups
    )
    assert len({tuple(test) for test in tests}) == len(tests) == math.comb(units, p)
    assert {len(test) for test in tests} == {p * (1 + 2 * grouped)}


def test_seeds_and_repeats_differ_and_unshuffled_folds_are_scikit_learns():
    X, y = blobs(60)
    tests = [
        tuple(test) for seed in (0, 1) for _, test in KFold(n_repeats=2, random_state=seed).split(X)
    ]
    assert len(set(tests)) == 20
    for stratify, make in (False, theirs.KFold), (True, theirs.StratifiedKFold):
        ours = KFold(shuffle=False, stratify=stratify)
        assert_array_equal(*([test for _, test in cv.split(X, y)] for cv in (ours, make())))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "splitter", [KFold(3), Holdout(), RepeatedSubsampling(2), LeavePOut(2), LeaveOneOut()], ids=repr
)
def test_scikit_learn_passes_them_groups(splitter, routing):
    (X, y), groups = blobs(60), np.arange(60) % 4
    options = {"params": {"groups": groups}} if routing else {"groups": groups}
    with config_context(enable_metadata_routing=routing):
        found = theirs.cross_validate(SVC(), X, y, cv=splitter, return_indices=True, **options)
    assert all(
        len(test) % 15 == 0 == len(set(groups[test])) - len(test) // 15
        for test in found["indices"]["test"]
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda X: KFold(1), "from 2 up"),
        (lambda X: KFold(n_repeats=2, shuffle=False), "shuffle=True"),
        (lambda X: KFold(7).split(X), "at least 7 rows, but there are 6"),
        (lambda X: KFold(3).split(X, None, [0, 1] * 3), "at least 3 groups, but there are 2"),
        (lambda X: KFold(2, stratify=True).split(X), "needs y"),
        (lambda X: KFold(2, stratify=True).split(X, X[:, 0]), "class labels"),
        (lambda X: KFold(2).split(X, None, [0, 1]), "inconsistent"),
        (lambda X: KFold(2).split(X, None, [0, 1, 2, 3, 4, np.nan]), "NaN"),
        (lambda X: Holdout(1.5), "test_size"),
        (lambda X: Holdout(6).split(X), "none of the 6 rows"),
        (lambda X: Holdout().split(X, None, [0] * 6), "at least 2 groups"),
        (lambda X: LeavePOut(6).split(X), "at least 7 rows"),
        (lambda X: LeaveOneOut().get_n_splits(), "X must be given"),
    ],
)
def test_impossible_requests(call, cause):
    with pytest.raises(ValueError, match=cause):
        list(call(blobs(6)[0]))
