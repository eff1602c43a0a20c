"""The wrong and the right way to cross-validate a choice of features.

The labels have nothing to do with the features, so no model can beat an error of 0.5. After
Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, section 7.10.2.

Usage: python selection_bias.py [picture.png]. The picture needs matplotlib.
"""

import sys

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline

from fastsvm import KernelNeighborsClassifier
from fastsvm.model_selection import KFold, cv_error

ROWS, FEATURES, KEPT, SIMULATIONS = 50, 5000, 100, 50


def simulate(seed: int) -> tuple[float, float]:
    """The errors reported with features chosen before cross-validation, and inside it."""
    X, y = np.random.default_rng(seed).normal(size=(ROWS, FEATURES)), np.arange(ROWS) % 2
    select, nearest = SelectKBest(k=KEPT), KernelNeighborsClassifier(1)
    folds = KFold(5, stratify=True, random_state=seed)
    before = cv_error(nearest, select.fit_transform(X, y), y, cv=folds)
    inside = cv_error(make_pipeline(select, nearest), X, y, cv=folds)
    return before.error, inside.error


def draw(errors: NDArray[np.float64], path: str) -> None:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(7, 3.2), layout="constrained").subplots()
    bins = (np.arange(0.8 * ROWS + 2) - 0.5).tolist()
    for own, when, colour in zip(
        errors.T, ("before", "inside"), ("#D55E00", "#0072B2"), strict=True
    ):
        label = f"features chosen {when} cross-validation: mean {own.mean():.2f}"
        axes.hist(own, [edge / ROWS for edge in bins], color=colour, rwidth=0.9, label=label)
    axes.axvline(0.5, color="black", linestyle="--", linewidth=1, label="the true error")
    axes.set(xlabel="reported error", ylabel="simulations")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(framealpha=1, edgecolor="white", loc="upper right")
    axes.figure.savefig(path, dpi=110)  # type: ignore[union-attr]


if __name__ == "__main__":
    errors = np.array([simulate(seed) for seed in range(SIMULATIONS)])
    before, inside = errors.mean(axis=0)
    print(f"chosen before cross-validation: {before:.3f}\nchosen inside it: {inside:.3f}")
    if len(sys.argv) > 1:
        draw(errors, sys.argv[1])
