"""The TF-IDF cosine of documents."""

from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from fastsvm._core.programs.graph import Node
from fastsvm._native import Floats, Matrix, Operation
from fastsvm._validation import Rows
from fastsvm.kernels import _text
from fastsvm.kernels._base import Kernel
from fastsvm.kernels._scope import Scope, as_vectors, refuse_negatives
from fastsvm.kernels._vectors import unit_rows


def _vectorizer(**options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # which takes half a second

    return CountVectorizer(**options)


def _is_text(rows: Rows) -> bool:
    if rows.dtype != object or rows.shape[1:] not in ((), (1,)):
        return False
    return any(isinstance(item, str | bytes) for item in rows.flat)


class TfidfCosine(Kernel):
    """The cosine of log(1 + count_j) * log(N / (1 + df_j)), on word counts or raw strings.

    `fit` learns N, the number of documents, and df_j, how many of them hold word j. Words that none
    of them holds are dropped, and a document with no others has the value 0. In an estimator, a
    document counts as often as its sample weight says, and at least once unless that is 0.

    Strings are split by scikit-learn's `CountVectorizer`, with its defaults; for others, put one
    first in a pipeline.
    """

    _takes = "table"
    _non_negative = True
    _learns = True
    # `words`, or None for counts; the counts' `width`; and the `columns` that have an `idf`.
    _learned: dict[str, Any] | None = None

    def _statistics(self, rows: Rows, weights: Floats) -> dict[str, Any]:
        words, weights = None, np.where(weights > 0, np.maximum(weights, 1), 0)
        if _is_text(rows):
            strings, vectorizer = _text.as_strings(rows, self), _vectorizer()
            if not any(map(vectorizer.build_analyzer(), compress(strings, weights))):
                return {"words": [], "width": 1, "columns": np.empty(0, int), "idf": np.empty(0)}
            counts = vectorizer.fit_transform(strings)
            words = vectorizer.get_feature_names_out().tolist()
        else:
            counts = self._counts(rows)
        columns, places = np.unique(counts.indices, return_inverse=True)
        weighted = np.repeat(weights, np.diff(counts.indptr)) * (counts.data > 0)
        frequencies = np.bincount(places, weighted, len(columns))
        held = frequencies > 0
        idf = np.log(weights.sum() / (1 + frequencies[held]))
        return {"words": words, "width": counts.shape[1], "columns": columns[held], "idf": idf}

    def _counts(self, rows: Rows) -> Any:
        if rows.dtype == object and (
            rows.ndim != 2 or any(isinstance(it, str) for it in rows.flat)
        ):
            raise ValueError("TfidfCosine needs one string a row, or a matrix of word counts.")
        return sparse.csr_array(refuse_negatives(as_vectors(rows), self))

    def _learn(self, scope: Scope, weights: Floats) -> None:
        self._learned = self._statistics(scope.rows, weights)

    def _compile(self, scope: Scope) -> Node:
        if self._learned is None:
            _text.require_training(scope, self, "idf")
        learned = self._learned or self._statistics(scope.rows, np.ones(scope.rows.shape[0]))
        words, width, columns, idf = (
            learned[name] for name in ("words", "width", "columns", "idf")
        )
        # It refuses an empty vocabulary, so that gets a word that no text can hold.
        vectorizer = None if words is None else _vectorizer(vocabulary=words or [" "]).fit([])

        def encode(rows: Rows, threads: int) -> Matrix:
            if not rows.shape[0]:
                counts: Any = sparse.csr_array((0, width))
            elif vectorizer:
                counts = vectorizer.transform(_text.as_strings(rows, self))
            elif _is_text(rows):
                raise ValueError(
                    "TfidfCosine was fitted on word counts, so it cannot take strings."
                )
            elif (counts := self._counts(rows)).shape[1] != width:
                raise ValueError(f"X counts {counts.shape[1]} words, but the fit saw {width}.")
            places = np.searchsorted(columns, counts.indices)
            known = np.flatnonzero(np.append(columns, [-1])[places] == counts.indices)
            values = np.log1p(counts.data[known], dtype=float) * idf[places[known]]
            parts = values, places[known], np.searchsorted(known, counts.indptr)
            return unit_rows(sparse.csr_array(parts, (rows.shape[0], max(len(idf), 1))), threads)

        return Node(Operation.PRODUCT, a=8.0, input=scope.input(id(self), encode))
