"""One of LIBSVM's models as a plain value, which predicts without scikit-learn or SciPy."""

from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.evaluation import NewRows, Packed, pack, pair_values, probabilities, winners
from fastsvm._core.model import Model
from fastsvm._core.programs.graph import Node, polynomial
from fastsvm._core.programs.program import Program, Source
from fastsvm._native import Card, Floats, Operation

# In the order of LIBSVM's -s and -t. A kernel has a name in Python, and parameters.
KINDS = "c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"
CLASSIFIERS, REGRESSORS = KINDS[:2], KINDS[3:]
KERNELS = {
    "linear": ("linear", ()),
    "polynomial": ("poly", ("degree", "gamma", "coef0")),
    "rbf": ("rbf", ("gamma",)),
    "sigmoid": ("sigmoid", ("gamma", "coef0")),
    "precomputed": ("precomputed", ()),
}
MOST_INTEGER, DENSITY_MARKS = 2**31 - 1, 10
TOL = 1e-3  # of a model that was read


class PlainKernel(NamedTuple):
    name: str  # one of KERNELS
    gamma: float = 0.0
    coef0: float = 0.0
    degree: int = 3

    @property
    def is_precomputed(self) -> bool:
        return self.name == "precomputed"

    @property
    def parameters(self) -> dict[str, Any]:
        """Those that it uses."""
        return {word: getattr(self, word) for word in KERNELS[self.name][1]}

    def program(self, rows: Any, threads: int, device: Card | None) -> Program:
        name, gamma, coef0, degree = self
        product = Node(Operation.PRODUCT, input=0)
        root = {
            "linear": product,
            "polynomial": polynomial(product, gamma, coef0, degree),
            "rbf": Node(Operation.RBF, Node(Operation.DISTANCE, input=0), a=gamma),
            "sigmoid": Node(Operation.TANH, product, a=gamma, b=coef0),
            "precomputed": Node(Operation.PRECOMPUTED, input=0),
        }[name]
        indefinite = name == "sigmoid" or (name == "polynomial" and coef0 < 0 and degree > 0)
        return Program(root, [Source()], rows, threads, device, indefinite=indefinite)


class PlainSVM(NamedTuple):
    kind: str  # one of KINDS
    kernel: PlainKernel
    model: Model
    vectors: Any  # an array or any kind of CSR; None under a precomputed kernel
    classes: Any = None  # a classifier's sorted labels
    has_probabilities: bool = False

    def packed(self, width: int, device: Card | None) -> Packed:
        """For rows of this width, which must be at least that of its `Csr` vectors."""
        vectors = np.empty((0, width)) if self.vectors is None else self.vectors.with_width(width)
        return pack(self.model, self.kernel.program(vectors, 1, device))

    def predict(self, rows: NewRows, on_edge: int = -1) -> Floats:
        """A row on the edge of one class is an outlier, unless the fit has proven the edge."""
        if self.classes is not None:
            return np.asarray(self.classes[winners(self.model, rows)], float)
        values = pair_values(self.model, rows).ravel()
        return np.where(values, np.sign(values), on_edge) if self.kind == "one_class" else values

    def likeliest(self, rows: NewRows) -> tuple[Floats, Floats]:
        """A classifier's labels by their probabilities; and those, in the model's own order."""
        order = self.model.class_order
        found = probabilities(self.model, rows)[:, order]
        return np.asarray(self.classes[order][found.argmax(axis=1)], float), found


def of_one_class(kind: str, kernel: PlainKernel, label: int, vectors: Any) -> PlainSVM:
    """What LIBSVM trains on rows of one class, which an estimator refuses.

    It has no vectors, and one positive intercept, which votes for that class against nothing.
    """
    model = Model(np.empty(0, int), np.zeros(1, int), np.empty((1, 0)), np.ones(1), TOL)
    vectors = None if kernel.is_precomputed else vectors[:0]
    return PlainSVM(kind, kernel, model, vectors, np.array([label], np.int64))
