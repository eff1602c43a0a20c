"""Other libraries' arrays, through stand-ins that refuse what the real ones do."""

import numpy as np
import pyarrow
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastsvm
from fastsvm import SVC, SVR, KernelRidge
from fastsvm import kernels as k
from fastsvm.model_selection import GridSearchCV, KFold, cv_error
from tests.hard_cases.estimators import results
from tests.samples import blobs, machine

HOST, GPU = (1, 0), (2, 0)
X, Y = blobs(36, classes=3)
X = np.round(X * 8) / 8  # so that even bfloat16 holds it
WEIGHTS, GROUPS = 1.0 + np.arange(36) % 3, np.arange(36) // 2


class Array:
    """Has nothing but DLPack 1.0, and is on a GPU, as CuPy's are."""

    device = GPU

    def __init__(self, values):
        self._values = np.asarray(values)
        self.shape, self.dtype = self._values.shape, self._values.dtype

    def __getitem__(self, key):
        return type(self)(self._values[key])

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device != HOST or copy is False:
            raise BufferError("the memory is on a GPU")
        return self._values.__dlpack__(max_version=max_version, copy=True)


class OldOnHost(Array):
    device = HOST

    def __dlpack__(self, stream=None):
        return self._values.__dlpack__()


class OldOnGPU(Array):
    def __dlpack__(self, stream=None):
        raise RuntimeError("Unsupported device in DLTensor.")  # which NumPy says of its capsule


class OldCuPy(OldOnGPU):
    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def get(self):
        return self._values.copy()


class Narrow(Array):
    def __init__(self, values):
        super().__init__(values)
        self.dtype = "bfloat16"

    def __dlpack__(self, **_):
        raise BufferError("Unsupported dtype in DLTensor.")

    def astype(self, dtype):
        return Array(self._values.astype(dtype))


class Tensor(Array):
    """PyTorch's, with a gradient."""

    resolve_neg = None

    def __dlpack__(self, **_):
        raise BufferError("Can't export tensors that require gradient, use tensor.detach()")

    def numpy(self, *, force=False):
        assert force
        return self._values


def strided(values):
    return Array(np.repeat(values.astype(np.float16), 2, axis=0).copy("F")[::2])


def assert_same(found, expected):
    assert type(found) is type(expected)
    assert_array_equal(found, expected)


@pytest.mark.parametrize("wrap", [Array, OldOnHost, OldCuPy, Narrow, Tensor, strided])
def test_each_kind_of_array_gives_the_same_model_as_numpys(wrap):
    model, usual = SVC().fit(wrap(X), wrap(Y), wrap(WEIGHTS)), SVC().fit(X, Y, WEIGHTS)
    assert_same(model.decision_function(wrap(X)), usual.decision_function(X))
    assert_same(model.support_vectors_, usual.support_vectors_)
    assert model.score(wrap(X), wrap(Y), wrap(WEIGHTS)) == usual.score(X, Y, WEIGHTS)


@pytest.mark.parametrize(
    "name", [name for name in fastsvm.__all__ if name.startswith(("S", "K", "OneClass", "L", "Nu"))]
)
def test_every_estimator_takes_them(name):
    model, usual = (machine(getattr(fastsvm, name), kernel="rbf") for _ in range(2))
    assert_same(results(model.fit(Array(X), Array(Y)), Array(X)), results(usual.fit(X, Y), X))
    if hasattr(model, "score"):
        assert model.score(*map(Array, (X, Y, WEIGHTS))) == usual.score(X, Y, WEIGHTS)


@pytest.mark.parametrize(
    ("wrap", "make", "y"),
    [
        (fastsvm.OneVsRestClassifier, fastsvm.SVC, Y),
        (fastsvm.MultiOutputRegressor, SVR, X[:, :2].copy()),
    ],
)
def test_the_wrappers_take_them(wrap, make, y):
    model, usual = wrap(make()).fit(Array(X), Array(y)), wrap(make()).fit(X, y)
    assert_same(model.predict(Array(X)), usual.predict(X))


def inner(A, B):
    assert type(A) is type(B) is np.ndarray
    return A @ B.T


@pytest.mark.parametrize("kernel", ["precomputed", inner, k.Function(inner), k.RBF().on([0, 2])])
def test_every_form_of_kernel_takes_them(kernel):
    rows = X @ X.T if kernel == "precomputed" else X
    model, usual = SVR(kernel=kernel).fit(Array(rows), Y), SVR(kernel=kernel).fit(rows, Y)
    assert_same(model.predict(Array(rows)), usual.predict(rows))


def test_kernels_splitters_and_functions_take_them():
    assert_same(k.RBF()(Array(X), Array(X[:3])), k.RBF()(X, X[:3]))
    folds = KFold(3, stratify=True)
    pairs = zip(folds.split(*map(Array, (X, Y, GROUPS))), folds.split(X, Y, GROUPS), strict=True)
    for found, expected in pairs:
        assert_same(found[1], expected[1])
    problem = np.eye(2), [-1, -2], [1, -1], [5, 5]
    assert_same(fastsvm.solve_qp(*map(Array, problem)).alpha, fastsvm.solve_qp(*problem).alpha)
    assert fastsvm.separability(Array([[0.0], [2.0]]), Array([0, 1])).margin == pytest.approx(1)


@pytest.mark.parametrize(
    ("model", "grid"), [(SVC(), {"C": [1, 9]}), (KernelRidge(kernel="rbf"), {"alpha": [1, 9]})]
)
def test_searches_take_them(model, grid):
    def outputs(wrap):
        data, options = (wrap(X), wrap(Y)), {"groups": wrap(GROUPS), "sample_weight": wrap(WEIGHTS)}
        search = GridSearchCV(model, grid, cv=3).fit(*data, **options)
        error = cv_error(model, *data, cv=3, **options).error
        return [*search.cv_results_["mean_test_score"], search.score(*data), error]

    assert outputs(Array) == outputs(np.asarray)


def test_a_pipelines_first_step_gets_x_as_it_was_given():
    model = make_pipeline(FunctionTransformer(lambda rows: Array(2 * rows._values)), SVC())
    found = cv_error(model, Array(X), Array(Y), cv=3).predictions
    assert_same(found, cv_error(SVC(), 2 * X, Y, cv=3).predictions)


def test_other_libraries_estimators_get_all_as_it_was_given():
    class Theirs(BaseEstimator):
        def fit(self, X, y):
            self.types_ = type(X), type(y)
            return self

        def score(self, X, y):
            return 0.0

    search = GridSearchCV(Theirs(), {}, cv=2).fit(OldOnHost(X), OldOnHost(Y))
    assert search.best_estimator_.types_ == (OldOnHost, OldOnHost)


def test_cupys_sparse_matrices_become_scipys():
    members = {"__module__": "cupyx.scipy.sparse._csr", "get": lambda _: sparse.csr_matrix(X)}
    rows, usual = type("csr_matrix", (), members)(), SVC().fit(sparse.csr_matrix(X), Y)
    assert_same(SVC().fit(rows, Y).decision_function(rows), usual.decision_function(X))


def test_an_array_that_cannot_come_to_the_host_is_refused_by_name():
    for name, data in ("X", (OldOnGPU(X), Y)), ("sample_weight", (X, Y, OldOnGPU(WEIGHTS))):
        with pytest.raises(ValueError, match=f"{name} is a OldOnGPU that cannot.*Unsupported dev"):
            SVC().fit(*data)


def test_their_values_are_checked_as_any_are():
    with pytest.raises(ValueError, match="X contains NaN"):
        SVC().fit(Array(np.where(X > 0, X, np.nan)), Y)
    with pytest.raises(ValueError, match="NaN"):  # pyarrow's own export would refuse the gap
        SVR().fit(X, pyarrow.array([None, *Y[1:].tolist()]))
