"""Each vector kernel and some compositions, in each layout of the rows."""

import numpy as np
import pytest
from scipy import sparse

from fastsvm import SVC, SVR, KernelNeighborsClassifier, KernelRidge, OneClassSVM
from fastsvm import kernels as K
from tests.cuda.fits import fit_checked, on_cpu, rows_in, sized, some, thorough_only, wide_blobs
from tests.hard_cases.estimators import SVMS, assert_close, each
from tests.kernels.formulas import evaluate
from tests.oracles import assert_certified, kernel_matrix
from tests.samples import blobs, documents

KERNELS = {
    "rbf": K.RBF(0.7),
    "linear": K.Linear(),
    "polynomial": K.Polynomial(3, gamma=0.5, coef0=1),
    "sigmoid": K.Sigmoid(0.2, coef0=-0.3),
    "cosine": K.Cosine(),
    "gaussian": K.Gaussian(0.8),
    "laplacian": K.Laplacian(0.3),
    "matern-1/2": K.Matern(0.5),
    "matern-3/2": K.Matern(1.5),
    "matern-5/2": K.Matern(2.5),
    "chi-squared": K.ChiSquared(0.3),
    "intersection": K.Intersection(),
    "tanimoto": K.Tanimoto(),
    "tfidf": K.TfidfCosine(),
    "sum": K.RBF(0.7) + 0.5 * K.Polynomial(2),
    "columns": K.RBF(2).on([0, 2]) * K.Laplacian(0.3).on([1, 3, 4]) + K.Linear().on([1]),
    "nested": K.normalize(K.exp(0.25 * K.Linear()) + K.Intersection()) ** 2 + 1,
}


EVERY = [(name, layout) for name in KERNELS for layout in ("dense", "wide", "sparse")]
USUAL = [("rbf", "sparse"), ("rbf", "wide"), ("linear", "dense")]


@pytest.mark.parametrize(("name", "layout"), some(*USUAL, more=sorted({*EVERY} - {*USUAL})))
def test_a_kernel_gives_a_certified_model_that_predicts_by_its_formula(name, layout):
    count = sized(140, 270)
    X, y = rows_in(layout, count + 37)
    X, y, new = X[:count], y[:count], X[count:]
    model = fit_checked(SVC, X, y, kernel=KERNELS[name])
    values = evaluate(KERNELS[name], new, X)[:, model.support_]
    expected = values @ sparse.csr_array(model.dual_coef_).toarray()[0] + model.intercept_
    assert np.abs(model.decision_function(new) - expected).max() < model.tol / 10


@thorough_only
@pytest.mark.parametrize("layout", ["dense", "sparse"])
@pytest.mark.parametrize("name", ["linear", "laplacian", "sum"])
@each([SVR, OneClassSVM, KernelRidge, KernelNeighborsClassifier])
def test_other_machines_take_other_kernels(make, name, layout):
    X, y = rows_in(layout, sized(90, 400))
    fit_checked(make, X, y.astype(int), kernel=KERNELS[name], n_neighbors=1)


@pytest.mark.parametrize("width", some(2**40, more=[5000, 2**31 - 1]))
def test_very_wide_sparse_rows(width):
    X = documents(sized(130, 1500), width, 30)
    y = X.sum(axis=1) > 0
    model = SVC(gamma=0.5, device="cuda").fit(X[20:], y[20:])
    assert_certified(model, X[20:], y[20:])
    values = kernel_matrix("rbf", X, model.support_vectors_, 0.5)
    expected = values @ model.dual_coef_.toarray()[0] + model.intercept_
    assert np.abs(model.decision_function(X) - expected).max() < model.tol / 10


@each(some(SVC, more=SVMS[1:5]))
def test_a_precomputed_matrix(make):
    X, y = blobs(sized(150, 900), classes=3)
    matrix = kernel_matrix("rbf", X, X, 0.3)
    model = fit_checked(make, matrix[20:, 20:], y[20:], kernel="precomputed", nu=0.3)
    expected = on_cpu(model).fit(matrix[20:, 20:], y[20:])
    values = (
        getattr(it, "decision_function", it.predict)(matrix[:20, 20:]) for it in (model, expected)
    )
    assert_close(*values, 0.01)


@pytest.mark.parametrize("features", some(64, 131, more=[63, 65, 784]))
def test_widths_around_the_tensor_cores_steps(features):
    fit_checked(SVC, *wide_blobs(sized(100, 1100), features, classes=3), C=3)


@pytest.mark.parametrize(
    ("architecture", "features", "uses"), [(90, 70, True), (90, 40, False), (75, 70, False)]
)
def test_tensor_cores_take_wide_rows_where_the_card_has_them(
    emulation, architecture, features, uses
):
    emulation["architecture"] = architecture
    fit_checked(SVC, *wide_blobs(100, features))
    assert bool(emulation["mma_calls"]) == uses


@pytest.mark.parametrize("kernel", [K.Spectrum(2), K.Function(np.inner), np.inner])
def test_strings_and_functions_are_refused(kernel):
    X = ["ab", "ba"] if isinstance(kernel, K.Spectrum) else np.eye(2)
    with pytest.raises(ValueError, match="device"):
        SVC(kernel=kernel, device="cuda").fit(X, [0, 1])
