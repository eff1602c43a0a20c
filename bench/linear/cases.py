"""The linear problems, and their objectives."""

from dataclasses import replace
from typing import Any

import numpy as np

from bench.cases import Case


def _vary(case: Case, **params: Any) -> Case:
    return replace(case, params=case.params | params)


COVTYPE = Case("covtype", 581_012, "standard", {}, estimator="LinearSVC")
FASHION = Case("fashion", 60_000, "pixels", {}, estimator="LinearSVC")
NEWS20 = Case("news20", 11_269, "tfidf", {}, estimator="LinearSVC")
TOPICS = Case("corpus", 500_000, "tfidf", {}, estimator="LinearSVC")
CORPUS = replace(TOPICS, positive=tuple(range(0, 20, 2)))
NOISY = Case("noisy", 1_000_000, "standard", {}, estimator="LinearSVC")
CADATA = Case("cadata", 20_640, "standard", {}, estimator="LinearSVR")

DEFAULTS = {
    "covtype": COVTYPE,
    "fashion": FASHION,
    "news20": NEWS20,
    "corpus": CORPUS,
    "corpus-20": TOPICS,
}
OPTIONS = {
    "covtype-hinge": _vary(COVTYPE, loss="hinge"),
    "news20-hinge": _vary(NEWS20, loss="hinge"),
    "corpus-hinge": _vary(CORPUS, loss="hinge"),
    "covtype-unscaled": replace(COVTYPE, scaling="none"),
    "news20-counts": replace(NEWS20, scaling="none"),
    "news20-c-1000": _vary(NEWS20, C=1000),
    "covtype-l1": _vary(COVTYPE, penalty="l1"),
    "news20-l1": _vary(NEWS20, penalty="l1"),
    "cadata": CADATA,
    "cadata-squared": _vary(CADATA, loss="squared_epsilon_insensitive"),
}
KERNEL = {"covtype-svc": replace(COVTYPE, params={"kernel": "linear"}, estimator="SVC")}
GROWTH = {"noisy": NOISY, "covtype": COVTYPE, "fashion": FASHION, "corpus": CORPUS}
# For predictions: the rows to fit, and how many to predict.
MODELS = {
    "narrow": Case("narrow", 5000, "standard", {}, test_rows=200_000),
    "ten-classes": Case("classes", 3000, "standard", {}, test_rows=100_000),
    "images": Case("images", 3000, "none", {}, test_rows=10_000),
    "hundred-classes": Case("many islands", 2000, "standard", {}, test_rows=2000),
    "million-columns": Case("vocabulary", 3000, "tfidf", {}, test_rows=20_000),
    "covtype": replace(COVTYPE, rows=20_000, test_rows=300_000),
    "news20": replace(NEWS20, rows=7000, test_rows=4000),
}
SLOW = {
    "fashion-hinge": _vary(FASHION, loss="hinge"),
    "corpus-20-hinge": _vary(TOPICS, loss="hinge"),
    "corpus-c-100": _vary(CORPUS, C=100),
    "corpus-l1": _vary(CORPUS, penalty="l1"),
}


def stated(case: Case) -> dict[str, Any]:
    """The parameters that define the objective, with the estimator's defaults filled in."""
    losses = {"LinearSVC": "squared_hinge", "LinearSVR": "epsilon_insensitive", "SVC": "hinge"}
    return {"C": 1, "penalty": "l2", "epsilon": 0, "loss": losses[case.estimator]} | case.params


def objective(case: Case, X: Any, y: Any, coef: Any, intercept: Any) -> float:
    """The primal objective in float64, summed over the hyperplanes."""
    params, values = stated(case), X @ coef.T + intercept
    if case.estimator == "LinearSVR":
        slack = np.abs(values - y[:, None]) - params["epsilon"]
    else:
        positives = np.unique(y)[-len(coef) :]
        slack = 1 - np.where(y[:, None] == positives, values, -values)
    loss = np.sum(np.maximum(slack, 0) ** (2 if params["loss"].startswith("squared") else 1))
    weights = coef if case.estimator == "SVC" else np.column_stack([coef, intercept])
    penalty = np.abs(weights).sum() if params["penalty"] == "l1" else np.sum(weights**2) / 2
    return float(penalty + params["C"] * loss)
