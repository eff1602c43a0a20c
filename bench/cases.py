"""What is measured: real data sets from a folder, or generated stand-ins where there is none."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.preprocessing import minmax_scale, normalize, scale

from fastsvm.kernels import RBF, Polynomial

TEST_ROWS = 4000
FASHION = Path("/usr/share/datasets/fashion-mnist")  # from Debian's dataset-fashion-mnist

SCALINGS: dict[str, Callable[[Any], Any]] = {
    "none": lambda X: X,
    "standard": scale,
    "unit": minmax_scale,
    "pixels": lambda X: X / 255,
    "tfidf": lambda X: TfidfTransformer(sublinear_tf=True).fit_transform(X),
}


@dataclass(frozen=True)
class Case:
    source: str
    rows: int
    scaling: str
    params: dict[str, Any]
    positive: tuple[int, ...] = ()  # classes merged against the rest; none keeps the labels
    estimator: str = "SVC"
    peer_params: dict[str, Any] = field(default_factory=dict)  # in place of ours
    test_rows: int = TEST_ROWS


class Split(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any


def _svc(source: str, rows: int, scaling: str, C: float, gamma: float, positive: Any = ()) -> Case:
    return Case(source, rows, scaling, {"C": C, "gamma": gamma}, tuple(positive))


def _svr(source: str, rows: int, gamma: float) -> Case:
    return Case(source, rows, "standard", {"C": 10, "gamma": gamma, "epsilon": 0.1}, (), "SVR")


def _rbf_plus_quadratic(A: Any, B: Any, gamma: float) -> Any:
    values, quadratic = rbf_kernel(A, B, gamma), polynomial_kernel(A, B, degree=2, gamma=1)
    quadratic *= 0.5
    values += quadratic
    return values


def _composed(source: str, rows: int, C: float, gamma: float) -> Case:
    """Peers get the same kernel as a callable."""
    ours = {"C": C, "kernel": RBF(gamma) + 0.5 * Polynomial(degree=2)}
    theirs = {"kernel": partial(_rbf_plus_quadratic, gamma=gamma)}
    return Case(source, rows, "standard", ours, peer_params=theirs)


REAL = {
    "spambase": _svc("spambase", 3600, "standard", 10, 1 / 57),
    "magic": _svc("magic04", 15000, "standard", 10, 0.1),
    "magic-large-c": _svc("magic04", 15000, "standard", 1000, 0.1),
    "letter-binary": _svc("letter", 16000, "standard", 10, 0.125, range(13)),
    "letter": _svc("letter", 16000, "standard", 10, 0.125),
    "shuttle": _svc("shuttle", 39500, "standard", 10, 1 / 9),
    "ijcnn1": _svc("ijcnn1", 45000, "none", 32, 2),
    "cod-rna": _svc("cod_rna", 50000, "standard", 10, 0.125),
    "covtype-50k": _svc("covtype", 50000, "unit", 32, 32),
    "usps": _svc("usps", 6000, "none", 10, 1 / 128),
    "fashion-binary": _svc("fashion", 15000, "pixels", 10, 0.01, (0, 2, 3, 5, 7)),
    "fashion": _svc("fashion", 15000, "pixels", 10, 0.01),
    "a9a": _svc("a9a", 28000, "none", 1, 0.05),
    "w8a": _svc("w8a", 45000, "none", 10, 0.05),
    "news20": _svc("news20", 9000, "tfidf", 4, 0.5, range(11)),
    "magic-linear": Case("magic04", 15000, "standard", {"kernel": "linear", "C": 1}),
    "a9a-linear": Case("a9a", 28000, "none", {"kernel": "linear", "C": 1}),
    "magic-composed": _composed("magic04", 15000, 10, 0.1),
    "magic-composed-c1": _composed("magic04", 15000, 1, 1),
    "cadata": _svr("cadata", 16000, 0.125),
    "abalone": _svr("abalone", 3300, 0.1),
    "shuttle-one-class": Case(
        "shuttle", 39500, "standard", {"nu": 0.1, "gamma": 1 / 9}, estimator="OneClassSVM"
    ),
}


def _clusters(rows: int, features: int, classes: int) -> tuple[Any, Any]:
    X, y = make_classification(
        rows,
        features,
        n_informative=min(features - 2, 24),
        n_classes=classes,
        n_clusters_per_class=4,
        random_state=0,
    )
    return X, y


def _documents(rows: int, words: int = 50_000, length: int = 120) -> tuple[Any, Any]:
    """Word counts that follow Zipf's law; one class swaps a few words for their neighbours."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    ranks = (words ** rng.random((rows, length))).astype(np.int32) - 1
    ranks |= (rng.random(ranks.shape) < 0.15 * y[:, None]).astype(np.int32)
    where = np.repeat(np.arange(rows, dtype=np.int32), length), ranks.ravel()
    return sparse.csr_matrix((np.ones(ranks.size), where), shape=(rows, words)), y


def _corpus(rows: int, words: int = 200_000, topics: int = 20) -> tuple[Any, Any]:
    """Word counts of texts of all lengths. Most words are common to all and follow Zipf's law; the
    rest come from a text's topic or a second one. One label in thirty is drawn at random."""
    rng = np.random.default_rng(0)
    sizes = np.arange(3, topics + 3) ** -0.5
    topic, second = rng.choice(topics, (2, rows), p=sizes / sizes.sum())
    jargons = (100 * (words / 100) ** rng.random((topics, 4000))).astype(np.int32)
    lengths = np.ceil(rng.lognormal(4, 0.8, rows)).astype(np.int32)
    text = np.repeat(np.arange(rows, dtype=np.int32), lengths)
    ranks = (words ** rng.random(len(text))).astype(np.int32) - 1
    focus, draws = rng.beta(4, 10, rows).astype(np.float32), rng.random(len(text), np.float32)
    for source, share in (topic, 1), (second, 0.25):
        own = np.flatnonzero(draws < share * focus[text])
        places = (jargons.shape[1] ** rng.random(len(own)) ** 0.7).astype(np.int32) - 1
        ranks[own] = jargons[source[text[own]], places]
    counts = sparse.csr_matrix((np.ones(len(text), np.float32), (text, ranks)), (rows, words))
    return counts, np.where(rng.random(rows) < 1 / 30, rng.permutation(topic), topic)


def _islands(rows: int, features: int, classes: int, spread: float) -> tuple[Any, Any]:
    """Unit Gaussians, whose centres are about `spread` apart."""
    rng = np.random.default_rng(0)
    y, centres = rng.integers(classes, size=rows), rng.normal(size=(classes, features))
    centres *= spread / np.linalg.norm(centres[0] - centres[1])
    return centres[y] + rng.normal(size=(rows, features)), y


def _images(rows: int, pixels: int = 784, classes: int = 10) -> tuple[Any, Any]:
    """Classes that overlap in a few dozen directions, spread over many columns, with noise."""
    rng, (X, y) = np.random.default_rng(0), _islands(rows, 40, classes, 4.5)
    X = X @ rng.normal(size=(40, pixels)) / 40**0.5
    return X + 0.5 * rng.standard_normal(X.shape, np.float32), y


def _embeddings(rows: int, width: int = 768, topics: int = 40) -> tuple[Any, Any]:
    """Unit rows like sentence embeddings: a shared mean, a decaying spectrum, and topics that
    overlap. Every other topic is in the same class."""
    rng = np.random.default_rng(0)
    topic, spectrum = rng.integers(topics, size=rows), np.arange(4, width + 4) ** -0.5
    X = (0.3 * rng.normal(size=(topics, width))[topic] + rng.normal(size=(rows, width))) * spectrum
    X += 0.7 * rng.normal(size=width) * spectrum
    X = X @ np.linalg.qr(rng.normal(size=(width, width))).Q
    return normalize(X).astype(np.float32), topic % 2


def _overlapping(rows: int, features: int, informative: int, redundant: int) -> tuple[Any, Any]:
    """Two classes that overlap, with a twentieth of the labels wrong."""
    X, y = make_classification(
        rows,
        features,
        n_informative=informative,
        n_redundant=redundant,
        flip_y=0.1,
        class_sep=0.7,
        random_state=0,
    )
    return X, y


def _land(rows: int) -> tuple[Any, Any]:
    """Points spread evenly over the unit sphere, and whether NOAA's GLOBE has land there."""
    if not find_spec("global_land_mask"):
        raise FileNotFoundError("it needs global-land-mask")
    X = normalize(np.random.default_rng(0).normal(size=(rows, 3)))
    latitudes, longitudes = np.degrees([np.arcsin(X[:, 2]), np.arctan2(X[:, 1], X[:, 0])])
    return X, import_module("global_land_mask.globe").is_land(latitudes, longitudes)


GENERATORS: dict[str, Callable[[int], tuple[Any, Any]]] = {
    "narrow": lambda rows: _clusters(rows, 12, 2),
    "wide": lambda rows: _clusters(rows, 400, 2),
    "classes": lambda rows: _clusters(rows, 20, 10),
    "documents": _documents,
    "vocabulary": partial(_documents, words=1_000_000),
    "corpus": _corpus,
    "two islands": lambda rows: _islands(rows, 8, 2, 9),
    "many islands": lambda rows: _islands(rows, 20, 100, 9),
    "noisy": lambda rows: _islands(rows, 18, 2, 1.7),  # the best rule gets a fifth wrong
    "overlapping 8": partial(_overlapping, features=8, informative=6, redundant=2),
    "overlapping 18": partial(_overlapping, features=18, informative=8, redundant=6),
    "land": _land,
    "images": _images,
    "embeddings": _embeddings,
}
GENERATED = {
    "generated-narrow": _svc("narrow", 20000, "standard", 10, 1 / 12),
    "generated-wide": _svc("wide", 6000, "standard", 10, 1 / 400),
    "generated-classes": _svc("classes", 12000, "standard", 10, 1 / 20),
    "generated-composed": _composed("narrow", 8000, 1, 1 / 12),
    "generated-documents": _svc("documents", 5000, "tfidf", 4, 0.5),
    "embeddings": _svc("embeddings", 12000, "none", 4, 1),
}
# Run only by name.
LARGE = {
    "magic-c-1e4": _svc("magic04", 15000, "standard", 1e4, 0.1),
    "magic-c-32768": _svc("magic04", 15000, "standard", 2**15, 0.1),
    "magic-c-1e6": _svc("magic04", 15000, "standard", 1e6, 0.1),
    "magic-hard-margin": _svc("magic04", 15000, "standard", np.inf, 0.1),
    "magic-small-nu": Case("magic04", 10000, "standard", {"nu": 0.1}, estimator="NuSVC"),
    "covtype-20k": replace(REAL["covtype-50k"], rows=20_000),
    "covtype-200k": replace(REAL["covtype-50k"], rows=200_000),
    "fashion-60k": replace(REAL["fashion"], rows=60_000),
    "hundred-classes": _svc("many islands", 20_000, "standard", 1, 1 / 20),
    "million-rows": _svc("two islands", 1_000_000, "standard", 1, 1 / 8),
    "million-columns": _svc("vocabulary", 10_000, "tfidf", 4, 0.5),
    "covtype-full": replace(REAL["covtype-50k"], rows=522_910, test_rows=58_102),
    "covtype-regression": Case("covtype", 100_000, "unit", {"gamma": 32}, estimator="SVR"),
    "covtype-one-class": Case(
        "covtype", 200_000, "unit", {"gamma": 32, "nu": 0.1}, estimator="OneClassSVM"
    ),
    # The generator's clusters depend on its number of rows, so none are added for a test.
    "overlapping-8": Case("overlapping 8", 200_000, "standard", {}, test_rows=0),
    "overlapping-18": Case("overlapping 18", 200_000, "standard", {}, test_rows=0),
    "overlapping-regression": Case("overlapping 8", 100_000, "standard", {}, estimator="SVR"),
    "overlapping-one-class": Case(
        "overlapping 8", 200_000, "standard", {}, estimator="OneClassSVM"
    ),
    "land": Case("land", 5_000_000, "none", {"C": 10, "gamma": 1000}, test_rows=50_000),
    "million-noisy": _svc("noisy", 1_000_000, "standard", 1, 1 / 18),
    "images-60k": _svc("images", 60_000, "none", 10, 1 / 1600),
    # With so small a C, nearly every row is a support vector.
    "images-predict": replace(_svc("images", 20_000, "none", 0.01, 1 / 1600), test_rows=100_000),
}
CASES = REAL | GENERATED | LARGE


def _read(source: str, folder: Path) -> tuple[Any, Any]:
    if source == "fashion":
        with gzip.open(FASHION / "train-images-idx3-ubyte.gz") as images:
            X = np.frombuffer(images.read()[16:], np.uint8).reshape(-1, 28 * 28)
        with gzip.open(FASHION / "train-labels-idx1-ubyte.gz") as labels:
            return X, np.frombuffer(labels.read()[8:], np.uint8)
    with np.load(folder / f"{source}.npz") as arrays:
        if "X" in arrays:
            return arrays["X"], arrays["y"]
        indices, starts = (arrays[name].astype(np.int32) for name in ("X_indices", "X_indptr"))
        shape = tuple(arrays["X_shape"])
        return sparse.csr_matrix((arrays["X_data"], indices, starts), shape), arrays["y"]


def load(name: str, folder: Path | None, rows: int | None = None) -> Split:
    return split_of(CASES[name], folder, rows)


def split_of(case: Case, folder: Path | None, rows: int | None = None) -> Split:
    """Shuffled, scaled float64 rows. Scaling sees the test rows, as cases time and don't score."""
    test_rows = TEST_ROWS if rows else case.test_rows
    rows = rows or case.rows
    if case.source in GENERATORS:
        X, y = GENERATORS[case.source](rows + test_rows)
    elif folder is None:
        raise FileNotFoundError("it needs --data")
    else:
        X, y = _read(case.source, folder)
    chosen = np.random.default_rng(0).permutation(len(y))[: rows + test_rows]
    X, y = SCALINGS[case.scaling](X[chosen].astype(np.float64)), y[chosen]
    if case.positive:
        y = np.where(np.isin(y, case.positive), 1, -1)
    if case.estimator.endswith("SVR"):
        y = scale(y.astype(np.float64))
    if isinstance(X, sparse.csr_matrix):
        X.sort_indices()
    test = slice(rows, None) if len(y) > rows else slice(TEST_ROWS)  # or training rows again
    return Split(X[:rows], y[:rows], X[test], y[test])
