"""Kernels on vectors, documents, strings and any objects, their algebra, and Mercer tools.

Any of them, or any expression such as `RBF(0.1) + 0.5 * Polynomial(2)`, can be the `kernel` of an
estimator. See `help(RBF)` for what all kernels can do.
"""

# The private classes are here because pickles name them.
from fastsvm.kernels._algebra import (  # noqa: F401
    _Exp,
    _Normalized,
    _Power,
    _Product,
    _Scaled,
    _Shifted,
    _Sum,
    exp,
    normalize,
)
from fastsvm.kernels._anisotropic import Gaussian, Matern
from fastsvm.kernels._bare import _OnArrays, _OnContainers, _OnRows, _Rowwise  # noqa: F401
from fastsvm.kernels._columns import _Columns  # noqa: F401
from fastsvm.kernels._documents import TfidfCosine
from fastsvm.kernels._features import MercerFeatures
from fastsvm.kernels._functions import Function, Pairwise
from fastsvm.kernels._mercer import check_mercer
from fastsvm.kernels._mismatch import Mismatch
from fastsvm.kernels._strings import Spectrum, Subsequence, WeightedDegree
from fastsvm.kernels._vectors import (
    RBF,
    ChiSquared,
    Cosine,
    Intersection,
    Laplacian,
    Linear,
    Polynomial,
    Sigmoid,
    Tanimoto,
    _AdditiveChiSquared,  # noqa: F401
)

__all__ = [
    "RBF",
    "ChiSquared",
    "Cosine",
    "Function",
    "Gaussian",
    "Intersection",
    "Laplacian",
    "Linear",
    "Matern",
    "MercerFeatures",
    "Mismatch",
    "Pairwise",
    "Polynomial",
    "Sigmoid",
    "Spectrum",
    "Subsequence",
    "Tanimoto",
    "TfidfCosine",
    "WeightedDegree",
    "check_mercer",
    "exp",
    "normalize",
]

for _class in [value for value in globals().values() if isinstance(value, type)]:
    _class.__module__ = __name__  # which pickles then name, so that the files can move
