"""What ridge regression and PCA share: scikit-learn's kernel parameters, and sums over all rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from sklearn.utils import Tags

from fastsvm import _blas, _openmp
from fastsvm import _parameters as rules
from fastsvm._core.algebra.sums import KernelSums, Primal, SplitSums, sums_of
from fastsvm._core.programs.program import Program
from fastsvm._frames import names_of
from fastsvm._kernel_estimator import DEVICE_DOC
from fastsvm._machines.base import ATTRIBUTES, Machine, program_for
from fastsvm._native import Floats
from fastsvm._parameters import parameter, with_parameters
from fastsvm._resources import thread_count
from fastsvm._sparse import check_indices
from fastsvm._validation import Rows, check_matrix
from fastsvm.kernels import Linear
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._resolve import PAIRWISE_RULE, resolve_pairwise

_PARAMETERS = """\
kernel : str, kernel or callable, default="linear"
    "linear", "rbf", "poly" or "polynomial", "sigmoid", "cosine", "laplacian", "chi2",
    "additive_chi2" or "precomputed"; a kernel from `fastsvm.kernels`, which brings its own
    parameters and may take strings or objects; or a callable that takes two rows.
gamma : float, default=None
    The scale of a kernel that is given by name. None is 1 / n_features, or 1 for "chi2".
degree : float, default=3
    The degree of the polynomial kernel. One that is not a whole number is slower.
coef0 : float, default=1
    The constant in the polynomial and sigmoid kernels.
kernel_params : dict, default=None
    Keyword arguments for a callable.
n_jobs : int, default=None
    The number of threads, for BLAS too. None and -1 mean all the cores.
"""
_FITTED = """\
X_fit_ : ndarray or sparse array
    The training rows.
gamma_ : float
    The value of gamma that was used, or 0 for a kernel object that has none.
"""
_DOCS = {"parameters": _PARAMETERS + DEVICE_DOC, "attributes": _FITTED + ATTRIBUTES}
_OPTIONS = rules.NONE.otherwise(rules.MAPPING)


@with_parameters
class ExpansionMachine(Machine):
    _primal = cast(tuple[Any, ...] | None, None)  # a `Primal`, if the fit set any columns apart
    _bare_form = "array"
    _docs = _DOCS

    kernel: Any = parameter(PAIRWISE_RULE, default="linear")
    gamma: float | None = parameter(rules.GAMMA, default=None)
    degree: float = parameter(rules.FINITE_NON_NEGATIVE, default=3)
    coef0: float = parameter(rules.FINITE, default=1)
    kernel_params: dict[str, Any] | None = parameter(_OPTIONS, default=None)
    device: str = parameter(rules.DEVICE, default="cpu")

    def _require_device(self) -> None:
        if self.device != "cpu" and self.kernel in ("poly", "polynomial") and self.degree % 1:
            raise ValueError(
                f"device={self.device!r} cannot compute a polynomial of degree {self.degree}, as "
                "only a whole degree is compiled. Use device='cpu'."
            )
        super()._require_device()

    @contextmanager
    def _fitting(self, X: Any) -> Iterator[Rows]:
        with super()._fitting(X) as rows, _blas.at_most(thread_count(self.n_jobs)):
            yield rows

    def _fit_kernel(self, X: Any, rows: Rows, weights: Floats, copy: bool = True) -> None:
        threads = thread_count(self.n_jobs)
        self.kernel_, self.gamma_ = resolve_pairwise(self, rows, names_of(X), weights, threads)
        self.X_fit_ = rows.copy() if copy and not isinstance(self.kernel_, str) else rows

    def _program(self, kernel: Kernel | str, rows: Rows) -> Program:
        return program_for(kernel, rows, thread_count(self.n_jobs), self._device())

    def _sums(self) -> KernelSums | SplitSums:
        rows, kept = self.X_fit_, self._primal and Primal(*self._primal).kept
        rows = rows if kept is None else check_indices(rows, "X_fit_")[kept]
        return sums_of(self._program(self.kernel_, rows), self._primal)

    @_openmp.unbound()
    def _expand(self, rows: Rows, coefficients: Floats) -> Floats:
        """Under a linear kernel, the rows may be any floats."""
        known = self.X_fit_
        if self._primal and (
            coefficients.shape != (len(Primal(*self._primal).weights), known.shape[0])
            or known.shape[1:] != rows.shape[1:]
        ):
            raise ValueError("The model was altered: its coefficients do not match its rows.")
        sums = self._once("fit", self.kernel_, known, self._sums)
        if isinstance(self.kernel_, Linear) and not sums.takes_any_floats:
            rows = check_matrix(rows, "X", estimator=self)
        try:
            return sums.values(rows, coefficients, self._threads(rows))
        except ValueError:
            if sums.takes_any_floats:
                check_matrix(rows, "X", estimator=self)  # which names a value that is not finite
            raise

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only |= isinstance(self.kernel, str) and "chi2" in self.kernel
        return tags
