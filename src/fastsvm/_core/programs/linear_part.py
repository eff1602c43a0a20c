"""The terms of a kernel that are plain dot products of columns, and their move to a new origin.

A machine with an intercept is the same from any origin, but loses digits far from it.
"""

from collections.abc import Callable
from functools import cache, cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsvm import _sparse
from fastsvm._core.programs.graph import Node, Terms, added, polynomial, terms_of
from fastsvm._core.programs.program import Program
from fastsvm._native import Floats, Indices, Matrix, Operation
from fastsvm._scipy import sparse
from fastsvm._sparse import dense, less, lower_median, sample_of, some_columns, widened

_FAR = 32  # a median is far at this many times the rows' spread; nearer, a move gains few digits


class Origin(NamedTuple):
    """A point in the columns of the caller's table. Only its entries other than 0 are listed."""

    columns: NDArray[np.int64]
    values: Floats


def _with_terms(node: Node, change: Callable[[Node], Node]) -> Node:
    """Applies `change` to each term of a weighted sum."""
    if node.first and (node.is_affine or node.operation == Operation.SUM):
        second = node.second and _with_terms(node.second, change)
        return node._replace(first=_with_terms(node.first, change), second=second)
    return change(node)


def _reads(node: Node | None, input: int) -> bool:
    return node is not None and (
        node.input == input or _reads(node.first, input) or _reads(node.second, input)
    )


def program_of(whole: Program, terms: Terms, masked: dict[int, Any]) -> Program | None:
    """The program of some terms of another, or None if there are none.

    `masked` names the linear terms to keep, and gives each the matrix of the program's own rows.
    """
    sources: dict[tuple[int, bool], int] = {}

    def place(source: int, is_masked: bool) -> int:
        return sources.setdefault((source, is_masked), len(sources))

    @cache
    def renumbered(node: Node) -> Node:
        return node._replace(
            first=node.first and renumbered(node.first),
            second=node.second and renumbered(node.second),
            input=place(node.input, False) if node.input >= 0 else -1,
        )

    parts = [(Node(Operation.PRODUCT, input=place(at, True)), terms.linear[at]) for at in masked]
    parts += [(renumbered(node), factor) for node, factor in terms.others.items()]
    nodes = [node if factor == 1 else polynomial(node, factor) for node, factor in parts]
    if not nodes:
        return None
    while len(nodes) > 1:  # in pairs, as a long chain would be too deep to walk
        nodes = [reduce(added, nodes[first : first + 2]) for first in range(0, len(nodes), 2)]
    root = polynomial(nodes[0], b=terms.constant) if terms.constant else nodes[0]
    used = [at for at, _ in sources]
    part = whole.derived(root, lambda inputs: [inputs[at] for at in used], used)
    part.inputs = [masked[at] if is_masked else whole.inputs[at] for at, is_masked in sources]
    return part


def _may_be_far(sample: Floats) -> bool:
    """No median is beyond the largest value, and the rows' spread is at least its column's."""
    if not sample.size:
        return False
    at = np.abs(sample).argmax()
    values, middle = sorted(sample[:, at % sample.shape[1]].tolist()), (len(sample) - 1) // 2
    spread = sorted(abs(value - values[middle]) for value in values)[middle]
    return bool(abs(sample.flat[at]) > _FAR * spread)


def _far_medians(X: Any, rows: Indices) -> tuple[NDArray[Any], Floats]:
    """Finds the columns that lie far from 0 and whose medians subtract exactly; and those."""
    sample, columns = widened(X[sample_of(rows, _sparse.CENTRE_ROWS)]), None
    if not isinstance(sample, np.ndarray):
        sample, columns = _sparse.without_empty_columns(sample)
        sample = sample.toarray()
    with np.errstate(over="ignore", invalid="ignore"):
        if not _may_be_far(sample):
            return np.empty(0, int), np.empty(0)
        medians = lower_median(sample)
        spread = lower_median(np.abs(sample - medians).max(axis=1, initial=0))
        far = np.flatnonzero(np.abs(medians) > _FAR * spread)
        columns, medians = far if columns is None else columns[far], medians[far]
        if not len(far):
            return columns, medians
        values = dense(some_columns(X, tuple(columns))[rows])
        moved = values - medians
        exact = ((moved + medians == values) & (values - moved == medians)).all(axis=0)
    return columns[exact], medians[exact]


class LinearPart:
    """A program's plain dot products, taken together as one dot product of joined features."""

    def __init__(self, program: Program) -> None:
        self.program, self._terms = program, terms_of(program.root)
        self.constant, self._linear = self._terms.constant, self._terms.linear.items()
        plain = [source.kind == "vectors" for source in program.sources]
        self.factors = {at: a for at, a in self._linear if a and plain[at]}  # by their inputs
        self.is_exact = set(self.factors.values()) == {1}  # the features are the columns themselves

    def _has(self, node: Node) -> bool:
        return node.operation == Operation.PRODUCT and node.input in self.factors

    def _joined(self, inputs: Any) -> Matrix:
        parts = [
            inputs[at] if a == 1 else widened(inputs[at]) * a**0.5 for at, a in self.factors.items()
        ]
        if len(parts) == 1:
            return parts[0]  # type: ignore[no-any-return]
        return np.hstack(parts) if isinstance(parts[0], np.ndarray) else sparse.hstack(parts, "csr")

    def alone(self) -> Program:
        """The linear program of the features."""
        if self.program.is_linear:
            return self.program
        product = Node(Operation.PRODUCT, input=0)
        return self.program.derived(product, lambda inputs: [self._joined(inputs)], [None])

    @cached_property
    def rest(self) -> Program | None:
        """The program's other terms, without its constant."""
        inputs = self.program.inputs
        encoded = {at: inputs[at] for at, a in self._linear if a and at not in self.factors}
        return program_of(self.program, self._terms._replace(constant=0), encoded)

    def far_origin(self, rows: Indices) -> Origin | None:
        """An origin near these rows, or None if they are not far from the present one."""
        found: dict[int, float] = {}
        for input in self.factors:
            places, medians = _far_medians(self.program.inputs[input], rows)
            table = self.program.sources[input].columns
            for place, median in zip(places.tolist(), medians.tolist(), strict=True):
                found[place if table is None else table[place]] = median
        return Origin(np.array([*found], np.int64), np.array([*found.values()])) if found else None

    def _centres(self, origin: Origin) -> dict[int, Any]:
        """The origin as a CSR row of each input."""
        centres = {}
        for input in self.factors:
            table, width = self.program.sources[input].columns, self.program.inputs[input].shape[1]
            ends: Any = table if isinstance(table, tuple) else table and (table[0], table[-1])
            reach = 1 + max(*(ends or [width - 1]), *origin.columns)
            places = np.zeros_like(origin.columns), origin.columns
            point = sparse.csr_array((origin.values, places), shape=(1, reach))
            centres[input] = some_columns(point, table)
        return centres

    def features_of(self, origin: Origin) -> Any:
        """The joined features of the origin, as one CSR row."""
        return self._joined(self._centres(origin))

    def moved(self, origin: Origin) -> Program:
        """The whole program, with these terms measured from the origin. The rest keep theirs."""
        centres, sources = self._centres(origin), [*range(len(self.program.inputs))]
        rest = _with_terms(
            self.program.root, lambda node: node._replace(input=-1) if self._has(node) else node
        )
        places = {}
        for input in centres:
            places[input] = len(sources) if _reads(rest, input) else input
            sources += [input] * (places[input] != input)

        def redirect(node: Node) -> Node:
            return node._replace(input=places[node.input]) if self._has(node) else node

        def move(inputs: list[Any]) -> list[Any]:
            moved = [inputs[source] for source in sources]
            for input, place in places.items():
                moved[place] = less(inputs[input], centres[input])
            return moved

        return self.program.derived(_with_terms(self.program.root, redirect), move, sources)
