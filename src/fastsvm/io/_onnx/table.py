"""A model's rows in a graph, from one matrix or from a tensor for each column."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from fastsvm._sparse import Places
from fastsvm.io._onnx.graph import Output, Value, side_by_side


class Table(NamedTuple):
    values: Value  # a float64 matrix
    width: int
    others: tuple[int, ...] = ()  # the columns that do not hold numbers, and are 0 here

    @classmethod
    def of(cls, parts: Sequence[Output | None]) -> Self:
        """Joins matrices. None stands for a column of a type that ONNX lacks."""
        numbers = [part for part in parts if part and part.value.dtype != object]
        if not numbers or any(len(part.shape) != 1 for part in numbers):
            raise ValueError("This model can be exported only for rows of numbers.")
        blocks, others, width = [], list[int](), 0
        for part in parts:
            own = part.shape[0] if part else 1
            if part and part.value.dtype != object:
                blocks.append(part.value.cast(np.float64))
            else:
                blocks.append(numbers[0].value.filled(0, own))
                others += range(width, width + own)
            width += own
        return cls(side_by_side(blocks), width, tuple(others))

    def read(self, columns: Places | None = None) -> Value:
        """Some columns, or all. As in the library, the others may hold anything."""
        if wrong := [at for at in self.others if columns is None or at in columns]:
            raise ValueError(f"The model reads column {wrong[0]} of X, which is not of numbers.")
        values = self.values if columns is None else self.values.take(columns)
        return values.finite("X_holds_NaN_or_infinity")

    def padded(self, width: int) -> Self:
        """With columns of zeros up to a width."""
        if width <= self.width:
            return self
        zeros = self.values.filled(0, width - self.width)
        return self._replace(values=side_by_side([self.values, zeros]), width=width)
