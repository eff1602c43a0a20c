"""The mismatch kernel.

By inclusion and exclusion, a substring's neighbourhood is a signed sum of patterns with wildcards.
So the kernel is a weighted sum of spectrum kernels that each ignore some places, up to 2m (Kuksa,
Huang and Pavlovic, 2008), and their feature maps do not grow with the alphabet.
"""

from functools import partial, reduce
from itertools import combinations, compress
from math import comb
from typing import Any, ClassVar

import numpy as np

from fastsvm import _parameters as rules
from fastsvm._native import LONGEST_MISMATCH_WORD, MOST_MISMATCHES, Floats, Operation
from fastsvm._validation import Rows
from fastsvm.kernels import _text
from fastsvm.kernels._graph import Node, added, polynomial
from fastsvm.kernels._scope import Encoder, Scope
from fastsvm.kernels._strings import StringKernel, between

# Beyond these, strings are compared directly: the features of a substring, and of all the strings
# (about 2 GB). Otherwise, a feature costs about as much as a pair of letters.
_MOST_PATTERNS, _MOST_ENTRIES = 256, 2**26


def _weights(k: int, m: int, letters: int) -> dict[int, int]:
    """Of the spectrum kernels that ignore each number of places."""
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


def _features_pay(k: int, weights: dict[int, int], letters: int, lengths: list[int]) -> bool:
    """Both ways give the same whole numbers."""
    patterns = sum(comb(k, ignored) for ignored in weights)
    most = min(_MOST_ENTRIES, sum(length**2 for length in lengths))
    fits = k < 62 and 0 < patterns * letters**k < 2**62
    return fits and patterns <= _MOST_PATTERNS and patterns * sum(lengths) <= most


def _pattern_counts(read: Encoder, k: int, ignored: int, letters: int, rows: Rows, _: int) -> Any:
    """A column is a choice of places, and the letters there as digits."""
    strings, kept = read(rows, 1), k - ignored
    choices = list(combinations(range(k), kept))
    places, ends = np.arange(strings.nnz), np.repeat(strings.indptr[1:], np.diff(strings.indptr))
    foreign = np.cumulative_sum(strings.data < 0, include_initial=True)
    firsts = places[places + k <= ends]
    firsts = firsts[foreign[firsts + k] == foreign[firsts]]
    digits = strings.data[firsts + np.arange(k)[:, None]].astype(np.int64) - 1
    columns = np.empty((len(firsts), len(choices)), np.int64)
    for number, choice in enumerate(choices):
        columns[:, number] = reduce(lambda code, at: code * letters + digits[at], choice, number)
    entries = np.diff(np.searchsorted(firsts, strings.indptr)) * len(choices)
    return _text.tally(columns.ravel(), entries, len(choices) * letters**kept)


def _is_alphabet(value: Any) -> bool:
    return (
        isinstance(value, str | list | tuple | set | frozenset | np.ndarray)
        and len(value) > 0
        and all(isinstance(letter, str) and len(letter) == 1 for letter in value)
    )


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

    __module__ = "fastsvm.kernels"
    _rules: ClassVar[dict[str, rules.Rule]] = {
        "k": between(1, LONGEST_MISMATCH_WORD),
        "m": between(0, MOST_MISMATCHES),
        "alphabet": rules.NONE.otherwise(rules.Rule("some single letters", _is_alphabet)),
    }
    _seen: str | None = None  # the training rows' letters

    def __init__(self, k: int = 5, *, m: int = 1, alphabet: Any = None) -> None:
        self.k, self.m, self.alphabet = k, m, alphabet
        self._check()

    def _learn(self, scope: Scope, weights: Floats) -> None:
        strings = compress(_text.as_strings(scope.rows, self), weights)
        self._seen = "".join(sorted(set().union(*strings)))

    def _compile(self, scope: Scope) -> Node:
        strings = _text.as_strings(scope.rows, self)
        given = self._seen if self.alphabet is None else self.alphabet
        if given is None:
            _text.require_training(scope, self, "alphabet")
            given = set().union(*strings)
        alphabet = np.unique(_text.code_points("".join(given)))
        k, m, size = int(self.k), int(min(self.m, self.k)), len(alphabet)

        def letters(rows: Rows, threads: int) -> Any:
            return _text.letters_of(_text.as_strings(rows, self), alphabet)

        key, weights = alphabet.tobytes(), _weights(k, m, size)

        def direct(operation: Operation) -> Node:
            input = scope.input(("letters", key), letters)
            return Node(operation, degree=k, a=m, b=size, input=input)

        def spectrum(ignored: int) -> Node:
            encoder = partial(_pattern_counts, letters, k, ignored, size)
            input = scope.input(("patterns", key, k, ignored), encoder)
            return polynomial(Node(Operation.PRODUCT, input=input), weights[ignored])

        if _features_pay(k, weights, size, list(map(len, strings))):
            within = reduce(added, map(spectrum, weights))
        else:
            within = direct(Operation.MISMATCH)
        if not m or (scope.training and set(given).issuperset("".join(strings))):
            return within
        return added(within, direct(Operation.FOREIGN_MISMATCH))
