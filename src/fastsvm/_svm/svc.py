"""C-support vector classification."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastsvm import _certificate, _validation
from fastsvm import _parameters as rules
from fastsvm._estimator import Estimator
from fastsvm._native import KERNELS, Floats, Gram, Indices, KernelSpec, Matrix, Records
from fastsvm._resources import cache_bytes, thread_count
from fastsvm._svm import pairs
from fastsvm._svm.kernel import resolve_kernel
from fastsvm._svm.packing import PackedVectors, freeze
from fastsvm._svm.solving import Run, start_run

_FEW_ROWS = 64  # one panel of the tile engine, which no second thread could share

_RULES = {
    "C": rules.FINITE_POSITIVE,
    "kernel": rules.one_of(*KERNELS),
    "degree": rules.integer("an integer from 0 to 2**31 - 1", lambda value: 0 <= value < 2**31),
    "gamma": rules.one_of("scale", "auto").otherwise(rules.FINITE_NON_NEGATIVE),
    "coef0": rules.FINITE,
    "shrinking": rules.BOOLEAN,
    "probability": rules.Rule(
        "False (for probabilities, wrap the model in CalibratedClassifierCV)",
        # scikit-learn's own default is the string, so its get_params() can be passed on.
        lambda value: value is False or value is np.False_ or str(value) == "deprecated",
    ),
    "tol": rules.FINITE_POSITIVE,
    "cache_size": rules.NONE.otherwise(rules.POSITIVE),
    "class_weight": rules.NONE.otherwise(rules.one_of("balanced")).otherwise(rules.MAPPING),
    "verbose": rules.BOOLEAN.otherwise(rules.NATURAL),
    "max_iter": rules.integer("an integer from -1 up", lambda value: value >= -1),
    "decision_function_shape": rules.one_of("ovr", "ovo"),
    "break_ties": rules.BOOLEAN,
    "random_state": rules.RANDOM_STATE,
    "n_jobs": rules.N_JOBS,
    "max_time": rules.NONE.otherwise(rules.POSITIVE),
}


class SVC(ClassifierMixin, Estimator):
    """C-support vector classification, one against one for more than two classes.

    A replacement for `sklearn.svm.SVC` whose fits are certified in float64.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a unit of slack. A row's bound is C times its class and sample weights.
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"}, default="rbf"
        With "precomputed", X holds kernel values against the training rows.
    degree : int, default=3
        Of the polynomial kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" is 1 / (n_features * X.var()), with rows counted by their sample weights, and
        "auto" is 1 / n_features.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    shrinking : bool, default=True
        Whether to set aside rows that have settled. The certificate checks them all the same.
    probability : bool, default=False
        Must be False.
    tol : float, default=1e-3
        The largest KKT gap that counts as converged.
    cache_size : float, default=None
        The most memory for kernel rows, in MB; None is a quarter of what the process may use. It
        is taken only as needed, and never changes the model.
    class_weight : dict or "balanced", default=None
        Multiplies C for each class. "balanced" gives every class the same total weight.
    verbose : bool, default=False
        Whether to show a progress bar.
    max_iter : int, default=-1
        The most two-variable steps in each class pair, or -1 for no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class, or for each pair.
    break_ties : bool, default=False
        Whether a tie in votes goes to the larger decision value, rather than the earlier class.
    random_state : int or RandomState, default=None
        Has no effect: a fit is deterministic.
    n_jobs : int, default=None
        Threads; None and -1 are all the cores that the process may use. Never changes the model.
    max_time : float, default=None
        Seconds for the whole fit.

    Attributes
    ----------
    certificate_ : Certificate
        `converged`, `status`, `kkt_gap`, `duality_gap`, `dual_objective`, `n_iter`,
        `kernel_evaluations`, and for several class pairs `parts`.
    classes_, class_weight_, n_support_ : ndarray of shape (n_classes,)
        The sorted labels, their multipliers of C, and their numbers of support vectors.
    support_ : ndarray of shape (n_SV,)
        The support vectors' rows in X, class by class.
    support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
        Empty for a precomputed kernel. Read-only once the model has predicted.
    dual_coef_ : ndarray or sparse matrix of shape (n_classes - 1, n_SV)
        In scikit-learn's layout and signs.
    intercept_, n_iter_ : ndarray of shape (n_pairs,)
        Each class pair's constant, and its two-variable steps.
    gamma_ : float
        The value of gamma that was used.
    fit_status_ : int
        0 if the fit converged, else 1.
    probA_, probB_ : ndarray of shape (0,)
        Empty, as in scikit-learn without probabilities.
    n_features_in_, feature_names_in_, shape_fit_
        As in scikit-learn.
    """

    __module__ = "fastsvm"  # stored models name this path, so that the file can move

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_time = max_time

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this raises or is interrupted, the estimator is left as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows, or for a precomputed kernel their square Gram matrix.
        y : array-like of shape (n_samples,)
            Their classes.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k has the effect of k copies of the row.
        """
        rules.check_parameters(self, _RULES)
        with self._all_or_nothing(), start_run(self, thread_count(self.n_jobs)) as run:
            self._fit(run, X, y, sample_weight)
        if not self.certificate_.converged:
            message = _certificate.explain(
                self.certificate_, self.tol, self.kernel == "precomputed"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _fit(self, run: Run, data: Any, y: ArrayLike, sample_weight: ArrayLike | None) -> None:
        X = _validation.check_rows(self, data, reset=True, precomputed=self.kernel == "precomputed")
        self.classes_, labels = _validation.check_labels(y, X.shape[0])
        weights = _validation.check_sample_weight(sample_weight, X.shape[0])
        self.class_weight_ = _validation.check_class_weight(
            self.class_weight, self.classes_, labels, weights
        )
        rows, starts, upper = pairs.arrange(labels, float(self.C), self.class_weight_, weights)
        kernel = resolve_kernel(self, X, weights, run.threads)
        gram = Gram(
            kernel, X, rows, starts, cache_bytes=cache_bytes(self.cache_size), threads=run.threads
        )
        coefficients, records = pairs.fit_pairs(run, gram, starts, upper)
        del gram  # the cache goes before the support vectors are copied
        self._keep(kernel, X, rows, starts, coefficients, records)

    def _keep(
        self,
        kernel: KernelSpec,
        X: Matrix,
        rows: Indices,
        starts: Indices,
        coefficients: Floats,
        records: Records,
    ) -> None:
        used = np.flatnonzero(coefficients.any(axis=0))
        self.support_ = rows[used]
        self.n_support_ = np.diff(np.searchsorted(used, starts)).astype(np.int32)
        vectors = np.empty((0, 0)) if kernel.name == "precomputed" else X[self.support_]
        self.support_vectors_ = _like(X, vectors)
        self.dual_coef_ = _like(X, self._oriented(coefficients.take(used, axis=1)))
        self.intercept_ = self._oriented(records["multipliers"][:, 0].copy())
        self.probA_, self.probB_ = np.empty(0), np.empty(0)
        self.shape_fit_ = X.shape
        self.gamma_ = kernel.gamma
        self._kernel = kernel._asdict()
        self._tol = float(self.tol)
        self._certificates = _certificate.to_columns(records)
        self.n_iter_ = records["n_iter"].copy()
        self.fit_status_ = int(records["status"].any())
        self._derive()

    def _derive(self) -> None:
        """Set up what is not stored."""
        self.certificate_ = _certificate.from_columns(self._certificates)
        self._packed = PackedVectors()

    def _oriented(self, values: Floats) -> Floats:
        """Between the core's signs and scikit-learn's, which with two classes favour the second."""
        return 0.0 - values if len(self.classes_) == 2 else values

    def _dense_coefficients(self) -> Floats:
        stored: Any = self.dual_coef_
        dense = stored.toarray() if hasattr(stored, "toarray") else stored
        return np.ascontiguousarray(dense, np.float64)

    @property
    def coef_(self) -> Any:
        """The weights of the features for each class pair, with a linear kernel. Read-only."""
        check_is_fitted(self)
        if self._kernel["name"] != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        starts = np.cumulative_sum(self.n_support_, include_initial=True)
        weights = pairs.weight_vectors(starts, self._dense_coefficients(), self.support_vectors_)
        weights = _like(weights, weights)
        freeze(weights)
        return weights

    def _evaluate(self, method: Any, data: Any) -> Any:
        """Call `Gram.values` or `Gram.votes` on some rows."""
        rules.check_parameters(self, _RULES, "n_jobs", "decision_function_shape", "break_ties")
        kernel = KernelSpec(**self._kernel)
        X = _validation.check_rows(
            self, data, reset=False, precomputed=kernel.name == "precomputed"
        )
        return method(
            self._packed.gram(self, kernel),
            X,
            self._oriented(self._dense_coefficients()),
            self._oriented(np.ascontiguousarray(self.intercept_, np.float64)),
            tol=self._tol,
            threads=1 if X.shape[0] <= _FEW_ROWS else thread_count(self.n_jobs),
        )

    def _class_scores(self, X: Any) -> Floats:
        """Votes, plus margins squeezed into (-1/3, 1/3) so that they only ever break ties."""
        votes, margins = self._evaluate(Gram.votes, X)
        return np.asarray(votes + margins / (3 * (np.abs(margins) + 1)))

    def decision_function(self, X: Any) -> Floats:
        """The decision values of some rows.

        Returns
        -------
        ndarray
            For two classes, shape (n_samples,), positive for `classes_[1]`. Otherwise, under "ovr"
            a score for each class, and under "ovo" a value for each pair, positive for its first.
        """
        check_is_fitted(self)
        if len(self.classes_) > 2 and self.decision_function_shape == "ovr":
            return self._class_scores(X)
        values: Floats = self._evaluate(Gram.values, X)
        return -values.ravel() if len(self.classes_) == 2 else values

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most votes for each row; see `break_ties`."""
        check_is_fitted(self)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        scores = self._class_scores(X) if self.break_ties else self._evaluate(Gram.votes, X)[0]
        return np.asarray(np.take(self.classes_, scores.argmax(axis=1)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_certificates")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: state[name] for name in state if name not in ("certificate_", "_packed")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._derive()


def _like(X: Any, values: Any) -> Any:
    """`values`, as sparse as X is, in the container that scikit-learn is set to return."""
    if not sparse.issparse(X):
        return values
    arrays = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array(values) if arrays else sparse.csr_matrix(values)
