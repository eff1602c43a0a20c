"""Many small classes, whose pairs share blocks of kernel values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from fastsvm import SVC, NuSVC
from fastsvm._core import pairs
from tests import oracles


def classes_of(sizes, features=100):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(size=(len(sizes), features))[y] / 2 + rng.normal(size=(len(y), features))
    return X * (rng.random(X.shape) < 0.7), y


# Several bands, a class too large for any in their midst, and both small pairs and larger ones.
UNEVEN = [1, 7, 60, 70, 3, 260, 64, 64, 2, 200, 28, 29, 11]


@pytest.mark.parametrize(
    "model",
    [SVC(), SVC(kernel="linear", C=100), SVC(kernel="poly", tol=1e-8), NuSVC(nu=0.005)],
    ids=repr,
)
def test_every_pair_is_certified_and_no_setting_changes_a_bit(model, monkeypatch):
    X, y = classes_of(UNEVEN)
    weights = np.where((y == 4) | (np.arange(len(y)) % 17 == 16), 0.0, 1.0)
    oracles.assert_certified(model.set_params(n_jobs=1).fit(X, y, weights), X, y, weights)
    monkeypatch.setattr(pairs, "BATCH_VARIABLES", 1000)
    other = type(model)(**model.get_params() | {"n_jobs": 3, "cache_size": 0.1})
    oracles.assert_identical(model, other.fit(sparse.csr_array(X), y, weights))


def test_small_classes_need_half_of_the_kernel_matrix():
    X, y = classes_of([5] * 120)
    evaluations = SVC().fit(X, y).certificate_.kernel_evaluations
    assert evaluations == (600**2 + 120 * 5**2) // 2


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_a_rows_outputs_are_the_same_alone_and_among_others(kernel):
    X, y = classes_of([60, 50, *[4] * 21], features=9)
    X = rbf_kernel(X) if kernel == "precomputed" else X
    model = SVC(kernel=kernel, probability=True, random_state=0).fit(X, y)
    for shape in "ovr", "ovo":
        model.set_params(decision_function_shape=shape)
        for output in model.predict, model.predict_proba, model.decision_function:
            together = output(X)
            for count in 1, 2, 3, 5, 9, 67:
                assert_array_equal(output(X[-count:]), together[-count:])
    assert_allclose(together, oracles.pair_values(model, X), atol=1e-12)


def test_a_sparse_models_coefficients_may_be_edited_or_pruned():
    X, y = classes_of([30, 40, 50], features=5)
    model = SVC(decision_function_shape="ovo").fit(sparse.csr_array(X), y)
    before = model.decision_function(X) - model.intercept_
    model.dual_coef_.data *= 2
    assert_allclose(model.decision_function(X) - model.intercept_, 2 * before, atol=1e-12)
    stored = model.dual_coef_.nnz
    model.dual_coef_.eliminate_zeros()
    assert model.dual_coef_.nnz < stored
    assert_allclose(model.decision_function(X) - model.intercept_, 2 * before, atol=1e-12)


def test_separable_pairs_with_huge_kernel_values_converge():
    """The start from a smaller C is too large by a factor that float64 cannot resolve."""
    X, y = np.random.default_rng(0).normal(size=(240, 5)) * 1e3 + 1e3, np.arange(240) % 8
    with pytest.warns(ConvergenceWarning):  # three pairs, with class 4 or 7, are not separable
        model = SVC(kernel="poly", gamma=1.0).fit(X, y)
    assert model.score(X, y) > 0.98
    kept = ~np.isin(y, (4, 7))
    assert model.fit(X[kept], y[kept]).certificate_.converged
    assert model.score(X[kept], y[kept]) == 1


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("classes", [2, 4, 150])
def test_scores_of_many_rows_at_once_are_those_of_each_alone(classes, kernel):
    X, y = np.random.default_rng(0).normal(size=(300, 5)), np.arange(300) % classes
    model = SVC(kernel=kernel).fit(X, y)
    for method in model.decision_function, model.predict:
        assert_array_equal(method(X[:75]), np.concatenate([method(row[None]) for row in X[:75]]))
