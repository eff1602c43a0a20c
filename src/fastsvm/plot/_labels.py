"""A heat map's labels. They find their room as they are drawn, so any size of figure will do."""

import math
from typing import Any

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import Locator

from fastsvm.plot import _style as style

_LINE, _GAP = 1.3, 0.7  # in font sizes: a line's height, and the space between two labels
_LARGEST, _SMALLEST = 8.0, 5.0  # the font in a cell, in points


def widest(texts: list[str]) -> float:
    """The width of the widest text and a gap, in font sizes."""
    font, measure = FontProperties(size=1), text_to_path.get_text_width_height_descent
    return _GAP + max((float(measure(text, font, False)[0]) for text in texts), default=0)


def _cell(ax: Any) -> dict[str, float]:
    """A cell's sides, in points."""
    corner, opposite = ax.transData.transform([[0, 0], [1, 1]])
    return dict(zip("xy", np.abs(opposite - corner) * 72 / ax.figure.dpi, strict=True))


class CellText(Text):
    """Shrinks until a text of the given width fits a cell, or hides if it would be too small."""

    def __init__(self, column: int, row: int, text: str, width: float, colour: str) -> None:
        super().__init__(column, row, text, ha="center", va="center", color=colour, in_layout=False)
        self._width = width

    def draw(self, renderer: Any) -> None:
        cell = _cell(self.axes)
        size = min(_LARGEST, cell["x"] / self._width, cell["y"] / _LINE)
        self.set(fontsize=max(size, _SMALLEST), visible=size >= _SMALLEST)
        super().draw(renderer)


class _Spaced(Locator):
    """Every cell, or every second, third and so on, counted from the one that must be labelled."""

    def __init__(self, count: int, width: float, kept: int) -> None:
        self._count, self._width, self._kept = count, width, kept

    def __call__(self) -> list[float]:
        axis: Any = self.axis
        label = axis.majorTicks[0].label1
        is_stacked = (label.get_rotation() == 90) == (axis.axis_name == "x")
        room = _LINE if is_stacked else max(self._width, _LINE)
        step = math.ceil(room * label.get_fontsize() / max(_cell(axis.axes)[axis.axis_name], 1e-9))
        return [*range(self._kept % step, self._count, step)]


def label_cells(axis: Any, texts: list[str], kept: int) -> None:
    """Those of the x axis stand upright if they would not fit side by side."""
    axis.set_ticks(range(len(texts)), texts, **style.AS_TYPED)
    width, size = widest(texts), axis.majorTicks[0].label1.get_fontsize()
    if axis.axis_name == "x" and width * size > _cell(axis.axes)["x"]:
        axis.set_tick_params(labelrotation=90)
    axis.set_major_locator(_Spaced(len(texts), width, kept))
