"""From flags to a fitted model, by the core alone: an estimator would wait for scikit-learn."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastsvm import _certificate, _devices
from fastsvm._certificate import Certificate
from fastsvm._cli.data import Data
from fastsvm._core.fitting import NOTHING, Start, fit
from fastsvm._core.formulations.base import Formulation
from fastsvm._core.formulations.margins import NuMargin, SoftMargin
from fastsvm._core.formulations.novelty import OneClass
from fastsvm._core.formulations.regression import (
    EpsilonRegression,
    NuRegression,
    check_target_sizes,
)
from fastsvm._core.matrix import KernelMatrix
from fastsvm._core.pairs import MAX_CLASSES, Training, check_model_memory
from fastsvm._core.solving import GramRows, Settings
from fastsvm._native import Card, Floats
from fastsvm._resources import cache_bytes, thread_count
from fastsvm.io._plain import (
    CLASSIFIERS,
    KERNELS,
    KINDS,
    MOST_INTEGER,
    REGRESSORS,
    PlainKernel,
    PlainSVM,
    of_one_class,
)


class Recipe(NamedTuple):
    """What to fit, and with what means."""

    kind: str
    kernel: PlainKernel
    C: float
    nu: float
    epsilon: float
    class_weights: dict[float, float]  # by label
    probability: bool
    settings: Settings
    cache_bytes: int
    device: Card | None

    def shared_by(self, fits: int) -> "Recipe":
        """For one of so many that run at once."""
        settings = self.settings._replace(threads=max(self.settings.threads // fits, 1))
        return self._replace(settings=settings, cache_bytes=self.cache_bytes // fits)


def _check_labels(path: str, y: Floats) -> None:
    if (wrong := y != y.round().clip(-MOST_INTEGER - 1, MOST_INTEGER)).any():
        raise ValueError(
            f"{path}: the label {y[wrong][0]:.15g} is no 32-bit integer, as a class must be. For "
            "regression, use -s 3."
        )
    if (count := len(set(y.tolist()))) > MAX_CLASSES:
        raise ValueError(
            f"{path} has {count:,} distinct labels, and the limit is {MAX_CLASSES:,} classes. For "
            "regression, use -s 3."
        )
    check_model_memory(count, len(y))


def _label(text: str, data: Data) -> float | None:
    """As y has it."""
    if data.columns:
        from fastsvm.io._tables.cells import key_of

        return {key_of(label): place for place, label in enumerate(data.labels)}.get(key_of(text))
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"-w needs a number as its label, and not {text.strip()!r}.") from None


def _class_weights(options: Namespace, data: Data) -> dict[float, float]:
    weights = dict.fromkeys(data.y.tolist(), 1.0) if options.weights else {}
    for text, weight in options.weights:
        if weight < 0:
            raise ValueError(f"The weight of the class {text.strip()} must not be negative.")
        if (label := _label(text, data)) is not None and label in weights:
            weights[label] *= weight
        else:
            message = f"class label {text.strip()} specified in weight is not found"
            warnings.warn(message, stacklevel=1)
    return weights


def recipe_of(options: Namespace, data: Data, gamma: float, C: float, epsilon: float) -> Recipe:
    """It checks the labels too."""
    kind, device = KINDS[options.svm_type], _devices.require(options.device)
    if kind in CLASSIFIERS:
        _check_labels(options.training_file, data.y)
    elif kind in REGRESSORS:
        check_target_sizes(data.y)
    kernel = PlainKernel([*KERNELS][options.kernel_type], gamma, options.coef0, options.degree)
    weights = _class_weights(options, data) if kind == "c_svc" else {}
    settings = Settings(options.tol, thread_count(options.threads), bool(options.shrinking))
    means = settings, cache_bytes(options.cache_size, device), device
    return Recipe(kind, kernel, C, options.nu, epsilon, weights, bool(options.probability), *means)


class Trained(NamedTuple):
    svm: PlainSVM
    certificate: Certificate | None = None  # None for rows of one class
    bounds: Floats = np.empty(0)  # each class's, or the only one
    warning: str = ""
    is_unique: bool = False  # as for a `Fit`


class Trainer:
    """Fits a recipe to some rows, or to parts of them, which may share their kernel values."""

    def __init__(self, recipe: Recipe, X: Any, y: Floats, shares: bool = False) -> None:
        self.recipe, self.X, self.y = recipe, X, y
        self._program = recipe.kernel.program(X, recipe.settings.threads, recipe.device)
        self._shared = None
        if shares:  # in the file's order, so that no held-out label can affect the rounding
            gram = self._program.gram(cache_bytes=recipe.cache_bytes)
            self._shared = GramRows(gram, np.arange(len(y), dtype=np.int32))

    def state(self, recipe: Recipe, weights: Floats) -> tuple[Formulation, KernelMatrix, Any]:
        """For the rows of weight 1. Also gives their classes, if they have any."""
        kind, classes = recipe.kind, None
        if kind in CLASSIFIERS:
            # Without the counts, NumPy would import its masked arrays, which is slow.
            classes = np.unique(self.y[weights > 0], return_counts=True)[0]
            labels = classes.searchsorted(self.y).clip(max=len(classes) - 1).astype(np.int16)
            factors = np.array([recipe.class_weights.get(label, 1.0) for label in classes.tolist()])
            training = Training.of_classes(weights, labels, factors)
        else:
            training = Training.of_one_group(weights, self.y if kind in REGRESSORS else None)
        may_move = kind != "one_class"
        matrix = KernelMatrix(self._program, training, recipe.cache_bytes, may_move, self._shared)
        formulations: dict[str, Callable[[], Formulation]] = {
            "c_svc": lambda: SoftMargin(training, recipe.C),
            "nu_svc": lambda: NuMargin(training, recipe.nu),
            "one_class": lambda: OneClass(training, matrix, recipe.nu),
            "epsilon_svr": lambda: EpsilonRegression(training, recipe.C, recipe.epsilon),
            "nu_svr": lambda: NuRegression(training, recipe.C, recipe.nu),
        }
        return formulations[kind](), matrix, classes

    def fit(self, recipe: Recipe, held_out: Any = slice(0), start: Start = NOTHING) -> Trained:
        """`recipe` may differ from the trainer's own in its means."""
        kind, kernel, settings = recipe.kind, recipe.kernel, recipe.settings
        weights = np.ones(len(self.y))
        weights[held_out] = 0
        has_sigmoids = recipe.probability and kind in CLASSIFIERS
        if kind in CLASSIFIERS and not np.ptp(y := self.y[weights > 0]):
            alone = of_one_class(kind, kernel, int(y[0]), self.X)
            return Trained(alone._replace(has_probabilities=has_sigmoids))
        if has_sigmoids:  # the seed of an estimator that was given none
            seed = np.random.RandomState(0).randint(2**63, dtype=np.uint64)
            settings = settings._replace(seed=seed)
        formulation, matrix, classes = self.state(recipe, weights)
        found = fit(formulation, matrix, settings.restarted(), start)
        bounds = formulation.training.class_weights * (1 if kind == "one_class" else recipe.C)
        del formulation, matrix  # and its cache, before the support vectors are copied
        vectors = None if kernel.is_precomputed else self.X[found.model.support]
        labels = None if classes is None else classes.astype(np.int64)
        svm = PlainSVM(kind, kernel, found.model, vectors, labels, has_sigmoids)
        certificate = _certificate.from_columns(found.certificates)
        return Trained(svm, certificate, bounds, _warning(recipe, certificate), found.is_unique)


def _warning(recipe: Recipe, certificate: Certificate) -> str:
    if certificate.converged:
        return ""
    suspects = _certificate.suspects_of_nu(certificate) if recipe.kind == "nu_svc" else []
    suspects += [_certificate.ASYMMETRY] * recipe.kernel.is_precomputed
    has_cost = recipe.kind in ("c_svc", *REGRESSORS)
    remedy = "centre and scale the features" + ", or lower C" * has_cost
    return _certificate.explain(certificate, recipe.settings.tol, suspects, remedy)
