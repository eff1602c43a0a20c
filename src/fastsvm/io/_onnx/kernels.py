"""A kernel's program as ONNX operators. `fsvm_operation` defines each step."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fastsvm._core.programs.graph import Node
from fastsvm._core.programs.program import Program
from fastsvm._native import Operation
from fastsvm.io._onnx.distances import TERMS, Centred, term_by_term
from fastsvm.io._onnx.encodings import encoded, refusal
from fastsvm.io._onnx.graph import Value
from fastsvm.io._onnx.products import as_csr, product
from fastsvm.io._onnx.table import Table
from fastsvm.kernels._base import Kernel

_FAR = 1000.0  # a Matern kernel is 0 from here on, and its polynomial must not overflow


def _matern(squares: Value, order: int) -> Value:
    r = squares.apply("Sqrt")
    r = (r > _FAR).where(_FAR, r)
    decay = (-r).apply("Exp")
    return decay * ((r * (1 / 3) + 1) * r + 1 if order == 2 else r + 1) if order else decay


def _inverse_root(squares: Value) -> Value:
    return (squares > 0).where(squares.apply("Sqrt").apply("Reciprocal"), 0)


class KernelValues:
    """The values of a program's nodes, between some new rows and the vectors that it holds.

    `cross` gives a column for each vector, and `own` one column of each row's value with itself.
    `accuracy` is the error that a value may have for the sake of speed.
    """

    def __init__(
        self, kernel: Kernel, program: Program, vectors: Any, rows: Table, accuracy: float
    ) -> None:
        self.program, self._kernel, self._accuracy = program, kernel, accuracy
        self.input = cache(lambda at: encoded(rows, program.sources[at], kernel, vectors))
        self.vectors = cache(lambda at: as_csr(program.inputs[at]))
        self.cross, self.own = cache(self._cross), cache(self._own)
        self._centred = cache(lambda at: Centred(self.vectors(at)))
        self._by_products = cache(lambda at: self._centred(at).squared_distances(self.input(at)))
        self._by_terms = cache(
            lambda operation, at: term_by_term(operation, self.input(at), self.vectors(at))
        )

    def _distances(self, reader: Node) -> Value:
        """Those that a kernel falls with. Products are faster, but would blur a cusp at 0."""
        assert reader.first
        operation, at = reader.first.operation, reader.first.input
        is_smooth = reader.operation == Operation.RBF or reader.degree > 0
        may_multiply = operation == Operation.DISTANCE and is_smooth
        if may_multiply and self._centred(at).suits(reader.a, self._accuracy):
            return self._by_products(at)
        return self._by_terms(operation, at)

    def _cross(self, node: Node) -> Value:
        match node.operation:
            case Operation.PRODUCT:
                return product(self.input(node.input), self.vectors(node.input))
            case operation if operation in TERMS:
                sums = self._by_terms(operation, node.input)
                return sums if operation == Operation.MINIMUM else sums * -0.5
            case Operation.RBF if not node.a:  # even where the distance overflows
                return self._filled(node, 1, self.program.count)
            case Operation.RBF:
                return (self._distances(node) * -node.a).apply("Exp")
            case Operation.MATERN:
                return _matern(self._distances(node) * node.a, node.degree)
            case Operation.NORMALIZE | Operation.TANIMOTO:
                return self._joined(node)
        return self._element_wise(node, self.cross)

    def _own(self, node: Node) -> Value:
        match node.operation:
            case Operation.PRODUCT:
                return (self.input(node.input) * self.input(node.input)).sum()
            case Operation.MINIMUM:
                return self.input(node.input).sum()
            case operation if operation in TERMS:
                return self._filled(node, 0)
            case Operation.RBF | Operation.MATERN:
                return self._filled(node, 1)
            case Operation.NORMALIZE | Operation.TANIMOTO:
                return (self.own(node.first).finite() > 0).cast(np.float64)
        return self._element_wise(node, self.own)

    def _filled(self, node: Node, number: float, width: int = 1) -> Value:
        """For a distance, or a function of one."""
        x = self.input((node.first or node).input)
        x.graph.widen(width)
        return x.filled(number, width)

    def _joined(self, node: Node) -> Value:
        """The steps that need each row's and each vector's value with itself."""
        assert node.first
        values, own = self.cross(node.first), self.own(node.first).finite()
        theirs = self.program.with_root(node.first).diagonal()
        theirs = np.where(theirs > 0, theirs, np.inf)
        if node.operation == Operation.NORMALIZE:
            return values * (_inverse_root(own) * (1 / np.sqrt(theirs)))
        return values / ((own > 0).where(own, np.inf) + theirs - values)

    def _element_wise(self, node: Node, values: Callable[[Any], Value]) -> Value:
        match node.operation:
            case Operation.POLYNOMIAL:
                base = values(node.first) * node.a + node.b
                return base if node.degree == 1 else base.apply("Pow", float(node.degree))
            case Operation.TANH:
                return (values(node.first) * node.a + node.b).apply("Tanh")
            case Operation.EXP:
                return values(node.first).apply("Exp")
            case Operation.SUM:
                return values(node.first) * node.a + values(node.second) * node.b
            case Operation.TIMES:
                return values(node.first) * values(node.second)
        raise refusal(self._kernel, f"its step {node.operation.name} has no translation")

    def weighted(self, terms: dict[Node, float], own: bool = False) -> list[Value]:
        """The sum of some nodes times their factors, in a list that is empty if there are none."""
        values = self.own if own else self.cross
        parts = [values(node) * factor for node, factor in terms.items()]
        return parts and [sum(parts[1:], parts[0])]
