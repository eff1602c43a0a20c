"""The leading eigenpairs of a doubly centred Gram matrix."""

import inspect
import warnings
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh, lobpcg

from fastsvm._blas import product, upper_square
from fastsvm._core.algebra import costs
from fastsvm._core.algebra.nystrom import Nystrom
from fastsvm._core.algebra.operator import Operator
from fastsvm._core.algebra.svd import with_fixed_signs
from fastsvm._core.programs.float32 import zero_the_noise
from fastsvm._memory import check_memory
from fastsvm._native import Floats

_LEAST_SHARE = 1e-12  # of the largest eigenvalue; a smaller one counts as 0, as in scikit-learn
_RESIDUAL = 1e-10  # the iterations' default tolerance, relative to the largest eigenvalue
_ORTHOGONAL = 1e-8  # vectors further from orthonormal show that an iteration has failed
_ROUGH_TOL, _ROUGH_STEPS = 1e-2, 12  # for the Lanczos run that looks for a missed eigenvalue
_LOBPCG_PASSES = 15  # it usually takes six; after these, Lanczos takes over
_SHARE = 1 / 6  # of what Lanczos iteration would cost, that an approximation may take
_DRAWS = 14  # pivots expected from a wanted component, which then escapes once in a million
_MOST_TRACE = 200  # times the last eigenvalue; no affordable rank would remove more
_USABLE = 1e-3  # of the largest eigenvalue; a smaller one's vector would be too inexact

Pairs: TypeAlias = tuple[Floats, Floats]


class Settings(NamedTuple):
    solver: str
    tol: float
    restarts: int | None
    random: np.random.RandomState
    budget: int  # in bytes, for holding the matrix
    lobpcg: bool = True  # whether LOBPCG may run, which stops short of the last digits


class Components(NamedTuple):
    values: Floats  # from the largest down, and 0 where negative or lost in rounding
    vectors: Floats  # a column for each
    means: Floats  # of the Gram matrix's columns


def noise_of(operator: Operator, means: Floats) -> float:
    """An eigenvalue's rounding. It follows the size of the values before they were centred."""
    size = max(np.abs(operator.diagonal).mean(), np.abs(means).max())
    return float(8 * np.finfo(float).eps * operator.count * size)


def _densely(operator: Operator, wanted: int, few: bool) -> Components:
    count = operator.count
    check_memory(
        count * (count + wanted if few else 3 * count),
        f"A dense eigendecomposition for {count:,} rows",
        'Set n_components to a few, with eigen_solver="auto", which then needs no matrix.',
    )
    K = operator.dense()
    means = K.mean(axis=1)
    K -= means
    K -= K.mean(axis=1)[:, None]
    options: Any = {"subset_by_index": (count - wanted, count - 1)} if few else {"driver": "evd"}
    values, vectors = linalg.eigh(K.T, overwrite_a=True, **options)
    if len(values) < wanted:  # LAPACK's bisection cannot cut a cluster of equal eigenvalues
        del K
        return _densely(operator, wanted, few=False)
    if not few and operator.program.is_foreign:
        zero_the_noise(values, operator.diagonal)
    return Components(values[-wanted:], vectors[:, -wanted:], means)


def _centred(operator: Operator, unit: float, shift: float, found: Floats | None = None) -> Any:
    """The doubly centred matrix over `unit`, less its `found` rows, plus `shift` times I."""

    def project(rows: Floats) -> Floats:
        rows = rows - rows.mean(axis=1)[:, None]
        return np.asarray(rows if found is None else rows - product(product(rows, found.T), found))

    def times(vectors: Floats) -> Floats:
        rows = vectors.reshape(operator.count, -1).T
        images, _ = operator.times_within(project(rows) / unit, operator.rounding)
        return np.asarray(project(images) + shift * rows).T

    return LinearOperator((operator.count,) * 2, times, matmat=times, dtype=float)


def _by_lanczos(operator: Operator, wanted: int, settings: Settings, means: Floats) -> Pairs:
    """One run can miss copies of a repeated eigenvalue, so a rough one then looks at the rest."""
    # The mean eigenvalue. A much larger shift would cost ARPACK's vectors their orthogonality.
    noise, random = noise_of(operator, means), settings.random
    unit = max(float(np.abs(operator.diagonal - means).mean()), noise) or 1

    def run(count: int, found: Floats | None, **changes: Any) -> Pairs:
        options: Any = {"tol": settings.tol, "v0": random.normal(size=operator.count)} | changes
        if "rng" in inspect.signature(eigsh).parameters:  # before SciPy 1.17, it has its own seed
            options["rng"] = random.randint(2**31)
        shifted = _centred(operator, unit, 1, found)  # so that eigenvalues of 0 converge too
        try:
            with operator.iterating():
                values, vectors = eigsh(
                    shifted, count, which="LA", maxiter=settings.restarts, **options
                )
        except ArpackNoConvergence as error:
            raise RuntimeError(f"{error}. Raise max_iter or tol.") from error
        return (values - 1) * unit, vectors

    values, vectors = run(wanted, None)
    tolerance = max(settings.tol, _RESIDUAL) * (unit + abs(values.max())) + noise
    while values.max() > values[last := values.argmin()] + tolerance:
        (value,), start = run(1, vectors.T, tol=_ROUGH_TOL, ncv=min(_ROUGH_STEPS, operator.count))
        if value <= max(values[last], 0) + tolerance:
            break
        values[[last]], vectors[:, [last]] = run(1, vectors.T, v0=start.ravel())
    return values, vectors


def _approximate(operator: Operator, wanted: int) -> tuple[Floats, Floats, int] | None:
    """The leading eigenpairs of a Nystrom approximation, and how many of them may be wanted ones.

    It gives None unless its error is too small to hide a component, or to reorder more than a few.
    """
    nystrom = Nystrom(operator, np.ones(operator.count))
    allowance = _SHARE * _lanczos_cycles(operator, wanted)
    while nystrom.cycles < allowance and nystrom.grow():
        if nystrom.rank <= 2 * wanted:
            continue
        F, means = nystrom.factor, nystrom.factor.mean(axis=1)
        square = operator.count * np.outer(means, means) - upper_square(F)
        values, vectors = linalg.eigh(square, lower=False, driver="evd")
        values, last = -values, -values[wanted - 1]
        if last < _USABLE * values[0] or nystrom.trace_left > _MOST_TRACE * last:
            return None
        if nystrom.remainder < last / 6 and (
            not nystrom.trace_left or nystrom.density * last > _DRAWS
        ):
            some = values > last / 20
            count = int(np.count_nonzero(values >= last - nystrom.remainder))
            rows = product((vectors[:, some] / np.sqrt(values[some])).T, F)
            return values[some], rows - rows.mean(axis=1)[:, None], count
    return None


def _by_lobpcg(operator: Operator, wanted: int, settings: Settings) -> Pairs | None:
    """LOBPCG, for which each pass over the matrix serves every component. None where it fails."""
    if operator.program.steps.indefinite or not (start := _approximate(operator, wanted)):
        return None
    values, rows, count = start
    tail, tol = rows[count:], max(settings.tol, _RESIDUAL)
    gains = values[count:] / (1.01 * values[:count, None] - values[count:])

    def precondition(residuals: Floats) -> Floats:
        """Davidson's preconditioner. The vectors that have not converged are the last ones."""
        inner = gains[-residuals.shape[1] :] * product(residuals.T, tail.T)
        return residuals + product(inner, tail).T

    options: Any = {"M": precondition, "tol": tol, "maxiter": _LOBPCG_PASSES}
    with operator.iterating(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module=__name__)
        found, vectors, history = lobpcg(
            _centred(operator, values[0], 0),
            rows[:count].T,
            retResidualNormsHistory=True,
            **options,
        )
    return (found * values[0], vectors) if np.max(history[-1]) <= 2 * tol else None


def _pass_cycles(operator: Operator) -> float:
    return operator.pass_cycles(1, operator.rounding)


def _lanczos_cycles(operator: Operator, wanted: int) -> float:
    step = _pass_cycles(operator) + 8 * operator.count * (wanted + 10) + costs.LANCZOS_STEP
    return (40 + 3 * wanted) * step


def _iteratively(operator: Operator, wanted: int, settings: Settings) -> Components:
    count = operator.count
    check_memory(
        count * (5 * wanted + 30),
        f"Finding {wanted:,} components of {count:,} rows",
        "Lower n_components.",
    )
    slow = settings.lobpcg and not operator.holds and _pass_cycles(operator) > costs.WORTH_LOBPCG
    pairs = slow and 20 * wanted < count and _by_lobpcg(operator, wanted, settings)
    means = operator.means()
    values, vectors = pairs or _by_lanczos(operator, wanted, settings, means)
    if np.abs(product(vectors.T, vectors) - np.eye(len(values))).max() > _ORTHOGONAL:
        return _densely(operator, wanted, few=True)
    order = np.argsort(values)[-wanted:]
    return Components(values[order], vectors[:, order], means)


def find_components(operator: Operator, wanted: int, settings: Settings) -> Components:
    count, dense = operator.count, settings.solver == "dense"
    if settings.solver == "auto":
        cycles = count * (operator.row_cycles + costs.EIGEN_FLOP * count**2 * 4 / 3)
        dense = cycles < _lanczos_cycles(operator, wanted) and (operator.fits or 5 * wanted > count)
    if dense or wanted >= count - 1:
        values, vectors, means = _densely(operator, wanted, few=wanted < count // 4)
    else:
        values, vectors, means = _iteratively(operator, wanted, settings)
    noise = max(_LEAST_SHARE * values.max(), noise_of(operator, means))
    values = np.where(values > noise, values, 0)
    return Components(values[::-1].copy(), with_fixed_signs(vectors[:, ::-1]), means)
