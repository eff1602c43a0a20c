"""float32 and memory-mapped rows are read in place, and give what float64 rows give."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

from fastsvm import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM
from fastsvm import kernels as k
from fastsvm.model_selection import GridSearchCV

KERNELS = [
    "rbf",
    "linear",
    "poly",
    "sigmoid",
    k.Cosine(),
    k.Laplacian(0.3),
    k.ChiSquared(0.3),
    k.Intersection(),
    k.Tanimoto(),
    k.Matern(1.5),
    k.Gaussian(np.linspace(0.7, 3, 6)),
    0.3 * k.Linear() + k.RBF(0.3),
]
MACHINES = [SVC(), NuSVC(nu=0.3), SVR(), NuSVR(), OneClassSVM(), SVDD()]
LAYOUTS = [np.asarray, np.asfortranarray, sparse.csr_array]


def rows(count=300, width=6, density=0.7):
    random = np.random.default_rng(0)
    X = random.random((count, width), np.float32) * (random.random((count, width)) < density)
    scores = X @ random.normal(size=width)
    return X, np.searchsorted(np.quantile(scores, [0.33, 0.66]), scores)


def assert_same_fit(svm, X, y, layout=np.asarray):
    narrow, wide = layout(X), layout(X.astype(np.float64))
    first, second = clone(svm).fit(narrow, y), clone(svm).fit(wide, y)
    assert first.support_vectors_.dtype == np.float64
    assert type(first.support_vectors_) is type(second.support_vectors_)
    for name in "support_vectors_", "dual_coef_", "intercept_", "gamma_", "n_iter_":
        values = [getattr(model, name) for model in (first, second)]
        np.testing.assert_array_equal(*(v.toarray() if sparse.issparse(v) else v for v in values))
    method = "decision_function" if hasattr(svm, "decision_function") else "predict"
    np.testing.assert_array_equal(getattr(first, method)(narrow), getattr(second, method)(wide))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_every_kernel_gives_the_bits_of_float64(kernel, layout):
    assert_same_fit(SVC(kernel=kernel), *rows(), layout)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("svm", MACHINES, ids=str)
def test_every_machine_gives_the_bits_of_float64(svm, kernel):
    assert_same_fit(clone(svm).set_params(kernel=kernel), *rows())


@pytest.mark.parametrize(("density", "layout"), [(1, np.asarray), (0.04, sparse.csr_array)])
def test_wide_rows_under_a_linear_kernel_give_the_bits_of_float64(density, layout):
    X, y = rows(5000, 450, density)  # enough to be read in place
    assert_same_fit(SVC(kernel="linear", C=0.01), X, y > 0, layout)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", 0.3 * k.Linear() + k.RBF(0.3)], ids=str)
def test_raw_columns_give_the_bits_of_float64(kernel, layout):
    X, y = rows(150)
    X[:, 0] = 1e6 + 100 * X[:, 0]
    assert_same_fit(SVC(kernel=kernel), X, y, layout)
    X[:, 0] = 1e5 * X[:, 1]
    assert_same_fit(SVC(kernel=kernel), X, y, layout)


def test_copies_and_probabilities_give_the_bits_of_float64():
    X, y = rows(300)
    assert_same_fit(SVC(), np.tile(X, (4, 1)), np.tile(y, 4))
    first, second = (
        SVC(probability=True, random_state=0).fit(Z, y).predict_proba(Z)
        for Z in (X, X.astype(np.float64))
    )
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("kind", [np.uint8, np.int16, np.float16, bool])
def test_narrow_types_give_the_bits_of_float64(kind):
    X, y = rows(20_000)
    X = (9 * X).astype(kind)
    assert_same_fit(SVC(), X[:300], y[:300])
    assert_same_fit(OneClassSVM(nu=0.001), X, y, pd.DataFrame)


def test_a_search_gives_the_scores_of_float64():
    X, y = rows()
    first, second = (
        GridSearchCV(SVC(), {"C": [1, 10], "gamma": [0.5, "scale"]}, cv=3).fit(Z, y).cv_results_
        for Z in (X, X.astype(np.float64))
    )
    np.testing.assert_array_equal(first["mean_test_score"], second["mean_test_score"])


def test_a_model_keeps_nothing_of_a_mapped_file(tmp_path):
    X, y = rows()
    np.save(tmp_path / "rows.npy", X)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    model, expected = SVC().fit(mapped, y), SVC().fit(X, y)
    assert type(model.support_vectors_) is np.ndarray
    values = pickle.loads(pickle.dumps(model)).decision_function(mapped)
    np.testing.assert_array_equal(values, expected.decision_function(X))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("value", "words"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_values_that_are_not_finite_are_named(value, words, layout):
    X, y = rows()
    model = SVC().fit(X, y)
    X[-1, -1] = value
    with pytest.raises(ValueError, match=words):
        SVC().fit(layout(X), y)
    with pytest.raises(ValueError, match=words):
        model.predict(layout(X))


@pytest.mark.parametrize(
    ("count", "width", "params"),
    [
        (3000, 300, {}),
        (2500, 300, {"tol": 1e-9}),
        (3000, 300, {"kernel": "poly"}),
        (3000, 300, {"kernel": k.Tanimoto()}),
        (6000, 100, {"gamma": 0.3}),
    ],
    ids=str,
)
def test_rows_that_are_packed_in_excerpts_give_the_bits_of_float64(count, width, params):
    """Only float32 rows lack the room for a packed copy of them all in float64."""
    X, y = rows(count, width, density=1)
    assert_same_fit(SVC(**params), X, y == 1)


def test_a_narrow_kernel_gives_the_bits_of_float64_from_excerpts():
    X, _ = rows(40_000, 20, density=1)
    X[:, 2:] /= 64
    assert_same_fit(SVC(gamma=300), X, np.sin(9 * X[:, 0]) > 2 * X[:, 1] - 1)
