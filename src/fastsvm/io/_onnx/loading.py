"""Imports skl2onnx, even beside a scikit-learn that is newer than it."""

import sys
from importlib import import_module

from sklearn import linear_model

# skl2onnx 1.20 imports these only to list them, and scikit-learn 1.10 no longer has them.
_REMOVED = "PassiveAggressiveClassifier", "PassiveAggressiveRegressor"


def load_skl2onnx() -> None:
    """Empty classes stand in for the missing ones, for as long as the import takes."""
    if sys.modules.get("skl2onnx"):
        return
    missing = [name for name in _REMOVED if not hasattr(linear_model, name)]
    try:
        for name in missing:
            setattr(linear_model, name, type(name, (), {}))
        import_module("skl2onnx")
    finally:
        for name in missing:
            vars(linear_model).pop(name, None)
