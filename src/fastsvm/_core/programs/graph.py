"""The graph that a kernel compiles to, and its order as steps of the core."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from fastsvm._native import STEP, Operation, Records

_FLOOR = 1e-3  # for k(x, x); normalising magnifies rounding by its inverse root at most


class Node(NamedTuple):
    """An `fsvm_step` that holds the nodes that it reads. Equal nodes are computed once."""

    operation: Operation
    first: "Node | None" = None
    second: "Node | None" = None
    degree: int = 0
    a: float = 0.0
    b: float = 0.0
    input: int = -1

    @property
    def is_affine(self) -> bool:
        return self.operation == Operation.POLYNOMIAL and self.degree == 1


def polynomial(node: Node, a: float = 1, b: float = 0, degree: int = 1) -> Node:
    return Node(Operation.POLYNOMIAL, node, None, int(degree), float(a), float(b))


def _unscaled(node: Node) -> tuple[Node, float]:
    if node.first and node == polynomial(node.first, node.a):
        return node.first, node.a
    return node, 1.0


def added(first: Node, second: Node) -> Node:
    """The sum of two nodes. Their constant factors become the sum's own `a` and `b`."""
    (first, a), (second, b) = _unscaled(first), _unscaled(second)
    return Node(Operation.SUM, first, second, a=a, b=b)


class Terms(NamedTuple):
    """A kernel as a sum, with each term's factor."""

    linear: dict[int, float]  # dot products, by their inputs
    others: dict[Node, float]
    constant: float


def terms_of(root: Node) -> Terms:
    linear, others = defaultdict[int, float](float), defaultdict[Node, float](float)
    constant, pending = 0.0, [(root, 1.0)]
    while pending:
        node, factor = pending.pop()
        if node.first and node.second and node.operation == Operation.SUM:
            pending += [(node.second, factor * node.b), (node.first, factor * node.a)]
        elif node.first and node.is_affine:
            pending.append((node.first, factor * node.a))
            constant += factor * node.b
        elif node.operation == Operation.PRODUCT and factor >= 0:
            linear[node.input] += factor
        else:
            others[node] += factor
    return Terms(linear, others, constant)


def _in_order(root: Node, shared: set[int]) -> dict[Node, tuple[float, ...]]:
    steps: dict[Node, tuple[float, ...]] = {}
    places: dict[Node | None, int] = {None: -1}

    def place(node: Node | None) -> int:
        if node and node not in places:
            first = node.first
            if node.input in shared and node.operation in (Operation.PRODUCT, Operation.DISTANCE):
                first = Node(Operation.CENTRED, input=node.input)
            sources = place(first), place(node.second)
            places[node] = len(steps)
            steps[node] = node.operation, node.input, *sources, node.degree, node.a, node.b
        return places[node]

    place(root)
    return steps


def _has_floor(node: Node | None) -> bool:
    """Whether k(x, x) stays well above 0 for rows near the origin."""
    if node is None or node.operation in (Operation.RBF, Operation.MATERN, Operation.EXP):
        return node is not None
    if node.operation == Operation.POLYNOMIAL:
        return node.b >= _FLOOR or (node.b >= 0 and node.a >= _FLOOR and _has_floor(node.first))
    first, second = _has_floor(node.first), _has_floor(node.second)
    if node.operation == Operation.SUM:
        return (first and node.a >= _FLOOR) or (second and node.b >= _FLOOR)
    return node.operation == Operation.TIMES and first and second


def as_steps(root: Node) -> Records:
    """Orders a graph as the core's steps, each after those that it reads.

    An input that needs both products and distances gets them from one centred product, unless a
    normalisation would magnify that product's rounding for a new row near the origin.
    """
    nodes = _in_order(root, set())
    products, distances = (
        {node.input for node in nodes if node.operation == operation}
        for operation in (Operation.PRODUCT, Operation.DISTANCE)
    )
    shared, normalised = products & distances, set[Node | None]()
    for node in reversed(nodes) if shared else ():
        if node in normalised or (
            node.operation == Operation.NORMALIZE and not _has_floor(node.first)
        ):
            normalised |= {node.first, node.second}
            shared -= {node.input} if node.operation == Operation.PRODUCT else set()
    return np.array(list(_in_order(root, shared).values()), STEP)
