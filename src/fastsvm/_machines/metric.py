"""What the machines that go by distances share."""

from typing import Any

import numpy as np

from fastsvm._core.programs.space import PrecomputedSpace, Space
from fastsvm._frames import names_of
from fastsvm._kernel_estimator import DEVICE_DOC
from fastsvm._machines.base import ATTRIBUTES, Machine, program_for
from fastsvm._native import Floats, Indices
from fastsvm._parameters import parameter, with_parameters
from fastsvm._resources import thread_count
from fastsvm._validation import Rows
from fastsvm.kernels import _resolve

_KERNEL = """\
kernel : {"linear", "rbf", "poly", "sigmoid", "precomputed"}, kernel or callable, default="linear"
    "linear" gives the Euclidean distance. A kernel that is given by name has `SVC`'s defaults,
    and a callable takes two blocks of rows. With "precomputed", X holds kernel values against
    the training rows, and new rows have distances only if the diagonal is constant.
"""
_DOCS = {"parameters": _KERNEL + DEVICE_DOC, "attributes": ATTRIBUTES}


@with_parameters
class MetricMachine(Machine):
    _docs = _DOCS
    kernel: Any = parameter(_resolve.RULE, default="linear")

    def _fit_kernel(self, X: Any, rows: Rows, weights: Floats) -> None:
        threads = thread_count(self.n_jobs)
        self.kernel_, _ = _resolve.resolve(self.kernel, rows, names_of(X), weights, threads)
        self._diagonal = rows.diagonal().copy() if isinstance(self.kernel_, str) else None
        if self._diagonal is not None and not self._diagonal.any() and rows.max() > 0:
            raise ValueError(
                "A precomputed matrix must hold kernel values, but with 0 on its diagonal this one "
                "seems to hold distances. For distances D, pass -D**2 / 2."
            )

    def _space(self, points: Rows, places: Indices | None = None, own: bool = False) -> Space:
        """The space of the training rows, or those at `places`. `own` queries are training rows."""

        def build() -> Space:
            program = program_for(self.kernel_, points, thread_count(self.n_jobs), self._device())
            if self._diagonal is None:
                return Space(program)
            columns = np.arange(len(self._diagonal)) if places is None else places
            return PrecomputedSpace(program, self._diagonal, np.array(columns, np.int32), own)

        use = "own" if own and self._diagonal is not None else "new"
        return self._once(use, self.kernel_, points, build)
