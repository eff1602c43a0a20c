"""Ways to hold rows out. Each yields its splits lazily, and keeps any groups whole."""

import math
import warnings
from collections.abc import Iterator
from itertools import combinations
from numbers import Integral
from typing import Any, ClassVar, TypeAlias

import numpy as np
from sklearn import model_selection as theirs
from sklearn.utils import check_consistent_length, check_random_state, indexable
from sklearn.utils.multiclass import type_of_target

from fastsvm import _parameters as rules
from fastsvm._containers import take_rows
from fastsvm._dlpack import on_host
from fastsvm._estimator import Stored
from fastsvm._parameters import parameter, with_parameters
from fastsvm.model_selection._groups import Places, deal, draw, numbered

Seed: TypeAlias = int | np.random.RandomState | None
_TEST_SIZE = rules.number("a share between 0 and 1", lambda size: 0 < size < 1).otherwise(
    rules.COUNT
)
_FOLDS = rules.integer("an integer from 2 up", lambda value: value > 1)


def row_count(X: Any) -> int:
    if X is None:
        raise ValueError("The number of splits depends on the rows, so X must be given.")
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def complement(rows: Places, count: int) -> Places:
    return np.delete(np.arange(count), rows)


def warn_of_lost_classes(y: Any, tests: list[Places], stacklevel: int = 3) -> None:
    """Warns if a test set holds every row of a class that is not rare."""
    classes = numbered(y, "y")
    sizes = np.bincount(classes)
    common = sizes >= max(2, 0.2 * len(classes) / len(sizes))
    for test in (test for test in tests if len(test) > 1):
        lost = common & (np.bincount(classes[test], minlength=len(sizes)) == sizes)
        if lost.any():
            name = np.ravel(y)[classes == lost.argmax()][:1].tolist()[0]
            warnings.warn(
                f"One fold holds out every row of the class {name!r}, so its model cannot predict "
                "that class. Are the rows sorted by class? Use stratify=True.",
                stacklevel=stacklevel,
            )
            return


def has_classes(y: Any) -> bool:
    if y is None:
        return False
    # scikit-learn warns if most labels are distinct, and casts a NaN before it refuses it.
    twice = take_rows(indexable(y)[0], np.arange(row_count(y)).repeat(2))
    with np.errstate(invalid="ignore"):
        return type_of_target(twice, input_name="y") in ("binary", "multiclass")


def _strata(stratify: bool, y: Any, count: int) -> Places:
    if stratify and not has_classes(y):
        raise ValueError("stratify=True needs y, as one column of class labels.")
    return numbered(y, "y") if stratify else np.zeros(count, np.intp)


class Splitter(Stored, theirs.BaseCrossValidator):
    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}
    _rules: ClassVar[dict[str, rules.Rule]] = {}

    def __post_init__(self) -> None:
        rules.check_parameters(self, self._rules)

    def _tests(self, count: int, y: Any, groups: Places | None) -> Iterator[Places]:
        raise NotImplementedError

    def _held_out(self, X: Any, y: Any, groups: Any) -> Iterator[Places]:
        rules.check_parameters(self, self._rules)
        y, groups = on_host(y, "y"), on_host(groups, "groups")
        check_consistent_length(X, y, groups)
        return self._tests(row_count(X), y, None if groups is None else numbered(groups, "groups"))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Places, Places]]:
        """Yield the training rows and the test rows of each split, both in increasing order."""
        for test in self._held_out(X, y, groups):
            yield complement(test, row_count(X)), test


def _require(needed: int, count: int, groups: Places | None, request: str) -> int:
    """Returns how many rows, or groups, there are."""
    units = count if groups is None else int(groups.max()) + 1
    if units < needed:
        kind, aside = ("rows", f" (n_samples={count})") if groups is None else ("groups", "")
        raise ValueError(f"{request} needs at least {needed} {kind}, but there are {units}{aside}.")
    return units


@with_parameters
class KFold(Splitter):
    """A partition into `n_splits` parts, each held out once.

    Parameters
    ----------
    n_splits : int, default=5
        From 2 up to the number of rows, or of groups.
    shuffle : bool, default=True
        If not, the folds are scikit-learn's: runs of rows in their order, or in each class's.
    stratify : bool, default=False
        Whether every fold gets an even share of each class, as far as any groups allow.
    n_repeats : int, default=1
        Partitions, each shuffled anew.
    random_state : int, RandomState or None, default=0
        Seeds the draw. With None, each call of `split` differs.
    """

    __module__ = "fastsvm.model_selection"
    n_splits: int = parameter(_FOLDS, default=5, kw_only=False)
    shuffle: bool = parameter(rules.BOOLEAN, default=True)
    stratify: bool = parameter(rules.BOOLEAN, default=False)
    n_repeats: int = parameter(rules.COUNT, default=1)
    random_state: Seed = parameter(rules.RANDOM_STATE, default=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_repeats > 1 and not self.shuffle:
            raise ValueError("n_repeats above 1 needs shuffle=True, or every repeat is the same.")

    def _tests(self, count: int, y: Any, groups: Places | None) -> Iterator[Places]:
        _require(self.n_splits, count, groups, f"n_splits={self.n_splits}")
        classes = _strata(self.stratify, y, count)
        random = check_random_state(self.random_state) if self.shuffle else None
        for _ in range(self.n_repeats):
            if groups is None:
                make = theirs.StratifiedKFold if self.stratify else theirs.KFold
                splitter = make(self.n_splits, shuffle=bool(self.shuffle), random_state=random)
                tests = (test for _, test in splitter.split(classes, classes))
            else:
                parts = deal(groups, classes, self.n_splits, random)
                tests = (np.flatnonzero(parts == part) for part in range(self.n_splits))
            if self._warns and has_classes(y):
                warn_of_lost_classes(y, every := list(tests))
                tests = (test for test in every)
            yield from tests

    @property
    def _warns(self) -> bool:
        return not (self.shuffle or self.stratify)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """`n_splits` times `n_repeats`."""
        return int(self.n_splits * self.n_repeats)


@with_parameters
class RepeatedSubsampling(Splitter):
    """Several independent random test sets, which may overlap.

    Parameters
    ----------
    n_splits : int, default=10
        How many test sets to draw.
    test_size : float or int, default=0.25
        A share of the rows, rounded up, or their number. Whole groups come near to it.
    stratify : bool, default=False
        Whether to hold out that share of each class.
    random_state : int, RandomState or None, default=0
        Seeds the draw. With None, each call of `split` differs.
    """

    __module__ = "fastsvm.model_selection"
    n_splits: int = parameter(rules.COUNT, default=10, kw_only=False)
    test_size: float = parameter(_TEST_SIZE, default=0.25)
    stratify: bool = parameter(rules.BOOLEAN, default=False)
    random_state: Seed = parameter(rules.RANDOM_STATE, default=0)

    def _tests(self, count: int, y: Any, groups: Places | None) -> Iterator[Places]:
        given = self.test_size
        size = given if isinstance(given, Integral) else math.ceil(given * count)
        if size >= count:
            raise ValueError(f"test_size={given} leaves none of the {count} rows for training.")
        _require(2, count, groups, "Holding out")
        classes, random = _strata(self.stratify, y, count), check_random_state(self.random_state)
        if groups is None:
            make = theirs.StratifiedShuffleSplit if self.stratify else theirs.ShuffleSplit
            splitter = make(self.n_splits, test_size=int(size), random_state=random)
            return (np.sort(test) for _, test in splitter.split(classes, classes))
        masks = (draw(groups, classes, size / count, random) for _ in range(self.n_splits))
        return map(np.flatnonzero, masks)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of test sets."""
        return int(self.n_splits)


class Holdout(RepeatedSubsampling):
    """One random test set.

    Parameters
    ----------
    test_size, stratify, random_state
        As for `RepeatedSubsampling`.
    """

    __module__ = "fastsvm.model_selection"

    def __init__(
        self, test_size: float = 0.25, *, stratify: bool = False, random_state: Seed = 0
    ) -> None:
        super().__init__(1, test_size=test_size, stratify=stratify, random_state=random_state)


@with_parameters
class LeavePOut(Splitter):
    """Every set of `p` rows, or with groups every set of `p` groups.

    Parameters
    ----------
    p : int
        How many are held out at a time.
    """

    __module__ = "fastsvm.model_selection"
    p: int = parameter(rules.COUNT, kw_only=False)

    def _units(self, count: int, groups: Places | None) -> int:
        return _require(self.p + 1, count, groups, f"Leaving {self.p} out")

    def _tests(self, count: int, y: Any, groups: Places | None) -> Iterator[Places]:
        for some in combinations(range(self._units(count, groups)), self.p):
            yield np.array(some) if groups is None else np.flatnonzero(np.isin(groups, some))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The exact count, however large. It needs X or the groups."""
        return math.comb(self._units_of(X, groups), self.p)

    def _units_of(self, X: Any, groups: Any) -> int:
        if groups is None:
            return self._units(row_count(X), None)
        return self._units(0, numbered(groups, "groups"))

    def _digits(self, X: Any, groups: Any) -> float:
        """The count's decimal logarithm, which is quick where the count itself is not."""
        units = self._units_of(X, groups)
        nats = math.lgamma(units + 1) - math.lgamma(self.p + 1) - math.lgamma(units - self.p + 1)
        return nats / math.log(10)


class LeaveOneOut(LeavePOut):
    """Each row in turn, or with groups each group."""

    __module__ = "fastsvm.model_selection"

    def __init__(self) -> None:
        super().__init__(1)
