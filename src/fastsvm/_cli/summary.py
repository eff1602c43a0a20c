"""The lines that svm-train prints about each of a fit's problems."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastsvm._cli.training import Recipe, Trained
from fastsvm._core.evaluation import NewRows
from fastsvm._core.model import moved_pairs
from fastsvm._core.pairs import all_pairs
from fastsvm._native import Floats


def _problems(trained: Trained, y: Floats) -> Iterator[tuple[Any, float, Floats, Floats, int]]:
    """For each problem in the file's order: certificate, rho, nonzero alpha, bounds and rows."""
    model, certificate = trained.svm.model, trained.certificate
    if not certificate:
        return
    alpha = np.abs(model.coefficients)
    if trained.svm.classes is None:
        yield certificate, -model.intercepts[0], alpha[0], trained.bounds.repeat(alpha.size), len(y)
        return
    groups = np.split(alpha, np.cumsum(model.counts)[:-1], axis=1)
    sizes, pairs = np.unique(y, return_counts=True)[1], all_pairs(len(groups))
    for pair, sign in zip(*moved_pairs(model.class_order), strict=True):
        first, second = own = pairs[pair]
        values = np.concatenate([groups[first][second - 1], groups[second][first]])
        bounds = np.repeat(trained.bounds[own], model.counts[own])
        part, rho = (certificate.parts or [certificate])[pair], -sign * model.intercepts[pair]
        yield part, rho, values[values > 0], bounds[values > 0], sizes[own].sum()


def summary(trained: Trained, recipe: Recipe, X: Any, y: Floats) -> Iterator[str]:
    svm = trained.svm
    for part, rho, alpha, bounds, rows in _problems(trained, y):
        yield f"optimization finished, #iter = {part.n_iter}"
        if svm.kind == "nu_svc":
            bounds = np.full(len(alpha), C := alpha.sum() / (recipe.nu * rows))
            yield f"C = {C:f}"
        elif svm.kind in ("c_svc", "epsilon_svr") and len(set(bounds.tolist())) == 1:
            yield f"nu = {alpha.sum() / (bounds[0] * rows):f}"
        elif svm.kind == "nu_svr" and len(free := svm.model.support[alpha < bounds]):
            packed = svm.packed(X.shape[1], recipe.device)
            values = svm.predict(NewRows(X[free], packed, recipe.settings.threads))
            yield f"epsilon = {np.abs(y[free] - values).mean():f}"
        yield f"obj = {0.0 - part.dual_objective:f}, rho = {rho:f}"
        yield f"nSV = {len(alpha)}, nBSV = {np.count_nonzero(alpha >= bounds * (1 - 1e-12))}"
    if svm.classes is not None:
        yield f"Total nSV = {len(svm.model.support)}"
