"""Rewrites a kernel's graph so that its distances keep their digits."""

from typing import NamedTuple

from fastsvm._core.programs.graph import Node, added, polynomial
from fastsvm._native import Operation

_DISTANCES = Operation.DISTANCE, Operation.MANHATTAN, Operation.CHI_SQUARED
_RISING = (
    Operation.RBF,
    Operation.MATERN,
    Operation.POLYNOMIAL,
    Operation.EXP,
    Operation.SUM,
    Operation.TIMES,
    Operation.NORMALIZE,
)
# Between the point -2 u and the origin, its value is u.
_ON_A_LINE = Node(Operation.MANHATTAN, input=0)


def without_origin(node: Node) -> Node:
    """A graph with the same distances, whose terms x . z are -|x - z|^2 / 2, and constants 0."""
    if node.operation == Operation.PRODUCT:
        return node._replace(operation=Operation.DISTANCE, a=0.0)
    if node.first and node.operation == Operation.POLYNOMIAL and node.degree == 1:
        first = without_origin(node.first)
        return first if node.a == 1 else polynomial(first, node.a)
    if node.first and node.second and node.operation == Operation.SUM:
        return node._replace(first=without_origin(node.first), second=without_origin(node.second))
    return node


class Radial(NamedTuple):
    """A kernel that rises with one `key`, which still tells rows apart where it underflows."""

    key: Node
    profile: Node  # the kernel of the point -2 key and the origin, on a line


def _keys(node: Node | None) -> set[Node | None]:
    """The distances that it rises with, and None if it depends on anything else."""
    if node is None or node.operation in _DISTANCES:
        return {node} - {None}
    if node.operation not in _RISING or min(node.a, node.b) < 0:
        return {None}
    return _keys(node.first) | _keys(node.second)


def _on_a_line(node: Node) -> Node:
    if node.first is None:
        return _ON_A_LINE
    return node._replace(
        first=_on_a_line(node.first), second=node.second and _on_a_line(node.second)
    )


def _exponent(node: Node | None) -> Node | None:
    """The u for which it is a multiple of exp(2 u), if there is one."""
    if node is None or node.first is None:
        return None
    if node.operation == Operation.RBF:
        return polynomial(node.first, node.a)
    first = _exponent(node.first)
    if first and node.operation == Operation.POLYNOMIAL and node.b == 0:
        return polynomial(first, node.degree)
    if first and node.operation == Operation.TIMES and (second := _exponent(node.second)):
        return added(first, second)
    return first if node.operation == Operation.NORMALIZE else None


def radial(root: Node, peak: float) -> Radial | None:
    """`peak` is a row's value with itself, which for such a kernel is the same for all."""
    key, *others = _keys(root)
    if key and not others:
        return Radial(key, _on_a_line(root))
    key = _exponent(root)
    return key and Radial(key, polynomial(Node(Operation.RBF, _ON_A_LINE, a=1.0), peak))
