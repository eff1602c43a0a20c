"""What the linear machines share: from their parameters to a fit, and from `coef_` to outputs."""

import math
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import check_is_fitted

from fastsvm import _certificate, _convergence, _openmp, _targets
from fastsvm import _parameters as rules
from fastsvm._core.linear import Hyperplanes, LinearFit, LinearStart, solve
from fastsvm._core.solving import Settings
from fastsvm._estimator import Estimator
from fastsvm._linear.docstrings import DOCS
from fastsvm._native import Floats, LinearTask, clock
from fastsvm._parameters import parameter, with_parameters
from fastsvm._progress import percentage_bar
from fastsvm._resources import thread_count, threads_for
from fastsvm._sparse import Rows, check_indices, dense
from fastsvm._validation import as_configured, check_rows


class Data(NamedTuple):
    """The arguments of `fit`, checked, but for the values in the rows."""

    rows: Rows
    y: Any
    weights: Floats | None


@with_parameters
class LinearMachine(Estimator):
    """A subclass states its problem in `_formulate`, and shapes its attributes in `_publish`."""

    _docs = DOCS
    _unstored = ("certificate_",)

    dual: bool | str = parameter(rules.one_of("auto").otherwise(rules.BOOLEAN), default="auto")
    tol: float = parameter(rules.FINITE_POSITIVE, default=1e-4)
    C: float = parameter(rules.FINITE_POSITIVE, default=1.0)
    fit_intercept: bool = parameter(rules.BOOLEAN, default=True)
    intercept_scaling: float = parameter(rules.FINITE_POSITIVE, default=1.0)
    verbose: bool | int = parameter(rules.BOOLEAN.otherwise(rules.NATURAL), default=0)
    random_state: int | np.random.RandomState | None = parameter(rules.RANDOM_STATE, default=None)
    max_iter: int = parameter(rules.STEPS, default=1000)
    n_jobs: int | None = parameter(rules.N_JOBS, default=None)
    warm_start: bool = parameter(rules.BOOLEAN, default=False)
    max_time: float | None = parameter(rules.NONE.otherwise(rules.POSITIVE), default=None)

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this raises or is interrupted, the estimator is left as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows. float32 and float64, in C order or as CSR, are read in place.
        y : array-like of shape (n_samples,)
            Their classes, or their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k has the effect of k copies of the row.
        """
        self._check_parameters()
        bar = percentage_bar(type(self).__name__, self.verbose, self.max_time)
        with self._all_or_nothing(), bar as progress:
            settings = self._settings(thread_count(self.n_jobs), progress)
            last = self._hyperplanes() if self.warm_start and hasattr(self, "coef_") else None
            task = self._formulate(self._prepare(X, y, sample_weight))
            try:
                found = solve(task, settings, last and self._start_from(last, task))
            except ValueError:
                self._check_finite(task.X)  # the core refuses such rows, but cannot say why
                raise
            warning = self._keep_fit(task, found)
        if warning:
            _convergence.warn(warning, stacklevel=2)
        return self

    def _check_parameters(self) -> None:
        rules.check_parameters(self, self._rules)

    def _settings(self, threads: int, progress: Callable[[float], None] | None = None) -> Settings:
        """For a fit that starts now."""
        steps, seconds = min(self.max_iter, sys.maxsize), float(self.max_time or math.inf)
        return Settings(float(self.tol), threads, True, steps, seconds, clock(), progress)

    def _check_training_rows(self, X: Any) -> Rows:
        return check_rows(self, X, reset=True, form="unsorted floats")

    def _check_finite(self, rows: Rows) -> None:
        with np.errstate(all="ignore"):
            assert_all_finite(rows, input_name="X", estimator_name=type(self).__name__)

    def _prepare(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> Data:
        """Sets the attributes that depend only on these arguments."""
        rows, weights = self._check_training_rows(X), None
        if sample_weight is not None:
            weights = _targets.check_sample_weight(sample_weight, rows.shape[0])
        return Data(rows, self._check_y(y, rows.shape[0]), weights)

    def _check_y(self, y: Any, count: int) -> Any:
        raise NotImplementedError

    def _formulate(self, data: Data) -> LinearTask:
        raise NotImplementedError

    @property
    def _bias(self) -> float:
        return float(self.intercept_scaling) if self.fit_intercept else 0.0

    def _start_from(self, last: Hyperplanes, task: LinearTask) -> LinearStart:
        self._check_values(last)
        constants = last.intercepts / (task.bias or math.inf)
        return LinearStart(np.column_stack([dense(last.weights), constants]))

    def _keep_fit(self, task: LinearTask, found: LinearFit) -> str:
        """Returns a warning for the user, if there is one."""
        weights = found.start.weights
        planes = Hyperplanes(weights[:, :-1], task.bias * weights[:, -1])
        self._publish(task, planes, found.certificates)
        self.n_iter_ = int(found.certificates["n_iter"].max())
        if self.certificate_.converged:
            return ""
        remedy = "centre and scale the features, or lower C"
        return _certificate.explain(self.certificate_, self.tol, [], remedy, by_duality=True)

    def _publish(self, task: LinearTask, planes: Hyperplanes, certificates: dict[str, Any]) -> None:
        # In Fortran order, a sparse row finds all the weights of a feature side by side.
        self.coef_: Any = np.array(planes.weights, order="F")
        has_intercept = task.bias or planes.intercepts.any()
        self.intercept_: Any = planes.intercepts if has_intercept else 0.0
        self._certify(certificates)

    def _certify(self, certificates: dict[str, Any]) -> None:
        """A model that was fitted elsewhere has none."""
        self._certificates = certificates
        self.certificate_: Any = _certificate.from_columns(certificates) if certificates else None

    def _altered(self, what: str) -> ValueError:
        name = type(self).__name__
        return ValueError(f"The internal representation of {name} was altered: {what}.")

    def _plane_counts(self) -> tuple[int, ...]:
        """How many rows `coef_` may have."""
        return (1,)

    def _hyperplanes(self) -> Hyperplanes:
        """From the attributes, afresh, as a user may edit them. Only their shapes are checked."""
        if not hasattr(self, "coef_"):  # the check itself takes as long as a row's prediction
            check_is_fitted(self)
        weights = check_indices(self.coef_, "coef_")
        is_sparse: bool = sparse.issparse(weights)
        weights = weights.astype(float, copy=False) if is_sparse else np.asarray(weights, float)
        weights = weights.reshape(1, -1) if weights.ndim == 1 else weights
        if weights.ndim != 2 or weights.shape[0] not in self._plane_counts():
            raise self._altered("coef_ does not have a row for each hyperplane")
        intercepts = np.asarray(self.intercept_, np.float64)
        if intercepts.shape not in ((), (1,), weights.shape[:1]):
            raise self._altered("intercept_ does not match coef_")
        return Hyperplanes(weights, np.full(weights.shape[0], intercepts))

    def _check_values(self, planes: Hyperplanes) -> None:
        weights = planes.weights
        entries = weights if isinstance(weights, np.ndarray) else weights.tocsr().data
        if not (np.isfinite(entries).all() and np.isfinite(planes.intercepts).all()):
            raise self._altered("coef_ or intercept_ holds NaN or infinity")

    def _values(self, X: Any) -> Floats:
        """A column for each hyperplane."""
        planes, rows = self._hyperplanes(), check_rows(self, X, reset=False, form="any floats")
        if rows.shape[1] != (width := planes.weights.shape[1]):
            raise self._altered(f"coef_ has {width} features, and X has {rows.shape[1]}")
        rules.check_parameters(self, self._rules, "n_jobs")
        try:
            with _openmp.unbound() if _openmp.binds() else nullcontext():
                return planes.values(rows, threads_for(rows.shape[0], self.n_jobs))
        except ValueError:
            self._check_finite(rows)
            self._check_values(planes)
            raise

    @property
    def margin_(self) -> float | Floats:
        """1 / |w|, with w a row of `coef_`: a float for one hyperplane, else one for each."""
        self._check_values(planes := self._hyperplanes())
        with np.errstate(divide="ignore"):
            margins: Floats = 1 / row_norms(planes.weights)
        return float(margins[0]) if len(margins) == 1 else margins

    def sparsify(self) -> Self:
        """Make `coef_` a CSR matrix, which is smaller where most weights are 0."""
        self.coef_ = as_configured(self._hyperplanes().weights)
        return self

    def densify(self) -> Self:
        """Make `coef_` an array again."""
        weights = self._hyperplanes().weights
        if not isinstance(weights, np.ndarray):
            self.coef_ = weights.toarray(order="F")
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_certificates" in state:
            self._certify(self._certificates)
