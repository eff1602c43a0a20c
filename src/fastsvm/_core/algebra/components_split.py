"""Principal components, with large columns set apart where they would round the others away."""

import numpy as np
from scipy import linalg

from fastsvm._core.algebra.components import Components, Settings, find_components, noise_of
from fastsvm._core.algebra.operator import Operator, Updated
from fastsvm._core.algebra.split import Columns, Mask, Split
from fastsvm._core.algebra.sums import Primal
from fastsvm._core.algebra.svd import RANK_NOISE, SVD, graded_svd, with_fixed_signs
from fastsvm._core.programs.program import Program
from fastsvm._native import Floats
from fastsvm._sparse import far_centre, less

_FEW = 32  # columns, whose decomposition costs less than any iteration
_STAGE = 1e4  # the range of the eigenvalues that are deflated together
_DEFLATED = 1e-9  # of a feature's length; dropping less moves no eigenvalue by a larger share


def centred(program: Program) -> Program:
    """Moves a linear program's features near their origin, which does not change the components.

    A stored model's means were taken from this origin, so its choice must never change.
    """
    if program.is_linear and (origin := far_centre(program.inputs[0])).nnz:
        return program.derived(program.root, lambda inputs: [less(inputs[0], origin)], [0])
    return program


def completed(vectors: Floats, count: int) -> Floats:
    """Appends orthonormal columns, for eigenvalues of 0, until there are `count`."""
    if vectors.shape[1] < count:
        basis = linalg.qr(np.pad(vectors, [(0, 0), (0, count - vectors.shape[1])]), mode="economic")
        return np.hstack([vectors, with_fixed_signs(basis[0][:, vectors.shape[1] :])])
    return vectors


def _by_deflation(
    svd: SVD, rest: Operator, wanted: int, settings: Settings
) -> tuple[Floats, Floats]:
    """The eigenpairs of F F' + rest, in stages: each deflates those far above the others.

    F itself is projected and not F F', which leaves only the square of its rounding behind.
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
            found = find_components(operator, large, settings._replace(tol=0, lobpcg=False))
        else:
            found = find_components(operator, count, settings)
        values, P = np.r_[values, found.values], np.hstack([P, found.vectors])
        F = F - P @ (P.T @ F)
        F[:, linalg.norm(F, axis=0) < _DEFLATED * svd.values] = 0
    order = np.argsort(-values, kind="stable")
    return values[order], P[:, order]


def _of_split(split: Split, wanted: int, settings: Settings) -> tuple[Components, Primal]:
    F, rest = split.values(split.program.inputs), split.operator(settings.budget)
    F -= (centre := F.mean(axis=0))
    F -= (remainder := F.mean(axis=0))  # the first mean was rounded at the size of the values
    U, s, V = svd = graded_svd(F * split.roots, RANK_NOISE)
    if rest is None:
        P, s, weights = svd.leading(wanted)
        values, means = s**2, np.zeros(len(F))
    else:
        values, P = _by_deflation(svd, rest, wanted, settings)
        means = rest.means()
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
    program: Program, wanted: int, settings: Settings
) -> tuple[Components, Primal | None]:
    """Columns are chosen first by their sizes, and then by the last eigenvalue that was found.

    Eigenvalues of 0 may come without vectors, which `completed` supplies.
    """
    count = program.count
    columns = Columns(program, np.ones(count))

    def solve(chosen: Mask) -> tuple[Components, Primal | None]:
        if chosen.any():
            return _of_split(columns.split(chosen), wanted, settings)
        return find_components(Operator(program, settings.budget), wanted, settings), None

    width, rank = len(columns.sizes), columns.rank(min(wanted, count - 1))
    if not columns.norm(columns.none):
        return solve(columns.none)
    if columns.are_all_terms and width <= max(_FEW, min(wanted, count // 2)):
        return solve(~columns.none)
    guess = np.sort(columns.centred_sizes)[-rank] if rank <= width else 0
    found, primal = solve(chosen := columns.needed_for(guess, columns.none))
    more = columns.needed_for(found.values[rank - 1], chosen)
    return solve(more) if (more > chosen).any() else (found, primal)
