"""A table's encoding as a pipeline's step, for a model that a command saved."""

from typing import Any, Self

import narwhals.stable.v2 as nw
from sklearn.base import BaseEstimator, TransformerMixin

from fastsvm._csr import in_scipy
from fastsvm.io._tables.cells import new_cells
from fastsvm.io._tables.files import Table, tidy
from fastsvm.io._tables.layout import Layout


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encodes a data frame's columns by their names, as `layout` says. Pickles name this module."""

    def __init__(self, layout: str) -> None:
        self.layout = layout

    def fit(self, X: Any, y: Any = None) -> Self:
        """It learns nothing: the encoding stays that of the saved model."""
        return self

    def transform(self, X: Any) -> Any:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            raise ValueError(
                f"This model takes a data frame with named columns, and not {type(X).__name__}."
            )
        encoding = Layout.from_json(self.layout).encoding
        wanted = {column.name for column in encoding.columns}
        used = [name for name in frame.columns if tidy(str(name)) in wanted]  # others may be odd
        table = Table.of_arrow((frame[:, used] if used else frame).to_arrow(), "X")
        return in_scipy(encoding.transform(new_cells(table, encoding.columns), encoding.columns))

    def __sklearn_is_fitted__(self) -> bool:
        return True
