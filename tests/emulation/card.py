"""Plain driver calls, with which the emulation's own tests run the kernels of planted.cu."""

import ctypes
from ctypes import byref, c_size_t, c_void_p

from tests.emulation import HERE, Emulation

BYTES = 4096
NOT_READY = 600


class Card(Emulation):
    """A current context with a stream, the module, and a buffer on each side."""

    def __init__(self, path):
        super().__init__(path)
        cuda = self.library
        self.device = ctypes.c_int()
        assert not cuda.cuInit(0)
        assert not cuda.cuDeviceGet(byref(self.device), 0)
        self.context = self.make(cuda.cuDevicePrimaryCtxRetain, self.device)
        assert not cuda.cuCtxPushCurrent_v2(self.context)
        self.stream = self.make(cuda.cuStreamCreate, 1)
        self.image = self.compile((HERE / "planted.cu").read_text(), 90)
        self.module = self.make(cuda.cuModuleLoadData, self.image)
        self.memory = self.make(cuda.cuMemAlloc_v2, c_size_t(BYTES))
        self.pinned = self.make(cuda.cuMemAllocHost_v2, c_size_t(BYTES))

    def make(self, function, *arguments):
        handle = c_void_p()
        assert not function(byref(handle), *arguments)
        return handle

    def write(self, data):
        ctypes.memmove(self.pinned, bytes(data).ljust(BYTES, b"\0"), BYTES)

    def read(self):
        return ctypes.string_at(self.pinned, BYTES)

    def upload(self, source=None, size=BYTES):
        source = source or self.pinned
        return self.library.cuMemcpyHtoDAsync_v2(self.memory, source, c_size_t(size), self.stream)

    def download(self):
        copy = self.library.cuMemcpyDtoHAsync_v2
        return copy(self.pinned, self.memory, c_size_t(BYTES), self.stream)

    def launch(self, name, grid=(1, 1), parameter=None):
        function = c_void_p()
        parameter = c_void_p((parameter or self.memory).value)
        parameters = byref(ctypes.pointer(parameter))
        status = self.library.cuModuleGetFunction(
            byref(function), self.module, name.encode()
        ) or self.library.cuLaunchKernel(
            function, *grid, 1, 128, 1, 1, 0, self.stream, parameters, None
        )
        parameter.value = None  # the launch must have copied it
        return status

    def wait(self):
        while (status := self.library.cuStreamQuery(self.stream)) == NOT_READY:
            pass
        return status

    def run(self, name, data=b"", grid=(1, 1)):
        self.write(data)
        assert not self.upload() + self.launch(name, grid) + self.download() + self.wait()
        return self.read()
