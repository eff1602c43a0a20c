"""A table's encoding as a pipeline's step, for a model that a command saved."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from fastsvm._csr import in_scipy
from fastsvm.io._tables.cells import key_of, new_cells
from fastsvm.io._tables.files import Table
from fastsvm.io._tables.labelled import are_integers
from fastsvm.io._tables.layout import Layout


def python_labels(labels: Sequence[str]) -> NDArray[Any]:
    """In the type that a data frame would give them."""
    keys = [*map(key_of, labels)]
    if keys == ["false", "true"]:
        return np.array([False, True])
    return np.array([*map(int, keys)]) if are_integers(labels) else np.array(labels)


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encodes a data frame's columns by their names, as `layout` says. Pickles name this module."""

    def __init__(self, layout: str) -> None:
        self.layout = layout

    def fit(self, X: Any, y: Any = None) -> Self:
        """It learns nothing: the encoding stays that of the saved model."""
        return self

    def transform(self, X: Any) -> Any:
        if not hasattr(X, "__arrow_c_stream__"):
            raise ValueError(
                f"This model takes a data frame with named columns, and not {type(X).__name__}."
            )
        table, encoding = Table.of_arrow(pa.table(X), "X"), Layout.from_json(self.layout).encoding
        return in_scipy(encoding.transform(new_cells(table, encoding.columns), encoding.columns))

    def __sklearn_is_fitted__(self) -> bool:
        return True
