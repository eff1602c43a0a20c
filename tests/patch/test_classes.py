import copy
import inspect
import io
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA, KernelPCA
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import SGDOneClassSVM
from sklearn.manifold import Isomap
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils import all_estimators, estimator_html_repr

import fastsvm
from fastsvm import patch_sklearn, unpatch_sklearn
from tests.oracles import dense
from tests.pickles import globals_named
from tests.samples import blobs, machine

pytestmark = pytest.mark.filterwarnings("ignore:.*prob.*deprecated:FutureWarning")
KERNEL_SVMS = [SVC, svm.NuSVC, svm.SVR, svm.NuSVR, svm.OneClassSVM]
CLASSES = [*KERNEL_SVMS, LinearSVC, svm.LinearSVR, KernelRidge, KernelPCA]
each_class = pytest.mark.parametrize("theirs", CLASSES)
X, y = blobs(classes=3)


def outputs(model):
    names = "decision_function", "predict", "transform"
    return next(getattr(model, name) for name in names if hasattr(model, name))(X)


def fitted(theirs):
    return machine(theirs, n_components=3, random_state=0, max_iter=10**6).fit(X, y)


@each_class
def test_a_class_that_was_imported_earlier_builds_ours_until_the_patch_is_undone(theirs):
    ours, expected = getattr(fastsvm, theirs.__name__), outputs(fitted(theirs))
    signature = inspect.signature(theirs)
    patch_sklearn()
    model = fitted(theirs)
    assert type(model) is type(clone(model)) is type(copy.deepcopy(model)) is ours
    assert isinstance(model, theirs)
    assert isinstance(model, ours)
    assert not isinstance(model, tuple({*CLASSES} - {theirs}))
    assert inspect.signature(theirs) == signature
    assert repr(theirs()) == f"{theirs.__name__}()"
    assert theirs.__name__ in estimator_html_repr(model)
    assert_allclose(outputs(model), expected, atol=0.02)
    unpatch_sklearn()
    assert type(theirs()) is theirs
    assert not isinstance(model, theirs)
    assert_allclose(outputs(model), expected, atol=0.02)


def test_patching_twice_and_undoing_twice_leave_no_trace():
    def state():
        classes = [*CLASSES, *(getattr(fastsvm, kind.__name__) for kind in CLASSES)]
        owners = [*classes, joblib.parallel.BatchedCalls]
        return [(dict(vars(kind)), kind.__mro__) for kind in owners], [*sys.meta_path]

    before = state()
    patch_sklearn()
    patch_sklearn()
    assert state() != before
    unpatch_sklearn()
    assert state() == before
    unpatch_sklearn()
    assert state() == before


def test_arguments_reach_our_class(patched):
    assert (KernelPCA(2).n_components, LinearSVC("l1").penalty, SVC(n_jobs=1).n_jobs) == (
        2,
        "l1",
        1,
    )
    with pytest.raises(TypeError, match="colour"):
        SVC(colour=1)


def test_completion_lists_our_attributes(patched):
    assert {"margin_", "slack", "certificate_", "predict"} <= {*dir(SVC().fit(X, y))}


def test_the_rest_stays_scikit_learns():
    before = all_estimators()
    patch_sklearn()
    assert all_estimators() == before
    assert type(PCA()) is PCA
    assert type(SGDOneClassSVM()) is SGDOneClassSVM


# scikit-learn 1.7 reports arbitrary counts of steps for this method, and so warns at random.
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_crammer_and_singers_method_is_fitted_by_scikit_learn():
    def search():
        grid = {"multi_class": ["crammer_singer"], "C": [0.1, 1]}
        model = LinearSVC(random_state=0, max_iter=10**6)
        return GridSearchCV(model, grid, error_score="raise").fit(X, y, sample_weight=1 + y)

    expected = search()
    patch_sklearn()
    model = search().best_estimator_
    assert_array_equal(model.coef_, expected.best_estimator_.coef_)
    assert_array_equal(model.predict(X), expected.predict(X))
    assert model.certificate_ is None
    assert model.set_params(multi_class="ovr").fit(X, y).certificate_.converged
    unpatch_sklearn()
    with pytest.raises(ValueError, match="not supported"):
        fastsvm.LinearSVC(multi_class="crammer_singer").fit(X, y)


def test_a_subclass_stays_scikit_learns_with_its_private_methods(patched):
    class Doubled(KernelRidge):
        def _get_kernel(self, X, Y=None):
            return 2 * super()._get_kernel(X, Y)

    class Explicit(SVC):
        def __init__(self, cost=1):
            SVC.__init__(self, C=cost)
            self.cost = cost

    class OfOurs(fastsvm.SVC):
        pass

    expected = X @ np.linalg.solve(X.T @ X + 0.5 * np.eye(4), X.T @ y)
    assert_allclose(Doubled().fit(X, y).predict(X), expected)
    assert not hasattr(clone(Explicit(2)).fit(X, y), "certificate_")
    assert type(clone(OfOurs())) is type(copy.copy(OfOurs())) is OfOurs


def by_joblib(model):
    joblib.dump(model, file := io.BytesIO())
    return joblib.load(io.BytesIO(file.getvalue()))


def by_skops(model):
    stored = skops.io.dumps(model)
    untrusted = skops.io.get_untrusted_types(data=stored)
    return skops.io.loads(stored, trusted=untrusted)


COPIERS = [
    copy.copy,
    copy.deepcopy,
    by_joblib,
    by_skops,
    lambda model: pickle.loads(pickle.dumps(model)),
    lambda model: pickle.loads(pickle.dumps(model, 0)),
]


@each_class
def test_scikit_learns_objects_and_pickles_stay_its_own(theirs):
    old = fitted(theirs)
    stored = pickle.dumps(old)
    patch_sklearn()
    assert pickle.dumps(old) == stored
    assert pickle.loads(pickle.dumps(theirs)) is theirs
    for model in pickle.loads(stored), *(copier(old) for copier in COPIERS):
        assert type(model) is theirs
        assert_allclose(outputs(model), outputs(old), atol=1e-12)
    assert type(clone(old)) is getattr(fastsvm, theirs.__name__)


@each_class
def test_ours_are_stored_as_ours_and_load_without_the_patch(theirs, patched):
    model, ours = fitted(theirs), getattr(fastsvm, theirs.__name__)
    named = {name for name in globals_named(model) if name[0].startswith(("fastsvm", "sklearn"))}
    assert ("fastsvm", theirs.__name__) in named
    assert {module for module, _ in named} <= {"fastsvm", "fastsvm.kernels"}
    copies, stored = [copier(model) for copier in COPIERS], pickle.dumps(model)
    unpatch_sklearn()
    for one in *copies, pickle.loads(stored):
        assert type(one) is ours
        assert_array_equal(outputs(one), outputs(model))


@each_class
def test_the_converters_work_under_the_patch(theirs):
    old = fitted(theirs)
    patch_sklearn()
    new = fitted(theirs)
    twin = fastsvm.io.to_sklearn(make_pipeline(new))[0]
    assert type(twin) is theirs
    assert b"fastsvm" not in pickle.dumps(twin)
    assert_allclose(outputs(twin), outputs(new), atol=1e-9)
    for source in (old, new, twin) if theirs.__module__.startswith("sklearn.svm") else ():
        model = fastsvm.io.from_sklearn(source)
        assert type(model) is type(new)
        assert_allclose(outputs(model), outputs(source), atol=1e-9)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("theirs", KERNEL_SVMS)
def test_the_private_attributes_that_exporters_read_are_there(theirs, layout):
    old = machine(theirs, tol=1e-9, gamma="scale").fit(layout(X), y > 0)
    patch_sklearn()
    new = clone(old).fit(layout(X), y > 0)
    assert (new._impl, new._sparse) == (old._impl, old._sparse)
    for name in "_gamma", "_dual_coef_", "_intercept_", "_probA", "_probB":
        assert_allclose(dense(getattr(new, name)), dense(getattr(old, name)), atol=1e-3)
    assert (new._n_support.shape, new._n_support[0]) == (old._n_support.shape, old._n_support[0])
    assert not hasattr(theirs(), "_gamma")
    with pytest.raises(AttributeError, match="_gamma"):
        new._gamma = 2.0  # which would have no effect


def calibrated():
    model = CalibratedClassifierCV(ensemble=False).fit(X, y)
    return model.calibrated_classifiers_[0].estimator, model.predict_proba(X)


def embedded():
    model = Isomap(n_neighbors=8).fit(X)
    return model.kernel_pca_, np.append(model.transform(X + 0.1), model.reconstruction_error())


def selected():
    least = svm.l1_min_c(X, y > 0)
    assert not LinearSVC("l1", C=0.99 * least).fit(X, y > 0).coef_.any()
    model = SelectFromModel(LinearSVC("l1", C=3 * least, random_state=0)).fit(X, y > 0)
    return model.estimator_, np.append(model.get_support(), model.threshold_)


def eliminated():
    model = RFE(SVC(kernel="linear"), n_features_to_select=1).fit(X, y)
    return model.estimator_, model.ranking_


def routed():
    with config_context(enable_metadata_routing=True):
        last = SVC().set_fit_request(sample_weight="cost")
        model = clone(make_pipeline(StandardScaler(), last)).fit(X, y > 0, cost=1.0 + y)
    return model[-1], model.set_params(svc__gamma="auto").predict(X[:9]) * 1.0


@pytest.mark.parametrize("use", [calibrated, embedded, selected, eliminated, routed])
def test_scikit_learns_own_uses_give_the_same_answers(use):
    old, expected = use()
    patch_sklearn()
    new, found = use()
    assert type(new) is getattr(fastsvm, type(old).__name__)
    assert_allclose(found, expected, atol=1e-3)


def test_our_searches_still_share_their_work(patched, monkeypatch):
    expected = GridSearchCV(SVC(), {"C": [1, 10]}).fit(X, y).cv_results_["mean_test_score"]
    monkeypatch.setattr(fastsvm.SVC, "_run_fit", None)  # which only a fit on its own calls
    search = fastsvm.model_selection.GridSearchCV(SVC(), {"C": [1, 10]}, refit=False).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], expected)


@pytest.mark.parametrize(
    "first",
    [
        "import sklearn.linear_model",
        pytest.param("from fastsvm import *; io.to_sklearn", marks=pytest.mark.slow),
        pytest.param("from fastsvm import KernelPCA, LinearSVC", marks=pytest.mark.slow),
    ],
)
def test_the_patch_waits_for_each_import(first):
    code = f"""
import sys, fastsvm
fastsvm.patch_sklearn()
assert not {{"numpy", "sklearn", "joblib"}} & sys.modules.keys()
{first}
from sklearn import svm, decomposition, kernel_ridge
for kind in svm.LinearSVC, decomposition.KernelPCA, kernel_ridge.KernelRidge:
    assert type(kind()) is getattr(fastsvm, kind.__name__)
assert type(svm.__loader__) is type(svm.__spec__.loader) is type(fastsvm.__loader__)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert not done.returncode, done.stderr
