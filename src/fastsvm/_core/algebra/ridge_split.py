"""Ridge regression, with large columns set apart where they would round the others away."""

from collections.abc import Iterator

import numpy as np

from fastsvm._core.algebra import ridge_system
from fastsvm._core.algebra.operator import Operator
from fastsvm._core.algebra.ridge_system import RidgeSolution, RidgeSystem, Settings
from fastsvm._core.algebra.split import Columns, Mask, Split
from fastsvm._core.algebra.sums import Primal
from fastsvm._core.algebra.svd import SVD, graded_svd, quick_svd
from fastsvm._core.programs.program import Program
from fastsvm._native import Floats

CONDITION = 1e8  # beyond which a solve in the kernel matrix keeps fewer than eight digits
_LARGE = 1e5  # times the least eigenvalue; if any columns are set apart, all this large are
_GOOD_RESIDUAL = 1e-8  # setting more columns apart would not be worth a second solve
_COPIES = 4  # of the features, that their decomposition holds


def choices(columns: Columns, count: int, alpha: float, budget: int = 0) -> Iterator[Mask]:
    """Yields columns to set apart: first by their sizes, then more in case a solve falls short."""
    chosen, norm = columns.none, columns.norm(columns.none)
    # With more columns than rows, those left over usually lift the least eigenvalue to about this.
    least = alpha + np.sort(columns.centred_sizes)[:-count].sum() / count
    floor = least or columns.centred_sizes[columns.centred_sizes > 0].min(initial=np.inf)
    # Nothing is gained where other terms are as large.
    if norm / CONDITION > floor and norm > columns.other_trace:
        chosen = columns.above(_LARGE * least)
    yield chosen
    if columns.norm(chosen) / _LARGE > (alpha or floor) and norm > columns.other_trace:
        fits = columns.are_all_terms and 8 * _COPIES * count * len(chosen) <= budget
        if ((more := columns.above(_LARGE * alpha) | fits) > chosen).any():
            yield more


def outside(U: Floats, rows: Floats) -> Floats:
    """Projects each row off the span of U's orthonormal columns."""
    if len(U) == U.shape[1]:
        return np.zeros(rows.shape)
    rows = rows - rows @ U @ U.T
    return rows - rows @ U @ U.T  # again, for a row that lay nearly within it


def by_svd(svd: SVD, right: Floats, alphas: Floats) -> tuple[Floats, Floats]:
    """Solves (F F' + alpha) b = y for each row y of `right`. Returns b and the weights F' b."""
    U, s, V = svd
    inner = right @ U / (s + alphas[:, None] / s)
    b = outside(U, right) / np.where(alphas, alphas, np.inf)[:, None] + inner / s @ U.T
    return b, inner @ V.T


def _solve_split(
    split: Split, targets: Floats, alphas: Floats, weights: Floats, settings: Settings
) -> tuple[RidgeSolution, Primal]:
    """Solves (S^-2 + U' M^-1 U) S V' w = U' M^-1 y, with F = U S V' and M the rest plus alpha."""
    scales, rest = np.sqrt(weights), split.operator(settings.budget)
    (right, units), F = ridge_system.in_units(targets * scales), split.features() * scales[:, None]
    U, s, V = svd = quick_svd(F) if rest is None else graded_svd(F)
    if rest is None:
        with np.errstate(over="ignore", invalid="ignore"):
            b, w = by_svd(svd, right, alphas)
        solution = RidgeSolution(b, "svd", 1, 0, "")
    else:
        distinct = np.unique(alphas)
        sides = np.vstack([right, *[U.T] * len(distinct)]) / scales
        system = RidgeSystem(rest, sides, np.r_[alphas, distinct.repeat(len(s))], weights)
        solution = system.solve(settings)
        b, solved = np.split(solution.coefficients / scales, [len(right)])
        w = np.empty((len(right), len(V)))
        for alpha, Z in zip(distinct, np.split(solved, len(distinct)), strict=True):
            some, lengths = alphas == alpha, np.hypot(s, alpha**0.5)
            shares = s / lengths  # so that no tiny feature's S^-2 swamps the system
            matrix = np.diag(lengths**-2.0) + shares[:, None] * (Z @ U).T * shares
            inner = np.linalg.lstsq(matrix, (b[some] @ U * shares).T)[0].T
            b[some] -= inner * shares @ Z
            w[some] = inner / lengths @ V.T
    coefficients = ridge_system.coefficients_of(b, scales, units)
    with np.errstate(over="ignore", invalid="ignore"):
        residuals = right - w @ F.T - alphas[:, None] * b
        if rest is not None:
            residuals -= rest.times(b * scales) * scales
        norms = np.maximum(np.linalg.norm(right, axis=1), 1)
        residual = float(np.max(np.linalg.norm(residuals, axis=1) / norms))
        primal = Primal.of(split, w * units)
    inexact = residual > max(ridge_system.NEARLY_SINGULAR, 10 * settings.tol)
    warning = solution.warning or (ridge_system.singular(residual) if inexact else "")
    return solution._replace(coefficients=coefficients, residual=residual, warning=warning), primal


def solve(
    program: Program, targets: Floats, alphas: Floats, weights: Floats, settings: Settings
) -> tuple[RidgeSolution, Primal | None]:
    """Takes a row of `targets`, and an alpha, for each system."""
    columns = Columns(program, weights)
    found: tuple[RidgeSolution, Primal | None]
    for chosen in choices(columns, len(weights), float(alphas.min()), settings.budget):
        if chosen.any():
            found = _solve_split(columns.split(chosen), targets, alphas, weights, settings)
        else:
            system = RidgeSystem(Operator(program, settings.budget), targets, alphas, weights)
            found = system.solve(settings), None
            del system
        if found[0].residual <= max(settings.tol, _GOOD_RESIDUAL):
            break
    return found
