"""A slice of the differential run, and proof that each of its checks can fail."""

import os
import signal
import time
import warnings
from dataclasses import replace

import numpy as np
import pytest

from tests.differential.__main__ import main
from tests.differential.kernels import Kernel, distances
from tests.differential.problems import MACHINES, Problem, draw_problem
from tests.differential.verdicts import Verdict, judge
from tests.differential.worker import verdicts
from tests.effort import by_effort
from tests.samples import blobs

EACH_MACHINE = pytest.mark.parametrize("machine", sorted(set(MACHINES)))


@pytest.mark.numerical
@pytest.mark.timeout(0)  # each problem has its own deadline
def test_no_fault_in_the_first_problems(capsys):
    count = by_effort(brief=100, usual=200, thorough=5000)
    assert main(["--count", str(count), "--seed", "0", "--deadline", "100"]) == 0
    assert f"0 faults in {count:,} problems" in capsys.readouterr().out


def test_a_problem_depends_on_its_seed_and_index_alone():
    first, other, again = (draw_problem(seed, 7) for seed in (3, 4, 3))
    assert str(first) == str(again) != str(other)
    np.testing.assert_array_equal(first.X, again.X)


def plain_problem(machine):
    (X, y), weights = blobs(80, classes=3), np.arange(80) % 4.0
    kernel = Kernel("rbf", {"kernel": "rbf", "gamma": 0.5}, lambda X: np.exp(-distances(X) / 2))
    params = {"tol": 1e-6} | ({"C": 1.0} if machine in ("SVC", "SVR") else {"nu": 0.3})
    return Problem(machine, params, kernel, X, y, weights, weights, False, [])


def fault_with(problem, **changes):
    """When the fit runs with other parameters than the problem's, and hides that."""

    def fit():
        model = replace(problem, params=problem.params | changes).fit()
        return model.set_params(**problem.params)

    return fault_of(problem, fit)


def fault_of(problem, fit):
    problem.fit = fit
    verdict = judge(problem)
    assert verdict.is_fault
    return verdict.outcome


@EACH_MACHINE
def test_a_sound_model_is_compared_with_libsvms(machine):
    verdict = judge(plain_problem(machine))
    assert verdict == Verdict("certified, and no worse than LIBSVM, which passes")


@EACH_MACHINE
def test_a_fit_that_stops_early_has_a_false_certificate_and_a_worse_objective(machine):
    outcome = fault_with(plain_problem(machine), tol=0.3)
    assert "false certificate" in outcome
    assert "worse objective" in outcome


@EACH_MACHINE
def test_a_moved_intercept_is_a_fault(machine):
    model = (problem := plain_problem(machine)).fit()
    model.intercept_ += 0.05
    if hasattr(model, "offset_"):
        model.offset_ -= 0.05
    assert fault_of(problem, lambda: model) == "wrong intercept"


@EACH_MACHINE
def test_a_changed_coefficient_is_a_fault(machine):
    model = (problem := plain_problem(machine)).fit()
    model.dual_coef_ = model.dual_coef_ * np.linspace(0.9, 1, len(model.support_))
    assert fault_of(problem, lambda: model) == "infeasible model"


def test_a_nusvr_that_leaves_its_budget_unspent_has_a_false_certificate():
    assert "false certificate" in fault_with(plain_problem("NuSVR"), nu=0.15)


def test_a_wrong_prediction_is_a_fault():
    model = (problem := plain_problem("SVR")).fit()
    model.predict = lambda X, right=model.predict: right(X) + 1e-6
    assert fault_of(problem, lambda: model) == "wrong values"


def test_giving_up_is_a_fault_where_libsvm_does_not():
    assert fault_with(plain_problem("SVC"), max_iter=3) == "warned, but LIBSVM passes"
    assert fault_with(plain_problem("SVC"), C=-1) == "refused, but LIBSVM passes"


def test_giving_up_in_silence_is_a_fault():
    problem = plain_problem("SVC")
    with warnings.catch_warnings(action="ignore"):
        model = replace(problem, params={"max_iter": 3}).fit()
    assert fault_of(problem, lambda: model) == "no warning"


def misbehave(problem):
    index = [str(draw_problem(0, index)) for index in range(4)].index(str(problem))
    if index == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    if index == 1:
        time.sleep(100)
    return Verdict("fine") if index == 3 else {}["fault"]


@pytest.mark.slow
def test_a_crash_a_hang_and_an_exception_are_named_and_the_run_goes_on():
    found = [(index, verdict[:2]) for index, *_, verdict in verdicts(0, range(4), 2, misbehave)]
    expected = ("crash", True), ("hang", True), ("exception", True), ("fine", False)
    assert found == list(enumerate(expected))


def test_a_fault_is_printed_with_its_index_and_fails_the_command(monkeypatch, capsys):
    found = [(12, "SVC", "a problem", Verdict("hang", True))]
    monkeypatch.setattr("tests.differential.__main__.verdicts", lambda *_: found)
    assert main(["--first", "12", "--count", "1"]) == 1
    assert capsys.readouterr().out.startswith("12: FAULT: hang")
