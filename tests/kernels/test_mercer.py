import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import SVC
from fastsvm.kernels import (
    RBF,
    Linear,
    MercerFeatures,
    Polynomial,
    Sigmoid,
    Spectrum,
    TfidfCosine,
    check_mercer,
)
from tests.kernels.formulas import evaluate
from tests.samples import blobs


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_the_verdict_does_not_depend_on_the_scale(scale):
    X = blobs(200)[0]
    good = check_mercer(scale * Linear(), X)
    assert (good.is_symmetric, good.is_psd, good.witness) == (True, True, None)
    bad, K = check_mercer(scale * Sigmoid(), X), scale * evaluate(Sigmoid(), X)
    assert (bool(bad), bad.is_symmetric, bad.is_psd) == (False, True, False)
    assert_allclose([bad.witness @ K @ bad.witness, bad.min_eigenvalue], np.linalg.eigvalsh(K)[0])


def test_a_faint_fault_is_found_and_rounding_is_not_one():
    X = blobs(200)[0]
    assert not check_mercer(lambda A, B: A @ B.T - 1e-11, X)
    assert check_mercer(Polynomial(4), 300 * X)
    assert check_mercer(RBF(1e-9), X)


@pytest.mark.parametrize("scale", [1e-5, 1, 1e5])  # large float32 values are all whole numbers
def test_float32s_rounding_is_no_failure(scale):
    X = scale * np.random.default_rng(0).uniform(1, 2, (200, 3))
    assert check_mercer("precomputed", (X @ X.T).astype(np.float32))


def test_asymmetry_is_reported():
    result = check_mercer(lambda A, B: A @ B.T + 1e-6 * (A[:, :1] - B[:, 0]), blobs()[0])
    assert (bool(result), result.is_symmetric, result.is_psd) == (False, False, True)


@pytest.mark.parametrize("kernel", [RBF(0.5), Polynomial(2), RBF(1e-3) + Linear()], ids=repr)
def test_features_multiply_to_the_kernel_for_new_rows_too(kernel):
    X, others = np.split(blobs(150)[0], [100])
    model = MercerFeatures(kernel)
    features = model.fit_transform(X)
    assert_allclose(features @ features.T, evaluate(kernel, X), atol=1e-9)
    assert_allclose(model.transform(X), features, atol=1e-7)
    assert_allclose(model.transform(others) @ features.T, evaluate(kernel, others, X), atol=1e-5)


def test_only_eigenvalues_above_zero_give_features():
    X = blobs(100, 2)[0]
    K = evaluate(Polynomial(2), X)
    for most, count in (None, 6), (50, 6), (2, 2):
        model = MercerFeatures(Polynomial(2), n_components=most).fit(X)
        assert_allclose(model.eigenvalues_, np.linalg.eigvalsh(K)[::-1][:count])
        assert model.transform(X[:3]).shape == (3, len(model.get_feature_names_out()))
    assert_allclose(
        MercerFeatures("precomputed", n_components=2).fit(K).transform(K), model.transform(X)
    )


def test_the_leading_feature_does_not_leak_into_the_smallest():
    leaks = []
    for seed in range(200):
        X = np.random.default_rng(seed).normal(size=(100, 3)) * [1e5, 10, 1]
        first, _, last = MercerFeatures(Linear()).fit(X).transform(X).T
        leaks.append(abs(first @ last) * np.linalg.norm(last) / np.linalg.norm(first) ** 3)
    assert np.mean(leaks) < np.finfo(float).eps / 12


def test_a_linear_machine_on_the_features_of_text_is_the_kernel_machine():
    X = ["".join(row) for row in np.random.default_rng(0).choice(list("ab c"), (70, 12))]
    y, kernel = np.arange(50) % 2, Spectrum(2) + TfidfCosine()
    pipeline = make_pipeline(MercerFeatures(kernel), SVC(kernel="linear", tol=1e-9)).fit(X[:50], y)
    expected = SVC(kernel=kernel, tol=1e-9).fit(X[:50], y).decision_function(X)
    assert_allclose(values := pipeline.decision_function(X), expected, atol=1e-6)
    assert_array_equal(pickle.loads(pickle.dumps(pipeline)).decision_function(X), values)


def test_an_indefinite_kernel_has_no_features():
    with pytest.raises(ValueError, match=r"Only a Mercer kernel.*eigenvalue -"):
        MercerFeatures(Sigmoid()).fit(blobs()[0])


@parametrize_with_checks([MercerFeatures(RBF(0.1) + Linear(), n_components=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_functions_own_rounding_is_no_failure():
    X = np.random.default_rng(0).normal(size=(200, 2))
    assert check_mercer(lambda A, B: rbf_kernel(A, B) + 1e-10 * np.sin(1e6 * A[:, :1] + B[:, 0]), X)
    assert check_mercer(lambda A, B: rbf_kernel(A, B).astype(np.float32), X)
    assert not check_mercer(lambda A, B: rbf_kernel(A, B) - 1e-8 * (A[:, :1] == B[:, 0]), X)
