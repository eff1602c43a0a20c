import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, solve_qp
from tests.oracles import kernel_matrix, kkt_gap
from tests.samples import blobs

pytestmark = pytest.mark.numerical


@pytest.mark.parametrize("upper", [np.inf, 1, [5, np.inf]])
def test_the_lagrange_example(upper):
    solution = solve_qp(2 * np.eye(2), 0, 1, upper, total=1)
    assert_allclose(solution.alpha, [0.5, 0.5])
    assert solution.multiplier == pytest.approx(-1)
    assert solution.certificate.converged
    assert solution.certificate.dual_objective == pytest.approx(-0.5)
    assert solution.certificate.duality_gap == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("C", [1, np.inf])
def test_a_classifiers_dual_gives_the_classifier(C):
    X, labels = blobs()
    y = 2 * labels - 1
    Q = kernel_matrix("rbf", X, X) * np.outer(y, y)
    before = Q.copy()
    solution, model = solve_qp(Q, -1, y, C, tol=1e-9), SVC(C=C, gamma=1, tol=1e-9).fit(X, y)
    assert_allclose((y * solution.alpha)[model.support_], model.dual_coef_[0], atol=1e-5)
    assert solution.multiplier == pytest.approx(model.intercept_[0], abs=1e-6)
    assert 0 <= solution.certificate.duality_gap < 1e-8
    assert_array_equal(Q, before)


@given(seed=st.integers(0, 2**31), size=st.integers(1, 120), rank=st.integers(0, 150))
def test_any_convex_problem_reaches_its_kkt_conditions(seed, size, rank):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(size, rank))
    Q, p, y = A @ A.T, rng.normal(size=size), rng.choice([-1, 1], size)
    upper = 10 ** rng.uniform(-2, 4, size) * (rng.random(size) < 0.9)
    total = y @ (upper * rng.random(size))
    solution = solve_qp(Q, p, y, upper, total=total, tol=1e-5)
    alpha, gradient = solution.alpha, -y * (Q @ solution.alpha + p)
    assert np.all((alpha >= 0) & (alpha <= upper))
    assert y @ alpha == pytest.approx(total, abs=1e-7)
    assert kkt_gap(gradient, y * alpha, np.minimum(y * upper, 0), np.maximum(y * upper, 0)) <= 1e-5
    assert_allclose(gradient[(alpha > 0) & (alpha < upper)], solution.multiplier, atol=1e-5)


def test_unbounded_problems_are_refused():
    X, labels = blobs()
    y = 2 * labels - 1
    for Q in np.zeros((120, 120)), X @ X.T * np.outer(y, y), -np.eye(120):
        with pytest.raises(ValueError, match="unbounded"):
            solve_qp(Q, -1, y, np.inf)


def test_curvatures_of_very_different_sizes_are_not_called_unbounded():
    for unit in 1, 1e-11:
        solution = solve_qp(unit * np.diag([1e11, 1, 1]), [0, -1, -1], [1, 1, -1], np.inf)
        assert_allclose(solution.alpha * unit, [0, 1, 1], atol=1e-3)


def test_a_tol_beyond_float64_warns():
    X, _ = blobs()
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve"):
        solution = solve_qp(kernel_matrix("rbf", X, X), 0, 1, np.inf, total=1, tol=1e-30)
    assert solution.certificate.status == "precision_limit"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"Q": np.eye(2, 3)}, "square"),
        ({"Q": [[1, 1], [0, 1]]}, "not symmetric"),
        ({"Q": np.full((2, 2), np.nan)}, "Q contains NaN"),
        ({"p": [0, 0, 0]}, r"p has shape \(3,\)"),
        ({"p": np.inf}, "p must be finite"),
        ({"y": [0, 1]}, "only 1 and -1"),
        ({"upper": -1}, "upper must be"),
        ({"upper": np.nan}, "upper must be"),
        ({"total": 2.5}, "infeasible.*between 0 and 2"),
        ({"total": -1}, "infeasible"),
        ({"total": np.nan}, "total must be"),
        ({"tol": 0}, "tol must be"),
    ],
)
def test_a_bad_problem_names_its_fault(fault, cause):
    with pytest.raises(ValueError, match=cause):
        solve_qp(**{"Q": np.eye(2), "p": 0, "y": 1, "upper": 1} | fault)
