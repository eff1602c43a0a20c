"""Recognises, and makes up for, the rounding of kernel values that the caller computed in float32.

That rounding leaves a Mercer kernel slightly indefinite, and with large coefficients a fit follows
it and not the data. A higher diagonal takes the negative eigenvalues away.
"""

import math
from functools import cached_property

import numpy as np

from fastsvm import _blas
from fastsvm._core.programs.program import ACCURACY, Program
from fastsvm._native import Floats, Indices
from fastsvm._scipy import linalg, sparse
from fastsvm._sparse import sample_of

_EPSILON = float(np.finfo(np.float32).eps)
# Measured: until rounding can move a usual decision value by this share of the margin, a fit is
# nearer to float64's without a shift than with one.
_HARMLESS = 0.25
_LARGEST_SHIFT = 2  # times epsilon and the diagonal's norm: more than is needed in practice
_SAMPLE_ROWS = 1024  # whose eigenvalues take a tenth of a second
_FEW_ROWS = 24  # enough to tell whether a precomputed matrix is float32
_DIGITS = 6  # kept of a shift, so that LAPACK's last bits reach no model
_SCATTER = 1.5  # how much further above 0 than below it rounding may put an eigenvalue


def is_rounded_to_float32(values: Floats) -> bool:
    """Whether all values fit float32 and some need its last two bits, as exact counts would not."""
    digits = np.ldexp(np.frexp(values)[0], np.finfo(np.float32).nmant + 1)
    return bool(not (digits % 1).any() and (digits % 4).any())


def relative_error(K: Floats, asymmetry: float) -> float:
    """Estimates the rounding of a caller's matrix. An asymmetry of that order measures it."""
    single = is_rounded_to_float32(K)
    return max(_EPSILON * single, 4 * asymmetry * (asymmetry < _EPSILON * (16 if single else 1)))


def zero_the_noise(eigenvalues: Floats, diagonal: Floats) -> None:
    """Rounding scatters eigenvalues of 0 both ways, so the least one, the first, shows how far."""
    if -eigenvalues[0] < len(diagonal) ** 0.5 * _EPSILON * np.abs(diagonal).max():
        eigenvalues[eigenvalues < -_SCATTER * eigenvalues[0]] = 0


class Rounding:
    """The rounding of a program's values on some training rows."""

    def __init__(self, program: Program, rows: Indices) -> None:
        self.program, self.rows = program, np.sort(rows)

    def shift(self, reach: float) -> float:
        """How far to raise the diagonal, for coefficients up to `reach` times the margin."""
        if not (reach and self._may_be_raised):
            return 0.0
        noise = _EPSILON / 2 * np.sqrt(np.median(self._diagonal) * self._diagonal.sum())
        return self._needed if float(noise) * reach > _HARMLESS else 0.0

    def shift_beside(self, ridge: float) -> float:
        """How far to raise a diagonal that gets a ridge anyway: not at all, if that is enough."""
        largest = self._may_be_raised and _LARGEST_SHIFT * _EPSILON * linalg.norm(self._diagonal)
        return self._needed if largest > ridge / 2 and self._needed > ridge / 2 else 0.0

    @cached_property
    def _may_be_raised(self) -> bool:
        if self.program.steps.indefinite or not self._is_float32():
            return False
        return bool(self._diagonal.min() >= 0 and self._diagonal.any())

    def _is_float32(self) -> bool:
        if self.program.is_precomputed:
            rows = sample_of(self.rows, _FEW_ROWS)
            if len(rows) and math.frexp(self.program.inputs[0][rows[0], rows[-1]])[0] * 2**24 % 1:
                return False  # as one value shows of most matrices
            return is_rounded_to_float32(self._matrix(rows))
        return any(objects.is_float32 for objects in self.program.functions().values())

    @cached_property
    def _diagonal(self) -> Floats:
        if self.program.is_precomputed:
            return np.asarray(self.program.inputs[0][self.rows, self.rows])
        return self.program.diagonal()[self.rows]

    def _matrix(self, rows: Indices) -> Floats:
        if self.program.is_precomputed:
            return np.asarray(self.program.inputs[0][np.ix_(rows, rows)])
        K = np.empty((len(rows), len(rows)))
        self.program.gram(rows).evaluate(None, K, tol=ACCURACY)
        return K

    @cached_property
    def _needed(self) -> float:
        """Twice the most negative eigenvalue, or 0 if rounding cannot explain that one.

        Values that are off by epsilon times the root of two diagonal ones move an eigenvalue by at
        most epsilon times the trace. In practice they move it as the root of the trace, which
        carries a sample's result over to all rows.
        """
        diagonal = self._diagonal
        even = np.linspace(0, len(diagonal) - 1, min(len(diagonal), _SAMPLE_ROWS)).round()
        some = np.union1d(even.astype(np.intp), [diagonal.argmax()])
        K = self._matrix(self.rows[some])
        with _blas.at_most(1):
            least = -linalg.eigvalsh(K / 2 + K.T / 2, subset_by_index=(0, 0))[0]
        if not 0 < least <= _EPSILON * diagonal[some].sum():
            return 0.0
        shift = 2 * least * np.sqrt(diagonal.sum() / diagonal[some].sum())
        return min(float(f"{shift:.{_DIGITS}g}"), float(_EPSILON * diagonal.sum()))


def with_raised_diagonal(program: Program, shift: float) -> Program:
    """Adds `shift` to each k(x, x). The result serves only for the program's own rows."""
    if not program.is_precomputed:
        return program.plus_linear(sparse.eye_array(program.count, format="csr"), shift)
    K = program.inputs[0].copy()
    K.flat[:: len(K) + 1] += shift
    return program.derived(program.root, lambda _: [K], [0])
