"""Kernels on strings. A letter is a Unicode code point, and values are not normalised."""

from typing import Any

import numpy as np

from fastsvm import _parameters as rules
from fastsvm._core.programs.graph import Node
from fastsvm._memory import check_memory
from fastsvm._native import Operation
from fastsvm._parameters import parameter, with_parameters
from fastsvm._validation import Rows
from fastsvm.kernels import _text
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._scope import Scope


def between(least: int, most: int) -> rules.Rule:
    return rules.integer(f"an integer from {least} to {most:,}", lambda n: least <= n <= most)


_LENGTH = between(1, 2**31 - 1)
_LAYER_LANES = 32  # strings that the core compares with one at a time, at most


class StringKernel(Kernel):
    _takes = "table"
    _on_strings = True


@with_parameters
class Spectrum(StringKernel):
    """The number of pairs of equal substrings, one from each string.

    Parameters
    ----------
    k : int, default=3
        Their length.
    """

    k: int = parameter(_LENGTH, default=3, kw_only=False)

    def _compile(self, scope: Scope) -> Node:
        counter = _text.substring_counter(_text.as_strings(scope.rows, self), int(self.k), self)
        return Node(Operation.PRODUCT, input=scope.input(("spectrum", self.k), counter))


@with_parameters
class Subsequence(StringKernel):
    """The sum over pairs of equal subsequences of `k` letters, which need not be adjacent.

    Each of a pair has the weight `decay` ** (the letters that it spans in its own string).

    Parameters
    ----------
    k : int, default=3
        Their length.
    decay : float, default=0.5
        Above 0 and at most 1.
    """

    k: int = parameter(_LENGTH, default=3, kw_only=False)
    decay: float = parameter(rules.SHARE, default=0.5)

    def _check(self) -> None:
        super()._check()
        if float(self.decay) ** (2 * int(self.k)) < 1e-290:
            raise ValueError(f"The values of {self!r} underflow float64. Raise decay, or lower k.")

    def _compile(self, scope: Scope) -> Node:
        def letters(rows: Rows, threads: int) -> Any:
            strings = _text.check_lengths(_text.as_strings(rows, self), self)
            if self.k <= (longest := max(map(len, strings), default=0)):
                doubles = _LAYER_LANES * int(self.k) * longest
                check_memory(doubles, f"{self!r} on {longest:,} letters", "Lower k.")
            return _text.letters_of(strings)

        input = scope.input("letters", letters)
        return Node(Operation.SUBSEQUENCE, degree=int(self.k), a=float(self.decay), input=input)


@with_parameters
class WeightedDegree(StringKernel):
    """Counts the substrings of up to `degree` letters that agree at the same place.

    Those of k letters have the weight 2 (degree - k + 1) / (degree (degree + 1)). All strings must
    be equally long.

    Parameters
    ----------
    degree : int, default=3
        The length of the longest substrings.
    """

    degree: int = parameter(_LENGTH, default=3, kw_only=False)

    def _compile(self, scope: Scope) -> Node:
        known = {len(string) for string in _text.as_strings(scope.rows[:1], self)}

        def aligned(rows: Rows, threads: int) -> Any:
            letters = _text.letters_of(_text.as_strings(rows, self))
            if len(lengths := known.union(np.diff(letters.indptr).tolist())) > 1:
                raise ValueError(
                    "WeightedDegree needs strings of equal length, but their lengths run from "
                    f"{min(lengths)} to {max(lengths)}. The other string kernels take any."
                )
            return letters

        input = scope.input("aligned", aligned)
        return Node(Operation.WEIGHTED_DEGREE, degree=int(self.degree), input=input)
