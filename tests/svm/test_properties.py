"""What must hold for any data, weights, C and kernel."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastsvm import SVC
from tests.oracles import assert_certified, assert_identical, audit, pair_values
from tests.samples import tasks

pytestmark = pytest.mark.numerical

VECTOR_KERNELS = ("rbf", "linear", "poly", "sigmoid")
CONVEX_KERNELS = ("rbf", "linear", "poly")


def assert_same_function(first, second, X, X_second=None):
    """For fits at tol=1e-9. The optimal w is unique, and a gap g leaves it within about sqrt(g)."""
    X_second = X if X_second is None else X_second
    assert first.certificate_.dual_objective == pytest.approx(
        second.certificate_.dual_objective, rel=1e-7
    )
    assert_allclose(pair_values(first, X), pair_values(second, X_second), atol=1e-4)


@given(tasks(), st.sampled_from([1e-1, 1e-3, 1e-7]))
def test_the_certificate_is_what_numpy_recomputes(task, tol):
    model = task.fit(tol=tol)
    whole = model.certificate_
    audits = audit(model, task.X, task.y, task.weights)
    assert (whole.converged, whole.status, model.fit_status_) == (True, "converged", 0)
    for part, expected in zip(whole.parts or [whole], audits, strict=True):
        assert expected.kkt_gap <= tol
        assert part.kkt_gap == pytest.approx(expected.kkt_gap, abs=1e-9)
        assert part.dual_objective == pytest.approx(expected.dual_objective, rel=1e-10)
        if model.kernel == "sigmoid":
            assert np.isnan(part.duality_gap)
        else:
            assert part.duality_gap == pytest.approx(expected.duality_gap, abs=1e-9)
            assert expected.duality_gap >= -1e-9
    assert whole.kkt_gap == pytest.approx(max(part.kkt_gap for part in audits), abs=1e-9)
    assert whole.dual_objective == pytest.approx(sum(part.dual_objective for part in audits))
    assert whole.n_iter == model.n_iter_.sum()


@given(tasks(CONVEX_KERNELS))
def test_the_duality_gap_closes_with_tol(task):
    model = task.fit(tol=1e-9)
    assert max(part.duality_gap for part in audit(model, task.X, task.y, task.weights)) < 1e-5


@given(tasks(), st.randoms())
def test_decision_values_match_numpy_and_ignore_their_neighbours(task, random):
    model = task.fit(decision_function_shape="ovo")
    values = model.decision_function(task.X)
    expected = pair_values(model, task.X)
    assert_allclose(values, -expected[:, 0] if values.ndim == 1 else expected, rtol=0, atol=1e-8)
    some = random.sample(range(len(task.X)), random.randint(1, 6))
    assert_array_equal(model.decision_function(task.X[some]), values[some])


@given(tasks(VECTOR_KERNELS), st.sampled_from([np.int32, np.int64]))
def test_sparse_equals_dense(task, index_type):
    X = sparse.csr_array(task.X)
    X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    from_dense, from_sparse = task.fit(), task.fit(X)
    assert_identical(from_dense, from_sparse)
    assert_array_equal(from_dense.decision_function(X), from_sparse.decision_function(task.X))


@given(tasks(CONVEX_KERNELS, whole_weights=True))
def test_weights_equal_repeats(task):
    repeats = np.repeat(np.arange(len(task.y)), task.weights.astype(int))
    weighted = task.fit(tol=1e-9)
    repeated = SVC(**task.params, tol=1e-9).fit(task.X[repeats], task.y[repeats])
    assert weighted.gamma_ == pytest.approx(repeated.gamma_, rel=1e-12)
    assert_same_function(weighted, repeated, task.X)


@given(tasks(["rbf"]), st.integers(0, 32), st.booleans())
def test_rbf_ignores_translation(task, power, as_csr):
    task.X = np.round(task.X * 2**16) / 2**16  # so that the move itself rounds nothing
    moved = task.X + 2.0**power * np.resize([1, -1, 0], task.X.shape[1])
    first = task.fit(gamma=0.7, tol=1e-9)
    second = task.fit(sparse.csr_array(moved) if as_csr else moved, gamma=0.7, tol=1e-9)
    assert_certified(second, moved, task.y, task.weights)
    assert_same_function(first, second, task.X, moved)
    assert_allclose(first.decision_function(task.X), second.decision_function(moved), atol=1e-4)


@given(tasks(), st.sampled_from([1e-3, 0.05, 1e6]), st.integers(2, 5))
def test_cache_size_and_threads_change_nothing(task, cache_size, n_jobs):
    assert_identical(task.fit(n_jobs=1), task.fit(cache_size=cache_size, n_jobs=n_jobs))


@given(tasks(CONVEX_KERNELS))
def test_shrinking_does_not_change_the_answer(task):
    assert_same_function(task.fit(tol=1e-9), task.fit(tol=1e-9, shrinking=False), task.X)
