"""Every linear model's predictions, against scikit-learn's with as many hyperplanes."""

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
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
KEPT_SHARE = 0.03  # of the weights, in a sparsified model


def peer_of(hyperplanes: int, width: int, classifies: bool) -> Any:
    """Its time does not depend on its weights, so it needs no fit. They are laid out as by one."""
    peer, rng = svm.LinearSVC() if classifies else svm.LinearSVR(), np.random.default_rng(0)
    weights = rng.normal(size=(width + 1, hyperplanes)).T
    peer.coef_ = weights[:, :-1] if classifies else weights[0, :-1]
    peer.intercept_, peer.n_features_in_ = weights[:, -1], width
    peer.classes_ = np.arange(max(hyperplanes, 2))
    return peer


def unsorted(X: Any) -> Any:
    """With each row's entries in a random order, much as TfidfVectorizer leaves them."""
    rows = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
    order = np.lexsort((np.random.default_rng(0).random(X.nnz), rows))
    return type(X)((X.data[order], X.indices[order], X.indptr), X.shape)


def _timed(
    name: str, count: int, models: tuple[Any, Any], inputs: list[tuple[str, Any]], repeats: int
) -> Iterator[Cells]:
    for form, rows in inputs:
        calls: list[Any] = [partial(one.predict, rows) for one in models]
        ours, theirs = in_turns(calls, repeats, CALLS if rows.shape[0] == 1 else 1)
        times = f"{ours * 1e3:.3f}", f"{theirs * 1e3:.3f}", f"{ours / theirs:.2f}"
        yield name, form, f"{count:,}", f"{rows.shape[0]:,}", *times


def against_peer(case: Case, split: Split, options: argparse.Namespace) -> Iterator[Cells]:
    """Only the models of two classes are of every kind."""
    X, y, X_test, _ = split
    repeats = 5 * options.repeats
    inputs = [(form_of(rows), rows) for rows in (X_test, X_test.astype(np.float32), X_test[:1])]
    if sparse.issparse(X_test):
        inputs.append((f"{form_of(X_test)}, unsorted", unsorted(X_test)))
    sizes = np.unique(y, return_counts=True)[1]
    for name in CLASSIFIERS + OTHERS * (len(sizes) == 2):
        params = {} if name.startswith("Linear") else {"kernel": "linear"}
        nu = {"nu": 1.5 * sizes.min() / (sizes.min() + sizes.max())}  # feasible, with a margin
        model = getattr(fastsvm, name)(**params, **nu if name == "NuSVC" else {}).fit(X, y)
        count = len(model.intercept_) if name in CLASSIFIERS else 1
        peer = peer_of(count, X.shape[1], name in CLASSIFIERS)
        model.predict(X_test[:1])  # which packs it
        yield from _timed(name, count, (model, peer), inputs, repeats)
        if name == "LinearSVC" and sparse.issparse(X):
            model.coef_ *= np.abs(model.coef_) > np.quantile(np.abs(model.coef_), 1 - KEPT_SHARE)
            peer.coef_ = model.sparsify().coef_
            doubles = [it for it in inputs if it[1].dtype == float]  # the peer refuses others
            yield from _timed(f"{name}, sparsified", count, (model, peer), doubles, repeats)
