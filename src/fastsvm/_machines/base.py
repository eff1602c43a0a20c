"""A machine that keeps some rows, and compiles its kernel for them on first use."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from fastsvm._core.programs.program import Program
from fastsvm._estimator import COLUMNS_DOC
from fastsvm._kernel_estimator import KernelEstimator
from fastsvm._native import Card
from fastsvm._sparse import freeze, with_parts
from fastsvm._validation import Rows, check_kept
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._resolve import as_object, snapshot

T = TypeVar("T")
ATTRIBUTES = f"""\
kernel_ : kernel or "precomputed"
    A fitted clone of the kernel, or the object that its name stands for.
{COLUMNS_DOC}"""


def program_for(kernel: Kernel | str, rows: Rows, threads: int, device: Card | None) -> Program:
    """Compiles a kernel for the rows that a fit kept, which a user may have replaced."""
    fitted = as_object(kernel)
    if isinstance(kernel, str):
        rows = np.empty((0, rows.shape[1]))
    else:
        rows = check_kept(kept := rows, "The fitted rows", fitted._form)
        if sparse.issparse(kept):  # the core follows their indices at every prediction
            freeze(kept)
            rows = rows.copy()
    return fitted._program(rows, threads, device=device)


class Machine(KernelEstimator):
    _prepared: dict[str, tuple[list[Any], Any]]  # filled in place: a prediction changes no state
    _unstored = ("_prepared",)

    @contextmanager
    def _fitting(self, X: Any) -> Iterator[Rows]:
        self._check_parameters()
        self._require_device()
        with self._all_or_nothing():
            self._prepared = {}
            yield self._check_training_rows(X)

    def _once(self, use: str, kernel: Kernel | str, rows: Rows, build: Callable[[], T]) -> T:
        """Caches what `build` makes of a kernel and some rows, until they or the device change."""
        sources = [self._device(), *with_parts(rows), *snapshot(kernel)]
        last = self._prepared.get(use)
        if last is None or [*map(id, sources)] != [*map(id, last[0])]:
            last = self._prepared[use] = sources, build()
        return last[1]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "kernel_")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._prepared = {}
