"""What counts as a fault.

The objective's allowance. The dual D is concave, with gradient v at our coefficients b. If their
KKT gap is g, some multiplier m has v <= m + g/2 wherever b can grow, and v >= m - g/2 wherever it
can shrink. Any other feasible b' has the same sum, so

    D(b') - D(b) <= v (b' - b) = (v - m) (b' - b) <= g/2 |b' - b|_1.

Likewise each row adds at most g times its bound to the duality gap, if the intercept is such an m.
That needs no concavity, and checks the intercept, of which the KKT gap says nothing.
"""

import warnings
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from tests.differential.peer import fit_libsvm
from tests.linear_oracle import assert_linear_certificate
from tests.oracles import Audit, audit_values, dense, pair_models

ROUNDING = 16 * np.finfo(float).eps  # of a sum, beside the magnitudes of its terms
IN_DOUBT = 0.1  # of the gap's limit: with this much rounding, the audit takes long double
PREDICTED_ROWS = 40
CENTRE_ROWS = 256  # beyond which SVDD measures its radius about the mean of a sample


class Verdict(NamedTuple):
    outcome: str
    is_fault: bool = False
    detail: str = ""


class Part(NamedTuple):
    """The solution for one class pair, or the only one."""

    audit: Audit
    beta: np.ndarray  # for every row
    intercept: float
    weights: np.ndarray  # 0 outside the pair


def gap_limit(problem, K):
    """tol, times the factors that docs/reference/certificate.md gives."""
    rows, tol = problem.weights > 0, problem.params["tol"]
    weights, squares = problem.weights[rows], K.diagonal()[rows]
    if problem.machine.endswith("SVC"):
        return tol
    if problem.machine.endswith("SVR"):
        y = problem.y[rows] - problem.y[rows][0]
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        return tol * min(1, variance**0.5 or 1)
    total, largest = problem.params["nu"] * weights.sum(), np.abs(squares).max() or 1
    if problem.machine == "OneClassSVM":
        return tol * min(1, total) * min(1, largest)
    if problem.kernel.name in ("rbf", "precomputed"):
        return tol * min(1, largest, 2 * largest * max(1 / total, 1e-6))
    means = K[np.ix_(rows, rows)].mean(axis=1)
    spread = (squares - 2 * means + means.mean()).max()
    room = 4 if len(means) > CENTRE_ROWS else 1.01  # another centre at most doubles the radius
    return tol * min(1, room * spread if spread > 1e-13 * largest else 1)


def parts_of(model, problem, K, weights):
    """By class pair, for those that have weight on both sides. Asserts feasibility."""
    y, support = problem.y, model.support_
    if problem.machine.endswith("SVC"):
        # LIBSVM's model lacks the classes that have no weight.
        labels = np.where(np.isin(y, model.classes_), y, model.classes_[0])
        pairs = zip(combinations(model.classes_, 2), pair_models(model), strict=True)
        found = [(pair, np.isin(y, pair), beta, b) for pair, (_, _, beta, b) in pairs]
    else:
        intercept = getattr(model, "intercept_", [0])[0]
        labels, found = y, [((), True, dense(model.dual_coef_)[0], intercept)]
    audits, parts = audit_values(model, K[:, support], K.diagonal(), labels, weights), {}
    for audit, (pair, rows, coefficients, b) in zip(audits, found, strict=True):
        if all(problem.weights[y == label].any() for label in pair):
            beta = np.zeros(len(y))
            beta[support] = coefficients
            parts[pair] = Part(audit, beta, b, problem.weights * rows)
    return parts


def peer_parts(peer, problem, K):
    """Empty unless LIBSVM found a feasible point."""
    try:
        return parts_of(peer, problem, K, problem.weights) if peer is not None else {}
    except AssertionError:
        return {}


def worst_gap(parts):
    return np.max([part.audit.kkt_gap for part in parts.values()]) if parts else np.inf


def gradient_size(problem, K, part):
    is_regression = problem.machine.endswith("SVR")
    targets = np.abs(problem.y).max() if is_regression else int(problem.machine == "SVC")
    return np.abs(K).max() * np.abs(part.beta).sum() + targets + abs(part.intercept)


def objective_faults(problem, K, limit, ours, theirs):
    """Beside the allowance for tol, one for rounding, in the objectives and in the two sums."""
    for pair in theirs if problem.kernel.is_convex else ():
        part, other = ours[pair], theirs[pair]
        mass, size, scale = np.abs(part.beta).sum(), gradient_size(problem, K, part), 1
        if problem.machine == "NuSVC":  # each model is divided by its own margin
            scale = mass / np.abs(other.beta).sum()
        change = scale * other.beta - part.beta
        distance = np.abs(change).sum()
        allowed = limit / 2 * distance + size * (abs(change.sum()) + ROUNDING * (mass + distance))
        if problem.machine == "NuSVR":  # what LIBSVM overspends buys an objective past the best
            budget = problem.params["nu"] * problem.params.get("C", 1) * part.weights.sum()
            allowed += size * max(0, np.abs(other.beta).sum() - budget)
        if (better := scale**2 * other.audit.dual_objective - part.audit.dual_objective) > allowed:
            yield "worse objective", f"by {better:.3g}, where tol allows {allowed:.3g}"


def intercept_faults(problem, K, limit, parts):
    for part in parts.values():
        bounds, (_, share, dual) = problem.params.get("C", 1) * part.weights.sum(), part.audit
        if problem.machine in ("NuSVC", "SVDD"):
            bounds = np.abs(part.beta).sum() / problem.params["nu"]
        gap = share * max(1, abs(dual) / (1 + abs(share)))  # at most primal less dual
        if not gap <= (allowed := (limit + ROUNDING * gradient_size(problem, K, part)) * bounds):
            yield "wrong intercept", f"the duality gap is {gap:.3g}, and may be {allowed:.3g}"


def value_errors(model, problem, K, parts):
    X, K = problem.given[:PREDICTED_ROWS], K[:PREDICTED_ROWS]
    pairs = [()]
    if problem.machine.endswith("SVC"):
        pairs, model.decision_function_shape = list(combinations(model.classes_, 2)), "ovo"
    values = getattr(model, "decision_function", model.predict)(X).reshape(len(K), -1)
    for pair, part in parts.items():
        expected = K @ part.beta + part.intercept
        if problem.machine == "SVDD":
            expected = expected + K @ part.beta - K.diagonal()
        sign = -1 if pair and len(pairs) == 1 else 1
        yield np.abs(sign * values[:, pairs.index(pair)] - expected).max()


def certificate_faults(model, problem, K, limit, parts):
    if not worst_gap(parts) <= limit:
        yield "false certificate", f"the gap is {worst_gap(parts):.4g}, and its limit {limit:.4g}"
    for part, error in zip(parts.values(), value_errors(model, problem, K, parts), strict=True):
        if not error <= model.tol / 10 + ROUNDING * gradient_size(problem, K, part):
            yield "wrong values", f"they are off by {error:.3g}"
    yield from intercept_faults(problem, K, limit, parts)


def exact_faults(model, problem, limit):
    """Of a linear model, whose certificate can hold where even long double's sums do not."""
    try:
        assert_linear_certificate(model, problem.X, problem.y, problem.sample_weight, limit)
    except AssertionError:
        yield "false certificate", "the model fails its audit in exact arithmetic"


def refined_faults(model, problem, K, limit):
    """A refined model's `dual_coef_` does not add up to it, so its own outputs are audited."""
    if problem.machine == "SVDD":
        return
    model.decision_function_shape = "ovo"
    values = getattr(model, "decision_function", model.predict)(problem.given).reshape(len(K), -1)
    values = -values if len(getattr(model, "classes_", ())) == 2 else values
    audits = audit_values(
        model, K[:, model.support_], None, problem.y, problem.sample_weight, values
    )
    rounding = ROUNDING * (np.abs(values).max() + np.abs(model.intercept_).max())
    if not (gap := max(audit.kkt_gap for audit in audits)) <= limit + rounding:
        yield (
            "false certificate",
            f"the refined model's gap is {gap:.4g}, and its limit {limit:.4g}",
        )


def passes(problem, K, limit, theirs):
    """A NuSVC divided by too large a margin meets any KKT gap, but leaves idle rows inside it."""
    for part in theirs.values() if problem.machine == "NuSVC" else ():
        idle = (part.weights > 0) & (part.beta == 0)
        if (np.abs(K[idle] @ part.beta + part.intercept) < 1 - 2 * limit).any():
            return False
    return worst_gap(theirs) <= limit


def giving_up(what, detail, problem, K, limit, theirs):
    """A fault, unless LIBSVM fails too, or passes by less than the rounding of the audit itself.

    Nobody can certify such a gap for every order of summation. That holds at a gap of 0 too: the
    same rounding moves the intercept and the decision values, for which a certificate also vouches.
    """
    gap = worst_gap(theirs)
    detail += f" LIBSVM's gap is {gap:.3g}, and the limit {limit:.3g}."
    if not passes(problem, K, limit, theirs):
        return Verdict(f"{what}, and LIBSVM fails", False, detail)
    noise = ROUNDING * max((np.abs(K) @ np.abs(part.beta)).max() for part in theirs.values())
    if problem.machine == "SVDD":  # whose gradient includes the diagonal
        noise += ROUNDING * np.abs(K.diagonal()).max()
    if gap + noise > limit:
        return Verdict(f"{what}, and LIBSVM passes only within rounding", False, detail)
    return Verdict(f"{what}, but LIBSVM passes", True, detail)


def verdict_in(K, problem, limit, model, peer):
    """`model` may be the error that the fit raised."""
    theirs = peer_parts(peer, problem, K)
    if isinstance(model, ValueError):
        return giving_up("refused", str(model), problem, K, limit, theirs)
    try:
        ours = parts_of(model, problem, K, problem.sample_weight)
    except AssertionError:
        return Verdict("infeasible model", True, model.certificate_.status)
    faults = dict(objective_faults(problem, K, limit, ours, theirs))
    if model.certificate_.converged:
        found = dict(
            refined_faults(model, problem, K, limit)
            if model.certificate_.refined
            else certificate_faults(model, problem, K, limit, ours)
        )
        in_doubt = model.certificate_.refined or [*found] == ["false certificate"]
        faults |= (
            exact_faults(model, problem, limit)
            if problem.kernel.name == "linear" and in_doubt
            else found
        )
    else:
        detail = f"{model.certificate_.status} at a gap of {worst_gap(ours):.3g}."
        verdict = giving_up("warned", detail, problem, K, limit, theirs)
        if verdict.is_fault or not faults:
            return verdict
        faults = {"warned": verdict.detail} | faults
    if faults:
        return Verdict(", ".join(faults), True, "; ".join(faults.values()))
    if not (problem.kernel.is_convex and theirs):
        return Verdict(f"certified; {'indefinite' if theirs else 'LIBSVM gives no feasible point'}")
    fate = "passes" if passes(problem, K, limit, theirs) else "fails"
    return Verdict(f"certified, and no worse than LIBSVM, which {fate}")


def judge(problem):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            model = problem.fit()
        except ValueError as error:
            model = error
    is_fitted = not isinstance(model, ValueError)
    converged = is_fitted and model.certificate_.converged
    expected = [ConvergenceWarning] * (is_fitted and not converged)
    if [warning.category for warning in caught] != expected:
        messages = " ".join(str(warning.message) for warning in caught)
        return Verdict("stray warning" if caught else "no warning", True, messages)
    if not problem.weights.any():
        return Verdict("refused, and LIBSVM fails", is_fitted)
    with np.errstate(all="ignore"):
        K = problem.gram(float)
        limit = gap_limit(problem, K)
        peer = fit_libsvm(problem, K, limit)
        verdict = verdict_in(K, problem, limit, model, peer)
        mass = np.abs(dense(model.dual_coef_)).sum() if converged else 0
        if verdict.is_fault or ROUNDING * np.abs(K).max() * mass > IN_DOUBT * limit:
            exact = verdict_in(problem.gram(np.longdouble), problem, limit, model, peer)
            if exact.is_fault and (converged or verdict.is_fault):
                return exact
            if verdict.is_fault:
                return exact._replace(outcome=f"{exact.outcome} (float64 disagrees)")
    return verdict
