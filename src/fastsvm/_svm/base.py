"""What every support vector machine shares: the course of a fit, and evaluating the model."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted

from fastsvm import _certificate, _convergence, _openmp, _targets
from fastsvm import _parameters as rules
from fastsvm._containers import as_given
from fastsvm._core.programs.program import Program
from fastsvm._frames import names_of
from fastsvm._kernel_estimator import KernelEstimator
from fastsvm._native import Floats, Gram, Indices, OwnRows, Records
from fastsvm._sparse import dense, freeze
from fastsvm._svm.linear_model import Digits, products_with_origin, with_weights
from fastsvm._svm.ordering import Expansion, Order, tally
from fastsvm._svm.packing import (
    Packed,
    PackedVectors,
    as_wide_as,
    check_shapes,
    check_values,
    checked_vectors,
    takes_any_width,
)
from fastsvm._svm.pairs import class_starts
from fastsvm._svm.parameters import RULES, describe
from fastsvm._svm.solving import Run, start_run
from fastsvm._validation import Rows
from fastsvm.kernels import Linear, _resolve


class SupportMachine(KernelEstimator):
    """A subclass states its problems in `_fit`, and hands their solutions to `_keep`."""

    _rules: ClassVar[dict[str, rules.Rule]] = RULES
    _may_move: ClassVar[bool] = True  # the model is the same from any origin
    _digits: dict[str, Any]  # the fields of `Digits` that are set
    tol: float
    warm_start: bool
    # What LIBSVM's files add. Classes' places in the file's order, by which ties go; and for
    # regression a Laplace scale, or for one class the marks of its density.
    _class_order: Order | None = None
    _calibration: Floats | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__ == "fastsvm" and cls.__doc__:
            cls.__doc__ = describe(cls.__doc__, cls._get_param_names())

    def _fit(self, run: Run, X: Rows, y: Any, sample_weight: Floats) -> None:
        raise NotImplementedError

    def _fit_kernel(self, run: Run, X: Rows, weights: Floats) -> Program:
        options = {name: getattr(self, name) for name in _resolve.DEFAULTS}
        self.kernel_, self.gamma_, program = run.fit_kernel(
            self.kernel, X, weights, options, self._may_move
        )
        return program

    def _fit_checked(self, run: Run, rows: Rows, y: Any, sample_weight: ArrayLike | None) -> str:
        """Returns a warning for the user, if there is one."""
        for name in "_class_order", "_calibration":
            self.__dict__.pop(name, None)
        self._fit(run, rows, y, _targets.check_sample_weight(sample_weight, rows.shape[0]))
        if self.certificate_.converged:
            return run.warning
        remedy = "normalize the kernel" if rows.dtype == object else "centre and scale the features"
        remedy += ", or lower C" * hasattr(self, "C")
        return _certificate.explain(self.certificate_, self.tol, self._suspects(), remedy)

    def _run_fit(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> Self:
        self._check_parameters()
        with self._all_or_nothing(), start_run(self) as run:
            run.names = names_of(X)
            warning = self._fit_checked(run, self._check_training_rows(X), y, sample_weight)
        if warning:
            _convergence.warn(warning, stacklevel=3)
        return self

    def _suspects(self) -> list[str]:
        """What else than float64's rounding may be behind a precision limit."""
        return [_certificate.ASYMMETRY] if _resolve.is_precomputed(self.kernel) else []

    def _last_solution(self, height: int) -> Floats | None:
        """For a warm start: the coefficients, in the core's signs, of the first `height` rows."""
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return None
        coefficients, kept = self._oriented(self._checked_coefficients()), self.support_ < height
        everywhere = np.zeros((len(coefficients), height))
        everywhere[:, self.support_[kept]] = coefficients[:, kept]
        return everywhere

    def _keep(
        self,
        run: Run,
        X: Rows,
        rows: Indices,
        starts: Indices,
        coefficients: Floats,
        records: Records,
        refined: Mapping[int, Any],
    ) -> None:
        intercepts = records["multipliers"][:, 0].copy()
        if not (np.isfinite(coefficients).all() and np.isfinite(intercepts).all()):
            raise ValueError("The model's coefficients overflow float64. Scale the features.")
        used = np.flatnonzero(coefficients.any(axis=0))
        self.support_: Indices = rows[used]
        self.n_support_ = np.diff(np.searchsorted(used, starts)).astype(np.int32)
        vectors = np.empty((0, 0)) if isinstance(self.kernel_, str) else X[self.support_]
        self.support_vectors_ = _like(X, vectors)
        coefficients, digits = coefficients.take(used, axis=1), with_weights(refined)
        self.dual_coef_ = _like(X, self._oriented(coefficients))
        if run.linear and run.origin:
            digits = digits._replace(**run.origin._asdict(), intercepts=intercepts)
            moves = products_with_origin(
                digits, run.linear, self.support_, self.n_support_, coefficients
            )
            intercepts = self._from_zero(intercepts, *moves)
            digits = digits._replace(published=intercepts.copy())
        self._digits = {name: held for name, held in digits._asdict().items() if held is not None}
        self.intercept_ = self._oriented(intercepts)
        self.shape_fit_ = X.shape
        self._tol = float(self.tol)
        self._certificates = _certificate.to_columns(records, [*refined], run.diagonal_shift)
        steps = records["n_iter"]
        self.n_iter_ = steps.copy() if len(starts) > 2 else steps.item()
        self.fit_status_ = int(records["status"].any())
        self._derive()

    def _from_zero(self, intercepts: Floats, products: Floats, square: float) -> Floats:
        """The intercepts for the caller's own origin; see `products_with_origin`."""
        return intercepts - products

    def _expansion(self) -> Expansion:
        coefficients = self._oriented(self._checked_coefficients())
        support, counts = np.asarray(self.support_), np.asarray(self.n_support_)
        return Expansion(checked_vectors(self), support, counts, coefficients, self._intercepts())

    def _portable_expansion(self) -> Expansion:
        """For a program that only adds up kernel values. Those of raw columns would cancel."""
        expansion = self._expansion()
        if not (self._digits and isinstance(self.kernel_, Linear)):
            return expansion
        return expansion.with_weights(self._weight_vectors())

    def _weight_vectors(self) -> Any:
        """As predictions use them. From far away, the coefficients' sum of 0 would not cancel."""
        coefficients, vectors = self._oriented(self._checked_coefficients()), checked_vectors(self)
        digits = Digits(**self._digits)
        if digits.origin:
            (vectors,) = digits.programs(Program.linear(vectors))[0].inputs
        return digits.weight_vectors(self.n_support_, coefficients, vectors)

    def _adopt(self, kernel: Any, gamma: float, expansion: Expansion, width: int | None) -> None:
        """Become a model that was fitted elsewhere, and so has no certificate."""
        vectors, self.kernel_, self.gamma_ = expansion.vectors, kernel, gamma
        if width is not None:
            self.n_features_in_ = width
        self.support_ = expansion.support.astype(np.int32)
        self.n_support_ = expansion.counts.astype(np.int32)
        self.support_vectors_ = _like(vectors, vectors)
        self.dual_coef_ = _like(vectors, self._oriented(expansion.coefficients))
        self.intercept_ = self._oriented(expansion.intercepts)
        self.shape_fit_, self._tol, self.fit_status_ = vectors.shape, float(self.tol), 0
        self.n_iter_ = np.zeros(len(self.intercept_), np.int64) if len(self.n_support_) > 1 else 0
        self._certificates, self._digits = {}, {}
        self._derive()

    def _derive(self) -> None:
        """Set up what is not stored."""
        columns = self._certificates
        self.certificate_: Any = _certificate.from_columns(columns) if columns else None
        self._packed = PackedVectors()

    def _group_count(self) -> int:
        """The length of `n_support_`."""
        return 1

    def _oriented(self, values: Floats) -> Floats:
        """Between the core's signs and scikit-learn's."""
        return values

    def _dense_coefficients(self) -> Floats:
        return np.ascontiguousarray(dense(self.dual_coef_, "dual_coef_"), np.float64)

    def _checked_coefficients(self) -> Floats:
        """For a use that does not go through the core. A user may have edited the attributes."""
        coefficients = self._dense_coefficients()
        check_shapes(self, coefficients)
        check_values(self, coefficients)
        return coefficients

    def _intercepts(self) -> Floats:
        return self._oriented(np.ascontiguousarray(self.intercept_, np.float64))

    def _own_intercepts(self) -> Floats:
        """Those that go with the packed program."""
        intercepts = self._intercepts()
        return Digits(**self._digits).own_intercepts(intercepts) if self._digits else intercepts

    def _core_coefficients(self) -> Floats:
        return self._oriented(self._dense_coefficients())

    @property
    def coef_(self) -> Any:
        """With a linear kernel, the features' weights: a row for each intercept. Read-only."""
        check_is_fitted(self)
        if not isinstance(self.kernel_, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._weight_vectors()
        values = weights if isinstance(weights, np.ndarray) else weights.data
        values[...] = self._oriented(values)
        weights = _like(weights, weights)
        freeze(weights)
        return weights

    def _check_rows(self, X: Any) -> Rows:
        for known in self._packed.known if self.__sklearn_is_fitted__() else ():
            if X is known.given:
                return known.checked
        return super()._check_rows(X)

    def _pack(self) -> Packed:
        return self._packed.pack(self, self._core_coefficients())

    @_openmp.unbound()
    def _evaluate(self, method: Any, X: Rows) -> Any:
        """Call `Gram.values` or `Gram.votes` on checked rows."""
        intercepts = self._own_intercepts()
        for known in self._packed.known:
            if X is known.checked:
                own = OwnRows(known.places, known.vectors, class_starts(self.n_support_))
                options = {"tol": self._tol, "threads": known.threads}
                return method(known.gram, own, self._core_coefficients(), intercepts, **options)
        packed = self._pack()
        if not packed.rest:
            return self._evaluate_packed(packed, method, X, intercepts)
        values = self._evaluate_packed(packed, Gram.values, X, intercepts)
        values += self._evaluate_packed(packed.rest, Gram.values, X, 0 * intercepts)
        return values if method is Gram.values else tally(values, self._group_count())

    def _evaluate_packed(self, packed: Packed, method: Any, X: Rows, intercepts: Floats) -> Any:
        (program, gram, coefficients, _), threads = packed, self._threads(X)
        if takes_any_width(self):
            X = as_wide_as(X, program)
        first, *rest = (
            method(gram, some, coefficients, intercepts, tol=self._tol, threads=threads)
            for some in program.in_batches(X, threads)
        )
        if rest and isinstance(first, tuple):
            return tuple(map(np.concatenate, zip(first, *rest, strict=True)))
        return np.concatenate([first, *rest]) if rest else first

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_certificates")

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: state[name] for name in state if name not in ("certificate_", "_packed")}

    def _migrate_from_5(self, state: dict[str, Any]) -> None:
        super()._migrate_from_5(state)
        if "_certificates" in state:
            state["_digits"] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._derive()


def _like(X: Any, values: Any) -> Any:
    """`values`, as sparse as X is, in the container that scikit-learn is set to return."""
    if not sparse.issparse(X):
        return as_given(values)
    arrays = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array(values) if arrays else sparse.csr_matrix(values)
