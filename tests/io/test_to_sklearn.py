import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import decomposition, kernel_ridge, multiclass, multioutput, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import fastsvm
from fastsvm import SVC, SVR, KernelPCA, KernelRidge, LinearSVC, io, kernels
from fastsvm.io import to_sklearn
from tests.oracles import dense, kernel_matrix
from tests.pickles import modules_named
from tests.samples import blobs, machine

pytestmark = pytest.mark.filterwarnings("ignore:.*prob.*deprecated:FutureWarning")
MACHINES = ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"]
METHODS = "predict", "decision_function", "score_samples", "transform", "predict_proba"
EQUAL_KERNELS = [
    kernels.Linear(),
    kernels.RBF(sigma=2),
    kernels.Polynomial(2, gamma=0.3),
    kernels.Sigmoid(0.01, coef0=0.1),
    kernels.Laplacian(0.2),
    kernels.Cosine(),
    kernels.ChiSquared(0.4),
]


def as_array(values):
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def converted(model, rows, atol=1e-8):
    """The twin as it comes out of a pickle, once it has been seen to give the model's outputs."""
    twin = to_sklearn(model)
    assert not [name for name in modules_named(twin) if name.startswith("fastsvm")]
    twin = pickle.loads(pickle.dumps(twin))
    methods = [name for name in METHODS if hasattr(model, name)]
    assert methods == [name for name in METHODS if hasattr(twin, name)]
    for name in methods:
        found, expected = (as_array(getattr(one, name)(rows)) for one in (twin, model))
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        if expected.dtype.kind == "f":  # scikit-learn stops coupling early, even for two classes
            assert_allclose(found, expected, rtol=0, atol=6e-3 if "proba" in name else atol)
        else:
            assert_array_equal(found, expected)
    return twin


def rows_for(kernel, classes=2):
    """The kernel's parameter, 100 training rows, their labels, and new rows."""
    X, y = blobs(200, classes=classes)
    if kernel == "precomputed":
        X = kernel_matrix("rbf", X, X[:100])
    elif kernel == "sparse":
        X, kernel = sparse.csr_array(X * (X > 0)), "rbf"
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    elif "chi" in repr(kernel).lower():
        X = abs(X)
    return kernel, X[:100], y[:100], X[100:]


def raw_columns(classes=2):
    """A timestamp and a price, beside columns of ordinary size."""
    X, y = blobs(240, classes=classes)
    X = (X * [3e6, 1e4, 1, 1]).round(2) + np.array([1.7e9, 3e5, 0, 0])
    return X[:120], y[:120], X[120:]


def laplacian_of_rows(x, z, gamma=1.0):
    return np.exp(-gamma * np.abs(x - z).sum())


def shared_letters(first, second):
    return np.array([[len({*a} & {*b}) for b in second] for a in first], float)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "kernel", ["rbf", "sparse", "linear", "poly", "sigmoid", "precomputed", laplacian_kernel]
)
@pytest.mark.parametrize("name", MACHINES)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_svm_is_the_same_model(name, kernel, classes):
    kernel, X, y, new = rows_for(kernel, classes)
    model = machine(getattr(fastsvm, name), kernel=kernel, coef0=0.2, probability=True).fit(X, y)
    assert type(converted(model, new, atol=1e-7)) is getattr(svm, name)


@pytest.mark.parametrize("kernel", ["linear", "sparse", "precomputed"])
@pytest.mark.parametrize("name", MACHINES)
def test_an_svm_is_laid_out_as_by_scikit_learns_own_fit(name, kernel):
    kernel, X, y, _ = rows_for(kernel, classes=3)
    twin = to_sklearn(machine(getattr(fastsvm, name), kernel=kernel, nu=0.79, tol=1e-9).fit(X, y))
    theirs = machine(getattr(svm, name), kernel=kernel, nu=0.79, tol=1e-9).fit(X, y)
    assert twin.get_params() == theirs.get_params()
    for attribute, expected in vars(theirs).items():
        if attribute.strip("_") in ("dual_coef", "intercept", "support_vectors", "n_support"):
            assert type(vars(twin)[attribute]) is type(expected)
            assert np.ndim(vars(twin)[attribute]) == np.ndim(expected)
        assert attribute in vars(twin)
    assert_allclose(twin._intercept_, theirs._intercept_, atol=1e-3)
    if kernel == "linear":
        assert_allclose(twin.coef_, theirs.coef_, atol=1e-3)


@pytest.mark.parametrize("kernel", EQUAL_KERNELS, ids=repr)
@pytest.mark.parametrize("make", [SVC, SVR, KernelRidge, partial(KernelPCA, 3)])
def test_a_kernel_object_becomes_its_equal(make, kernel):
    kernel, X, y, new = rows_for(kernel, classes=3)
    converted(make(kernel=kernel).fit(X, y), new)


@pytest.mark.parametrize("labels", [["b", "a", "c"], [7, -1, 3], [True, False], [2.0, 1.0]])
@pytest.mark.parametrize("make", [partial(SVC, probability=True, break_ties=True), LinearSVC])
def test_labels_and_names_of_columns_are_kept(make, labels):
    X, y = blobs(classes=len(labels))
    X, y = pd.DataFrame(X, columns=[*"abcd"], dtype=np.float32), pd.Series(labels)[y]
    twin = converted(make().fit(X, y), X)
    with pytest.raises(ValueError, match="feature names"):
        twin.predict(X[[*"badc"]])


def test_a_callable_gets_its_own_kind_of_rows():
    words = ["cat", "act", "tack", "cart", "dog", "god", "good", "gold", "cog", "tag"]
    converted(SVC(kernel=shared_letters).fit(words[:8], [0] * 4 + [1] * 4), words)
    X, y = blobs()
    for rows in pd.DataFrame(X, columns=[*"abcd"]), sparse.csr_matrix(X):
        converted(SVC(kernel=laplacian_kernel).fit(rows, y), rows)


def test_unusual_fits_convert():
    X, y = blobs(classes=3)
    converted(SVC(class_weight={1: 0}).fit(X, y), X)
    converted(SVC(decision_function_shape="ovo").fit(X, y, np.arange(len(y)) % 3), X)
    converted(SVC(C=np.inf, gamma=5).fit(X, y), X)
    converted(SVR(epsilon=0).fit(X, 1e-9 * y), X, atol=1e-15)
    converted(SVR().fit(X, 1e9 + y), X, atol=1e-5)
    for rows in X, sparse.csr_matrix(X):
        assert not len(converted(SVR(epsilon=9).fit(rows, y), rows).support_)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("name", "classes"), [("SVC", 2), ("SVC", 4), ("SVR", 3)])
def test_a_linear_kernel_on_raw_columns_keeps_its_digits(name, classes, layout):
    X, y, new = raw_columns(classes)
    model = machine(getattr(fastsvm, name), kernel="linear", probability=True).fit(layout(X), y)
    twin = converted(model, layout(new))
    assert_allclose(dense(twin.coef_), dense(model.coef_), rtol=1e-12)


@pytest.mark.parametrize("targets", [1, 2])
def test_ridge_on_raw_columns_keeps_its_digits(targets):
    X, y, new = raw_columns()
    y = y if targets == 1 else np.c_[y, X[:, 2]]
    twin = converted(KernelRidge(0.5).fit(X, y), new)
    stacked = np.vstack([X, 0.5**0.5 * np.eye(4)]), np.concatenate([y, 0 * y[:4]])
    assert_allclose(twin.predict(new), new @ np.linalg.lstsq(*stacked, rcond=0)[0], atol=1e-6)


def test_pca_on_raw_columns_keeps_its_small_components():
    X, _, new = raw_columns()
    model = KernelPCA(4, fit_inverse_transform=True).fit(X)
    twin = converted(model, new, atol=1e-5)
    expected = decomposition.PCA(svd_solver="full").fit(X).transform(new)
    assert_allclose(abs(twin.transform(new)), abs(expected), atol=1e-5)
    assert_allclose(twin.inverse_transform(expected), model.inverse_transform(expected), atol=1e-4)


def test_digits_that_scikit_learn_would_lose_are_an_error():
    X, y = blobs()
    with pytest.raises(ValueError, match=r"KernelRidge: .*would differ by .*scale the features"):
        to_sklearn(KernelRidge(kernel="rbf").fit(X + 1e8, y))


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(),
        LinearSVC("l1", dual=True, max_iter=-1),
        LinearSVC(loss="hinge", dual=False, fit_intercept=False),
        fastsvm.LinearSVR(dual=False),
    ],
    ids=repr,
)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.filterwarnings("ignore:Liblinear failed")
def test_a_linear_machine_is_the_same_model_and_can_be_refitted(model, classes):
    X, y = blobs(classes=classes)
    twin = converted(model := clone(model).fit(X, y), X)
    assert type(twin) is getattr(svm, type(model).__name__)
    assert_allclose(clone(twin).fit(X, y).coef_, twin.coef_, atol=0.05)
    converted(model.sparsify(), sparse.csr_matrix(X))


@pytest.mark.parametrize(
    "kernel",
    ["linear", "rbf", "poly", "cosine", "chi2", "sparse", "precomputed", laplacian_of_rows],
)
@pytest.mark.parametrize("name", ["KernelRidge", "KernelRidgeCV", "KernelPCA"])
def test_ridge_and_pca_are_the_same_models(name, kernel):
    kernel, X, y, new = rows_for(kernel)
    options = {"kernel_params": {"gamma": 0.3}} if callable(kernel) else {}
    model = machine(getattr(fastsvm, name), kernel=kernel, n_components=6, **options)
    twin = converted(model.fit(X, np.c_[y, -y]), new, atol=1e-7)
    assert type(twin) in (kernel_ridge.KernelRidge, decomposition.KernelPCA)
    assert twin.alpha == getattr(model, "alpha_", 1)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("shift", [0, 10])
def test_pca_keeps_all_its_components_and_its_inverse(kernel, shift):
    _, X, _, new = rows_for(kernel)
    model = KernelPCA(kernel=kernel, fit_inverse_transform=True, degree=2).fit(X + shift)
    twin, components = converted(model, new + shift, atol=1e-6), model.transform(new + shift)
    expected = model.inverse_transform(components)
    assert_allclose(twin.inverse_transform(components), expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Label .* is present in all")
def test_the_wrappers_become_scikit_learns():
    X, y = blobs(classes=3)
    labels = np.c_[y == 0, y > 0, X[:, 0] > 0, 0 * y].astype(int)
    for targets in y, np.array([*"abc"])[y], y > 0, labels, sparse.csr_array(labels):
        model = fastsvm.OneVsRestClassifier(SVC(probability=True)).fit(X, targets)
        assert type(converted(model, X)) is multiclass.OneVsRestClassifier
    for inner in SVR(), make_pipeline(StandardScaler(), SVR()), fastsvm.KernelRidgeCV():
        twin = converted(model := fastsvm.MultiOutputRegressor(inner).fit(X, X[:, :2]), X)
        assert type(twin) is multioutput.MultiOutputRegressor
        refitted = clone(twin).fit(X[:15], X[:15, :2]).predict(X)
        assert_allclose(refitted, clone(model).fit(X[:15], X[:15, :2]).predict(X), atol=0.01)


def nested_pipeline():
    X, y = blobs(classes=3)
    X, y = pd.DataFrame(X, columns=[*"abcd"]), np.array([*"xyz"])[y]
    columns = make_column_transformer(
        (make_pipeline(StandardScaler(), KernelPCA(2, kernel=kernels.RBF(0.3))), ["a", "b"]),
        (make_union(KernelPCA(1), StandardScaler()), ["c", "d"]),
    )
    last = make_pipeline(
        KernelPCA(3, kernel="rbf").set_output(transform="pandas"), SVC(probability=True)
    )
    return make_pipeline(columns, last).set_output(transform="pandas").fit(X, y), X


def test_a_pipeline_is_converted_at_any_depth_and_its_source_is_left_alone():
    model, X = nested_pipeline()
    before = pickle.dumps(model)
    twin = converted(model, X)
    assert [*twin[0].transform(X)] == [*model[0].transform(X)]
    assert isinstance(twin[-1][0].transform(twin[0].transform(X)), pd.DataFrame)
    twin, expected = to_sklearn(model), pickle.loads(before).predict(X)
    twin[-1][-1].support_vectors_[:] = twin[-1][0].X_fit_[:] = twin[-1][-1]._dual_coef_[:] = 0
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(SVC(), ensemble=False),
        BaggingClassifier(LinearSVC(), 3, random_state=0),
        GridSearchCV(make_pipeline(SVC()), {"svc": [SVC(), LinearSVC()]}),
        svm.SVC(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_own_estimators_are_copied_with_what_they_hold(model):
    X, y = blobs(classes=3)
    assert type(converted(clone(model).fit(X, y), X)) is type(model)


def test_a_step_need_not_be_picklable():
    X, y = blobs()
    model = make_pipeline(FunctionTransformer(lambda X: 2 * X), SVC()).fit(X, y)
    assert_allclose(to_sklearn(model).decision_function(X), model.decision_function(X))


def test_requests_for_metadata_are_kept():
    with sklearn.config_context(enable_metadata_routing=True):
        twin = to_sklearn(SVC().set_fit_request(sample_weight="cost").fit(*blobs()))
        assert twin.get_metadata_routing().fit.requests["sample_weight"] == "cost"


def test_the_pickle_predicts_where_fastsvm_cannot_be_imported(tmp_path):
    pipeline, frame = nested_pipeline()
    X, y = blobs(classes=3)
    cases = [(pipeline, frame), (fastsvm.OneVsRestClassifier(SVC()).fit(X, y), X)]
    names = [*MACHINES, "LinearSVC", "LinearSVR", "KernelRidge", "KernelRidgeCV"]
    cases += [(getattr(fastsvm, name)().fit(X, y), X) for name in names]
    cases += [(SVC(kernel=kernels.Laplacian()).fit(X, y), X)]
    stored = pickle.dumps([(to_sklearn(model), rows) for model, rows in cases])
    assert b"fastsvm" not in stored
    code = """
import pickle, sys
sys.modules["fastsvm"] = None
cases = pickle.load(sys.stdin.buffer)
pickle.dump([model.predict(rows) for model, rows in cases], sys.stdout.buffer)
"""
    done = subprocess.run([sys.executable, "-c", code], input=stored, capture_output=True)
    assert not done.returncode, done.stderr
    for (model, rows), found in zip(cases, pickle.loads(done.stdout), strict=True):
        assert found.tolist() == pytest.approx(model.predict(rows).tolist())


@pytest.mark.parametrize("flags", ["-b 1", "-s 1 -t 1", "-s 2", "-s 3 -t 0 -b 1", "-s 4 -t 3"])
@pytest.mark.parametrize("width", [None, 5])
def test_a_model_file_predicts_what_libsvm_does(libsvm, flags, width):
    X, y = blobs(200, classes=2)
    io.write_data("train", X[:100], 2 - y[:100] * 5)
    io.write_data("test", new := np.c_[X[100:], y[100:]], y[100:])
    libsvm(f"svm-train {flags} train model")
    libsvm("svm-predict test model out")
    twin = converted(io.read_model("model", n_features=width), new)
    assert_allclose(twin.predict(new), np.loadtxt("out"), atol=1e-5)


def test_what_a_model_file_can_do_and_scikit_learn_cannot_is_said(tmp_path):
    header, path = "svm_type c_svc\nkernel_type linear\nnr_class", tmp_path / "model"
    path.write_text(
        f"{header} 3\ntotal_sv 3\nrho 0 0 0\nlabel 2 1 3\nnr_sv 1 1 1\nSV\n"
        "1 1 1:1\n-1 1 2:1\n-1 -1 3:1\n"
    )
    with pytest.warns(UserWarning, match="a tie in votes"):
        assert to_sklearn(io.read_model(path)).predict(np.diag([3, 2, 1]) + 0.1).tolist() == [
            2,
            1,
            3,
        ]
    path.write_text(f"{header} 1\ntotal_sv 0\nrho\nlabel 2\nnr_sv 0\nSV\n")
    with pytest.raises(ValueError, match="one class"):
        to_sklearn(io.read_model(path))
    kernel, X, y, new = rows_for("precomputed")
    io.write_model(path, SVC(kernel=kernel).fit(X, y))
    with pytest.raises(ValueError, match="n_features"):
        to_sklearn(io.read_model(path))
    converted(io.read_model(path, n_features=100), new)


class Doubled(SVR):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (fastsvm.SVDD(), "SVDD: scikit-learn has nothing like it"),
        (make_pipeline(StandardScaler(), fastsvm.KernelKMedoids(2)), "KernelKMedoids"),
        (fastsvm.KernelNeighborsClassifier(), "KernelNeighborsClassifier"),
        (SVC(kernel=kernels.RBF() + kernels.Linear()), r"SVC: .* equals RBF\(\) \+ Linear\(\)"),
        (KernelRidge(kernel=kernels.Tanimoto()), r"KernelRidge: .* equals Tanimoto\(\)"),
        (SVC(kernel=partial(kernels.RBF(0.5))), r"the kernel RBF\(gamma=0.5\)"),
        (Doubled(), "Doubled: it is a subclass"),
        (fastsvm.model_selection.GridSearchCV(SVC(), {"C": [1]}), "Convert its best_estimator_"),
        (GridSearchCV(SVC(), {"C": [1]}, cv=fastsvm.model_selection.KFold()), "KFold"),
        (SVC(class_weight={1: 0}, probability=True), "the class 1 had no weight"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_has_no_twin_is_refused_by_name(model, words):
    model = clone(model).fit(*blobs(classes=3))
    with pytest.raises(ValueError, match=f"to_sklearn cannot convert .*{words}"):
        to_sklearn(model)


def test_it_takes_only_fitted_estimators():
    for unfitted in (
        SVC(),
        make_pipeline(StandardScaler(), SVC()),
        fastsvm.OneVsRestClassifier(SVC()),
    ):
        with pytest.raises(NotFittedError):
            to_sklearn(unfitted)
    for wrong, words in (SVC, "the class SVC"), ("iris.model", "str"):
        with pytest.raises(ValueError, match=f"takes a fitted estimator or pipeline. Got {words}"):
            to_sklearn(wrong)


def test_the_check_sees_a_twin_that_differs(monkeypatch):
    X, y = blobs()
    with pytest.raises(ValueError, match="would differ"):
        to_sklearn(SVC().fit(X, y).set_params(kernel="poly"))
    model = SVC(probability=True).fit(X, y)
    monkeypatch.setattr(svm.SVC, "predict_proba", lambda _, X: np.full((len(X), 2), 0.5))
    with pytest.raises(ValueError, match="predict_proba would differ"):
        to_sklearn(model)
    monkeypatch.setattr(svm.SVC, "decision_function", lambda self, X: self._renamed)
    with pytest.raises(ValueError, match=r"decision_function fails on it .*_renamed"):
        to_sklearn(model)
