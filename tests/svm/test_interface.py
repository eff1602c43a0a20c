"""The machines as scikit-learn estimators."""

import dataclasses
import inspect
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import fastsvm
from fastsvm import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM
from fastsvm._core import pairs
from tests.oracles import assert_identical
from tests.samples import MACHINES, blobs, machine


def expected_failures(estimator):
    infeasible = {"check_class_weight_classifiers": "its weights make nu infeasible"}
    return infeasible if isinstance(estimator, NuSVC) else {}


@pytest.mark.filterwarnings("ignore")  # the checks provoke scikit-learn's own warnings
@parametrize_with_checks(
    # In the data of the checks on weights, no nu above 6/17 is feasible for a classifier.
    [*(machine(make, tol=1e-10, nu=0.35) for make in MACHINES), SVC(tol=1e-10, probability=True)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("make", MACHINES)
def test_parameters_and_defaults_are_scikit_learns(make):
    theirs = getattr(svm, make.__name__, svm.OneClassSVM)().get_params()
    differences = {"cache_size": None, "n_jobs": None, "warm_start": False, "max_time": None}
    differences |= {"device": "cpu"}
    differences |= {"probability": False} if "probability" in theirs else {}
    assert make().get_params() == theirs | differences
    assert {p.kind for p in inspect.signature(make).parameters.values()} == {
        inspect.Parameter.KEYWORD_ONLY
    }
    assert all(f"\n{name} : " in inspect.getdoc(make) for name in make().get_params())
    model = make(**theirs).fit(*blobs())
    assert_identical(model, make().fit(*blobs()))
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize("make", MACHINES)
def test_parameters_stand_in_scikit_learns_order(make):
    theirs = inspect.signature(getattr(svm, make.__name__, svm.OneClassSVM)).parameters
    ours = "n_jobs", "warm_start", "max_time", "device"
    assert [*inspect.signature(make).parameters] == [*theirs, *ours]


def test_a_model_is_no_dataclass_which_dask_would_hash_without_its_fit():
    assert not dataclasses.is_dataclass(SVC)


def test_a_subclass_may_have_a_constructor_of_its_own():
    class Scaled(SVC):
        def __init__(self, scale=2):
            super().__init__(C=scale * 1.5)
            self.scale = scale

    assert Scaled().get_params() == {"scale": 2}
    assert_identical(Scaled().fit(*blobs()), SVC(C=3).fit(*blobs()))
    with pytest.raises(ValueError, match="'C' parameter of Scaled"):
        Scaled(-1).fit(*blobs())


def test_nothing_else_is_public():
    others = {"NotSeparableError", "kernels", "separability", "show_config", "solve_qp"}
    others |= {"KernelKMedoids", "KernelNeighborsClassifier", "KernelPCA"}
    others |= {"LinearSVC", "LinearSVR", "MultiOutputRegressor", "OneVsRestClassifier"}
    others |= {"KernelRidge", "KernelRidgeCV", "model_selection", "io", "plot"}
    others |= {"patch_sklearn", "unpatch_sklearn"}
    hooks = {"load_ipython_extension", "unload_ipython_extension"}  # which only IPython calls
    assert all(getattr(fastsvm, name) for name in fastsvm.__all__)
    names = {make.__name__ for make in MACHINES} | others
    shown = {name for name in vars(fastsvm) if name[0] != "_"} - hooks
    assert shown == set(fastsvm.__all__) == names


BAD_PARAMETERS = {
    SVC: {
        "C": [0, -1, np.nan, "1", None],
        "gamma": [-1, np.nan, np.inf, "Scale", [1]],
        "degree": [-1, 2.5, 2**31],
        "n_jobs": [0, 1.5],
        "kernel": ["gaussian"],
        "coef0": [np.nan],
        "tol": [0],
        "cache_size": [0],
        "max_iter": [-2],
        "max_time": [0],
        "class_weight": ["auto"],
        "shrinking": ["no"],
        "probability": ["yes"],
        "warm_start": [1],
        "verbose": [-1],
        "decision_function_shape": ["ova"],
        "break_ties": [None],
        "random_state": ["seed"],
    },
    NuSVC: {"nu": [0, 1.01, np.nan]},
    SVR: {"C": [0, np.inf], "epsilon": [-1]},
    NuSVR: {"C": [0, np.inf], "nu": [0, 1.01, np.nan]},
    OneClassSVM: {"tol": [None]},
    SVDD: {"nu": [0, 1.01, np.nan]},
}


@pytest.mark.parametrize("make", MACHINES)
def test_a_bad_parameter_is_named(make):
    for name, values in BAD_PARAMETERS[make].items():
        message = f"The '{name}' parameter of {make.__name__} must be"
        for value in values:
            with pytest.raises(ValueError, match=message):
                make(**{name: value}).fit(*blobs())


def test_many_classes_give_the_same_model_in_any_number_of_batches(monkeypatch):
    X, y = blobs(400, classes=40, spread=0.3)
    whole = SVC().fit(X, y)
    assert len(whole.certificate_.parts) == 780
    monkeypatch.setattr(pairs, "BATCH_VARIABLES", 7)
    assert_identical(SVC().fit(X, y), whole)


def test_the_certificate_is_frozen():
    certificate = SVC().fit(*blobs()).certificate_
    assert certificate.parts == ()
    assert certificate.kernel_evaluations > 0
    assert json.loads(json.dumps(dataclasses.asdict(certificate)))["n_iter"] == certificate.n_iter
    with pytest.raises(dataclasses.FrozenInstanceError):
        certificate.converged = False


def test_coef_is_only_for_the_linear_kernel():
    X, y = blobs(classes=3)
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X, y)
    assert_allclose(X @ model.coef_.T + model.intercept_, model.decision_function(X), atol=1e-10)
    assert not hasattr(SVC().fit(X, y), "coef_")
    assert not hasattr(SVC(kernel="linear"), "coef_")


def test_changing_parameters_after_a_fit_leaves_its_predictions_alone():
    X, y = blobs()
    model = SVC().fit(X, y)
    before = model.decision_function(X)
    assert_array_equal(model.set_params(kernel="poly", gamma=9).decision_function(X), before)


def test_feature_names_are_recorded_checked_and_forgotten():
    X, y = blobs()
    model = SVC().fit(pd.DataFrame(X, columns=list("abcd")), y)
    assert not hasattr(model.fit(X, y), "feature_names_in_")
    check_dataframe_column_names_consistency("SVC", SVC())


def test_in_pipelines_calibration_and_metadata_routing():
    X, y = blobs(200, spread=0.5)
    calibrated = CalibratedClassifierCV(make_pipeline(StandardScaler(), SVC())).fit(X, y)
    assert np.mean(calibrated.predict_proba(X).argmax(axis=1) == y) > 0.8
    with config_context(enable_metadata_routing=True):
        model = SVC().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        weights = {"sample_weight": np.full(200, 1e-3)}
        result = cross_validate(model, X, y, params=weights, return_estimator=True)
    assert abs(result["estimator"][0].dual_coef_).max() == 1e-3


def test_verbose_shows_a_bar_and_silence_is_the_default(capfd):
    X, y = blobs(classes=3)
    quiet = SVC().fit(X, y)
    assert capfd.readouterr() == ("", "")
    assert_identical(SVC(verbose=True).fit(X, y), quiet)
    assert "SVC: 100%" in capfd.readouterr().err
