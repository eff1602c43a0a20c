"""Fits that leave out the terms beyond a narrow kernel's reach."""

import numpy as np
import pytest

from bench.inside import observed
from fastsvm import SVC, SVR
from tests.cuda.fits import on_cpu, on_gpu, some
from tests.hard_cases.estimators import assert_right, each


def clumps(rows, count):
    """Each has one label. They are so far apart that the steps need float64."""
    rng = np.random.default_rng(0)
    clump = np.arange(rows) % count
    return rng.uniform(0, 1e3, (count, 3))[clump] + rng.uniform(0, 0.2, (rows, 3)), clump % 2


@each(some(SVC, more=[SVR]))
def test_rounds_and_certificates_compute_few_values(emulation, make):
    emulation["float64_ratio"] = 10**4  # so that so few rows repay it
    X, y = clumps(2300, 40)
    with observed() as facts:
        model = on_gpu(make, gamma=1, C=10, shrinking=False).fit(X, y)
    assert_right(model, X, y)
    one_pass = len(X) * len(model.support_)
    assert "scan_gradient" in emulation.kernels()
    assert facts["stage_values"]["update"] < one_pass / 2
    assert facts["stage_values"]["certify"] < one_pass / 4


def test_hundreds_of_thousands_of_rows(card):
    X = np.random.default_rng(0).uniform(0, 100, (300_000, 2))
    y = np.sin(X[:, 0]) > np.sin(X[:, 1])
    with observed() as facts:
        model = SVC(gamma=1, device="cuda").fit(X, y)
    assert model.certificate_.converged
    assert facts["stage_values"]["certify"] < len(X) * len(model.support_) / 4
    expected = on_cpu(model).fit(X, y)
    objective = pytest.approx(expected.certificate_.dual_objective, rel=1e-4)
    assert model.certificate_.dual_objective == objective
    assert np.abs(model.decision_function(X) - expected.decision_function(X)).max() < 0.05
