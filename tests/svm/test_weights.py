from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastsvm import SVC, NuSVC
from tests.oracles import assert_certified, kernel_matrix, outputs
from tests.samples import MACHINES, blobs, machine

pytestmark = pytest.mark.numerical


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@pytest.mark.parametrize("make", MACHINES)
def test_rows_of_weight_zero_are_as_if_absent(make, kernel):
    X, y = blobs(classes=3)
    weights = (np.arange(len(y)) % 4 > 0) * 1.0
    kept = np.flatnonzero(weights)
    if kernel == "precomputed":
        X = kernel_matrix("rbf", X, X)
    smaller = X[np.ix_(kept, kept)] if kernel == "precomputed" else X[kept]
    X[weights == 0] = 1e250
    params = {"kernel": kernel, "class_weight": "balanced", "probability": True, "nu": 0.9}
    weighted = machine(make, **params).fit(X, y, weights)
    without = machine(make, **params).fit(smaller, y[kept])
    assert_array_equal(weighted.support_, kept[without.support_])
    assert_array_equal(outputs(weighted, X[kept]), outputs(without, smaller))


@pytest.mark.parametrize("make", MACHINES)
def test_whole_weights_give_the_model_of_repeated_rows(make):
    X, y = blobs(90, classes=3)
    weights = np.random.default_rng(0).integers(12, size=90)
    params = {"class_weight": "balanced", "probability": True, "tol": 1e-10}
    weighted = machine(make, **params).fit(X, y, weights)
    repeated = machine(make, **params).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(outputs(weighted, X), outputs(repeated, X), atol=1e-6)


@pytest.mark.parametrize("absent", [[0], [2], [3], [0, 1], [1, 3]])
@pytest.mark.parametrize("how", ["sample", "balanced", "class"])
@pytest.mark.parametrize("make", [SVC, NuSVC, partial(SVC, C=np.inf)])
def test_a_class_of_weight_zero_keeps_its_columns_and_is_never_predicted(make, how, absent):
    X, y = blobs(200, classes=4)
    present = ~np.isin(y, absent)
    weights = None if how == "class" else present
    class_weight = {"sample": None, "balanced": how, "class": dict.fromkeys(absent, 0)}[how]
    model = make(gamma=0.3, class_weight=class_weight, probability=True).fit(X, y, weights)
    without = make(gamma=0.3, probability=True).fit(X[present], y[present])

    assert_certified(model, X, y, weights)
    assert_array_equal(model.classes_, range(4))
    assert not model.n_support_[absent].any()
    assert_array_equal(model.predict(X), without.predict(X))
    assert not np.isin(model.decision_function(X).argmax(axis=1), absent).any()
    assert not model.predict_proba(X)[:, absent].any()
    assert_allclose(np.delete(model.predict_proba(X), absent, 1), without.predict_proba(X))
    assert model.set_params(decision_function_shape="ovo").decision_function(X).shape == (200, 6)


@pytest.mark.parametrize("make", [SVC, partial(NuSVC, nu=0.1)])
def test_class_weight_multiplies_sample_weight_on_the_right_classes(make):
    X, y = blobs(classes=3)
    names, factors = np.array(["pear", "apple", "fig"]), np.array([4, 1, 0.25])
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    by_class = make(gamma=0.3, class_weight={"fig": 0.25, "pear": 4}).fit(X, names[y], weights)
    by_row = make(gamma=0.3).fit(X, names[y], weights * factors[y])
    assert_array_equal(by_class.class_weight_, [1, 0.25, 4])
    assert_array_equal(by_class.dual_coef_, by_row.dual_coef_)


def test_balanced_gives_each_class_the_same_total_weight():
    X, y = blobs(classes=3)
    weights = 1.0 + 2 * y
    model = SVC(class_weight="balanced").fit(X, y, weights)
    assert_allclose(np.bincount(y, weights) * model.class_weight_, weights.sum() / 3)


@pytest.mark.parametrize("make", MACHINES)
def test_weights_twelve_orders_of_magnitude_apart(make):
    X, y = blobs(200)
    weights = np.random.default_rng(0).permutation(np.geomspace(1e-9, 1e3, 200))
    assert_certified(make().fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize(
    ("class_weight", "sample_weight", "cause"),
    [
        (None, [1, 1, -1, 1], "Negative values in sample_weight"),
        (None, [1, 1, np.nan, 1], "sample_weight contains NaN"),
        (None, [1, 1, np.inf, 1], "sample_weight contains infinity"),
        (None, [1, 1, 1], r"shape \(3,\), but X has 4 rows"),
        (None, np.ones((4, 2)), r"shape \(4, 2\)"),
        (None, [0, 0, 0, 0], "Every sample_weight is zero"),
        (None, [1, 0, 1, 0], "two classes need rows with positive weight"),
        ({0: 0}, None, "two classes need rows with positive weight"),
        ({0: -1}, None, "Negative values in class_weight"),
        ({0: np.nan}, None, "class_weight contains NaN"),
        ({"0": 2}, None, "not in class_weight"),
        ({0: 1e300}, [1e300] * 4, "overflows"),
    ],
)
def test_bad_weights_name_their_cause(class_weight, sample_weight, cause):
    with pytest.raises(ValueError, match=cause):
        SVC(class_weight=class_weight).fit(np.eye(4), [0, 1, 0, 1], sample_weight)
