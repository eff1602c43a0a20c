"""svm-scale's scaling, as a pipeline's step, and its files of ranges."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from fastsvm._files import reading
from fastsvm._memory import check_memory
from fastsvm._native import Floats
from fastsvm.io._table import MOST_FEATURES, foreign_text, to_float


def stretched(values: Any, lower: float, upper: float, least: Any, most: Any) -> Floats:
    """The ends land exactly, and nothing is clipped."""
    with np.errstate(all="ignore"):
        inside = lower + (upper - lower) * (values - least) / (most - least)
    scaled = np.where(values == least, lower, np.where(values == most, upper, inside))
    if not np.isfinite(scaled).all():
        raise ValueError("A scaled value overflows, or its range is empty.")
    return scaled


class Ranges(TransformerMixin, BaseEstimator):
    """Maps each column's range, in which absent entries are 0, and drops constant columns."""

    columns_: Any
    least_: Floats
    most_: Floats

    def __init__(self, lower: float, upper: float) -> None:
        if not lower < upper:
            raise ValueError(f"The lower limit, {lower:g}, must be below the upper, {upper:g}.")
        self.lower, self.upper = lower, upper

    def fit(self, X: Any, y: Any = None) -> Self:
        columns, places, counts = np.unique(X.indices, return_inverse=True, return_counts=True)
        least = np.where(counts < X.shape[0], 0, np.inf)
        most = 0.0 - least
        np.minimum.at(least, places, X.data)
        np.maximum.at(most, places, X.data)
        varies = least < most
        self.columns_, self.least_, self.most_ = columns[varies], least[varies], most[varies]
        return self

    @property
    def filled(self) -> Any:
        """The places among `columns_` where 0 becomes something else."""
        return np.flatnonzero(stretched(0, self.lower, self.upper, self.least_, self.most_))

    def transform(self, X: Any) -> Any:
        count, filled = X.shape[0], self.filled
        check_memory(8 * count * len(filled), "The scaled rows", "-l 0 keeps sparse rows sparse.")
        known = np.isin(X.indices, self.columns_)
        rows = np.repeat(np.arange(count), np.diff(X.indptr))[known]
        places, values = np.searchsorted(self.columns_, X.indices[known]), X.data[known]
        absent, lands = np.ones((count, len(filled)), bool), np.isin(places, filled)
        absent[rows[lands], np.searchsorted(filled, places[lands])] = False
        more_rows, more_places = np.nonzero(absent)
        rows, places = np.append(rows, more_rows), np.append(places, filled[more_places])
        values = np.append(values, np.zeros(len(more_rows)))
        values = stretched(values, self.lower, self.upper, self.least_[places], self.most_[places])
        shape = count, int(self.columns_.max(initial=0)) + 1
        scaled = sparse.csr_array((values, (rows, self.columns_[places])), shape)
        scaled.eliminate_zeros()
        return scaled


def range_lines(ranges: Ranges, targets: list[float] | None, first_index: int) -> Iterator[str]:
    """`targets` is y's lower and upper limit, and its least and greatest value."""
    if targets:
        yield "y\n{:.17g} {:.17g}\n{:.17g} {:.17g}\n".format(*targets)
    yield f"x\n{ranges.lower:.17g} {ranges.upper:.17g}\n"
    for column, least, most in zip(
        ranges.columns_.tolist(), ranges.least_, ranges.most_, strict=True
    ):
        yield f"{column + first_index} {least:.17g} {most:.17g}\n"


def read_ranges(path: str, first_index: int) -> tuple[Ranges, list[float] | None]:
    with reading(path) as file:
        lines = [(number, line) for number, line in enumerate(file, 1) if line.strip()]

    def error(place: int, wanted: str) -> ValueError:
        if place >= len(lines):
            return ValueError(f"{path}: it ends before {wanted}.")
        number, line = lines[place]
        cause = foreign_text(line) or f"expected {wanted}, but found {line.strip()[:60]!r}"
        return ValueError(f"{path}, line {number}: {cause}.")

    def numbers(place: int, count: int) -> list[float]:
        wanted = "an index and " * (count > 2) + "two numbers, the lower first"
        try:
            values = [to_float(word) for word in lines[place][1].split()]
        except (ValueError, IndexError):
            raise error(place, wanted) from None
        if len(values) != count or not np.isfinite(values).all() or values[-2] > values[-1]:
            raise error(place, wanted)
        return values

    words = [line.strip() for _, line in lines[:4]]
    targets = numbers(1, 2) + numbers(2, 2) if words[:1] == ["y"] else None
    if words[(start := 3 if targets else 0) :][:1] != ["x"]:
        raise error(start, "the line 'x' of a file of ranges")
    lower, upper = numbers(start + 1, 2)
    if lower == upper:
        raise error(start + 1, "two different limits")
    ranges = Ranges(lower, upper)
    table = np.reshape([numbers(place, 3) for place in range(start + 2, len(lines))], (-1, 3))
    columns = table[:, 0] - first_index
    wrong = (np.diff(columns, prepend=-1) <= 0) | (columns % 1 != 0) | (columns >= MOST_FEATURES)
    if wrong.any():
        wanted = "a whole index, above the one before" + " (0 needs --zero-based)" * first_index
        raise error(start + 2 + int(wrong.argmax()), wanted)
    varies = table[:, 1] < table[:, 2]
    ranges.columns_ = columns[varies].astype(np.int64)
    ranges.least_, ranges.most_ = table[varies, 1:].T
    return ranges, targets
