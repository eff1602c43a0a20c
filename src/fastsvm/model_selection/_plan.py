"""A search's candidates: which there are, which can share work, and the chains that they form."""

from collections.abc import Hashable, Iterable
from itertools import groupby
from numbers import Number, Real
from typing import Any

import numpy as np

from fastsvm._core.pairs import MAX_CLASSES
from fastsvm._linear.base import LinearMachine
from fastsvm._linear.svc import LinearSVC
from fastsvm._memory import check_memory
from fastsvm._svm.base import SupportMachine
from fastsvm._svm.classifier import Classifier
from fastsvm._svm.sharing import FREE
from fastsvm._targets import MAX_LABELS, check_labels, check_sample_weight
from fastsvm.kernels import _resolve
from fastsvm.model_selection._chains import Chain, KernelChain, LinearChain, Once
from fastsvm.model_selection._splitters import has_classes
from fastsvm.model_selection._trials import Trials, Wanted, is_native
from fastsvm.model_selection._wrappers import Machine, innermost, kernel_of, last_step

MOST_CANDIDATES, MOST_FITS = 1_000_000, 20_000_000
_DOUBLES_A_FIT = 64


def check_size(count: int, splits: int) -> None:
    if (fits := count * splits) > max(MOST_FITS, splits) or count > MOST_CANDIDATES:
        raise ValueError(
            f"{count:,} candidates on {splits:,} splits make {fits:,} fits, and the "
            f"limits are {MOST_CANDIDATES:,} candidates and {MOST_FITS:,} fits. Try fewer."
        )
    check_memory(_DOUBLES_A_FIT * fits, f"Recording {fits:,} fits", "Try fewer.")


def listed(candidates: Any, splits: int) -> list[dict[str, Any]]:
    """Those of a `ParameterGrid` or a `ParameterSampler`."""
    if not (count := candidates.__len__()):  # `len` would overflow
        raise ValueError("No fits were performed: the search has no candidates.")
    check_size(count, splits)
    return list(candidates)


def grid_of(candidates: list[dict[str, Any]]) -> list[dict[str, list[Any]]]:
    """A grid of just these, in order. Those that differ only in the last value share a dict."""
    grid = []
    for _, run in groupby(candidates, lambda params: key_of(params, list(params)[:-1])):
        first, *others = run
        last = {name: [params[name] for params in (first, *others)] for name in list(first)[-1:]}
        grid.append({name: [value] for name, value in first.items()} | last)
    return grid


def is_ours(estimator: Any) -> bool:
    """Whether it is one of fastsvm's SVMs. A subclass is not, as it may fit in its own way."""
    return isinstance(estimator, SupportMachine | LinearMachine) and is_native(estimator)


def refuse_early(estimator: Any, y: Any, weights: Any = None, names: Iterable[str] = ()) -> None:
    """Raises for labels or weights that our estimators refuse, before any slow split.

    `names` are the parameters that a search sets.
    """
    prefix, last = innermost(estimator)
    if any(prefix.startswith(f"{name}__") for name in names):  # the grid replaces it
        return
    if isinstance(last, Classifier | LinearSVC) and has_classes(y):
        most = MAX_LABELS if isinstance(last, LinearSVC) else MAX_CLASSES
        check_labels(np.ravel(y), len(y), fewest=1, most=most)
    if isinstance(last, Machine) and np.ndim(weights):
        check_sample_weight(weights, len(weights))


def can_share(trials: Trials, estimator: Any) -> bool:
    """Whether its fits can form chains. A pipeline's own parameters play no part in that."""
    prefix, svm = last_step(estimator)
    own = {name for name in trials.fit_params if name.startswith(prefix)}
    if not is_ours(svm) or not own <= {prefix + "sample_weight"}:
        return False
    return not (prefix and _resolve.is_precomputed(kernel_of(svm)))


def learns(svm: Any) -> bool:
    """Whether its kernel depends on the training rows."""
    if isinstance(svm.kernel, str):
        is_scaled = isinstance(svm.gamma, str) and svm.gamma == "scale"
        return is_scaled and svm.kernel not in ("linear", "precomputed")
    return any(part._learns for part in _resolve.parts_of(svm.kernel))


def key_of(params: dict[str, Any], names: Iterable[str]) -> Hashable:
    """Equal for two candidates only if the named parameters are."""
    return frozenset(
        (name, type(value), value if isinstance(value, Number | str | None) else id(value))
        for name in names
        for value in [params[name]]
    )


def _rank(estimator: Any) -> float:
    C = getattr(last_step(estimator)[1], "C", 0)
    return float(C) if isinstance(C, Real) else 0.0


def _by_kernel(
    trials: Trials, estimators: dict[int, Any]
) -> dict[Hashable, dict[Hashable, list[int]]]:
    """Candidates by their earlier steps, then by their kernel, then from the least C up."""
    kinds: dict[Hashable, dict[Hashable, list[int]]] = {}
    for number, estimator in sorted(estimators.items(), key=lambda item: _rank(item[1])):
        params, prefix = trials.candidates[number], last_step(estimator)[0]
        before = key_of(params, (name for name in params if not (name + "__").startswith(prefix)))
        kernel = key_of(params, (name for name in params if name.removeprefix(prefix) not in FREE))
        kinds.setdefault(before, {}).setdefault(kernel, []).append(number)
    return kinds


def plan_chains(
    trials: Trials, estimators: dict[int, Any], wanted: Wanted, matrices: dict[Hashable, Once]
) -> list[list[Chain]]:
    """Lists of chains that share a matrix or a prepared fold.

    `matrices` has those of all rows by their kernels. Earlier ones are used, and the rest replaced.
    """
    earlier = matrices.copy()
    matrices.clear()
    lists: dict[Hashable, list[Chain]] = {}
    one_out = trials.folds.leaves_one_out
    for before, kernels in _by_kernel(trials, estimators).items():
        for kernel, numbers in kernels.items():
            prefix, svm = last_step(first := estimators[numbers[0]])
            has_matrix = not isinstance(svm, LinearMachine)
            of_all_rows = has_matrix and (not prefix or len(first) == 1) and not learns(svm)
            shared, whole = earlier.get(kernel) or Once(), Once() if one_out else None
            matrices |= {kernel: shared} if of_all_rows else {}
            fits = sum(len(wanted[number]) for number in numbers)
            for fold in sorted({fold for number in numbers for fold in wanted[number]}):
                members = {
                    number: estimators[number] for number in numbers if fold in wanted[number]
                }
                own = lists.setdefault((kernel,) if of_all_rows else (before, fold), [])
                prepared = own[0].prepared if own and not of_all_rows else Once()
                if has_matrix:
                    gram = shared if of_all_rows else Once()
                    uses = fits if of_all_rows else len(members)
                    own.append(KernelChain(fold, members, prepared, gram, whole, of_all_rows, uses))
                else:
                    own.append(LinearChain(fold, members, prepared))
    return list(lists.values())
