"""Rewrites a kernel's graph so that its distances keep their digits."""

from typing import NamedTuple

from fastsvm._core.programs.graph import Node, added, polynomial
from fastsvm._native import Operation

_DISTANCES = Operation.DISTANCE, Operation.MANHATTAN, Operation.CHI_SQUARED
_COMBINING = Operation.SUM, Operation.TIMES, Operation.NORMALIZE
_RISING = Operation.RBF, Operation.MATERN, Operation.POLYNOMIAL, Operation.EXP, *_COMBINING
# The core's distance steps give minus half a distance, so from 0 to the point -2 u this gives u.
_ON_A_LINE = Node(Operation.MANHATTAN, input=0)


def without_origin(node: Node) -> Node:
    """Replaces each term x . z by -|x - z|^2 / 2 and drops constants, which keeps all distances."""
    if node.operation == Operation.PRODUCT:
        return node._replace(operation=Operation.DISTANCE, a=0.0)
    if node.first and node.is_affine:
        first = without_origin(node.first)
        return first if node.a == 1 else polynomial(first, node.a)
    if node.first and node.second and node.operation == Operation.SUM:
        return node._replace(first=without_origin(node.first), second=without_origin(node.second))
    return node


class Radial(NamedTuple):
    """A kernel as an increasing function of one `key`, which ranks rows even if it underflows."""

    key: Node
    profile: Node  # that function, as a kernel between 0 and the point -2 key on a line


def _keys(node: Node | None) -> set[Node | None]:
    """The distances that a node increases with. The set holds None if anything else matters."""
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
    """The u for which a node is a multiple of exp(2 u), if there is one."""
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
    """Finds a kernel's key, if it has one. `peak` is k(x, x), which is then the same for all x."""
    key, *others = _keys(root)
    if key and not others:
        return Radial(key, _on_a_line(root))
    key = _exponent(root)
    return key and Radial(key, polynomial(Node(Operation.RBF, _ON_A_LINE, a=1.0), peak))
