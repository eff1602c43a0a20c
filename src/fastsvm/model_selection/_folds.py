"""From a `cv` parameter to the splits that will be run."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn import get_config
from sklearn import model_selection as theirs

from fastsvm._memory import check_memory
from fastsvm.model_selection._groups import Places, numbered
from fastsvm.model_selection._splitters import (
    KFold,
    LeavePOut,
    Splitter,
    complement,
    has_classes,
    row_count,
    warn_of_lost_classes,
)

MOST_SPLITS = 1_000_000  # unless there are even more rows
_MOST_DIGITS = 100  # of a count that is worth working out: a million digits take minutes
_SAMPLE_SPLITS = 10  # from which the size of all is estimated


@dataclass
class Folds:
    """The splits of `count` rows. `trains` has only the training sets that are not the rest."""

    count: int
    tests: list[Places]
    trains: dict[int, Places]

    def train(self, fold: int) -> Places:
        rows = self.trains.get(fold)
        return complement(self.tests[fold], self.count) if rows is None else rows

    def training_rows(self, fold: int) -> int:
        return len(self.trains[fold]) if fold in self.trains else self.count - len(self.tests[fold])

    @property
    def is_partition(self) -> bool:
        return bool((np.bincount(np.concatenate(self.tests), minlength=self.count) == 1).all())

    @property
    def leaves_one_out(self) -> bool:
        return len(self.tests) == self.count and not self.trains and self.is_partition


def splitter_of(cv: Any, y: Any, classifier: bool, grouped: bool) -> Any:
    """An integer gives scikit-learn's folds, or similar ones that keep any groups whole."""
    if isinstance(cv, type):
        raise ValueError(f"cv must be a splitter, not its class: write {cv.__name__}(...).")
    if grouped and (cv is None or isinstance(cv, Integral)):
        return KFold(
            5 if cv is None else int(cv), shuffle=False, stratify=classifier and has_classes(y)
        )
    return theirs.check_cv(cv, y, classifier=classifier)


def _checked(rows: Any, count: int) -> Places:
    places = np.arange(count)[rows] if len(rows) else ()
    if not len(places):
        raise ValueError("A split has no training rows, or no test rows.")
    return np.asarray(places)


def _count_splits(splitter: Any, X: Any, y: Any, metadata: dict[str, Any]) -> int:
    digits = splitter._digits(X, metadata.get("groups")) if isinstance(splitter, LeavePOut) else 0
    if digits > _MOST_DIGITS:
        words = f"{10 ** (digits % 1):.6g}e+{int(digits)}"
    elif (splits := splitter.get_n_splits(X, y, **metadata)) > max(MOST_SPLITS, row_count(X)):
        words = f"{splits:,}" if splits < 10**_MOST_DIGITS else f"{Decimal(splits):.6g}"
    else:
        return int(splits)
    raise ValueError(
        f"{splitter!r} gives {words} splits, and at most {MOST_SPLITS:,} can be run. "
        "RepeatedSubsampling takes a random sample of them."
    )


def _sides(
    splitter: Any, X: Any, y: Any, metadata: dict[str, Any]
) -> Iterator[tuple[Places | None, Places]]:
    """Each split's training rows, unless they are simply the others, and its test rows."""
    count, groups = row_count(X), metadata.get("groups")
    if isinstance(splitter, Splitter):
        yield from ((None, test) for test in splitter._held_out(X, y, groups))
        return
    numbers = None if groups is None else numbered(groups, "groups")
    for sides in splitter.split(X, y, **metadata):
        train, test = (_checked(side, count) for side in sides)
        if numbers is not None and np.isin(numbers[test], numbers[train]).any():
            raise ValueError(
                f"{type(splitter).__name__.lstrip('_')} puts rows of one group on both sides of a "
                "split. Pass an integer as cv, or a splitter that keeps groups whole, as fastsvm's "
                "do."
            )
        yield None if np.array_equal(train, complement(test, count)) else train, test


def make_folds(cv: Any, X: Any, y: Any, classifier: bool, **metadata: Any) -> Folds:
    """`metadata` is for the splitter, and has `groups` if there are any."""
    count, groups = row_count(X), metadata.get("groups")
    splitter = splitter_of(cv, y, classifier, groups is not None)
    if not get_config()["enable_metadata_routing"]:
        metadata = {"groups": groups}
    splits = _count_splits(splitter, X, y, metadata)
    if type(splitter) is theirs.LeaveOneOut and groups is None and count > 1:
        return Folds(count, list(np.arange(count)[:, None]), {})
    folds = Folds(count, [], {})
    for fold, (train, test) in enumerate(_sides(splitter, X, y, metadata)):
        folds.tests.append(test)
        if train is not None:
            folds.trains[fold] = train
        if fold == _SAMPLE_SPLITS:
            doubles = splits * min(map(len, folds.tests))
            check_memory(2 * doubles, f"Holding {splits:,} splits", "Use fewer.")
    if not folds.tests:
        raise ValueError("cv gave no splits. Was it an iterator that had been used up?")
    if classifier and not getattr(splitter, "_warns", False) and has_classes(y):
        warn_of_lost_classes(y, folds.tests, stacklevel=4)
    return folds


class WholeGroups(theirs.BaseCrossValidator):
    """Makes any search, scikit-learn's too, keep groups whole as ours does with this `cv`."""

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, cv: Any, classifier: bool) -> None:
        self.cv, self.classifier = cv, classifier
        # From these, a halving search tells whether the splits are the same each time.
        self.shuffle = getattr(cv, "shuffle", hasattr(cv, "random_state"))
        self.random_state = getattr(cv, "random_state", None)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return int(splitter_of(self.cv, y, self.classifier, True).get_n_splits(X, y, groups))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Places, Places]]:
        splitter = splitter_of(self.cv, y, self.classifier, True)
        folds = make_folds(splitter, X, y, False, groups=groups)
        return ((folds.train(fold), test) for fold, test in enumerate(folds.tests))
