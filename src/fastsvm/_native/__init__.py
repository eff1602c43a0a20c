"""The compiled core."""

from fastsvm._native._core import (
    ISA,
    ISAS,
    KERNELS,
    RECORD,
    STATUSES,
    Gram,
    couple,
    diagonal,
    fingerprints,
    fit_sigmoids,
    variance,
)
from fastsvm._native._types import Floats, Indices, KernelSpec, Matrix, Problems, Records, Solutions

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
    "Solutions",
    "couple",
    "diagonal",
    "fingerprints",
    "fit_sigmoids",
    "variance",
]
