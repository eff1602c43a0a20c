"""Colours, axes and text. matplotlib is imported only once a picture is drawn."""

import re
from importlib import import_module
from typing import Any

# Okabe and Ito's, which people with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#777777"]
BLUE, VERMILION, INK, PALE = COLOURS[0], COLOURS[5], "#222222", "#DDDDDD"
MARKERS = "os^DvPX"  # seven beside eight colours: 56 classes before a pair repeats
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
MOST_ENTRIES = 20  # classes in a legend


def matplotlib(module: str) -> Any:
    try:
        return import_module(f"matplotlib.{module}")
    except ModuleNotFoundError as error:
        raise ImportError("Pictures need matplotlib: pip install matplotlib") from error


def new_figure() -> Any:
    """A figure that needs no screen."""
    return matplotlib("figure").Figure(layout="constrained")


def axes_of(ax: Any) -> Any:
    return matplotlib("pyplot").subplots(layout="constrained")[1] if ax is None else ax


def colour_of(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def short_numbers(text: str, digits: int = 4) -> str:
    return re.sub(r"\d+\.\d{8,}", lambda number: f"{float(number[0]):.{digits}g}", text)


def add_legend(ax: Any, entries: list[tuple[Any, Any]], beside: bool = True) -> None:
    """matplotlib would drop a label that starts with _, and set one within $ as a formula."""
    place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0} if beside else {}
    legend = ax.legend(
        [handle for handle, _ in entries], ["."] * len(entries), frameon=False, **place
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=str(label), **AS_TYPED)
