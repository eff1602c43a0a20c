"""Random problems. Each depends on the seed and its own index alone."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

import fastsvm
from tests.differential.kernels import Kernel, draw_kernel

MACHINES = ["SVC"] * 4 + ["NuSVC", "SVR", "NuSVR", "OneClassSVM", "SVDD"] * 2
LARGE_SHARE = 0.04  # have enough rows for the outer loop and shrinking
HUGE_SHARE = 0.002  # and for the start from a sample


@dataclass
class Problem:
    machine: str
    params: dict
    kernel: Kernel
    X: np.ndarray
    y: np.ndarray
    sample_weight: np.ndarray | None
    weights: np.ndarray  # times the class weights
    is_sparse: bool
    traits: list

    @property
    def formulation(self):
        many = self.machine.endswith("SVC") and self.y.max() > 1
        return self.machine + ", multi-class" * bool(many)

    @property
    def given(self):
        return sparse.csr_array(self.X) if self.is_sparse else self.X

    def gram(self, dtype):
        X = self.X.astype(dtype)
        return X if self.kernel.name == "precomputed" else self.kernel.formula(X)

    def fit(self):
        model = getattr(fastsvm, self.machine)(**self.params, **self.kernel.params)
        return model.fit(self.given, self.y, sample_weight=self.sample_weight)

    def __str__(self):
        params = self.params | self.kernel.params | {"kernel": self.kernel.name}
        words = (f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in params.items())
        return f"{self.machine}({', '.join(words)}) on {self.X.shape}, {', '.join(self.traits)}"


def decades(rng, low, high):
    return float(10 ** rng.uniform(low, high))


def draw_rows(rng, count, traits):
    """Rows of about unit size, and a noisy function of them."""
    width = int(rng.choice([1, 2, 3, 5, 8, 17, 40, 130][: 8 if count <= 300 else 6]))
    X = rng.normal(size=(count, width))
    kind = str(rng.choice(["normal"] * 3 + ["thin", "thin", "whole", "heavy", "collinear"]))
    if kind == "thin":
        X *= rng.random(X.shape) < rng.choice([0.05, 0.3])
    elif kind == "whole":
        X = X.round()
    elif kind == "heavy":
        X = rng.standard_t(2, X.shape)
    elif kind == "collinear":
        X = X[:, :1] * rng.normal(size=width) + decades(rng, -8, -1) * X
    traits.append(kind)
    if rng.random() < 0.2:
        X = X[rng.integers(max(2, count // rng.choice([2, 10])), size=count)]
        traits.append("duplicates")
    along = X @ rng.normal(size=width)
    signal = [along, np.linalg.norm(X[:, :3], axis=1), np.sin(2 * X[:, 0]) + X[:, -1]]
    signal = signal[rng.integers(3)]
    noise = rng.choice([0, 0.05, 0.3, 1, 10]) * rng.normal(size=count)
    return X, signal / (signal.std() or 1) + noise


def distort(rng, values, what, traits):
    if rng.random() < 0.2:
        values = values + (offset := decades(rng, 0, 6)) * rng.normal(size=values.shape[1:])
        traits.append(f"{what} + {offset:.1g}")
    if values.ndim == 2 and rng.random() < 0.15:
        values = values * 10 ** rng.uniform(-3, 3, values.shape[1])
        traits.append("uneven columns")
    if rng.random() < 0.4:
        values = values * (scale := decades(rng, -6, 6))
        traits.append(f"{what} * {scale:.1g}")
    return values


def draw_labels(rng, signal):
    classes = min(len(signal), rng.choice([2, 2, 2, 3, 4, 6]))
    shares = rng.dirichlet(np.full(classes, rng.choice([1, 20])))
    counts = 1 + rng.multinomial(len(signal) - classes, shares)
    return np.repeat(rng.permutation(classes), counts)[signal.argsort().argsort()]


def draw_sample_weight(rng, count, traits):
    if rng.random() < 0.55:
        return None
    kind = rng.choice(["whole", "mild", "wild"])
    weights = rng.lognormal(0, 3 if kind == "wild" else 0.5, count)
    weights = np.ceil(weights) if kind == "whole" else weights * rng.choice([1, 1, 1e-3, 1e3])
    weights[1:] *= rng.random(count - 1) >= rng.choice([0, 0.1, 0.5])
    traits.append(f"{kind} weights")
    return weights


def draw_class_weight(rng, y, weights):
    """The parameter, and what it means for each class."""
    totals, kind = np.bincount(y, weights), rng.random()
    if kind < 0.6:
        return None, np.ones(len(totals))
    if kind < 0.75:
        each = totals.sum() / np.count_nonzero(totals)
        return "balanced", each / np.where(totals > 0, totals, each)
    factors = 10 ** rng.uniform(-2, 2, len(totals)).round(1)
    factors[0] *= len(totals) == 2 or rng.random() < 0.7
    return dict(enumerate(factors.tolist())), factors


def draw_parameters(rng, machine, y, weights, is_convex):
    params = {"tol": float(rng.choice([1e-1, 1e-2, 1e-3, 1e-3, 1e-3, 1e-4, 1e-6, 1e-8]))}
    if rng.random() < 0.15:
        params["shrinking"] = False
    if rng.random() < 0.15:
        params["cache_size"] = decades(rng, -3, 1)
    if machine in ("SVC", "SVR", "NuSVR"):
        params["C"] = decades(rng, -5, 6) if rng.random() < 0.4 else decades(rng, -1, 2)
    if machine == "SVC" and is_convex and rng.random() < 0.04:
        params["C"] = np.inf
    if machine == "SVR":
        params["epsilon"] = float(y.std() * decades(rng, -4, 0.5) * (rng.random() < 0.9))
    if machine not in ("SVC", "SVR"):
        params["nu"] = float(
            rng.choice([decades(rng, -4, 0), rng.random(), 1], p=[0.3, 0.67, 0.03])
        )
    if machine == "NuSVC" and rng.random() < 0.95:  # the rest may be infeasible
        totals = np.bincount(y, weights)
        lightest = totals[totals > 0].min(initial=totals.max()) or 1
        params["nu"] *= float(2 * lightest / (lightest + max(lightest, totals.max())))
    return params


def draw_problem(seed, index):
    rng, traits = np.random.default_rng([seed, index]), []
    machine, size = str(rng.choice(MACHINES)), rng.random()
    fewest, most = (6000, 7000) if size < HUGE_SHARE else (500, 3200)
    fewest, most = (fewest, most) if size < LARGE_SHARE else (5, 300)
    count = round(decades(rng, np.log10(fewest), np.log10(most)))
    X, y = draw_rows(rng, count, traits)
    X = distort(rng, X, "X", traits)
    kernel = draw_kernel(rng, X)
    if kernel.name == "precomputed":
        X = kernel.formula(X)
    is_sparse = kernel.name not in ("precomputed", "function") and rng.random() < 0.3
    traits += ["CSR"] * is_sparse
    sample_weight = draw_sample_weight(rng, count, traits)
    weights, params = np.ones(count) if sample_weight is None else sample_weight, {}
    if machine.endswith("SVC"):
        y = draw_labels(rng, y)
        params["class_weight"], factors = draw_class_weight(rng, y, weights)
        weights = weights * factors[y]
    elif machine.endswith("SVR"):
        y = distort(rng, y, "y", traits)
    params |= draw_parameters(rng, machine, y, weights, kernel.is_convex)
    return Problem(machine, params, kernel, X, y, sample_weight, weights, is_sparse, traits)
