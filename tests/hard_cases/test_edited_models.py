"""A fitted attribute that was edited to nonsense raises wherever it is read, and never crashes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastsvm import (
    SVC,
    SVR,
    KernelKMedoids,
    KernelPCA,
    KernelRidge,
    LinearSVC,
    LinearSVR,
    NuSVC,
    OneClassSVM,
    io,
)

X = sparse.csr_array(np.random.default_rng(0).normal(size=(18, 2)))
Y = np.arange(18) % 3


def put(part, place, value):
    def edit(array):
        (getattr(array, part) if part else array)[place] = value
        return array

    return edit


def replace(part, change):
    def edit(matrix):
        setattr(matrix, part, change(getattr(matrix, part)))
        return matrix

    return edit


SPARSE_EDITS = {
    "high index": put("indices", -1, 10**8),
    "negative index": put("indices", 0, -(10**8)),
    "high pointer": put("indptr", 1, 10**8),
    "no entries claimed": lambda matrix: put("indptr", -1, -1)(put("indptr", 1, 10**8)(matrix)),
    "short pointers": replace("indptr", lambda old: old[:-1]),
    "fractional indices": replace("indices", lambda old: old + 0.5),
    "short data": replace("data", lambda old: old[:1]),
    "NaN": put("data", 0, np.nan),
    "coordinates": lambda matrix: put("row", -1, 10**8)(matrix.tocoo(copy=True)),
    "by columns": lambda matrix: put("indices", -1, 10**8)(matrix.tocsc()),
}
EDITS = [
    *(
        pytest.param(name, edit, id=f"{name}-{what}")
        for name in ("dual_coef_", "support_vectors_")
        for what, edit in SPARSE_EDITS.items()
    ),
    ("n_support_", put("", 0, 10**8)),
    ("n_support_", lambda old: old.astype(float)),
    ("support_", lambda old: old + 0.5),
    ("intercept_", put("", 0, np.nan)),
    ("intercept_", lambda old: old[None]),
    ("intercept_", lambda old: None),
]
CAUSES = "altered|valid sparse|exceeds|NaN|read-only|overflow|Inconsistent|dimensions"


@pytest.mark.parametrize(("name", "edit"), EDITS)
@pytest.mark.parametrize("make", [SVC, SVR, OneClassSVM])
def test_every_use_of_an_edited_svm_raises(make, name, edit, tmp_path):
    uses = [
        ("rbf", lambda model: model.predict(X)),
        ("linear", lambda model: model.predict(X)),
        ("linear", lambda model: model.coef_),
        ("rbf", lambda model: io.write_model(tmp_path / "model", model)),
    ]
    if name != "support_vectors_":
        uses += [("rbf", lambda model: model.fit(X, Y))]
        uses += [("rbf", lambda model: model.margin_)] * (make is SVC)
    for kernel, use in uses:
        for used in False, True:
            model = make(kernel=kernel, warm_start=True).fit(X, Y)
            if used:
                model.predict(X)
            with pytest.raises(ValueError, match=CAUSES):  # noqa: PT012 (either step may refuse)
                setattr(model, name, edit(getattr(model, name)))
                use(model)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        *(("coef_", edit) for edit in SPARSE_EDITS.values()),
        ("coef_", lambda old: sparse.vstack([old, old])),
        ("coef_", lambda old: old.toarray()[None]),
        ("coef_", lambda old: old.toarray() * np.inf),
        ("coef_", lambda old: None),
        ("intercept_", lambda old: np.tile(old, 2)),
        *EDITS[-3:],
    ],
)
@pytest.mark.parametrize("make", [LinearSVC, LinearSVR])
def test_every_use_of_an_edited_linear_machine_raises(make, name, edit):
    model = make(warm_start=True).fit(X, Y).sparsify()
    setattr(model, name, edit(getattr(model, name)))
    for use in (lambda: model.predict(X), lambda: model.margin_, lambda: model.fit(X, Y)):
        with pytest.raises(ValueError, match=CAUSES):
            use()


@pytest.mark.parametrize("name", ["probA_", "probB_"])
@pytest.mark.parametrize("edit", [put("", 0, np.nan), lambda old: old[:1], lambda old: old[None]])
@pytest.mark.parametrize("make", [SVC, NuSVC])
def test_edited_sigmoids_raise(make, name, edit, tmp_path):
    model = make(probability=True).fit(X, Y)
    setattr(model, name, edit(getattr(model, name)))
    with pytest.raises(ValueError, match=name):
        model.predict_proba(X)
    with pytest.raises(ValueError, match=name):
        io.write_model(tmp_path / "model", model)


@pytest.mark.parametrize("kernel", ["rbf", None])
def test_a_fitted_kernel_replaced_by_a_name_raises(kernel):
    model = SVC().fit(X, Y)
    model.kernel_ = kernel
    with pytest.raises(ValueError, match="kernel_"):
        model.predict(X)


@pytest.mark.parametrize("layout", ["csc", "coo", "lil", "dok", "bsr"])
def test_sound_attributes_in_any_sparse_format_are_taken(layout):
    model = SVC().fit(X, Y)
    before = model.decision_function(X)
    model.dual_coef_ = model.dual_coef_.asformat(layout)
    model.support_vectors_ = model.support_vectors_.asformat(layout)
    assert_array_equal(model.decision_function(X), before)


def test_replaced_sparse_values_take_effect():
    model = SVR(kernel="linear").fit(X, Y)
    before = model.predict(X)
    model.support_vectors_.data = 2 * model.support_vectors_.data
    assert_array_equal(model.predict(X / 2), before)


@pytest.mark.parametrize("edit", SPARSE_EDITS.values(), ids=SPARSE_EDITS)
@pytest.mark.parametrize("make", [KernelRidge, KernelPCA, KernelKMedoids])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_edited_rows_of_the_other_machines_raise(make, edit, kernel):
    name = "cluster_centers_" if make is KernelKMedoids else "X_fit_"
    for used in False, True:
        model = make(kernel=kernel).fit(X, Y)
        use = getattr(model, "transform", None) or model.predict
        if used:
            use(X)
        with pytest.raises(ValueError, match=CAUSES):  # noqa: PT012 (either step may refuse)
            setattr(model, name, edit(getattr(model, name)))
            use(X)


@pytest.mark.parametrize("edit", SPARSE_EDITS.values(), ids=SPARSE_EDITS)
def test_malformed_sparse_input_raises(edit):
    with pytest.raises(ValueError, match=CAUSES):
        SVC().fit(edit(X.copy()), Y)


@pytest.mark.parametrize("make", [SVC, LinearSVC])
def test_classes_may_be_renamed_with_a_list(make):
    model = make().fit([[0], [1], [2]], [0, 1, 2])
    model.classes_ = ["a", "b", "c"]
    assert model.predict([[2], [0]]).tolist() == ["c", "a"]
