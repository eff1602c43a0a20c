"""The emulated CUDA driver from Python. emulation.h describes it, and each of these controls."""

import ctypes
import subprocess
from pathlib import Path

HERE = Path(__file__).parent


def build(folder, name="libcuda.so.1"):
    subprocess.run([HERE / "build", folder, name], check=True)
    return Path(folder, name)


def sanitizer_environment():
    """The variables with which a new Python process runs kernels under the sanitizers."""
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    return {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0"}


class Emulation:
    """Loads the library for good. Its settings and counters are this object's items."""

    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        self.library.emulation_get.restype = ctypes.c_longlong
        self.library.emulation_kernels.restype = ctypes.c_char_p

    def __getitem__(self, name):
        return self.library.emulation_get(name.encode())

    def __setitem__(self, name, value):
        self.library.emulation_set(name.encode(), ctypes.c_longlong(value))

    def compile(self, source, architecture):
        image = ctypes.c_char_p()
        if self.library.emulation_compile(None, source.encode(), architecture, ctypes.byref(image)):
            raise RuntimeError("The host's compiler refused the device code.")
        return image.value

    def kernels(self):
        return set(self.library.emulation_kernels().decode().split())

    def fail(self, pattern="*", after=0, status=0, sticky=False):
        self.library.emulation_fail(pattern.encode(), ctypes.c_longlong(after), status, int(sticky))

    def corrupt(self, pattern="", width=8, factor=1.0):
        self.library.emulation_corrupt(pattern.encode(), width, ctypes.c_double(factor))
