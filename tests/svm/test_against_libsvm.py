"""The same models as LIBSVM, through scikit-learn and as a program."""

import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, svm
from sklearn.preprocessing import scale

import fastsvm
from bench import cases
from fastsvm import SVC
from tests.oracles import assert_certified, assert_identical, dense, kernel_matrix, outputs

pytestmark = pytest.mark.numerical


ATTRIBUTES = [
    "support_",
    "support_vectors_",
    "n_support_",
    "classes_",
    "class_weight_",
    "dual_coef_",
    "intercept_",
    "coef_",
    "offset_",
    "shape_fit_",
    "fit_status_",
    "n_features_in_",
]


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid", "precomputed"])
@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.sweep
def test_every_attribute_and_output_on_bundled_data(name, load, kernel):
    X, y = load(return_X_y=True)
    X = scale(X) + (name == "OneClassSVM")  # about the origin, a linear kernel has no margin
    X = kernel_matrix("rbf", X, X, 0.1) if kernel == "precomputed" else X
    params = {"kernel": kernel, "tol": 1e-8, "coef0": 0.5}
    params |= {"class_weight": {0: 2}} if name == "SVC" else {}
    if kernel == "sigmoid":
        params |= {"gamma": 0.001, "coef0": -0.5}  # nearly convex, so there is one answer
    ours, theirs = (getattr(library, name)(**params).fit(X, y) for library in (fastsvm, svm))

    assert_certified(ours, X, y)  # so what differs is LIBSVM's rounding of the kernel to float32
    for attribute in ATTRIBUTES:
        assert hasattr(ours, attribute) == hasattr(theirs, attribute)
        if hasattr(theirs, attribute):
            expected = np.asarray(getattr(theirs, attribute))
            atol = 5e-3 * max(1, np.abs(expected).max(initial=0)) * (expected.dtype == float)
            assert_allclose(np.asarray(getattr(ours, attribute)), expected, atol=atol, strict=True)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    X = X + 0.1 * (kernel != "precomputed")
    if name.endswith("SVC"):
        assert_array_equal(ours.predict(X), theirs.predict(X))
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
        ours.decision_function_shape = theirs.decision_function_shape = "ovo"
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=3e-4, rtol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("case", "name", "params"),
    [
        ("magic", "NuSVC", {"nu": 0.4}),
        ("usps", "NuSVC", {"nu": 0.1, "decision_function_shape": "ovo"}),
        ("cadata", "SVR", {"C": 10}),
        ("abalone", "SVR", {"kernel": "linear"}),
        ("abalone", "NuSVR", {"C": 10}),
        ("a9a", "NuSVR", {}),
        ("shuttle-one-class", "OneClassSVM", {"nu": 0.1}),
        ("a9a-linear", "SVC", {"kernel": "linear"}),
    ],
)
@pytest.mark.sweep
def test_each_machine_on_real_data_at_a_tight_tol(data_folder, case, name, params):
    X, y, X_test, _ = cases.load(case, data_folder, rows=1500)
    ours, theirs = (
        getattr(library, name)(**params, tol=1e-7).fit(X, y) for library in (fastsvm, svm)
    )
    assert_certified(ours, X, y)
    assert_allclose(outputs(ours, X_test[:500]), outputs(theirs, X_test[:500]), atol=1e-3)


def test_sparse_input_gives_scikit_learns_sparse_attributes():
    X, y = datasets.load_wine(return_X_y=True)
    X = sparse.csr_matrix(scale(X))
    ours, theirs = (make(kernel="linear", tol=1e-8).fit(X, y) for make in (SVC, svm.SVC))
    for name in "support_vectors_", "dual_coef_", "coef_":
        assert type(getattr(ours, name)) is type(getattr(theirs, name))
        assert_allclose(dense(getattr(ours, name)), dense(getattr(theirs, name)), atol=1e-4)


@pytest.mark.parametrize(
    "name",
    ["spambase", "magic", "letter", "shuttle", "ijcnn1", "covtype-50k", "usps", "w8a", "news20"],
)
@pytest.mark.sweep(most=4)
def test_real_data(data_folder, name):
    X, y, X_test, _ = cases.load(name, data_folder, rows=600 if name == "news20" else 2500)
    X_test = X_test[:500]
    params = cases.CASES[name].params | {"decision_function_shape": "ovo"}
    ours, theirs = SVC(**params).fit(X, y), svm.SVC(**params, tol=1e-6).fit(X, y)
    assert_certified(ours, X, y)
    assert_allclose(ours.decision_function(X_test), theirs.decision_function(X_test), atol=0.02)
    assert np.mean(ours.predict(X_test) == theirs.predict(X_test)) >= 0.998


def test_a_large_fit_is_certified_and_the_same_on_any_number_of_threads(data_folder):
    X, y, _, _ = cases.load("magic", data_folder, rows=9000)
    models = [SVC(C=100, gamma=0.1, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3)]
    assert_certified(models[0], X, y)
    assert_identical(*models)


@pytest.mark.parametrize("file", ["heart_scale", "svmguide1", "svmguide3"])
def test_the_objective_and_intercept_of_svm_train(data_folder, libsvm, file):
    path = shutil.copy(data_folder / "libsvm" / file, "train")
    printed = libsvm("svm-train -c 2 -g 0.01 -e 1e-6 train")
    objective, rho = map(float, re.search(r"obj = (\S+), rho = (\S+)", printed).groups())
    model = SVC(C=2, gamma=0.01, tol=1e-6).fit(*datasets.load_svmlight_file(path))
    assert model.certificate_.dual_objective == pytest.approx(-objective, rel=1e-6)
    assert abs(model.intercept_[0]) == pytest.approx(abs(rho), abs=1e-3)
