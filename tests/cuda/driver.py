"""The driver under these tests: the real one if FASTSVM_TEST_CARD is set, or else the emulation."""

import ctypes
import os
from contextlib import contextmanager
from ctypes import byref, c_size_t, c_void_p
from functools import cache
from pathlib import Path

from tests.emulation import Emulation

ON_CARD = bool(os.environ.get("FASTSVM_TEST_CARD"))
HERE = Path(__file__).parent


@cache
def emulate():
    """From now on, this process's `device="cuda"` is the library that FASTSVM_EMULATION names."""
    from fastsvm import _nvrtc

    emulation = Emulation(os.environ["FASTSVM_EMULATION"])
    _nvrtc.cubin_of, _nvrtc.check = emulation.compile, lambda *_: None
    return emulation


def child_environment():
    """The variables with which a new process has this one's driver."""
    folders = HERE / "emulated", HERE.parents[1], os.environ.get("PYTHONPATH", "")
    return {} if ON_CARD else {"PYTHONPATH": os.pathsep.join(filter(None, map(str, folders)))}


class Neighbour:
    """Another user of the first card's primary context, as PyTorch would be."""

    def __init__(self):
        self.cuda, device, self.context = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(self.context), device)

    def call(self, name, *arguments):
        if status := getattr(self.cuda, name)(*arguments):
            raise OSError(f"{name} gave error {status}.")

    @contextmanager
    def current(self):
        self.call("cuCtxPushCurrent_v2", self.context)
        try:
            yield
        finally:
            self.call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def free_bytes(self):
        with self.current():
            self.call("cuMemGetInfo_v2", byref(free := c_size_t()), byref(c_size_t()))
        return free.value

    @contextmanager
    def leaving(self, room):
        """Holds all of the card's memory but about so many bytes."""
        held, size = [], self.free_bytes()
        try:
            while (size := min(size, self.free_bytes() - room)) >= 1024:
                with self.current():
                    if self.cuda.cuMemAlloc_v2(byref(address := c_void_p()), c_size_t(size)):
                        size //= 2
                    else:
                        held.append(address)
            yield
        finally:
            with self.current():
                for address in held:
                    self.call("cuMemFree_v2", address)
