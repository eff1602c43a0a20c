"""Each kernel by its definition, in NumPy and by enumeration, sharing no code with the product."""

import re
from collections import Counter
from functools import cache
from itertools import combinations, product

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)


def ratio(top, bottom):
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)


def cosine(A, B):
    return ratio(A @ B.T, np.outer(np.linalg.norm(A, axis=1), np.linalg.norm(B, axis=1)))


def gaussian(cov, A, B):
    cov = np.asarray(cov, float)
    cov = cov if cov.ndim == 2 else np.diag(np.broadcast_to(cov, A.shape[1]))
    return np.exp(-(cdist(A, B, "mahalanobis", VI=np.linalg.inv(cov)) ** 2) / 2)


def rbf(k, A, B):
    gamma = 1 / (2 * k.sigma**2) if k.sigma else 1 if k.gamma is None else k.gamma
    return np.exp(-gamma * cdist(A, B, "sqeuclidean"))


ON_VECTORS = {
    "Linear": lambda k, A, B: A @ B.T,
    "Polynomial": lambda k, A, B: (k.gamma * A @ B.T + k.coef0) ** k.degree,
    "RBF": rbf,
    "Gaussian": lambda k, A, B: gaussian(k.cov, A, B),
    "Sigmoid": lambda k, A, B: np.tanh(k.gamma * A @ B.T + k.coef0),
    "Cosine": lambda k, A, B: cosine(A, B),
    "Laplacian": lambda k, A, B: np.exp(-k.gamma * cdist(A, B, "cityblock")),
    "Matern": lambda k, A, B: Matern(k.length_scale, nu=k.nu)(A, B),
    "ChiSquared": lambda k, A, B: np.exp(
        -k.gamma * ratio((A[:, None] - B) ** 2, A[:, None] + B).sum(axis=2)
    ),
    "Intersection": lambda k, A, B: np.minimum(A[:, None], B).sum(axis=2),
    "Tanimoto": lambda k, A, B: ratio(A @ B.T, (A**2).sum(1)[:, None] + (B**2).sum(1) - A @ B.T),
}


def substrings(s, k):
    return [s[i : i + k] for i in range(len(s) - k + 1)]


@cache
def mismatch_features(s, k, m, alphabet):
    return {
        word: sum(sum(map(str.__ne__, word, part)) <= m for part in substrings(s, k))
        for word in product(sorted(alphabet), repeat=k)
    }


def subsequence_features(s, k, decay):
    features = Counter()
    for places in combinations(range(len(s)), k):
        features[tuple(s[i] for i in places)] += decay ** (places[-1] - places[0] + 1)
    return features


def weighted_degree_features(s, d):
    return {
        (i, part): (2 * (d - k + 1) / (d * (d + 1))) ** 0.5
        for k in range(1, d + 1)
        for i, part in enumerate(substrings(s, k))
    }


ON_STRINGS = {
    "Spectrum": lambda k, s, letters: Counter(substrings(s, k.k)),
    "Mismatch": lambda k, s, letters: mismatch_features(
        s, k.k, k.m, frozenset(k.alphabet or letters)
    ),
    "Subsequence": lambda k, s, letters: subsequence_features(s, k.k, k.decay),
    "WeightedDegree": lambda k, s, letters: weighted_degree_features(s, k.degree),
}


def by_features(features, A, B):
    left, right = ([features(s) for s in np.ravel(side)] for side in (A, B))
    return np.array(
        [[sum(v * b.get(key, 0) for key, v in a.items()) for b in right] for a in left], float
    )


def tfidf(A, B, training):
    if training.dtype == object:
        split = [[re.findall(r"\w\w+", s.lower()) for s in X.ravel()] for X in (A, B, training)]
        words = sorted({word for X in split for text in X for word in text})
        A, B, training = ([[text.count(word) for word in words] for text in X] for X in split)
    A, B, training = dense(A), dense(B), dense(training)
    holders = (training > 0).sum(axis=0)
    idf = np.log(len(training) / (1 + holders)) * (holders > 0)
    return cosine(np.log1p(A) * idf, np.log1p(B) * idf)


def as_array(X):
    if sparse.issparse(X):
        return dense(X)
    return np.array(X, object) if isinstance(X, list) else np.asarray(X)


def evaluate(k, A, B=None, training=None):
    """The matrix of a kernel tree. Columns must be given by position."""
    A = as_array(A)
    B = A if B is None else as_array(B)
    training = B if training is None else as_array(training)
    name = type(k).__name__

    def part(kernel, left=A, right=B):
        return evaluate(kernel, left, right, training)

    if name in ON_VECTORS:
        return ON_VECTORS[name](k, dense(A), dense(B))
    if name in ON_STRINGS:
        letters = "".join(training.ravel())
        return by_features(lambda s: ON_STRINGS[name](k, s, letters), A, B)
    if name == "_Columns":
        return evaluate(k.kernel, *(X[:, k.columns].reshape(len(X), -1) for X in (A, B, training)))
    if name == "_Normalized":
        squares = (part(k.kernel, X, X).diagonal() for X in (A, B))
        return ratio(part(k.kernel), np.sqrt(np.outer(*squares)))
    return {
        "TfidfCosine": lambda: tfidf(A, B, training),
        "Function": lambda: k.f(A, B),
        "_OnContainers": lambda: k.f(A, B),
        "Pairwise": lambda: np.array([[k.f(a, b) for b in B] for a in A], float),
        "_Sum": lambda: part(k.k1) + part(k.k2),
        "_Product": lambda: part(k.k1) * part(k.k2),
        "_Scaled": lambda: k.factor * part(k.kernel),
        "_Shifted": lambda: k.offset + part(k.kernel),
        "_Power": lambda: part(k.kernel) ** k.exponent,
        "_Exp": lambda: np.exp(part(k.kernel)),
    }[name]()
