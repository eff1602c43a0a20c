import copy
import pickle

import joblib
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastsvm import SVC
from tests.oracles import assert_identical, kernel_matrix, outputs
from tests.pickles import globals_named
from tests.samples import MACHINES, blobs, machine

KERNELS = {"dense": "rbf", "sparse": "linear", "precomputed": "precomputed"}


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
@pytest.mark.parametrize("make", MACHINES)
def test_a_stored_model_is_the_same_model(make, round_trip, form, tmp_path):
    X, y = blobs(classes=3)
    X = {"dense": X, "sparse": sparse.csr_array(X), "precomputed": kernel_matrix("rbf", X, X)}[form]
    model = machine(make, kernel=KERNELS[form], probability=True, nu=0.9).fit(X, y)
    values = outputs(model, X)
    restored = round_trip(model, tmp_path)
    assert vars(restored).keys() == vars(model).keys()
    assert_identical(restored, model)
    assert restored.certificate_ == model.certificate_
    assert_array_equal(outputs(restored, X), values)


def test_an_unfitted_model_keeps_its_parameters():
    assert pickle.loads(pickle.dumps(SVC(C=3))).get_params() == SVC(C=3).get_params()


@pytest.mark.parametrize("make", MACHINES)
def test_a_pickle_names_only_the_public_classes(make):
    named = globals_named(make().fit(*blobs(classes=3)))
    assert {item for item in named if not item[0].startswith("numpy")} == {
        ("fastsvm", make.__name__),
        ("fastsvm.kernels", "RBF"),
    }
