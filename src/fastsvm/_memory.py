"""How much memory the process may take."""

import os
import sys

from fastsvm import _cgroups

_FEW_DOUBLES = 100_000  # less than any process that can import NumPy may use


if sys.platform == "win32":
    from fastsvm._windows import physical_memory

    memory_limit = physical_memory
else:
    import resource

    def memory_limit() -> int:
        kinds = resource.RLIMIT_AS, resource.RLIMIT_DATA
        rlimits = [limit for kind in kinds if (limit := resource.getrlimit(kind)[0]) > 0]
        physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return min([physical, *_cgroups.memory_limits(), *rlimits])


def check_memory(doubles: int, what: str, remedy: str) -> None:
    """Refuse dense work that cannot fit, which the system would begin and then kill."""
    if doubles > _FEW_DOUBLES and 8 * doubles > (limit := memory_limit()):
        raise MemoryError(
            f"{what} needs {8 * doubles / 1e9:,.1f} GB, and this process may use "
            f"{limit / 1e9:,.1f} GB. {remedy}"
        )
