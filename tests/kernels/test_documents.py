import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import KFold, cross_val_predict

from fastsvm import SVC
from fastsvm.kernels import RBF, TfidfCosine
from tests.kernels.formulas import as_array, evaluate, tfidf
from tests.oracles import assert_certified

WORDS = ["win", "FREE", "cash", "naïve", "meeting", "lunch", "at", "noon", "東京", "ok", "call"]


def messages(count, seed=0, words=WORDS):
    rng = np.random.default_rng(seed)
    return [", ".join(rng.choice(words, rng.integers(6))) for _ in range(count)]


def test_strings_and_counts_give_the_formula_with_the_training_rows_idf():
    X, others = messages(40), [*messages(9, 1, [*WORDS, "unseen"]), "", "only strangers"]
    expected = evaluate(TfidfCosine(), others, X)
    assert_allclose(TfidfCosine().fit(X)(others, X), expected, atol=1e-15)
    assert not expected[-2:].any()
    count = CountVectorizer().fit(X + others).transform
    for A, B in (count(others), count(X)), (count(others).toarray(), count(X).toarray().tolist()):
        assert_allclose(TfidfCosine().fit(B)(A, B), expected, atol=1e-15)


def test_hashed_counts_of_any_width():
    counts = CountVectorizer().fit_transform(messages(30))
    wide = sparse.csr_array(
        (counts.data, counts.indices * np.int64(2**35), counts.indptr), (30, 2**40)
    )
    assert_allclose(TfidfCosine()(wide), TfidfCosine()(counts), atol=1e-15)


def test_documents_that_are_all_empty_give_zeros():
    assert not TfidfCosine().fit(["", "a !"])(["some words", ""]).any()


def test_each_fold_learns_its_own_idf():
    X, y, kernel = as_array(messages(60)), np.arange(60) % 2, TfidfCosine().fit(["win win", "ok"])
    ours = cross_val_predict(
        SVC(kernel=kernel, tol=1e-9), X, y, cv=KFold(3), method="decision_function"
    )
    for train, test in KFold(3).split(X):
        model = SVC(kernel="precomputed", tol=1e-9).fit(tfidf(*[X[train]] * 3), y[train])
        assert_allclose(
            ours[test], model.decision_function(tfidf(X[test], *[X[train]] * 2)), atol=1e-6
        )


def test_weights_count_as_copies_in_the_idf():
    X, y = as_array([*messages(39), "rare word"]), np.arange(40) % 2
    weights = np.arange(40) % 3
    weighted = SVC(kernel=TfidfCosine(), tol=1e-10).fit(X, y, weights)
    repeated = SVC(kernel=TfidfCosine(), tol=1e-10).fit(X.repeat(weights), y.repeat(weights))
    assert_certified(repeated, X.repeat(weights), y.repeat(weights))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-7)


def test_one_object_in_two_places_learns_each_column():
    table, kernel = (
        np.array([messages(20), messages(20, 1, ["xx", "yy", "zz"])], object).T,
        TfidfCosine(),
    )
    both = (kernel.on(0) + kernel.on(1)).fit(table)
    assert_allclose(
        both(table), TfidfCosine()(table[:, 0]) + TfidfCosine()(table[:, 1]), atol=1e-15
    )


def test_a_fit_leaves_the_users_kernel_unfitted():
    X, kernel = messages(20), TfidfCosine()
    model = SVC(kernel=kernel).fit(X, np.arange(20) % 2)
    assert_allclose(model.kernel_(X[:3], X), kernel(X)[:3], atol=1e-15)
    with pytest.raises(NotFittedError, match="idf"):
        kernel(X[:3], X)


@pytest.mark.parametrize(
    ("training", "X", "cause"),
    [
        (np.eye(2), -np.eye(2), "Negative values"),
        (np.eye(2), np.eye(3), "counts 3 words, but the fit saw 2"),
        (np.eye(2), ["text"], "fitted on word counts"),
        (["some text"], np.eye(2), "one string a row"),
        (["some text"], ["text", np.nan], "float nan. It is row 1"),
    ],
)
def test_rows_unlike_the_training_rows_are_refused(training, X, cause):
    with pytest.raises(ValueError, match=cause):
        TfidfCosine().fit(training)(X)


def test_text_given_to_a_vector_kernel_is_refused():
    with pytest.raises(ValueError, match="could not convert string"):
        (TfidfCosine() + RBF())(messages(5))
