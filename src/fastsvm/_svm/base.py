"""What every support vector machine shares: from its parameters to a fit, and to its attributes."""

import math
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fastsvm import _certificate, _convergence, _openmp, _targets
from fastsvm import _parameters as rules
from fastsvm._core.anytime import fit_in_time
from fastsvm._core.evaluation import KnownValues, Queries, SharedRows
from fastsvm._core.fitting import Fit, Start
from fastsvm._core.formulations.base import Formulation
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.model import Model
from fastsvm._core.pairs import Training
from fastsvm._core.problems import repeated
from fastsvm._core.programs.program import Program
from fastsvm._core.solving import Settings
from fastsvm._frames import names_of
from fastsvm._kernel_estimator import KernelEstimator
from fastsvm._native import STATUSES, Floats, clock
from fastsvm._parameters import parameter, with_parameters
from fastsvm._progress import percentage_bar
from fastsvm._resources import cache_bytes, thread_count
from fastsvm._sparse import Rows, freeze, take_vectors
from fastsvm._svm import attributes
from fastsvm._svm.docstrings import DOCS
from fastsvm._svm.packing import PackedVectors
from fastsvm._validation import check_matrix
from fastsvm.kernels import Linear, _resolve

T = TypeVar("T")
_GAMMA = rules.one_of("scale", "auto").otherwise(rules.FINITE_NON_NEGATIVE)
# So few rows cannot fill this cache, and finding the limits would take a twentieth of their fit.
_TINY_ROWS, _TINY_CACHE = 500, 16 << 20
_ORDER = """nu C kernel degree gamma coef0 shrinking probability tol cache_size class_weight verbose
max_iter decision_function_shape break_ties random_state"""  # as in scikit-learn's signatures


class Data(NamedTuple):
    """The arguments of `fit`, checked, and the kernel compiled on the rows."""

    rows: Rows
    y: Any
    weights: Floats
    program: Program


@with_parameters
class SupportMachine(KernelEstimator):
    """A subclass names its formulation in `_formulate`."""

    _order, _docs = _ORDER, DOCS
    _vector_form = "finite floats"
    _may_move = True  # the model is the same from any origin
    _unstored = "certificate_", "_packed"

    kernel: Any = parameter(_resolve.RULE, default="rbf")
    degree: int = parameter(rules.DEGREE, default=3)
    gamma: float | str = parameter(_GAMMA, default="scale")
    coef0: float = parameter(rules.FINITE, default=0.0)
    shrinking: bool = parameter(rules.BOOLEAN, default=True)
    tol: float = parameter(rules.FINITE_POSITIVE, default=1e-3)
    cache_size: float | None = parameter(rules.CACHE_SIZE, default=None)
    verbose: bool | int = parameter(rules.BOOLEAN.otherwise(rules.NATURAL), default=False)
    max_iter: int = parameter(rules.STEPS, default=-1)
    n_jobs: int | None = parameter(rules.N_JOBS, default=None)
    warm_start: bool = parameter(rules.BOOLEAN, default=False)
    max_time: float | None = parameter(rules.NONE.otherwise(rules.POSITIVE), default=None)
    device: str = parameter(rules.DEVICE, default="cpu")

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this raises or is interrupted, the estimator is left as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows, or for a precomputed kernel their square Gram matrix.
        y : array-like of shape (n_samples,)
            Their classes, or their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k has the effect of k copies of the row.
        """
        return self._run_fit(X, y, sample_weight)

    def _run_fit(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> Self:
        self._check_parameters()
        bar = percentage_bar(type(self).__name__, self.verbose, self.max_time)
        with self._all_or_nothing(), bar as progress:
            self._require_device()  # before the clock starts, as a card is slow to open
            settings = self._settings(thread_count(self.n_jobs), progress)
            settings = settings._replace(show_gap=progress.show_gap) if progress else settings
            finite = not _resolve.is_precomputed(self.kernel)  # or else `_inspect` sees to that
            data = self._prepare(X, y, sample_weight, settings.threads, ensure_all_finite=finite)
            is_warm = self.warm_start and self.__sklearn_is_fitted__()
            start = Start(self._last_coefficients(data) if is_warm else None)
            training = self._training(data)
            is_tiny = self.cache_size is None and len(training.rows) <= _TINY_ROWS
            cache = _TINY_CACHE if is_tiny else cache_bytes(self.cache_size, data.program.device)
            matrix = KernelMatrix(data.program, training, cache, self._may_move)
            if not finite:
                self._inspect(matrix, data.rows)
            found = fit_in_time(self._formulate(training, matrix), matrix, settings, start)
            del matrix  # and its cache, before the support vectors are copied
            warning = self._keep_fit(found, data.rows, settings.threads)
            if progress:
                progress.show_gap(self.certificate_.kkt_gap)
                progress(1)
        if warning:
            _convergence.warn(warning, stacklevel=3)
        return self

    def _settings(self, threads: int, progress: Callable[[float], None] | None = None) -> Settings:
        """For a fit that starts now."""
        limits = min(self.max_iter, sys.maxsize), float(self.max_time or math.inf), clock()
        return Settings(float(self.tol), threads, self.shrinking, *limits, progress)

    def _prepare(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, threads: int, **checks: Any
    ) -> Data:
        """Sets the attributes that depend only on the rows and the kernel."""
        self._require_device()
        rows = self._check_training_rows(X, **checks)
        if sample_weight is None:
            weights = repeated(1, rows.shape[0])
        else:
            weights = _targets.check_sample_weight(sample_weight, rows.shape[0])
        y = self._check_y(y, len(weights))
        options = {name: getattr(self, name) for name in _resolve.DEFAULTS}
        fitted = _resolve.resolve(self.kernel, rows, names_of(X), weights, threads, options)
        self.kernel_, self.gamma_ = fitted
        kernel, device = _resolve.as_object(self.kernel_), self._device()
        return Data(rows, y, weights, kernel._program(rows, threads, training=True, device=device))

    def _inspect(self, matrix: KernelMatrix, K: Floats) -> None:
        """The core looks at a precomputed matrix's training rows, so one pass serves two checks."""
        if len(matrix.rows) < len(K):
            check_matrix(K, "X", estimator=self)
        try:
            _ = matrix.gram_rows
        except ValueError:
            check_matrix(K, "X", estimator=self)  # which names a value that is not finite
            raise

    def _check_y(self, y: Any, count: int) -> Any:
        return None

    def _last_coefficients(self, data: Data) -> Floats:
        """For a warm start, with the rows matched by their positions."""
        return attributes.checked_model(self).by_row(len(data.weights))

    def _training(self, data: Data) -> Training:
        return Training.of_one_group(data.weights, data.y)

    def _formulate(self, training: Training, matrix: KernelMatrix) -> Formulation:
        raise NotImplementedError

    def _keep_fit(self, found: Fit, rows: Rows, threads: int = 1) -> str:
        """Returns a warning for the user, if there is one."""
        support = found.model.support
        if _resolve.form_of(self.kernel_) == "vectors":
            vectors = take_vectors(rows, support, threads)
        else:
            vectors = np.empty((0, 0)) if isinstance(self.kernel_, str) else rows[support]
        self._keep(found.model, vectors, found.certificates)
        self.shape_fit_ = rows.shape
        if not self.certificate_.converged:
            is_text = rows.dtype == object
            remedy = "normalize the kernel" if is_text else "centre and scale the features"
            remedy += ", or lower C" * hasattr(self, "C")
            return _certificate.explain(self.certificate_, self.tol, self._suspects(), remedy)
        if not found.limits_in_folds:
            return ""
        return (
            f"{STATUSES[max(found.limits_in_folds)]} was reached in the folds of probability=True, "
            "so the probabilities may be too confident. Raise it."
        )

    def _keep(self, model: Model, vectors: Any, certificates: dict[str, Any]) -> None:
        """Become this model. One that was fitted elsewhere has no certificates."""
        attributes.store(self, model, vectors)
        self._certificates = certificates
        self._derive()
        steps = certificates["n_iter"] if certificates else np.zeros(len(model.intercepts), int)
        self.n_iter_ = steps.copy() if len(model.counts) > 1 else steps.item()
        self.fit_status_ = int(bool(certificates) and not self.certificate_.converged)

    def _derive(self) -> None:
        """Set up what is not stored."""
        columns = self._certificates
        self.certificate_: Any = _certificate.from_columns(columns) if columns else None
        self._packed = PackedVectors()

    def _suspects(self) -> list[str]:
        """What else than float64's rounding may be behind a precision limit."""
        return [_certificate.ASYMMETRY] if _resolve.is_precomputed(self.kernel) else []

    def _new_rows(self, X: Any) -> Rows:
        """Checked as far as `_evaluate` needs. A linear kernel's are read in place."""
        if isinstance(X, SharedRows | KnownValues):
            return X
        is_linear = isinstance(getattr(self, "kernel_", None), Linear)
        return self._check_rows(X, "any floats" if is_linear else None)

    def _evaluate(self, output: Callable[[Model, Queries], T], X: Rows) -> T:
        """One of the functions in `evaluation.py`, of new rows or of a search's shared ones."""
        with _openmp.unbound() if _openmp.binds() else nullcontext():  # a tenth of a row's time
            if isinstance(X, SharedRows | KnownValues):
                return output(attributes.model_of(self), X)
            model, rows = self._packed.queries(self, X)
            try:
                return output(model, rows)
            except ValueError:
                if rows.packed.takes_any_floats(rows.X):
                    check_matrix(X, "X", estimator=self)  # which names a value that is not finite
                raise

    def _weights(self, model: Model) -> Any:
        return model.linear_weights(attributes.checked_vectors(self))

    @property
    def coef_(self) -> Any:
        """With a linear kernel, the features' weights: a row for each intercept. Read-only."""
        check_is_fitted(self)
        if not isinstance(self.kernel_, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._weights(model := attributes.checked_model(self))
        values = weights if isinstance(weights, np.ndarray) else weights.data
        values[...] = attributes.oriented(values, len(model.counts))
        freeze(weights := attributes.like(weights, weights))
        return weights

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_certificates")

    def _migrate_from_5(self, state: dict[str, Any]) -> None:
        super()._migrate_from_5(state)
        if "_certificates" in state:
            state["_digits"] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._derive()
