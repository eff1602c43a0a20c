"""NVIDIA's run-time compiler, and a cache of its cubins on disk."""

import ctypes
import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fastsvm._errors import DeviceError
from fastsvm._files import replacing

OPTIONS = "--std=c++17", "--fmad=false"
# Each major version's library, in the folder of its wheel. Those of 12 come first, as drivers of
# both 12 and 13 load their cubins.
_WHEELS = {
    12: Path("nvidia/cuda_nvrtc/lib/libnvrtc.so.12"),
    13: Path("nvidia/cu13/lib/libnvrtc.so.13"),
}
_BUILTINS = "libnvrtc-builtins.so.*"
if sys.platform == "win32":
    _BUILTINS = "nvrtc-builtins64_*.dll"
    _WHEELS = {
        12: Path("nvidia/cuda_nvrtc/bin/nvrtc64_120_0.dll"),
        13: Path("nvidia/cu13/bin/x86_64/nvrtc64_130_0.dll"),
    }
_INSTALL = "pip install nvidia-cuda-nvrtc-cu12"  # all that the cuda extra holds


class Compiled(NamedTuple):
    code: bytes
    log: str


class Compiler:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        library.nvrtcGetErrorString.restype = ctypes.c_char_p
        major, minor, count = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
        self._call("Version", ctypes.byref(major), ctypes.byref(minor))
        self._call("GetNumSupportedArchs", ctypes.byref(count))
        self._call("GetSupportedArchs", architectures := (ctypes.c_int * count.value)())
        self.version, self.architectures = (major.value, minor.value), list(architectures)

    def __str__(self) -> str:
        return "NVRTC {}.{}".format(*self.version)

    def _check(self, status: int, log: str = "") -> None:
        if status:
            name = self._library.nvrtcGetErrorString(status).decode()
            raise DeviceError(f"{self} gave {name}.\n{log}".rstrip())

    def _call(self, name: str, *arguments: object) -> None:
        self._check(getattr(self._library, f"nvrtc{name}")(*arguments))

    def _read(self, program: ctypes.c_void_p, what: str) -> bytes:
        self._call(f"Get{what}Size", program, ctypes.byref(size := ctypes.c_size_t()))
        self._call(f"Get{what}", program, buffer := ctypes.create_string_buffer(size.value))
        return buffer.raw

    def compile(self, source: str, architecture: int, *more: str, form: str = "CUBIN") -> Compiled:
        """`more` are further options, and the other `form` is "PTX"."""
        if self.version >= (12, 9):  # its own cache would start the driver, to keep a second copy
            more += ("--no-cache",)
        words = [word.encode() for word in (f"-arch=sm_{architecture}", *OPTIONS, *more)]
        options, program = (ctypes.c_char_p * len(words))(*words), ctypes.c_void_p()
        named = source.encode(), b"fastsvm.cu"
        self._call("CreateProgram", ctypes.byref(program), *named, 0, None, None)
        try:
            status = self._library.nvrtcCompileProgram(program, len(words), options)
            log = self._read(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            self._check(status, log)
            return Compiled(self._read(program, form), log)
        finally:
            self._call("DestroyProgram", ctypes.byref(program))


@cache
def _loaded(name: Path) -> Compiler:
    # NVRTC opens its built-in functions by their bare name, and some wheels give it no path there.
    for builtins in name.parent.glob(_BUILTINS) if name.is_absolute() else ():
        ctypes.CDLL(str(builtins))
    return Compiler(ctypes.CDLL(str(name)))


def _libraries() -> list[Path]:
    """For each version, its wheel's library, and then a bare name that finds a toolkit's."""
    names = []
    for library in _WHEELS.values():
        names += [*filter(os.path.isfile, (Path(at, library).absolute() for at in sys.path))]
        if sys.platform == "win32" and (kit := os.environ.get("CUDA_PATH")):  # as PATH is not read
            names += Path(kit).absolute().glob(f"bin/**/{library.name}")
        names.append(Path(library.name))
    return names


def compiler_for(architecture: int | None) -> Compiler:
    """The first one installed that knows this architecture, or any."""
    others = set()
    for name in _libraries():
        with suppress(OSError):
            compiler = _loaded(name)
            if architecture is None or architecture in compiler.architectures:
                return compiler
            others.add(str(compiler))
    if not others:
        raise DeviceError(f"NVRTC is missing. Install the extra fastsvm[cuda], or {_INSTALL}.")
    raise DeviceError(
        f"{' and '.join(sorted(others))} cannot compile for this GPU (sm_{architecture}). For a "
        "new GPU, pip install --upgrade nvidia-cuda-nvrtc, and for an old one, "
        "nvidia-cuda-nvrtc-cu12."
    )


def check(architecture: int, driver_version: int) -> None:
    """Raises unless a compiler is there whose cubins this driver loads."""
    compiler, major = compiler_for(architecture), driver_version // 1000
    if compiler.version[0] > major:
        raise DeviceError(
            f"NVIDIA's driver is for CUDA {major}, and cannot load what {compiler} compiles. "
            "Upgrade the driver"
            + (f", or add NVRTC 12 with {_INSTALL}." if major in _WHEELS else ".")
        )


def _folder() -> Path:
    if chosen := os.environ.get("FASTSVM_CUDA_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fastsvm")


def cubin_of(source: str, architecture: int) -> bytes:
    """From the cache if it has a whole one. A cache that cannot be used only costs time."""
    compiler = compiler_for(architecture)
    key = hashlib.sha256(repr((source, OPTIONS, architecture, compiler.version)).encode()).digest()
    name = f"{key.hex()}.cubin"

    def sealed(cubin: bytes) -> bytes:
        return hashlib.sha256(key + cubin).digest() + cubin

    with suppress(OSError, RuntimeError):  # the second is for a user without a home
        stored = (_folder() / name).read_bytes()
        if stored == sealed(cubin := stored[len(key) :]):
            return cubin
    cubin = compiler.compile(source, architecture).code
    with suppress(OSError, RuntimeError):
        _folder().mkdir(0o700, parents=True, exist_ok=True)
        with replacing(_folder() / name) as draft:
            draft.write_bytes(sealed(cubin))
    return cubin
