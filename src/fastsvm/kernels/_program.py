"""A compiled kernel, with the rows that it compares others with."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastsvm import _native
from fastsvm._native import Floats, Gram, Indices, Operation, Steps
from fastsvm._resources import check_memory
from fastsvm._sparse import far_centre, less
from fastsvm._validation import Rows
from fastsvm.kernels._graph import Node, as_steps
from fastsvm.kernels._scope import Scope, select

if TYPE_CHECKING:
    from fastsvm.kernels._base import Kernel

ACCURACY = 1e-13  # of a kernel matrix, beside its largest value
_STIRRING = np.uint64(0x9E3779B97F4A7C15)
# Of new rows, whose features can be much larger than they are.
_ROWS_AT_ONCE, _LETTERS_AT_ONCE = 4096, 1 << 18


def single_step(operation: Operation) -> Steps:
    return Steps(as_steps(Node(operation, input=0)))


def gram_of(
    steps: Steps, inputs: list[Any], threads: int = 1, rows: Any = None, cache_bytes: int = 0
) -> Gram:
    """Of some rows as one group, or by default of all: for a precomputed matrix, its columns."""
    precomputed = steps.steps["operation"][0] == Operation.PRECOMPUTED
    rows = np.arange(inputs[0].shape[int(precomputed)]) if rows is None else rows
    selection = np.asarray(rows, np.int32), np.array([0, len(rows)], np.int32)
    return Gram(steps, inputs, *selection, cache_bytes=cache_bytes, threads=threads)


def fingerprints_of(inputs: list[Any], threads: int) -> NDArray[np.uint64]:
    hashes: Any = np.zeros(inputs[0].shape[0], np.uint64)
    for X in inputs:
        numbers = X.numbers() if hasattr(X, "numbers") else X
        hashes = hashes * _STIRRING + _native.fingerprints(numbers, threads)
    return np.asarray(hashes)


class Program:
    """The core's `steps`, and its `inputs` for the rows."""

    def __init__(
        self,
        kernel: "Kernel",
        rows: Rows,
        threads: int,
        names: tuple[Any, ...] | None = None,
        training: bool = False,
    ) -> None:
        self.kernel, self.threads = kernel, threads
        scope = Scope(rows, names, kernel._form in ("vectors", "precomputed"), training)
        self._compile(kernel._node(scope), any(part._not_mercer for part in kernel._parts()))
        self._on_strings = any(part._on_strings for part in kernel._parts())
        self.is_precomputed = kernel._form == "precomputed"
        self._encoders = [(key[0], encoder) for key, (_, encoder) in scope.inputs.items()]
        self._changes: list[Callable[[list[Any]], list[Any]]] = []
        # For each input: the columns of the table that it reads, and how it encodes them.
        self.columns: list[Any] = [columns for columns, _ in scope.inputs]
        self.kinds: list[Any] = [kind for _, kind in scope.inputs]
        self._reads_in_place = scope.checked and list(scope.inputs) == [(None, "vectors")]
        self.inputs = self.encode(rows, threads)
        for objects in self._objects().values():
            objects.mark_as_reference()

    def _compile(self, root: Node, indefinite: bool) -> None:
        self.root, self.steps = root, Steps(as_steps(root), indefinite)
        operations = self.steps.steps["operation"].tolist()
        self.is_linear = operations == [Operation.PRODUCT]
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
        return other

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
        inputs = [encoder(select(rows, columns), threads) for columns, encoder in self._encoders]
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

    def inspect(self, rows: Indices) -> None:
        """Before a solve: sample users' functions, of which nothing is known by construction."""
        for place, objects in self._objects().items():
            self.steps.steps["a"][place], indefinite = objects.inspect(rows)
            self.steps = self.steps._replace(indefinite=self.steps.indefinite or indefinite)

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
        gram = gram_of(steps or self.steps, self.inputs, threads)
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
