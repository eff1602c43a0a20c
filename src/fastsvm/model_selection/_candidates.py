"""Between a grid and its candidates."""

from itertools import groupby
from typing import Any

from sklearn.model_selection import ParameterGrid

from fastsvm._memory import check_memory
from fastsvm.model_selection._plan import key_of

MOST_CANDIDATES, MOST_FITS = 1_000_000, 20_000_000
_DOUBLES_A_FIT = 64


def candidates_of(grid: Any, splits: int) -> list[dict[str, Any]]:
    candidates = ParameterGrid(grid)
    if not (count := candidates.__len__()):  # `len` would overflow
        raise ValueError("No fits were performed: param_grid has no candidates.")
    if (fits := count * splits) > max(MOST_FITS, splits) or count > MOST_CANDIDATES:
        raise ValueError(
            f"{count:,} candidates on {splits:,} splits make {fits:,} fits, and the "
            f"limits are {MOST_CANDIDATES:,} candidates and {MOST_FITS:,} fits. Use a coarser grid."
        )
    check_memory(_DOUBLES_A_FIT * fits, f"Recording {fits:,} fits", "Try fewer.")
    return list(candidates)


def grid_of(candidates: list[dict[str, Any]]) -> list[dict[str, list[Any]]]:
    """One that has just these, in order. Those that differ only in their last name share a dict."""
    grid = []
    for _, run in groupby(candidates, lambda params: key_of(params, list(params)[:-1])):
        first, *others = run
        last = {name: [params[name] for params in (first, *others)] for name in list(first)[-1:]}
        grid.append({name: [value] for name, value in first.items()} | last)
    return grid
