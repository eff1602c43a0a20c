"""Every linear model's predictions, against scikit-learn's with as many hyperplanes."""

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import svm

import fastsvm
from bench.cases import Case, Split
from bench.extremes import CALLS, in_turns
from bench.linear.fits import Cells, form_of

COLUMNS = (
    "case",
    "estimator",
    "input",
    "hyperplanes",
    "rows",
    "fastsvm ms",
    "its ms",
    "time ratio",
)
CLASSIFIERS = "LinearSVC", "SVC", "NuSVC"
OTHERS = "LinearSVR", "SVR", "NuSVR", "OneClassSVM", "SVDD", "KernelRidge"


def peer_of(hyperplanes: int, width: int, classifies: bool) -> Any:
    """Its time does not depend on its weights, so it needs no fit. They are laid out as by one."""
    peer, rng = svm.LinearSVC() if classifies else svm.LinearSVR(), np.random.default_rng(0)
    weights = rng.normal(size=(width + 1, hyperplanes)).T
    peer.coef_ = weights[:, :-1] if classifies else weights[0, :-1]
    peer.intercept_, peer.n_features_in_ = weights[:, -1], width
    peer.classes_ = np.arange(max(hyperplanes, 2))
    return peer


def against_peer(case: Case, split: Split, options: argparse.Namespace) -> Iterator[Cells]:
    """Only the models of two classes are of every kind."""
    X, y, X_test, _ = split
    repeats, inputs = 5 * options.repeats, (X_test, X_test.astype(np.float32))
    sizes = np.unique(y, return_counts=True)[1]
    for name in CLASSIFIERS + OTHERS * (len(sizes) == 2):
        params = {} if name.startswith("Linear") else {"kernel": "linear"}
        nu = {"nu": 1.5 * sizes.min() / (sizes.min() + sizes.max())}  # feasible, with a margin
        model = getattr(fastsvm, name)(**params, **nu if name == "NuSVC" else {}).fit(X, y)
        count = len(model.intercept_) if name in CLASSIFIERS else 1
        peer = peer_of(count, X.shape[1], name in CLASSIFIERS)
        model.predict(X_test[:1])  # which packs it
        for rows, number in [(it, 1) for it in inputs] + [(X_test[:1], CALLS)]:
            calls: list[Any] = [partial(one.predict, rows) for one in (model, peer)]
            ours, theirs = in_turns(calls, repeats, number)
            times = f"{ours * 1e3:.3f}", f"{theirs * 1e3:.3f}", f"{ours / theirs:.2f}"
            yield name, form_of(rows), f"{count:,}", f"{rows.shape[0]:,}", *times
