"""The outputs of the linear machines."""

from typing import Any

from fastsvm.io._onnx.graph import Output, Value
from fastsvm.io._onnx.labels import labelled
from fastsvm.io._onnx.products import dense_product
from fastsvm.io._onnx.table import Table


def _values(machine: Any, rows: Table) -> tuple[Value, int]:
    """A column for each hyperplane, and their number."""
    machine._check_values(planes := machine._hyperplanes())
    count, width = planes.weights.shape
    if width != rows.width:
        raise machine._altered(f"coef_ has {width} features, and X has {rows.width}")
    return (dense_product(rows.read(), planes.weights) + planes.intercepts).finite(), count


def classifier(machine: Any, rows: Table) -> dict[str, Output]:
    values, count = _values(machine, rows)
    places = values > 0 if count == 1 else values.apply("ArgMax", axis=1)
    return {
        "predict": labelled(places, machine.classes_),
        "decision_function": Output(values.flat()) if count == 1 else Output(values, (count,)),
    }


def regressor(machine: Any, rows: Table) -> dict[str, Output]:
    return {"predict": Output(_values(machine, rows)[0].flat())}
