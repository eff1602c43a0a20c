"""Which rows each split trains and tests on."""

from itertools import islice
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from fastsvm.model_selection._folds import splitter_of
from fastsvm.model_selection._groups import numbered
from fastsvm.model_selection._splitters import has_classes, row_count
from fastsvm.plot import _style as style

_MOST_SPLITS, _MOST_TICKS, _MOST_COLUMNS = 50, 12, 5000  # that a figure can show
_UNUSED, _TRAIN, _TEST = "white", style.PALE, style.INK


def folds(
    cv: Any, X: Any, y: Any = None, *, groups: Any = None, ax: Any = None, legend: bool = True
) -> Any:
    """Draw a strip for each of the first 50 splits, and below them the rows' classes and groups.

    Parameters
    ----------
    cv : int, splitter or iterable of splits
        As `cv_error` takes it; an integer stratifies if y holds classes.
    X, y, groups : array-like
        Of more than 5,000 rows, a sample is drawn.
    ax : matplotlib Axes, default=None
        The axes to draw on, which are returned. None makes a new figure.
    legend : bool, default=True
        Whether to put a legend beside the axes. In a row of panels, the last one's is enough.
    """
    check_consistent_length(X, y, groups)
    count, classifies = row_count(X), has_classes(y)
    splitter = splitter_of(cv, y, classifies, groups is not None)
    # Evenly spaced rows would alias a pattern that repeats.
    shown = np.sort(np.random.default_rng(0).choice(count, min(count, _MOST_COLUMNS), False))
    strips = []
    for train, test in islice(splitter.split(X, y, groups), _MOST_SPLITS + 1):
        uses = np.zeros(count, np.intp)
        uses[train], uses[test] = 1, 2
        strips.append(uses[shown])
    if not strips:
        raise ValueError("cv gave no splits. Was it an iterator that had been used up?")
    more, strips = len(strips) > _MOST_SPLITS, strips[:_MOST_SPLITS]
    step = -(-len(strips) // _MOST_TICKS)
    ticks = {float(place): str(place + 1) for place in range(0, len(strips), step)}
    edges = [*range(len(strips) + 1)]
    entries: list[tuple[Any, str]] = [("train", _TRAIN), ("test", _TEST)]
    for name, values in ("class", y if classifies else None), ("group", groups):
        if values is not None:
            ticks[len(strips) + (step - 1) / 2] = name
            strips += [3 + numbered(values, name)[shown] % len(style.COLOURS)] * step
            edges.append(len(strips))
    if classifies and len(classes := np.unique(y).tolist()) <= len(style.COLOURS):
        entries += zip(classes, style.COLOURS, strict=False)

    ax, patch = style.axes_of(ax), style.matplotlib("patches").Patch
    palette = style.matplotlib("colors").to_rgba_array([_UNUSED, _TRAIN, _TEST, *style.COLOURS])
    extent = -0.5, count - 0.5, len(strips) - 0.5, -0.5
    image = palette[np.array(strips)]
    ax.imshow(image, aspect="auto", extent=extent, interpolation="nearest")
    ax.hlines(np.array(edges) - 0.5, *extent[:2], "white", lw=min(6, 50 / len(strips)))
    ax.set_yticks([*ticks], [*ticks.values()])
    ax.set(xlabel="row", ylabel=f"split (the first {_MOST_SPLITS})" if more else "split")
    ax.set(xlim=extent[:2], ylim=extent[2:])
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.tick_params(left=False)
    ax.spines[:].set_visible(False)
    if legend:
        style.add_legend(ax, [(patch(color=colour), name) for name, colour in entries])
    return ax
