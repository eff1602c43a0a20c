"""Building kernels from kernels: rules, printing, parameters, columns and the compiled program."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from fastsvm import SVC, kernels
from fastsvm._native import Operation
from fastsvm.kernels import (
    RBF,
    Function,
    Linear,
    Polynomial,
    Sigmoid,
    Spectrum,
    Tanimoto,
    TfidfCosine,
    exp,
    normalize,
)
from tests.kernels.formulas import evaluate
from tests.samples import blobs


@pytest.mark.parametrize(
    "expression",
    [
        "RBF(gamma=0.1) + 0.5 * Polynomial(degree=2)",
        "(RBF() + Linear()) * (Spectrum(k=3) + 1.0)",
        "RBF() + (Linear() + Cosine())",
        "2 * (RBF() * Linear())",
        "(2.0 * RBF(sigma=3)) ** 2",
        "(Linear() ** 2) ** 3",
        "exp(0.1 * normalize(Linear() + 1))",
        "(RBF() + Linear()).on(['a', 'b']) * Laplacian().on(slice(1, 3, None))",
        "Gaussian(cov=[[2, 1], [1, 2]])",
    ],
)
def test_a_kernel_prints_as_the_expression_that_built_it(expression):
    kernel = eval(expression, vars(kernels).copy())
    assert repr(kernel) == repr(clone(kernel)) == expression
    assert f"kernel={expression}" in repr(SVC(kernel=kernel))


@pytest.mark.parametrize(
    ("kernel", "answer"),
    [
        (exp(normalize(2 * RBF() * Tanimoto() + 1) ** 3).on([0]), True),
        (Function(np.dot, is_mercer=True) + Linear(), True),
        (0 * Sigmoid(), True),
        (Sigmoid(), False),
        (Polynomial(coef0=-1), False),
        (normalize(2 * Sigmoid()).on([0]), False),
        (Function(np.dot, is_mercer=False), False),
        (Sigmoid() + RBF(), None),
        (Function(np.dot), None),
        (Function(np.dot) * RBF(), None),
    ],
    ids=repr,
)
def test_is_mercer_follows_the_closure_rules(kernel, answer):
    assert kernel.is_mercer is answer


@pytest.mark.parametrize(
    "build",
    [
        lambda k: -1 * k,
        lambda k: k * np.float64(-0.5),
        lambda k: -k,
        lambda k: k - k,
        lambda k: k + -1,
        lambda k: k - 1,
        lambda k: 1 - k,
        lambda k: k * np.nan,
        lambda k: (2 * k).set_params(factor=-2)(np.eye(2)),
    ],
)
def test_a_negative_weight_is_refused(build):
    with pytest.raises(ValueError, match="breaks Mercer's condition"):
        build(RBF())


def test_other_operands_are_refused():
    for exponent in -1, 0.5:
        with pytest.raises(ValueError, match=r"'exponent'.*integer from 0"):
            RBF() ** exponent
    with pytest.raises(ValueError, match="Function wraps a callable"):
        normalize(np.dot)
    with pytest.raises(TypeError):
        RBF() + "rbf"


def test_numpy_numbers_and_sum_build_kernels():
    assert np.float64(2) * RBF() + np.int64(1) == 2 * RBF() + 1 != 2 * RBF(2) + 1
    assert sum([RBF(), Linear()]) == RBF() + Linear()


def test_a_composition_takes_each_product_once():
    kernel = RBF(0.1) + 0.5 * Polynomial(2) + Tanimoto() * RBF(2) + normalize(Polynomial(2))
    steps = kernel._program(np.eye(3), 1).steps.steps
    from_rows = steps["operation"][steps["first"] < 0]
    assert from_rows.tolist() == [Operation.CENTRED]
    assert np.count_nonzero(steps["operation"] == Operation.POLYNOMIAL) == 1


def test_an_additive_kernel_of_many_columns():
    X = blobs(70, 60)[0]
    kernel = sum(RBF(0.5).on([j]) + Linear().on([j]) for j in range(60))
    assert_allclose(kernel(X), evaluate(kernel, X), atol=1e-12)


def test_nested_parameters_can_be_searched():
    X, y = blobs()
    kernel = RBF() + 0.5 * (Linear().on([0]) + 1.0) ** 2
    assert {name for name in kernel.get_params() if not name.endswith(("kernel", "k1", "k2"))} == {
        "k1__gamma",
        "k1__sigma",
        "k2__factor",
        "k2__kernel__exponent",
        "k2__kernel__kernel__offset",
        "k2__kernel__kernel__kernel__columns",
    }
    grid = {"kernel__k1__gamma": [1e3, 0.1], "kernel__k2__factor": [0]}
    search = GridSearchCV(SVC(kernel=kernel), grid).fit(X, y)
    assert search.best_estimator_.kernel_.k1 == RBF(0.1)
    assert kernel.k1 == RBF()
    with pytest.raises(ValueError, match=r"Invalid parameter 'gamma'.*'k1__gamma'"):
        kernel.set_params(gamma=1)


@pytest.fixture
def table():
    X, y = blobs(60, 2)
    words = np.array(["cheap pills", "see you", "cheap lunch"])[y + np.arange(60) % 2]
    return pd.DataFrame({"id": np.nan, "a": X[:, 0], "text": words, "b": X[:, 1]}), y


def test_a_table_of_numbers_and_text_goes_by_name(table):
    frame, y = table
    kernel = RBF().on(["b", "a"]) * normalize(Spectrum(2)).on("text") + TfidfCosine().on(["text"])
    by_place = RBF().on([3, 1]) * normalize(Spectrum(2)).on([2]) + TfidfCosine().on([2])
    K = evaluate(by_place, frame)
    assert_allclose(kernel(frame), K, atol=1e-14)
    assert_allclose(kernel.fit(frame)(frame.iloc[:, ::-1]), K, atol=1e-14)
    model = SVC(kernel=kernel, tol=1e-9).fit(frame, y)
    expected = SVC(kernel="precomputed", tol=1e-9).fit(K, y).decision_function(K)
    assert_allclose(model.decision_function(frame), expected, atol=1e-6)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])
    with pytest.raises(ValueError, match="same order"):
        kernel(frame, frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    "columns",
    [[1, -1], slice(1, None, 2), [False, True] * 2, pd.Index(["a", "b"]), range(1, 4, 2)],
    ids=str,
)
def test_every_way_to_choose_columns(table, columns):
    frame, _ = table
    assert_array_equal(RBF().on(columns)(frame), RBF()(frame[["a", "b"]]))
    assert_array_equal(RBF().on("b").on(columns)(frame), RBF()(frame[["b"]]))


def test_a_function_on_a_column_gets_numbers_or_strings(table):
    frame, _ = table
    kernel = Function(lambda A, B: A @ B.T).on("a") * Function(np.equal.outer).on("text")
    a, text = frame["a"].to_numpy(), frame["text"].to_numpy()
    assert_array_equal(kernel(frame), np.outer(a, a) * np.equal.outer(text, text))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda frame: RBF().on("c")(frame), r"'c', but there are 0 of that name among \['id'"),
        (lambda frame: RBF().on("a")(frame.to_numpy()), "must be a DataFrame"),
        (lambda frame: RBF().on(4)(frame), "column 4, but there are 4"),
        (lambda frame: RBF().on([True])(frame), "mask"),
        (lambda frame: RBF().on(slice(9, None))(frame), "selects none"),
        (lambda frame: RBF().on("id")(frame), "NaN"),
        (lambda frame: Spectrum().on(0)(frame["text"]), "needs a table"),
        (lambda frame: RBF().on([]), "'columns'"),
        (lambda frame: RBF().on([0.5]), "'columns'"),
    ],
)
def test_bad_columns_are_refused_by_name(table, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(table[0])
