"""A compiled kernel, with the rows that it compares others with."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from copy import copy
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastsvm import _native
from fastsvm._core.programs.graph import Node, added, as_steps, polynomial
from fastsvm._memory import check_memory
from fastsvm._native import Card, Floats, Gram, Indices, Operation, Steps
from fastsvm._sparse import Places, Rows, some_columns

ACCURACY = 1e-13  # the usual tolerance on a kernel matrix, relative to its largest value
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
# The size of a batch of new rows, whose encoded form can be much larger than they are.
_ROWS_AT_ONCE, _LETTERS_AT_ONCE = 4096, 1 << 18

Encoder: TypeAlias = Callable[[Rows, int], Any]  # from rows and a number of threads to an input


class Source(NamedTuple):
    """How one of the core's inputs is made from the caller's rows."""

    columns: Places | None = None  # those that it reads, if not all
    kind: Hashable = "vectors"  # names the encoding; "vectors" are the columns themselves
    encode: Encoder = lambda rows, _: rows


def _encoded(sources: Sequence[Source], rows: Rows, threads: int) -> list[Any]:
    return [source.encode(some_columns(rows, source.columns), threads) for source in sources]


def fingerprints_of(inputs: list[Any], threads: int) -> NDArray[np.uint64]:
    hashes: Any = np.zeros(inputs[0].shape[0], np.uint64)
    for X in inputs:
        numbers = X.numbers() if hasattr(X, "numbers") else X
        hashes = hashes * _HASH_FACTOR + _native.fingerprints(numbers, threads)
    return np.asarray(hashes)


class Program:
    """A kernel's graph as the core's `steps`, and the `inputs` that they read for some rows.

    `indefinite` says that the kernel is known not to be Mercer, `checked` that all rows will be
    finite vectors already, and `on_strings` that an input's size follows its rows' letters.
    Its Gram matrices, and those of programs derived from it, are on `device`, or else on the CPU.
    """

    def __init__(
        self,
        root: Node,
        sources: Sequence[Source],
        rows: Rows,
        threads: int,
        device: Card | None = None,
        *,
        indefinite: bool = False,
        checked: bool = True,
        on_strings: bool = False,
    ) -> None:
        self._compile(root, indefinite)
        self.sources, self.threads, self._on_strings = sources, threads, on_strings
        self.device = device
        self._encode: Callable[[Rows, int], list[Any]] = partial(_encoded, sources)
        self.reads_in_place = checked and [it[:2] for it in sources] == [(None, "vectors")]
        self.inputs = self._encode(rows, threads)
        for objects in self.functions().values():
            objects.reference = True

    @classmethod
    def linear(cls, vectors: Any, threads: int = 1, device: Card | None = None) -> Self:
        return cls(Node(Operation.PRODUCT, input=0), [Source()], vectors, threads, device)

    @classmethod
    def precomputed(cls, matrix: Floats, threads: int = 1) -> Self:
        return cls(Node(Operation.PRECOMPUTED, input=0), [Source()], matrix, threads)

    def _compile(self, root: Node, indefinite: bool) -> None:
        self.root, self.steps = root, Steps(as_steps(root), indefinite)
        operations = self.steps.steps["operation"].tolist()
        self.is_linear = operations == [Operation.PRODUCT]
        self.is_precomputed = operations == [Operation.PRECOMPUTED]
        self.calls_functions = Operation.FUNCTION in operations

    def with_root(self, root: Node) -> Self:
        """The program of another graph on the same inputs."""
        other = copy(self)
        if root != self.root:
            other._compile(root, self.steps.indefinite)
            other._note_inspection()
        return other

    def on_host(self) -> Self:
        """For work so small that a device's copy of the rows would cost more."""
        other = copy(self) if self.device else self
        other.device = None
        return other

    def derived(
        self, root: Node, change: Callable[[list[Any]], list[Any]], sources: Sequence[int | None]
    ) -> Self:
        """The program of another graph, on what `change` makes of any rows' inputs.

        For each new input, `sources` names the old one whose columns it has, if there is one.
        """
        other, encode = copy(self), self._encode
        vars(other).pop("fingerprints", None)
        other.sources = [Source(kind=None) if at is None else self.sources[at] for at in sources]
        other._encode = lambda rows, threads: change(encode(rows, threads))
        other.inputs, other.reads_in_place = change(self.inputs), False
        other._compile(root, self.steps.indefinite)
        other._note_inspection()
        return other

    def by_number(self, rows: Any) -> Self:
        """The program of some of its rows. In place of new rows, it takes the numbers of any."""
        inputs, sources = self.inputs, range(len(self.inputs))
        other = self.derived(self.root, lambda _: [X[rows] for X in inputs], sources)
        other._encode = lambda numbers, _: [X[numbers] for X in inputs]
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

    @property
    def is_foreign(self) -> bool:
        """Whether the caller computes some of the values, so that their rounding is unknown."""
        return self.is_precomputed or self.calls_functions

    def gram(
        self, rows: Any = None, starts: Any = None, *, cache_bytes: int = 0, threads: int = 0
    ) -> Gram:
        """The core's Gram matrix of some rows, by default all, in groups that begin at `starts`."""
        rows = np.arange(self.count, dtype=np.int32) if rows is None else np.asarray(rows, np.int32)
        starts = np.array([0, len(rows)], np.int32) if starts is None else starts
        threads = threads or self.threads
        return Gram(
            self.steps,
            self.inputs,
            rows,
            starts,
            cache_bytes=cache_bytes,
            threads=threads,
            device=self.device,
        )

    def functions(self) -> dict[int, Any]:
        """The inputs that users' functions compare, by the places of their steps."""
        steps = self.steps.steps[["operation", "input"]].tolist() if self.calls_functions else []
        return {
            place: self.inputs[input]
            for place, (operation, input) in enumerate(steps)
            if operation == Operation.FUNCTION
        }

    def in_batches(self, rows: Rows, threads: int) -> Iterator[list[Any]]:
        """Yields the inputs for new rows, a batch at a time. None stands for the program's own."""
        if rows is None:
            yield self.inputs
            return
        if self.reads_in_place or rows.shape[0] <= 1:
            yield self._encode(rows, threads)
            return
        shares = np.full(rows.shape[0], 1 / _ROWS_AT_ONCE)
        if self._on_strings and rows.dtype == object:
            letters = [len(item) if isinstance(item, str) else 0 for item in rows.flat]
            shares += np.reshape(letters, (len(rows), -1)).sum(axis=1) / _LETTERS_AT_ONCE
        cuts = np.flatnonzero(np.diff(np.ceil(np.cumsum(shares)))) + 1
        for first, last in pairwise([0, *cuts, len(shares)]):
            yield self._encode(rows[first:last] if len(cuts) else rows, threads)

    def filling(self, out: Floats, rows: Rows, threads: int) -> Iterator[tuple[list[Any], Floats]]:
        """Yields each batch's inputs with the rows of `out` that belong to it."""
        for inputs in self.in_batches(rows, threads):
            yield inputs, out[: inputs[0].shape[0]]
            out = out[inputs[0].shape[0] :]

    def inspect(self, rows: Indices | None = None) -> None:
        """Samples users' functions on some rows, to refuse bad ones and to bound their values."""
        for objects in self.functions().values():
            objects.inspect(np.arange(self.count, dtype=np.int32) if rows is None else rows)
        self._note_inspection()

    def _note_inspection(self) -> None:
        for place, objects in self.functions().items():
            self.steps.steps["a"][place] = objects.excess
            self.steps = self.steps._replace(indefinite=self.steps.indefinite or objects.indefinite)

    def diagonal(self, rows: Rows = None, threads: int = 0) -> Floats:
        threads = threads or self.threads
        batches = self.in_batches(rows, threads)
        return np.concatenate([_native.diagonal(self.steps, some, threads) for some in batches])

    def matrix(self, rows: Rows = None, tol: float = ACCURACY, threads: int = 0) -> Floats:
        """The kernel's values between some rows, by default the program's, and the program's."""
        height, threads = self.count if rows is None else rows.shape[0], threads or self.threads
        check_memory(
            height * self.count,
            f"A kernel matrix of {height:,} by {self.count:,} rows",
            "Ask for fewer rows at a time; an SVM takes the kernel itself, and needs no matrix.",
        )
        gram, out = self.gram(threads=threads), np.empty((height, self.count))
        # The core mirrors one half of a matrix, but a user's function may not be symmetric.
        mirrored = rows is None and not self.calls_functions
        for inputs, block in self.filling(out, rows, threads):
            gram.evaluate(None if mirrored else inputs, block, tol=tol, threads=threads)
        return out

    @cached_property
    def fingerprints(self) -> NDArray[np.uint64]:
        """A hash of each row. Equal rows have equal hashes, unless they are users' objects."""
        return fingerprints_of(self.inputs, self.threads)
