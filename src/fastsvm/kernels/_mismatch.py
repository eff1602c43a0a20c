"""The mismatch kernel: two feature maps for it, and which way to compute it."""

from functools import reduce
from itertools import combinations, compress
from math import comb
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastsvm import _parameters as rules
from fastsvm._core.programs.graph import Node, added, polynomial
from fastsvm._native import LONGEST_MISMATCH_WORD, MOST_MISMATCHES, Floats, Matrix, Operation
from fastsvm._parameters import parameter, with_parameters
from fastsvm._validation import Rows
from fastsvm.kernels import _text
from fastsvm.kernels._scope import Scope
from fastsvm.kernels._strings import StringKernel, between
from fastsvm.kernels._text import tally

_MOST_WORDS = 2048  # that each get a dense column
_MOST_PATTERNS, _MOST_ENTRIES = 256, 2**26  # patterns for a substring, and in all (about 2 GB)


def _substrings(strings: Any, k: int, most_foreign: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each substring's letters as a column (-1 outside the alphabet), and each string's count."""
    places, ends = np.arange(strings.nnz), np.repeat(strings.indptr[1:], np.diff(strings.indptr))
    foreign = np.cumulative_sum(strings.data < 0, include_initial=True)
    firsts = places[places + k <= ends]
    firsts = firsts[foreign[firsts + k] - foreign[firsts] <= most_foreign]
    letters = np.maximum(strings.data, 0).astype(np.int32) - 1
    return letters[firsts + np.arange(k)[:, None]], np.diff(np.searchsorted(firsts, strings.indptr))


def _word_counts(strings: Any, k: int, m: int, letters: int) -> Matrix:
    """Counts, for every word, the substrings that are within m substitutions of it."""
    digits, counts = _substrings(strings, k, m)
    codes = (letters + 1) ** np.arange(k) @ (digits + 1)
    _, firsts, kinds = np.unique(codes, return_index=True, return_inverse=True)
    words = np.indices([letters] * k).reshape(k, -1)
    apart = sum(
        (own[firsts, None] != word).view(np.int8) for own, word in zip(digits, words, strict=True)
    )
    near = sparse.csr_array(np.asarray(apart) <= m)
    return np.ascontiguousarray((tally(kinds, counts, len(firsts)) @ near).toarray())  # type: ignore[union-attr]


def _pattern_weights(k: int, m: int, letters: int) -> dict[int, int]:
    """The kernel as a sum of spectrum kernels: a weight for each number of ignored places.

    By inclusion and exclusion, a substring's neighbourhood is a signed sum of patterns with up to m
    wildcards. Two patterns share words if they agree outside their wildcards (Kuksa, Huang and
    Pavlovic, 2008), so these features do not grow with the alphabet.
    """
    signs = [(-1) ** (m - i) * comb(k - i - 1, m - i) for i in range(m)] + [1]
    weights = {
        ignored: sum(
            signs[i] * signs[j] * comb(ignored, i) * comb(i, both) * letters**both
            for i in range(m + 1)
            for j in range(m + 1)
            if (both := i + j - ignored) >= 0
        )
        for ignored in range(min(2 * m, k) + 1)
    }
    return {ignored: weight for ignored, weight in weights.items() if weight}


def _pattern_counts(strings: Any, k: int, ignored: int, letters: int) -> Matrix:
    """Counts substrings of the alphabet. A column is a choice of places, and their letters."""
    digits, counts = _substrings(strings, k, 0)
    choices = list(combinations(range(k), k - ignored))
    columns = np.empty((digits.shape[1], len(choices)), np.int64)
    for number, choice in enumerate(choices):
        start = np.full(len(columns), number, np.int64)
        columns[:, number] = reduce(lambda code, at: code * letters + digits[at], choice, start)
    return tally(columns.ravel(), counts * len(choices), len(choices) * letters ** (k - ignored))


def _cheapest(k: int, m: int, letters: int, lengths: list[int]) -> str:
    """Chooses among three exact ways. A pattern costs about two words, or one pair of letters."""
    patterns = sum(comb(k, ignored) for ignored in range(min(2 * m, k) + 1))
    entries, words = patterns * sum(lengths), max(letters, 2) ** k
    if letters and words <= _MOST_WORDS and words * len(lengths) <= 2 * entries:
        return "words"
    fits = letters and patterns <= _MOST_PATTERNS and patterns * words < 2**62
    pairs = sum(length**2 for length in lengths)
    return "patterns" if fits and entries <= min(_MOST_ENTRIES, pairs) else "strings"


def _is_alphabet(value: Any) -> bool:
    return (
        isinstance(value, str | list | tuple | set | frozenset | np.ndarray)
        and len(value) > 0
        and all(isinstance(letter, str) and len(letter) == 1 for letter in value)
    )


_ALPHABET = rules.Rule("some single letters", _is_alphabet)


@with_parameters
class Mismatch(StringKernel):
    """The spectrum kernel, where a substring also counts for each word within `m` substitutions.

    Parameters
    ----------
    k : int, default=5
        The length of the words.
    m : int, default=1
        At most 16.
    alphabet : str or list of letters, default=None
        The letters of the words; None is those of the training rows. Any other letter in a string
        takes up one of its `m` substitutions.
    """

    k: int = parameter(between(1, LONGEST_MISMATCH_WORD), default=5, kw_only=False)
    m: int = parameter(between(0, MOST_MISMATCHES), default=1)
    alphabet: Any = parameter(rules.NONE.otherwise(_ALPHABET), default=None)
    _seen = cast(str | None, None)  # the training rows' letters

    @property
    def _learns(self) -> bool:
        return self.alphabet is None

    def _learn(self, scope: Scope, weights: Floats) -> None:
        strings = compress(_text.as_strings(scope.rows, self), weights)
        self._seen = "".join(sorted(set().union(*strings)))
        given = set(() if self.alphabet is None else self.alphabet)
        if given.isdisjoint(self._seen) and not given.isdisjoint(self._seen.swapcase()):
            raise ValueError(
                f"No letter of the training strings, such as {self._seen[:20]!r}, is in the "
                f"alphabet of {self!r}. Case counts."
            )

    def _compile(self, scope: Scope) -> Node:
        strings = _text.as_strings(scope.rows, self)
        given = self._seen if self.alphabet is None else self.alphabet
        if given is None:
            _text.require_training(scope, self, "alphabet")
            given = set().union(*strings)
        alphabet = np.unique(_text.code_points("".join(given)))
        k, m, size = int(self.k), int(min(self.m, self.k)), len(alphabet)

        def node(operation: Operation, features: Any, *shape: int) -> Node:
            def encode(rows: Rows, threads: int) -> Any:
                strings = _text.as_strings(rows, self)
                if operation == Operation.MISMATCH:
                    _text.check_lengths(strings, self)
                letters = _text.letters_of(strings, alphabet)
                return features(letters, *shape) if features else letters

            input = scope.input((alphabet.tobytes(), features, shape), encode)
            plain = Node(operation, input=input)
            return plain if features else plain._replace(degree=k, a=m, b=size)

        way = _cheapest(k, m, size, list(map(len, strings)))
        if way == "words":
            return node(Operation.PRODUCT, _word_counts, k, m, size)
        if way == "patterns":
            terms = (
                polynomial(node(Operation.PRODUCT, _pattern_counts, k, ignored, size), weight)
                for ignored, weight in _pattern_weights(k, m, size).items()
            )
            within = reduce(added, terms)
        else:
            within = node(Operation.MISMATCH, None)
        if not m or (scope.training and set(given).issuperset("".join(strings))):
            return within
        return added(within, node(Operation.FOREIGN_MISMATCH, None))
