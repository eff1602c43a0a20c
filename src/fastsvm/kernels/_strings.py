"""Kernels on strings. A letter is a Unicode code point, and values are not normalised."""

import math
from itertools import compress
from typing import Any, ClassVar

import numpy as np

from fastsvm import _parameters as rules
from fastsvm._native import LONGEST_MISMATCH_WORD, MOST_MISMATCHES, Floats, Operation
from fastsvm._validation import Form, Rows
from fastsvm.kernels import _text
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._graph import Node
from fastsvm.kernels._scope import Scope

# The mismatch kernel takes its feature map within these limits: on the words that there are, the
# neighbours of each, and the entries in all (about 2 GB). Otherwise it compares strings directly.
_MOST_WORDS, _MOST_NEIGHBOURS, _MOST_ENTRIES = 2**22, 512, 2**26


def _between(least: int, most: int) -> rules.Rule:
    return rules.integer(f"an integer from {least} to {most:,}", lambda n: least <= n <= most)


_LENGTH = _between(1, 2**31 - 1)


class StringKernel(Kernel):
    _takes: ClassVar[Form] = "table"
    _on_strings = True

    def _letters(self, rows: Rows, threads: int) -> Any:
        return _text.letters_of(_text.as_strings(rows, self))


class Spectrum(StringKernel):
    """The number of pairs of equal substrings of length `k`, one from each string."""

    __module__ = "fastsvm.kernels"
    _rules: ClassVar[dict[str, rules.Rule]] = {"k": _LENGTH}

    def __init__(self, k: int = 3) -> None:
        self.k = k
        self._check()

    def _compile(self, scope: Scope) -> Node:
        counter = _text.substring_counter(_text.as_strings(scope.rows, self), int(self.k), self)
        return Node(Operation.PRODUCT, input=scope.input(("spectrum", self.k), counter))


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
        "k": _between(1, LONGEST_MISMATCH_WORD),
        "m": _between(0, MOST_MISMATCHES),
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

        def neighbours(rows: Rows, threads: int) -> Any:
            return _text.neighbour_counts(letters(rows, threads), k, m, size, threads)

        if _map_pays(k, m, size, list(map(len, strings))):
            kind = "neighbours", k, m, alphabet.tobytes()
            return Node(Operation.PRODUCT, input=scope.input(kind, neighbours))
        input = scope.input(("letters", alphabet.tobytes()), letters)
        return Node(Operation.MISMATCH, degree=k, a=m, b=size, input=input)


def _map_pays(k: int, m: int, letters: int, lengths: list[int]) -> bool:
    """Both ways give the same whole numbers."""
    neighbours = sum(math.comb(k, i) * (letters - 1) ** i for i in range(m + 1))
    if not 0 < letters**k <= _MOST_WORDS or neighbours > _MOST_NEIGHBOURS:
        return False
    entries = sum(min(neighbours * length, letters**k) for length in lengths)
    return entries <= min(_MOST_ENTRIES, 3 * sum(length**2 for length in lengths))


class Subsequence(StringKernel):
    """The sum over pairs of equal subsequences of `k` letters, which need not be adjacent.

    Each of a pair has the weight `decay` ** (the letters that it spans in its own string).
    """

    __module__ = "fastsvm.kernels"
    _rules: ClassVar[dict[str, rules.Rule]] = {
        "k": _LENGTH,
        "decay": rules.number("a number above 0 and at most 1", lambda value: 0 < value <= 1),
    }

    def __init__(self, k: int = 3, *, decay: float = 0.5) -> None:
        self.k, self.decay = k, decay
        self._check()

    def _compile(self, scope: Scope) -> Node:
        input = scope.input("letters", self._letters)
        return Node(Operation.SUBSEQUENCE, degree=int(self.k), a=float(self.decay), input=input)


class WeightedDegree(StringKernel):
    """Counts the substrings of up to `degree` letters that agree at the same place.

    Those of k letters have the weight 2 (degree - k + 1) / (degree (degree + 1)). All strings must
    be equally long.
    """

    __module__ = "fastsvm.kernels"
    _rules: ClassVar[dict[str, rules.Rule]] = {"degree": _LENGTH}

    def __init__(self, degree: int = 3) -> None:
        self.degree = degree
        self._check()

    def _compile(self, scope: Scope) -> Node:
        known = {len(string) for string in _text.as_strings(scope.rows[:1], self)}

        def aligned(rows: Rows, threads: int) -> Any:
            letters = self._letters(rows, threads)
            if len(lengths := known.union(np.diff(letters.indptr).tolist())) > 1:
                raise ValueError(
                    "WeightedDegree needs strings of equal length, but their lengths run from "
                    f"{min(lengths)} to {max(lengths)}. The other string kernels take any."
                )
            return letters

        input = scope.input("aligned", aligned)
        return Node(Operation.WEIGHTED_DEGREE, degree=int(self.degree), input=input)
