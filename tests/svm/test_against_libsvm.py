"""The same models as LIBSVM, through scikit-learn and as a program."""

import re
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, svm
from sklearn.preprocessing import scale

from bench import cases
from fastsvm import SVC
from tests.oracles import assert_certified, assert_identical, dense, kernel_matrix

pytestmark = pytest.mark.numerical


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid", "precomputed"])
@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
def test_every_attribute_and_output_on_bundled_data(load, kernel):
    X, y = load(return_X_y=True)
    X = scale(X)
    X = kernel_matrix("rbf", X, X, 0.1) if kernel == "precomputed" else X
    params = {"kernel": kernel, "tol": 1e-8, "coef0": 0.5, "class_weight": {0: 2}}
    if kernel == "sigmoid":
        params |= {"gamma": 0.005, "coef0": -0.5}  # nearly convex, so there is one answer
    ours, theirs = SVC(**params).fit(X, y), svm.SVC(**params).fit(X, y)

    for name in ("support_", "support_vectors_", "n_support_", "classes_", "class_weight_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True)
    for name in ("dual_coef_", "intercept_", *["coef_"] * (kernel == "linear")):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3, strict=True)
    for name in ("shape_fit_", "fit_status_", "n_features_in_"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for shape in "ovr", "ovo":
        ours.decision_function_shape = theirs.decision_function_shape = shape
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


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
def test_the_objective_and_intercept_of_svm_train(data_folder, svm_train, tmp_path, file):
    path = data_folder / "libsvm" / file
    command = [svm_train, "-c", "2", "-g", "0.01", "-e", "1e-6", path, tmp_path / "model"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    objective, rho = map(float, re.search(r"obj = (\S+), rho = (\S+)", printed).groups())
    model = SVC(C=2, gamma=0.01, tol=1e-6).fit(*datasets.load_svmlight_file(path))
    assert model.certificate_.dual_objective == pytest.approx(-objective, rel=1e-6)
    assert abs(model.intercept_[0]) == pytest.approx(abs(rho), abs=1e-3)
