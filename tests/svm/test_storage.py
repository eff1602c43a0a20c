import copy
import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastsvm import SVC
from tests.oracles import assert_identical, kernel_matrix
from tests.samples import blobs


def through_mapped_file(model, folder):
    joblib.dump(model, folder / "model")
    return joblib.load(folder / "model", mmap_mode="r")


@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed"])
@pytest.mark.parametrize(
    "round_trip",
    [
        lambda model, _: pickle.loads(pickle.dumps(model)),
        lambda model, _: copy.deepcopy(model),
        through_mapped_file,
    ],
    ids=["pickle", "deepcopy", "joblib"],
)
def test_a_stored_model_is_the_same_model(round_trip, form, tmp_path):
    X, y = blobs(classes=3)
    X = {"dense": X, "sparse": sparse.csr_array(X), "precomputed": kernel_matrix("rbf", X, X)}[form]
    model = SVC(kernel="precomputed" if form == "precomputed" else "rbf").fit(X, y)
    values = model.decision_function(X)
    restored = round_trip(model, tmp_path)
    assert vars(restored).keys() == vars(model).keys()
    assert_identical(restored, model)
    assert restored.certificate_ == model.certificate_
    assert_array_equal(restored.decision_function(X), values)


def test_an_unfitted_model_keeps_its_parameters():
    assert pickle.loads(pickle.dumps(SVC(C=3))).get_params() == SVC(C=3).get_params()


def test_a_pickle_names_only_the_public_class():
    named = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    Spy(io.BytesIO(pickle.dumps(SVC().fit(*blobs(classes=3))))).load()
    assert {item for item in named if not item[0].startswith("numpy")} == {("fastsvm", "SVC")}


def test_a_newer_format_is_refused():
    state = SVC().fit(*blobs()).__getstate__() | {"_fastsvm_format": 2}
    with pytest.raises(ValueError, match=r"format 2.*Upgrade fastsvm"):
        SVC().__setstate__(state)


@pytest.mark.parametrize("file", ["svc-format-1.pickle"])
def test_models_stored_in_each_format_still_open(file):
    """Each file holds (model, rows, decision values) triples, and must never be rewritten."""
    triples = pickle.loads((Path(__file__).parent / "stored" / file).read_bytes())
    assert len(triples) == 3
    for model, X, values in triples:
        assert model.certificate_.converged
        assert model.get_params().keys() == SVC().get_params().keys()
        assert np.isin(model.predict(X), model.classes_).all()
        assert_allclose(model.decision_function(X), values, atol=1e-10)
