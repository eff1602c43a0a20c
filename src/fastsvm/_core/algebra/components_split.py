"""Principal components with large columns set apart, where the matrix would lose the others."""

import numpy as np
from scipy import linalg

from fastsvm._core.algebra.components import Components, Settings, find_components, noise_of
from fastsvm._core.algebra.operator import Operator, Updated
from fastsvm._core.algebra.split import Chosen, Columns, Split
from fastsvm._core.algebra.sums import Primal
from fastsvm._core.algebra.svd import RANK_NOISE, SVD, graded_svd, with_fixed_signs
from fastsvm._core.programs.program import Program
from fastsvm._native import Floats

_FEW = 32  # columns, whose decomposition costs less than any iteration
_STAGE = 1e4  # the range of the eigenvalues that are deflated together
_SPENT = 1e-9  # of a feature's length: dropping what is left moves no eigenvalue by a larger share


def completed(vectors: Floats, count: int) -> Floats:
    """With further orthonormal columns, for eigenvalues of 0."""
    if vectors.shape[1] < count:
        basis = linalg.qr(np.pad(vectors, [(0, 0), (0, count - vectors.shape[1])]), mode="economic")
        return np.hstack([vectors, with_fixed_signs(basis[0][:, vectors.shape[1] :])])
    return vectors


def _by_deflation(
    svd: SVD, rest: Operator, wanted: int, settings: Settings
) -> tuple[Floats, Floats]:
    """The eigenpairs of F F' + rest, in stages: each projects out those that dwarf the others.

    That is done to F and not to its square, so it leaves only the square of its rounding behind.
    """
    F, trace = svd.left * svd.values, np.abs(rest.diagonal).sum()
    values, P = np.zeros(0), np.zeros((rest.count, 0))
    while (count := wanted - len(values)) > 0:
        # With Y = R P - P (P' R P) / 2, the projected rest is R - P Y' - Y P'.
        Y = rest.times(P.T).T if P.size else P
        Y = Y - P @ (P.T @ Y) / 2
        operator = Updated(rest, np.hstack([F, P, Y]).T, np.hstack([F, -Y, -P]).T)
        squares = linalg.svdvals(F) ** 2 if F.size else np.zeros(1)
        large = int(np.count_nonzero(squares > max(squares[0] / _STAGE, trace)))
        if 0 < large < count:
            found = find_components(operator, large, settings._replace(tol=0, blocks=False))
        else:
            found = find_components(operator, count, settings)
        values, P = np.r_[values, found.values], np.hstack([P, found.vectors])
        F = F - P @ (P.T @ F)
        F[:, linalg.norm(F, axis=0) < _SPENT * svd.values] = 0
    order = np.argsort(-values, kind="stable")
    return values[order], P[:, order]


def _of_split(
    split: Split, wanted: int, settings: Settings, budget: int
) -> tuple[Components, Primal]:
    F, rest = split.values(split.program.inputs), split.operator(budget)
    F -= (centre := F.mean(axis=0))
    F -= (remainder := F.mean(axis=0))  # the first mean was rounded at the size of the values
    U, s, V = svd = graded_svd(F * split.roots, RANK_NOISE)
    if rest is None:
        values, means = s[:wanted] ** 2, np.zeros(len(F))
        P = with_fixed_signs(U[:, :wanted])
        weights = V[:, :wanted] * np.sign(np.einsum("ij,ij->j", P, U[:, :wanted]))
    else:
        values, P = _by_deflation(svd, rest, wanted, settings)
        means = rest.times(np.full((1, len(F)), 1 / len(F)))[0]
        kept = values > noise_of(rest, means)
        values, P, s = values[kept], P[:, kept], s[:, None]
        # Along a far larger feature, only the eigenvalue equation gives a component's tiny part.
        parts, images = U.T @ P, rest.times(U.T) @ P if len(s) else 0
        inner = np.where(s**2 > 2 * values, (values * parts - images) / s, s * parts)
        weights = V @ inner / np.sqrt(values)
    missing = 0, wanted - len(values)
    primal = Primal.of(split, np.pad(weights.T, [missing, (0, 0)]))
    found = Components(np.pad(values, missing), with_fixed_signs(P), means)
    return found, primal._replace(centre=centre, offsets=primal.weights @ remainder)


def components_of(
    program: Program, wanted: int, settings: Settings, budget: int
) -> tuple[Components, Primal | None]:
    """Columns are chosen first by their sizes, and then by the last eigenvalue that was found.

    Eigenvalues of 0 may come without vectors, which `completed` supplies.
    """
    count = program.inputs[0].shape[0]
    columns = Columns(program, np.ones(count))

    def beside(chosen: Chosen) -> tuple[Components, Primal | None]:
        if chosen.any():
            return _of_split(columns.split(chosen), wanted, settings, budget)
        return find_components(Operator(program, budget), wanted, settings), None

    width, rank = len(columns.sizes), columns.rank(min(wanted, count - 1))
    if not columns.norm(columns.none):
        return beside(columns.none)
    if columns.is_whole and width <= max(_FEW, min(wanted, count // 2)):
        return beside(~columns.none)
    guess = np.sort(columns.spreads)[-rank] if rank <= width else 0
    found, primal = beside(chosen := columns.drowning(guess, columns.none))
    more = columns.drowning(found.values[rank - 1], chosen)
    return beside(more) if (more > chosen).any() else (found, primal)
