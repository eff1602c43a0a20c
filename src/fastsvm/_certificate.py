"""The proof that comes with a fit."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fastsvm._native import STATUSES, Records

_VERDICTS = {
    "converged": "Converged in",
    "max_iter": "Not converged: reached max_iter after",
    "max_time": "Not converged: reached max_time after",
    "precision_limit": "Not converged: reached the limit of float64 after",
}


@dataclass(frozen=True, repr=False)
class Certificate:
    """How near a fitted model is to the optimum, computed from the model in float64.

    With several class pairs, the gaps are the worst, the other numbers are sums, and `parts` has
    one certificate for each pair, in the order of `intercept_`. The same goes for the hyperplanes
    of a `LinearSVC`.

    Attributes
    ----------
    converged : bool
        Whether the KKT gap is proven to be at most `tol` in exact arithmetic; but see `refined`.
        For `LinearSVC` and `LinearSVR`, whether `duality_gap` is; or, where an exact fit leaves
        little but rounding in the objective, whether it is for targets within 1e-10 of their size.
    status : {"converged", "max_iter", "max_time", "precision_limit"}
        Why the solver stopped. Where `max_time` left time only for a sample of the rows, both gaps
        are upper bounds for all of them.
    kkt_gap : float
        The largest violation of the optimality conditions by a pair of rows. For `LinearSVC` and
        `LinearSVR`, by one row or weight.
    duality_gap : float
        The primal less the dual objective, over max(1, abs(primal)); NaN for an indefinite kernel.
        For `LinearSVC` and `LinearSVR`, it is over the primal itself.
    dual_objective : float
        The value of the dual, as a maximisation.
    n_iter : int
        Two-variable steps taken. Direct steps are not counted. For `LinearSVC` and `LinearSVR`,
        Newton steps and epochs.
    kernel_evaluations : int
        Kernel values computed. Values read from the cache do not count, so unlike the model this
        can vary with `cache_size` and `n_jobs`.
    refined : bool
        Whether the model is a linear one whose `dual_coef_` has too few digits for `tol`. It then
        predicts from `coef_` and `intercept_`, both gaps are theirs, and `converged` means that
        `duality_gap` is proven to be at most `tol` too.
    diagonal_shift : float
        What was added to the diagonal of a kernel matrix computed in float32, to make up for its
        rounding. The certificate holds for the matrix with that diagonal. Usually 0.
    parts : tuple of Certificate
        Empty for a single problem.
    """

    converged: bool
    status: str
    kkt_gap: float
    duality_gap: float
    dual_objective: float
    n_iter: int
    kernel_evaluations: int = field(compare=False)
    _: KW_ONLY
    refined: bool = False
    diagonal_shift: float = 0.0
    columns: InitVar[dict[str, Any] | None]

    def __post_init__(self, columns: dict[str, Any] | None) -> None:
        vars(self)["_columns"] = columns

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"refined": False, "diagonal_shift": 0.0} | state)  # format 5 lacks them

    def __repr__(self) -> str:
        """The verdict comes first, since a notebook's table shows only the first few letters."""
        facts = [f"KKT gap {self.kkt_gap:.2g}", f"duality gap {self.duality_gap:.2g}"]
        if math.isnan(self.duality_gap):
            facts[1] = "no duality gap for an indefinite kernel"
        if (columns := vars(self)["_columns"]) is not None:
            done, parts = np.count_nonzero(columns["status"] == 0), len(columns["status"])
            facts.insert(0, f"{done:,} of {parts:,} parts converged")
        if self.refined:
            facts.append("coef_ refined")
        if self.diagonal_shift:
            facts.append(f"diagonal raised by {self.diagonal_shift:.2g}")
        steps = f"{self.n_iter:,} step{'s' * (self.n_iter != 1)}{' in all' * (columns is not None)}"
        return f"{_VERDICTS[self.status]} {steps} ({', '.join(facts)})"

    @cached_property
    def parts(self) -> tuple["Certificate", ...]:
        # Made on demand, because a thousand classes have half a million pairs.
        if (columns := vars(self)["_columns"]) is None:
            return ()
        rows = zip(*(columns[name].tolist() for name in _COLUMNS), strict=True)
        refined, shift = set(columns.get("refined", ())), self.diagonal_shift
        return tuple(
            Certificate(
                not status,
                STATUSES[status],
                *rest,
                refined=pair in refined,
                diagonal_shift=shift,
                columns=None,
            )
            for pair, (status, *rest) in enumerate(rows)
        )


ASYMMETRY = "the matrix is not quite symmetric, which (K + K.T) / 2 cures"
_INDEFINITE = (
    "the kernel is indefinite (if only by rounding) and leaves no margin, which calls for a Mercer "
    "kernel computed in float64"
)
_VANISHES = "nu is so small that the margin vanishes, which a larger nu cures"
_COLUMNS = ("status", "kkt_gap", "duality_gap", "dual_objective", "n_iter", "kernel_evaluations")


def to_columns(
    records: Records, refined: Sequence[int] = (), shift: float = 0.0, least_objective: float = 1
) -> dict[str, Any]:
    """The core's records as plain arrays, which is also how they are stored.

    `refined` lists problems. It and the shift are stored only if they apply. A duality gap becomes
    a share of the primal objective, or of `least_objective` if that is larger.
    """
    columns: dict[str, Any] = {name: records[name].copy() for name in _COLUMNS}
    columns |= {"refined": np.array(refined)} if refined else {}
    columns |= {"diagonal_shift": shift} if shift else {}
    gaps = records["duality_gap"]
    with np.errstate(invalid="ignore", over="ignore"):
        sizes = np.maximum(least_objective, np.abs(records["dual_objective"] + gaps))
        shares = gaps / np.where(sizes == 0, 1, sizes)
    return columns | {"duality_gap": np.where(np.isinf(gaps), 1, shares)}


def from_columns(columns: dict[str, Any]) -> Certificate:
    statuses, gaps = columns["status"], columns["kkt_gap"]
    worst = statuses[np.where(statuses, gaps, -np.inf).argmax()]
    return Certificate(
        converged=not worst,
        status=STATUSES[worst],
        kkt_gap=float(gaps.max()),
        duality_gap=float(columns["duality_gap"].max()),
        dual_objective=float(columns["dual_objective"].sum()),
        n_iter=int(columns["n_iter"].sum()),
        kernel_evaluations=int(columns["kernel_evaluations"].sum()),
        refined="refined" in columns,
        diagonal_shift=columns.get("diagonal_shift", 0.0),
        columns=columns if len(statuses) > 1 else None,
    )


def suspects_of_nu(certificate: Certificate) -> list[str]:
    """What else than float64's rounding may be behind a nu-classifier's precision limit."""
    is_indefinite = math.isnan(certificate.duality_gap) or certificate.diagonal_shift > 0
    return [_INDEFINITE] * is_indefinite + [_VANISHES]


def explain(
    certificate: Certificate, tol: float, suspects: list[str], remedy: str, by_duality: bool = False
) -> str:
    """Why a fit did not converge, and what to do about it."""
    cause = f"{certificate.status} was reached. Raise it, or {remedy}"
    if certificate.status == "precision_limit":
        rounding = "float64 cannot resolve the gap to within tol beside these values"
        cause = "either " * bool(suspects) + ", or ".join([*suspects, rounding])
        cause += f". Raise tol, or {remedy}"
    kind, gap = ("duality", certificate.duality_gap) if by_duality else ("KKT", certificate.kkt_gap)
    found = f"a computed {kind} gap of {gap:.3g}"
    if certificate.status == "max_time" and not by_duality:
        found = f"a KKT gap of up to {gap:.3g}, and perhaps with the model of a sample of the rows"
    # Programs written for scikit-learn filter on the first three words.
    return f"Solver terminated early, before it could certify tol={tol:g}, at {found}: {cause}."
