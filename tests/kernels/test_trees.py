"""What holds for every kernel tree."""

import pickle

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from fastsvm import SVC, SVDD, SVR, NuSVR, OneClassSVM, kernels
from tests.kernels import trees
from tests.kernels.formulas import evaluate
from tests.oracles import assert_certified, assert_identical, outputs
from tests.samples import machine

pytestmark = pytest.mark.numerical
many = settings(max_examples=3 * settings.default.max_examples)


def assert_close(ours, theirs, scale):
    assert ours.dtype == np.float64
    assert_allclose(ours, theirs, rtol=1e-11, atol=1e-11 * max(1e-6, np.abs(scale).max()))


@many
@given(trees.samples)
def test_the_program_equals_numpy(sample):
    kernel = sample.kernel.fit(sample.X)
    assert_close(kernel(sample.X), sample.gram, sample.gram)
    assert_close(kernel(sample.others, sample.X), sample.cross, sample.gram)
    assert_close(kernel(sample.X, sample.others), sample.cross.T, sample.gram)


@many
@given(trees.samples)
def test_gram_matrices_are_symmetric_and_mercer_where_they_say_so(sample):
    K = sample.kernel(sample.X)
    if "Function" in repr(sample.kernel):
        assert_close(K, K.T, K)
    else:
        assert_array_equal(K, K.T)
    if sample.kernel.is_mercer:
        assert np.linalg.eigvalsh(K)[0] >= -1e-12 * len(K) * np.abs(K).max()
        assert kernels.check_mercer(sample.kernel, sample.X)


@given(trees.samples)
def test_diag_and_distance_follow_from_the_gram_matrix(sample):
    kernel, K = sample.kernel.fit(sample.X), sample.gram
    own, others = K.diagonal(), evaluate(kernel, sample.others, None, sample.X).diagonal()
    assert_close(kernel.diag(sample.X), own, K)
    assert_close(kernel.diag(sample.others), others, K)
    distances = kernel.distance(sample.X)
    assert_close(distances**2, np.maximum(own[:, None] + own - 2 * K, 0), K)
    assert not distances.diagonal().any()
    squares = np.maximum(others[:, None] + own - 2 * sample.cross, 0)
    assert_close(kernel.distance(sample.others, sample.X) ** 2, squares, np.append(own, others))


def targets(sample):
    return np.random.default_rng(0).permutation(len(sample.gram)) % 3


@many
@given(trees.samples, st.sampled_from([SVC, SVC, SVR, NuSVR, OneClassSVM, SVDD]), st.data())
def test_every_machine_meets_its_kkt_conditions(sample, make, data):
    C, tol = data.draw(st.sampled_from([0.1, 3, 100])), data.draw(st.sampled_from([1e-3, 1e-6]))
    assume(C * np.abs(sample.gram).max() < 1e5)
    model = machine(make, kernel=sample.kernel, C=C, tol=tol).fit(sample.X, targets(sample))
    assert_certified(model, sample.X, targets(sample))
    if make is SVR:
        dual = model.dual_coef_.toarray() if sparse.issparse(model.dual_coef_) else model.dual_coef_
        expected = sample.cross[:, model.support_] @ dual[0] + model.intercept_
        assert_allclose(model.predict(sample.others), expected, atol=tol / 10)


@given(trees.samples)
def test_threads_cache_container_and_neighbours_change_no_bit(sample):
    assume("Function" not in repr(sample.kernel) and np.abs(sample.gram).max() < 1e4)
    X, y = sample.X, targets(sample)
    first = SVC(kernel=sample.kernel, n_jobs=1, cache_size=1e-3).fit(X, y)
    second = SVC(kernel=sample.kernel, n_jobs=3).fit(X.toarray() if sparse.issparse(X) else X, y)
    assert_identical(first, second)
    assert_array_equal(outputs(first, sample.others)[3:4], outputs(first, sample.others[3:4]))


@given(trees.samples)
def test_kernels_print_pickle_and_clone_as_themselves(sample):
    kernel = sample.kernel.fit(sample.X)
    names = vars(kernels) | {"shifted_products": trees.shifted_products, "inf": np.inf}
    if "..." not in repr(kernel):
        assert eval(repr(kernel), names) == kernel
    restored, twin = pickle.loads(pickle.dumps(kernel)), clone(kernel)
    assert repr(restored) == repr(twin) == repr(kernel)
    assert_array_equal(restored(sample.others, sample.X), kernel(sample.others, sample.X))
    assert_array_equal(twin(sample.X), kernel(sample.X))
