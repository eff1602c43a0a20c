"""A compiled kernel, with the rows that it compares others with."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastsvm import _native
from fastsvm._core.programs.graph import Node, added, as_steps, polynomial
from fastsvm._memory import check_memory
from fastsvm._native import Floats, Gram, Indices, Operation, Steps
from fastsvm._sparse import Places, Rows, far_centre, less, some_columns

ACCURACY = 1e-13  # of a kernel matrix, beside its largest value
_STIRRING = np.uint64(0x9E3779B97F4A7C15)
# Of new rows, whose features can be much larger than they are.
_ROWS_AT_ONCE, _LETTERS_AT_ONCE = 4096, 1 << 18


Encoder: TypeAlias = Callable[[Rows, int], Any]  # from rows and a number of threads to an input


class Source(NamedTuple):
    """How one of the core's inputs is made from the caller's rows."""

    columns: Places | None = None  # those that it reads, if not all
    kind: Hashable = "vectors"  # names the encoding; "vectors" are the columns themselves
    encode: Encoder = lambda rows, _: rows


def fingerprints_of(inputs: list[Any], threads: int) -> NDArray[np.uint64]:
    hashes: Any = np.zeros(inputs[0].shape[0], np.uint64)
    for X in inputs:
        numbers = X.numbers() if hasattr(X, "numbers") else X
        hashes = hashes * _STIRRING + _native.fingerprints(numbers, threads)
    return np.asarray(hashes)


class Program:
    """A kernel's graph as the core's `steps`, and the `inputs` that they read for some rows.

    `indefinite` says that the kernel is known not to be Mercer, `checked` that all rows will be
    float64 vectors already, and `on_strings` that an input's size follows its rows' letters.
    """

    def __init__(
        self,
        root: Node,
        sources: Sequence[Source],
        rows: Rows,
        threads: int,
        *,
        indefinite: bool = False,
        checked: bool = True,
        on_strings: bool = False,
    ) -> None:
        self._compile(root, indefinite)
        self.threads, self._sources, self._on_strings = threads, sources, on_strings
        self._changes: list[Callable[[list[Any]], list[Any]]] = []
        # For each input: the columns of the table that it reads, and how it encodes them.
        self.columns: list[Any] = [source.columns for source in sources]
        self.kinds: list[Any] = [source.kind for source in sources]
        self._reads_in_place = checked and (self.columns, self.kinds) == ([None], ["vectors"])
        self.inputs = self.encode(rows, threads)
        for objects in self._objects().values():
            objects.reference = True

    @classmethod
    def linear(cls, vectors: Any, threads: int = 1) -> Self:
        return cls(Node(Operation.PRODUCT, input=0), [Source()], vectors, threads)

    @classmethod
    def precomputed(cls, matrix: Floats, threads: int = 1) -> Self:
        return cls(Node(Operation.PRECOMPUTED, input=0), [Source()], matrix, threads)

    def _compile(self, root: Node, indefinite: bool) -> None:
        self.root, self.steps = root, Steps(as_steps(root), indefinite)
        operations = self.steps.steps["operation"].tolist()
        self.is_linear = operations == [Operation.PRODUCT]
        self.is_precomputed = operations == [Operation.PRECOMPUTED]
        self.calls_functions = Operation.FUNCTION in operations

    def derived(
        self, root: Node, change: Callable[[list[Any]], list[Any]], sources: Sequence[int | None]
    ) -> Self:
        """Another graph, on what `change` makes of the inputs.

        For each new input, `sources` names the old one whose columns it has, if there is one.
        """
        other = copy(self)
        vars(other).pop("fingerprints", None)
        other._compile(root, self.steps.indefinite)
        other.columns, other.kinds = (
            [None if source is None else old[source] for source in sources]
            for old in (self.columns, self.kinds)
        )
        other._changes, other._reads_in_place = [*self._changes, change], False
        other.inputs = change(self.inputs)
        other._take_findings()
        return other

    def plus_linear(self, features: Any, factor: float = 1.0) -> Self:
        """Adds a multiple of the dot product of `features`, for the program's own rows only."""
        count = len(self.inputs)
        root = added(self.root, polynomial(Node(Operation.PRODUCT, input=count), factor))
        return self.derived(root, lambda inputs: [*inputs, features], [*range(count), None])

    @property
    def count(self) -> int:
        """The number of its rows, which for a precomputed matrix are the columns."""
        return int(self.inputs[0].shape[self.is_precomputed])

    def gram(
        self,
        rows: Any = None,
        starts: Indices | None = None,
        *,
        steps: Steps | None = None,
        cache_bytes: int = 0,
        threads: int | None = None,
    ) -> Gram:
        """The core's Gram matrix of some rows, by default all, in groups that begin at `starts`."""
        rows = np.arange(self.count, dtype=np.int32) if rows is None else np.asarray(rows, np.int32)
        starts = np.array([0, len(rows)], np.int32) if starts is None else starts
        steps, threads = steps or self.steps, threads or self.threads
        return Gram(steps, self.inputs, rows, starts, cache_bytes=cache_bytes, threads=threads)

    @property
    def calls_float32(self) -> bool:
        """Whether a function's values are rounded to float32. Known after `inspect`."""
        return any(objects.is_float32 for objects in self._objects().values())

    def _objects(self) -> dict[int, Any]:
        if not self.calls_functions:
            return {}
        steps = self.steps.steps
        places = np.flatnonzero(steps["operation"] == Operation.FUNCTION).tolist()
        return {place: self.inputs[steps["input"][place]] for place in places}

    def encode(self, rows: Rows, threads: int) -> list[Any]:
        inputs = [it.encode(some_columns(rows, it.columns), threads) for it in self._sources]
        for change in self._changes:
            inputs = change(inputs)
        return inputs

    def moved_to_origin(self) -> Self:
        """Centres a linear program's features, for uses to which their origin does not matter.

        Only columns that are never 0 can lie far from it, so sparse rows stay as sparse.
        """
        if self.is_linear and (anchor := far_centre(self.inputs[0])).nnz:
            return self.derived(self.root, lambda inputs: [less(inputs[0], anchor)], [0])
        return self

    def in_batches(self, rows: Rows, threads: int) -> Iterator[list[Any]]:
        """The inputs for new rows, some at a time; with None, the program's own at once."""
        if rows is None:
            yield self.inputs
            return
        if self._reads_in_place or rows.shape[0] <= 1:
            yield self.encode(rows, threads)
            return
        shares = np.full(rows.shape[0], 1 / _ROWS_AT_ONCE)
        if self._on_strings and rows.dtype == object:
            letters = [len(item) if isinstance(item, str) else 0 for item in rows.flat]
            shares += np.reshape(letters, (len(rows), -1)).sum(axis=1) / _LETTERS_AT_ONCE
        cuts = np.flatnonzero(np.diff(np.ceil(np.cumsum(shares)))) + 1
        for first, last in pairwise([0, *cuts, len(shares)]):
            yield self.encode(rows[first:last] if len(cuts) else rows, threads)

    def inspect(self, rows: Indices | None = None) -> None:
        """Before a solve: sample users' functions, of which nothing is known by construction."""
        for objects in self._objects().values():
            objects.inspect(np.arange(self.count, dtype=np.int32) if rows is None else rows)
        self._take_findings()

    def _take_findings(self) -> None:
        for place, objects in self._objects().items():
            self.steps.steps["a"][place] = objects.excess
            self.steps = self.steps._replace(indefinite=self.steps.indefinite or objects.indefinite)

    def diagonal(self, rows: Rows = None, threads: int | None = None) -> Floats:
        threads = threads or self.threads
        batches = self.in_batches(rows, threads)
        return np.concatenate([_native.diagonal(self.steps, some, threads) for some in batches])

    def matrix(
        self,
        rows: Rows = None,
        steps: Steps | None = None,
        tol: float = ACCURACY,
        threads: int | None = None,
    ) -> Floats:
        """Some rows, or the program's own, against its own."""
        width, threads = self.inputs[0].shape[0], threads or self.threads
        height = width if rows is None else rows.shape[0]
        check_memory(
            height * width,
            f"A kernel matrix of {height:,} by {width:,} rows",
            "Ask for fewer rows at a time; an SVM takes the kernel itself, and needs no matrix.",
        )
        gram = self.gram(steps=steps, threads=threads)
        out = np.empty((height, width))
        if rows is None and not self.calls_functions:
            gram.evaluate(None, out, tol=tol, threads=threads)
            return out
        # A function may not be symmetric, so it is asked for both halves.
        rest = out
        for some in self.in_batches(rows, threads):
            gram.evaluate(some, rest[: some[0].shape[0]], tol=tol, threads=threads)
            rest = rest[some[0].shape[0] :]
        return out

    @cached_property
    def fingerprints(self) -> NDArray[np.uint64]:
        """A hash of each row, the same for equal rows unless they are users' objects."""
        return fingerprints_of(self.inputs, self.threads)
