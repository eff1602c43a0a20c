"""A table as a command's data: which columns are features, and what the target holds."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsvm._core.pairs import MAX_CLASSES
from fastsvm._csr import Csr
from fastsvm._native import Floats
from fastsvm.io._tables import cells
from fastsvm.io._tables.encoding import Column, Encoding
from fastsvm.io._tables.files import Table, listed, tidy
from fastsvm.io._tables.layout import Layout

_UNNAMED = r"|Unnamed: \d+|__index_level_\d+__"  # a data frame's index, as it is saved
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_FEW_CLASSES = 20  # up to which any numbers may be labels


class Labelled(NamedTuple):
    cells: Floats
    y: Floats  # the targets, or the classes' places among the labels
    columns: tuple[Column, ...]
    labels: tuple[str, ...]


def _are_integers(labels: Sequence[str]) -> bool:
    keys = [*map(cells.key_of, labels)]
    are_plain = all(re.fullmatch("0|[-+]?[1-9][0-9]{0,17}", key) for key in keys)
    return are_plain and len({*map(int, keys)}) == len(keys)


def typed(labels: Sequence[str]) -> NDArray[Any]:
    """In the type that a data frame would give them."""
    keys = [*map(cells.key_of, labels)]
    if keys == ["false", "true"]:
        return np.array([False, True])
    return np.array([*map(int, keys)]) if _are_integers(labels) else np.array(labels)


def _labels(table: Table, target: str) -> tuple[str, ...]:
    """Each as it first stands. Among numbers or booleans, a word such as NA is no label."""
    spellings: dict[str, str] = {}
    for text in cells.texts(table, target)[0]:
        spellings.setdefault(cells.key_of(text), tidy(text))
    spellings.pop("", None)
    known = {key: text for key, text in spellings.items() if not cells.is_missing(key)}
    if known and (all(map(_NUMBER.fullmatch, known)) or known.keys() == {"true", "false"}):
        spellings = known
    if _are_integers([*spellings]):
        return tuple(spellings[key] for key in sorted(spellings, key=int))
    return tuple(sorted(spellings.values()))


def are_numbers(table: Table, target: str) -> bool:
    return all(map(_NUMBER.fullmatch, _labels(table, target)))


def _are_measurements(labels: Sequence[str], rows: int) -> bool:
    """Whether they are numbers, and too many for classes."""
    if not all(map(_NUMBER.fullmatch, labels)):
        return False
    is_fractional = any(re.search("[.,]", cells.key_of(label)) for label in labels)
    are_rare = len(labels) > rows / 2
    return (is_fractional or are_rare) if len(labels) > _FEW_CLASSES else is_fractional and are_rare


def truth(table: Table, target: str, labels: Sequence[str]) -> Floats:
    """The targets, or places among any labels. NaN is missing, and -1 is another label."""
    if not labels:
        return cells.numbers(table, target)
    found, places = cells.texts(table, target)
    codes = cells.places_among([*map(cells.key_of, labels)], found).astype(float)
    codes[(codes < 0) & np.array([cells.is_missing(tidy(text)) for text in found], bool)] = np.nan
    return np.asarray(codes[places])


def _checked_labels(table: Table, target: str) -> tuple[str, ...]:
    labels = _labels(table, target)
    if _are_measurements(labels, len(table.rows)):
        raise ValueError(
            f"{table.source}: {target!r} holds {len(labels):,} different numbers, which look like "
            "measurements and not classes. For regression, use -s 3."
        )
    if len(labels) == len(table.rows) > _FEW_CLASSES:
        raise ValueError(
            f"{table.source}: no two rows have the same {target!r}, so it is no class."
        )
    if len(labels) > MAX_CLASSES:
        raise ValueError(
            f"{table.source}: {target!r} has {len(labels):,} labels, and the limit is "
            f"{MAX_CLASSES:,} classes."
        )
    if target in labels and table.delimiter:
        for row in np.flatnonzero(truth(table, target, labels) == labels.index(target))[:1]:
            if [tidy(column[row].as_py()) for column in table.columns] == table.names:
                raise table.error(target, row, "it repeats the header. Delete that row")
    return labels


def _warn_of_labels(labels: Sequence[str]) -> None:
    if words := [label for label in labels if cells.is_missing(label) and label.lower() != "none"]:
        message = f"{listed(words)} is taken for a class. If it means no label, empty those cells"
        warnings.warn(message, stacklevel=1)
    cases = Counter(label.casefold() for label in labels)
    if alike := [label for label in labels if cases[label.casefold()] > 1]:
        warnings.warn(
            f"{listed(alike)} differ only in case, but are separate classes", stacklevel=1
        )


def _features(table: Table, left_out: Collection[str | None]) -> list[str]:
    names = []
    for place, (name, column) in enumerate(zip(table.names, table.columns, strict=True), 1):
        if name in left_out:
            continue
        if not re.fullmatch(_UNNAMED, name):
            names.append(name)
        elif any(str(value or "").strip() for value in column.unique().to_pylist()):
            warnings.warn(f"column {place} has no name of its own, so it is left out", stacklevel=1)
    return names


def _warn_of_idle(table: Table, found: Floats, columns: Sequence[Column]) -> None:
    used = {column.name for column in Encoding.of(found, columns, 0, 1).columns}
    if not used:
        raise ValueError(f"{table.source} has no column to learn from: none tells its rows apart.")
    if idle := [column.name for column in columns if column.name not in used]:
        message = f"left out, as each has one value, or text that never repeats: {listed(idle)}"
        warnings.warn(message, stacklevel=1)
    for column, own in zip(columns, found.T, strict=True):
        if column.name in used and column.values:
            alone = np.count_nonzero(np.bincount(own.astype(np.intp)) == 1)
            if alone > max(len(own) / 4, _FEW_CLASSES):
                warnings.warn(
                    f"{column.name!r} is read as categories, but {alone:,} of its values stand "
                    f"only once, and count for nothing. It holds {listed(column.values)}",
                    stacklevel=1,
                )


def labelled(
    table: Table,
    target: str | None,
    holds: str | None,
    ignored: Collection[str],
    categories: Collection[str],
) -> Labelled:
    """`holds` is "classes" or "numbers", or None if the target is only to be left out."""
    table.require([*filter(None, [target]), *ignored, *categories])
    table = table.only(~table.are_empty())
    if not len(table.rows):
        raise ValueError(f"{table.source}: it has no rows.")
    labels, y = tuple[str, ...](), np.ones(len(table.rows))
    if target and holds:
        labels = _checked_labels(table, target) if holds == "classes" else ()
        y = truth(table, target, labels)
        if (lacks := np.isnan(y)).all():
            raise ValueError(f"{table.source}: no row has a value for {target!r}.")
        if lacks.any():
            warnings.warn(
                f"{table.source}: {target!r} is missing in {lacks.sum():,} of {len(y):,} rows, "
                f"which are left out. The first is row {table.rows[lacks.argmax()]}",
                stacklevel=1,
            )
        table, y = table.only(~lacks), y[~lacks]
    columns = tuple(
        cells.described(
            table, name, "category" if name in categories else cells.kind_of_column(table, name)
        )
        for name in _features(table, {target, *ignored})
    )
    found = cells.cells_of(table, columns)
    _warn_of_idle(table, found, columns)
    _warn_of_labels(labels)
    return Labelled(found, y, columns, labels)


def new_rows(table: Table, layout: Layout, target: str | None) -> tuple[Csr, Floats | None]:
    """The rows as the model takes them, and their `truth` if any of them has the target."""
    filled = np.flatnonzero(~(empty := table.are_empty()))
    if not len(filled):
        raise ValueError(f"{table.source}: it has no rows.")
    table, encoding = table.only(np.arange(len(empty)) <= filled[-1]), layout.encoding
    if len(filled) < len(table.rows):
        warnings.warn(
            f"{table.source}: {len(table.rows) - len(filled):,} of its rows are empty, from row "
            f"{empty.argmax() + 1} below the header. They are kept, as rows of missing values, so "
            "that the output lines up with the table",
            stacklevel=1,
        )
    X = encoding.transform(cells.new_cells(table, encoding.columns), encoding.columns)
    y = truth(table, target, layout.labels) if target and target in table.names else None
    if target and y is not None and layout.labels and (unknown := y < 0).any():
        warnings.warn(
            f"{table.source}: in {unknown.sum():,} of {len(y):,} rows, {target!r} is none of the "
            f"model's labels ({listed(layout.labels)}), but "
            + cells.some_of(table, target, unknown),
            stacklevel=1,
        )
    return X, None if y is None or np.isnan(y).all() else y
