"""Data for tests: seeded samples, and hypothesis strategies."""

from dataclasses import dataclass, field

import numpy as np
from hypothesis import strategies as st
from scipy import sparse

from fastsvm import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM
from tests.oracles import kernel_matrix

MACHINES = [SVC, NuSVC, SVR, NuSVR, OneClassSVM, SVDD]


def blobs(rows=120, features=4, classes=2, seed=0, spread=1.0):
    """Overlapping Gaussian classes whose means are about `2 / spread` deviations apart."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    means = rng.normal(size=(classes, features)) * np.sqrt(2 / features)
    return means[y] + spread * rng.normal(size=(rows, features)), y


def machine(make, **params):
    """An estimator with those of the parameters that it takes."""
    return make(**{name: params[name] for name in params.keys() & make().get_params()})


def documents(rows, width, length, seed=0):
    """Sparse rows of unit norm over `width` columns, a few of them common."""
    rng = np.random.default_rng(seed)
    vocabulary = rng.integers(width, size=20 * length)
    words = vocabulary[(len(vocabulary) ** rng.random((rows, length))).astype(int) - 1]
    where = np.repeat(np.arange(rows), length), words.ravel()
    return sparse.csr_array((rng.normal(size=words.size) / length**0.5, where), (rows, width))


def shuffled(X):
    """As CSR with each row's entries out of order, as scikit-learn's vectorizers leave them."""
    X = sparse.csr_array(X)
    order = np.lexsort([np.random.default_rng(0).random(X.nnz), X.tocoo().row])
    return sparse.csr_array((X.data[order], X.indices[order], X.indptr), X.shape)


@dataclass
class Task:
    X: np.ndarray = field(repr=False)
    y: np.ndarray = field(repr=False)
    weights: np.ndarray | None = field(repr=False)
    params: dict
    recipe: dict

    def fit(self, X=None, **changes):
        return SVC(**self.params | changes).fit(self.X if X is None else X, self.y, self.weights)


@st.composite
def tasks(draw, kernels=("rbf", "linear", "poly", "sigmoid", "precomputed"), whole_weights=False):
    """Problems that cross the engine's edges: strips, panels, runs, both layouts and the cache."""
    recipe = {
        "rows": draw(st.integers(6, 40) | st.integers(41, 260)),
        "features": draw(st.sampled_from([1, 2, 5, 17, 70, 131])),
        "classes": draw(st.integers(2, 4)),
        "seed": draw(st.integers(0, 2**31)),
    }
    X, y = blobs(**recipe)
    rng = np.random.default_rng(recipe["seed"])
    recipe["kind"] = draw(st.sampled_from(["smooth", "sparse", "whole", "duplicates"]))
    if recipe["kind"] == "sparse":
        X *= rng.random(X.shape) < 0.15
    elif recipe["kind"] == "whole":
        X = X.round()
    elif recipe["kind"] == "duplicates":
        X = X[rng.integers(len(X) // 2, size=len(X))]
    X /= np.sqrt(X.shape[1])

    weights = None
    if whole_weights or draw(st.booleans()):
        weights = rng.integers(0, 4, len(y)) * (
            1.0 if whole_weights else rng.uniform(0.1, 2, len(y))
        )
        weights[np.unique(y, return_index=True)[1]] = 1
    params = {
        "kernel": draw(st.sampled_from(kernels)),
        "C": 10 ** draw(st.floats(-2, 2)),
        "gamma": draw(st.sampled_from(["scale", "auto", 0.05, 0.5, 2.0])),
        "coef0": draw(st.sampled_from([0.0, 1.0, 0.3])),
        "degree": draw(st.integers(0, 3)),
        "class_weight": draw(st.sampled_from([None, "balanced", {0: 3.0, 1: 0.5}])),
    }
    if params["kernel"] == "precomputed":
        X = kernel_matrix("rbf", X, X)
    return Task(X, y, weights, params, recipe)
