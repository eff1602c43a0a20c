"""What Windows knows of this process's memory and cores, and Python does not tell."""

import ctypes
from functools import cache

_THIS_PROCESS = ctypes.c_void_p(-1)


class _MemoryStatus(ctypes.Structure):
    _fields_ = (
        ("length", ctypes.c_uint32),
        ("load", ctypes.c_uint32),
        ("physical", ctypes.c_uint64),
        ("others", ctypes.c_uint64 * 6),
    )


@cache
def _kernel() -> ctypes.CDLL:
    """On first use, so that tools can import this module on any system."""
    return ctypes.CDLL("kernel32")


def physical_memory() -> int:
    """Any lower limit, such as a container's, makes allocations fail, and kills nothing."""
    status = _MemoryStatus(ctypes.sizeof(_MemoryStatus))
    if not _kernel().GlobalMemoryStatusEx(ctypes.byref(status)):
        raise OSError("Windows did not tell how much memory there is.")
    return int(status.physical)


def affinity() -> int:
    """How many cores the process is confined to, or 0. A mask tells of 64 at most."""
    own, every = ctypes.c_size_t(), ctypes.c_size_t()
    _kernel().GetProcessAffinityMask(_THIS_PROCESS, ctypes.byref(own), ctypes.byref(every))
    return 0 if own.value == every.value else own.value.bit_count()
