"""Tables for the commands: CSV, TSV and Parquet, and their encoding as rows of numbers."""

try:
    import pyarrow  # noqa: F401
except ImportError as error:
    raise ImportError("Tables need PyArrow. Install the extra fastsvm[tables].") from error
