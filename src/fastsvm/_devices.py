"""From a `device` parameter to an open card. None stands for the CPU."""

import os
import sys
import threading

from fastsvm import _nvrtc
from fastsvm._errors import DeviceError
from fastsvm._native import Card

_FORKED = (
    "CUDA does not work in a process that was forked after its parent used it. Start processes "
    "with multiprocessing's 'spawn', or with joblib's default backend."
)
_cards: dict[int, Card] = {}  # by their ordinals
_missing: set[str] = set()  # so that each prediction does not look again
_opening = threading.Lock()


def _after_fork() -> None:
    global _opening
    _opening = threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


def _compile(source: str, architecture: int) -> bytes:
    return _nvrtc.cubin_of(source, architecture)


def _open(ordinal: int) -> Card:
    try:
        card = Card(ordinal, _compile, pools=os.environ.get("FASTSVM_CUDA_POOLS") != "0")
    except DeviceError as error:
        causes = [str(error)]
        if "CUDA_ERROR_NOT_INITIALIZED" in causes[0]:  # as after another library's use, and a fork
            causes.append(_FORKED)
        try:
            _nvrtc.compiler_for(None)
        except DeviceError as second:
            causes.append(f"Also, {second}")
        raise DeviceError(" ".join(causes)) from None
    try:
        _nvrtc.check(card.architecture, card.driver_version)
    except DeviceError:
        del card  # or the traceback would hold its memory
        raise
    return card


def require(name: str) -> Card | None:
    """For a fit. Each card is opened once, and stays open."""
    if name == "cpu":
        return None
    ordinal = int(name.partition(":")[2] or 0)
    try:
        with _opening:
            if not all(card.is_ours() for card in _cards.values()):
                raise DeviceError(_FORKED)
            if ordinal not in _cards:
                _cards[ordinal] = _open(ordinal)
            _missing.discard(name)
            return _cards[ordinal]
    except DeviceError as error:
        raise DeviceError(f"device={name!r} cannot be used: {error}") from None


def find(name: str) -> Card | None:
    """For a fitted model, which predicts on the CPU where its device is missing."""
    if name not in _missing:
        try:
            return require(name)
        except DeviceError:
            _missing.add(name)
    return None


def describe() -> str:
    """The first card and its software, or why it cannot be used."""
    try:
        card = require("cuda")
    except (DeviceError, MemoryError) as error:
        return f"none. {error}"
    assert card
    major, minor = divmod(card.driver_version // 10, 100)
    return (
        f"{card.name}, sm_{card.architecture}, {card.memory >> 20} MB, driver for CUDA "
        f"{major}.{minor}, {_nvrtc.compiler_for(card.architecture)}"
    )
