"""Loops in a graph: over batches of rows, and until a condition fails."""

from collections.abc import Callable, Sequence

import numpy as np

from fastsvm.io._onnx.graph import Value
from fastsvm.io._onnx.table import Table

_VALUES_AT_ONCE = 1 << 19  # 4 MB a temporary array, unless one row needs more


def in_batches(rows: Table, compute: Callable[[Table], Sequence[Value]]) -> list[Value]:
    """The matrices that `compute` gives for the rows, from a few rows at a time.

    The batches are of one size, as Scan needs, so the last row is repeated to fill them.
    """
    graph = rows.values.graph
    batch, graph.widest = graph.placeholder(np.float64), rows.width
    body, results = graph.subgraph(
        [batch.declared([None, rows.width])], lambda: compute(rows._replace(values=batch))
    )
    height = rows.values.apply("Shape").take(0, axis=0)
    last = height.apply("Sub", 1)

    def parts_of(size: Value | int) -> Value:
        return last.apply("Add", size).apply("Div", size)

    batches = parts_of(max(1, _VALUES_AT_ONCE // graph.widest)).apply("Max", 1)
    size = parts_of(batches)
    firsts = graph.apply("Range", 0, batches, 1).apply("Mul", size).with_axis(1)
    places = firsts.apply("Add", graph.apply("Range", 0, size, 1)).apply("Min", last)
    dtypes = [one.dtype for one in results]
    stacks = graph.node("Scan", [rows.values.take(places, 0)], dtypes, body=body, num_scan_inputs=1)
    end = height.with_axis(0)
    return [stack.apply("Flatten", axis=2).apply("Slice", [0], end) for stack in stacks]


def repeat(most: int, state: Sequence[Value], step: Callable[..., Sequence[Value]]) -> list[Value]:
    """The state, some matrices, after `most` steps or after the first that says to stop.

    `step` takes its number and the state, and returns whether to go on and the new state.
    """
    graph, dtypes = state[0].graph, [one.dtype for one in state]
    number, goes_on, *before = map(graph.placeholder, [np.int64, bool, *dtypes])
    inputs = [
        number.declared([]),
        goes_on.declared([]),
        *(it.declared([None, None]) for it in before),
    ]
    body, _ = graph.subgraph(inputs, lambda: step(number, *before))
    return graph.node("Loop", [most, True, *state], dtypes, body=body)
