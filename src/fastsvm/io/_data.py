"""Data files: a label and index:value pairs on each line."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastsvm import _parameters as rules
from fastsvm._csr import in_scipy
from fastsvm._files import Name, writing
from fastsvm._frames import as_array
from fastsvm._native import Floats
from fastsvm._validation import check_matrix
from fastsvm.io._lines import MOST_FEATURES, format_rows, read_labelled

_WIDTH = rules.NONE.otherwise(
    rules.integer(f"an integer from 1 to {MOST_FEATURES:,}", lambda n: 0 < n <= MOST_FEATURES)
)


def check_width(n_features: Any) -> int | None:
    rules.check(n_features, _WIDTH, "n_features")
    return None if n_features is None else int(n_features)


def check_base(zero_based: Any) -> int:
    """The first index."""
    rules.check(zero_based, rules.BOOLEAN, "zero_based")
    return int(not zero_based)


def read_data(
    path: Name, *, n_features: int | None = None, zero_based: bool = False
) -> tuple[Any, Floats]:
    """Read a data file in LIBSVM's format.

    Parameters
    ----------
    path : str or path
        A name that ends in .gz, .bz2 or .xz is decompressed.
    n_features : int, default=None
        The columns of X; a larger index is an error. None is as many as the largest index needs.
    zero_based : bool, default=False
        Whether indices start at 0, as in scikit-learn's files. For a precomputed kernel's file,
        pass True: the first column is then each row's number, and `X[:, 1:]` is the matrix.

    Returns
    -------
    X : scipy.sparse.csr_array of float64
        A row for each line.
    y : ndarray of float64
        The labels.

    Raises
    ------
    ValueError
        With the file, the line and the cause, if it is malformed.
    """
    X, y = read_labelled(path, check_base(zero_based), check_width(n_features))
    return in_scipy(X), y


def _check_labels(y: ArrayLike, count: int) -> Floats:
    given = as_array(y)
    given = np.array(given.tolist()) if given.dtype == object else given
    if given.shape not in ((count,), (count, 1)):
        raise ValueError(f"y must have one label for each of {count} rows, not {given.shape}.")
    if given.dtype.kind not in "biuf" or not np.isfinite(given).all():
        raise ValueError("The format's labels are finite numbers. Encode others with LabelEncoder.")
    if given.dtype.kind in "iu" and max(-int(given.min()), int(given.max())) > 2**53:
        raise ValueError("y has integers beyond 2**53, which the format would round.")
    return given.astype(np.float64).reshape(count, 1)


def write_data(path: Name, X: Any, y: ArrayLike) -> None:
    """Write rows and labels in LIBSVM's format, so that `read_data` gives them back to the bit.

    Indices start at 1. If the last column is all 0, the first row holds it, to keep the width. The
    file is written whole or not at all, and compressed if its name ends in .gz, .bz2 or .xz.
    """
    rows: Any = check_matrix(X, "X")
    labels, width = _check_labels(y, rows.shape[0]), rows.shape[1]
    if width > MOST_FEATURES:
        raise ValueError(f"X has {width:,} columns, and the format's limit is {MOST_FEATURES:,}.")
    is_shown = (rows[:, -1] if isinstance(rows, np.ndarray) else rows.indices == width - 1).any()
    with writing(path) as file:
        lines = format_rows(labels, rows)
        file.write(next(lines).replace("\n", "\n" if is_shown else f"{width}:0 \n", 1))
        file.writelines(lines)
