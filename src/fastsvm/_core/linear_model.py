"""What a model keeps where its dual coefficients and intercepts alone would lose digits."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastsvm._core.programs.linear_part import LinearPart, Origin
from fastsvm._core.programs.program import Program
from fastsvm._native import Floats


class LinearTerms(NamedTuple):
    """Most models have none of these. Estimators store the fields by name."""

    # The origin of the kernel's linear part, the intercepts from there, and those from 0.
    columns: NDArray[np.int64] | None = None
    values: Floats | None = None
    intercepts: Floats | None = None
    published: Floats | None = None
    # The pairs that predict from a refined w, and a CSR row of it for each.
    pairs: NDArray[np.intp] | None = None
    weights: Any = None

    @classmethod
    def of_refined(cls, refined: Mapping[int, Any]) -> Self:
        if not (held := {pair: w for pair, w in refined.items() if w is not None}):
            return cls()
        return cls(pairs=np.array([*held]), weights=sparse.vstack([*held.values()], "csr"))

    @property
    def origin(self) -> Origin | None:
        if self.columns is None or self.values is None:
            return None
        return Origin(self.columns, self.values)

    @property
    def is_empty(self) -> bool:
        return self.columns is None and self.pairs is None

    def programs(self, program: Program) -> tuple[Program, Program | None]:
        """The kernel's program as predictions use it. Beside a refined w, its other terms apart."""
        if origin := self.origin:
            program = LinearPart(program).moved(origin)
        if self.pairs is None:
            return program, None
        part = LinearPart(program)
        return part.alone(), part.rest
