import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm
from fastsvm.io import from_sklearn
from tests.oracles import dense, kernel_matrix
from tests.samples import blobs, machine

pytestmark = pytest.mark.filterwarnings("ignore:.*prob.*deprecated:FutureWarning")


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "kernel", ["rbf", "sparse", "linear", "poly", "sigmoid", "precomputed", laplacian_kernel]
)
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"])
def test_it_is_the_same_model(name, kernel, classes):
    X, y = blobs(200, classes=classes)
    if kernel == "precomputed":
        X = kernel_matrix("rbf", X, X[:100])
    elif kernel == "sparse":
        X, kernel = sparse.csr_array(X * (X > 0)), "rbf"
    source = machine(getattr(svm, name), kernel=kernel, coef0=0.2, probability=True, random_state=0)
    model, rows = from_sklearn(source.fit(X[:100], y[:100])), X[100:]
    assert (type(model), model.certificate_) == (getattr(fastsvm, name), None)
    for one in model, pickle.loads(pickle.dumps(model)):
        for method in {"predict", "decision_function"} & {*dir(source)}:
            assert_allclose(getattr(one, method)(rows), getattr(source, method)(rows), atol=1e-8)
    for attribute in "support_", "dual_coef_", "intercept_":
        assert_array_equal(dense(getattr(model, attribute)), dense(getattr(source, attribute)))
    if name.endswith("SVC"):  # scikit-learn stops coupling early, even for two classes
        assert_allclose(model.predict_proba(rows), source.predict_proba(rows), atol=6e-3)


def test_a_pipeline_keeps_its_steps_names_and_labels():
    X, y = blobs(classes=3)
    X, y = pd.DataFrame(X, columns=[*"abcd"]), np.array(["x", "y", "z"])[y]
    source = make_pipeline(StandardScaler(), svm.SVC(C=3)).set_output(transform="pandas").fit(X, y)
    model = from_sklearn(source)
    assert (type(source[-1]), type(model[-1]), model[-1].C) == (svm.SVC, fastsvm.SVC, 3)
    assert_array_equal(model[-1].feature_names_in_, [*"abcd"])
    expected = source.predict(X)
    source[-1].support_vectors_[:] = 0
    assert_array_equal(model.predict(X), expected)


def test_a_model_that_is_ours_already_is_copied():
    X, y = blobs()
    model = from_sklearn(source := fastsvm.SVC().fit(X, y))
    assert not np.shares_memory(model.dual_coef_, source.dual_coef_)
    assert_array_equal(model.decision_function(X), source.decision_function(X))
    with pytest.raises(NotFittedError):
        from_sklearn(fastsvm.LinearSVR())


def test_what_cannot_be_converted_is_refused():
    with pytest.raises(ValueError, match="from_sklearn takes"):
        from_sklearn(LogisticRegression().fit(*blobs()))
    with pytest.raises(NotFittedError):
        from_sklearn(svm.SVC())
    changed = svm.SVC().fit(*blobs())
    changed.intercept_ = changed.intercept_ + 1
    with pytest.raises(ValueError, match="decision values differ"):
        from_sklearn(changed)
