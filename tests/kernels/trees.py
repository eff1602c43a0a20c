"""Hypothesis strategies for kernel trees, with rows that suit them."""

from dataclasses import dataclass, field

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st
from scipy import sparse

from fastsvm import kernels as K
from tests.kernels.formulas import evaluate

GAMMAS = st.sampled_from([0.03, 0.5, 2.0])


def shifted_products(X, Y):
    products = X @ Y.T
    return (products.toarray() if sparse.issparse(products) else products) + 1


def gaussian(width, dimensions, seed):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(width, width)) / width**0.5
    cov = factors @ factors.T + 0.3 * np.eye(width)
    return K.Gaussian([cov[0, 0], np.diag(cov), cov][dimensions])


def vector_leaves(width, non_negative):
    histograms = [
        st.builds(K.ChiSquared, GAMMAS),
        st.builds(K.Intersection),
        st.builds(K.TfidfCosine),
    ]
    return st.one_of(
        st.builds(K.RBF, GAMMAS),
        st.builds(K.Linear),
        st.builds(
            K.Polynomial, st.integers(0, 4), gamma=GAMMAS, coef0=st.sampled_from([1, 0, 0.4, -0.5])
        ),
        st.builds(K.RBF, sigma=GAMMAS.map(np.sqrt)),
        st.builds(gaussian, st.just(width), st.integers(0, 2), st.integers(0, 9)),
        st.builds(K.Sigmoid, GAMMAS, coef0=st.sampled_from([0, -0.3, 1])),
        st.builds(K.Cosine),
        st.builds(K.Laplacian, GAMMAS.map(lambda gamma: gamma / width**0.5)),
        st.builds(
            K.Matern,
            st.sampled_from([0.5, 1.5, 2.5, np.inf]),
            length_scale=st.sampled_from([0.5, 3, np.linspace(1, 2, width)]),
        ),
        st.builds(K.Tanimoto),
        st.builds(K.Function, st.just(shifted_products), is_mercer=st.sampled_from([True, None])),
        *histograms * non_negative,
    )


def string_leaves(equal_lengths):
    return st.one_of(
        st.builds(K.Spectrum, st.integers(1, 4)),
        st.builds(
            K.Mismatch,
            st.integers(1, 3),
            m=st.integers(0, 2),
            alphabet=st.sampled_from([None, "ab"]),
        ),
        st.builds(K.Subsequence, st.integers(1, 3), decay=st.sampled_from([0.2, 0.7, 1])),
        *[st.builds(K.WeightedDegree, st.integers(1, 9))] * equal_lengths,
    )


@st.composite
def trees(draw, leaves, width, depth):
    """`leaves` gives a strategy for a number of columns, which is None for strings."""
    forms = ["leaf", "sum", "product", "scale", "shift", "power", "exp", "normalize", "on"]
    form = draw(st.sampled_from(forms[1:3] + forms[: 9 if width else 8])) if depth else "leaf"
    if form == "leaf":
        return draw(leaves(width))
    if form == "on":
        columns = draw(st.lists(st.integers(-width, width - 1), min_size=1, max_size=6))
        return draw(trees(leaves, len(columns), depth - 1)).on(columns)
    first = draw(part := trees(leaves, width, depth - 1))
    if form in ("sum", "product"):
        return first + draw(part) if form == "sum" else first * draw(part)
    if form in ("scale", "shift"):
        number = draw(st.sampled_from([0.5, 3, 0, 1e-3]))
        return number * first if form == "scale" else first + number
    if form == "power":
        return first ** draw(st.integers(0, 3))
    if form == "exp":
        return K.exp(0.25 * first)
    return K.normalize(first) if first.is_mercer else first


@dataclass
class Sample:
    kernel: object
    X: object = field(repr=False)
    others: object = field(repr=False)
    gram: np.ndarray = field(repr=False)
    cross: np.ndarray = field(repr=False)  # the others against X
    recipe: dict


def _sample(kernel, X, others, recipe):
    with np.errstate(all="ignore"):
        gram, cross = evaluate(kernel, X), evaluate(kernel, others, X)
    assume(np.abs(gram).max() < 1e6 and np.abs(evaluate(kernel, others, None, X)).max() < 1e6)
    return Sample(kernel, X, others, gram, cross, recipe)


@st.composite
def vector_samples(draw):
    recipe = {
        "rows": draw(st.sampled_from([7, 30, 49, 70, 210])),
        "width": draw(st.sampled_from([1, 3, 20, 131])),
        "density": draw(st.sampled_from([1, 1, 0.6, 0.12])),
        "non_negative": draw(st.booleans()),
        "sparse": draw(st.booleans()),
        "seed": draw(st.integers(0, 2**31)),
    }
    rows, width, density, non_negative, as_sparse, seed = recipe.values()
    rng = np.random.default_rng(seed)
    X = rng.normal(0.5, size=(rows + 19, width)) / (2 * width * density) ** 0.5
    X = (np.abs(X) / width**0.25 if non_negative else X) * (rng.random(X.shape) < density)
    X[1], X[-1], X[2] = X[0], X[0], 0
    X = sparse.csr_array(X) if as_sparse else X
    kernel = draw(trees(lambda n: vector_leaves(n, non_negative), width, draw(st.integers(0, 3))))
    with np.errstate(all="ignore"):
        return _sample(kernel, X[:rows], X[rows:], recipe)


@st.composite
def string_samples(draw):
    recipe = {
        "rows": draw(st.sampled_from([6, 20, 67])),
        "equal_lengths": draw(st.booleans()),
        "seed": draw(st.integers(0, 2**31)),
    }
    rows, equal_lengths, seed = recipe.values()
    rng = np.random.default_rng(seed)

    def strings(count, letters):
        lengths = np.full(count, 6) if equal_lengths else rng.integers(9, size=count)
        return ["".join(letters[i] for i in rng.integers(len(letters), size=n)) for n in lengths]

    kernel = draw(trees(lambda _: string_leaves(equal_lengths), None, draw(st.integers(0, 2))))
    with np.errstate(all="ignore"):
        return _sample(kernel, strings(rows, "aab\0🐍"), strings(9, "aab\0🐍é\ud800"), recipe)


samples = st.one_of(vector_samples(), vector_samples(), string_samples())
