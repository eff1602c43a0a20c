"""A linear model as a value, and its outputs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastsvm._native import Floats

# Entries in a batch of rows. Its float64 copy stays in the cache until the product reads it.
_CONVERTED = 1 << 16
_IN_PLACE = 1 << 24  # where there is no copy, only Ctrl-C waits for a batch


def _batches(X: Any, planes: int) -> Iterator[Any]:
    """Consecutive rows. A product would otherwise make a float64 copy of the whole."""
    (height, width), is_dense = X.shape, isinstance(X, np.ndarray)
    entries = (width if is_dense else X.nnz // height) + planes
    most = _IN_PLACE if X.dtype == np.float64 else _CONVERTED * (1 if is_dense else 8)
    step = max(most // entries, 64)
    if height <= step:
        yield X
        return
    for first in range(0, height, step):
        if is_dense:
            yield X[first : first + step]
            continue
        starts = X.indptr[first : first + step + 1]
        some = sparse.csr_array((len(starts) - 1, width))
        some.data, some.indices = (part[starts[0] : starts[-1]] for part in (X.data, X.indices))
        some.indptr = starts - starts[0]
        yield some


class Hyperplanes(NamedTuple):
    weights: Any  # float64, dense or sparse, with a row for each
    intercepts: Floats

    def values(self, X: Any) -> Floats:
        """A column for each. A row that is not finite gets values that are not."""
        planes, first = self.weights.shape[0], 0
        values = np.empty((X.shape[0], planes))
        with np.errstate(all="ignore"):
            for rows in _batches(X, planes):
                product = rows.astype(np.float64, copy=False) @ self.weights.T
                product = product if isinstance(product, np.ndarray) else product.toarray()
                np.add(product, self.intercepts, out=values[first : first + len(product)])
                first += len(product)
        return values
