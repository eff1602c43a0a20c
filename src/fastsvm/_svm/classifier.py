"""What the classifiers share: one model for each class pair, and their votes."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils.extmath import row_norms
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastsvm import _parameters as rules
from fastsvm import _targets
from fastsvm._core.evaluation import Queries, class_scores, pair_values, probabilities, winners
from fastsvm._core.model import Model
from fastsvm._core.pairs import Pairs, Training, all_pairs, check_model_memory
from fastsvm._core.solving import Settings
from fastsvm._native import Floats
from fastsvm._parameters import parameter, with_parameters
from fastsvm._scores import ClassifierMixin
from fastsvm._sparse import Rows
from fastsvm._svm.attributes import checked_model, checked_vectors, with_sigmoids
from fastsvm._svm.base import Data, SupportMachine, T
from fastsvm.kernels import Linear

# scikit-learn's own default is the string, so its get_params() can be passed on.
_PROBABILITY = rules.BOOLEAN.otherwise(rules.one_of("deprecated"))._replace(words="a boolean")


def _has_probability(model: "Classifier") -> bool:
    if not model._wants_probability():
        raise AttributeError("predict_proba is not available when probability=False")
    return True


def _if_probability(method: T) -> T:
    return cast(T, available_if(_has_probability)(method))


@with_parameters
class Classifier(ClassifierMixin, SupportMachine):
    probability: bool = parameter(_PROBABILITY, default=False)
    class_weight: dict[Any, float] | str | None = parameter(rules.CLASS_WEIGHT, default=None)
    decision_function_shape: str = parameter(rules.one_of("ovr", "ovo"), default="ovr")
    break_ties: bool = parameter(rules.BOOLEAN, default=False)
    random_state: int | np.random.RandomState | None = parameter(rules.RANDOM_STATE, default=None)

    def _squared_norms(self, model: Model) -> Floats:
        """Of each pair's w, from its dual objective."""
        raise NotImplementedError

    def _wants_probability(self) -> bool:
        return bool(self.probability) and not isinstance(self.probability, str)

    def _settings(self, threads: int, progress: Callable[[float], None] | None = None) -> Settings:
        settings = super()._settings(threads, progress)
        if not self._wants_probability():
            return settings
        seed = rules.random_source(self.random_state).randint(2**63, dtype=np.uint64)
        return settings._replace(seed=seed)

    def _check_y(self, y: Any, count: int) -> tuple[NDArray[Any], NDArray[np.int16]]:
        classes, labels = _targets.check_labels(y, count)
        check_model_memory(len(classes), count)
        return classes, labels.astype(np.int16)  # MAX_CLASSES fits in these

    def _last_coefficients(self, data: Data) -> Floats:
        """Those of the rows that have kept their class, against the classes that remain."""
        model, (classes, labels) = checked_model(self), data.y
        places = {name: place for place, name in enumerate(self.classes_.tolist())}
        before = np.array([places.get(name, -1) for name in classes.tolist()])
        kept = np.flatnonzero(model.support < len(labels))
        rows, own = model.support[kept], np.repeat(np.arange(len(places)), model.counts)[kept]
        layers = np.arange(len(classes) - 1)[:, None]
        opponents = before[layers + (layers >= labels[rows])]
        still = (before[labels[rows]] == own) & (opponents >= 0)
        start = np.zeros((len(classes) - 1, len(labels)))
        start[:, rows] = model.coefficients[(opponents - (opponents > own)) * still, kept] * still
        return start

    def _training(self, data: Data) -> Training:
        self.classes_: NDArray[Any] = data.y[0]
        given, labels, weights = self.class_weight, data.y[1], data.weights
        self.class_weight_ = _targets.check_class_weight(given, self.classes_, labels, weights)
        return Training.of_classes(weights, labels, self.class_weight_)

    def _keep(self, model: Model, vectors: Any, certificates: dict[str, Any]) -> None:
        super()._keep(model, vectors, certificates)
        self.probA_, self.probB_ = model.slopes.copy(), model.offsets.copy()
        self._present = model.present

    def _new_rows(self, X: Any) -> Rows:
        rules.check_parameters(self, self._rules, "decision_function_shape", "break_ties")
        return super()._new_rows(X)

    def decision_function(self, X: Any) -> Floats:
        """The decision values of some rows.

        Returns
        -------
        ndarray
            For two classes, shape (n_samples,), positive for `classes_[1]`. Otherwise, under "ovr"
            a score for each class, and under "ovo" a value for each pair, positive for its first.
        """
        rows = self._new_rows(X)
        if len(self.classes_) > 2 and self.decision_function_shape == "ovr":
            return self._evaluate(class_scores, rows)
        values = self._evaluate(pair_values, rows)
        return np.negative(values, out=values).ravel() if len(self.classes_) == 2 else values

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most votes for each row; see `break_ties`."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        rows = self._new_rows(X)
        if self.break_ties:
            return np.take(self.classes_, self._evaluate(class_scores, rows).argmax(axis=1))
        return np.asarray(self.classes_).take(self._evaluate(winners, rows))

    @_if_probability
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`.

        The most probable class can differ from `predict`, which goes by votes alone. With
        `CalibratedClassifierCV` the two always agree.
        """
        return self._evaluate(self._probabilities, self._new_rows(X))

    def _probabilities(self, model: Model, rows: Queries) -> Floats:
        model = with_sigmoids(self, model)
        if len(model.slopes) < len(model.counts) - 1:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return probabilities(model, rows)

    @_if_probability
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):  # a class of weight 0
            return np.asarray(np.log(self.predict_proba(X)))

    def _measured_norms(self, model: Model) -> Floats:
        """Of each pair's w, squared, from its values at the support vectors."""
        if isinstance(self.kernel_, str):
            raise AttributeError("margin_ is not known for an imported precomputed model")
        values = self._evaluate(pair_values, checked_vectors(self)) - model.own_intercepts
        pairs = Pairs(model.counts, model.support)
        terms = values[pairs.columns, pairs.by_pair(np.arange(len(pairs.classes)))]
        return pairs.sums(terms * pairs.read(model.coefficients))

    @property
    def margin_(self) -> float | Floats:
        """1 / |w| in feature space: a float for two classes, else one for each pair."""
        check_is_fitted(self)
        model = checked_model(self)
        if isinstance(self.kernel_, Linear):
            squares = row_norms(self.coef_, squared=True)
        else:
            squares = (self._squared_norms if self.certificate_ else self._measured_norms)(model)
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
        rows = self._new_rows(X)
        labels = _targets.check_known_labels(y, rows.shape[0], self.classes_)[:, None]
        first, second = all_pairs(len(self.classes_)).T
        signs = np.where(labels == first, 1, np.where(labels == second, -1, np.nan))
        slacks: Floats = np.maximum(0, 1 - signs * self._evaluate(pair_values, rows))
        return slacks.ravel() if len(self.classes_) == 2 else slacks
