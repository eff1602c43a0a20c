"""Users' own kernels."""

import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.gaussian_process import kernels as gaussian_process
from sklearn.metrics.pairwise import rbf_kernel

from fastsvm import SVC, SVDD
from fastsvm.kernels import RBF, Function, Linear, Pairwise, normalize
from tests.kernels.formulas import evaluate
from tests.oracles import assert_certified, kernel_matrix
from tests.samples import blobs


class Spy:
    def __init__(self):
        self.sizes, self.threads = [], set()

    def __call__(self, X, Y):
        self.sizes.append(len(X) * len(Y))
        self.threads.add(threading.get_ident())
        return kernel_matrix("rbf", X, Y, 0.5)


def jaccard(a, b):
    return len(a & b) / len(a | b)


def sets(count):
    rng = np.random.default_rng(0)
    return [{*rng.integers(9, size=4).tolist(), 9 + i % 2} for i in range(count)]


@pytest.mark.parametrize("rows", [300, 3000])
def test_a_function_is_asked_for_blocks_and_its_values_are_cached(rows):
    X, y = blobs(rows, classes=3)
    model = SVC(kernel=(spy := Spy()), C=30, probability=True, n_jobs=4).fit(X, y)
    model.predict(X[:5])
    assert max(spy.sizes) < min(rows**2 / 4, 300_000)
    assert sum(spy.sizes) < 2 * rows**2
    assert spy.threads == {threading.get_ident()}
    assert_certified(model, X, y)


def test_a_function_works_with_next_to_no_cache():
    X, y = blobs(700)
    first, second = (SVC(kernel=Spy(), cache_size=size).fit(X, y) for size in (0.05, None))
    assert_array_equal(first.dual_coef_, second.dual_coef_)
    assert first.certificate_.kernel_evaluations > second.certificate_.kernel_evaluations


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_bare_callable_gives_scikit_learns_model(container):
    X, y = blobs(200, classes=3)
    ours, theirs = (
        make(kernel=rbf_kernel, gamma=7, tol=1e-9).fit(container(X), y) for make in (SVC, svm.SVC)
    )
    assert_allclose(*(model.decision_function(container(X)) for model in (ours, theirs)), atol=1e-5)


def test_a_function_gets_integers_strings_and_missing_values_as_they_are():
    X, y = blobs(90)
    K, expected = rbf_kernel(X), SVC(gamma=0.25, tol=1e-9).fit(X, y).decision_function(X)
    for f, rows in [
        (lambda A, B: K[np.ix_(A[:, 0], B[:, 0])], np.arange(90)[:, None]),
        (lambda A, B: K[np.ix_([*map(int, A)], [*map(int, B)])], [str(i) for i in range(90)]),
        (lambda A, B: rbf_kernel(A[:, :4], B[:, :4]), np.c_[X, np.full(90, np.nan)]),
    ]:
        assert_allclose(
            SVC(kernel=f, tol=1e-9).fit(rows, y).decision_function(rows), expected, atol=1e-6
        )


def test_a_function_that_overwrites_its_arguments_harms_nothing():
    def careless(A, B):
        K = rbf_kernel(A, B)
        A[:], B[:] = 0, 0
        return K

    X, y = blobs()
    model = SVC(kernel=careless).fit(X, y)
    assert_array_equal(X, blobs()[0])
    assert_array_equal(model.predict(X), SVC(gamma=0.25).fit(X, y).predict(X))


@pytest.mark.parametrize("make", [SVC, SVDD])
def test_pairwise_takes_any_objects(make):
    X, y = sets(70), np.arange(70) % 2
    model = make(kernel=normalize(Pairwise(jaccard) + 1)).fit(X, y)
    assert_certified(model, X, y)
    assert model.support_vectors_[0] is X[model.support_[0]]
    assert model.predict([{9, 1}]).shape == (1,)


@pytest.mark.parametrize("item", [[1, 2], (1, 2), {1: 0, 2: 0}, np.array([1, 2]), "12"], ids=repr)
def test_pairwise_gets_a_lists_items_whole(item):
    assert_array_equal(
        Pairwise(lambda a, b: (a is item) + (b is item))([item, item]), np.full((2, 2), 2)
    )


def test_functions_join_compiled_kernels_on_one_list_of_lists():
    X = blobs(80)[0]
    kernel = Pairwise(np.dot) * RBF(0.2) + Function(rbf_kernel) + Function(lambda A, B: A @ B.T)
    assert_allclose(kernel(X[:9].tolist(), X.tolist()), evaluate(kernel, X[:9], X), atol=1e-12)


def test_a_function_is_called_with_its_arguments_in_order():
    X, kernel = blobs(300)[0], Function(lambda A, B: A[:, :1] - 2 * B[:, 0])
    assert_array_equal(kernel(X[:70], X), kernel.f(X[:70], X))
    assert_array_equal(kernel(X), kernel.f(X, X))


def test_an_indefinite_function_reaches_a_kkt_point_without_a_duality_gap():
    X, y = blobs()
    model = SVC(kernel=lambda A, B: -Linear().distance(A, B)).fit(X, y)
    assert_certified(model, X, y)
    assert np.isnan(model.certificate_.duality_gap)


def test_a_callable_with_parameters_is_cloned_and_can_be_searched():
    kernel = Function(gaussian_process.RBF(2.0))
    twin = clone(SVC(kernel=kernel)).set_params(kernel__f__length_scale=1.0)
    assert kernel.f.length_scale == 2
    assert_allclose(twin.kernel(X := blobs()[0]), RBF(0.5)(X), atol=1e-14)


def test_a_function_gets_float32_rows_as_float64():
    X, y = blobs(300)
    X = (X + 30).astype(np.float32)
    model = SVC(kernel=Function(rbf_kernel), C=100, tol=1e-6).fit(X, y)
    assert_certified(model, X.astype(float), y)


def test_what_a_function_gets_does_not_depend_on_the_rows_predicted_beside():
    def overlap(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    def same(A, B):
        assert A.dtype == object
        return A[:, None] == B

    tokens = [["a"], ["a", "b"], ["c", "d", "e"], ["c", "e"]]
    table = np.array([[1], [None], [2], [2]])
    for kernel, X in [
        (overlap, tokens),
        (Function(overlap), tokens),
        (Function(same).on(0), table),
    ]:
        model = SVC(kernel=kernel).fit(X, [0, 0, 1, 1])
        alone = [model.decision_function(X[row : row + 1])[0] for row in range(4)]
        assert_array_equal(alone, model.decision_function(X))


def test_a_frames_integers_stay_integers_beside_floats():
    frame = pd.DataFrame({"id": 2**60 + np.arange(3), "x": [0.5, 1, 2]})
    for same in (Function(lambda A, B: A == B.T), Pairwise(lambda a, b: a == b)):
        assert_allclose(
            (same.on("id") + Linear().on("x"))(frame), np.eye(3) + Linear()(frame[["x"]])
        )


def test_numpys_false_says_that_a_function_is_not_mercer():
    model = SVC(kernel=Function(rbf_kernel, is_mercer=np.False_)).fit(*blobs())
    assert np.isnan(model.certificate_.duality_gap)


def test_a_function_that_learns_from_its_arguments_is_refused():
    def centred(A, B):
        return (A - A.mean(axis=0)) @ (B - B.mean(axis=0)).T

    with pytest.raises(ValueError, match="depends on the rows beside them"):
        SVC(kernel=centred).fit(*blobs())


def test_a_derived_program_keeps_what_the_sample_showed_without_calling_again():
    calls = []

    def f(A, B):
        calls.append(len(A))
        return 1 - rbf_kernel(A, B)

    X = blobs(20)[0]
    program = Function(f)._program(X, 1)
    program.inspect()
    before = len(calls)
    steps, indefinite = program.plus_linear(X).steps
    assert (len(calls), indefinite) == (before, True)
    assert_allclose(steps["a"][0], 1 - rbf_kernel(X).min())
