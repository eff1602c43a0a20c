"""LIBSVM's data and model files, and scikit-learn's fitted models."""

from fastsvm.io._data import read_data, write_data
from fastsvm.io._model_reader import read_model
from fastsvm.io._model_writer import write_model
from fastsvm.io._sklearn import from_sklearn

__all__ = ["from_sklearn", "read_data", "read_model", "write_data", "write_model"]
