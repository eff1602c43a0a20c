"""LIBSVM's solution of the same problem, through scikit-learn."""

import warnings

import numpy as np
from sklearn import svm

from fastsvm import SVDD
from tests.oracles import dense

WORK, FEWEST_STEPS = 10_000_000, 20_000  # steps times rows: about a fifth of a second


def fit_libsvm(problem, K, limit):
    """A model whose tol is below this KKT gap, indexed by the problem's rows; None if refused.

    The deliberate differences are taken out: rows of no weight are dropped, and class weights
    become sample weights. SVDD is the one-class problem on minus half the squared distances.
    """
    rows = np.flatnonzero(problem.weights)
    name, weights = problem.machine, problem.weights[rows]
    params = problem.params | problem.kernel.params
    params = {key: params[key] for key in params.keys() - {"class_weight", "cache_size"}}
    params["tol"] = limit / (1000 if name == "NuSVC" else 2)  # which it divides by the margin
    params["max_iter"] = max(FEWEST_STEPS, WORK // len(K))
    if name in ("OneClassSVM", "SVDD") and params["nu"] == 1:
        return None  # one point is feasible, and with weights it may write past its last variable
    if name == "SVDD":
        K = K - (K.diagonal() + K.diagonal()[:, None]) / 2
        params["tol"] *= params["nu"] * weights.sum() / 2
    if name != "SVDD" and problem.kernel.name in ("linear", "poly", "rbf", "sigmoid"):
        X = problem.given[rows]
    else:
        X, params["kernel"] = K[np.ix_(rows, rows)], "precomputed"
    model = getattr(svm, "OneClassSVM" if name == "SVDD" else name)(**params)
    try:
        with warnings.catch_warnings(action="ignore"):
            model.fit(X, problem.y[rows], sample_weight=weights)
    except ValueError:
        return None
    model.support_ = rows[model.support_]
    if "nu" not in params:
        del model.nu  # scikit-learn sets it on every machine, and the audit goes by it
    return as_ball(model, weights) if name == "SVDD" else model


def as_ball(model, weights):
    """Only its coefficients mean anything. Their own sum drifts, and would move their bounds."""
    ball, alpha = SVDD(nu=model.nu), dense(model.dual_coef_)
    ball.support_, ball.dual_coef_ = model.support_, alpha / (model.nu * weights.sum())
    ball.radius_, ball.offset_ = 0.0, np.zeros(1)
    return ball
