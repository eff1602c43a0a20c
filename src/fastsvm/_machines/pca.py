"""Principal components in a kernel's feature space."""

from typing import Any, Self, cast

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fastsvm import _convergence, _openmp
from fastsvm import _parameters as rules
from fastsvm._core.algebra import ridge_split, ridge_system
from fastsvm._core.algebra.components import Settings
from fastsvm._core.algebra.components_split import centred, completed, components_of
from fastsvm._core.algebra.sums import sums_of
from fastsvm._core.algebra.svd import projection
from fastsvm._core.programs.program import Program
from fastsvm._machines.base import program_for
from fastsvm._machines.expansion import ExpansionMachine
from fastsvm._machines.ridge import KernelRidge
from fastsvm._memory import check_memory
from fastsvm._native import Floats
from fastsvm._parameters import parameter, with_parameters
from fastsvm._resources import cache_bytes, thread_count
from fastsvm._sparse import dense
from fastsvm._validation import Rows, check_matrix
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._resolve import training_program

_SOLVER = rules.one_of("auto", "dense", "arpack", "randomized")
_POWER = rules.one_of("auto").otherwise(rules.NATURAL)


@with_parameters
class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ExpansionMachine):
    """Kernel principal component analysis.

    A replacement for `sklearn.decomposition.KernelPCA` that finds a few components of many rows
    without the kernel matrix.

    Parameters
    ----------
    n_components : int, default=None
        The number of components, at most one for each row. None keeps all whose eigenvalue is
        above 0.
    {parameters}
    alpha : float, default=1.0
        The penalty of the ridge regression behind `inverse_transform`.
    fit_inverse_transform : bool, default=False
        Whether to learn `inverse_transform`, which needs a kernel on vectors.
    eigen_solver : {"auto", "dense", "arpack", "randomized"}, default="auto"
        The last two both stand for an iteration that needs no matrix: LOBPCG from a low-rank
        approximation if one is close, and else Lanczos. "auto" takes that or "dense", whichever it
        estimates to be cheaper.
    tol : float, default=0
        The relative accuracy of the iteration. 0 is 1e-10 of the largest eigenvalue, or better.
    max_iter : int, default=None
        The most restarts of Lanczos iteration.
    iterated_power : int or "auto", default="auto"
        Has no effect.
    remove_zero_eig : bool, default=False
        Whether to drop components whose eigenvalue is 0, rather than give columns of zeros.
    random_state : int or RandomState, default=None
        Seeds the start of Lanczos iteration. None is a fixed seed.
    copy_X : bool, default=True
        Whether `X_fit_` is a copy, which later changes to X cannot reach.
    cache_size : float, default=None
        The most memory, in MB, in which the iteration may hold a costly kernel's matrix; None
        is a quarter of what the process may use.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        Those of the centred kernel matrix, from the largest down. Negative ones count as 0.
    eigenvectors_ : ndarray of shape (n_samples, n_components)
        The largest entry of each is positive.
    dual_coef_ : ndarray of shape (n_samples, n_features)
        The coefficients of `inverse_transform`. Only with `fit_inverse_transform`.
    X_transformed_fit_ : ndarray of shape (n_samples, n_components)
        The training rows' components. Only with `fit_inverse_transform`.
    {attributes}
    """

    __module__ = "fastsvm"
    _doc_page = "generated/sklearn.decomposition.KernelPCA"
    _inverse_primal = cast(tuple[Any, ...] | None, None)

    n_components: int | None = parameter(rules.OPTIONAL_COUNT, default=None, kw_only=False)
    alpha: float = parameter(rules.FINITE_NON_NEGATIVE, default=1.0)
    fit_inverse_transform: bool = parameter(rules.BOOLEAN, default=False)
    eigen_solver: str = parameter(_SOLVER, default="auto")
    tol: float = parameter(rules.FINITE_NON_NEGATIVE, default=0)
    max_iter: int | None = parameter(rules.OPTIONAL_COUNT, default=None)
    iterated_power: int | str = parameter(_POWER, default="auto")
    remove_zero_eig: bool = parameter(rules.BOOLEAN, default=False)
    random_state: int | np.random.RandomState | None = parameter(rules.RANDOM_STATE, default=None)
    copy_X: bool = parameter(rules.BOOLEAN, default=True)
    n_jobs: int | None = parameter(rules.N_JOBS, default=None)
    cache_size: float | None = parameter(rules.CACHE_SIZE, default=None)

    def _program(self, kernel: Kernel | str, rows: Rows) -> Program:
        return centred(super()._program(kernel, rows))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components. `y` is ignored."""
        with self._fitting(X) as rows:
            count, threads = rows.shape[0], thread_count(self.n_jobs)
            self._fit_kernel(X, rows, np.ones(count), self.copy_X)
            originals = self._originals(rows) if self.fit_inverse_transform else None
            program = centred(training_program(self.kernel_, rows, threads, self._device()))
            random, budget = rules.random_source(self.random_state), cache_bytes(self.cache_size)
            settings = Settings(self.eigen_solver, self.tol, self.max_iter, random, budget)
            wanted = int(min(self.n_components or count, count))
            (values, vectors, self._means), primal = components_of(program, wanted, settings)
            if self.remove_zero_eig or self.n_components is None:
                kept = values > 0
                values, vectors = values[kept], vectors[:, : kept.sum()]
                if primal:
                    weights, offsets = primal.weights[kept], np.compress(kept, primal.offsets)
                    primal = primal._replace(weights=weights, offsets=offsets)
            self._primal = primal and tuple(primal)
            self.eigenvalues_ = values
            self.eigenvectors_ = np.ascontiguousarray(completed(vectors, len(values)))
            for name in ("dual_coef_", "X_transformed_fit_", "_inverse_kernel", "_inverse_primal"):
                self.__dict__.pop(name, None)
            warning = "" if originals is None else self._fit_inverse(originals)
        if warning:
            _convergence.warn(warning, stacklevel=2)
        return self

    def _originals(self, rows: Rows) -> Floats:
        if isinstance(self.kernel_, str):
            raise ValueError("Cannot fit_inverse_transform with a precomputed kernel.")
        limited = (k._on_strings or k._non_negative or k._has_width for k in self.kernel_._parts())
        if any(limited) or rows.ndim != 2 or rows.dtype == object:
            raise ValueError(
                "fit_inverse_transform applies the kernel to components, and regresses X on them, "
                f"so it needs a table of numbers and a kernel on any vectors, not {self.kernel_!r}."
            )
        doubles = 8 * rows.shape[0] * rows.shape[1]
        check_memory(doubles, "fit_inverse_transform", "Use fewer features or rows.")
        return np.asarray(dense(rows), np.float64)

    def _fit_inverse(self, originals: Floats) -> str:
        self.X_transformed_fit_ = self.eigenvectors_ * np.sqrt(self.eigenvalues_)
        points, ones = _with_a_column(self.X_transformed_fit_), np.ones(len(originals))
        self._inverse_kernel = clone(self.kernel_)._fit(points, None, ones)
        threads = thread_count(self.n_jobs)
        program = training_program(self._inverse_kernel, points, threads, self._device())
        alphas = np.full(originals.shape[1], float(self.alpha))
        usual, budget = KernelRidge(), cache_bytes(self.cache_size)
        settings = ridge_system.Settings(usual.solver, usual.tol, usual.max_iter, budget)
        solution, primal = ridge_split.solve(program, originals.T, alphas, ones, settings)
        self._inverse_primal = primal and tuple(primal)
        self.dual_coef_ = np.ascontiguousarray(solution.coefficients.T)
        return solution.warning

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Fit, and return the training rows' components."""
        return np.asarray(self.fit(X).eigenvectors_ * np.sqrt(self.eigenvalues_))

    def transform(self, X: Any) -> Floats:
        """The components of any rows, which are centred on the training rows' mean."""
        rows, weights = self._check_rows(X), projection(self.eigenvalues_, self.eigenvectors_).T
        weights -= weights.mean(axis=1)[:, None]  # which centres each new row's kernel values
        return np.asarray(self._expand(rows, weights) - np.einsum("ij,j", weights, self._means))

    @_openmp.unbound()
    def inverse_transform(self, X: Any) -> Floats:
        """Rows that have about these components, by the ridge regression that `fit` learned."""
        check_is_fitted(self)
        if not hasattr(self, "dual_coef_"):
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        rows = check_matrix(X, "X", ensure_min_features=0)
        kernel, points = self._inverse_kernel, self.X_transformed_fit_
        if rows.shape[1] != points.shape[1]:
            raise ValueError(
                f"X has {rows.shape[1]} components, but the fit has {points.shape[1]}."
            )
        known, primal = _with_a_column(points), self._inverse_primal
        sums = self._once(
            "inverse",
            kernel,
            points,
            lambda: sums_of(program_for(kernel, known, 1, self._device()), primal),
        )
        return sums.values(_with_a_column(rows), self.dual_coef_.T, self._threads(rows))

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)


def _with_a_column(points: Any) -> Any:
    """Rows that are all alike have no components, and the core needs one column."""
    return points if points.shape[1] else np.zeros((points.shape[0], 1))
