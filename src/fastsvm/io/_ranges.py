"""svm-scale's scaling, and its files of ranges."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from fastsvm._csr import Csr
from fastsvm._files import Name, reading
from fastsvm._memory import check_memory
from fastsvm._native import Floats
from fastsvm.io._lines import MOST_FEATURES, foreign_text, to_float


def check_limits(lower: float, upper: float) -> None:
    if not lower < upper:
        raise ValueError(f"The lower limit, {lower:g}, must be below the upper, {upper:g}.")


def stretched(values: Any, lower: float, upper: float, least: Any, most: Any) -> Floats:
    """The ends land exactly, and nothing is clipped."""
    with np.errstate(all="ignore"):
        inside = lower + (upper - lower) * (values - least) / (most - least)
    scaled = np.where(values == least, lower, np.where(values == most, upper, inside))
    if not np.isfinite(scaled).all():
        raise ValueError("A scaled value overflows, or its range is empty.")
    return scaled


class Ranges(NamedTuple):
    """Maps each column's range, in which absent entries are 0, and drops constant columns."""

    lower: float
    upper: float
    columns: Any
    least: Floats
    most: Floats
    targets: tuple[float, ...] = ()  # y's lower and upper limit, and its least and greatest value

    @classmethod
    def of(cls, X: Any, lower: float, upper: float) -> Self:
        columns, places, counts = np.unique(X.indices, return_inverse=True, return_counts=True)
        least = np.where(counts < X.shape[0], 0, np.inf)
        most = 0.0 - least
        np.minimum.at(least, places, X.data)
        np.maximum.at(most, places, X.data)
        varies = least < most
        return cls(lower, upper, columns[varies], least[varies], most[varies])

    @property
    def filled(self) -> Any:
        """The places among `columns` where 0 becomes something else."""
        return np.flatnonzero(stretched(0, self.lower, self.upper, self.least, self.most))

    def entries(self, X: Csr) -> tuple[Any, Any, Floats]:
        """The rows, the places among `columns` and the values of the entries in those."""
        places = np.searchsorted(self.columns, X.indices)
        known = np.append(self.columns, [-1])[places] == X.indices
        return X.owners()[known], places[known], X.data[known]

    def transform(self, X: Any) -> Csr:
        count, filled = X.shape[0], self.filled
        check_memory(8 * count * len(filled), "The scaled rows", "-l 0 keeps sparse rows sparse.")
        rows, places, values = self.entries(Csr.of_rows(X))
        slots = np.full(len(self.columns), len(filled))  # the last is for all other columns
        slots[filled] = np.arange(len(filled))
        absent = np.ones((count, len(filled) + 1), bool)
        absent[rows, slots[places]] = False
        more_rows, more_places = np.nonzero(absent[:, :-1])
        rows, places = np.append(rows, more_rows), np.append(places, filled[more_places])
        values = np.append(values, np.zeros(len(more_rows)))
        values = stretched(values, self.lower, self.upper, self.least[places], self.most[places])
        shape = count, int(self.columns.max(initial=0)) + 1
        return Csr.of_entries(values, rows, self.columns[places], shape)

    def lines(self, first_index: int) -> Iterator[str]:
        if self.targets:
            yield "y\n{:.17g} {:.17g}\n{:.17g} {:.17g}\n".format(*self.targets)
        yield "x\n"
        yield f"{self.lower:.17g} {self.upper:.17g}\n"
        for column, least, most in zip(self.columns.tolist(), self.least, self.most, strict=True):
            yield f"{column + first_index} {least:.17g} {most:.17g}\n"


def read_ranges(path: Name, first_index: int) -> Ranges:
    with reading(path) as file:
        return parse_ranges(file, path, first_index)


def parse_ranges(text: Iterable[str], path: Name, first_index: int) -> Ranges:
    lines = [(number, line) for number, line in enumerate(text, 1) if line.strip()]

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
    targets = (*numbers(1, 2), *numbers(2, 2)) if words[:1] == ["y"] else ()
    if words[(start := 3 if targets else 0) :][:1] != ["x"]:
        raise error(start, "the line 'x' of a file of ranges")
    lower, upper = numbers(start + 1, 2)
    if lower == upper:
        raise error(start + 1, "two different limits")
    table = np.reshape([numbers(place, 3) for place in range(start + 2, len(lines))], (-1, 3))
    columns = table[:, 0] - first_index
    wrong = (np.diff(columns, prepend=-1) <= 0) | (columns % 1 != 0) | (columns >= MOST_FEATURES)
    if wrong.any():
        wanted = "a whole index, above the one before" + " (0 needs --zero-based)" * first_index
        raise error(start + 2 + int(wrong.argmax()), wanted)
    varies = table[:, 1] < table[:, 2]
    least, most = table[varies, 1:].T
    return Ranges(lower, upper, columns[varies].astype(np.int64), least, most, targets)
