"""What this installation will run with."""

import platform
from importlib.metadata import version

from fastsvm import _devices, _native, _openmp
from fastsvm._resources import cache_bytes, thread_count

__version__ = version("fastsvm")


@_openmp.unbound()
def show_config() -> None:
    """Print the instruction set in use, the default threads and cache, the GPU, and versions."""
    facts = {
        "fastsvm": __version__,
        "instruction set": _native.ISA,
        "available": ", ".join(_native.ISAS),
        "threads": thread_count(None),
        "cache limit": f"{cache_bytes(None) >> 20} MB",
        "gpu": _devices.describe(),
        "platform": platform.platform(),
        "python": platform.python_version(),
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
    for name, value in facts.items():
        print(f"{name}: {value}")
