"""Every kernel on vectors keeps its digits in onnxruntime, and every other is refused."""

import math

import numpy as np
import onnx
import pytest
from hypothesis import assume, given, settings
from scipy import sparse

from fastsvm import SVC, SVDD, SVR, KernelRidge, LinearSVC, io
from fastsvm import kernels as K
from fastsvm._core.programs.graph import Node
from fastsvm._native import Operation
from fastsvm.io._onnx import loops
from fastsvm.kernels._base import Kernel
from tests.io.runtime import assert_close, assert_exported, nodes_of, run
from tests.kernels import trees
from tests.samples import documents

rng = np.random.default_rng(0)
X, NEW = (rng.random((rows, 4)) * (rng.random((rows, 4)) < 0.7) for rows in (40, 30))
NEW[0], NEW[1], X[2] = X[0], 0, 0
Y = X @ [1, -1, 2, 0.5]
STRINGS = ["ab ba", "ab ab", "ba ba", "aa bb"]

EXPORTED = [
    K.Linear(),
    K.Polynomial(0),
    K.Polynomial(5, gamma=0.7, coef0=-0.9),
    K.RBF(0),
    K.RBF(0.3),
    K.Gaussian([0.1, 1, 3, 0.7]),
    K.Gaussian(np.eye(4) + 0.3),
    K.Sigmoid(0.3, coef0=-0.1),
    K.Cosine(),
    K.Laplacian(0.3),
    *(K.Matern(nu, length_scale=0.7) for nu in (0.5, 1.5, 2.5, math.inf)),
    K.Matern(0.5, length_scale=[0.1, 1, 3, 0.7]),
    K.ChiSquared(0.3),
    K.Intersection(),
    K.Tanimoto(),
    K.TfidfCosine(),
    K.exp(0.1 * K.Intersection()),
    K.normalize(K.Linear().on([0, 1]) * K.Tanimoto()),
    K.normalize(K.normalize(K.Polynomial(2, coef0=0)) + K.RBF()),
]
REFUSED = [
    (K.Spectrum(2), STRINGS, "compares strings"),
    (K.Mismatch(2), STRINGS, "compares strings"),
    (K.Subsequence(2), STRINGS, "compares strings"),
    (K.WeightedDegree(2), STRINGS, "compares strings"),
    (K.TfidfCosine(), STRINGS, "was fitted on strings"),
    (K.Function(trees.shifted_products), X[:4], "calls a Python function"),
    (K.Pairwise(np.dot), X[:4], "calls a Python function"),
]


def matrix_in_onnx(kernel, rows, new):
    """From a ridge whose coefficients are the identity."""
    model = KernelRidge(kernel=kernel, alpha=1e7).fit(rows, np.ones(rows.shape[0]))
    model.dual_coef_, model._primal = np.eye(rows.shape[0]), None
    return run(io.to_onnx(model, new), new)["predict"]


def test_every_public_kernel_is_exported_or_refused():
    public = [getattr(K, name) for name in K.__all__]
    kinds = {kind for kind in public if isinstance(kind, type) and issubclass(kind, Kernel)}
    assert kinds - {type(kernel) for kernel in [*EXPORTED, *(it[0] for it in REFUSED)]} == set()
    others = {kind.__name__ for kind in public if kind not in kinds}
    assert others == {"exp", "normalize", "check_mercer", "MercerFeatures"}


@pytest.mark.parametrize("kernel", EXPORTED, ids=lambda kernel: repr(kernel)[:40])
def test_a_kernels_values_and_its_diagonal(kernel):
    assert_close(matrix_in_onnx(kernel, X, NEW), kernel.fit(X)(NEW, X), 1e-14)
    if kernel.is_mercer:
        ball = SVDD(kernel=kernel).fit(X)
        found = run(io.to_onnx(ball, X), NEW)["decision_function"]
        assert_close(found, ball.decision_function(NEW), 1e-14)


@pytest.mark.parametrize(("kernel", "rows", "reason"), REFUSED)
def test_other_kernels_are_refused_by_name(kernel, rows, reason):
    model = SVC(kernel=2 * kernel + 1).fit(rows, [0, 1, 0, 1])
    with pytest.raises(ValueError, match=rf"The kernel {type(kernel).__name__}\(.* it {reason}"):
        io.to_onnx(model, rows)


def test_a_bare_callable_is_refused_by_name():
    with pytest.raises(ValueError, match=r"shifted_products.* calls a Python function"):
        io.to_onnx(SVR(kernel=trees.shifted_products).fit(X, Y), X)


def test_an_unknown_encoding_is_refused():
    class Hellinger(Kernel):
        def _compile(self, scope):
            return Node(Operation.PRODUCT, input=scope.vectors("roots", lambda X, _: X**0.5))

    with pytest.raises(ValueError, match=r"Hellinger.* the encoding 'roots'"):
        io.to_onnx(SVR(kernel=Hellinger()).fit(X, Y), X)


def test_additive_chi_squared():
    assert_exported(KernelRidge(100, kernel="additive_chi2").fit(X, Y), NEW)


@settings(max_examples=4 * settings.default.max_examples)
@given(trees.vector_samples())
def test_any_tree_equals_numpy(sample):
    assume(not any(isinstance(part, K.Function) for part in sample.kernel._parts()))
    assert_close(matrix_in_onnx(sample.kernel, sample.X, sample.others), sample.cross, 1e-12)
    if sample.kernel.is_mercer:
        ball = SVDD(kernel=sample.kernel).fit(sample.X)
        found = run(io.to_onnx(ball, sample.others), sample.others)["decision_function"]
        size = max(1, np.abs(sample.gram).max())
        assert_close(found / size, ball.decision_function(sample.others) / size, 1e-12)


@pytest.mark.parametrize(
    "kernel",
    [K.RBF(), K.Matern(0.5), K.Matern(2.5), K.Laplacian(), K.Gaussian(np.eye(4) + 0.3)],
    ids=lambda kernel: repr(kernel)[:15],
)
def test_distances_far_from_the_origin(kernel):
    assert_close(
        matrix_in_onnx(kernel, X + 1.7e9, NEW + 1.7e9), kernel(NEW + 1.7e9, X + 1.7e9), 1e-14
    )


@pytest.mark.parametrize("kernel", [K.RBF(), K.Matern(1.5)], ids=repr)
def test_distances_in_clusters_far_apart(kernel):
    rows, new = (it + 1e7 * (np.arange(len(it)) % 3)[:, None] for it in (X, NEW))
    assert_close(matrix_in_onnx(kernel, rows, new), kernel(new, rows), 1e-14)


@pytest.mark.parametrize("step", [0, 1e-12, 1e-8])
def test_distances_near_zero_under_a_cusp(step):
    rows = np.c_[X, np.zeros(40)]
    distances = np.linalg.norm((rows + step)[:, None] - rows, axis=2)
    assert_close(matrix_in_onnx(K.Matern(0.5), rows, rows + step), np.exp(-distances), 1e-15)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize(
    "kernel", [K.Cosine(), K.TfidfCosine(), K.ChiSquared(), K.Matern(2.5)], ids=repr
)
def test_rows_of_extreme_sizes(kernel, scale):
    scale = math.sqrt(scale) if isinstance(kernel, K.Matern | K.ChiSquared) else scale
    assert_close(matrix_in_onnx(kernel, X, NEW * scale), kernel.fit(X)(NEW * scale, X), 1e-14)


def test_the_optimiser_keeps_numbers_that_float32_would_round_to_one_or_zero():
    kernel = K.exp((1 + 1e-9) * K.RBF(0.3))
    assert_close(matrix_in_onnx(kernel, X, NEW), kernel(NEW, X), 1e-14)
    kernel = K.normalize(1e-60 * K.Linear() + 1e-60)
    assert_close(matrix_in_onnx(kernel, X, NEW), kernel(NEW, X), 1e-14)


@pytest.mark.parametrize("kernel", [K.ChiSquared(), K.Intersection(), K.TfidfCosine()], ids=repr)
def test_a_negative_count_fails_at_run_time(kernel):
    with pytest.raises(Exception, match="X_holds_a_negative_count"):
        matrix_in_onnx(kernel, X, NEW - 0.01)


@pytest.mark.parametrize(
    "model", [SVC(), SVC(kernel=K.Tanimoto()), SVC(kernel="linear"), LinearSVC()], ids=repr
)
def test_sparse_documents_stay_small(model):
    random = np.random.default_rng(0)
    rows = sparse.csr_array(random.random((420, 20_000)) < random.random((420, 1)) / 500) / 4
    exported = assert_exported(model.fit(rows[:400], np.arange(400) % 3), rows[380:])
    assert exported.ByteSize() < 1e6  # the dense vectors would take 64 MB


@pytest.mark.parametrize(
    ("kernel", "rate", "order", "power"),
    [(K.Laplacian(0.1), 0.1, 1, 1), (K.Matern(0.5), 1, 2, 1), (K.RBF(1e4), 1e4, 2, 2)],
)
def test_differences_leave_out_the_columns_that_no_vector_has(kernel, rate, order, power):
    rows = sparse.vstack([documents(40, 50_000, 5), documents(10, 50_000, 5, seed=1)], "csr")
    exported = io.to_onnx(model := SVR(kernel=kernel).fit(rows[:40], Y), rows)
    used = np.unique(rows.indices)
    differences = rows[30:, used].toarray()[:, None] - model.support_vectors_[:, used].toarray()
    values = np.exp(-rate * np.linalg.norm(differences, order, axis=2) ** power)
    expected = values @ model.dual_coef_.toarray()[0] + model.intercept_
    assert_close(run(exported, rows[30:])["predict"], expected, 1e-14)
    assert exported.ByteSize() < 2e5


def test_memory_does_not_grow_as_rows_times_vectors_times_features():
    rows = np.random.default_rng(0).random((500, 100))
    exported = io.to_onnx(KernelRidge(kernel="laplacian").fit(rows, rows[:, 0]), rows)
    (scan,) = (node for node in nodes_of(exported.graph) if node.op_type == "Scan")
    batches = onnx.helper.make_tensor_value_info(scan.input[0], onnx.TensorProto.DOUBLE, [None] * 3)
    exported.graph.output.append(batches)
    count, size, _ = run(exported, rows)[scan.input[0]].shape
    assert size * rows.size <= loops._VALUES_AT_ONCE
    assert 500 <= count * size < 500 + count
