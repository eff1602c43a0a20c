"""Requests for metadata are scikit-learn's by default, and survive being stored."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, decomposition, kernel_ridge, neighbors, svm
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import make_pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

import fastsvm
from fastsvm.model_selection import GridSearchCV, KFold
from tests.pickles import modules_named
from tests.test_storage import STORED, X, Y, through_joblib, through_skops

WEIGHTS = 1.0 + np.arange(len(Y)) % 4
ALIKE = {
    fastsvm.SVC: svm.SVC,
    fastsvm.NuSVC: svm.NuSVC,
    fastsvm.SVR: svm.SVR,
    fastsvm.NuSVR: svm.NuSVR,
    fastsvm.OneClassSVM: svm.OneClassSVM,
    fastsvm.SVDD: svm.OneClassSVM,
    fastsvm.LinearSVC: svm.LinearSVC,
    fastsvm.LinearSVR: svm.LinearSVR,
    fastsvm.KernelRidge: kernel_ridge.KernelRidge,
    fastsvm.KernelPCA: decomposition.KernelPCA,
    fastsvm.KernelNeighborsClassifier: neighbors.KNeighborsClassifier,
}


@pytest.fixture(autouse=True)
def _routing():
    with config_context(enable_metadata_routing=True):
        yield


def routes(consumer):
    routing = get_routing_for_object(consumer)
    methods = "fit", "score", "predict", "transform", "split"
    return {method: getattr(routing, method).requests for method in methods}


@pytest.mark.parametrize("ours", ALIKE)
def test_the_default_requests_are_scikit_learns(ours):
    assert routes(ours()) == routes(ALIKE[ours]())


def test_a_pipeline_passes_weights_unasked_only_where_it_does_for_scikit_learn():
    def outcome(make):
        try:
            return (
                make_pipeline(make(tol=1e-8, gamma=1)).fit(X, Y, sample_weight=WEIGHTS).predict(X)
            )
        except UnsetMetadataPassedError:
            return np.inf

    assert_allclose(outcome(fastsvm.SVR), outcome(svm.SVR), atol=1e-5)


def consumers():
    """With requests of each kind. The release wrote `stored/requests-*.pickle` from these."""
    aliased = (
        fastsvm.SVC().set_fit_request(sample_weight="w").set_score_request(sample_weight=False)
    )
    return [
        aliased,
        clone(aliased).fit(X, Y),
        fastsvm.SVR().set_fit_request(sample_weight=True).fit(X, Y),
        fastsvm.OneClassSVM().set_fit_request(sample_weight=False),
        fastsvm.KernelRidge().set_score_request(sample_weight="v").fit(X, Y),
        KFold(3).set_split_request(groups="site"),
        KFold(3).set_split_request(groups=None),
    ]


def search():
    model, *_, splitter, _ = consumers()
    return GridSearchCV(model, {"C": [0.01, 1]}, cv=splitter).fit(X, Y, w=WEIGHTS, site=WEIGHTS)


def assert_whole(stored, stored_search):
    for twin, original in zip(stored, consumers(), strict=True):
        assert routes(twin) == routes(clone(twin, safe=False)) == routes(original)
        if hasattr(original, "kernel_"):
            assert_allclose(twin.predict(X), original.predict(X), atol=5e-3)
    assert routes(stored_search.best_estimator_) == routes(stored[0])
    again = clone(stored_search).fit(X, Y, w=WEIGHTS, site=WEIGHTS)
    assert_array_equal(again.decision_function(X), search().decision_function(X))
    assert stored_search.score(X, Y) == again.score(X, Y)


@pytest.mark.parametrize(
    "store",
    [lambda model: pickle.loads(pickle.dumps(model)), copy.deepcopy, through_joblib, through_skops],
)
def test_requests_survive(store):
    originals = consumers(), search()
    with config_context(enable_metadata_routing=False):
        stored = store(originals)
    assert_whole(*stored)


def test_requests_are_stored_as_plain_values():
    assert not [name for name in modules_named([consumers(), search()]) if "sklearn" in name]


def test_a_request_to_refuse_weights_survives():
    refusing = fastsvm.SVC().set_fit_request(sample_weight=None)
    twin = pickle.loads(pickle.dumps(refusing))
    assert routes(twin) == routes(svm.SVC().set_fit_request(sample_weight=None))
    with pytest.raises(UnsetMetadataPassedError):
        make_pipeline(twin).fit(X, Y, sample_weight=WEIGHTS)


@pytest.mark.parametrize("version", ["1.7", "1.8", "1.9", "1.10"])
def test_requests_of_format_5_open_whichever_scikit_learn_made_them(version):
    """These files must never be rewritten."""
    assert_whole(*pickle.loads((STORED / f"requests-5-sklearn-{version}.pickle").read_bytes()))
