"""Leave-one-out's predictions without a fit for each row, where that is exact."""

import math
import time
from collections.abc import Hashable, Iterator
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from fastsvm._core.leave_one_out import held_out_labels
from fastsvm._core.matrix import KernelMatrix
from fastsvm._machines.ridge import KernelRidge
from fastsvm._resources import cache_bytes
from fastsvm._svm.svc import SVC
from fastsvm.kernels._resolve import parts_of
from fastsvm.model_selection._plan import key_of, learns
from fastsvm.model_selection._trials import Outcome, Trials

Found = tuple[int, NDArray[Any], NDArray[np.bool_]]  # a candidate, predictions, and which hold


def _suits_svc(model: Any) -> bool:
    if type(model) is not SVC or learns(model) or isinstance(model.class_weight, str):
        return False
    return not model.break_ties and math.inf != model.C


def _svc_labels(
    svc: SVC, arguments: tuple[Any, Any, Any], threads: int
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    svc._check_parameters()
    data = svc._prepare(*arguments, threads)
    training, cache = svc._training(data), cache_bytes(svc.cache_size, data.program.device)
    matrix = KernelMatrix(data.program, training, cache, may_move=True)
    formulation, settings = svc._formulate(training, matrix), svc._settings(threads)
    labels, known = held_out_labels(formulation, matrix, settings)
    return svc.classes_[labels], known


def _suits_ridge(model: Any) -> bool:
    if type(model) is not KernelRidge or not isinstance(model.alpha, Real):
        return False
    return not any(part._learns for part in parts_of(model.kernel))


def _predictions(trials: Trials, models: dict[int, Any], threads: int) -> Iterator[list[Found]]:
    """Errors are suppressed here, as the ordinary fits that then follow will report them."""
    data = trials.X, trials.y, trials.fit_params.get("sample_weight")
    kernels: dict[Hashable, list[int]] = {}
    for number, model in models.items():
        with suppress(Exception):
            if _suits_ridge(model):
                params = trials.candidates[number]
                kernels.setdefault(key_of(params, params.keys() - {"alpha"}), []).append(number)
            elif _suits_svc(model):
                yield [(number, *_svc_labels(clone(model), data, threads))]
    for numbers in kernels.values():
        with suppress(Exception):
            for number in numbers:
                models[number]._check_parameters()
            alphas = np.array([models[number].alpha for number in numbers], float)
            values = clone(models[numbers[0]])._held_out(*data, alphas, threads)
            known = np.isfinite(values).reshape(*values.shape[:2], -1).all(axis=2)
            yield list(zip(numbers, values, known, strict=True))


def exact_outcomes(trials: Trials, models: dict[int, Any], threads: int) -> Iterator[list[Outcome]]:
    has_other_params = set(trials.fit_params) - {"sample_weight"}
    if has_other_params or not (trials.shortcut and trials.folds.leaves_one_out):
        return
    rows, start = np.concatenate(trials.folds.tests), time.perf_counter()
    for found in _predictions(trials, models, threads):
        seconds = (time.perf_counter() - start) / len(found) / len(rows)
        for number, predictions, known in found:
            entries = trials.shortcut(predictions)
            yield [
                Outcome(number, fold, entries[row], fit_time=seconds)
                for fold, row in enumerate(rows.tolist())
                if known[row] and entries[row] is not None
            ]
        start = time.perf_counter()
