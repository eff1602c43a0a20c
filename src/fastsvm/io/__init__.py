"""LIBSVM's data and model files, scikit-learn's fitted models, and ONNX."""

import typing as _typing

from fastsvm._lazy import lazily as _lazily

if _typing.TYPE_CHECKING:
    from fastsvm.io._data import read_data, write_data
    from fastsvm.io._models import read_model, write_model
    from fastsvm.io._onnx import register_onnx, to_onnx
    from fastsvm.io._sklearn import from_sklearn
    from fastsvm.io._to_sklearn import to_sklearn

__all__ = [
    "from_sklearn",
    "read_data",
    "read_model",
    "register_onnx",
    "to_onnx",
    "to_sklearn",
    "write_data",
    "write_model",
]

_HOMES = {
    "_data": ["read_data", "write_data"],
    "_models": ["read_model", "write_model"],
    "_onnx": ["register_onnx", "to_onnx"],
    "_sklearn": ["from_sklearn"],
    "_to_sklearn": ["to_sklearn"],
}

if not _typing.TYPE_CHECKING:
    __getattr__, __dir__ = _lazily(globals(), _HOMES)
