"""String kernels against enumeration."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from fastsvm import SVC
from fastsvm.kernels import Mismatch, Spectrum, Subsequence, WeightedDegree, _mismatch, normalize
from tests.kernels.formulas import evaluate

pytestmark = pytest.mark.numerical

KERNELS = [Spectrum(2), Mismatch(3), Subsequence(2), WeightedDegree()]


def dna(count, length, seed=0, letters="ACGT"):
    return [
        "".join(row) for row in np.random.default_rng(seed).choice(list(letters), (count, length))
    ]


def lists(letters, **options):
    return st.lists(st.text(letters, **options), min_size=1, max_size=11)


@pytest.mark.parametrize(
    ("kernel", "a", "b", "value"),
    [
        (Spectrum(2), "banana", "ananas", 8),
        (Mismatch(2, m=1, alphabet="ACGT"), "AC", "AC", 7),
        (Subsequence(2, decay=0.3), "car", "cat", 0.3**4),
        (WeightedDegree(2), "ACG", "ACT", 5 / 3),
    ],
)
def test_known_values(kernel, a, b, value):
    assert kernel([a], [b]).item() == pytest.approx(value, 1e-15)


@given(st.data(), st.text(min_size=1, max_size=3), st.integers(1, 6), st.floats(0.05, 1))
def test_spectrum_and_subsequence_on_any_text(data, letters, k, decay):
    A, B = (data.draw(lists(letters + "\0", max_size=12)) for _ in "AB")
    assert_array_equal(Spectrum(k)(A, B), evaluate(Spectrum(k), A, B))
    kernel = Subsequence(k, decay=decay)
    assert_allclose(kernel(A, B), evaluate(kernel, A, B), rtol=1e-13)


@given(st.data(), st.integers(0, 20), st.integers(1, 25))
def test_weighted_degree(data, length, degree):
    A, B = (data.draw(lists("a語", min_size=length, max_size=length)) for _ in "AB")
    assert_allclose(WeightedDegree(degree)(A, B), evaluate(WeightedDegree(degree), A, B), 1e-13)


@pytest.mark.parametrize("way", ["words", "patterns", "strings"])
@given(
    lists("abc🐍", max_size=14),
    lists("abcd🐍", max_size=14),
    st.integers(1, 5),
    st.integers(0, 4),
    st.sampled_from([None, "a", "ab", "🐍bax"]),
)
def test_mismatch_each_way_with_letters_outside_the_alphabet(way, A, B, k, m, given):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            _mismatch, "_cheapest", lambda k, m, letters, _: way if letters else "strings"
        )
        kernel = Mismatch(k, m=m, alphabet=given).fit(A)
        assert_array_equal(kernel(A), evaluate(kernel, A))
        assert_array_equal(kernel(B, A), evaluate(kernel, B, A))
        assert_array_equal(kernel(B), evaluate(kernel, B, None, A))


def test_mismatch_on_thousands_of_letters_has_its_closed_form():
    letters = "".join(map(chr, range(0x4E00, 0x4E00 + 5000)))
    for k in 3, 12:
        words = [letters[:k], "z" + letters[1:k], letters[2::-1] + letters[3:k]]
        values = Mismatch(k).fit([letters, "z"])(words[:1], words)
        assert_array_equal(values, [[1 + k * 5000, 5001, 2]])


def test_long_substrings_are_told_apart_exactly():
    """Thue and Morse's words collide under every polynomial hash modulo a power of two."""
    word = "".join("ab"[i.bit_count() % 2] for i in range(4096))
    assert_array_equal(Spectrum(4096)([word, word.translate({97: 98, 98: 97})]), np.eye(2))


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_any_container_gives_the_same_values(kernel):
    strings = dna(9, 7)
    for X in tuple(strings), np.array(strings), pd.Series(strings), pd.DataFrame({"s": strings}):
        assert_array_equal(kernel(X), kernel(strings))


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_predictions_come_in_batches_with_unseen_letters(kernel):
    X, others = dna(60, 8), dna(4200, 8, seed=1, letters="ACGTN")
    model = SVC(kernel=normalize(kernel)).fit(X, np.arange(60) % 2)
    K = evaluate(model.kernel_, others[-30:], X)[:, model.support_]
    values = model.decision_function(others)
    assert_allclose(values[-30:], K @ model.dual_coef_[0] + model.intercept_, atol=1e-12)
    assert_array_equal(model.predict(others), values > 0)
    assert_array_equal(model.support_vectors_, np.array(X)[model.support_])
    assert not hasattr(model, "n_features_in_")


def test_rows_of_weight_zero_add_no_letter_to_the_alphabet():
    X, y = [*dna(20, 8), "NNAC"], np.arange(21) % 2
    model = SVC(kernel=Mismatch(2)).fit(X, y, [1] * 20 + [0])
    assert model.kernel_(["AC"]).item() == 7


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: WeightedDegree()(["AC", "ACG"]), "equal length.*from 2 to 3"),
        (
            lambda: SVC(kernel=WeightedDegree()).fit(["A", "C"], [0, 1]).predict(["AC"]),
            "equal length",
        ),
        (lambda: Spectrum()("ACGT"), "is one str. Put it in a list"),
        (lambda: Spectrum()(["AC", None]), "NoneType None. It is row 1"),
        (lambda: Spectrum()(pd.Series(["AC", None])), "needs strings"),
        (lambda: Spectrum()([b"AC"]), "Decode it"),
        (lambda: Spectrum()([]), "no rows"),
        (lambda: Subsequence()(np.eye(3)), r"one string a row.*\.on\(column\)"),
        (lambda: Spectrum(0), "'k'"),
        (lambda: Mismatch(m=17), "from 0 to 16"),
        (lambda: Mismatch(alphabet=["AC"]), "single letters"),
        (lambda: Subsequence(decay=0), "'decay'"),
    ],
)
def test_bad_input_is_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_two_sets_of_rows_do_not_say_whose_alphabet_counts():
    with pytest.raises(NotFittedError, match="Call fit"):
        Mismatch()(["ACGT"], ["ACGN"])
