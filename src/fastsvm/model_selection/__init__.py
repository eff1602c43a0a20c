"""Splitters, estimates of prediction error, and searches that share work between their fits."""

from fastsvm.model_selection._error import ErrorEstimate as _ErrorEstimate  # noqa: F401  (in pickles)
from fastsvm.model_selection._error import cv_error
from fastsvm.model_selection._search import GridSearchCV, RandomizedSearchCV
from fastsvm.model_selection._splitters import (
    Holdout,
    KFold,
    LeaveOneOut,
    LeavePOut,
    RepeatedSubsampling,
)

__all__ = [
    "GridSearchCV",
    "Holdout",
    "KFold",
    "LeaveOneOut",
    "LeavePOut",
    "RandomizedSearchCV",
    "RepeatedSubsampling",
    "cv_error",
]
