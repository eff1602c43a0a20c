"""Ridge regression's solutions and leave-one-out residuals for many alphas, in closed form.

With G the inverse of the weighted matrix plus alpha, and b = G y, row i's residual is b_i / G_ii.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from fastsvm._core.algebra.operator import Operator
from fastsvm._core.algebra.ridge_split import CONDITION, by_svd, choices, outside
from fastsvm._core.algebra.split import Columns
from fastsvm._core.algebra.sums import Primal
from fastsvm._core.algebra.svd import graded_svd
from fastsvm._core.programs.program import Program
from fastsvm._memory import check_memory
from fastsvm._native import Floats

_EPS = float(np.finfo(float).eps)
_HIGH_LEVERAGE = 1e-3  # below this, 1 less a row's leverage loses digits in the subtraction
_CANCELLED = 1e-10  # a G_ii this far below what it is computed from keeps fewer than six digits


class _Path(NamedTuple):
    """The first axis is the alphas', and any middle one the targets'."""

    b: Floats
    w: Floats
    diagonals: Floats
    lost: NDArray[np.bool_]  # the rows whose residuals must come from a fit without them
    condition: float = 1


class Path(NamedTuple):
    """The results for each alpha. They are NaN wherever an eigenvalue is lost in rounding."""

    coefficients: Floats  # a row for each target
    residuals: Floats
    primals: list[Primal | None]


def _matrix(operator: Operator, scales: Floats, copies: int) -> Floats:
    check_memory(
        copies * operator.count**2,
        f"Exact leave-one-out for {operator.count:,} rows",
        "Choose alpha on a sample, or by k folds with KernelRidge, which needs no matrix.",
    )
    matrix = operator.dense()
    matrix *= scales
    matrix *= scales[:, None]
    return matrix


def _of_matrix(matrix: Floats, right: Floats, alphas: Floats) -> _Path:
    values, vectors = linalg.eigh(matrix.T, overwrite_a=True, driver="evd")
    inverses = _inverses(values, alphas, np.abs(values).max())
    scaled = inverses[:, None] * (right @ vectors)
    b = (scaled.reshape(-1, len(values)) @ vectors.T).reshape(scaled.shape)
    diagonals = inverses @ np.square(vectors, out=vectors).T
    condition = np.abs(values).max() * np.abs(inverses).max()
    return _Path(b, b[..., :0], diagonals, np.zeros(len(values), bool), condition)


def _inverses(values: Floats, alphas: Floats, size: float) -> Floats:
    shifted = values + alphas[:, None]
    return 1 / np.where(np.abs(shifted) > 8 * _EPS * size, shifted, np.nan)


def _without_noise(parts: Floats, count: int) -> Floats:
    """Zeroes the parts outside U's span that are only rounding, which 1 / alpha would magnify."""
    parts[np.einsum("ij,ij->i", parts, parts) < count * (64 * _EPS) ** 2] = 0
    return parts


def _of_features(F: Floats, right: Floats, alphas: Floats) -> _Path:
    """G is (I - U U') / alpha + U (S^2 + alpha)^-1 U'."""
    U, s, _ = svd = graded_svd(F)
    solved = [by_svd(svd, right, np.full(len(right), alpha)) for alpha in alphas]
    b, w = (np.array(part) for part in zip(*solved, strict=True))
    squares, inverses = np.square(U), 1 / (s**2 + alphas[:, None])
    free, ridges = 1 - squares.sum(axis=1), np.where(alphas, alphas, np.nan)[:, None]
    if len(leveraged := np.flatnonzero(free < _HIGH_LEVERAGE)):
        units = np.zeros((len(leveraged), len(U)))
        units[np.arange(len(leveraged)), leveraged] = 1
        beyond = _without_noise(outside(U, units), len(U))
        free[leveraged] = np.square(beyond).sum(axis=1)
        within = inverses[:, None] * (right @ U) @ U[leveraged].T
        b[..., leveraged] = within + right @ beyond.T / ridges[:, None]
    diagonals = free / ridges + inverses @ squares.T
    rounding = np.sqrt(free) / ridges + inverses.max(axis=1, initial=0)[:, None]
    return _Path(b, w, diagonals, (diagonals < _CANCELLED * rounding).any(axis=0))


def _of_both(F: Floats, rest: Floats, right: Floats, alphas: Floats) -> _Path:
    """By blocks, within U's span and outside it: G is E C^-1 E' + W H^-1 W', and nothing cancels.

    E holds the eigenvectors of the rest's block C outside, and H is the Schur complement of C.
    """
    U, s, V = graded_svd(F)
    E, across, size = linalg.qr(U)[0][:, len(s) :], rest @ U, np.abs(rest.diagonal()).max()
    values, vectors = linalg.eigh(E.T @ (rest @ E), overwrite_a=True, driver="evd")
    E = _without_noise(E @ vectors, len(E))
    del vectors
    A, B = U.T @ across, E.T @ across
    b, w = np.full((len(alphas), *right.shape), np.nan), np.zeros((len(alphas), len(right), len(V)))
    inverses = _inverses(values, alphas, np.abs(values).max(initial=size))
    diagonals = inverses @ np.square(E).T
    rounding = np.outer(np.abs(inverses).max(axis=1, initial=0), linalg.norm(E, axis=1))
    for at in np.flatnonzero(np.isfinite(inverses).all(axis=1)):
        solved = inverses[at, :, None] * B
        H, W = np.diag(s**2 + alphas[at]) + A - B.T @ solved, U - E @ solved
        scales = np.abs(H.diagonal()) ** -0.5
        solved_W = np.linalg.solve(H * scales * scales[:, None], (W * scales).T).T * scales
        inner = right @ solved_W
        b[at], w[at] = right @ E * inverses[at] @ E.T + inner @ W.T, inner * s @ V.T
        diagonals[at] += (within := np.einsum("ij,ij->i", solved_W, W))
        rounding[at] += np.abs(within).max()
    lost = (np.abs(diagonals) < _CANCELLED * rounding).any(axis=0)
    condition = np.abs(values).max(initial=0) * np.abs(inverses).max(initial=0)
    return _Path(b, w, diagonals, lost, condition)


def _of_split(F: Floats, rest: Floats | None, right: Floats, alphas: Floats) -> _Path:
    return _of_features(F, right, alphas) if rest is None else _of_both(F, rest, right, alphas)


def _refitted(row: int, F: Floats, rest: Floats | None, right: Floats, alphas: Floats) -> Floats:
    """A row's residuals from a fit without it, for one that alone decides a column's weight."""
    others = np.delete(np.arange(len(F)), row)
    block = None if rest is None else rest[np.ix_(others, others)]
    path = _of_split(F[others], block, right[:, others], alphas)
    of_rest = 0 if rest is None else path.b @ rest[row, others]
    return np.asarray(right[:, row] - path.w @ F[row] - of_rest)


def ridge_path(program: Program, targets: Floats, alphas: Floats, weights: Floats) -> Path:
    """Solves for each row of `targets` and each alpha. The weights are above 0."""
    columns, scales, count = Columns(program, weights), np.sqrt(weights), len(weights)
    attempts, right = choices(columns, count, float(alphas.min())), targets * scales
    if columns.are_all_terms and columns.norm(columns.none) and 2 * len(columns.sizes) <= count:
        attempts = iter([~columns.none])  # which costs less than the matrix would
    with np.errstate(all="ignore"):
        for chosen in attempts:
            if split := columns.split(chosen) if chosen.any() else None:
                F, operator = split.features() * scales[:, None], split.operator(0)
                rest = _matrix(operator, scales, 6) if operator else None
                path = _of_split(F, rest, right, alphas)
            else:
                path = _of_matrix(_matrix(Operator(program, 0), scales, 3), right, alphas)
            if path.condition < CONDITION:
                break
        residuals = path.b / path.diagonals[:, None]
        for row in np.flatnonzero(path.lost).tolist():
            residuals[..., row] = _refitted(row, F, rest, right, alphas)
        primals = [Primal.of(split, w) if split else None for w in path.w]
        return Path(path.b * scales, residuals / scales, primals)
