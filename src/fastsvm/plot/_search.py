"""A search's scores over its grid."""

from numbers import Real
from textwrap import fill
from typing import Any

import numpy as np

from fastsvm.plot import _style as style

_MOST_WRITTEN = 400  # cells: the scores of more would not fit in a figure of a usual size
_LONGEST, _TITLE_LINE = 24, 45  # characters
_LONGEST_BELOW = 12  # characters of a label on the x axis, beyond which the axes change places
_CUT = "\N{HORIZONTAL ELLIPSIS}"


def _written(values: list[Any]) -> list[str]:
    """On one line, and with the fewest digits from four up that tell the values apart."""
    for digits in range(4, 18):
        texts = [
            f"{value:.{digits}g}"
            if isinstance(value, float)
            else " ".join(style.short_numbers(str(value), digits).split())
            for value in values
        ]
        if len(set(texts)) == len(texts):
            break
    return texts


def _spare(words: list[list[str]]) -> int:
    """How many words all begin with, less one that shows where the difference is."""
    differences = (len(set(each)) > 1 for each in zip(*words, strict=False))
    return max(next((place for place, differs in enumerate(differences) if differs), 0) - 1, 0)


def _labels(values: list[Any]) -> list[str]:
    """Long ones lose the words that all share at either end, and then their middles."""
    texts = _written(values)
    if max(map(len, texts)) <= _LONGEST:
        return texts
    words = [text.split(" ") for text in texts]
    head, tail = _spare(words), _spare([own[::-1] for own in words])
    texts = [
        " ".join([_CUT] * bool(head) + own[head : len(own) - tail] + [_CUT] * bool(tail))
        for own in words
    ]
    half = _LONGEST // 2
    texts = [it if len(it) <= _LONGEST else it[: half - 1] + _CUT + it[-half:] for it in texts]
    if len(set(texts)) == len(texts):
        return texts
    return [f"{place}: {text}" for place, text in enumerate(texts, 1)]


def _levels(values: list[Any]) -> tuple[list[str], list[int]]:
    """The distinct values' labels, numbers first and in order; and each value's place."""
    numbers = sorted({value for value in values if isinstance(value, Real)}, key=float)
    others = dict.fromkeys(str(value) for value in values if not isinstance(value, Real))
    places = {key: place for place, key in enumerate([*numbers, *others])}
    labels = _labels([*places])
    return labels, [places[value if isinstance(value, Real) else str(value)] for value in values]


def _pattern(places: list[int]) -> tuple[int, ...]:
    """Which candidates have equal values, whatever those are; or if none do, their order."""
    if len(set(places)) == len(places):
        return min(tuple(places), tuple(len(places) - 1 - place for place in places))
    numbers: dict[int, int] = {}
    return tuple(numbers.setdefault(place, len(numbers)) for place in places)


def search(search: Any, *, ax: Any = None) -> Any:
    """Draw a fitted search's cross-validated scores as a heat map, with its best cell outlined.

    The axes are the two parameters with the most values, and a cell is the best over any others.
    With several scorers, it shows the one of `refit`, or else the first. A cross marks a cell whose
    candidates were all pruned. The map's labels never overlap: in small cells the scores shrink or
    are left out, and a crowded axis labels only some of its values, always with the winner's. Give
    a figure of several panels `layout="constrained"`, so that they keep clear of each other too.

    Parameters
    ----------
    search : fitted GridSearchCV or RandomizedSearchCV, fastsvm's or scikit-learn's
    ax : matplotlib Axes, default=None
        The axes to draw on, which are returned. None makes a new figure.
    """
    if not hasattr(search, "cv_results_"):
        raise ValueError(f"{type(search).__name__} has no cv_results_. Pass a fitted search.")
    results = search.cv_results_
    metrics = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    metric = search.refit if search.refit in metrics else metrics[0]
    scores, candidates = np.asarray(results[f"mean_test_{metric}"], float), results["params"]
    is_pruned = np.asarray(results.get("pruned", np.zeros(len(scores), bool)))
    scores = np.where(is_pruned, np.nan, scores)
    if not np.isfinite(scores).any():
        raise ValueError("The search has no finite score to draw.")
    names = dict.fromkeys(name for params in candidates for name in params)
    levels = {
        name: _levels([params.get(name, "(not set)") for params in candidates]) for name in names
    }
    varied = [name for name in names if len(levels[name][0]) > 1]
    # Of parameters that vary together, such as the widths of a kernel's parts, show the first.
    varied = list({_pattern(levels[name][1]): name for name in reversed(varied)}.values())[::-1]
    shown = sorted(sorted(varied or names, key=lambda name: -len(levels[name][0]))[:2])
    widths = [max(map(len, levels[name][0])) for name in shown]
    if len(shown) == 2 and widths[1] > max(widths[0], _LONGEST_BELOW):
        shown.reverse()
    down, across = ([None, None, *shown])[-2:]
    (y_labels, rows), (x_labels, columns) = (
        levels.get(name, ([""], [0] * len(scores))) for name in (down, across)
    )
    table = np.full((len(y_labels), len(x_labels)), np.nan)
    np.fmax.at(table, (rows, columns), np.where(np.isfinite(scores), scores, np.nan))

    ax = style.axes_of(ax)
    from fastsvm.plot import _labels as labels  # which needs matplotlib

    # The worst cells would take up the colours that tell the good ones apart.
    floor = np.nanquantile(table, 0.5, method="lower")
    floor = floor if floor < np.nanmax(table) else np.nanmin(table)
    image = ax.imshow(table, "cividis", vmin=floor, origin="lower", aspect="auto")
    bar = ax.figure.colorbar(image, ax=ax, extend="min" if floor > np.nanmin(table) else "neither")
    name = search.scoring if isinstance(search.scoring, str) else metric
    bar.set_label(f"cross-validated {name}", **style.AS_TYPED)
    written = np.argwhere(np.isfinite(table)).tolist() if table.size <= _MOST_WRITTEN else []
    texts = [
        f"{score:.0f}" if 100 <= abs(score) < 1e6 else f"{score:#.3g}"
        for score in (table[row, column] for row, column in written)
    ]
    widest = labels.widest(texts)
    for (row, column), text in zip(written, texts, strict=True):
        ink = "white" if image.norm(table[row, column]) < 0.5 else "black"
        ax.add_artist(labels.CellText(column, row, text, widest, ink))
    is_blank = is_pruned & np.isnan(table[rows, columns])
    if is_blank.any():
        cells = np.array([columns, rows])[:, is_blank]
        ax.scatter(*cells, s=12, marker="x", color="0.6", linewidths=0.8, label="pruned")
    best = getattr(search, "best_index_", np.nanargmax(scores))
    corner, outline = (columns[best] - 0.5, rows[best] - 0.5), style.matplotlib("patches").Rectangle
    ax.add_patch(
        outline(corner, 1, 1, fill=False, ec=style.VERMILION, lw=2.5, clip_on=False, zorder=5)
    )
    labels.label_cells(ax.xaxis, x_labels, columns[best])
    labels.label_cells(ax.yaxis, y_labels if down else [], rows[best])
    ax.set_xlabel(across or "", **style.AS_TYPED)
    ax.set_ylabel(down or "", **style.AS_TYPED)
    if hidden := [name for name in varied if name not in shown]:
        ax.set_title(
            fill(f"best over {', '.join(hidden)}", _TITLE_LINE), size="medium", **style.AS_TYPED
        )
    return ax
