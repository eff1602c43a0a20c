"""Tells raw rows from scaled ones, since a model gives wrong answers for the other kind.

An entry speaks for raw rows if it lies in its column's raw range and outside the scaled one, and
for scaled rows in the reverse case. Outliers do so by chance. So the balance of the rows is set
against that of the support vectors, both as they are and as they were before scaling.
"""

import os
import warnings
from argparse import Namespace
from contextlib import suppress
from typing import Any

import numpy as np

from fastsvm._cli.data import first_index
from fastsvm._csr import Csr
from fastsvm.io._model_reader import ModelFile
from fastsvm.io._ranges import Ranges, parse_ranges, read_ranges

_MARGIN = 0.1  # of a range, by which new rows often pass its ends
_MANY_ROWS = 20  # which do not all keep to a small part of a range by chance
_OVERRIDE = "--no-range-check takes them as they are"


def _within(values: Any, least: Any, most: Any) -> Any:
    margin = _MARGIN * (most - least)
    return (values >= least - margin) & (values <= most + margin)


def _evidence(X: Csr, ranges: Ranges, unscale: bool = False) -> tuple[float, float]:
    """How many entries of a mean row speak for raw rows, and how many for scaled ones."""
    (lower, upper, columns, *_), (_, places, values) = ranges, ranges.entries(X)
    absent = X.shape[0] - np.bincount(places, minlength=len(columns))
    counts = np.append(np.ones(len(values)), absent) / max(X.shape[0], 1)
    places, values = np.append(places, range(len(columns))), np.append(values, 0.0 * columns)
    least, most = ranges.least[places], ranges.most[places]
    with np.errstate(all="ignore"):
        if unscale:
            values = least + (values - lower) / (upper - lower) * (most - least)
        raw, scaled = _within(values, least, most), _within(values, lower, upper)
    return float(counts[raw & ~scaled].sum()), float(counts[scaled & ~raw].sum())


def _saved(model: ModelFile, options: Namespace) -> Ranges | None:
    """Those that a search put in the model; or else those beside it, if its vectors obey them."""
    if model.ranges:
        return parse_ranges(
            model.ranges, f"the ranges in {options.model_file}", first_index(options)
        )
    name, vectors = options.model_file.removesuffix(".model") + ".range", model.svm.vectors
    if options.model_file.endswith(".model") and os.path.isfile(name):
        with suppress(ValueError, OSError):  # it may have nothing to do with the model
            ranges = read_ranges(name, first_index(options))
            if _within(vectors.data, ranges.lower, ranges.upper).all():
                return ranges
    return None


def _is_same(one: Ranges, other: Ranges) -> bool:
    return all(map(np.array_equal, one[:5], other[:5]))


def check_scaling(X: Csr, model: ModelFile, given: Ranges | None, options: Namespace) -> None:
    """The rows must be raw if ranges are `given`, and otherwise scaled as the model's were."""
    ranges, rows = given or _saved(model, options), options.test_file
    if given and model.ranges and (own := _saved(model, options)) and not _is_same(given, own):
        raise ValueError(
            f"{options.ranges} is not the file of ranges that was saved with {options.model_file}. "
            "--no-range-check uses it anyway."
        )
    if not ranges:
        return
    for_raw, for_scaled = _evidence(X, ranges)
    if_raw = _evidence(model.svm.vectors, ranges, unscale=True)[0]
    if_scaled = _evidence(model.svm.vectors, ranges)[1]
    if given:
        wrong, right, if_wrong, if_right = for_scaled, for_raw, if_scaled, if_raw
        words = f"look scaled already. Leave out --ranges; or {_OVERRIDE}"
    else:
        wrong, right, if_wrong, if_right = for_raw, for_scaled, if_raw, if_scaled
        words = (
            f"look raw, but {options.model_file} was trained on scaled rows. Add --ranges with the "
            f"file that was saved with it; or {_OVERRIDE}"
        )
    is_clear = if_wrong > 0 and wrong > if_wrong / 2 and wrong > 2 * right
    if is_clear and model.svm.kind != "one_class":  # which is there for rows that lie far out
        raise ValueError(f"The rows of {rows} {words}.")
    # Where one range holds the other, rows may fit both, and only their spread be odd.
    if is_clear or (X.shape[0] >= _MANY_ROWS and if_right >= 1 and right < _MARGIN * if_right):
        warnings.warn(f"the rows of {rows} {words}", stacklevel=1)
