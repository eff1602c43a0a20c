"""Work is cut differently for more threads, and the model must not show it."""

import numpy as np
import pytest
from sklearn.base import clone

from fastsvm import SVC, SVR, NuSVC
from fastsvm._native import Trace
from tests.oracles import assert_certified, assert_identical


def noisy(rows, features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    return X, X[:, 0] * X[:, 1] + rng.normal(size=rows)


@pytest.mark.parametrize(
    ("model", "rows", "features"),
    [
        (SVC(), 3000, 5),
        (SVC(tol=1e-11), 1500, 5),
        (SVC(gamma=0.01), 1500, 200),
        (SVC(C=3, gamma=10), 3000, 4),
        (NuSVC(), 2000, 5),
        (SVR(), 2000, 5),
        (SVC(C=0.01), 9000, 3),
    ],
    ids=["cheap", "float64", "cached", "over-relaxed", "two parts", "repeats", "tall block rows"],
)
def test_many_threads_change_no_bit(model, rows, features):
    X, y = noisy(rows, features)
    y = y if isinstance(model, SVR) else y > 0
    alone = clone(model).set_params(n_jobs=1).fit(X, y)
    assert_certified(alone, X, y)
    assert_identical(alone, clone(model).set_params(n_jobs=24).fit(X, y))


def test_a_small_class_at_the_end_takes_no_more_steps_than_one_spread_out():
    X, z = noisy(5000, 4)
    y = z > np.quantile(z, 0.97)
    order = np.argsort(y, kind="stable")
    spread, last = SVR().fit(X, y), SVR().fit(X[order], y[order])
    assert last.certificate_.kernel_evaluations < 1.5 * spread.certificate_.kernel_evaluations


def test_a_trace_ends_every_piece_that_it_begins_and_changes_no_bit():
    X, z = noisy(2000, 5)
    events = np.full((100_000, 3), np.nan)
    with Trace(events) as trace:
        traced = SVC(n_jobs=16).fit(X, z > 0)
    count = len(trace)
    assert_identical(traced, SVC(n_jobs=2).fit(X, z > 0))
    assert 0 < len(trace) == count < len(events)
    seconds, pieces, _ = events[:count].T
    assert np.all(np.diff(seconds) >= 0)
    assert pieces[pieces > 0].sum() == np.count_nonzero(pieces == 0) > 0


def test_a_full_trace_only_counts():
    X, z = noisy(2000, 5)
    events = np.full((4, 3), np.nan)
    with Trace(events[:3]) as trace:
        SVC(n_jobs=16).fit(X, z > 0)
    assert len(trace) > 3
    assert np.isnan(events).tolist() == [[False] * 3] * 3 + [[True] * 3]
