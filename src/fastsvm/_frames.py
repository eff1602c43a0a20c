"""Tables and columns of pandas, polars and pyarrow, the last two through narwhals.

pandas is read directly, as narwhals refuses its repeated names and does not know its objects.
"""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from numpy.typing import NDArray
from scipy import sparse


def in_chunks(X: Any) -> Any:
    """pyarrow's single chunks as the table or the column that narwhals takes; all else as it is."""
    if (pyarrow := dependencies.get_pyarrow()) and isinstance(X, pyarrow.RecordBatch):
        return pyarrow.Table.from_batches([X])
    return pyarrow.chunked_array([X]) if pyarrow and isinstance(X, pyarrow.Array) else X


def is_pandas_like(X: Any) -> bool:
    return hasattr(X, "iloc")


def _through_narwhals(X: Any) -> Any:
    """Its frame or its series; or None, for pandas and for what is neither."""
    if isinstance(X, np.ndarray | list | sparse.sparray | sparse.spmatrix) or is_pandas_like(X):
        return None
    data = nw.from_native(in_chunks(X), allow_series=True, pass_through=True)
    return data if isinstance(data, nw.DataFrame | nw.Series) else None


def is_column(X: Any) -> bool:
    return bool(dependencies.is_into_series(in_chunks(X)))


def names_of(X: Any) -> tuple[Any, ...] | None:
    """Of a table's columns."""
    table = X if is_pandas_like(X) else _through_narwhals(X)
    return tuple(table.columns) if hasattr(table, "columns") else None


def table_like(X: Any, values: NDArray[Any]) -> Any:
    """A table of X's library, with X's names."""
    if is_pandas_like(X):
        return type(X)(values, columns=X.columns)
    frame = _through_narwhals(X)
    return nw.from_numpy(values, frame.columns, backend=frame.implementation).to_native()


def _objects(column: Any) -> NDArray[Any]:
    """A missing float is NaN, and any other missing value None."""
    items = column.to_numpy().tolist() if column.dtype.is_float() else column.to_list()
    return np.fromiter(items, object, len(items))


def _has_nulls(data: Any) -> bool:
    counts = data.null_count()
    return bool(counts if isinstance(data, nw.Series) else data.columns and any(counts.row(0)))


def as_array(X: Any, *, cells: bool = False) -> NDArray[Any]:
    """With `cells`, columns of different types keep them. Else numbers take one common type."""
    data = _through_narwhals(X)
    if data is None:
        mixed = cells and names_of(X) and len(set(X.dtypes)) > 1
        return np.asarray(X.astype(object) if mixed else X)
    if isinstance(data, nw.Series):
        return _objects(data) if _has_nulls(data) and not data.dtype.is_float() else np.asarray(X)
    types = set(data.schema.dtypes())
    numbers = all(kind.is_float() or kind.is_integer() for kind in types)
    plain = numbers or all(kind.is_temporal() or kind == nw.Boolean for kind in types)
    if (numbers and not cells) or (plain and len(types) <= 1 and not _has_nulls(data)):
        return np.asarray(X)
    return np.column_stack([_objects(column) for column in data.iter_columns()])


def with_nulls_kept(X: Any) -> Any:
    """X, for NumPy to read. pyarrow would hand it a missing category as one of the others."""
    data = _through_narwhals(X)
    return as_array(X) if data is not None and _has_nulls(data) else X
