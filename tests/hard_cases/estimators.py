"""Every estimator behind one way to build it, read it, and check it in NumPy float64."""

import inspect
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning

from fastsvm import (
    SVC,
    SVDD,
    SVR,
    KernelKMedoids,
    KernelNeighborsClassifier,
    KernelPCA,
    KernelRidge,
    KernelRidgeCV,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    OneClassSVM,
)
from fastsvm.kernels import RBF, Linear, MercerFeatures, Polynomial, Sigmoid
from tests import oracles
from tests.kernels.formulas import dense, evaluate
from tests.linear import audit
from tests.machines.exact import linear_ridge
from tests.machines.oracles import best_swap, centred
from tests.samples import MACHINES as SVMS

OTHERS = [
    KernelNeighborsClassifier,
    KernelKMedoids,
    KernelRidge,
    KernelRidgeCV,
    KernelPCA,
    MercerFeatures,
]
ALL = SVMS + OTHERS  # that take a kernel
LINEAR = [LinearSVC, LinearSVR]
CLASSIFIERS = [SVC, NuSVC, KernelNeighborsClassifier]
REGRESSORS = [SVR, NuSVR, KernelRidge, KernelRidgeCV]
DETECTORS = [OneClassSVM, SVDD]
WEIGHTED = [*SVMS, KernelKMedoids, KernelRidge]
SCALING = [*SVMS, KernelNeighborsClassifier, KernelKMedoids, MercerFeatures]  # gamma="scale"
MEASURING = [KernelNeighborsClassifier, KernelKMedoids]

ROUNDING = 1e-13  # of a sum, as a share of its terms' sizes
_DEFAULTS = {"kernel": "rbf", "n_components": 3, "n_clusters": 3, "weights": "distance"}


def each(makes, *but):
    return pytest.mark.parametrize("make", [make for make in makes if make not in but])


each_kernel_and_form = pytest.mark.parametrize(
    ("kernel", "form"), [("rbf", np.asarray), ("linear", sparse.csr_array), ("poly", np.asarray)]
)


def build(make, **params):
    """With those of the parameters that it takes. A kernel's go into an object if they must."""
    takes = inspect.signature(make).parameters
    params = _DEFAULTS | params
    if "gamma" not in takes and not isinstance(gamma := params.get("gamma", "scale"), str):
        coef0 = params.get("coef0", 0)
        params["kernel"] = {
            "rbf": RBF(gamma),
            "poly": Polynomial(params.get("degree", 3), gamma=gamma, coef0=coef0),
            "sigmoid": Sigmoid(gamma, coef0=coef0),
        }.get(params["kernel"], params["kernel"])
    if make in LINEAR:
        params = {"tol": 1e-9} | params  # so that the same problem gives the same results
    if make in OTHERS:
        params.pop("tol", None)  # theirs is tight already
    return make(**{name: value for name, value in params.items() if name in takes})


def fit(make, X, y, weights=None, **params):
    return build(make, **params).fit(X, y, *(() if weights is None else (weights,)))


def results(model, X):
    """The real numbers that a model gives for some rows."""
    if hasattr(model, "transform"):
        return model.transform(X)
    if isinstance(model, KernelNeighborsClassifier):
        return model.predict_proba(X)
    return oracles.outputs(model, X)


def assert_close(found, expected, share):
    """To a share of the largest expected value."""
    assert np.isfinite(expected).all()
    assert_allclose(found, expected, rtol=0, atol=share * np.abs(expected).max(initial=0))


def assert_same_results(model, found, expected):
    """To the bit, but for the estimators that call LAPACK or whose method follows the layout."""
    if type(model) in LINEAR:
        assert_close(found, expected, 1e-4)
    elif isinstance(model, KernelRidge | KernelRidgeCV | KernelPCA | MercerFeatures):
        assert_allclose(found, expected, rtol=1e-10, atol=1e-9, equal_nan=False)
    else:
        assert np.isfinite(expected).all()
        assert_array_equal(found, expected)


def _gram(model, X):
    return dense(X) if isinstance(model.kernel_, str) else evaluate(model.kernel_, X)


def _squared_distances(model, X):
    """And how far rounding may move each."""
    if isinstance(model.kernel_, Linear):
        squares = cdist(dense(X), dense(X), "sqeuclidean")
        return squares, ROUNDING * squares
    K = _gram(model, X)
    sizes = np.abs(K.diagonal())
    squares = K.diagonal()[:, None] + K.diagonal() - 2 * K
    return squares.clip(0), 10 * ROUNDING * (sizes[:, None] + sizes + np.abs(K))


def _check_svm(model, X, y, weights):
    oracles.assert_certified(model, X, y, weights)
    if model.certificate_.refined:  # whose audit covers its outputs
        return
    K = oracles.against_support(model, X)
    if is_classifier(model):
        expected, shape = oracles.pair_values(model, X), model.decision_function_shape
        found = model.set_params(decision_function_shape="ovo").decision_function(X)
        found = -found[:, None] if found.ndim == 1 else found
        model.set_params(decision_function_shape=shape)
    else:
        expected, found = K @ dense(model.dual_coef_)[0], oracles.outputs(model, X)
        if isinstance(model, SVDD):
            expected = 2 * expected - oracles.kernel_diagonal(model, X)
        expected = expected + model.intercept_
    noise = 4e-16 * np.max(np.abs(K) @ np.abs(dense(model.dual_coef_)).max(axis=0))
    assert_allclose(found, expected, rtol=1e-9, atol=model.tol / 10 + noise, equal_nan=False)


def _check_linear(model, X, y, weights):
    audit.assert_certified(model, X, y, weights)
    audit.assert_values(model, X)


def _check_neighbours(model, X, y, weights):
    (squares, noise), (distances, found) = _squared_distances(model, X), model.kneighbors(X)
    own, allowed = (np.take_along_axis(M, found, 1) for M in (squares, noise))
    assert np.all(np.abs(distances**2 - own) <= allowed)
    assert np.all(own - allowed <= np.sort(squares + noise)[:, : model.n_neighbors])
    assert all(len(set(row)) == model.n_neighbors for row in found)
    with np.errstate(divide="ignore"):
        votes = np.where(distances.all(axis=1)[:, None], 1 / distances, distances == 0)
    shares = np.einsum("ij,ijk->ik", votes, np.asarray(y)[found, None] == model.classes_)
    assert_allclose(model.predict_proba(X), shares / votes.sum(axis=1)[:, None], equal_nan=False)


def _check_medoids(model, X, y, weights):
    (squares, noise), medoids = _squared_distances(model, X), model.medoid_indices_
    assert len(set(medoids)) == len(set(model.labels_)) == model.n_clusters
    assert np.all(np.abs(model.transform(X) ** 2 - squares[:, medoids]) <= noise[:, medoids])
    low, high = np.sqrt((squares - noise).clip(0)), np.sqrt(squares + noise)
    assert np.all(low[np.arange(len(low)), medoids[model.labels_]] <= high[:, medoids].min(axis=1))
    loss, _ = best_swap(low, medoids, weights)
    _, least = best_swap(high, medoids, weights)
    assert loss * (1 - 1e-10) <= model.inertia_ <= least * (1 + 1e-10)


def _check_ridge(model, X, y, weights):
    K, y, a = _gram(model, X), np.asarray(y, float), model.dual_coef_
    alpha, unit = getattr(model, "alpha_", None) or model.alpha, np.abs(y).max() or 1
    if isinstance(model.kernel_, Linear) and alpha and X.shape[1] <= 10:
        fitted, residuals = linear_ridge(dense(X), y, alpha, weights)
        assert_allclose(model.predict(X), fitted, rtol=0, atol=1e-7 * unit)
        assert_allclose(alpha * a, weights * (y - fitted), rtol=0, atol=1e-7 * unit * weights.max())
        if isinstance(model, KernelRidgeCV):
            assert_allclose(model.loo_errors_.min(), np.mean(residuals**2), rtol=1e-6)
        return
    kept, fitted, noise = weights > 0, K @ a, ROUNDING * np.abs(K) @ np.abs(a)
    assert np.all(np.abs(model.predict(X) - fitted) <= noise + 1e-9 * unit)
    assert not a[~kept].any()
    roots = np.sqrt(weights[kept]) / unit
    residual = (fitted - y)[kept] + alpha * a[kept] / weights[kept]
    residual, floor, size = (np.linalg.norm(roots * v) for v in (residual, noise[kept], y[kept]))
    assert residual <= np.clip(floor / 100, 1e-7 * size, 1e-4 * size)
    if isinstance(model, KernelRidgeCV):
        G = np.linalg.inv(K + alpha * np.eye(len(K)))
        expected = np.mean((G @ y / G.diagonal()) ** 2)
        assert_allclose(model.loo_errors_.min(), expected, rtol=1e-4)


def _check_components(model, X, y, weights):
    K = _gram(model, X)
    unit = np.abs(K).max() or 1
    K, values, found = K / unit, model.eigenvalues_ / unit, model.transform(X) / np.sqrt(unit)
    K = centred(K, K) if isinstance(model, KernelPCA) else K
    expected, close = np.linalg.eigvalsh(K)[::-1].clip(0), {"rtol": 0, "atol": 1e-11 * len(K)}
    assert_allclose(values, expected[: len(values)], **close)
    assert_allclose(expected[len(values) : model.n_components], 0, **close)
    assert_allclose(found.T @ found, np.diag(values), **close)
    assert_allclose(K @ found, found * values, rtol=0, atol=1e-8 * len(K))


def assert_right(model, X, y, weights=None):
    """The model solves its problem, and its outputs on the training rows are that solution's."""
    check = _check_components
    if type(model) in SVMS:
        check = _check_svm
    elif type(model) in LINEAR:
        check = _check_linear
    elif is_classifier(model):
        check = _check_neighbours
    elif is_regressor(model):
        check = _check_ridge
    elif isinstance(model, KernelKMedoids):
        check = _check_medoids
    check(model, X, y, np.ones(np.shape(X)[0]) if weights is None else np.asarray(weights, float))


def fit_right(make, X, y, weights=None, **params):
    assert_right(model := fit(make, X, y, weights, **params), X, y, weights)
    return model


def assert_right_or_told(make, X, y, weights=None, **params):
    """For problems at the edge of float64: the solution, or words that blame the rounding."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        try:
            model = fit(make, X, y, weights, **params)
        except ValueError as error:
            if make is KernelRidgeCV and "singular" in str(error):
                return
            raise
    if not caught:
        return assert_right(model, X, y, weights)
    (message,) = (str(warning.message) for warning in caught)
    assert np.isfinite(results(model, X)).all()
    if make in SVMS + LINEAR:
        assert model.certificate_.status == "precision_limit", message
        assert "float64 cannot resolve" in message
    else:
        assert "singular" in message


def assert_solves(solution, Q, p, y, upper, total=0, tol=1e-3):
    """A result of `solve_qp` is feasible, and meets the KKT conditions."""
    alpha, upper = solution.alpha, np.broadcast_to(upper, len(Q))
    assert solution.certificate.converged
    assert np.all((alpha >= 0) & (alpha <= upper))
    assert abs(np.sum(y * alpha) - total) <= 1e-10 * alpha.sum()
    bounds = np.minimum(y * upper, 0), np.maximum(y * upper, 0)
    assert oracles.kkt_gap(-y * (Q @ alpha + p), y * alpha, *bounds) <= tol


def dual_of(K, labels):
    """Q, p and y of a classifier of two classes."""
    signs = 2 * np.asarray(labels) - 1
    return K * np.outer(signs, signs), -1, signs
