"""What the classifiers share: one model for each class pair, and their votes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastsvm import _parameters as rules
from fastsvm import _targets
from fastsvm._core.programs.program import Program
from fastsvm._memory import check_memory
from fastsvm._native import Floats, Gram, Indices, Records
from fastsvm._svm import probability
from fastsvm._svm.base import SupportMachine
from fastsvm._svm.margins import Fitted, Solve
from fastsvm._svm.ordering import Expansion, moved_pairs, votes_of
from fastsvm._svm.packing import altered, checked_vectors
from fastsvm._svm.pairs import Pairs, all_pairs, arrange, class_starts, in_batches
from fastsvm._svm.solving import Run
from fastsvm._validation import Rows
from fastsvm.kernels import Linear

_DOUBLES_A_PAIR = 40  # for its certificate, and the copies of that
_FOLDS_SHARE = 0.6  # of a fit with probabilities, for its progress and its time limit

# From the solver, some pairs and their start, to their solutions.
Formulation = Callable[[Solve, Pairs, Floats], Fitted]


def _has_probability(model: "Classifier") -> bool:
    if not model._wants_probability():
        raise AttributeError("predict_proba is not available when probability=False")
    return True


_Method = TypeVar("_Method")


def _if_probability(method: _Method) -> _Method:
    return cast(_Method, available_if(_has_probability)(method))


class Classifier(ClassifierMixin, SupportMachine):
    probability: bool
    class_weight: dict[Any, float] | str | None
    decision_function_shape: str
    break_ties: bool
    random_state: int | np.random.RandomState | None

    def _formulation(
        self, run: Run, program: Program, rows: Indices, starts: Indices, weights: Floats
    ) -> Formulation:
        """`weights` are the sample weights of the rows, which are sorted by class."""
        raise NotImplementedError

    def _squared_norms(self) -> Floats:
        """Of each pair's w, from its dual objective."""
        raise NotImplementedError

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
        return self._run_fit(X, y, sample_weight)

    def _wants_probability(self) -> bool:
        return bool(self.probability) and not isinstance(self.probability, str)

    def _start(self, classes: NDArray[Any], labels: NDArray[np.intp]) -> Floats | None:
        """The last solution's alpha, for the rows and the pairs that are still there."""
        last = self._last_solution(len(labels))
        if last is None:
            return None
        places = {name: place for place, name in enumerate(self.classes_.tolist())}
        before = np.array([places.get(name, -1) for name in classes.tolist()])
        kept = self.support_ < len(labels)
        rows, own = self.support_[kept], np.repeat(np.arange(len(places)), self.n_support_)[kept]
        layers = np.arange(len(classes) - 1)[:, None]
        opponents = before[layers + (layers >= labels[rows])]
        still = (before[labels[rows]] == own) & (opponents >= 0)
        start = np.zeros((len(classes) - 1, len(labels)))
        start[:, rows] = np.abs(last[(opponents - (opponents > own)) * still, rows]) * still
        return start

    def _reach(self, run: Run, weights: Floats) -> float:
        """How large a coefficient can be, or 0 if that is not known."""
        raise NotImplementedError

    def _fit(self, run: Run, X: Rows, y: Any, sample_weight: Floats) -> None:
        classes, labels = run.check_labels(y, X.shape[0])
        doubles = len(classes) * (len(labels) + _DOUBLES_A_PAIR * len(classes) // 2)
        check_memory(doubles, f"A model of {len(classes):,} classes", "Use fewer rows or classes.")
        start = self._start(classes, labels)
        self.classes_ = classes
        self.class_weight_ = _targets.check_class_weight(
            self.class_weight, classes, labels, sample_weight
        )
        rows, starts = arrange(
            labels, (self.class_weight_ > 0)[labels] * sample_weight, len(classes)
        )
        program = self._fit_kernel(run, X, sample_weight)
        weights = sample_weight[rows]
        formulation = self._formulation(run, program, rows, starts, weights)
        folds = None
        if self._wants_probability():
            keys = probability.row_keys(program, rows)
            folds = probability.deal_folds(keys, starts, weights, self.random_state)

        coefficients = np.zeros((len(classes) - 1, len(rows)))
        records, sigmoids = list[Records](), [np.empty((0, 2))]
        refined: dict[int, Any] = {}
        with run.reading(program, rows, starts, self._reach(run, weights)):
            for pairs, share in in_batches(starts, 1 if folds is None else probability.FOLDS):
                for_folds = 0 if folds is None else _FOLDS_SHARE * share
                alpha = (
                    np.zeros(len(pairs.rows))
                    if start is None
                    else start[pairs.layers, rows[pairs.rows]]
                )
                fitted = formulation(partial(run.solve, share=share - for_folds), pairs, alpha)
                coefficients[pairs.layers, pairs.rows] = fitted.alpha * pairs.y + 0.0  # not -0.0
                refined |= {sum(map(len, records)) + at: w for at, w in fitted.refined.items()}
                records.append(fitted.records)
                if folds is not None:
                    solve = partial(run.solve, share=for_folds)
                    sigmoids.append(
                        probability.cross_validate(
                            run, solve, pairs, fitted, folds[pairs.rows], weights[pairs.rows]
                        )
                    )
        self._keep(run, X, rows, starts, coefficients, np.concatenate(records), refined)
        self.probA_, self.probB_ = (column.copy() for column in np.concatenate(sigmoids).T)
        self._present = np.diff(starts) > 0

    def _expansion(self) -> Expansion:
        slopes, offsets = self._sigmoids()
        return super()._expansion()._replace(slopes=slopes, offsets=offsets)

    def _sigmoids(self) -> tuple[Floats, Floats]:
        slopes, offsets = np.asarray(self.probA_, np.float64), np.asarray(self.probB_, np.float64)
        pairs = len(self.classes_) * (len(self.classes_) - 1) // 2
        if slopes.shape != offsets.shape or slopes.shape not in ((0,), (pairs,)):
            raise altered(self, "probA_ and probB_ do not match classes_")
        if not np.isfinite(slopes + offsets).all():
            raise altered(self, "probA_ or probB_ holds NaN or infinity")
        return slopes, offsets

    def _adopt(self, kernel: Any, gamma: float, expansion: Expansion, width: int | None) -> None:
        super()._adopt(kernel, gamma, expansion, width)
        self.probA_, self.probB_ = expansion.slopes.copy(), expansion.offsets.copy()
        self.probability, count = bool(len(self.probA_)), len(self.classes_)
        self.class_weight_, self._present = np.ones(count), np.ones(count, bool)

    def _row_weights(self, factor: float, starts: Indices, weights: Floats) -> Floats:
        """The sample weights times their class weights, and a factor."""
        with np.errstate(over="ignore", invalid="ignore"):
            return _targets.check_bounds(
                np.repeat(factor * self.class_weight_, np.diff(starts)) * weights
            )

    def _group_count(self) -> int:
        return len(self.classes_)

    def _oriented(self, values: Floats) -> Floats:
        """With two classes, scikit-learn's signs favour the second."""
        return 0.0 - values if len(self.classes_) == 2 else values

    def _check_rows(self, X: Any) -> Rows:
        rules.check_parameters(self, self._rules, "decision_function_shape", "break_ties")
        return super()._check_rows(X)

    def _ordered_values(self, X: Rows, pairs: NDArray[np.intp], signs: Floats) -> Iterator[Floats]:
        """The values of the pairs that `moved_pairs` gives, some rows at a time."""
        for batch in gen_batches(X.shape[0], probability.rows_at_once(len(pairs))):
            whole = batch == slice(0, X.shape[0])
            yield signs * self._evaluate(Gram.values, X if whole else X[batch]).take(pairs, axis=1)

    def _class_scores(self, X: Rows) -> Floats:
        """Votes, plus margins squeezed into (-1/3, 1/3) so that they only ever break ties."""
        votes, margins = self._evaluate(Gram.votes, X)
        margins = np.nan_to_num(margins, copy=False)  # their sums can overflow
        return np.asarray(votes + margins / (np.abs(margins) + 1) / 3)

    def decision_function(self, X: Any) -> Floats:
        """The decision values of some rows.

        Returns
        -------
        ndarray
            For two classes, shape (n_samples,), positive for `classes_[1]`. Otherwise, under "ovr"
            a score for each class, and under "ovo" a value for each pair, positive for its first.
        """
        rows = self._check_rows(X)
        if len(self.classes_) > 2 and self.decision_function_shape == "ovr":
            return self._class_scores(rows)
        values: Floats = self._evaluate(Gram.values, rows)
        return -values.ravel() if len(self.classes_) == 2 else values

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most votes for each row; see `break_ties`."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        rows = self._check_rows(X)
        if (order := self._class_order) is not None and not self.break_ties:
            # Not the core's votes: a value of exactly 0 must go by the file's order too.
            values = self._ordered_values(rows, *moved_pairs(order))
            votes = [votes_of(some, len(order)) for some in values]
            return np.asarray(self.classes_[order[np.vstack(votes).argmax(axis=1)]])
        scores = (
            self._class_scores(rows) if self.break_ties else self._evaluate(Gram.votes, rows)[0]
        )
        return np.asarray(np.take(self.classes_, scores.argmax(axis=1)))

    @_if_probability
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`.

        The most probable class can differ from `predict`, which goes by votes alone. With
        `CalibratedClassifierCV` the two always agree.
        """
        rows = self._check_rows(X)
        if self._group_count() == len(self.n_support_) == 1:  # from a LIBSVM file
            return np.ones((rows.shape[0], 1))
        slopes, offsets = self._sigmoids()
        if not len(slopes):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        order = np.arange(len(self.classes_)) if self._class_order is None else self._class_order
        (pairs, signs), threads = moved_pairs(order), self._threads(rows)
        sigmoids = slopes[pairs], signs * offsets[pairs], self._present[order]
        values = self._ordered_values(rows, pairs, signs)
        parts = [probability.class_probabilities(some, *sigmoids, threads) for some in values]
        return np.vstack(parts).take(np.argsort(order), axis=1)

    @_if_probability
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):  # a class of weight 0
            return np.asarray(np.log(self.predict_proba(X)))

    def _measured_norms(self) -> Floats:
        """Of each pair's w, squared, from its values at the support vectors."""
        if isinstance(self.kernel_, str):
            raise AttributeError("margin_ is not known for an imported precomputed model")
        rows = checked_vectors(self)
        values = self._evaluate(Gram.values, rows) - self._own_intercepts()
        pairs = Pairs(class_starts(self.n_support_), all_pairs(len(self.classes_)))
        terms = values[pairs.rows, pairs.by_pair(np.arange(len(pairs.classes)))]
        terms *= self._core_coefficients()[pairs.layers, pairs.rows]
        return np.asarray(pairs.class_sums(terms).sum(axis=1))

    @property
    def margin_(self) -> float | Floats:
        """1 / |w| in feature space: a float for two classes, else one for each pair."""
        check_is_fitted(self)
        self._checked_coefficients()
        if isinstance(self.kernel_, Linear):
            squares = row_norms(self.coef_, squared=True)
        else:
            squares = self._squared_norms() if self.certificate_ else self._measured_norms()
        with np.errstate(divide="ignore", invalid="ignore"):
            margins: Floats = 1 / np.sqrt(squares + 0.0)
        return float(margins[0]) if len(self.classes_) == 2 else margins

    def slack(self, X: Any, y: ArrayLike) -> Floats:
        """How far each row falls short of its margin, in margins. Above 1, it is misclassified.

        Returns
        -------
        ndarray
            Shape (n_samples,) for two classes, else (n_samples, n_pairs), with NaN for the pairs
            that a row's class is not in.
        """
        rows = self._check_rows(X)
        labels = _targets.check_known_labels(y, rows.shape[0], self.classes_)[:, None]
        first, second = all_pairs(len(self.classes_)).T
        signs = np.where(labels == first, 1, np.where(labels == second, -1, np.nan))
        slacks: Floats = np.maximum(0, 1 - signs * self._evaluate(Gram.values, rows))
        return slacks.ravel() if len(self.classes_) == 2 else slacks
