"""The compiled core."""

from fastsvm._native._core import ISA, ISAS, KERNELS, RECORD, STATUSES, Gram, variance
from fastsvm._native._types import Floats, Indices, KernelSpec, Matrix, Problems, Records

__all__ = [
    "ISA",
    "ISAS",
    "KERNELS",
    "RECORD",
    "STATUSES",
    "Floats",
    "Gram",
    "Indices",
    "KernelSpec",
    "Matrix",
    "Problems",
    "Records",
    "variance",
]
