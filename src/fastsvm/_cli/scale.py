"""`fastsvm scale`."""

import sys
import warnings
from argparse import Namespace

import numpy as np

from fastsvm._cli.paths import refuse_overwriting
from fastsvm._cli.ranges import Ranges, range_lines, read_ranges, stretched
from fastsvm._files import writing
from fastsvm._progress import progress_bar
from fastsvm.io import read_data
from fastsvm.io._table import format_rows, row_batches

_SHOWN = 5


def run(options: Namespace) -> None:
    refuse_overwriting([options.save], [options.data_file])
    X, y = read_data(options.data_file, zero_based=options.zero_based)
    first_index, targets = int(not options.zero_based), None
    if options.targets:
        Ranges(*options.targets)  # which checks the limits
        targets = [*options.targets, y.min(), y.max()]
    if options.restore:
        ranges, saved = read_ranges(options.restore, first_index)
        targets = saved or targets
        unseen = np.setdiff1d(Ranges(0, 1).fit(X).columns_, ranges.columns_) + first_index
        if len(unseen):
            names = ", ".join(map(str, unseen[:_SHOWN])) + " and more" * (len(unseen) > _SHOWN)
            warnings.warn(f"{options.restore} lacks feature {names}: scaled to 0", stacklevel=1)
    else:
        ranges = Ranges(options.lower, options.upper).fit(X)
    labels, entries = (stretched(y, *targets) if targets else y)[:, None], 0
    if options.save:
        with writing(options.save) as file:
            file.writelines(range_lines(ranges, targets, first_index))
    hidden = not sys.stderr.isatty() or sys.stdout.isatty()
    with progress_bar(total=len(y), unit="row", disable=hidden) as bar:
        for batch in row_batches(X, len(ranges.filled)):
            scaled = ranges.transform(X[batch])
            sys.stdout.writelines(
                format_rows(labels[batch], scaled, first_index, "%d:%g ", "%.17g ")
            )
            entries += scaled.nnz
            bar.update(scaled.shape[0])
    if entries > 2 * X.nnz:
        warnings.warn(
            f"{X.nnz:,} entries became {entries:,}. If they are not negative, -l 0 keeps them few",
            stacklevel=1,
        )
