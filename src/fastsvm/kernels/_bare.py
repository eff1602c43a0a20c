"""Bare callables, which get what scikit-learn's estimators would give them."""

from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from fastsvm._containers import as_given
from fastsvm._native import Floats
from fastsvm._sparse import dense
from fastsvm._validation import Rows, check_form
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._callbacks import Callback
from fastsvm.kernels._functions import Function, Pairwise
from fastsvm.kernels._parameters import has_parameters, is_gaussian_process_kernel, literal


class _Bare(Callback):
    def __repr__(self) -> str:
        return literal(self.f)

    def _diagonal_in_scikit_learn(self, X: Rows) -> Floats:
        return self._diagonal(X) if self._by_pairs else self._block(X, X).diagonal()


class _OnContainers(_Bare, Function):
    """Gets blocks of X in its own container and types, as in scikit-learn's SVMs."""

    _takes = "container"

    def _call(self, X: Rows, Y: Rows) -> Any:
        values = self.f(first := as_given(X), first if Y is X else as_given(Y))
        # scikit-learn never asks for a single row of the Gram matrix, which f may have squeezed.
        shape = X.shape[0], Y.shape[0]
        if 1 in shape and isinstance(values, np.ndarray | np.number | float):
            squeezed = tuple(length for length in shape if length != 1)
            return np.reshape(values, shape) if np.shape(values) == squeezed else values
        return values

    def _explain(self, X: Rows, error: Exception | None) -> None:
        row = as_given(X[:1])
        if error and type(row) is not np.ndarray and not self._takes_blocks(X):
            arrays = check_form(row, "X", "table")
            if Function(self.f)._takes_blocks(arrays):
                error.add_note(
                    f"The kernel function {literal(self.f)} got a {type(row).__name__}, as in "
                    "scikit-learn. To give it arrays, wrap it in fastsvm.kernels.Function."
                )
                return
        super()._explain(X, error)


class _OnArrays(_Bare, Function):
    """Gets blocks of an array, as a Gaussian process's kernel does in ridge and PCA there."""

    _takes = "array"


class _OnRows(_Bare, Pairwise):
    """Gets two rows of an array, or two one-row sparse matrices, as other callables do there."""

    _takes = "array"

    def _items(self, X: Rows) -> list[Any]:
        return list(X) if isinstance(X, np.ndarray) else [X[i : i + 1] for i in range(X.shape[0])]

    def _checked(self, values: Any, shape: tuple[int, ...], wanted: str) -> Floats:
        """A number may come as a matrix of one value."""
        lines = values if len(shape) == 2 else [values]
        numbers = [[_number(value) for value in line] for line in lines]
        return super()._checked(numbers if len(shape) == 2 else numbers[0], shape, wanted)


class _Rowwise(Pairwise):
    """Only pickles of format 5 hold it. Its callable gets the rows of a list of lists as arrays."""

    _takes = "table"


def _number(value: Any) -> Any:
    if isinstance(value, float) or getattr(value, "shape", None) not in ((1,), (1, 1)):
        return value
    return np.asarray(dense(value)).flat[0]


def _copied(f: Any) -> Any:
    """Copies a callable, which `set_params` could change. A clone would forget its fit."""
    if not has_parameters(f):
        return f
    for name, value in f.get_params().items():
        if name.endswith("constant_value") and isinstance(value, Kernel):
            raise ValueError(
                f"A Gaussian process's kernel took {value!r}, on its right, for a number. Put that "
                "on the left, or wrap the other in fastsvm.kernels.Function."
            )
    return deepcopy(f)


def of_blocks(f: Any) -> Function:
    return _OnContainers(_copied(f))


def of_rows(f: Any, options: dict[str, Any] | None) -> Function | Pairwise:
    """The options are keyword arguments for `f`."""
    kind = _OnArrays if is_gaussian_process_kernel(f) else _OnRows
    return kind(partial(_copied(f), **options) if options else _copied(f))
