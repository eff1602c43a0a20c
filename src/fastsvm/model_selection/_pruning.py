"""Which candidates cannot plausibly win, by their scores so far. Nothing here looks at a clock."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from fastsvm._native import Floats
from fastsvm.model_selection._plan import key_of

_CONFIDENCE, _ERRORS = 0.9, 1.3  # that a candidate trails; and as many standard errors
_EARLY_SHARES = 0.2, 0.4, 0.6  # of the folds, after which candidates are judged
_WAVE_SHARES, _SHORTEST_PATH = (0.5, 0.75), 4  # of the values of C, likewise in the first folds
_LOOSE_SHARE = 0.5  # of the coefficients; with fewer on their bounds, a larger C mostly overfits


class Evidence(NamedTuple):
    """A candidate's score on one fold, by one metric."""

    score: float
    blocks: Floats | None  # of test rows, with a score each, if the whole's is their mean
    rows: int  # that the score rests on: the test rows, or those of their smallest class
    bounded: float  # as in an `Outcome`


Record = Sequence[Evidence]  # on the same folds for every candidate


def mean_of(record: Record) -> float:
    mean = sum(evidence.score for evidence in record) / len(record)
    return mean if math.isfinite(mean) else -math.inf


def _variance(one: Evidence, other: Evidence) -> float:
    """Of the difference of two scores. Without blocks, it is taken to be as wide as they are."""
    if one.blocks is None or other.blocks is None or len(one.blocks) < 2:
        return max(1, abs(one.score), abs(other.score)) ** 2 / one.rows
    differences = one.blocks - other.blocks
    return float(differences.var(ddof=1) / len(differences))


def doubt(one: Record, other: Record) -> float:
    """How far apart chance could well put their means."""
    pairs, count = list(zip(one, other, strict=True)), len(one)
    by_rows = _ERRORS * math.sqrt(sum(_variance(*pair) for pair in pairs)) / count
    if count == 1:
        return by_rows
    by_folds = float(np.std([a.score - b.score for a, b in pairs], ddof=1)) / math.sqrt(count)
    if all(evidence.blocks is not None for evidence in (*one, *other)):
        return max(by_rows, _ERRORS * by_folds)  # the rows do not show how the fits vary
    return min(by_rows, float(stdtrit(count - 1, _CONFIDENCE)) * by_folds) if by_folds else by_rows


def trails(record: Record, leader: Record, gain: float = 0.0) -> bool:
    """Whether it is behind beyond doubt, even with some gain. One with a failed fit is not."""
    gap = mean_of(leader) - mean_of(record)
    return math.isfinite(gap) and gap - gain > doubt(record, leader)


def has_peaked(path: Sequence[Record], leader: Record, steps_left: int) -> bool:
    """Whether larger values of C cannot catch up, by the records of the smaller ones in order.

    A level stretch alone says nothing, as a wide kernel's scores can rise again once its finer
    terms count. So they must have fallen, or C must have little hold left on the model.
    """
    means, last = [*map(mean_of, path)], path[-1]
    if not all(map(math.isfinite, means)):
        return False
    has_fallen = trails(last, path[int(np.argmax(means))])
    is_loose = all(evidence.bounded < _LOOSE_SHARE for evidence in last)
    return (has_fallen or is_loose) and trails(
        last, leader, steps_left * max(means[-1] - means[-2], 0)
    )


def stages(folds: int) -> list[int]:
    """The numbers of folds after which candidates are judged, and then all."""
    return sorted({folds, *(math.ceil(share * folds) for share in _EARLY_SHARES)})


def waves(length: int) -> list[int]:
    """Likewise, how many of a path's candidates have been tried."""
    shares = _WAVE_SHARES if length >= _SHORTEST_PATH else (1,) * len(_WAVE_SHARES)
    return [*(math.ceil(share * length) for share in shares), length]


def paths_of(candidates: Mapping[int, dict[str, Any]]) -> list[list[int]]:
    """The candidates that differ only in one C, from the least up."""
    paths: dict[Hashable, list[tuple[float, int]]] = {}
    for number, params in candidates.items():
        names = [name for name in params if name.rpartition("__")[2] == "C"]
        if len(names) == 1 and isinstance(C := params[names[0]], Real):
            key = names[0], key_of(params, params.keys() - names)
            paths.setdefault(key, []).append((float(C), number))
        else:
            paths[number] = [(0, number)]
    return [[number for _, number in sorted(path)] for path in paths.values()]


def _are_equal(value: Any, given: Any) -> bool:
    with suppress(Exception):
        return value is given or bool(np.all(value == given))
    return False


def as_given(estimator: Any, candidates: Iterable[tuple[int, dict[str, Any]]]) -> set[int]:
    """The candidates that change none of the estimator's parameters."""
    given = estimator.get_params()
    return {
        number
        for number, params in candidates
        if all(name in given and _are_equal(params[name], given[name]) for name in params)
    }
