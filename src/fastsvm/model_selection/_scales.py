"""The scales of a kernel and of its values, measured on a sample of a machine's rows."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.gaussian_process import kernels as processes
from sklearn.utils import indexable

from fastsvm import kernels
from fastsvm._core.programs.space import is_constant
from fastsvm._frames import names_of
from fastsvm._machines.ridge import Ridge
from fastsvm._native import Floats, variance
from fastsvm._sparse import far_centre, less, without_empty_columns
from fastsvm._targets import check_sample_weight
from fastsvm._validation import check_matrix
from fastsvm.kernels import _algebra, _resolve
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._columns import _Columns
from fastsvm.model_selection._trials import take
from fastsvm.model_selection._wrappers import FitArguments, kernel_of

_SAMPLE = 256  # rows, whose 32,640 pairs give a median to a few per cent
_BITS = 20  # of a scale that are kept, so that the rounding of its sums moves no grid
_EPSILON = np.finfo(float).eps
_TINY = 1e-130  # smaller values can vary, and yet have a variance that underflows
_GAP = 1e3  # between eigenvalues, where a matrix's rank ends; a smooth kernel's fall more gently
_RADIAL = kernels.RBF | kernels.Laplacian | kernels.ChiSquared | kernels.Matern | kernels.Gaussian
_NAMED = {"rbf": kernels.RBF, "laplacian": kernels.Laplacian, "chi2": kernels.ChiSquared}
# Where these are added to or exponentiated, their units change the kernel's shape.
_WITH_UNITS = kernels.Linear | kernels.Intersection
_MIXING = _algebra._Sum | _algebra._Shifted | _algebra._Exp


class Knob(NamedTuple):
    """A parameter whose steps are powers of four in what it controls."""

    name: str
    centre: Any
    power: float = 1.0

    def at(self, step: float) -> Any:
        if not (step and self.power):
            return self.centre
        with np.errstate(over="ignore"):
            return (np.asarray(self.centre, float) * 4.0 ** (step * self.power)).tolist()


def rounded(scale: float) -> float:
    """To `_BITS` bits. A scale of 0, as of rows that are all alike, becomes 1."""
    fraction, exponent = np.frexp(np.clip(scale, 1e-303, 1e303) if scale > 0 else 1.0)
    return float(np.ldexp(np.round(fraction * 2**_BITS), exponent - _BITS))


def typical(sizes: Floats) -> float:
    """The median of those above 0, which neither outliers nor ties sway."""
    return rounded(float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 0)


def sample_of(machine: Any, problem: FitArguments) -> Any:
    """Some of the rows that have any weight, in the container that the machine gets."""
    (X,), probe = indexable(problem.X), clone(machine)
    probe._check_parameters()
    rows = probe._check_training_rows(X)
    kept = np.flatnonzero(check_sample_weight(problem.weights, rows.shape[0]))
    if len(kept) > _SAMPLE:
        kept = np.sort(np.random.default_rng(0).choice(kept, _SAMPLE, replace=False))
    if _resolve.is_precomputed(kernel := kernel_of(machine)):
        return rows[np.ix_(kept, kept)]
    if _resolve.form_of(kernel) != "vectors":
        return take(X, kept)
    sample: Any = check_matrix(rows[kept], "X")
    varies = variance(sample, np.ones(len(kept)), 1) or abs(sample).max() < _TINY
    return sample if varies else sample[:1]  # as they differ by rounding alone


def _rate(kernel: Kernel, sample: Any) -> float:
    """The r for which a radial kernel is exp(-r) at the rows' typical distance."""
    program = kernel._bind(sample, None)[0]
    assert program.root.first
    distances = -2 * program.with_root(program.root.first).matrix()
    return program.root.a * typical(distances)


def _width(leaf: Any, columns: list[Any], sample: Any) -> tuple[str, Any, float]:
    """A radial kernel's parameter, its value for a rate of 1, and its power of the rate."""
    name, power = "gamma", 1.0
    if isinstance(leaf, kernels.Matern):
        name, power = "length_scale", -0.5
    elif isinstance(leaf, kernels.Gaussian):
        name, power = "cov", -1.0
    elif getattr(leaf, "sigma", None) is not None:
        name, power = "sigma", -0.5
    # A scale for each feature keeps its proportions.
    shape = np.asarray(given, float) if np.ndim(given := getattr(leaf, name)) else np.float64(1)
    rate = _rate(_on(clone(leaf).set_params(**{name: shape}), columns), sample)
    return name, (shape / rate**power).tolist(), power


def _on(kernel: Kernel, columns: list[Any]) -> Kernel:
    return reduce(Kernel.on, reversed(columns), kernel)


def _product_knob(name: str, kernel: Any, is_polynomial: bool, squares: Floats) -> Knob:
    """Without a constant, a polynomial's gamma only scales it, which C does already."""
    unit = 1 / typical(squares)
    if is_polynomial and not kernel.coef0:
        return Knob(name, unit, 0)
    return Knob(name, unit * (abs(kernel.coef0) if is_polynomial else 1) / 4, 0.5)


def _length_knobs(kernel: Any, path: str, columns: list[Any], sample: Any) -> Iterator[Knob]:
    """The length scales of a Gaussian process's kernel. A periodic one's has no unit to follow."""
    params = kernel.get_params()
    parts = {f"{path}__{name}": part for name, part in params.items()} | {path: kernel}
    for name, part in parts.items():
        if isinstance(part, processes.RBF | processes.RationalQuadratic):
            twin = kernels.Matern(np.inf, length_scale=part.length_scale)
            yield Knob(f"{name}__length_scale", *_width(twin, columns, sample)[1:])


def _knobs(kernel: Any, path: str, columns: list[Any], mixed: bool, sample: Any) -> Iterator[Knob]:
    if isinstance(kernel, _RADIAL):
        name, centre, power = _width(kernel, columns, sample)
        yield Knob(f"{path}__{name}", centre, power)
    elif isinstance(kernel, kernels.Polynomial | kernels.Sigmoid):
        squares = _on(kernels.Linear(), columns).diag(sample)
        is_polynomial = isinstance(kernel, kernels.Polynomial)
        yield _product_knob(f"{path}__gamma", kernel, is_polynomial, squares)
    elif isinstance(kernel, kernels.Function) and isinstance(kernel.f, processes.Kernel):
        yield from _length_knobs(kernel.f, f"{path}__f", columns, sample)
    elif mixed and isinstance(kernel, _WITH_UNITS):
        yield Knob(path, 1 / typical(_on(kernel, columns).diag(sample)) * kernel, 0)
    elif mixed and isinstance(kernel, _algebra._Scaled) and isinstance(kernel.kernel, _WITH_UNITS):
        yield Knob(f"{path}__factor", 1 / typical(_on(kernel.kernel, columns).diag(sample)), 0)
    else:
        columns = [*columns, kernel.columns] if isinstance(kernel, _Columns) else columns
        mixed = mixed or isinstance(kernel, _MIXING)
        for name, part in kernel._children().items():
            yield from _knobs(part, f"{path}__{name}", columns, mixed, sample)


def kernel_knobs(machine: Any, sample: Any) -> list[Knob]:
    """The kernel's parameters that depend on the units of X, each centred on its own columns."""
    kernel = kernel_of(machine)
    if isinstance(kernel, Kernel):
        return list(_knobs(kernel, "kernel", [], False, sample))
    if isinstance(kernel, processes.Kernel):
        return list(_length_knobs(kernel, "kernel", [], sample))
    if not isinstance(kernel, str) or not hasattr(machine, "gamma"):
        return []
    if kernel in _NAMED:
        return [Knob(*_width(_NAMED[kernel](), [], sample))]
    if kernel in ("poly", "polynomial", "sigmoid"):
        return [_product_knob("gamma", machine, kernel != "sigmoid", kernels.Linear().diag(sample))]
    return []


def _finest_feature(features: Any, whole: float) -> float:
    """The least variance of a column. Zeros are left out, or a rare word would look tiny."""
    rows = sparse.csr_array(features)
    rows = less(rows, far_centre(rows))
    rows.eliminate_zeros()
    rows = without_empty_columns(rows)[0]
    squares = np.bincount(rows.indices, rows.data**2) / np.bincount(rows.indices) / 2
    return float(squares[squares > _EPSILON**1.25 * whole].min(initial=whole))


def _finest_component(matrix: Floats, whole: float) -> float:
    """The least eigenvalue that is not 0, if the rank is low, as a linear kernel's is."""
    centred = matrix - matrix.mean(axis=0)
    centred -= centred.mean(axis=1)[:, None]
    values = np.linalg.eigvalsh(centred)[::-1][: len(matrix) // 2] / len(matrix)
    values = np.maximum(values, _EPSILON * np.abs(matrix).max())
    ends = np.flatnonzero(values[:-1] > _GAP * values[1:])
    return float(values[ends[-1]]) if len(ends) else whole


def _fitted_kernel(machine: Any, sample: Any) -> Kernel:
    rows, names = clone(machine)._check_training_rows(sample), names_of(sample)
    weights = np.ones(rows.shape[0])
    if isinstance(machine, Ridge):
        return _resolve.as_object(_resolve.resolve_pairwise(machine, rows, names, weights, 1)[0])
    options = {name: getattr(machine, name) for name in _resolve.DEFAULTS}
    return _resolve.as_object(_resolve.resolve(machine.kernel, rows, names, weights, 1, options)[0])


def spread_of(machine: Any, sample: Any) -> tuple[float, float]:
    """The rows' variance in feature space, by a median: in all, and along its finest direction."""
    if _resolve.is_precomputed(machine.kernel):
        matrix, program = sample, None
        diagonal = matrix.diagonal()
        squares = np.abs(diagonal[:, None] + diagonal - 2 * matrix)
    else:
        kernel = _fitted_kernel(machine, sample)
        program, squares = kernel._bind(sample, None)[0], kernel.distance(sample) ** 2
        diagonal = program.diagonal()
    if not np.isfinite(squares).all():
        raise ValueError("The kernel's values overflow float64. Scale the features.")
    whole = finest = typical(squares / 2) if squares.any() else 0.0
    if is_constant(diagonal) and whole > diagonal[0] / 8:  # as for RBF, whose C needs no unit
        whole = finest = float(diagonal[0])
    elif program is None or program.calls_functions:
        finest = _finest_component(matrix if program is None else program.matrix(), whole)
    elif program.is_linear:
        finest = _finest_feature(program.inputs[0], whole)
    return rounded(whole), rounded(min(finest, whole))
