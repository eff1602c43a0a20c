"""ONNX graphs, written as arithmetic on values, in a way that keeps float64's digits.

Numbers go in as tensors, because an operator's attributes are float32.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import (
    FunctionProto,
    GraphProto,
    NodeProto,
    TensorProto,
    ValueInfoProto,
    helper,
    numpy_helper,
)

LEAST_OPSET = 13
MOST_BYTES = 2**31 - 2**24  # Protocol Buffers' limit, less some room for the nodes
_AXES_AS_INPUT = 18  # the opset from which ReduceMax takes them as ReduceSum does
_TESTS = "Equal", "Greater", "GreaterOrEqual", "IsNaN", "Less", "LessOrEqual"
_RESULTS = dict.fromkeys(_TESTS, "bool") | dict.fromkeys(["ArgMax", "Shape"], "int64")


def tensor_type(dtype: DTypeLike) -> int:
    """Objects stand for strings."""
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Value:
    """A tensor in a graph. A number or an array beside one is taken as float64."""

    __array_ufunc__ = None  # so that an array times a value is a value

    def __init__(self, graph: "Graph", name: str, dtype: DTypeLike) -> None:
        self.graph, self.name, self.dtype = graph, name, np.dtype(dtype)

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.apply(operator, self, *others, **attributes)

    def declared(self, shape: Sequence[int | str | None]) -> ValueInfoProto:
        return helper.make_tensor_value_info(self.name, tensor_type(self.dtype), shape)

    # onnxruntime's optimiser drops the addition of a single number that is 0 in float32, and the
    # multiplication by one that is 1 in float32. So those are written in other ways.
    def __add__(self, other: Any) -> "Value":
        other = _operand(other)
        if _is_single(other) and abs(other) < np.finfo(np.float32).tiny:
            return self.apply("Sum", other) if other else self
        return self.apply("Add", other)

    def __mul__(self, other: Any) -> "Value":
        other = _operand(other)
        if _is_single(other) and abs(other - 1) < np.finfo(np.float32).eps:
            return self if other == 1 else self * 0.5 * (2 * other)
        return self.apply("Mul", other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> "Value":
        return self.apply("Sub", other) if isinstance(other, Value) else self + -_operand(other)

    def __rsub__(self, other: ArrayLike) -> "Value":
        return -self + other

    def __truediv__(self, other: "Value") -> "Value":
        return self.apply("Div", other)

    def __neg__(self) -> "Value":
        return self.apply("Neg")

    def __abs__(self) -> "Value":
        return self.apply("Abs")

    def __gt__(self, other: Any) -> "Value":
        return self.apply("Greater", _operand(other))

    def __lt__(self, other: Any) -> "Value":
        return self.apply("Less", _operand(other))

    def where(self, chosen: Any, otherwise: Any) -> "Value":
        return self.apply("Where", _operand(chosen), _operand(otherwise))

    def cast(self, dtype: DTypeLike) -> "Value":
        if self.dtype == dtype:
            return self
        return self.graph.apply("Cast", self, to=tensor_type(dtype), dtype=dtype)

    def take(self, places: Any, axis: int = 1) -> "Value":
        places = places if isinstance(places, Value) else np.asarray(places, np.int64)
        return self.apply("Gather", places, axis=axis)

    def between(self, first: int, last: int) -> "Value":
        """A range of its columns."""
        return self.apply("Slice", [int(first)], [int(last)], [1])

    def with_axis(self, axis: int) -> "Value":
        return self.apply("Unsqueeze", [axis])

    def flat(self) -> "Value":
        return self.apply("Reshape", [-1])

    def sum(self, axis: int = 1, keep: bool = True) -> "Value":
        return self.apply("ReduceSum", [axis], keepdims=int(keep))

    def total(self) -> "Value":
        return self.apply("ReduceSum", keepdims=0)

    def largest(self) -> "Value":
        """Of each row, as a column."""
        if self.graph.opset < _AXES_AS_INPUT:
            return self.apply("ReduceMax", axes=[1])
        return self.apply("ReduceMax", [1])

    def filled(self, number: float, width: int = 1) -> "Value":
        """A matrix of one number, with as many rows as this has."""
        height = self.apply("Shape").take([0], axis=0)
        shape = height.apply("Concat", [width], axis=0)
        return self.graph.apply("Expand", float(number), shape)

    def refusing(self, witness: "Value", fault: str) -> "Value":
        """The same values, from a node named `fault` that fails if the witness holds a NaN.

        ONNX has no assertions, but an index that is out of range is an error.
        """
        index = witness.total().apply("IsNaN").cast(np.int64)
        return self + self.graph.apply("Gather", np.zeros(1), index, name=self.graph.name(fault))

    def finite(self, fault: str = "the_values_overflow_float64") -> "Value":
        return self.refusing(self - self, fault)


def _operand(other: Any) -> Any:
    return other if isinstance(other, Value) else np.asarray(other, np.float64)


def _is_single(operand: Any) -> bool:
    return not isinstance(operand, Value) and operand.size == 1


def side_by_side(values: Sequence[Value]) -> Value:
    return values[0].apply("Concat", *values[1:], axis=1) if len(values) > 1 else values[0]


class Output(NamedTuple):
    value: Value
    shape: tuple[Any, ...] = ()  # of one row's part, with None for a size that is not known


class Graph:
    """The nodes and constants so far. While `subgraph` runs, they are those of the subgraph."""

    def __init__(self, opset: int, prefix: str) -> None:
        self.opset, self._prefix, self._numbers, self._bytes = opset, prefix, count(), 0
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.functions: list[FunctionProto] = []
        self.domains = {"": opset}  # with their versions
        self.widest = 1  # the most numbers that a value holds for each row

    def name(self, hint: str) -> str:
        return f"{self._prefix}_{next(self._numbers)}_{hint}"

    def placeholder(self, dtype: DTypeLike) -> Value:
        """An input of a subgraph."""
        return Value(self, self.name("input"), dtype)

    def widen(self, width: int) -> None:
        self.widest = max(self.widest, int(width))

    def check_room(self, size: int) -> None:
        """Raises unless so many more bytes fit. It comes before anything large is made dense."""
        if (size := self._bytes + size) > MOST_BYTES:
            raise ValueError(
                f"This model cannot be exported: it would take {size / 2**30:,.1f} GB or more, and "
                "an ONNX model holds 2 GB at most. Use fewer support vectors, features or classes."
            )

    def occupy(self, size: int) -> None:
        self.check_room(size)
        self._bytes += size

    def constant(self, values: ArrayLike) -> Value:
        array = np.asarray(values)
        self.occupy(array.nbytes)
        self.constants.append(numpy_helper.from_array(array, name := self.name("constant")))
        return Value(self, name, array.dtype)

    def _values(self, inputs: Iterable[Any]) -> list[Value]:
        return [one if isinstance(one, Value) else self.constant(one) for one in inputs]

    def node(
        self, operator: str, inputs: Iterable[Any], dtypes: Iterable[DTypeLike], **attributes: Any
    ) -> list[Value]:
        """Adds a node with an output of each type."""
        names = [one.name for one in self._values(inputs)]
        outputs = [Value(self, self.name(operator), dtype) for dtype in dtypes]
        attributes.setdefault("name", outputs[0].name)
        self.nodes.append(
            helper.make_node(operator, names, [one.name for one in outputs], **attributes)
        )
        return outputs

    def apply(self, operator: str, *inputs: Any, dtype: Any = None, **attributes: Any) -> Value:
        values = self._values(inputs)
        if dtype is None:
            dtype = _RESULTS.get(operator, values[operator == "Where"].dtype)
        return self.node(operator, values, [dtype], **attributes)[0]

    def rename(self, value: Value, name: str) -> Value:
        self.nodes.append(helper.make_node("Identity", [value.name], [name], self.name("Identity")))
        return Value(self, name, value.dtype)

    def subgraph(
        self, inputs: Sequence[ValueInfoProto], build: Callable[[], Sequence[Value]]
    ) -> tuple[GraphProto, Sequence[Value]]:
        """The graph of what `build` computes, and its outputs: matrices, or a loop's condition."""
        outer, self.nodes, self.constants = (self.nodes, self.constants), [], []
        outputs = build()
        declared = [one.declared([] if one.dtype == bool else [None, None]) for one in outputs]
        body = helper.make_graph(self.nodes, self.name("body"), inputs, declared, self.constants)
        self.nodes, self.constants = outer
        return body, outputs
