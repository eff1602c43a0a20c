"""Dealing whole groups of rows into parts that are even in size, and in each class."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array, column_or_1d

from fastsvm._frames import with_nulls_kept

Places: TypeAlias = NDArray[np.intp]


def numbered(values: Any, name: str) -> Places:
    """Each value's place among the distinct ones."""
    column = column_or_1d(with_nulls_kept(values))
    column = check_array(column, ensure_2d=False, dtype=None, input_name=name)
    try:
        return np.unique(column, return_inverse=True)[1]
    except TypeError as error:
        raise ValueError(
            f"{name} has missing values, or values of mixed types: {error}."
        ) from error


def shares_of(groups: Places, classes: Places) -> Any:
    """A CSR row for each group: its share of each class's rows."""
    return sparse.csr_array((1 / np.bincount(classes)[classes], (groups, classes)))


def _own(shares: Any, group: int) -> tuple[Places, NDArray[np.float64]]:
    entries = slice(shares.indptr[group], shares.indptr[group + 1])
    return shares.indices[entries], shares.data[entries]


def deal(
    groups: Places, classes: Places, parts: int, random: np.random.RandomState | None
) -> Places:
    """Each row's part. Large groups go first, each where its classes are scarcest.

    They are always scarcest in an empty part, so no part stays empty.
    """
    shares, sizes = shares_of(groups, classes), np.bincount(groups)
    ranks = sizes if random is None else sizes * random.uniform(0.5, 1.5, len(sizes))
    held, loads = np.zeros((shares.shape[1], parts)), np.zeros(parts)
    chosen = np.empty(len(sizes), np.intp)
    for group in np.argsort(-ranks, kind="stable"):
        own, amounts = _own(shares, group)
        part = chosen[group] = np.lexsort((loads, np.round(amounts @ held[own], 14)))[0]
        held[own, part] += amounts
        loads[part] += sizes[group]
    return chosen[groups]


def draw(
    groups: Places, classes: Places, share: float, random: np.random.RandomState
) -> NDArray[np.bool_]:
    """A mask of about that share of each class, in at least one group and at most all but one."""
    shares = shares_of(groups, classes)
    order, chosen = random.permutation(shares.shape[0]), np.zeros(shares.shape[0], bool)
    wanted = np.full(shares.shape[1], share)
    for group in order:
        own, amounts = _own(shares, group)
        if amounts @ (2 * wanted[own] - amounts) > 0:  # it brings the shares nearer
            chosen[group] = True
            wanted[own] -= amounts
    if chosen.all() or not chosen.any():
        chosen[order[np.bincount(groups)[order].argmin()]] ^= True
    return chosen[groups]
