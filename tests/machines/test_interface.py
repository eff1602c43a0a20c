"""What holds for all of these machines."""

import inspect
import io
import pickle
import sys

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition, kernel_ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import KernelKMedoids, KernelNeighborsClassifier, KernelPCA, KernelRidge, KernelRidgeCV
from fastsvm.kernels import RBF, Pairwise, Polynomial, Spectrum, normalize
from tests.kernels.test_functions import jaccard, sets
from tests.kernels.test_strings import dna
from tests.processes import run_python
from tests.samples import blobs, machine

MACHINES = [KernelNeighborsClassifier, KernelKMedoids, KernelRidge, KernelRidgeCV, KernelPCA]
each_machine = pytest.mark.parametrize("make", MACHINES)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and limits memory")


def build(make, **params):
    return machine(make, **{"n_components": 3, "weights": "distance", "random_state": 0} | params)


def outputs(model, X):
    name = next(name for name in ("transform", "predict_proba", "predict") if hasattr(model, name))
    return getattr(model, name)(X)


def expected_failures(estimator):
    names = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    return dict.fromkeys(names, "a local search") if isinstance(estimator, KernelKMedoids) else {}


@pytest.mark.filterwarnings("ignore")  # the checks provoke scikit-learn's own warnings
@parametrize_with_checks(
    [
        *(make() for make in MACHINES),
        *(machine(make, kernel=RBF(0.1) + 0.1 * Polynomial(1)) for make in MACHINES),
        KernelRidge(solver="cg", tol=1e-10),
        KernelRidge(kernel="precomputed"),
        KernelNeighborsClassifier(kernel="precomputed"),
        KernelPCA(2, kernel="rbf", eigen_solver="arpack", fit_inverse_transform=True),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("theirs", [kernel_ridge.KernelRidge, decomposition.KernelPCA])
def test_parameters_and_defaults_are_scikit_learns(theirs):
    ours = inspect.signature(globals()[theirs.__name__]).parameters
    for name, parameter in inspect.signature(theirs).parameters.items():
        assert (ours[name].kind, ours[name].default) == (parameter.kind, parameter.default)


@each_machine
def test_every_parameter_is_documented_and_checked(make):
    for name in make().get_params():
        assert f"\n{name} : " in inspect.getdoc(make)
        with pytest.raises(ValueError, match=f"The '{name}' parameter of {make.__name__}"):
            make(**{name: "nonsense"}).fit(*blobs())


@each_machine
@pytest.mark.parametrize(
    ("kernel", "X"), [(normalize(Spectrum(2)), dna(60, 40)), (Pairwise(jaccard), sets(60))]
)
def test_strings_and_objects_give_the_precomputed_model(kernel, X, make):
    K, y = kernel(X), np.arange(60) % 3
    ours = build(make, kernel=kernel, n_neighbors=50).fit(X[:50], y[:50])
    theirs = build(make, kernel="precomputed", n_neighbors=50).fit(K[:50, :50], y[:50])
    assert_allclose(outputs(ours, X), outputs(theirs, K[:, :50]), atol=1e-7)


@each_machine
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_a_rows_outputs_depend_on_neither_its_batch_nor_later_changes_to_the_data(make, kernel):
    X, y = blobs(300, 7)
    model, rows = build(make, kernel=kernel).fit(X, y), X[::-1].copy()
    X[:] = 0
    assert_array_equal(outputs(model, rows)[-3:], [outputs(model, [row])[0] for row in rows[-3:]])
    assert_array_equal(
        outputs(model, rows), outputs(build(make, kernel=kernel).fit(*blobs(300, 7)), rows)
    )


@each_machine
@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
def test_a_stored_model_is_the_same_and_names_only_public_modules(make, kernel, tmp_path):
    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            assert module in ("fastsvm", "fastsvm.kernels") or module.startswith("numpy")
            return super().find_class(module, name)

    X, y = blobs()
    X = RBF()(X) if kernel == "precomputed" else X
    values = outputs(model := build(make, kernel=kernel).fit(X, y), X)
    joblib.dump(model, tmp_path / "model")
    for twin in (Spy(io.BytesIO(pickle.dumps(model))).load(), joblib.load(tmp_path / "model", "r")):
        assert_array_equal(outputs(twin, X), values)


@pytest.mark.parametrize(
    ("model", "way_out"),
    [
        (KernelRidge(solver="cholesky"), 'solver="cg"'),
        (KernelRidgeCV(), "KernelRidge"),
        (KernelPCA(), "n_components"),
        (KernelPCA(2, eigen_solver="dense"), "n_components"),
    ],
)
def test_dense_work_that_cannot_fit_is_refused_with_its_size(model, way_out):
    X = np.ones((2_000_000, 1))
    with pytest.raises(MemoryError, match=f"2,000,000 rows needs [0-9,.]+ GB.*{way_out}"):
        model.set_params(kernel="rbf").fit(X, X[:, 0])


@linux_only
@pytest.mark.slow
def test_streaming_holds_no_matrix():
    run_python("""
        from fastsvm import *
        from bench.worker import peak_megabytes
        X, y = blobs(12_000, 3)  # whose matrix takes 1,150 MB
        before = peak_megabytes()
        KernelNeighborsClassifier(kernel="poly").fit(X, y).predict(X)
        KernelKMedoids(2, kernel="rbf", cache_size=50).fit(X)
        KernelRidge(kernel="rbf").fit(X, y).predict(X)
        KernelPCA(2, kernel="rbf").fit(X).transform(X)
        assert peak_megabytes() < before + 250
    """)
