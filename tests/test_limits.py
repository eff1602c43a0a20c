"""Each stated limit lies above what users bring, and what is past it is refused at once."""

import copy
import pickle
import sys
import warnings

import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fastsvm import SVC, KernelNeighborsClassifier
from fastsvm.kernels import RBF, Linear, Mismatch, Spectrum, Subsequence, normalize
from fastsvm.model_selection import GridSearchCV
from tests.processes import run_python
from tests.samples import blobs

CAPPED = """
import resource, pytest
from scipy import sparse
from fastsvm import *
from fastsvm.kernels import *
from fastsvm.model_selection import *

X, y = blobs(40)
tall, labels = np.zeros((400_000, 1)), np.arange(400_000)
wide = sparse.csr_array((X[:, 0], (labels[:40], labels[:40] % 5 * 2**37)), (40, 2**40))
long = ["ACGT" * 25_001]
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
"""
REFUSALS = {
    "SVC().fit(tall, labels % 2001)": "limit is 2,000 classes",
    "GridSearchCV(SVC()).fit(tall, labels % 50_000)": "limit is 2,000 classes",
    "cv_error(NuSVC(), tall, labels % 30_000)": "limit is 2,000 classes",
    "KernelNeighborsClassifier().fit(tall, labels % 20_001)": "limit is 20,000 classes",
    "SVC().fit(tall.repeat(9, 0), labels.repeat(9) % 2000)": "2,000 classes needs",
    "separability(wide, y)": "features needs",
    "io.write_data('unused', wide, y)": "limit is 2,147,483,647",
    "cv_error(SVC(), X, y, cv=KFold(n_repeats=200_001))": "1,000,005 splits",
    "cv_error(SVR(), tall, labels, cv=LeavePOut(200_000))": r"e\+120409 splits",
    "cv_error(SVR(), tall, labels, cv=RepeatedSubsampling(900_000))": "900,000 splits needs",
    "GridSearchCV(SVC(), dict.fromkeys('abcdefg', range(1000))).fit(X, y)": "1,000,000 candidates",
    "GridSearchCV(SVC(), {'C': range(9999)}, cv=LeavePOut(3)).fit(X, y)": "20,000,000 fits",
    "k = RBF()\nfor _ in range(60): k = k + k": "limit is 50,000",
    "Subsequence()(long)": "is 100,000",
    "SVC(kernel=Subsequence()).fit(['ACGT', 'AAAA'], [0, 1]).predict(long)": "is 100,000",
    "Mismatch(20, m=4)(long)": "is 100,000",
    "Subsequence(90_000, decay=1)([long[0][:100_000]])": "letters needs",
    "Spectrum()(long * 10**5)": "letters needs",
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and limits memory")
def test_what_is_past_a_limit_is_refused_under_a_memory_cap():
    run_python(
        CAPPED
        + f"""
for call, words in {REFUSALS!r}.items():
    with pytest.raises((ValueError, MemoryError), match=words):
        exec(call)
"""
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and limits memory")
def test_sparse_rows_cost_their_entries_and_not_their_width():
    run_python(
        CAPPED
        + """
narrow = np.zeros((40, 5))
narrow[labels[:40], labels[:40] % 5] = X[:, 0]
for ours, theirs in [
    (RBF(), RBF()),
    (Cosine(), Cosine()),
    (RBF().on([2**37, 7, 0]), RBF().on([1, 0])),
    (RBF().on(slice(1, None)), RBF().on(slice(1, None))),
    (RBF().on(slice(2**36, None, 2)).on(slice(None, None, 2)), RBF().on(slice(1, None))),
]:
    np.testing.assert_allclose(ours(wide), theirs(narrow), atol=1e-12)
for make in SVC, NuSVC, SVR, NuSVR, SVDD, KernelRidge, KernelKMedoids, KernelNeighborsClassifier:
    np.testing.assert_allclose(
        *(make(kernel=RBF()).fit(rows, y).predict(rows) for rows in (wide, narrow)), atol=0.01
    )
grids = [GridSearchCV(SVC(), n_jobs=1).fit(rows, y).param_grid_ for rows in (wide, narrow)]
assert grids[0] == grids[1]
"""
    )


@pytest.mark.parametrize(
    "columns", [[3, 0, 3, 59], slice(None, None, -3), slice(7, 30, 2), slice(20, 21)]
)
def test_columns_of_very_sparse_rows_are_those_of_the_dense_ones(columns):
    X = sparse.random_array((12, 60), density=0.07, random_state=0, format="csr")
    some = X.toarray()[:, columns]
    assert_allclose(Linear().on(columns)(X), some @ some.T, atol=1e-15)


def test_a_thousand_classes_fit():
    y = np.arange(1000)
    X = np.column_stack(np.divmod(y, 32))
    assert_array_equal(SVC(kernel="linear").fit(X, y).predict(X[::99]), y[::99])
    many = np.arange(20_000)
    neighbour = KernelNeighborsClassifier(1).fit(many[:, None], many)
    assert neighbour.predict([[12345.2]]) == 12345


@pytest.mark.parametrize("appends", [True, False])
def test_a_sum_and_a_product_of_a_thousand_kernels_work_and_can_be_stored(appends):
    X, y = blobs(20, 1000)
    total, product = RBF().on(0), RBF(1e-3).on(0)
    for column in range(1, 1000):
        term, factor = RBF().on(column), RBF(1e-3).on(column)
        total = total + term if appends else term + total
        product = product * factor if appends else factor * product
    squares = (X[:, None] - X) ** 2
    assert_allclose(total(X), np.exp(-squares).sum(axis=2))
    assert_allclose(product(X), np.exp(-1e-3 * squares.sum(axis=2)))
    model = pickle.loads(pickle.dumps(SVC(kernel=total).fit(X, y)))
    assert_array_equal(model.predict(X), y)


def test_a_sum_of_thirty_terms_keeps_the_names_of_its_text():
    kernel = sum(RBF(gamma) for gamma in range(1, 31))
    assert kernel.get_params()["k1__" * 29 + "gamma"] == 1


def test_the_deepest_kernel_works_everywhere_and_a_deeper_one_is_refused():
    kernel, (X, y) = RBF(0.1), blobs(20)
    for _ in range(80):
        kernel = normalize(kernel)
    model = GridSearchCV(SVC(kernel=kernel), {"C": [1]}, cv=2).fit(X, y).best_estimator_
    expected = SVC(gamma=0.1).fit(X, y).decision_function(X)
    stored = skops.io.dumps(model)
    for twin in (
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model)),
        skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored)),
    ):
        assert_allclose(twin.decision_function(X), expected, atol=2e-3)
        assert repr(twin.kernel).count("normalize") == 80
    for deepen in lambda: 2 * clone(kernel), lambda: normalize(RBF()).set_params(kernel=kernel):
        with pytest.raises(ValueError, match="more than 80 deep"):
            deepen()


def test_a_kernel_cannot_hold_itself():
    kernel = RBF() + Linear()
    with pytest.raises(ValueError, match="part of itself"):
        kernel.set_params(k2=2 * kernel)
    assert kernel == RBF() + Linear()


def test_strings_of_a_million_letters_suit_the_kernels_with_a_feature_map():
    strings = ["AC" * 500_000, "A" * 1_000_000]
    assert_array_equal(Spectrum(1)(strings), [[5e11, 5e11], [5e11, 1e12]])
    assert_array_equal(Mismatch(1, m=0)(strings), Spectrum(1)(strings))
    assert Subsequence(1, decay=1)(["A" * 100_000], ["AC"]) == 100_000


def test_a_refused_change_leaves_the_kernel_as_it_was():
    deep, kernel = RBF(), normalize(2 * RBF())
    for _ in range(79):
        deep = normalize(deep)
    with pytest.raises(ValueError, match="more than 80 deep"):
        kernel.set_params(kernel__kernel=deep)
    assert kernel == normalize(2 * RBF())


def test_a_step_that_the_grid_replaces_sets_no_limit_on_classes():
    y, grid = np.arange(4200) % 2100, {"last": [KernelNeighborsClassifier(1)]}
    search = GridSearchCV(Pipeline([("last", SVC())]), grid, cv=2, n_jobs=1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of so many labels
        assert search.fit(y[:, None], y).best_score_ == 1
