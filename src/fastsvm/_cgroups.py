"""The limits of this process's Linux control groups, of either version, and of their ancestors."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_PROCESS = Path("/proc/self")


def _lines(path: Path) -> list[str]:
    try:
        return os.fsdecode(path.read_bytes()).rstrip("\n").split("\n")
    except OSError:
        return []


def _unescaped(field: str) -> Path:
    return Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field))


def _folders(controller: str, process: Path) -> Iterator[Path]:
    """The process's group and its ancestors, in each mount that may hold the controller."""
    groups = {}
    for line in filter(None, _lines(process / "cgroup")):
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in _lines(process / "mountinfo"):
        mount, _, system = (half.split(" ") for half in line.partition(" - "))
        kind, options = system[0], system[-1].split(",")
        if kind in groups and (kind == "cgroup2" or controller in options):
            # A container mounts only its own part of the tree, which starts at `top`.
            top, point = map(_unescaped, mount[3:5])
            group = groups[kind].relative_to(top) if groups[kind].is_relative_to(top) else Path()
            yield from (point / folder for folder in (group, *group.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    """Empty where a file is absent or sets no limit, which is written as "max" or -1."""
    with suppress(OSError, ValueError):
        numbers = [int(word) for name in names for word in (folder / name).read_text().split()]
        if min(numbers) > 0:
            return numbers
    return []


@cache
def memory_limits(process: Path = _PROCESS) -> list[int]:
    """In bytes."""
    return [
        limit
        for folder in _folders("memory", process)
        for limit in _numbers(folder, "memory.max") or _numbers(folder, "memory.limit_in_bytes")
    ]


@cache
def core_limits(process: Path = _PROCESS) -> list[int]:
    """Each quota of processor time, rounded up to whole cores."""
    shares = (
        _numbers(folder, "cpu.max") or _numbers(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        for folder in _folders("cpu", process)
    )
    return [math.ceil(quota / period) for quota, period in filter(None, shares)]
