"""Pictures. Each takes a matplotlib `Axes` as `ax`, or makes one, and returns it."""

from fastsvm.plot._boundary import decision_boundary
from fastsvm.plot._folds import folds
from fastsvm.plot._search import search
from fastsvm.plot._spectrum import spectrum

__all__ = ["decision_boundary", "folds", "search", "spectrum"]
