"""The road from problems to a model, as values and without an estimator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastsvm import SVC, SVR, NuSVC
from fastsvm._core.evaluation import SharedRows, pair_values
from fastsvm._core.fitting import fit
from fastsvm._core.formulations.base import Solved
from fastsvm._core.formulations.margins import NuMargin, SoftMargin
from fastsvm._core.formulations.regression import EpsilonRegression
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.pairs import Pairs, Training
from fastsvm._core.problems import MAX_TIME, concatenated, one_of
from fastsvm._core.solving import Settings
from fastsvm._native import clock
from fastsvm.kernels import RBF, Linear
from tests.samples import blobs

TOL = 1e-8


def matrix_of(kernel, X):
    everything = Training.of_one_group(np.ones(len(X)))
    return KernelMatrix(kernel._program(X, 1, training=True), everything, 2**20, may_move=True)


def cold_problems(formulation, tol=TOL):
    pairs = Pairs(formulation.training.counts, formulation.training.rows)
    return pairs, formulation.problems(pairs, np.zeros(len(pairs.rows)), tol)


@pytest.mark.parametrize("kernel", [RBF(0.3), Linear()], ids=repr)
def test_folds_values_of_c_and_formulations_are_solved_in_one_call(kernel):
    (X, y), cases = blobs(90), []
    for held_out in np.arange(90) // 30 == np.arange(3)[:, None]:
        classes = Training.of_classes(~held_out * 1.0, y, np.ones(2))
        targets = Training.of_one_group(~held_out * 1.0, y * 1.0)
        cases += [(held_out, SoftMargin(classes, C), SVC(C=C)) for C in (0.3, 10)]
        cases += [(held_out, NuMargin(classes, 0.7), NuSVC(nu=0.7))]
        cases += [(held_out, EpsilonRegression(targets, 1, 0.1), SVR())]
    matrix, stated = matrix_of(kernel, X), [cold_problems(case[1]) for case in cases]
    batch = concatenated([problems for _, problems in stated])
    solutions = matrix.solve(batch, Settings(TOL, threads=2))
    assert not solutions.records["status"].any()

    for index, (held_out, formulation, estimator) in enumerate(cases):
        solved = Solved(stated[index][0], *one_of(batch, solutions, index))
        pairs, _, (alpha, _, records, refined) = formulation.restate(matrix, solved)
        model = formulation.model(matrix, (alpha * pairs.y)[None], records, refined, TOL)
        rows = SharedRows(np.flatnonzero(held_out).astype(np.int32), matrix.gram_rows, 1)
        estimator.set_params(kernel=kernel, tol=TOL).fit(X[~held_out], y[~held_out])
        is_regressor = isinstance(estimator, SVR)
        expected = estimator.predict(X) if is_regressor else -estimator.decision_function(X)
        assert_allclose(pair_values(model, rows).ravel(), expected[held_out], atol=1e-5)


def test_a_fit_starts_from_the_solution_that_it_is_given():
    X, y = blobs(200, classes=3)
    matrix, settings = matrix_of(RBF(0.3), X), Settings(1e-3, 1, keeps_batches=True)
    formulation = SoftMargin(Training.of_classes(np.ones(200), y, np.ones(3)), 5)
    first = fit(formulation, matrix, settings)
    again = fit(formulation, matrix, settings, first.start)
    assert again.certificates["n_iter"].sum() < first.certificates["n_iter"].sum() / 10
    assert_allclose(again.model.intercepts, first.model.intercepts, atol=2e-3)
    assert_array_equal(fit(formulation, matrix, settings).model.intercepts, first.model.intercepts)


def test_a_pair_that_overran_only_its_share_of_the_time_is_finished():
    """With a tenth of a day left, the first pairs' shares of the day have already passed."""
    X, y = blobs(2400, classes=3, spread=2)
    formulation = SoftMargin(Training.of_classes(np.ones(2400), y, np.ones(3)), 10)
    matrix, (_, problems) = matrix_of(RBF(0.3), X), cold_problems(formulation, 1e-3)
    late = Settings(1e-3, 1, max_time=86_400, started=clock() - 0.9 * 86_400)
    cut = matrix.gram_rows.solve(problems, late).records
    assert cut["status"].tolist() == [MAX_TIME, MAX_TIME, 0]
    found, unlimited = (matrix.solve(problems, one).records for one in (late, Settings(1e-3, 1)))
    assert not found["status"].any()
    assert_allclose(found["dual_objective"], unlimited["dual_objective"], rtol=1e-5)
