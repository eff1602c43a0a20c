"""Kernels that were written for scikit-learn, against its own estimators."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import decomposition, kernel_ridge, model_selection, svm
from sklearn.base import clone
from sklearn.gaussian_process import kernels as gp
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastsvm
from fastsvm import SVC, KernelPCA, KernelRidge
from fastsvm.io import from_sklearn
from fastsvm.kernels import RBF, Function, MercerFeatures, Pairwise, check_mercer, normalize
from fastsvm.model_selection import GridSearchCV, LeaveOneOut, cv_error
from tests.hard_cases.estimators import results
from tests.samples import machine

X = np.random.default_rng(0).integers(0, 6, (40, 3))
Y = (X[:, 0] + X[:, 1] > 5) * 1
COLUMNS = dict(zip("abc", X.T, strict=True))
WORDS = ["".join(map(str, row)) for row in X]


def of_columns(A):
    return np.column_stack([A[name].to_numpy() for name in "abc"])


def of_words(A):
    return np.array([[*map(int, str(word))] for word in A])


def of_sparse(A):
    return A.toarray()


# Each container of X's rows, and how to read them back.
CONTAINERS = {
    "array": (X.astype(np.uint8), np.asarray),
    "list": (X.tolist(), np.array),
    "tuple": (tuple(map(tuple, X)), np.array),
    "strings": (np.array(WORDS), of_words),
    "three axes": (X[:, None], lambda A: A[:, 0]),
    "csr_matrix": (sparse.csr_matrix(X), of_sparse),
    "csr_array": (sparse.csr_array(X), of_sparse),
    "csc_matrix": (sparse.csc_matrix(X), of_sparse),
    "coo_array": (sparse.coo_array(X), of_sparse),
    "pandas": (pd.DataFrame(COLUMNS | {"word": WORDS}, index=range(90, 50, -1)), of_columns),
    "polars": (pl.DataFrame(COLUMNS | {"word": WORDS}), of_columns),
    "pyarrow": (pa.table(COLUMNS | {"word": WORDS}), of_columns),
    "pandas series": (pd.Series(WORDS), of_words),
    "polars series": (pl.Series(WORDS), of_words),
    "pyarrow column": (pa.chunked_array([WORDS[:9], WORDS[9:]]), of_words),
}
ON_BLOCKS = [
    *(fastsvm.SVC, fastsvm.NuSVC, fastsvm.SVR, fastsvm.NuSVR, fastsvm.OneClassSVM, fastsvm.SVDD),
    *(fastsvm.KernelNeighborsClassifier, fastsvm.KernelKMedoids, MercerFeatures),
]


def gaussian(A, B):
    return np.exp(-0.2 * ((A[:, None] * 1.0 - B) ** 2).sum(axis=2))


def type_of(rows):
    return type(rows), str(getattr(rows, "dtypes", getattr(rows, "dtype", None)))


class Picky:
    """Takes nothing but one container, with its own types."""

    def __init__(self, name):
        self.name = name

    def __call__(self, A, B):
        rows, read = CONTAINERS[self.name]
        assert type(A) is type(B) is type(rows)
        assert isinstance(A, pd.DataFrame) or type_of(A) == type_of(B) == type_of(rows)
        return gaussian(read(A), read(B))


def build(make, kernel, probability=False):
    if make is MercerFeatures:
        return make(kernel, n_components=3)
    return machine(make, kernel=kernel, probability=probability, n_clusters=3, tol=1e-8)


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_function_of_blocks_gets_the_callers_container(name):
    rows = CONTAINERS[name][0]
    for make in ON_BLOCKS:
        expected = results(build(make, Function(gaussian)).fit(X, Y), X)
        stored = pickle.dumps(build(make, Picky(name)).fit(rows, Y))
        assert b"_containers" not in stored
        assert_allclose(results(pickle.loads(stored), rows), expected, atol=1e-6, err_msg=make)
    # Numbers deal the rows into the same folds in any container, and words into others.
    shares = build(SVC, Picky(name), probability=True).fit(rows, Y).predict_proba(rows)
    expected = build(SVC, Function(gaussian), probability=True).fit(X, Y).predict_proba(X)
    has_words = CONTAINERS[name][1] in (of_words, of_columns)
    assert_allclose(shares, expected, atol=0.2 if has_words else 1e-6)
    assert check_mercer(Picky(name), rows)
    assert fastsvm.separability(rows, Y, kernel=Picky(name))


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_model_keeps_its_rows_in_that_container(name):
    rows, read = CONTAINERS[name]
    model = SVC(kernel=Picky(name)).fit(rows, Y)
    K = model.kernel(rows, model.support_vectors_)
    assert_allclose(K @ model.dual_coef_[0] + model.intercept_, model.decision_function(rows))
    medoids = fastsvm.KernelKMedoids(3, kernel=Picky(name)).fit(rows)
    assert_array_equal(read(medoids.cluster_centers_), X[medoids.medoid_indices_])
    nearest = fastsvm.KernelNeighborsClassifier(kernel=Picky(name)).fit(rows, Y).kneighbors()[0]
    expected = np.sort(RBF(0.2).distance(X))[:, 1:6]
    assert_allclose(nearest, expected, atol=1e-7)


@pytest.mark.parametrize("name", CONTAINERS)
def test_one_of_scikit_learns_models_comes_over_with_its_container(name):
    rows = CONTAINERS[name][0]
    theirs = svm.SVC(kernel=Picky(name)).fit(rows, Y)
    model = from_sklearn(theirs)
    assert_allclose(model.decision_function(rows), theirs.decision_function(rows), atol=1e-10)
    assert model.margin_ == pytest.approx(SVC(gamma=0.2).fit(X, Y).margin_, rel=0.01)


# Like scikit-learn's, a search cuts a tuple into lists, and any sparse matrix into CSR.
@pytest.mark.parametrize("name", sorted(CONTAINERS.keys() - {"tuple", "csc_matrix", "coo_array"}))
def test_a_search_passes_the_container_on(name):
    rows, options = CONTAINERS[name][0], {"cv": 2, "scoring": "roc_auc", "error_score": "raise"}
    expected = model_selection.GridSearchCV(
        svm.SVC(gamma=0.2, tol=1e-9), {"C": [0.1, 9]}, **options
    )
    expected = expected.fit(X, Y).cv_results_["mean_test_score"]
    model = SVC(kernel=Picky(name), tol=1e-9)
    for estimator, C in (model, "C"), (make_pipeline(FunctionTransformer(), model), "svc__C"):
        search = GridSearchCV(estimator, {C: [0.1, 9]}, n_jobs=1, **options).fit(rows, Y)
        assert_allclose(search.cv_results_["mean_test_score"], expected)
    errors = (
        cv_error(*problem, Y, cv=LeaveOneOut(), n_jobs=1).error
        for problem in [(model, rows), (SVC(gamma=0.2, tol=1e-9), X)]
    )
    assert len(set(errors)) == 1


def test_new_rows_come_first_and_as_they_are():
    seen = set()

    def spy(A, B):
        seen.add((type(A), type(B)))
        return gaussian(np.array(A), np.array(B))

    model = SVC(kernel=spy).fit(X, Y)
    seen.clear()
    assert_array_equal(model.predict(X.tolist()), SVC(gamma=0.2).fit(X, Y).predict(X))
    assert (list, np.ndarray) in seen
    assert (np.ndarray, list) not in seen


def test_equally_long_lists_have_no_width():
    def overlap(A, B):
        return [[len({*a} & {*b}) for b in B] for a in A]

    model = SVC(kernel=overlap).fit([["a", "b"], ["a", "c"], ["x", "y"], ["x", "z"]], [0, 0, 1, 1])
    assert model.predict([["x"], ["a", "b", "c"]]).tolist() == [1, 0]


def test_a_function_may_read_nothing_but_a_frames_index():
    table = pd.DataFrame(gaussian(X, X), index=(names := [f"row {i}" for i in range(40)]))
    table.columns, frame = names, pd.DataFrame({"nothing": 0}, index=names)
    model = SVC(kernel=lambda A, B: table.loc[A.index, B.index], probability=True).fit(frame, Y)
    assert_array_equal(model.predict(frame), SVC(gamma=0.2).fit(X, Y).predict(X))
    assert model.predict_proba(frame)[np.arange(40), Y].mean() > 0.7
    assert fastsvm.separability(frame, Y, kernel=model.kernel)


def test_a_function_may_squeeze_its_matrix():
    model = SVC(kernel=lambda A, B: gaussian(A, B).squeeze()).fit(X[:33], Y[:33])
    assert_allclose(model.decision_function(X[:1]), model.decision_function(X)[:1])


def test_a_function_that_was_written_for_arrays_is_told_of_function():
    with pytest.raises(TypeError, match=r"got a list.*wrap it in fastsvm.kernels.Function"):
        SVC(kernel=gaussian).fit(X.tolist(), Y)


@pytest.mark.parametrize(
    "rows",
    [
        *(X, X.astype(np.float32), X.tolist(), pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS)),
        *(sparse.csr_matrix(X), sparse.csr_array(X / 1), sparse.csc_matrix(X), sparse.coo_array(X)),
    ],
    ids=lambda rows: type(rows).__name__,
)
def test_ridge_and_pca_pass_the_rows_that_scikit_learns_do(rows):
    seen = set()

    def spy(a, b, gamma):
        seen.update((type(row), row.dtype, row.shape) for row in (a, b))
        a, b = (row.toarray()[0] if sparse.issparse(row) else row for row in (a, b))
        return np.exp(-gamma * np.sum((a - b) ** 2.0))

    def outcome(model):
        seen.clear()
        model.set_params(kernel=spy, kernel_params={"gamma": 0.25}).fit(some, Y[:8])
        method = model.transform if hasattr(model, "transform") else model.predict
        return np.abs(method(some)), set(seen)

    some = rows.tocsr()[:8].asformat(rows.format) if sparse.issparse(rows) else rows[:8]
    for ours, theirs in [
        (KernelRidge(), kernel_ridge.KernelRidge()),
        (fastsvm.KernelRidgeCV([1.0]), kernel_ridge.KernelRidge()),
        (KernelPCA(2), decomposition.KernelPCA(2)),
    ]:
        (values, passed), (expected, wanted) = outcome(ours), outcome(theirs)
        assert passed == wanted
        assert_allclose(values, expected, atol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_function_of_two_rows_may_give_a_matrix_of_one_value(container):
    def one(a, b):
        return a * b.T if sparse.issparse(a) else a[None] @ b[:, None]

    rows = container(X[:9])
    expected = KernelRidge().fit(X[:9], Y[:9]).predict(X[:9])
    assert_allclose(KernelRidge(kernel=one).fit(rows, Y[:9]).predict(rows), expected, atol=1e-9)


PROCESSES = [
    2.0 * gp.Matern([1.0, 2.0, 3.0]),
    gp.RBF(2.0) + gp.WhiteKernel(0.5),  # whose noise only k(X) holds, and not k(X, X)
    gp.DotProduct() ** 2 * gp.RationalQuadratic(),
]


@pytest.mark.parametrize("kernel", PROCESSES, ids=repr)
def test_a_gaussian_processs_kernel_gives_scikit_learns_model(kernel):
    rows, new = pd.DataFrame(COLUMNS) / 2, pd.DataFrame(COLUMNS) / 3
    for ours, theirs, method in [
        (KernelRidge(), kernel_ridge.KernelRidge(), "predict"),
        (KernelRidge(solver="cg"), kernel_ridge.KernelRidge(), "predict"),
        (fastsvm.KernelRidgeCV([1.0]), kernel_ridge.KernelRidge(), "predict"),
        (KernelPCA(2), decomposition.KernelPCA(2), "transform"),
        (SVC(tol=1e-9), svm.SVC(tol=1e-9), "decision_function"),
    ]:
        fitted = (model.set_params(kernel=kernel).fit(rows, Y) for model in (ours, theirs))
        assert_allclose(*(np.abs(getattr(one, method)(new)) for one in fitted), atol=1e-4)


def test_it_serves_the_inverse_transform():
    models = (
        make(2, kernel=gp.RBF(3.0), fit_inverse_transform=True).fit(X)
        for make in (KernelPCA, decomposition.KernelPCA)
    )
    assert_allclose(*(model.inverse_transform(model.transform(X)) for model in models), atol=1e-6)


@pytest.mark.parametrize(
    ("ours", "theirs"), [(KernelRidge, kernel_ridge.KernelRidge), (fastsvm.SVR, svm.SVR)]
)
def test_its_parameters_can_be_searched(ours, theirs):
    kernel, grid = gp.RBF() + gp.WhiteKernel(), {"kernel__k1__length_scale": [0.5, 3.0]}
    searches = [
        GridSearchCV(ours(kernel=kernel), grid, cv=2, n_jobs=1),
        model_selection.GridSearchCV(theirs(kernel=kernel), grid, cv=2),
    ]
    assert_allclose(*(one.fit(X, Y).cv_results_["mean_test_score"] for one in searches), atol=5e-3)
    assert kernel.k1.length_scale == 1


@pytest.mark.parametrize("make", [KernelRidge, fastsvm.SVR])
def test_a_later_change_to_it_does_not_reach_the_model(make):
    expected = (model := make(kernel=gp.RBF()).fit(X, Y)).predict(X)
    twin = pickle.loads(pickle.dumps(model.set_params(kernel__length_scale=9.0)))
    assert_array_equal(twin.predict(X), expected)


def test_it_joins_an_expression():
    kernel = clone(RBF(0.3) * gp.RBF(2.0) + normalize(gp.DotProduct() + gp.WhiteKernel()))
    kernel.set_params(k1__k2__f__length_scale=1.0)
    norms = np.sqrt(1 + (X**2).sum(axis=1))
    assert_allclose(kernel(X), rbf_kernel(X, gamma=0.8) + (X @ X.T + 1) / np.outer(norms, norms))


def test_an_expression_that_starts_with_it_says_what_to_do():
    with pytest.raises(ValueError, match="Put that on the left"):
        KernelRidge(kernel=gp.RBF() + RBF()).fit(X, Y)


def bell(a, b):
    return np.exp(-np.sum((a - b) ** 2))


SQUARE = np.eye(24) + 1
OF_TWO_ROWS = [
    (bell, X),  # one number
    (bell, [*X]),
    (np.dot, X),  # raises
    (np.dot, X[:, :1]),
    (np.dot, SQUARE),  # has the right shape, and is symmetric
    (np.dot, SQUARE[:3, :3]),
    (lambda a, b: np.exp(-np.abs(a - b)), X[:, :1]),
    (lambda a, b: float(a @ b), pd.DataFrame(COLUMNS)),
    (lambda a, b: len(a & b), [{*row} for row in X]),
    (lambda a, b: a.count(b[0]) * b.count(a[0]), WORDS),
    (lambda a, b: a.multiply(b).sum(), sparse.csr_matrix(X)),
]


@pytest.mark.parametrize("wrap", [lambda f: f, Function], ids=["bare", "Function"])
@pytest.mark.parametrize(("f", "rows"), OF_TWO_ROWS)
def test_a_function_of_two_rows_is_pointed_to_pairwise(f, rows, wrap):
    y = np.arange(np.shape(rows)[0]) % 2
    for make in SVC, fastsvm.KernelNeighborsClassifier, MercerFeatures:
        with pytest.raises(ValueError, match="Pairwise"):
            make(kernel=wrap(f)).fit(rows, y)


@pytest.mark.parametrize(
    ("f", "rows"), [(bell, X.tolist()), (lambda a, b: float(a.b * b.b), pd.DataFrame(COLUMNS))]
)
def test_so_is_one_that_expects_arrays_or_names(f, rows):
    with pytest.raises(ValueError, match="Pairwise"):
        SVC(kernel=f).fit(rows, Y)


def test_the_advice_for_a_function_of_two_sparse_matrices_works():
    def product(a, b):
        return (a * b.T)[0, 0]

    rows = sparse.csr_matrix(X[:6])
    with pytest.raises(ValueError, match="Pairwise") as caught:
        SVC(kernel=product).fit(rows, np.arange(6) % 2)

    def advised(a, b):
        names = {"a": a, "b": b, "csr_matrix": sparse.csr_matrix}
        exec(str(caught.value).split("`")[1], names)
        return product(names["a"], names["b"])

    assert_allclose(Pairwise(advised)(rows), X[:6] @ X[:6].T)


@pytest.mark.parametrize("noise", [1.0, 1e-4, np.arange(40) < 3])
@pytest.mark.parametrize("container", [np.asarray, sparse.csc_matrix, pd.DataFrame])
def test_a_term_for_one_object_as_both_arguments_is_refused(container, noise):
    def noisy(A, B):
        K = rbf_kernel(A, B)
        return K + np.diag(np.resize(noise, len(K))) if A is B else K

    with pytest.raises(ValueError, match="A is B"):
        SVC(kernel=noisy).fit(container(X), Y)


def test_so_is_one_for_rows_or_for_equal_blocks():
    with pytest.raises(ValueError, match="A is B"):
        KernelRidge(kernel=lambda a, b: bell(a, b) + (a is b)).fit(X, Y)
    with pytest.raises(ValueError, match="rows beside them"):
        SVC(kernel=lambda A, B: gaussian(A, B) + np.eye(len(A), len(B)) * np.array_equal(A, B)).fit(
            X, Y
        )


def test_a_diagonal_that_is_only_rounded_otherwise_is_not():
    rows = X / 3 + 1e5  # for one object, scikit-learn sets each row's own distance to 0
    expected = SVC(gamma=1 / 3).fit(rows, Y).decision_function(rows)
    assert_allclose(
        SVC(kernel=rbf_kernel).fit(rows, Y).decision_function(rows), expected, atol=5e-3
    )


def test_a_fault_in_one_row_is_not_taken_for_a_function_of_two_rows():
    def fussy(A, B):
        if (A == 5).all(axis=-1).any():
            raise ZeroDivisionError("mine")
        return A @ B.T

    with pytest.raises(ZeroDivisionError, match=r"^mine$"):
        SVC(kernel=fussy).fit(np.r_[X[:9], [[5, 5, 5]]], Y[:10])


def test_function_and_pairwise_keep_their_arrays():
    def arrays(A, B):
        assert {type(A), type(B)} in ({np.ndarray}, {sparse.csr_array})
        return rbf_kernel(A, B)

    for rows in X.tolist(), pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS), sparse.csc_matrix(X):
        assert_allclose(Function(arrays)(rows), rbf_kernel(X))
    assert_array_equal(Pairwise(lambda a, b: a.ndim)(sparse.csr_matrix(X[:2])), np.ones((2, 2)))


def of_float_arrays(A, B):
    """Of blocks or of rows, as format 5 passed them."""
    assert A.dtype == B.dtype == np.float64
    assert isinstance(A, np.ndarray | sparse.sparray)
    return A @ B.T


def test_a_bare_callable_that_format_5_stored_still_gets_arrays():
    """The file holds (model, values) pairs, and must never be rewritten."""
    stored = pickle.loads((Path(__file__).parent / "stored/bare-format-5.pickle").read_bytes())
    assert len(stored) == 12
    for place, (model, expected) in enumerate(stored):
        single = X[:10].astype(np.float32)
        rows = [pd.DataFrame(single, columns=[*"abc"]), single.tolist(), sparse.csr_matrix(single)]
        for one in model, pickle.loads(pickle.dumps(model)):
            assert_allclose(results(one, rows[place % 3]), expected, atol=1e-7)


@pytest.mark.parametrize("count", [3, 4, 5, 6, 30])
def test_a_function_that_mirrors_a_triangle_is_refused_on_few_rows_too(count):
    def mirrored(A, B):
        K, size = A @ B.T, min(len(A), len(B))
        K[:size, :size] = np.triu(K[:size, :size]) + np.triu(K[:size, :size], 1).T
        return K

    X = np.random.default_rng(0).normal(size=(count, 2))
    with pytest.raises(ValueError, match="depends on the rows beside them"):
        SVC(kernel=mirrored).fit(X, np.arange(count) % 2)
