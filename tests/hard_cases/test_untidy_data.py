"""Data as it comes out of a spreadsheet, a log or a sequencer."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from fastsvm import SVC, SVR, KernelRidge, NuSVR
from fastsvm.kernels import (
    ChiSquared,
    Cosine,
    Intersection,
    Laplacian,
    Mismatch,
    Spectrum,
    Subsequence,
    Tanimoto,
    TfidfCosine,
)
from fastsvm.model_selection import GridSearchCV, LeaveOneOut, cv_error
from tests.hard_cases.estimators import (
    ALL,
    CLASSIFIERS,
    LINEAR,
    REGRESSORS,
    SVMS,
    WEIGHTED,
    assert_right,
    assert_same_results,
    build,
    each,
    fit,
    fit_right,
    results,
)
from tests.samples import blobs

pytestmark = pytest.mark.numerical


@each(ALL + LINEAR)
def test_a_frame_with_a_shuffled_index_and_nullable_columns_goes_by_position(make):
    X, y = blobs(60)
    X, weights = np.c_[X[:, :2], X[:, 2].round(), X[:, 3] > 0], 1.0 + np.arange(60) % 3
    index = np.random.default_rng(0).permutation(60)
    types = {"a": "Float64", "b": object, "c": "Int8", "d": "boolean"}
    frame = pd.DataFrame(X, index, list(types)).astype(types)
    columns = [y, weights][: 1 + (make in WEIGHTED)]
    model = fit(make, frame, *(pd.Series(column, index, "Int64") for column in columns))
    expected = fit(make, X, *columns)
    assert_same_results(model, results(model, frame), results(expected, X))
    with pytest.raises(ValueError, match="same order"):
        results(model, frame[list("bacd")])
    frame.iloc[7, 2] = pd.NA
    with pytest.raises(ValueError, match="NaN"):
        results(model, frame)


@pytest.mark.parametrize("cv", [3, LeaveOneOut()], ids=["folds", "one out"])
@each([SVC, SVR, KernelRidge, *LINEAR])
def test_a_shuffled_index_goes_by_position_in_validation(make, cv):
    def numbers(X, y, weights):
        found = cv_error(model, X, y, cv=cv, sample_weight=weights)
        search = GridSearchCV(model, {}, cv=cv, scoring="neg_mean_squared_error", n_jobs=1)
        return [
            found.error,
            *found.predictions,
            search.fit(X, y, sample_weight=weights).best_score_,
        ]

    (X, y), weights, model = blobs(15), 1.0 + np.arange(15) % 3, build(make, gamma=0.3)
    index = np.random.default_rng(0).permutation(15)
    given = pd.DataFrame(X, index), pd.Series(y, index), pd.Series(weights, index)
    assert_allclose(numbers(*given), numbers(X, y, weights), atol=1e-9)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64, np.uint64, np.float16])
@each(ALL + LINEAR)
def test_numbers_that_fill_their_type_do_not_wrap_round(make, dtype):
    X, y = blobs(40)
    top = (np.finfo if dtype is np.float16 else np.iinfo)(dtype).max
    X = (0.99 * float(top) * (X - X.min()) / np.ptp(X)).astype(dtype)
    y = X[:, 0] if make in REGRESSORS else y
    weights = np.full(40, 100, dtype) if make in WEIGHTED else None
    plain = [array if array is None else array.astype(float) for array in (X, y, weights)]
    params = {"C" if make in LINEAR else "gamma": 9 / float(top) ** 2}
    model, expected = fit(make, X, y, weights, **params), fit(make, *plain, **params)
    assert_same_results(model, results(model, X), results(expected, plain[0]))


@each([SVR, KernelRidge])
@pytest.mark.parametrize("dtype", [np.uint8, np.float16])
def test_narrow_targets_and_weights_do_not_wrap_round_in_an_estimate(make, dtype):
    X, y = blobs(30)
    y, weights = (250 * y).astype(dtype), np.full(30, 200, dtype)
    found, expected = (
        cv_error(build(make), X, targets, cv=3, sample_weight=weights.astype(targets.dtype))
        for targets in (y, y.astype(float))
    )
    assert_allclose([found.error, found.std_error], [expected.error, expected.std_error])


@each(CLASSIFIERS + REGRESSORS + LINEAR)
def test_a_column_of_targets_is_not_broadcast_in_an_estimate(make):
    X, y = blobs(30)
    with warnings.catch_warnings(action="ignore", category=DataConversionWarning):
        found = cv_error(build(make), X, y[:, None], cv=3)
    assert found.error == pytest.approx(cv_error(build(make), X, y, cv=3).error)


@each([SVR, NuSVR])
def test_targets_that_are_timestamps_are_validated_like_the_centred_ones(make):
    X = blobs(40)[0]
    y = (np.sin(X[:, 0]) + 1.7e9) - 1.7e9
    near, far = (cv_error(make(), X, y + level, cv=3).error for level in (0, 1.7e9))
    assert far == pytest.approx(near, 0.02)


ON_COUNTS = [Cosine(), TfidfCosine(), Tanimoto(), ChiSquared(0.1), Intersection(), Laplacian(0.1)]


@pytest.mark.parametrize("kernel", ON_COUNTS, ids=repr)
@each(ALL)
def test_counts_with_empty_rows_unused_columns_and_one_huge_row(make, kernel):
    X, y = np.random.default_rng(0).poisson(0.7, (50, 12)) * 1.0, np.arange(50) % 2
    X[::7], X[:, 3], X[1] = 0, 0, X[1] * 1e4
    fit_right(make, sparse.csr_array(X), y, kernel=kernel, nu=0.9)


STRINGS = [
    "",
    "",
    "a",
    "ab",
    "abab",
    "abab",
    "ba ba",
    "猫猫ab",
    "a\0b",
    "😀😀😀",
    "a" * 14,
    "bbbab",
]


@pytest.mark.parametrize("kernel", [Spectrum(2), Mismatch(2), Subsequence(2)], ids=repr)
@each(ALL)
def test_strings_that_are_empty_short_repeated_or_not_ascii(make, kernel):
    fit_right(make, STRINGS, np.arange(12) % 2, kernel=kernel, nu=0.95)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@each(SVMS)
def test_a_warm_start_on_other_rows_in_other_units(make, kernel, unit):
    model = fit(
        make, *blobs(50, classes=3), np.full(50, 1e4), kernel=kernel, warm_start=True, nu=0.8
    )
    X, y = blobs(70, 6, seed=1)
    assert_right(model.fit(X * unit, y), X * unit, y)
