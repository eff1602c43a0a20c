"""Every public estimator and kernel, through each way of storing it."""

import io
import pickle
import re
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import BaseEstimator

import fastsvm
from fastsvm import kernels as k
from fastsvm._estimator import FORMAT
from fastsvm.io import from_sklearn
from fastsvm.model_selection import (
    GridSearchCV,
    Holdout,
    KFold,
    LeaveOneOut,
    LeavePOut,
    RandomizedSearchCV,
    RepeatedSubsampling,
    cv_error,
)
from tests.hard_cases.estimators import results as values
from tests.pickles import modules_named
from tests.processes import run_python
from tests.samples import blobs, machine

STORED = Path(__file__).parent / "stored"
X, Y = np.abs(blobs(30, classes=3)[0]), blobs(30, classes=3)[1]
RAW = (20240101, 1), (1.7e9, 4e6)  # the first of some days or timestamps, and their step
WORDS = ["".join(row) for row in np.random.default_rng(0).choice([*"ACGT"], (30, 12))]
WRAPPERS = fastsvm.OneVsRestClassifier, fastsvm.MultiOutputRegressor


def inner(A, B):
    return A @ B.T


def shared_letters(a, b):
    return len(set(a[:3]) & set(b[:3]))


def everything():
    """Fitted models, each with its rows."""
    for name in fastsvm.__all__:
        make = getattr(fastsvm, name)
        if isinstance(make, type) and issubclass(make, BaseEstimator) and make not in WRAPPERS:
            for rows in X, sparse.csr_array(X):
                yield machine(make, kernel="rbf", probability=True, n_clusters=3).fit(rows, Y), rows
    plain = k.RBF, k.ChiSquared, k.Cosine, k.Intersection, k.Laplacian, k.Linear, k.Matern
    on_vectors = [make() for make in (*plain, k.Polynomial, k.Sigmoid, k.Tanimoto, k.TfidfCosine)]
    on_vectors += [k.Gaussian(np.eye(4) + 1), k.Function(inner)]
    on_vectors += [
        k.normalize(2 * k.RBF().on([0, 2]) * k.exp(0.1 * k.Linear()) + k.Cosine() ** 2 + 1)
    ]
    on_strings = [k.Spectrum(2), k.Mismatch(3), k.Subsequence(2), k.WeightedDegree(3)]
    on_strings += [k.TfidfCosine(), k.Pairwise(shared_letters)]
    for kernels, rows in (on_vectors, X), (on_strings, WORDS):
        for kernel in kernels:
            yield fastsvm.SVC(kernel=kernel).fit(rows, Y), rows
    dated, stamped = (np.c_[X, first + step * np.arange(30.0) % (7 * step)] for first, step in RAW)
    yield fastsvm.SVC(kernel=k.Linear() + k.RBF()).fit(dated, Y), dated
    for make in fastsvm.SVC, fastsvm.SVDD, fastsvm.KernelRidge, fastsvm.KernelPCA:
        for rows in dated, sparse.csr_array(stamped):
            yield make(kernel="linear").fit(rows, Y), rows
    rounded = np.float32(X + 1000) @ np.float32(X + 1000).T
    yield fastsvm.SVC(kernel="precomputed").fit(rounded, Y), rounded
    yield k.MercerFeatures(k.RBF()).fit(X), X
    yield from_sklearn(svm.SVC().fit(X, Y)), X
    yield from_sklearn(svm.LinearSVC().fit(X, Y)), X
    yield fastsvm.LinearSVC(fit_intercept=False).fit(X, Y).sparsify(), X
    labels = np.c_[Y > 0, Y < 2, Y == 1, np.zeros(30)].astype(int)
    with pytest.warns(UserWarning, match="Label not 3 is present in all"):
        tagger = fastsvm.OneVsRestClassifier(fastsvm.SVC()).fit(X, sparse.csr_array(labels))
    yield tagger, X
    yield fastsvm.OneVsRestClassifier(fastsvm.NuSVC()).fit(X, Y), X
    yield fastsvm.MultiOutputRegressor(fastsvm.SVR()).fit(X, np.sin(X)), X
    yield RandomizedSearchCV(fastsvm.SVC(), {"C": [1, 9]}, n_iter=2, cv=2, prune=True).fit(X, Y), X
    yield GridSearchCV(fastsvm.SVC(), {"C": [1, 9]}, cv=KFold(2)).fit(X, Y), X


def results():
    """Whatever else a user may store."""
    yield fastsvm.SVC().fit(X, Y).certificate_
    yield fastsvm.separability(X, Y > 0)
    yield fastsvm.solve_qp(np.eye(2), -1, [1, -1], 1)
    yield k.check_mercer(k.Sigmoid(), X)
    yield cv_error(fastsvm.SVC(), X, Y, cv=2)
    yield from (KFold(3), Holdout(), RepeatedSubsampling(), LeavePOut(2), LeaveOneOut())


def through_joblib(model):
    joblib.dump(model, file := io.BytesIO(), compress=1)
    return joblib.load(io.BytesIO(file.getvalue()))


def through_skops(model):
    data = skops.io.dumps(model)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))


@pytest.mark.parametrize(
    "store", [lambda model: pickle.loads(pickle.dumps(model)), through_joblib, through_skops]
)
def test_every_estimator_and_kernel_survives(store):
    for model, rows in everything():
        expected = values(model, rows)
        assert_array_equal(values(twin := store(model), rows), expected, err_msg=repr(model))
        assert repr(twin) == repr(model)


def test_nothing_stored_names_a_class_of_scikit_learns():
    named = modules_named([*everything(), *results()])
    assert {name.partition(".")[0] for name in named} <= {"fastsvm", "numpy", "scipy", "tests"}


def test_no_kernel_is_left_out():
    used = re.findall(r"\w+", " ".join(repr(model) for model, _ in everything()))
    assert [name for name in k.__all__ if name not in used] == ["check_mercer"]


def test_they_load_under_another_instruction_set(tmp_path):
    triples = [(model, rows, values(model, rows)) for model, rows in everything()]
    (path := tmp_path / "models").write_bytes(pickle.dumps(triples))
    run_python(
        f"""
        import pickle
        from tests.test_storage import values
        for model, rows, expected in pickle.load(open({str(path)!r}, "rb")):
            np.testing.assert_allclose(values(model, rows), expected, atol=1e-7)
        """,
        FASTSVM_ISA="baseline",
    )


def test_state_from_a_newer_format_is_refused():
    for stored in [*(model for model, _ in everything()), k.RBF(), k.RBF() + k.Linear()]:
        with pytest.raises(ValueError, match=rf"format {FORMAT + 1}.*Upgrade fastsvm"):
            stored.__setstate__(stored.__getstate__() | {"_fastsvm_format": FORMAT + 1})


def test_a_state_with_no_known_format_is_refused_without_advice_to_upgrade():
    with pytest.raises(ValueError, match=rf"format None.*formats 5 to {FORMAT}\.$"):
        fastsvm.SVC().__setstate__({"C": 1})


def write_current_format():
    """Called by hand, once, when the format changes."""
    triples = [(model, rows, values(model, rows)) for model, rows in everything()]
    with (STORED / f"format-{FORMAT}.pickle").open("xb") as file:
        pickle.dump((triples, list(results())), file)


def test_the_current_format_has_stored_every_estimator():
    triples, _ = pickle.loads((STORED / f"format-{FORMAT}.pickle").read_bytes())
    assert {type(model) for model, *_ in triples} == {type(model) for model, _ in everything()}


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.glob("format-*.pickle")))
def test_all_that_each_format_stored_still_opens(name):
    """A file holds (model, rows, values) triples, then results, and must never be rewritten."""
    triples, others = pickle.loads((STORED / name).read_bytes())
    assert len(triples) >= 45
    for model, rows, expected in triples:
        assert_allclose(values(model, rows), expected, atol=1e-7, err_msg=repr(model))
    assert triples[-1][0].score(X, Y) == np.mean(triples[-1][0].predict(X) == Y)
    assert [(type(one), vars(one).keys()) for one in others] == [
        (type(one), vars(one).keys()) for one in results()
    ]
    assert len(others[0].parts) == 3


@pytest.mark.parametrize("scoring", [None, "f1_macro", {"a": "accuracy", "b": "f1_macro"}])
def test_a_stored_search_keeps_its_scorer_without_naming_scikit_learns_private_classes(scoring):
    refit = "b" if isinstance(scoring, dict) else True
    search = GridSearchCV(fastsvm.SVC(), {"C": [0.01]}, scoring=scoring, refit=refit, cv=2)
    expected = search.fit(X, Y).score(X, Y)
    stored = pickle.dumps(search if isinstance(scoring, dict) else search.set_params(scoring="r2"))
    assert b"sklearn" not in stored
    assert pickle.loads(stored).score(X, Y) == expected


def test_a_search_that_was_changed_after_its_fit_is_stored_as_it_stands():
    search = GridSearchCV(fastsvm.SVC(), {"C": [0.01]}, cv=2).fit(X, Y)
    search.set_params(estimator=fastsvm.KernelPCA())
    assert pickle.loads(pickle.dumps(search)).score(X, Y) == search.score(X, Y)
    search.scorer_ = "replaced"
    assert pickle.loads(pickle.dumps(search)).scorer_ == "replaced"
    del search.scorer_
    assert not hasattr(pickle.loads(pickle.dumps(search)), "scorer_")
