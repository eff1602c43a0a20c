"""What a model knows of its table, and that as one line of JSON, which runs no code to load."""

import json
import math
from typing import Any, NamedTuple, Self

from fastsvm.io._header import TABLE_WORD
from fastsvm.io._tables.encoding import KINDS, Column, Encoding

_FORMAT = 1


def _are_texts(values: Any) -> bool:
    is_text = isinstance(values, list) and all(isinstance(value, str) for value in values)
    return is_text and len(set(values)) == len(values)


def _is_range(*ends: Any) -> bool:
    return all(type(end) is float and math.isfinite(end) for end in ends) and [*ends] == sorted(
        ends
    )


def _column(fields: dict[str, Any]) -> Column:
    fields = {"values": []} | fields
    column = Column(**fields)
    if not (
        isinstance(column.name, str)
        and column.kind in KINDS
        and _are_texts(column.values)
        and _is_range(column.least, column.fill, column.most)
        and isinstance(column.flagged, bool)
        and (len(column.values) == column.width if column.kind == "category" else not column.values)
    ):
        raise TypeError
    return column._replace(values=tuple(column.values))


def _fields(column: Column) -> dict[str, Any]:
    own = ("values",) if column.kind == "category" else ("fill", "least", "most", "flagged")
    return {name: getattr(column, name) for name in ("name", "kind", *own)}


class Layout(NamedTuple):
    target: str | None
    labels: tuple[str, ...]  # of the classes, which the SVM knows by their places
    encoding: Encoding

    def to_json(self) -> str:
        columns, lower, upper = self.encoding
        fields = {"format": _FORMAT, "target": self.target, "labels": self.labels}
        scaling = {"lower": float(lower), "upper": float(upper)}
        return json.dumps(fields | scaling | {"columns": [*map(_fields, columns)]})

    def line(self) -> str:
        return f"{TABLE_WORD} {self.to_json()}\n"

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            fields = json.loads(text)
            if fields["format"] == _FORMAT:
                target, labels, *limits = map(fields.get, ("target", "labels", "lower", "upper"))
                columns = tuple(map(_column, fields["columns"]))
                names = [column.name for column in columns]
                is_sound = _are_texts(labels) and _are_texts(names) and _is_range(*limits)
                if not (is_sound and isinstance(target, str | None)):
                    raise TypeError
                return cls(target, tuple(labels), Encoding(columns, *limits))
        except (ValueError, TypeError, KeyError, RecursionError):
            raise ValueError("the table's description is damaged") from None
        raise ValueError(
            f"the table's description has format {fields['format']!r:.20}, and this fastsvm reads "
            f"format {_FORMAT}. Upgrade it"
        )
