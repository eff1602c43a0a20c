"""A model's regions in a plane, with its margins, support vectors and slack."""

from copy import copy
from typing import Any

import numpy as np
from scipy import ndimage, sparse
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from fastsvm._core.evaluation import votes_of
from fastsvm._core.pairs import all_pairs
from fastsvm._frames import names_of, table_like, with_nulls_kept
from fastsvm._linear.svc import LinearSVC
from fastsvm._native import Floats
from fastsvm._sparse import dense
from fastsvm._svm.attributes import oriented
from fastsvm._svm.base import SupportMachine
from fastsvm._svm.classifier import Classifier
from fastsvm._targets import check_known_labels
from fastsvm.plot import _style as style

_SIDE, _BORDER = 300, 0.08  # the grid's points, and its room around the rows
_SAME = 1e-6  # a step's transform and its fit_transform may round differently
_MOST_MARGINED = 12  # classes: each pair's values on the grid take 0.7 MB
_RING, _HALO = 2.6, 5  # areas in dots: a support vector's ring, and a halo for one margin of slack
_MOST_SLACK = 3  # margins, beyond which a halo grows no further
_MOST_BOLD = 150  # rings or halos: more are drawn fainter, or they would merge into a blot
_CROWD = 500  # rows: more would hide the lines, and their shapes cannot be made out
_DOT = 20  # a dot's largest area, which is also its area in the legend


def _plane(X: Any) -> Floats:
    points = check_array(with_nulls_kept(X), accept_sparse=True, dtype=np.float64, input_name="X")
    if points.shape[1] != 2:
        raise ValueError(
            f"A decision boundary needs 2 features, and X has {points.shape[1]}. Fit a model on "
            "two columns, or on two principal components."
        )
    return np.asarray(dense(points))


def _grid(points: Floats) -> list[Floats]:
    low, high = points.min(axis=0), points.max(axis=0)
    room = np.where(high > low, _BORDER * (high - low), np.maximum(np.abs(low), 1))
    return list(np.meshgrid(*np.linspace(low - room, high + room, _SIDE).T))


def _held_like(X: Any, points: Floats) -> Any:
    """Puts points in X's container, which a pipeline's steps or a kernel function may expect."""
    if names_of(X):
        return table_like(X, points)
    is_sparse: bool = sparse.issparse(X)
    return type(X)(points) if is_sparse else points.tolist() if type(X) is list else points


def _last_step(model: Any, *sides: Any) -> tuple[Any, ...]:
    """A pipeline's last step, and each set of rows as that step gets it."""
    while isinstance(model, Pipeline):
        sides = tuple(model[:-1].transform(X) if len(model) > 1 else X for X in sides)
        model = model[-1]
    return model, *sides


def _contour(ax: Any, grid: list[Floats], values: Floats, level: float, shown: Any = True) -> None:
    field = np.ma.masked_array(values, ~np.broadcast_to(shown, values.shape))
    if field.count() and field.min() < level < field.max():
        looks = {"linewidths": 0.8, "linestyles": "dashed"} if level else {"linewidths": 1.4}
        ax.contour(*grid, field.reshape(grid[0].shape), [level], colors=style.INK, **looks)


def _lift(lines: Any) -> None:
    """Above a crowd of rows, with a white edge. Among few, it would hide those on the margin."""
    edge = style.matplotlib("patheffects").withStroke
    lines.set(zorder=5, path_effects=[edge(linewidth=lines.get_linewidth()[0] + 2, foreground="w")])


def _boldness(count: int) -> float:
    return float(np.clip(_MOST_BOLD / count, 0.1, 1))


def _draw_margins(ax: Any, grid: list[Floats], model: Classifier, rows: Any, regions: Any) -> None:
    """A pair's lines are drawn where no third class beats either of the two.

    Where the votes tie, a region's edge can be any pair's boundary.
    """
    by_pair, count = copy(model).set_params(decision_function_shape="ovo"), len(model.classes_)
    values = oriented(by_pair.decision_function(rows), count).reshape(grid[0].size, -1)
    votes = votes_of(values, count)
    tied = ndimage.maximum_filter((votes.max(axis=1) < count - 1).reshape(regions.shape), 3)
    tied_edges = (tied & (ndimage.morphological_gradient(regions, (3, 3)) > 0)).ravel()
    for own, pair in zip(values.T, all_pairs(count), strict=True):
        leads = votes[:, pair].sum(axis=1) == 2 * count - 3
        for level, shown in (-1, leads), (0, leads | tied_edges), (1, leads):
            _contour(ax, grid, own, level, shown)


def _draw_own_margins(ax: Any, grid: list[Floats], model: LinearSVC, rows: Any) -> None:
    """Under one against the rest: each class's edge, and its margin where it leads."""
    values = model.decision_function(rows)
    values = np.column_stack([-values, values]) if values.ndim == 1 else values
    for place, own in enumerate(values.T):
        lead = own - np.delete(values, place, axis=1).max(axis=1)
        _contour(ax, grid, own, 1, lead > 0)
        if place:  # the first class's edges are all another's too
            _contour(ax, grid, lead, 0)


def _slack(model: SupportMachine | LinearSVC, rows: Any, y: Any) -> Floats:
    """Each row's slack in margins, or 0 within tol. For one class, the worst sets the scale."""
    if isinstance(model, Classifier | LinearSVC):
        slack = np.nanmax(model.slack(rows, y).reshape(len(y), -1), axis=1)
        return np.where(slack > model.tol, slack.clip(max=_MOST_SLACK), 0)
    slack = -model.decision_function(rows)
    return np.where(slack > model.tol, _MOST_SLACK * slack / max(slack.max(), model.tol), 0)


def _support_points(model: Any, last: Any, points: Floats, rows: Any) -> Floats:
    """The support vectors in the plane. In a pipeline, these rows must be the training data."""
    if not isinstance(last, SupportMachine):
        return points[:0]
    vectors = last.support_vectors_
    if last is model and np.shape(vectors)[1:] == (2,) and len(last.support_):
        return _plane(vectors)
    if len(points) != last.shape_fit_[0] or not np.shape(vectors)[0]:
        return points[:0]
    ours, theirs = sparse.csr_array(rows)[last.support_], sparse.csr_array(vectors)
    same = ours.shape == theirs.shape and abs(ours - theirs).max() <= _SAME * abs(theirs).max()
    return points[last.support_] if same else points[:0]


def decision_boundary(
    model: Any, X: Any, y: Any = None, *, ax: Any = None, legend: bool = True
) -> Any:
    """Draw a fitted model's regions, and rows of two features on them.

    For fastsvm's SVMs, margins are dashed, support vectors are ringed, and a row's halo grows
    with its slack, up to three margins. Margins are drawn for up to 12 classes. A `LinearSVC` keeps
    no support vectors to ring.

    Parameters
    ----------
    model : classifier or one-class model, or a Pipeline or a refitted search around one
    X : array-like of shape (n_samples, 2)
        The rows to show, which also set the limits.
    y : array-like of shape (n_samples,), default=None
        The classes. Without them, and for one class, rows are coloured by their prediction.
    ax : matplotlib Axes, default=None
        The axes to draw on, which are returned. None makes a new figure.
    legend : bool, default=True
        Whether to put a legend beside the axes. In a row of panels, the last one's is enough.
    """
    model, points = getattr(model, "best_estimator_", model), _plane(X)
    if not (is_classifier(model) or is_outlier_detector(model)):
        raise ValueError(f"{type(model).__name__} is neither a classifier nor a one-class model.")
    check_is_fitted(model)
    grid, columns = _grid(points), names_of(X)
    cells = _held_like(X, np.column_stack([side.ravel() for side in grid]))
    last, cells, rows = _last_step(model, cells, X)
    classes = last.classes_ if is_classifier(model) else np.array([1, -1])
    names = classes.tolist() if is_classifier(model) else ["inside", "outside"]
    labelled = y is not None and is_classifier(model)
    check_consistent_length(X, y)
    labels = check_known_labels(
        column_or_1d(with_nulls_kept(y)) if labelled else last.predict(rows), len(points), classes
    )
    regions = check_known_labels(last.predict(cells), grid[0].size, classes).reshape(grid[0].shape)

    ax, line, entries = style.axes_of(ax), style.matplotlib("lines").Line2D, []
    size = float(np.clip(4000 / len(points), 4, _DOT))
    is_crowd = len(points) > _CROWD
    for place, name in enumerate(names):
        colour = style.colour_of(place)
        marker = "o" if is_crowd else style.MARKERS[place % len(style.MARKERS)]
        if (regions == place).any():
            ax.contourf(*grid, regions == place, [0.5, 1.5], colors=colour, alpha=0.13)
        if not is_crowd:
            ax.scatter(*points[labels == place].T, size, colour, marker=marker, lw=0, zorder=3)
        dot = line([], [], color=colour, marker=marker, ms=_DOT**0.5, mew=0, ls="")
        entries += [(dot, name)] * (len(names) <= style.MOST_ENTRIES)
    if is_crowd:  # in a random order, or the last class would paint over the others
        order = np.random.default_rng(0).permutation(len(points))
        palette = style.matplotlib("colors").to_rgba_array(style.COLOURS)
        colours = palette[labels[order] % len(palette)]
        ax.scatter(*points[order].T, size, colours, lw=0, zorder=3, gid="rows")
    drawn = len(ax.collections)
    if isinstance(last, Classifier | LinearSVC) and len(classes) <= _MOST_MARGINED:
        if isinstance(last, LinearSVC):
            _draw_own_margins(ax, grid, last, cells)
        else:
            _draw_margins(ax, grid, last, cells, regions)
        entries.append((line([], [], color=style.INK, lw=0.8, ls="dashed"), "margin"))
    elif is_outlier_detector(model) and hasattr(last, "decision_function"):
        _contour(ax, grid, last.decision_function(cells), 0)
    else:
        for place in np.unique(regions)[1:]:  # the first region's edges are all another's too
            _contour(ax, grid, (regions == place).ravel() - 0.5, 0)
    for lines in ax.collections[drawn:] if is_crowd else ():
        _lift(lines)
    if len(vectors := _support_points(model, last, points, rows)):
        rings = {"fc": "none", "ec": style.INK, "lw": 0.5, "alpha": _boldness(len(vectors))}
        ax.scatter(*vectors.T, _RING * size, zorder=2.5, gid="support", **rings)
        ring = line([], [], mec=style.INK, mfc="none", marker="o", ms=7, mew=0.5, ls="")
        entries.append((ring, "support vector"))
    if isinstance(last, SupportMachine | LinearSVC) and (labelled or is_outlier_detector(model)):
        slack = _slack(last, rows, y)
        if len(short := np.flatnonzero(slack)):
            areas = size * (_RING + _HALO * slack[short])
            colours = [style.colour_of(place) for place in labels[short]]
            alpha = 0.25 * _boldness(len(short))
            ax.scatter(*points[short].T, areas, colours, alpha=alpha, lw=0, zorder=2, gid="slack")
            halo = line([], [], color=style.INK, alpha=0.25, marker="o", ms=10, mew=0, ls="")
            entries.append((halo, "slack"))
    ax.set(xlim=grid[0][0, [0, -1]], ylim=grid[1][[0, -1], 0])
    if columns is not None:
        ax.set_xlabel(str(columns[0]), **style.AS_TYPED)
        ax.set_ylabel(str(columns[1]), **style.AS_TYPED)
    if legend and entries:
        style.add_legend(ax, entries)
    return ax
