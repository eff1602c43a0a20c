"""The mismatch kernel, and which way to compute it."""

from functools import reduce
from itertools import compress
from math import comb
from typing import Any, cast

import numpy as np

from fastsvm import _parameters as rules
from fastsvm._core.programs.graph import Node, added, polynomial
from fastsvm._native import LONGEST_MISMATCH_WORD, MOST_MISMATCHES, Floats, Operation
from fastsvm._parameters import parameter, with_parameters
from fastsvm._validation import Rows
from fastsvm.kernels import _text
from fastsvm.kernels._neighbourhoods import pattern_counts, pattern_weights, word_counts
from fastsvm.kernels._scope import Scope
from fastsvm.kernels._strings import StringKernel, between

_MOST_WORDS = 2048  # that each get a dense column
_MOST_PATTERNS, _MOST_ENTRIES = 256, 2**26  # patterns for a substring, and in all (about 2 GB)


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
            return node(Operation.PRODUCT, word_counts, k, m, size)
        if way == "patterns":
            terms = (
                polynomial(node(Operation.PRODUCT, pattern_counts, k, ignored, size), weight)
                for ignored, weight in pattern_weights(k, m, size).items()
            )
            within = reduce(added, terms)
        else:
            within = node(Operation.MISMATCH, None)
        if not m or (scope.training and set(given).issuperset("".join(strings))):
            return within
        return added(within, node(Operation.FOREIGN_MISMATCH, None))
