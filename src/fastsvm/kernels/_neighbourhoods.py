"""Two feature maps for the mismatch kernel, from strings of places in an alphabet."""

from functools import reduce
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastsvm._native import Matrix
from fastsvm.kernels._text import tally


def _substrings(strings: Any, k: int, most_foreign: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each substring's letters as a column (-1 outside the alphabet), and each string's count."""
    places, ends = np.arange(strings.nnz), np.repeat(strings.indptr[1:], np.diff(strings.indptr))
    foreign = np.cumulative_sum(strings.data < 0, include_initial=True)
    firsts = places[places + k <= ends]
    firsts = firsts[foreign[firsts + k] - foreign[firsts] <= most_foreign]
    letters = np.maximum(strings.data, 0).astype(np.int32) - 1
    return letters[firsts + np.arange(k)[:, None]], np.diff(np.searchsorted(firsts, strings.indptr))


def word_counts(strings: Any, k: int, m: int, letters: int) -> Matrix:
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


def pattern_weights(k: int, m: int, letters: int) -> dict[int, int]:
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


def pattern_counts(strings: Any, k: int, ignored: int, letters: int) -> Matrix:
    """Counts substrings of the alphabet. A column is a choice of places, and their letters."""
    digits, counts = _substrings(strings, k, 0)
    choices = list(combinations(range(k), k - ignored))
    columns = np.empty((digits.shape[1], len(choices)), np.int64)
    for number, choice in enumerate(choices):
        start = np.full(len(columns), number, np.int64)
        columns[:, number] = reduce(lambda code, at: code * letters + digits[at], choice, start)
    return tally(columns.ravel(), counts * len(choices), len(choices) * letters ** (k - ignored))
