"""Kernel objects in the machines."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import SVC, SVR, NotSeparableError, kernels, separability
from fastsvm.kernels import (
    RBF,
    ChiSquared,
    Cosine,
    Function,
    Laplacian,
    Linear,
    Mismatch,
    Pairwise,
    Polynomial,
    Sigmoid,
    Spectrum,
    Subsequence,
    TfidfCosine,
    exp,
    normalize,
)
from tests.kernels.formulas import evaluate
from tests.kernels.test_strings import dna
from tests.oracles import assert_certified, assert_identical, outputs
from tests.samples import MACHINES, blobs, machine


def shared_letters(a, b):
    return len(set(a[:3]) & set(b[:3]))


ON_STRINGS = [
    normalize(Mismatch(3) + Subsequence(2)),
    Spectrum(3),
    Pairwise(shared_letters) + Spectrum(4),
]


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("rbf", RBF(0.3)),
        ("poly", Polynomial(gamma=0.3, coef0=0)),
        ("sigmoid", Sigmoid(0.3)),
        ("linear", Linear()),
    ],
)
def test_a_name_stands_for_an_object(name, kernel):
    X, y = blobs(classes=3)
    named, given = SVC(kernel=name, gamma=0.3).fit(X, y), SVC(kernel=kernel).fit(X, y)
    assert_identical(named, given)
    assert named.kernel_ == given.kernel_ == kernel
    assert given.kernel_ is not kernel
    assert given.gamma_ == (0 if name == "linear" else 0.3)
    assert hasattr(given, "coef_") == (name == "linear")


@pytest.mark.parametrize("option", [{"gamma": 0.5}, {"gamma": "auto"}, {"degree": 2}, {"coef0": 1}])
def test_an_option_that_would_do_nothing_is_refused(option):
    with pytest.raises(ValueError, match=f"no effect.*kernel__{next(iter(option))}"):
        SVC(kernel=RBF(), **option).fit(*blobs())


@pytest.mark.parametrize("kernel", ON_STRINGS, ids=repr)
@pytest.mark.parametrize("make", MACHINES)
def test_every_machine_takes_strings_with_weights_probabilities_and_warm_starts(make, kernel):
    X, y, weights = dna(50, 9), np.arange(50) % 3, np.arange(50) % 4
    model = machine(make, kernel=kernel, probability=True, warm_start=True).fit(X[:30], y[:30])
    assert_certified(model.fit(X, y, weights), X, y, weights)
    assert_array_equal(outputs(pickle.loads(pickle.dumps(model)), X), outputs(model, X))


@pytest.mark.parametrize("kernel", ON_STRINGS, ids=repr)
def test_hard_margins_and_separability_of_strings(kernel):
    X, y = dna(30, 12), np.arange(30) % 2
    model = SVC(C=np.inf, kernel=kernel, tol=1e-6).fit(X, y)
    assert_certified(model, X, y)
    assert separability(X, y, kernel=kernel).margin == pytest.approx(model.margin_, 1e-4)
    assert not separability([*X, X[0]], [*y, 1], kernel=kernel)
    with pytest.raises(NotSeparableError):
        model.fit([*X, X[0]], [*y, 1])


@pytest.mark.parametrize(
    "kernel", [Polynomial(2) + Cosine(), Function(Linear()), RBF(0.1) + Linear()], ids=repr
)
def test_direct_steps_take_any_kernel(kernel):
    X, y = blobs(400, 3)
    model = SVC(kernel=kernel, C=1e6, max_iter=2_000_000).fit(X, y)
    assert_certified(model, X, y)


@pytest.mark.parametrize(
    ("kernel", "X"),
    [
        (Spectrum(), dna(9, 5)),
        (Mismatch(2), dna(9, 5)),
        (TfidfCosine(), dna(9, 5)),
        (normalize(Pairwise(shared_letters)), dna(9, 5)),
        (kernels.WeightedDegree(), dna(9, 5)),
        (kernels.Gaussian(np.eye(4)) + Cosine().on([0]), blobs(9)[0]),
        (TfidfCosine() + ChiSquared(), np.eye(9)),
    ],
)
def test_a_model_without_support_vectors_predicts_a_constant(kernel, X):
    model = SVR(kernel=kernel, epsilon=99).fit(X, np.arange(9))
    assert not len(model.support_)
    assert_allclose(model.predict(X), 4)


def test_a_large_composed_fit_is_certified_in_float32():
    X, y = blobs(2500, 6)
    model = SVC(kernel=RBF(0.2) + 0.5 * Polynomial(2, gamma=0.1) * Laplacian(0.1)).fit(X + 2, y)
    assert_certified(model, X + 2, y)
    expected = evaluate(model.kernel, X[:9], X[model.support_] + 2) @ model.dual_coef_[0]
    assert_allclose(model.decision_function(X[:9]), expected + model.intercept_, atol=1e-10)


def test_a_stored_kernel_names_only_its_public_module():
    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            assert module == "fastsvm.kernels" or module.startswith("numpy")
            return super().find_class(module, name)

    kernel = exp(normalize(2 * TfidfCosine() * Mismatch() + 1) ** 2).on(0) + Spectrum()
    kernel.fit([["some text"], ["more"]])
    assert Spy(io.BytesIO(pickle.dumps(kernel))).load() == kernel


@parametrize_with_checks(
    [
        SVC(kernel=RBF(0.1) + normalize(Polynomial(2)), tol=1e-10),
        SVR(kernel=ChiSquared(), tol=1e-10),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_fitted_kernel_that_is_changed_predicts_as_its_stored_copy():
    X, y = blobs()
    model = SVC(kernel=RBF(0.1) + Linear()).fit(X, y)
    before = model.decision_function(X)
    model.kernel_.set_params(k1__gamma=3)
    assert_array_equal(outputs(model, X), outputs(pickle.loads(pickle.dumps(model)), X))
    assert not np.allclose(model.decision_function(X), before)


def test_weights_that_add_up_to_1_keep_the_idf():
    X, y = ["red fox", "red hen", "red red cow", "old fox", "tan hen", "an owl"], [0, 1] * 3
    plain, shares = (SVC(kernel=TfidfCosine()).fit(X, y, weight) for weight in (1, 1 / 6))
    assert_array_equal(plain.kernel_(X, X), shares.kernel_(X, X))


def test_string_kernels_that_could_only_give_0_are_refused():
    with pytest.raises(ValueError, match="Case counts"):
        SVC(kernel=Mismatch(alphabet="ACGT")).fit(["acgtac", "ggctaa"], [0, 1])
    with pytest.raises(ValueError, match="underflow"):
        Subsequence(52, decay=0.001)


def test_long_new_strings_get_the_same_values_in_any_batch():
    model, X = SVC(kernel=Spectrum()).fit(dna(20, 9), np.arange(20) % 2), dna(5, 120_000)
    assert_array_equal(model.decision_function(X), [model.decision_function([x])[0] for x in X])
